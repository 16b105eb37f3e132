//! The `hdf5` driver: tables and arrays in HDF5 files, as PyTables, h5py, pandas and netCDF write them.
//!
//! `sourcebook-hdf5-read` reads the nodes and datasets. The modules here form layers on top of it, and each
//! uses only those before it:
//!
//! 1. Columns: `cell` and `pickled_array`.
//! 2. Tables and metadata: `index`, `spacing`, `frame`, `columnar`, `pandas`, `metadata`,
//!    `joined_metadata` and `group_table`.
//! 3. The driver: the sources in `array` and `table`, then `catalog`, `key_glob`, `key` and `open`.

mod array;
mod candidates;
mod catalog;
mod cell;
mod columnar;
mod frame;
mod group_table;
mod index;
mod joined_metadata;
mod key;
mod key_glob;
mod matching;
mod metadata;
mod open;
mod pandas;
mod parts;
mod pickled_array;
mod spacing;
mod table;

use serde::Deserialize;
use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver, Probe, field_names};
use sourcebook_core::{Registry, Result};
use sourcebook_hdf5_format::SIGNATURE;
// The driver does not use the writer. These keep the paths that a release exported.
pub use sourcebook_hdf5_write as write;
pub use sourcebook_hdf5_write::row;

use crate::catalog::Group;
use crate::open::Options;

/// The `hdf5` driver. Its arguments are `key`, `chunks`, `columns`, `where`, `encoding`, `use_index` and
/// `combine`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Hdf5Driver;

impl Driver for Hdf5Driver {
    fn name(&self) -> &str {
        "hdf5"
    }

    fn description(&self) -> &str {
        "Tables and arrays in HDF5 files: PyTables, h5py, pandas and netCDF-4"
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(field_names::<Options>())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        let is_named =
            ["h5", "hdf5", "hdf"].iter().any(|extension| probe.location.has_extension(extension));
        // MATLAB's files are HDF5 after a user block.
        let signatures = [SIGNATURE, b"MATLAB 7.3 MAT-file"];
        probe
            .start
            .is_some_and(|start| is_named || signatures.iter().any(|it| start.starts_with(it)))
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        open::source(args)
    }

    fn lists_one_file(&self) -> bool {
        true
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        let options: Options = args.parse()?;
        Ok(Box::new(Group::open(args, options.key.as_deref())?))
    }
}

/// The `hdf5_cat` driver, which names a file or one of its groups as a nested catalog. Its argument is
/// `key`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Hdf5CatalogDriver;

#[derive(Deserialize)]
struct CatalogOptions {
    key: Option<String>,
}

impl Driver for Hdf5CatalogDriver {
    fn name(&self) -> &str {
        "hdf5_cat"
    }

    fn description(&self) -> &str {
        "An HDF5 file, or one of its groups, as a nested catalog"
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(field_names::<CatalogOptions>())
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        open::source(args)
    }

    fn lists_one_file(&self) -> bool {
        true
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        let options: CatalogOptions = args.parse()?;
        let group = Group::open(args, options.key.as_deref())?;
        Ok(Box::new(group.with_plain_entries(Hdf5Driver.name())))
    }
}
