//! Finds rows that are evenly spread over a selection, without reading an image.

use std::ops::Range;

use sourcebook_core::{Result, Selection};

use crate::Plot;

/// The source's rows to show, and how many the selection has.
pub(super) fn evenly(plot: &Plot, wanted: usize) -> Result<(Vec<usize>, usize)> {
    let schema = plot.source.schema();
    let partition = plot.selection.partition_index().and_then(|index| schema.partition(index));
    let len = partition.map_or(schema.num_rows().unwrap_or(0), |partition| partition.shape[0]);
    let rows = plot.selection.row_range();
    let rows = rows.start.min(len)..rows.end.min(len);

    let total = count(plot, rows.clone())?;
    let shown = wanted.min(total);
    let ranks = Vec::from_iter((0..shown).map(|at| at * total / shown));
    let mut found = Vec::new();
    find(plot, rows, 0..total, &ranks, &mut found)?;
    Ok((found.into_iter().map(|row| plot.partition_start() + row).collect(), total))
}

/// A condition tells how many rows match but not which, so ranges are halved until all or none do.
/// `matches` are the ranks of those among `rows`.
fn find(
    plot: &Plot,
    rows: Range<usize>,
    matches: Range<usize>,
    ranks: &[usize],
    found: &mut Vec<usize>,
) -> Result<()> {
    if ranks.is_empty() || matches.len() >= rows.len() {
        found.extend(ranks.iter().map(|rank| rows.start + (rank - matches.start)));
        return Ok(());
    }
    let middle = rows.start.midpoint(rows.end);
    let split = matches.start + count(plot, rows.start..middle)?;
    let (before, after) = ranks.split_at(ranks.partition_point(|rank| *rank < split));
    find(plot, rows.start..middle, matches.start..split, before, found)?;
    find(plot, middle..rows.end, split..matches.end, after, found)
}

fn count(plot: &Plot, rows: Range<usize>) -> Result<usize> {
    let selection: Selection = plot.selection.clone().rows(rows).columns([""; 0]);
    match plot.source.schema_of(&selection)?.num_rows() {
        Some(known) => Ok(known),
        None => plot.source.stream(&selection)?.map(|block| Ok(block?.data.num_rows())).sum(),
    }
}
