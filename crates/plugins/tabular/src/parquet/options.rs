//! The driver's arguments.

use arrow_schema::TimeUnit;
use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::Result;
use sourcebook_core::plugin::path_fields::Switch;
use sourcebook_core::plugin::{Args, parse_arguments};

use super::image_columns::OnError;

/// Options that change how pandas or Dask work, but not the values that are read.
pub(super) const IGNORED_OPTIONS: [&str; 9] = [
    "aggregate_files",
    "blocksize",
    "calculate_divisions",
    "categories",
    "dtype_backend",
    "engine",
    "gather_statistics",
    "ignore_metadata_file",
    "use_threads",
];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    pub(super) columns: Option<Vec<String>>,
    #[serde(rename = "where")]
    pub(super) condition: Option<String>,
    pub(super) filters: Option<Value>,
    pub(super) index: Option<IndexChoice>,
    pub(super) split_row_groups: Option<Switch>,
    pub(super) path_as_pattern: Option<Switch>,
    pub(super) include_path_column: Option<Switch>,
    coerce_int96_timestamp_unit: Option<Int96Unit>,
    pub(super) image: Option<String>,
    pub(super) label: Option<String>,
    pub(super) on_error: Option<OnError>,
    /// What the path gives the one file that a worker opens.
    #[serde(rename = "_path_columns")]
    pub(super) path_columns: Option<Value>,
    /// The columns of the whole table, for a worker whose file would have others alone.
    #[serde(rename = "_schema")]
    pub(super) schema: Option<String>,
}

/// Which columns become the index of a data frame.
#[derive(Debug, Deserialize)]
#[serde(from = "Vec<Value>")]
pub(super) enum IndexChoice {
    None,
    /// Those that were the index when pandas wrote the file.
    AsWritten,
    Named(Vec<String>),
}

impl From<Vec<Value>> for IndexChoice {
    fn from(values: Vec<Value>) -> Self {
        let name = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match (values.first().cloned().map(Switch::try_from), values.len()) {
            (None, _) | (Some(Ok(Switch::Off)), 1) => Self::None,
            (Some(Ok(Switch::On)), 1) => Self::AsWritten,
            _ => Self::Named(values.iter().map(name).collect()),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Int96Unit {
    Ms,
    Us,
    Ns,
}

impl Options {
    pub(super) fn parse(args: &Args) -> Result<Self> {
        let mut given = args.config().args.clone();
        given.retain(|name, _| !IGNORED_OPTIONS.contains(&name.as_str()));
        parse_arguments(given)
    }

    pub(super) fn int96_unit(&self) -> Option<TimeUnit> {
        self.coerce_int96_timestamp_unit.map(|unit| match unit {
            Int96Unit::Ms => TimeUnit::Millisecond,
            Int96Unit::Us => TimeUnit::Microsecond,
            Int96Unit::Ns => TimeUnit::Nanosecond,
        })
    }
}
