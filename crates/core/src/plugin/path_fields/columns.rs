//! The fields of a path as columns of a table.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray};
use arrow_schema::{Field, FieldRef};
use sourcebook_storage::Location;

use super::{PathField, PathValue, Switch};
use crate::{Error, Result};

impl PathField {
    /// The column that `include_path_column` asks for, in the rows of one file.
    pub fn of_file(file: &Location, include: Option<&Switch>) -> Option<Self> {
        let name = match include? {
            Switch::Off => return None,
            Switch::On => "path",
            Switch::Text(name) => name,
        };
        let value = PathValue::Text(Some(file.uncached().to_string()));
        Some(Self { name: name.to_owned(), value })
    }
}

/// A column that has the field's value in all the rows of a file.
pub fn repeat(column: &PathField, rows: usize) -> ArrayRef {
    match &column.value {
        PathValue::Text(text) => Arc::new(StringArray::from_iter(repeat_n(text.as_ref(), rows))),
        PathValue::Integer(number) => Arc::new(Int64Array::from_iter(repeat_n(*number, rows))),
        PathValue::Float(number) => Arc::new(Float64Array::from_value(*number, rows)),
        PathValue::Microseconds(count) => {
            Arc::new(TimestampMicrosecondArray::from_value(*count, rows))
        }
    }
}

/// Adds the path's columns after those that the file holds.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the file has a column of the same name.
pub fn append_fields(fields: &mut Vec<FieldRef>, columns: &[PathField]) -> Result<()> {
    for column in columns {
        if fields.iter().any(|field| *field.name() == column.name) {
            return Err(Error::invalid_argument(format!(
                "the column '{}' comes from the path, but the file has one too; rename the path's",
                column.name
            )));
        }
        fields.push(Field::new(&column.name, repeat(column, 0).data_type().clone(), true).into());
    }
    Ok(())
}
