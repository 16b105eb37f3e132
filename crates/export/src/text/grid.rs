use sourcebook_core::plugin::c_strides;
use sourcebook_core::{Array, Data, Field, Record, Result};

use super::cell::Cell;
use super::value::write_value;

/// Longer bytes that are not text are shown by their length.
const MAX_SHOWN_BYTES: usize = 16;

/// Data as rows and columns of text.
///
/// A table has its own columns. An array has one for each index of its further axes (`0`, `1`, or
/// `0_1` for two axes) and each field of its records, or a single one named `value`.
#[derive(Debug)]
pub struct Grid<'a> {
    pub(super) data: &'a Data,
    /// For a table, the first row of each batch.
    batch_starts: Vec<usize>,
}

impl<'a> Grid<'a> {
    /// A view of the data. Values are formatted when they are asked for.
    pub fn new(data: &'a Data) -> Self {
        let batches = if let Data::Table(table) = data { table.batches() } else { &[] };
        let starts = batches
            .iter()
            .scan(0, |row, batch| Some(std::mem::replace(row, *row + batch.num_rows())));
        Self { data, batch_starts: starts.collect() }
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.data.num_rows()
    }

    /// The number of columns.
    pub fn num_columns(&self) -> usize {
        match self.data {
            Data::Table(table) => table.schema().fields().len(),
            Data::Array(array) => {
                row_shape(array).iter().product::<usize>() * fields(array).map_or(1, <[_]>::len)
            }
        }
    }

    /// A column's name.
    ///
    /// # Panics
    /// If the column is out of range.
    pub fn name(&self, column: usize) -> String {
        let array = match self.data {
            Data::Table(table) => return table.schema().field(column).name().clone(),
            Data::Array(array) => array,
        };
        let (element, field) = split_column(array, column);
        let index = |(step, len): (usize, &usize)| (element / step % len).to_string();
        let indices = Vec::from_iter(
            c_strides(row_shape(array), 1).into_iter().zip(row_shape(array)).map(index),
        );
        match (indices.join("_"), field) {
            (indices, Some(field)) if indices.is_empty() => field.name.clone(),
            (indices, Some(field)) => format!("{indices}.{}", field.name),
            (indices, None) if indices.is_empty() => "value".into(),
            (indices, None) => indices,
        }
    }

    /// A value as people read it, and whether it is a number. Control characters are not escaped.
    ///
    /// # Panics
    /// If the row or the column is out of range.
    ///
    /// # Errors
    ///
    /// An error that names the column, if the value has no form as text.
    pub fn display(&self, row: usize, column: usize) -> Result<(String, bool)> {
        let cell = self.cell(row, column)?;
        let mut text = String::new();
        match cell {
            Cell::Null => text.push_str("null"),
            Cell::Bytes(bytes) if std::str::from_utf8(bytes).is_err() => {
                let is_short = bytes.len() <= MAX_SHOWN_BYTES;
                text = if is_short {
                    bytes.escape_ascii().to_string()
                } else {
                    format!("<{} bytes>", bytes.len())
                };
            }
            _ => write_value(&cell, &mut text),
        }
        Ok((
            text,
            matches!(cell, Cell::Int(_) | Cell::UInt(_) | Cell::Float(_) | Cell::Duration(..)),
        ))
    }

    pub(crate) fn cell(&self, row: usize, column: usize) -> Result<Cell<'a>> {
        let cell = match self.data {
            Data::Table(table) => {
                let batch = self.batch_starts.partition_point(|start| *start <= row) - 1;
                Cell::of_column(
                    table.batches()[batch].column(column),
                    row - self.batch_starts[batch],
                )
            }
            Data::Array(array) => {
                let (element, field) = split_column(array, column);
                let size = array.dtype().size();
                let bytes = &row_bytes(array, row)[element * size..][..size];
                match field {
                    Some(field) => Cell::of_elements(
                        &field.dtype,
                        &field.shape,
                        &bytes[field.offset..][..field.size()],
                    ),
                    None => Cell::of_elements(array.dtype(), &[], bytes),
                }
            }
        };
        cell.map_err(|error| error.at(format!("column '{}'", self.name(column))))
    }
}

pub(super) fn row_shape(array: &Array) -> &[usize] {
    array.shape().get(1..).unwrap_or_default()
}

pub(super) fn row_bytes(array: &Array, row: usize) -> &[u8] {
    let len = row_shape(array).iter().product::<usize>() * array.dtype().size();
    &array.as_bytes()[row * len..][..len]
}

fn fields(array: &Array) -> Option<&[Field]> {
    array.dtype().as_record().map(Record::fields)
}

/// A column's element within its row, and its field.
fn split_column(array: &Array, column: usize) -> (usize, Option<&Field>) {
    fields(array).map_or((column, None), |fields| {
        (column / fields.len(), Some(&fields[column % fields.len()]))
    })
}
