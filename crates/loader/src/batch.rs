//! What the caller gets.

use sourcebook_core::arrow_array::{ArrayRef, UInt64Array};
use sourcebook_core::{Array, Error, Result};

use crate::stored::Stored;

/// Some rows, ready for a model.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch<V = Values> {
    /// The rows' values.
    pub values: V,
    /// Each row's number in the source.
    pub rows: Vec<usize>,
    /// Why each broken row was left out, if that was asked for.
    pub skipped: Vec<Error>,
}

/// The values of a batch.
#[derive(Debug)]
#[non_exhaustive]
pub enum Values {
    /// Rows of an array.
    Array(Array),
    /// A table's columns, with their names.
    Columns(Vec<(String, Column)>),
}

/// One column of a batch, with a value for each row. `None` is a null.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Column {
    /// Numbers, times or pixels. The rows are the first axis, and any further axes are the column's own.
    Array(Array),
    /// Arrays that differ in shape or type, or of which some are null.
    Arrays(Vec<Option<Array>>),
    /// Text.
    Text(Vec<Option<String>>),
    /// Bytes.
    Bytes(Vec<Option<Vec<u8>>>),
    /// JSON documents. They are well formed, but may hold `NaN` and `Infinity` as Python writes them.
    Json(Vec<String>),
    /// Values of any other type, such as structs and maps.
    Arrow(ArrayRef),
}

impl Values {
    /// The column of this name.
    ///
    /// # Errors
    ///
    /// [`UnknownName`](sourcebook_core::ErrorKind::UnknownName) if there is none.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let columns = match self {
            Self::Array(_) => &[][..],
            Self::Columns(columns) => columns,
        };
        let found = columns.iter().find(|(other, _)| other == name).map(|(_, column)| column);
        found.ok_or_else(|| Error::unknown_name("column", name, columns.iter().map(|it| &it.0)))
    }

    /// The column of this name, if it is one array.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if it is not, and those of
    /// [`column`](Self::column).
    pub fn array(&self, name: &str) -> Result<&Array> {
        match self.column(name)? {
            Column::Array(array) => Ok(array),
            _ => Err(Error::invalid_argument(format!("the column '{name}' is not one array"))),
        }
    }

    /// The rows of an array.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if these are a table's columns.
    pub fn into_array(self) -> Result<Array> {
        match self {
            Self::Array(array) => Ok(array),
            Self::Columns(_) => Err(Error::invalid_argument("the batch has a table's columns")),
        }
    }
}

impl Column {
    /// Only the values in these ascending slots. Arrays that are then all alike are stacked.
    ///
    /// # Errors
    ///
    /// Those of allocating an array.
    #[doc(hidden)]
    pub fn keep(self, slots: &[usize]) -> Result<Self> {
        Ok(match self {
            Self::Array(array) if array.num_rows() == slots.len() => Self::Array(array),
            Self::Array(array) => Self::Array(Array::gather(&[(&array, slots.to_vec())])?),
            Self::Arrays(arrays) => {
                let arrays = keep(arrays, slots);
                let present = Option::<Vec<_>>::from_iter(arrays.iter().map(Option::as_ref));
                match present.map(|present| stack(&present)).transpose()?.flatten() {
                    Some(stacked) => Self::Array(stacked),
                    None => Self::Arrays(arrays),
                }
            }
            Self::Text(texts) => Self::Text(keep(texts, slots)),
            Self::Bytes(values) => Self::Bytes(keep(values, slots)),
            Self::Json(documents) => Self::Json(keep(documents, slots)),
            Self::Arrow(values) => {
                let slots = UInt64Array::from_iter_values(slots.iter().map(|slot| *slot as u64));
                Self::Arrow(arrow_select::take::take(&values, &slots, None)?)
            }
        })
    }
}

fn keep<T: Default>(mut values: Vec<T>, slots: &[usize]) -> Vec<T> {
    slots.iter().map(|slot| std::mem::take(&mut values[*slot])).collect()
}

/// The arrays along a new first axis, or `None` if they differ in shape or type, or there are none.
///
/// # Errors
///
/// Those of [`Array::zeros`].
pub fn stack(arrays: &[&Array]) -> Result<Option<Array>> {
    let Some(first) = arrays.first() else { return Ok(None) };
    if arrays.iter().any(|array| array.dtype() != first.dtype() || array.shape() != first.shape()) {
        return Ok(None);
    }
    let shape = [&[arrays.len()], first.shape()].concat();
    let mut stacked = Array::zeros(first.dtype().clone(), &shape)?;
    let rows = stacked.as_bytes_mut().chunks_exact_mut(first.as_bytes().len().max(1));
    for (out, array) in rows.zip(arrays) {
        out.copy_from_slice(array.as_bytes());
    }
    Ok(Some(stacked))
}
