//! The two kinds of data: n-dimensional arrays, and tables of Arrow batches.

mod array;
mod available_memory;
mod column_buffers;
mod columns;
pub(crate) mod element;
pub(crate) mod memory;
mod nested;
pub(crate) mod number;
mod owned;
pub mod records;
mod strings;
mod table;
mod take;

pub use self::array::Array;
pub(crate) use self::array::byte_len;
pub use self::column_buffers::ColumnBuffers;
pub use self::columns::{ENUM_VALUES_KEY, NUMPY_TYPE_KEY, PANDAS_HINTS_KEY, is_pandas_index};
pub use self::element::Element;
pub use self::nested::{field_values, find_field};
pub use self::number::nearest_f16;
pub use self::strings::{decode_utf32, unpadded};
pub use self::table::Table;
use crate::{Error, Result};

/// What a read gives.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// use sourcebook::Data;
///
/// match catalog.open("scans")?.read()? {
///     Data::Array(array) => println!("{:?} of {}", array.shape(), array.dtype()),
///     Data::Table(table) => println!("{} rows", table.num_rows()),
/// }
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// From a source whose container is `ndarray`.
    Array(Array),
    /// From a source whose container is `dataframe`.
    Table(Table),
}

impl Data {
    /// The length of the first axis. An array with no axes counts as one row.
    pub fn num_rows(&self) -> usize {
        match self {
            Self::Array(array) => array.num_rows(),
            Self::Table(table) => table.num_rows(),
        }
    }

    /// The array, or an error if this is a table.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if this is a table.
    pub fn into_array(self) -> Result<Array> {
        match self {
            Self::Array(array) => Ok(array),
            Self::Table(_) => Err(Error::invalid_argument("expected an array, found a table")),
        }
    }

    /// The table, or an array's rows as one; see [`Array::to_batch`].
    ///
    /// # Errors
    ///
    /// For an array, those of [`Array::to_batch`].
    pub fn into_table(self) -> Result<Table> {
        match self {
            Self::Array(array) => Ok(array.to_batch()?.into()),
            Self::Table(table) => Ok(table),
        }
    }
}

impl From<Array> for Data {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

impl From<Table> for Data {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

impl From<arrow_array::RecordBatch> for Data {
    fn from(batch: arrow_array::RecordBatch) -> Self {
        Self::Table(batch.into())
    }
}
