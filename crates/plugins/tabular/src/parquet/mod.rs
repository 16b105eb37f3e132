//! The `parquet` driver: files, globs and folders of Parquet, in partitions of one row group.

mod columns;
mod convert;
mod decode;
mod fetch;
mod file;
mod filters;
mod folder;
mod footer;
mod image_columns;
mod index;
mod labels;
mod open;
mod options;
mod page_index;
mod pandas;
mod pruning;
mod reading;
mod samples;
mod source;
mod statistics;
mod table;
mod types;

use sourcebook_core::Result;
use sourcebook_core::plugin::{Args, DataSource, Driver, Probe, field_names};

/// The `parquet` driver. It takes a file, a folder, a glob or a list, and optionally `columns` and a
/// condition. A table with a column of images, as Hugging Face stores them, is a source of samples too.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ParquetDriver;

impl Driver for ParquetDriver {
    fn name(&self) -> &str {
        "parquet"
    }

    fn description(&self) -> &str {
        "Parquet files, and folders of them"
    }

    fn aliases(&self) -> &[&str] {
        &["intake_parquet.source.ParquetSource", "intake_parquet.ParquetSource"]
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some([&field_names::<options::Options>()[..], &options::IGNORED_OPTIONS].concat())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        !probe.as_catalog
            && match probe.start {
                Some(start) => {
                    start.starts_with(b"PAR1") || folder::is_named_parquet(probe.location)
                }
                None => folder::is_data_set(probe.storage, probe.location),
            }
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        open::open(args, &options::Options::parse(args)?)
    }
}
