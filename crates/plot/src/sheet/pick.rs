//! Finds rows that are evenly spread over a selection, without reading an image.

use std::ops::Range;

use sourcebook_core::{Result, Selection};

use crate::settings::Settings;

/// The source's rows to show, and how many the selection has.
pub(super) fn evenly(settings: &Settings, wanted: usize) -> Result<(Vec<usize>, usize)> {
    let schema = settings.source.schema();
    let partition = settings.selection.partition_index().and_then(|index| schema.partition(index));
    let len = partition.map_or(schema.num_rows().unwrap_or(0), |partition| partition.shape[0]);
    let rows = settings.selection.row_range();
    let rows = rows.start.min(len)..rows.end.min(len);

    let total = count(settings, rows.clone())?;
    let shown = wanted.min(total);
    let ranks = Vec::from_iter((0..shown).map(|at| at * total / shown));
    let mut found = Vec::new();
    find(settings, rows, 0..total, &ranks, &mut found)?;
    Ok((found.into_iter().map(|row| settings.partition_start() + row).collect(), total))
}

/// Finds the rows that have these `ranks` among the matches. A condition tells how many rows match
/// but not which, so the range is halved until all of it matches. `matches` are the ranks within
/// `rows`.
fn find(
    settings: &Settings,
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
    let split = matches.start + count(settings, rows.start..middle)?;
    let (before, after) = ranks.split_at(ranks.partition_point(|rank| *rank < split));
    find(settings, rows.start..middle, matches.start..split, before, found)?;
    find(settings, middle..rows.end, split..matches.end, after, found)
}

fn count(settings: &Settings, rows: Range<usize>) -> Result<usize> {
    let selection: Selection = settings.selection.clone().rows(rows).columns([""; 0]);
    match settings.source.schema_of(&selection)?.num_rows() {
        Some(known) => Ok(known),
        None => settings.source.stream(&selection)?.map(|block| Ok(block?.data.num_rows())).sum(),
    }
}
