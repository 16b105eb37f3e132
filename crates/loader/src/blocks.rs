//! The blocks that a source stores its rows in, such as row groups or chunks.
//!
//! A shuffled order follows from these, so they depend on the source alone, and not on the chosen columns.

use sourcebook_core::plugin::records::has_fixed_width;
use sourcebook_core::{Result, Source};

const WINDOW_BYTES: u128 = 128 << 20;
/// Each row of a window has its number in a few lists, which outweigh a narrow row.
const MAX_WINDOW_ROWS: u128 = 1 << 20;
/// Longer blocks of an array or table are cut, so that a window mixes at least this many.
const BLOCKS_PER_WINDOW: usize = 16;
/// A block of samples can only be read whole, so the window grows to hold this many.
const SAMPLE_BLOCKS_PER_WINDOW: usize = 4;
/// With fewer rows in a block, a shuffle of all rows costs little enough.
const MIN_BLOCK_ROWS: usize = 4;
/// This many blocks tell whether a source has blocks worth the name.
const PROBED_BLOCKS: usize = 64;
/// The size of a table with text or lists is measured in pieces of this size.
const PIECE_BYTES: usize = 64 << 20;

pub(crate) struct Blocks {
    /// The row after each block.
    ends: Vec<usize>,
    /// How many rows to read and mix at a time, unless the user says.
    pub(crate) default_window: usize,
}

impl Blocks {
    /// It is `None` if any row is cheap to read alone.
    pub(crate) fn of(source: &Source) -> Result<Option<Self>> {
        let len = source.len().unwrap_or(0);
        if source.has_samples() {
            Self::of_samples(source, len)
        } else {
            Self::of_rows(source, len)
        }
    }

    /// The row after the block that holds this one.
    pub(crate) fn end_of(&self, row: usize) -> usize {
        let block = self.ends.partition_point(|end| *end <= row);
        self.ends.get(block).map_or(usize::MAX, |end| *end)
    }

    fn of_samples(source: &Source, len: usize) -> Result<Option<Self>> {
        let blocks = source.sample_blocks()?;
        if blocks.is_empty() {
            return Ok(None);
        }
        let bytes = blocks.iter().map(|block| block.bytes as u128).sum();
        let least = len.div_ceil(blocks.len()).saturating_mul(SAMPLE_BLOCKS_PER_WINDOW);
        let ends = blocks.iter().map(|block| block.rows.end).collect();
        Ok(Some(Self { ends, default_window: window_rows(len, bytes).max(least) }))
    }

    fn of_rows(source: &Source, len: usize) -> Result<Option<Self>> {
        let Some(column) = heaviest_column(source)? else { return Ok(None) };
        let mut stored_ends = Vec::new();
        let mut end = 0;
        while end < len {
            if stored_ends.len() == PROBED_BLOCKS && end < PROBED_BLOCKS * MIN_BLOCK_ROWS {
                return Ok(None);
            }
            end = source.block_end(end, column)?.min(len);
            stored_ends.push(end);
        }
        if len.div_ceil(stored_ends.len().max(1)) < MIN_BLOCK_ROWS {
            return Ok(None);
        }
        let default_window = window_rows(len, total_bytes(source, len)?);
        let longest = default_window.div_ceil(BLOCKS_PER_WINDOW);
        let mut ends = Vec::with_capacity(stored_ends.len());
        let mut start = 0;
        for end in stored_ends {
            ends.extend((start..end).step_by(longest).skip(1).chain([end]));
            start = end;
        }
        Ok(Some(Self { ends, default_window }))
    }
}

fn window_rows(len: usize, bytes: u128) -> usize {
    (len as u128 * WINDOW_BYTES / bytes.max(1)).clamp(1, MAX_WINDOW_ROWS) as usize
}

/// Where columns are stored apart, this one's blocks decide what a read costs. An array counts as one.
fn heaviest_column(source: &Source) -> Result<Option<usize>> {
    let Some(columns) = source.schema().columns() else {
        return Ok(source.schema().shape().filter(|shape| !shape.contains(&0)).map(|_| 0));
    };
    let weighed = (0..columns.fields().len()).map(|at| Ok((source.column_bytes(at)?, at)));
    Ok(weighed.collect::<Result<Vec<_>>>()?.into_iter().max().map(|(_, at)| at))
}

/// About the memory of the whole source.
fn total_bytes(source: &Source, len: usize) -> Result<u128> {
    let schema = source.schema();
    let Some(columns) = schema.columns() else {
        let elements: usize = schema.shape().unwrap_or_default().iter().product();
        return Ok(elements as u128 * schema.dtype().map_or(0, |dtype| dtype.size() as u128));
    };
    if has_fixed_width(columns.fields()) {
        return (0..columns.fields().len()).map(|at| source.column_bytes(at).map(u128::from)).sum();
    }
    let mut bytes = 0;
    let mut row = 0;
    while row < len {
        row = source.piece_end(row, PIECE_BYTES)?;
        bytes += PIECE_BYTES as u128;
    }
    Ok(bytes)
}
