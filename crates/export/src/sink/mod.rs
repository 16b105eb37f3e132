//! One sink for each file format.

mod arrow;
mod hdf5;
mod lines;
mod npy;
mod parquet;

use std::path::Path;

use sourcebook_core::plugin::NewFile;
use sourcebook_core::{Data, Error, ErrorKind, Result, Schema};

use crate::Export;

/// The most values in a row of a format that cannot write part of one.
const MAX_ROW_VALUES: usize = 1 << 26;

pub(crate) trait Sink {
    /// Takes the next block of a stream.
    fn write(&mut self, data: Data) -> Result<()>;

    /// Completes the file, and gives the number of cells that were guarded.
    fn finish(self: Box<Self>) -> Result<usize>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Npy,
    Hdf5,
    Arrow,
    Parquet,
    Csv,
    JsonLines,
}

const EXTENSIONS: [(&str, Format); 7] = [
    ("npy", Format::Npy),
    ("arrow", Format::Arrow),
    ("parquet", Format::Parquet),
    ("csv", Format::Csv),
    ("jsonl", Format::JsonLines),
    ("h5", Format::Hdf5),
    ("hdf5", Format::Hdf5),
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

    /// Whether a block may be part of a row.
    pub(crate) fn takes_parts(self, schema: &Schema) -> bool {
        self == Self::Npy || (self == Self::Hdf5 && hdf5::takes_parts(schema))
    }

    pub(crate) fn open<'f>(
        self,
        target: &'f NewFile,
        schema: &Schema,
        export: &mut Export<'_>,
    ) -> Result<Box<dyn Sink + 'f>> {
        if !self.takes_parts(schema) {
            check_width(schema)?;
        }
        let file = target.file();
        match self {
            Self::Npy => return Ok(Box::new(npy::NpySink::new(file, schema, export)?)),
            Self::Hdf5 => return Ok(Box::new(hdf5::Hdf5Sink::new(target, schema, export)?)),
            _ => {}
        }
        let empty = schema.empty_data()?;
        Ok(match self {
            Self::Arrow => Box::new(arrow::ArrowSink::new(file, empty.into_table()?.schema())?),
            Self::Parquet => Box::new(parquet::ParquetSink::new(file, &empty.into_table()?)?),
            Self::Csv => Box::new(lines::LineSink::csv(file, &empty, !export.raw_text)?),
            _ => Box::new(lines::LineSink::json(file)),
        })
    }
}

fn check_width(schema: &Schema) -> Result<()> {
    let values: usize =
        schema.shape().unwrap_or_default().iter().skip(1).map(|len| len.max(&1)).product();
    if values > MAX_ROW_VALUES {
        let cause = format!(
            "a row of {values} values is past the limit of {MAX_ROW_VALUES} for this format; \
             export to .npy, or one partition at a time"
        );
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    // No file's size bounds the rows of an array that takes no bytes.
    let is_empty = schema
        .dtype()
        .zip(schema.shape())
        .is_some_and(|(dtype, shape)| dtype.size() == 0 || shape.contains(&0));
    match schema.num_rows() {
        Some(rows) if is_empty && rows.saturating_mul(values) > MAX_ROW_VALUES => Err(Error::new(
            ErrorKind::TooLarge,
            format!("{rows} rows that hold nothing are too many; export to .npy"),
        )),
        _ => Ok(()),
    }
}
