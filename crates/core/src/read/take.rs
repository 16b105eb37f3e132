//! Reads a list of a table's rows.

use arrow_schema::SchemaRef;

use super::pieces::PIECE_BYTES;
use crate::plugin::{DataSource, parallel};
use crate::{Error, Result, Table};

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
