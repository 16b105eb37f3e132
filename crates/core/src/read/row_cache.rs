//! Makes a loop over a table's rows cheap.
//!
//! The first small read within a [`RowBlock`] reads only its own rows, and leaves a mark. The second reads
//! the whole block into the cache of decoded chunks, and later ones copy their rows out of that.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::table::TablePlan;
use crate::plugin::{ChunkCache, DataSource, RowBlock, checked_rows};
use crate::{Result, Table};

/// A read is small if its block has at least this many times as many rows.
const SMALL_SHARE: usize = 4;

struct Entry {
    columns: Vec<usize>,
    state: State,
}

enum State {
    SeenOnce,
    Held(Table),
    /// The block is too large, or a row of it is damaged. That must not fail a read of the others.
    Refused,
}

/// The plan's rows, if they come from the cache.
pub(super) fn read(
    plugin: &dyn DataSource,
    cache: &ChunkCache,
    plan: &TablePlan,
) -> Result<Option<Table>> {
    let wanted = &plan.rows;
    let is_range = plan.is_one_range() && !wanted.is_empty();
    let Some(RowBlock { rows, object }) =
        is_range.then(|| plugin.row_block(wanted.start)).flatten()
    else {
        return Ok(None);
    };
    let is_within = rows.start <= wanted.start && wanted.end <= rows.end;
    if !is_within || wanted.len() > rows.len() / SMALL_SHARE || object.is_growing() {
        return Ok(None);
    }
    let keep = |state: State| {
        let bytes = if let State::Held(table) = &state { memory_of(table) } else { 0 };
        let entry = Arc::new(Entry { columns: plan.columns.clone(), state });
        let bytes = bytes + size_of_val(&plan.columns[..]);
        cache.insert(rows.start, entry.clone(), bytes, &object).map(|()| entry)
    };
    let known = cache.get::<Entry>(rows.start)?.filter(|entry| entry.columns == plan.columns);
    let entry = match known {
        None => keep(State::SeenOnce)?,
        Some(entry) if matches!(entry.state, State::SeenOnce) => {
            match checked_rows(plugin, rows.clone(), &plan.columns, &plan.output.fields) {
                Ok(table) if ChunkCache::could_hold(memory_of(&table))? => {
                    keep(State::Held(table))?
                }
                _ => keep(State::Refused)?,
            }
        }
        Some(entry) => entry,
    };
    let State::Held(table) = &entry.state else { return Ok(None) };
    table.take(&Vec::from_iter(wanted.start - rows.start..wanted.end - rows.start)).map(Some)
}

fn memory_of(table: &Table) -> usize {
    table.batches().iter().map(RecordBatch::get_array_memory_size).sum()
}
