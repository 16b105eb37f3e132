//! Reads a frame whose columns are each a dataset of their own, as those of a group are.

use std::ops::Range;

use arrow_select::filter::filter;
use arrow_select::nullif::nullif;
use sourcebook_core::Result;
use sourcebook_core::arrow_array::ArrayRef;
use sourcebook_core::arrow_array::cast::AsArray;
use sourcebook_core::plugin::{Predicate, parallel};
use sourcebook_hdf5_read::dataset::Dataset;

use crate::cell::Cell;
use crate::frame::{Frame, Values};

/// Listed rows are read in one go, with those between them, if they lie this near each other.
const NEAR_BYTES: usize = 16 << 10;
const REMOTE_NEAR_BYTES: usize = 1 << 20;
/// From this size on, a read is worth starting a thread for.
const PARALLEL_BYTES: usize = 8 << 20;

enum Wanted {
    Range(Range<usize>),
    /// Rows in ascending order.
    Listed(Vec<usize>),
}

impl Wanted {
    fn len(&self) -> usize {
        match self {
            Self::Range(rows) => rows.len(),
            Self::Listed(rows) => rows.len(),
        }
    }
}

impl Frame {
    pub(crate) fn read_columnar(
        &self,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<Vec<ArrayRef>> {
        let wanted = Wanted::Range(rows.clone());
        self.map_columns(rows.len(), columns, |column| self.read_column(column, &wanted))
    }

    /// Rows in ascending order. Each column decodes only its own chunks that hold one of them.
    pub(crate) fn take_columnar(
        &self,
        rows: Vec<usize>,
        columns: &[usize],
    ) -> Result<Vec<ArrayRef>> {
        let wanted = Wanted::Listed(rows);
        self.map_columns(wanted.len(), columns, |column| self.read_column(column, &wanted))
    }

    /// The number of matches, and their columns. `tested` are the frame's columns behind the condition's.
    ///
    /// Of the other columns, only the chunks that hold a match are decoded, one at a time.
    pub(crate) fn read_columnar_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        tested: &[usize],
        predicate: &Predicate,
    ) -> Result<(usize, Vec<ArrayRef>)> {
        let inputs = self.read_columnar(rows.clone(), tested)?;
        let matches = predicate.evaluate(&inputs, rows.len())?;
        let wanted = if matches.true_count() == rows.len() {
            Wanted::Range(rows.clone())
        } else {
            Wanted::Listed(matches.values().set_indices().map(|at| rows.start + at).collect())
        };
        let read = |column| match tested.iter().position(|other| *other == column) {
            Some(input) => Ok(filter(&inputs[input], &matches)?),
            None => self.read_column(column, &wanted),
        };
        Ok((wanted.len(), self.map_columns(rows.len(), columns, read)?))
    }

    /// Each column of a remote file takes its own requests, so those always run side by side.
    fn map_columns(
        &self,
        rows: usize,
        columns: &[usize],
        read: impl Fn(usize) -> Result<ArrayRef> + Sync,
    ) -> Result<Vec<ArrayRef>> {
        let row_bytes =
            self.datasets_of(columns).map(Dataset::row_bytes).fold(0, usize::saturating_add);
        let is_remote = self.datasets_of(columns).any(|dataset| dataset.file.object().is_remote());
        if is_remote || rows.saturating_mul(row_bytes) >= PARALLEL_BYTES {
            parallel::map(columns.iter().copied(), read)
        } else {
            columns.iter().copied().map(read).collect()
        }
    }

    fn read_column(&self, column: usize, wanted: &Wanted) -> Result<ArrayRef> {
        let column = &self.columns[column];
        let read = |cell| self.read_cell(cell, column.field.name(), wanted);
        match &column.values {
            Values::Stored(cell) => read(cell),
            Values::Masked { values, mask } => {
                Ok(nullif(&read(values)?, read(mask)?.as_boolean())?)
            }
            Values::Refused(refusal) => Err(refusal.error()),
            Values::Pickled(..) => unreachable!("only a pandas store has pickled columns"),
        }
    }

    fn read_cell(&self, cell: &Cell, name: &str, wanted: &Wanted) -> Result<ArrayRef> {
        let dataset = &self.datasets[cell.dataset];
        let fill = |out: &mut [u8]| match wanted {
            Wanted::Range(rows) => copy_rows(dataset, rows.clone(), cell.span(), out),
            Wanted::Listed(rows) => pick_rows(dataset, rows, cell.span(), out),
        };
        let column = cell.kind.column(&dataset.file, name, wanted.len(), fill);
        Ok(column.map_err(|error| dataset.locate(error))?.1)
    }
}

fn copy_rows(
    dataset: &Dataset,
    rows: Range<usize>,
    cell: Range<usize>,
    mut out: &mut [u8],
) -> Result<()> {
    dataset.visit_rows(rows, &mut |run| {
        run.copy(cell.clone(), out.split_off_mut(..run.len() * cell.len()).unwrap_or_default());
        Ok(())
    })
}

fn pick_rows(
    dataset: &Dataset,
    mut rows: &[usize],
    cell: Range<usize>,
    mut out: &mut [u8],
) -> Result<()> {
    let is_remote = dataset.file.object().is_remote();
    let near = if is_remote { REMOTE_NEAR_BYTES } else { NEAR_BYTES };
    let block = (near / dataset.row_bytes().max(1)).max(1).next_multiple_of(dataset.chunk_rows());
    // Each group of a remote file takes its own requests, and each wide row its own decoding.
    let is_parallel = is_remote || (cell.len() >= NEAR_BYTES && out.len() >= PARALLEL_BYTES);
    let mut groups = std::iter::from_fn(|| {
        let span = first_span(rows, block)?;
        let count = rows.partition_point(|row| *row < span.end);
        Some((span, rows.split_off(..count)?, out.split_off_mut(..count * cell.len())?))
    });
    let pick = |(span, mut rows, mut out): (Range<usize>, &[usize], &mut [u8])| {
        let mut start = span.start;
        let mut positions = Vec::new();
        dataset.visit_rows(span, &mut |run| {
            let count = rows.partition_point(|row| *row < start + run.len());
            positions.clear();
            positions.extend(rows.split_off(..count).into_iter().flatten().map(|row| row - start));
            let target = out.split_off_mut(..count * cell.len()).unwrap_or_default();
            run.pick(&positions, cell.clone(), target);
            start += run.len();
            Ok(())
        })
    };
    if is_parallel { parallel::map(groups, pick).map(drop) } else { groups.try_for_each(pick) }
}

/// From the first of the rows to the last before a block of `block` rows that holds none of them.
fn first_span(rows: &[usize], block: usize) -> Option<Range<usize>> {
    let first = *rows.first()?;
    let mut count = 0;
    let mut end = first - first % block;
    loop {
        end = end.saturating_add(block);
        match rows[count..].partition_point(|row| *row < end) {
            0 => return Some(first..rows[count - 1] + 1),
            more => count += more,
        }
    }
}
