//! What a driver says about how its rows are stored, for a caller that plans many reads.

use crate::{Result, Source};

#[doc(hidden)]
impl Source {
    /// The end of the rows that are decoded together with this one. In a table it is the answer for
    /// one column. The row must be in range.
    ///
    /// # Errors
    ///
    /// [`Closed`](crate::ErrorKind::Closed) after [`close`](Self::close).
    pub fn block_end(&self, row: usize, column: usize) -> Result<usize> {
        let end = self.with_plugin(|plugin| match self.schema().columns() {
            Some(_) => Ok(plugin.piece_end_for(row, 1, &[column])),
            None => Ok(plugin.chunk_span(0, row).end),
        })?;
        Ok(end.max(row + 1))
    }

    /// The end of a table's rows that start with this one and hold about `bytes`.
    ///
    /// # Errors
    ///
    /// [`Closed`](crate::ErrorKind::Closed) after [`close`](Self::close).
    pub fn piece_end(&self, row: usize, bytes: usize) -> Result<usize> {
        self.with_plugin(|plugin| Ok(plugin.piece_end(row, bytes).max(row + 1)))
    }

    /// About the memory of one whole column of a table. A driver may leave out values of varying length.
    ///
    /// # Errors
    ///
    /// [`Closed`](crate::ErrorKind::Closed) after [`close`](Self::close).
    pub fn column_bytes(&self, column: usize) -> Result<u64> {
        let rows = 0..self.len().unwrap_or(0);
        self.with_plugin(|plugin| Ok(plugin.estimate_bytes(rows, &[column])))
    }
}
