//! The record type of a series' rows, and the place of each column in it.

use sourcebook_core::{DType, Error, Field, Record, Result};

/// No real name comes near this, and it bounds the recursion.
const MAX_NAME_PARTS: usize = 16;

/// PyTables cannot open a table that has a slash in a column's name. A name such as `train/loss` is
/// therefore stored as the field `loss` of a nested record `train`, which PyTables calls by that
/// same name.
#[derive(Clone, Debug)]
pub(crate) struct RowType {
    pub(crate) dtype: DType,
    /// Where each column starts in a row, in the order in which the columns were named.
    pub(crate) offsets: Vec<usize>,
    pub(crate) is_nested: bool,
}

/// A column, with the part of its name that lies below the record which is being built.
#[derive(Clone, Copy)]
struct Column<'a> {
    name: &'a str,
    rest: &'a str,
    dtype: &'a DType,
    position: usize,
}

impl RowType {
    pub(crate) fn new<'a>(columns: impl Iterator<Item = (&'a String, &'a DType)>) -> Result<Self> {
        let column = |(position, (name, dtype)): (usize, (&'a String, _))| Column {
            name,
            rest: name,
            dtype,
            position,
        };
        let columns = Vec::from_iter(columns.enumerate().map(column));
        columns.iter().try_for_each(|column| check_path(column.name))?;
        let mut offsets = vec![0; columns.len()];
        let dtype = record(&columns, 0, &mut offsets)?;
        let is_nested = columns.iter().any(|column| column.name.contains('/'));
        Ok(Self { dtype, offsets, is_nested })
    }
}

/// Fails if a name has slashes that do not separate a few parts.
fn check_path(name: &str) -> Result<()> {
    let cause = if name.contains('/') && name.split('/').any(str::is_empty) {
        "a slash must stand between two parts of it".to_owned()
    } else if name.split('/').count() > MAX_NAME_PARTS {
        format!("it has more than {MAX_NAME_PARTS} parts")
    } else {
        return Ok(());
    };
    Err(Error::invalid_argument(format!("'{name}' cannot be a name: {cause}")))
}

/// Packs the columns into a record that starts at `start`, and notes their offsets.
fn record(columns: &[Column<'_>], start: usize, offsets: &mut [usize]) -> Result<DType> {
    let mut fields = Vec::<Field>::new();
    let mut end = start;
    for column in columns {
        let field = match column.rest.split_once('/') {
            None => {
                offsets[column.position] = end;
                Field::new(column.rest, column.dtype.clone(), 0)
            }
            Some((group, _)) if columns.iter().any(|other| other.rest == group) => {
                return Err(Error::invalid_argument(format!(
                    "'{}' cannot be a name, because '{group}' is a column too",
                    column.name
                )));
            }
            Some((group, _)) if fields.iter().any(|field| field.name == group) => continue,
            Some((group, _)) => {
                let members = columns.iter().filter_map(|member| {
                    let rest = member.rest.strip_prefix(group)?.strip_prefix('/')?;
                    Some(Column { rest, ..*member })
                });
                Field::new(group, record(&Vec::from_iter(members), end, offsets)?, 0)
            }
        };
        end += field.size();
        fields.push(field);
    }
    Record::packed(fields).map(DType::Record).map_err(Error::invalid_argument)
}
