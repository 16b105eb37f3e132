//! One sink for each file format.

mod arrow;
mod lines;
mod npy;
mod parquet;
mod records;
mod rows;

use std::fs::File;
use std::path::Path;

use sourcebook_core::{Array, Data, Error, ErrorKind, Result, Schema, Table};

use self::rows::WholeRows;
use crate::Export;

pub(crate) trait Sink {
    /// Takes the next block of a stream.
    fn write(&mut self, data: Data) -> Result<()>;

    /// Completes the file, and gives the number of cells that were guarded.
    fn finish(self: Box<Self>) -> Result<usize>;
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Npy,
    Arrow,
    Parquet,
    Csv,
    JsonLines,
}

const EXTENSIONS: [(&str, Format); 5] = [
    ("npy", Format::Npy),
    ("arrow", Format::Arrow),
    ("parquet", Format::Parquet),
    ("csv", Format::Csv),
    ("jsonl", Format::JsonLines),
];

impl Format {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let known = EXTENSIONS.into_iter().find(|(name, _)| *name == extension);
        known.map(|(_, format)| format).ok_or_else(|| {
            let error =
                Error::unknown_name("extension", &extension, EXTENSIONS.map(|(name, _)| name));
            error.with_kind(ErrorKind::InvalidArgument).at(path.display())
        })
    }

    pub(crate) fn open<'f>(
        self,
        file: &'f File,
        schema: &Schema,
        export: &mut Export<'_>,
    ) -> Result<Box<dyn Sink + 'f>> {
        if let Self::Npy = self {
            return Ok(Box::new(npy::NpySink::new(file, schema, export)?));
        }
        rows::check_width(schema)?;
        let empty = empty_data(schema)?;
        let sink: Box<dyn Sink> = match self {
            Self::Arrow => Box::new(arrow::ArrowSink::new(file, empty.into_table()?.schema())?),
            Self::Parquet => Box::new(parquet::ParquetSink::new(file, &empty.into_table()?)?),
            Self::Csv => Box::new(lines::LineSink::csv(file, &empty, !export.raw_text)?),
            _ => Box::new(lines::LineSink::json(file)),
        };
        Ok(Box::new(WholeRows::new(sink, schema)))
    }
}

/// Data of a schema's types with no rows, from which a sink takes its header.
fn empty_data(schema: &Schema) -> Result<Data> {
    match (schema.dtype().zip(schema.shape()), schema.columns()) {
        (Some((dtype, shape)), _) => {
            Ok(Array::zeros(dtype.clone(), &[&[0], shape.get(1..).unwrap_or_default()].concat())?
                .into())
        }
        (_, columns) => Ok(Table::new(
            columns.cloned().unwrap_or_else(|| arrow_schema::Schema::empty().into()),
            Vec::new(),
        )?
        .into()),
    }
}
