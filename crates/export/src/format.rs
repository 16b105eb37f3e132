//! The file formats, and the sink that writes each.

use std::path::Path;

use sourcebook_core::plugin::NewFile;
use sourcebook_core::{Error, ErrorKind, Result, Schema};

use crate::input::Input;
use crate::sink::{self, Sink};

/// The most values in a row of a format that cannot write part of one.
const MAX_ROW_VALUES: usize = 1 << 26;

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
            error.with_kind(ErrorKind::InvalidArgument).in_file(path.display())
        })
    }

    /// Whether a block may be part of a row.
    #[cfg_attr(not(feature = "hdf5"), expect(unused_variables))]
    pub(crate) fn takes_parts(self, schema: &Schema) -> bool {
        match self {
            Self::Npy => true,
            #[cfg(feature = "hdf5")]
            Self::Hdf5 => sink::hdf5::takes_parts(schema),
            _ => false,
        }
    }

    pub(crate) fn open<'f>(
        self,
        target: &'f NewFile,
        schema: &Schema,
        input: &mut Input<'_>,
        raw_text: bool,
    ) -> Result<Box<dyn Sink + 'f>> {
        if !self.takes_parts(schema) {
            check_width(schema)?;
        }
        let file = target.file();
        let empty_table = || schema.empty_data()?.into_table();
        Ok(match self {
            Self::Npy => Box::new(sink::npy::NpySink::new(file, schema, input)?),
            Self::Arrow => Box::new(sink::arrow::ArrowSink::new(file, empty_table()?.schema())?),
            Self::Csv => {
                Box::new(sink::lines::LineSink::csv(file, &schema.empty_data()?, !raw_text)?)
            }
            Self::JsonLines => Box::new(sink::lines::LineSink::json(file)),
            #[cfg(feature = "hdf5")]
            Self::Hdf5 => Box::new(sink::hdf5::Hdf5Sink::new(target, schema, input)?),
            #[cfg(not(feature = "hdf5"))]
            Self::Hdf5 => {
                return Err(Error::unsupported("this format needs the Cargo feature `hdf5`"));
            }
            #[cfg(feature = "parquet")]
            Self::Parquet => Box::new(sink::parquet::ParquetSink::new(file, &empty_table()?)?),
            #[cfg(not(feature = "parquet"))]
            Self::Parquet => {
                return Err(Error::unsupported("this format needs the Cargo feature `parquet`"));
            }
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
    // An array that takes no bytes can claim any number of rows, however small its file is.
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
