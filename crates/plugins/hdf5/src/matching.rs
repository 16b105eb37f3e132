//! The rows of a frame that meet a condition.

use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::arrow_array::ArrayRef;
use sourcebook_core::plugin::Predicate;

use crate::frame::Frame;

impl Frame {
    /// Whether these columns all lie in the rows of the frame's only dataset.
    pub(crate) fn is_one_dataset(&self, columns: &[usize]) -> bool {
        self.datasets.len() == 1 && self.cells(columns).count() == columns.len()
    }

    /// The number of matches, and their columns. `tested` are the frame's columns behind the condition's.
    ///
    /// Each chunk is tested while it is in the processor's cache, and only its matches are converted.
    /// All the columns must lie in [one dataset](Self::is_one_dataset).
    pub(crate) fn read_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        tested: &[usize],
        predicate: &Predicate,
    ) -> Result<(usize, Vec<ArrayRef>)> {
        let mut count = 0;
        let mut picked = vec![Vec::new(); columns.len()];
        let mut positions = Vec::new();
        self.datasets[0].visit_rows(rows, &mut |run| {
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
}
