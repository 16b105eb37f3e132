//! Columns whose values come from a file's path.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray};
use arrow_schema::{Field, FieldRef};
use sourcebook_core::plugin::Args;
use sourcebook_core::plugin::path_fields;
pub(crate) use sourcebook_core::plugin::path_fields::{PathField, PathValue, Switch};
use sourcebook_core::{Error, Result};

/// Finds the files, and gives the `{field}` values of each of [`Args::locations`].
pub(crate) fn pattern_columns(args: &Args, mode: Option<&Switch>) -> Result<Vec<Vec<PathField>>> {
    path_fields::find(args, mode, &|pattern| Ok(args.storage().glob(pattern)?))
}

/// A column that has the field's value in all the rows of a file.
pub(crate) fn repeat(column: &PathField, rows: usize) -> ArrayRef {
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
pub(crate) fn append_fields(fields: &mut Vec<FieldRef>, columns: &[PathField]) -> Result<()> {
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
