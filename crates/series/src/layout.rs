use sourcebook_core::{DType, Error, Result};
use sourcebook_hdf5_write::Compression;

use crate::row::RowType;

/// The size of a column's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Width {
    /// `i32` or `f32`.
    Bits32,
    /// `i64` or `f64`.
    Bits64,
}

/// Where a series is stored, and everything about its table except the names of the values.
#[derive(Clone, Debug)]
#[must_use]
pub struct Layout {
    pub(crate) group: String,
    pub(crate) title: String,
    pub(crate) index_names: Vec<String>,
    pub(crate) index_width: Width,
    pub(crate) value_width: Width,
    pub(crate) compression: Option<Compression>,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            group: String::new(),
            title: String::new(),
            index_names: vec!["epoch".to_owned()],
            index_width: Width::Bits64,
            value_width: Width::Bits32,
            compression: None,
        }
    }
}

impl Layout {
    /// The default layout: at the root, with no title and no compression, an `i64` index named
    /// `epoch`, and `f32` values.
    pub fn new() -> Self {
        Self::default()
    }

    /// The group that holds it, which is made if it is missing.
    pub fn group(self, path: impl Into<String>) -> Self {
        Self { group: path.into(), ..self }
    }

    /// The title.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// The index columns, of which there may be none.
    pub fn index_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { index_names: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// The size of the index's integers.
    pub fn index_width(self, index_width: Width) -> Self {
        Self { index_width, ..self }
    }

    /// The size of the values' floats.
    pub fn value_width(self, value_width: Width) -> Self {
        Self { value_width, ..self }
    }

    /// Compresses the table.
    pub fn compression(self, compression: impl Into<Option<Compression>>) -> Self {
        Self { compression: compression.into(), ..self }
    }

    pub(crate) fn path(&self, name: &str) -> Result<String> {
        match name.trim_matches('/') {
            "" => Err(Error::invalid_argument("a series needs a name")),
            name => Ok(format!("{}/{name}", self.group.trim_end_matches('/'))),
        }
    }

    pub(crate) fn row_type(&self, value_names: &[String]) -> Result<RowType> {
        if value_names.is_empty() {
            return Err(Error::invalid_argument("a series needs a value"));
        }
        let integer = if self.index_width == Width::Bits32 { DType::Int32 } else { DType::Int64 };
        let float = if self.value_width == Width::Bits32 { DType::Float32 } else { DType::Float64 };
        let index = self.index_names.iter().map(|name| (name, &integer));
        RowType::new(index.chain(value_names.iter().map(|name| (name, &float))))
    }
}
