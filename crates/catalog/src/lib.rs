//! YAML catalogs in Intake's format: reading, writing and checking them.
//!
//! A catalog is data. It runs no program and imports nothing.

mod alias;
mod builder;
mod check;
mod datetime;
mod document;
mod entry;
#[cfg(test)]
mod fuzz;
mod infer;
mod parameter;
mod set;
mod template;
mod version2;
mod yaml;

use sourcebook_core::plugin::storage::Kind;
use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver, Probe};
use sourcebook_core::{Error, Registry, Result};

pub use crate::alias::AliasDriver;
pub use crate::builder::CatalogBuilder;
pub use crate::check::{Check, Lock, Outcome};

const FILE_NAMES: [&str; 3] = ["yaml_file_cat", "intake.catalog.local.YAMLFileCatalog", "catalog"];
const FILES_NAMES: [&str; 2] = ["yaml_files_cat", "intake.catalog.local.YAMLFilesCatalog"];

/// The `yaml_file_cat` driver, which opens a YAML file as a catalog.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct YamlCatalogDriver;

/// The `yaml_files_cat` driver, which opens a glob, a list or a folder as one catalog. A folder
/// with no YAML catalog in it lists its data files.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct YamlFilesDriver;

impl Driver for YamlCatalogDriver {
    fn name(&self) -> &str {
        FILE_NAMES[0]
    }

    fn description(&self) -> &str {
        "A catalog in a YAML file"
    }

    fn aliases(&self) -> &[&str] {
        &FILE_NAMES[1..]
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        probe.as_catalog || (probe.start.is_some() && set::is_yaml(probe.location))
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        Err(not_a_source(args))
    }

    fn open_catalog(&self, args: &Args, registry: &Registry) -> Result<Box<dyn CatalogProvider>> {
        if args.is_collection()? || args.storage().kind(args.location()?)? == Some(Kind::Folder) {
            return YamlFilesDriver.open_catalog(args, registry);
        }
        let document =
            document::Document::read(&args.storage().open(args.location()?)?, args, registry)?;
        document::check_arguments(args.config(), document.parameters())?;
        Ok(Box::new(document))
    }
}

impl Driver for YamlFilesDriver {
    fn name(&self) -> &str {
        FILES_NAMES[0]
    }

    fn description(&self) -> &str {
        "A glob, a list or a folder of YAML catalogs"
    }

    fn aliases(&self) -> &[&str] {
        &FILES_NAMES[1..]
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        Err(not_a_source(args))
    }

    fn open_catalog(&self, args: &Args, registry: &Registry) -> Result<Box<dyn CatalogProvider>> {
        let set = set::Set::open(args, registry)?;
        document::check_arguments(args.config(), set.parameters())?;
        Ok(Box::new(set))
    }
}

fn not_a_source(args: &Args) -> Error {
    let names = || -> Result<Error> {
        let catalog = YamlCatalogDriver.open_catalog(args, &Registry::new())?;
        let names = catalog.entries().iter().map(|entry| entry.name.as_str());
        Ok(Error::choice_needed("this is a catalog; name one of its entries", names)
            .at(&args.locations()?[0]))
    };
    names().unwrap_or_else(|error| error)
}

/// Whether a driver is spelled as one of `names`, with a colon or a dot before its class.
fn is_named(driver: &str, names: &[&str]) -> bool {
    names.contains(&driver)
        || (driver.contains(':') && names.contains(&driver.replace(':', ".").as_str()))
}

fn is_catalog_driver(driver: &str) -> bool {
    is_named(driver, &FILE_NAMES) || is_named(driver, &FILES_NAMES)
}
