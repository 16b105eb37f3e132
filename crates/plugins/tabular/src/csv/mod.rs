//! The `csv` driver: delimited text, with the options and the values of `pandas.read_csv`.

mod chunks;
mod column;
mod container;
mod dates;
mod detect;
mod dialect;
mod digits;
mod discover;
mod first_rows;
mod footer;
mod grid;
mod head;
mod input;
mod marks;
mod notices;
mod options;
mod rows;
mod sample;
mod source;
mod stored;
mod values;

use sourcebook_core::Result;
use sourcebook_core::plugin::{Args, DataSource, Driver, PathColumns, Probe};

/// The `csv` driver. It takes the usual options of `pandas.read_csv`, directly or under `csv_kwargs`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CsvDriver;

impl Driver for CsvDriver {
    fn name(&self) -> &str {
        "csv"
    }

    fn description(&self) -> &str {
        "Tables of delimited text"
    }

    fn aliases(&self) -> &[&str] {
        &["intake.source.csv.CSVSource"]
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(options::names())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        let is_file = probe.start.is_some() && !probe.as_catalog;
        is_file && matches!(container::inner_extension(probe.location).as_str(), "csv" | "tsv")
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        let options = options::Options::parse(args)?;
        let include_path = options.include_path_column.clone();
        let path_columns = PathColumns::find(args, options.path_as_pattern.as_ref(), include_path)?;
        path_columns.add_to(Box::new(source::CsvSource::open(args, options)?))
    }
}
