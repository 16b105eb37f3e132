//! Where to cut the rows of several datasets, each with chunks of its own length, that are read together.

use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::logical_type::LogicalType;

/// A piece spans whole chunks of every dataset, unless that makes it larger than this.
const MAX_PIECE_BYTES: usize = 32 << 20;
/// A piece of this size is part of a long read, and not of a look at a few rows.
const BULK_BYTES: usize = 1 << 20;
/// A chunk that two pieces share is decoded twice, so a piece of a long read spans this many.
const CHUNKS_PER_BULK_PIECE: usize = 8;
/// What a string is taken to weigh at most. The size of the file says little, since other nodes fill it.
const MAX_STRING_BYTES: usize = 256;

pub(crate) struct Spacing {
    /// About what a row of all the datasets takes in memory.
    pub(crate) row_weight: usize,
    /// Pieces end at multiples of this many rows.
    pub(crate) step: usize,
    /// Whether no chunk crosses such an end.
    is_aligned: bool,
}

impl Spacing {
    pub(crate) fn of<'a>(datasets: impl Iterator<Item = &'a Dataset> + Clone) -> Self {
        let stored = datasets.clone().map(Dataset::row_bytes).fold(0, usize::saturating_add);
        let in_heap = datasets.clone().map(heap_weight).max().unwrap_or(0);
        let row_weight = stored.saturating_add(in_heap).max(1);

        // The largest chunks are never cut. Longer ones of narrow columns may be.
        let chunk_bytes = |it: &&Dataset| it.chunk_rows().saturating_mul(it.row_bytes());
        let least = datasets.clone().max_by_key(chunk_bytes).map_or(1, Dataset::chunk_rows);
        let mut lengths = datasets.map(Dataset::chunk_rows);
        let fitting = lengths.clone().filter(|rows| *rows <= MAX_PIECE_BYTES / row_weight);
        let step = fitting.fold(least, usize::max);
        Self { row_weight, step, is_aligned: lengths.all(|rows| step % rows == 0) }
    }

    /// The end of a piece of about `bytes`.
    pub(crate) fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let mut rows = bytes / self.row_weight;
        if bytes >= BULK_BYTES && !self.is_aligned {
            let most = MAX_PIECE_BYTES / self.row_weight;
            rows = rows.max(self.step.saturating_mul(CHUNKS_PER_BULK_PIECE).min(most));
        }
        (start.saturating_add(rows) / self.step).max(start / self.step + 1) * self.step
    }
}

fn heap_weight(dataset: &Dataset) -> usize {
    let weight = dataset.row_weight().saturating_sub(dataset.row_bytes());
    match dataset.element.logical {
        LogicalType::Sequence(_) | LogicalType::Pickled => weight,
        _ => weight.min(MAX_STRING_BYTES),
    }
}
