//! What an entry of an index says about the row that its value came from.

use std::ops::Range;

/// The rows that are read around a match that a `full` index names exactly.
const FULL_INDEX_BUCKET_ROWS: usize = 128;

/// An entry's width sets the index's kind. Those of 8 bytes (`full`) are rows. The others count
/// *buckets* of rows: from the table's start (4, `medium`), from that of a block of slices (2, `light`),
/// or from that of their own slice (1, `ultralight`).
pub(super) struct Buckets {
    entry_bytes: usize,
    slice_rows: usize,
    block_rows: usize,
    rows: usize,
}

impl Buckets {
    /// `chunk_rows` is the smaller of the table's chunks and the index's.
    pub(super) fn new(
        entry_bytes: usize,
        chunk_rows: usize,
        slice_rows: usize,
        block_rows: usize,
    ) -> Self {
        let rows = match entry_bytes {
            1 => chunk_rows.max(slice_rows.div_ceil(1 << 8)),
            2 => chunk_rows.max(block_rows.div_ceil(1 << 16)),
            4 => chunk_rows,
            _ => chunk_rows.min(FULL_INDEX_BUCKET_ROWS),
        };
        Self { entry_bytes, slice_rows, block_rows, rows }
    }

    pub(super) fn rows(&self, buckets: Range<usize>) -> Range<usize> {
        buckets.start.saturating_mul(self.rows)..buckets.end.saturating_mul(self.rows)
    }

    pub(super) fn count(&self, table_rows: usize) -> usize {
        table_rows.div_ceil(self.rows)
    }

    /// Calls `visit` with every bucket that an entry of a slice may stand for.
    pub(super) fn visit(&self, slice: usize, entry: usize, mut visit: impl FnMut(usize)) {
        let (origin, len) = match self.entry_bytes {
            1 => (slice * self.slice_rows, self.slice_rows),
            2 => (slice * self.slice_rows / self.block_rows * self.block_rows, self.block_rows),
            4 => return visit(entry),
            _ => return visit(entry / self.rows),
        };
        // Where a block starts within a bucket, PyTables' count may be one short, or overflow.
        let may_be_short = self.entry_bytes == 2 && !origin.is_multiple_of(self.rows);
        for bucket in (origin / self.rows + entry..origin.saturating_add(len).div_ceil(self.rows))
            .step_by(1 << (8 * self.entry_bytes))
        {
            (bucket..=bucket + usize::from(may_be_short)).for_each(&mut visit);
        }
    }
}
