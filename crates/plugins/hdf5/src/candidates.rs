//! The rows of a frame that its indexes cannot rule out.

use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::plugin::{Interval, Predicate};

use crate::cell::Cell;
use crate::frame::Frame;

impl Frame {
    /// The parts of `rows` that may hold a match. `columns` are the frame's behind each of the table's.
    pub(crate) fn candidates(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        let Some(indexes) = &self.indexes else { return Ok(vec![rows]) };
        let lookup = |interval: &Interval| {
            let Some(cell) = self.inner_cell(columns[interval.column()], interval.fields()) else {
                return Ok(None);
            };
            indexes.search(&self.datasets[0], &cell, interval)
        };
        let Some(found) = predicate.candidates_with_nan(lookup)? else { return Ok(vec![rows]) };
        // A compressed chunk is decoded whole, and should be decoded once.
        let step = if self.datasets[0].is_filtered() { self.chunk_rows() } else { 1 };
        let mut merged = Vec::<Range<usize>>::new();
        for range in found {
            let range = range.start.max(rows.start)..range.end.min(rows.end);
            match merged.last_mut() {
                _ if range.is_empty() => {}
                Some(last) if range.start <= last.end.next_multiple_of(step) => {
                    last.end = range.end
                }
                _ => merged.push(range),
            }
        }
        Ok(merged)
    }

    fn inner_cell(&self, column: usize, fields: &[usize]) -> Option<Cell> {
        fields.iter().try_fold(self.cell(column)?.clone(), |cell, at| {
            let (field, kind) = cell.kind.fields().into_iter().nth(*at)?;
            Some(Cell { offset: cell.offset + field.offset, kind, dataset: cell.dataset })
        })
    }
}
