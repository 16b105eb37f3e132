//! A column whose value is part of a file's path.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray};
use arrow_schema::{Field, FieldRef};
use serde::{Deserialize, Serialize};
use sourcebook_core::{Error, Result};

/// A column that has one value in all the rows of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PathColumn {
    pub(crate) name: String,
    pub(crate) value: PathValue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum PathValue {
    Text(Option<String>),
    Integer(Option<i64>),
    Float(f64),
    Microseconds(i64),
}

impl PathColumn {
    pub(crate) fn repeat(&self, rows: usize) -> ArrayRef {
        match &self.value {
            PathValue::Text(text) => {
                Arc::new(StringArray::from_iter(repeat_n(text.as_ref(), rows)))
            }
            PathValue::Integer(number) => Arc::new(Int64Array::from_iter(repeat_n(*number, rows))),
            PathValue::Float(number) => Arc::new(Float64Array::from_value(*number, rows)),
            PathValue::Microseconds(count) => {
                Arc::new(TimestampMicrosecondArray::from_value(*count, rows))
            }
        }
    }
}

/// Adds the path's columns after those that the file holds.
pub(crate) fn append_fields(fields: &mut Vec<FieldRef>, columns: &[PathColumn]) -> Result<()> {
    for column in columns {
        if fields.iter().any(|field| *field.name() == column.name) {
            return Err(Error::invalid_argument(format!(
                "the column '{}' comes from the path, but the file has one too; rename the path's",
                column.name
            )));
        }
        fields.push(Field::new(&column.name, column.repeat(0).data_type().clone(), true).into());
    }
    Ok(())
}
