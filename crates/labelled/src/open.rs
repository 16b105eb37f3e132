//! From a driver's arguments to an array or a catalog.

use serde::Deserialize;
use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, field_names};
use sourcebook_core::{Error, Result};

use crate::catalog::DatasetCatalog;
use crate::format::{Format, Node, Request};

#[derive(Deserialize)]
struct Options {
    key: Option<String>,
    group: Option<String>,
    consolidated: Option<bool>,
    zarr_format: Option<u8>,
}

/// The names of the arguments that every driver of labelled datasets takes.
pub fn argument_names() -> Vec<&'static str> {
    field_names::<Options>()
}

/// Opens the array that the arguments name.
///
/// # Errors
///
/// Those of `Registry::open`.
pub fn open_array(format: &'static dyn Format, args: &Args) -> Result<Box<dyn DataSource>> {
    match describe(format, args)?.1 {
        Node::Array(variable) => variable.open(),
        Node::Group { dataset, .. } => {
            let names = dataset.variables.iter().map(|variable| variable.name.as_str());
            Err(Error::choice_needed("this is a dataset; set `key` to one of", names))
        }
    }
}

/// Opens the dataset that the arguments name.
///
/// # Errors
///
/// Those of `Registry::open_catalog`.
pub fn open_catalog(format: &'static dyn Format, args: &Args) -> Result<Box<dyn CatalogProvider>> {
    match describe(format, args)? {
        (path, Node::Group { dataset, .. }) => {
            Ok(Box::new(DatasetCatalog::new(dataset, args.absolute_config(), path)))
        }
        (_, Node::Array(_)) => Err(Error::invalid_argument("it is an array, and not a dataset")),
    }
}

/// Opens the dataset that the arguments name, unless they name an array.
///
/// # Errors
///
/// Those of `Registry::open_catalog`.
pub fn open_dataset(
    format: &'static dyn Format,
    args: &Args,
) -> Result<Option<Box<dyn CatalogProvider>>> {
    Ok(match describe(format, args)? {
        (path, Node::Group { dataset, .. }) => {
            Some(Box::new(DatasetCatalog::new(dataset, args.absolute_config(), path)))
        }
        (_, Node::Array(_)) => None,
    })
}

fn describe(format: &'static dyn Format, args: &Args) -> Result<(String, Node)> {
    let options: Options = args.parse()?;
    let parts = options.group.iter().chain(&options.key).flat_map(|path| path.split('/'));
    let path = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("/");
    let node = format.describe(&Request {
        storage: args.storage(),
        location: args.location()?,
        path: &path,
        consolidated: options.consolidated,
        zarr_format: options.zarr_format,
    })?;
    Ok((path, node))
}
