//! The fields within a table's columns of records.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::{DataType, Field, Fields};

use crate::Result;

/// The positions that lead to a field. In a name, `.` or `/` descends, unless a field has that very name.
pub fn find_field<'f>(fields: &'f Fields, name: &str) -> Option<(Vec<usize>, &'f Field)> {
    let nested = || {
        name.match_indices(['.', '/']).find_map(|(at, _)| {
            let (position, field) = fields.find(&name[..at])?;
            let DataType::Struct(inner) = field.data_type() else { return None };
            find_field(inner, &name[at + 1..])
                .map(|(path, field)| ([vec![position], path].concat(), field))
        })
    };
    fields.find(name).map(|(position, field)| (vec![position], &**field)).or_else(nested)
}

/// The values of the field that `positions` lead down to. They are null where a record around them is.
///
/// # Errors
///
/// An error if Arrow cannot mark values of the field's type as null.
pub fn field_values(column: &ArrayRef, positions: &[usize]) -> Result<ArrayRef> {
    let mut values = column.clone();
    for position in positions {
        let inner = values.as_struct().column(*position);
        values = match values.nulls() {
            Some(nulls) => {
                arrow_select::nullif::nullif(inner, &BooleanArray::new(!nulls.inner(), None))?
            }
            None => inner.clone(),
        };
    }
    Ok(values)
}
