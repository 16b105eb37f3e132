//! Reads a list of a table's rows.

use std::ops::Range;

use arrow_schema::SchemaRef;

use super::PIECE_BYTES;
use crate::plugin::{DataSource, parallel};
use crate::{Error, Result, Table};

/// Rows that lie within about this many bytes are read together, with the rows between them.
const NEAR_BYTES: usize = 32 << 10;
/// Enough tasks for each thread that they all end at about the same time.
const TASKS_PER_THREAD: usize = 4;

/// Reads rows in any order and with repeats. Each is read once, and they are then put in that order.
pub(super) fn take_rows(
    plugin: &dyn DataSource,
    rows: &[usize],
    columns: &[usize],
    output: &SchemaRef,
) -> Result<Table> {
    let mut ascending = rows.to_vec();
    ascending.sort_unstable();
    ascending.dedup();

    // A task ends where a piece does, so that no chunk is decoded by two of them.
    let least_rows = ascending.len().div_ceil(parallel::workers() * TASKS_PER_THREAD);
    let mut tasks = Vec::new();
    let mut rest = &ascending[..];
    while let Some(last) = rest.get(least_rows.max(1) - 1).or(rest.last()) {
        let end = plugin.piece_end(rest[0], PIECE_BYTES).max(plugin.piece_end(*last, 1));
        let count = rest.partition_point(|row| row <= last || *row < end);
        tasks.extend(rest.split_off(..count));
    }
    let read = |rows: &[usize]| {
        let table = plugin.take_rows(rows, columns)?;
        if table.num_rows() != rows.len() {
            let cause =
                format!("for {} listed rows the driver gave {}", rows.len(), table.num_rows());
            return Err(Error::internal(cause));
        }
        Ok(table.into_batches())
    };
    let table = Table::new(output.clone(), parallel::map(tasks, read)?.concat())?;
    if ascending == rows {
        return Ok(table);
    }
    table.take(&Vec::from_iter(rows.iter().map(|row| ascending.partition_point(|it| it < row))))
}

/// The default of [`DataSource::take_rows`]. The functions are its `piece_end` and `read_rows`.
pub(crate) fn take_by_ranges(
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
