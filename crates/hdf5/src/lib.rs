//! The `hdf5` driver: tables and arrays in HDF5 files, as PyTables and h5py write them.
//!
//! No libhdf5 is involved. The `format` module finds a node's chunks, and the reader's threads fetch
//! and decode them.

mod array;
mod codec;
mod dataset;
mod datatype;
mod format;
mod group;
mod meaning;
mod table;

use std::num::NonZeroUsize;

use serde::Deserialize;
use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver, Probe, field_names};
use sourcebook_core::{Error, Registry, Result};

use crate::array::ArraySource;
use crate::dataset::Dataset;
use crate::format::File;
use crate::table::TableSource;

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// The `hdf5` driver. Its arguments are `key`, `chunks` and `columns`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Hdf5Driver;

#[derive(Deserialize)]
struct Options {
    key: Option<String>,
    chunks: Option<NonZeroUsize>,
    columns: Option<Vec<String>>,
}

impl Driver for Hdf5Driver {
    fn name(&self) -> &str {
        "hdf5"
    }

    fn description(&self) -> &str {
        "Tables and arrays in HDF5 and PyTables files"
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(field_names::<Options>())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        let is_named =
            ["h5", "hdf5", "hdf"].iter().any(|extension| probe.location.has_extension(extension));
        probe.start.is_some_and(|start| is_named || start.starts_with(SIGNATURE))
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        let options: Options = args.parse()?;
        let file = File::open(args.storage().open(args.location()?)?)?;
        let path =
            group::find_dataset(&file, options.key.as_deref()).map_err(|e| e.at(file.object()))?;
        let place = format!("{}, node {path}", file.object());
        let open = || -> Result<Box<dyn DataSource>> {
            let dataset = Dataset::open(file, &path, place.clone())?;
            let rows =
                options.chunks.map_or_else(|| dataset.default_partition_rows(), NonZeroUsize::get);
            match (dataset.is_table(), options.columns) {
                (true, columns) => Ok(Box::new(TableSource::new(dataset, rows, columns)?)),
                (false, None) => Ok(Box::new(ArraySource::new(dataset, rows)?)),
                (false, Some(_)) => {
                    Err(Error::invalid_argument("`columns` is set, but the node is not a table"))
                }
            }
        };
        open().map_err(|error| error.at(&place))
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        let options: Options = args.parse()?;
        let file = File::open(args.storage().open(args.location()?)?)?;
        let group = group::Group::list(&file, options.key.as_deref(), args.absolute_config());
        Ok(Box::new(group.map_err(|error| error.at(file.object()))?))
    }
}
