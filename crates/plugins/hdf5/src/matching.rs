//! The rows of a frame that meet a condition.

use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::arrow_array::ArrayRef;
use sourcebook_core::plugin::Predicate;

use crate::frame::Frame;

impl Frame {
    /// The number of matches, and their columns. `tested` are the frame's columns behind the condition's.
    ///
    /// Each chunk is tested while it is in the cache, and only its matches are converted.
    pub(crate) fn read_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        tested: &[usize],
        predicate: &Predicate,
    ) -> Result<(usize, Vec<ArrayRef>)> {
        let all = [columns, tested].concat();
        let [dataset] = &self.datasets[..] else {
            return self.read_and_filter(rows, columns, tested, predicate);
        };
        if self.cells(&all).count() < all.len() {
            return self.read_and_filter(rows, columns, tested, predicate);
        }
        let mut count = 0;
        let mut picked = vec![Vec::new(); columns.len()];
        let mut positions = Vec::new();
        dataset.visit_rows(rows, &mut |run| {
            let mut buffers = self.buffers(tested, run.len())?;
            self.cells(tested)
                .enumerate()
                .for_each(|(slot, cell)| run.copy(cell.span(), buffers.column_mut(slot)));
            let matches = predicate.evaluate(&self.finish(buffers, tested)?, run.len())?;
            positions.clear();
            positions.extend(matches.values().set_indices());
            for (cell, values) in self.cells(columns).zip(&mut picked) {
                let before = values.len();
                values.resize(before + positions.len() * cell.span().len(), 0);
                run.pick(&positions, cell.span(), &mut values[before..]);
            }
            count += positions.len();
            Ok(())
        })?;
        let mut buffers = self.buffers(columns, count)?;
        picked
            .iter()
            .enumerate()
            .for_each(|(slot, values)| buffers.column_mut(slot).copy_from_slice(values));
        Ok((count, self.finish(buffers, columns)?))
    }

    /// For columns that lie in several datasets.
    fn read_and_filter(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        tested: &[usize],
        predicate: &Predicate,
    ) -> Result<(usize, Vec<ArrayRef>)> {
        let matches = predicate.evaluate(&self.read(rows.clone(), tested)?, rows.len())?;
        let len = matches.values().set_slices().last().map_or(0, |(_, end)| end);
        let first = matches.values().set_indices().next().unwrap_or(0);
        let matches = matches.slice(first, len - first);
        let keep = |column: &ArrayRef| Ok(arrow_select::filter::filter(column, &matches)?);
        let all = self.read(rows.start + first..rows.start + len, columns)?;
        Ok((matches.true_count(), all.iter().map(keep).collect::<Result<_>>()?))
    }
}
