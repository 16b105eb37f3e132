//! The `hdf5` driver: tables and arrays in HDF5 files, as PyTables, h5py, pandas and netCDF write them.
//!
//! No libhdf5 is involved. The `format` module finds a node's chunks, and the reader's threads fetch
//! and decode them.

mod array;
mod attributes;
mod catalog;
mod codec;
mod dataset;
mod datatype;
mod encoding;
mod filtered;
mod format;
mod frame;
mod index;
mod key;
mod matching;
mod meaning;
mod open;
mod pandas;
mod parts;
mod pickle;
mod plain;
mod rows;
mod table;
mod tree;
pub mod write;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{
    Args, CatalogProvider, DataSource, Driver, Probe, field_names, parallel,
};
use sourcebook_core::{Registry, Result};

use crate::catalog::Group;
use crate::open::Options;

/// The `hdf5` driver. Its arguments are `key`, `chunks`, `columns`, `where`, `encoding` and `use_index`.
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
        let signatures = [format::SIGNATURE, b"MATLAB 7.3 MAT-file"];
        probe
            .start
            .is_some_and(|start| is_named || signatures.iter().any(|own| start.starts_with(own)))
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        open::source(args)
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        let options: Options = args.parse()?;
        let storage = args.storage();
        let object = storage.open(args.location()?)?;
        Ok(Box::new(Group::open(object, storage, options.key.as_deref(), args.absolute_config())?))
    }
}

/// Does small pieces of work that may each read metadata: side by side if that means waiting.
fn each<T: Send, R: Send>(
    object: &Object,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if object.is_remote() {
        parallel::map_io(true, items, work)
    } else {
        items.into_iter().map(work).collect()
    }
}
