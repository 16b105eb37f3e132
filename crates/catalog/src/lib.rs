//! YAML catalogs in Intake's format: reading, writing and checking them.
//!
//! A catalog is data. It runs no program and imports nothing.

mod alias;
mod arguments;
mod builder;
mod check;
mod datetime;
mod document;
mod driver_names;
mod field;
mod file_set;
#[cfg(test)]
mod fuzz;
mod infer;
mod parameter;
mod save;
mod scope;
mod template;
mod version1;
mod version2;
mod yaml;

use sourcebook_core::plugin::storage::Kind;
use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver, Probe};
use sourcebook_core::{Error, Registry, Result};

pub use crate::alias::AliasDriver;
pub use crate::builder::CatalogBuilder;
pub use crate::check::{Check, Lock, Outcome};
use crate::document::Document;
use crate::driver_names::{CATALOG_FILE, CATALOG_FILES};
use crate::file_set::FileSet;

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
        CATALOG_FILE[0]
    }

    fn description(&self) -> &str {
        "A catalog in a YAML file"
    }

    fn aliases(&self) -> &[&str] {
        &CATALOG_FILE[1..]
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        probe.as_catalog || (probe.start.is_some() && yaml::has_yaml_name(probe.location))
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        Err(not_a_source(args))
    }

    fn lists_one_file(&self) -> bool {
        true
    }

    fn open_catalog(&self, args: &Args, registry: &Registry) -> Result<Box<dyn CatalogProvider>> {
        if args.is_collection()? || args.storage().kind(args.location()?)? == Some(Kind::Folder) {
            return YamlFilesDriver.open_catalog(args, registry);
        }
        let document = Document::read(&args.storage().open(args.location()?)?, args, registry)?;
        arguments::check(args.config(), document.parameters())?;
        Ok(Box::new(document))
    }
}

impl Driver for YamlFilesDriver {
    fn name(&self) -> &str {
        CATALOG_FILES[0]
    }

    fn description(&self) -> &str {
        "A glob, a list or a folder of YAML catalogs"
    }

    fn aliases(&self) -> &[&str] {
        &CATALOG_FILES[1..]
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        Err(not_a_source(args))
    }

    fn open_catalog(&self, args: &Args, registry: &Registry) -> Result<Box<dyn CatalogProvider>> {
        let set = FileSet::open(args, registry)?;
        arguments::check(args.config(), set.parameters())?;
        Ok(Box::new(set))
    }
}

/// The error for opening a catalog as if it were a source. It lists the entries to choose from.
fn not_a_source(args: &Args) -> Error {
    let names = || -> Result<Error> {
        let catalog = YamlCatalogDriver.open_catalog(args, &Registry::new())?;
        let names = catalog.entries().iter().map(|entry| entry.name.as_str());
        Ok(Error::choice_needed("this is a catalog; name one of its entries", names)
            .in_file(&args.locations()?[0]))
    };
    names().unwrap_or_else(|error| error)
}
