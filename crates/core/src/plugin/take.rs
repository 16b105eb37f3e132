//! The default way to read a list of rows.

use std::ops::Range;

use super::parallel;
use crate::{Error, Result, Table};

/// Rows that lie within about this many bytes are read together, with the rows between them.
const NEAR_BYTES: usize = 32 << 10;

/// The default of `DataSource::take_rows`. The functions are its `piece_end` and `read_rows`.
///
/// # Errors
///
/// Those of `read`.
pub fn take_by_ranges(
    mut rows: &[usize],
    piece_end: &dyn Fn(usize, usize) -> usize,
    read: &(dyn Fn(Range<usize>) -> Result<Table> + Sync),
) -> Result<Table> {
    let mut groups = Vec::new();
    while let Some(&first) = rows.first() {
        let end = piece_end(first, NEAR_BYTES);
        groups.extend(rows.split_off(..rows.partition_point(|row| *row < end).max(1)));
    }
    let read_group = |group: &[usize]| {
        let span = group[0]..group[group.len() - 1] + 1;
        let table = read(span.clone())?;
        if table.num_rows() != span.len() {
            let cause = format!("for rows {span:?} the driver gave {} rows", table.num_rows());
            return Err(Error::internal(cause));
        }
        // This copies even consecutive rows, which may be a view of a whole partition.
        table.take(&Vec::from_iter(group.iter().map(|row| row - span.start)))
    };
    let tables = parallel::map(groups, read_group)?;
    let Some(columns) = tables.first().map(|table| table.schema().clone()) else {
        return read(0..0);
    };
    Table::new(columns, tables.into_iter().flat_map(Table::into_batches).collect())
}
