//! A table plugin with arguments: a logger's file, in which each row is one `i16` for each channel.

use std::ops::Range;
use std::sync::Arc;

use sourcebook::arrow_array::{Float64Array, RecordBatch, RecordBatchOptions};
use sourcebook::arrow_schema::{DataType, Field, Schema as Columns, SchemaRef};
use sourcebook::plugin::{self, Args, DataSource, Driver, Partitioning, storage::Object};
use sourcebook::{Data, Error, Result, Schema, Selection, SourceConfig, Table};

#[derive(serde::Deserialize)]
struct Options {
    channels: Vec<String>,
    scale: Option<f64>,
}

struct LoggerDriver;
impl Driver for LoggerDriver {
    fn name(&self) -> &str {
        "logger"
    }
    fn arguments(&self) -> Option<Vec<&str>> {
        Some(plugin::field_names::<Options>())
    }
    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        let Options { channels, scale } = args.parse()?;
        let file = args.storage().open(args.location()?)?;
        if (file.size() as usize).checked_rem(2 * channels.len()) != Some(0) {
            return Err(Error::invalid_data("not a whole number of rows").in_file(&file));
        }
        let rows = Partitioning::parts([file.size() as usize / (2 * channels.len())]);
        let fields = channels.iter().map(|name| Field::new(name, DataType::Float64, false));
        let columns = Arc::new(Columns::new(Vec::from_iter(fields)));
        let schema = Schema::table(columns.clone(), rows.chunked(100_000))?;
        Ok(Box::new(Logger { schema, columns, file, scale: scale.unwrap_or(1.0) }))
    }
}

struct Logger {
    schema: Schema,
    columns: SchemaRef,
    file: Object,
    scale: f64,
}
impl DataSource for Logger {
    fn schema(&self) -> &Schema {
        &self.schema
    }
    fn read_partition(&self, index: usize) -> Result<Data> {
        plugin::read_partition_by_range(self, index)
    }
    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        let width = 2 * self.columns.fields().len();
        let bytes = self.file.read_range((rows.start * width) as u64..(rows.end * width) as u64)?;
        let arrays = Vec::from_iter(columns.iter().map(|column| {
            let counts = bytes.chunks(width).map(|row| row.as_chunks().0[*column]);
            let values = counts.map(|count| f64::from(i16::from_le_bytes(count)) * self.scale);
            Arc::new(Float64Array::from_iter_values(values)) as _
        }));
        let count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let schema = self.columns.project(columns)?.into();
        Ok(RecordBatch::try_new_with_options(schema, arrays, &count)?.into())
    }
    fn files(&self) -> Vec<Object> {
        vec![self.file.clone()]
    }
}

fn main() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, Vec::from_iter((0..200i16).flat_map(i16::to_le_bytes)))?;
    let config = SourceConfig::path(&file).arg("channels", ["volts", "amps"]).arg("scale", 0.5);
    let source = sourcebook::registry().with(LoggerDriver).open(&config.driver("logger"))?;
    let rows: Vec<(f64, f64)> = source.deserialize(&Selection::all().filter("amps > 98"))?;
    println!("{rows:?}");
    sourcebook::conformance::check(&source)
}
