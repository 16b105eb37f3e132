//! Keeps the rows of a table that meet a condition.

use std::ops::Range;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;

use super::Predicate;
use crate::{Result, Table};

/// If the other columns are this many times as large as the condition's, those are read first.
const MUCH_LARGER: u64 = 8;

/// Reads some columns of a range of rows.
type ReadRows<'a> = &'a dyn Fn(Range<usize>, &[usize]) -> Result<Table>;

/// The selected columns and the condition's, in the table's order.
pub(crate) fn needed_columns(columns: &[usize], predicate: &Predicate) -> Vec<usize> {
    let mut all = [columns, predicate.columns()].concat();
    all.sort_unstable();
    all.dedup();
    all
}

/// `table` has the columns that `held` lists in order.
pub(crate) fn keep_matching(
    table: &Table,
    held: &[usize],
    columns: &[usize],
    predicate: &Predicate,
) -> Result<Table> {
    let places = |wanted: &[usize]| {
        Vec::from_iter(wanted.iter().map(|at| held.partition_point(|column| column < at)))
    };
    let tested = places(predicate.columns());
    let kept = places(columns);
    let keep = |batch: &RecordBatch| {
        let matches = predicate.evaluate(batch.project(&tested)?.columns(), batch.num_rows())?;
        Ok(filter_record_batch(&batch.project(&kept)?, &matches)?)
    };
    Table::new(
        table.schema().project(&kept)?.into(),
        table.batches().iter().map(keep).collect::<Result<_>>()?,
    )
}

/// Reads the matching rows of a table whose columns are `all`. `size` estimates the memory that some
/// columns take in these rows.
pub(super) fn read_matches(
    all: &SchemaRef,
    rows: Range<usize>,
    columns: &[usize],
    predicate: &Predicate,
    size: &dyn Fn(&[usize]) -> u64,
    read: ReadRows<'_>,
) -> Result<Table> {
    let held = needed_columns(columns, predicate);
    if size(&held) / MUCH_LARGER <= size(predicate.columns()) {
        return keep_matching(&read(rows, &held)?, &held, columns, predicate);
    }
    let tested = read(rows.clone(), predicate.columns())?.to_batch()?;
    let matches = predicate.evaluate(tested.columns(), rows.len())?;
    let mut runs = matches.values().set_slices();
    let Some((first, end)) = runs.next() else {
        return Table::new(all.project(columns)?.into(), Vec::new());
    };
    let end = runs.last().map_or(end, |(_, end)| end);
    let table = read(rows.start + first..rows.start + end, columns)?;
    let mut at = first;
    let keep = |batch: &RecordBatch| {
        let batch_matches: BooleanArray = matches.slice(at, batch.num_rows());
        at += batch.num_rows();
        Ok(filter_record_batch(batch, &batch_matches)?)
    };
    Table::new(table.schema().clone(), table.batches().iter().map(keep).collect::<Result<_>>()?)
}
