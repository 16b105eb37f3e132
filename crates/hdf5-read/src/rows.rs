//! Decoded rows, in the form that their chunk left them in, and the columns that come out of them.

use std::ops::Range;

use sourcebook_codecs::shuffle::interleave;
use sourcebook_codecs::{Decoder, Pipeline};
use sourcebook_core::Result;

/// Where more than one row in this many is picked, it is faster to take them all first.
const DENSE: usize = 6;

#[derive(Clone)]
pub struct Rows<'a> {
    bytes: &'a [u8],
    row_bytes: usize,
    /// The rows in each block, if the blocks are shuffled.
    block_rows: Option<usize>,
    /// The rows of `bytes` that are meant.
    range: Range<usize>,
}

impl<'a> Rows<'a> {
    pub fn new(bytes: &'a [u8], row_bytes: usize, count: usize) -> Self {
        Self { bytes, row_bytes, block_rows: None, range: 0..count }
    }

    /// Decodes a chunk. Its rows stay shuffled if they can, since columns come faster out of that form.
    pub fn decode(
        decoder: &'a mut Decoder,
        pipeline: &Pipeline,
        stored: &'a [u8],
        skipped: u32,
        (count, row_bytes): (usize, usize),
    ) -> Result<Self> {
        let (bytes, block_bytes) =
            decoder.decode_records(pipeline, stored, skipped, (count, row_bytes))?;
        let block_rows = block_bytes.map(|bytes| bytes / row_bytes);
        Ok(Self { bytes, row_bytes, block_rows, range: 0..count })
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { range: self.range.start + rows.start..self.range.start + rows.end, ..*self }
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// Packs the bytes at `cell` of every row into `out`.
    pub fn copy(&self, cell: Range<usize>, mut out: &mut [u8]) {
        let width = cell.len();
        let mut row = self.range.start;
        if out.is_empty() {
            return;
        }
        let Some(block_rows) = self.block_rows else {
            let rows = &self.bytes[row * self.row_bytes..self.range.end * self.row_bytes];
            return match width {
                _ if width == self.row_bytes => out.copy_from_slice(rows),
                1 => copy_cells::<1>(rows, self.row_bytes, cell, out),
                2 => copy_cells::<2>(rows, self.row_bytes, cell, out),
                4 => copy_cells::<4>(rows, self.row_bytes, cell, out),
                8 => copy_cells::<8>(rows, self.row_bytes, cell, out),
                _ => copy_cells::<0>(rows, self.row_bytes, cell, out),
            };
        };
        while row < self.range.end {
            let (planes, stride) = self.planes(block_rows, row, cell.start);
            let count = (stride - row % block_rows).min(self.range.end - row);
            let target;
            (target, out) = out.split_at_mut(count * width);
            interleave(planes, stride, width, target);
            row += count;
        }
    }

    /// As [`Rows::copy`], for the rows at some positions.
    pub fn pick(&self, positions: &[usize], cell: Range<usize>, out: &mut [u8]) {
        let width = cell.len();
        if out.is_empty() || positions.len() == self.len() {
            return self.copy(cell, out);
        }
        let Some(block_rows) = self.block_rows else {
            let from = &self.bytes[self.range.start * self.row_bytes + cell.start..];
            return match width {
                1 => pick_cells::<1>(from, self.row_bytes, width, positions, out),
                4 => pick_cells::<4>(from, self.row_bytes, width, positions, out),
                8 => pick_cells::<8>(from, self.row_bytes, width, positions, out),
                _ => pick_cells::<0>(from, self.row_bytes, width, positions, out),
            };
        };
        if positions.len() * DENSE > self.len() {
            let mut all = vec![0; self.len() * width];
            self.copy(cell, &mut all);
            return Rows::new(&all, width, self.len()).pick(positions, 0..width, out);
        }
        for (out, position) in out.chunks_exact_mut(width).zip(positions) {
            let (planes, stride) = self.planes(block_rows, self.range.start + position, cell.start);
            out.iter_mut().enumerate().for_each(|(plane, byte)| *byte = planes[plane * stride]);
        }
    }

    /// The bytes from one byte of a row on, and the distance to the row's next byte.
    fn planes(&self, block_rows: usize, row: usize, byte: usize) -> (&[u8], usize) {
        let first = row - row % block_rows;
        let block = &self.bytes[first * self.row_bytes..];
        let is_whole = block.len() >= block_rows * self.row_bytes;
        let stride = if is_whole { block_rows } else { block.len() / self.row_bytes };
        (&block[byte * stride + row - first..], stride)
    }
}

/// A constant width turns each copy into one move, and four rows at a time share the loop's cost.
fn copy_cells<const WIDTH: usize>(rows: &[u8], stride: usize, cell: Range<usize>, out: &mut [u8]) {
    let width = if WIDTH == 0 { cell.len() } else { WIDTH };
    let (fours, rest) = rows.split_at(rows.len() - rows.len() % (4 * stride));
    let (out, out_rest) = out.split_at_mut(fours.len() / stride * width);
    for (four, out) in fours.chunks_exact(4 * stride).zip(out.chunks_exact_mut(4 * width)) {
        for at in 0..4 {
            out[at * width..][..width].copy_from_slice(&four[at * stride + cell.start..][..width]);
        }
    }
    for (row, out) in rest.chunks_exact(stride).zip(out_rest.chunks_exact_mut(width)) {
        out.copy_from_slice(&row[cell.clone()]);
    }
}

fn pick_cells<const WIDTH: usize>(
    from: &[u8],
    stride: usize,
    width: usize,
    positions: &[usize],
    out: &mut [u8],
) {
    let width = if WIDTH == 0 { width } else { WIDTH };
    for (out, position) in out.chunks_exact_mut(width).zip(positions) {
        out.copy_from_slice(&from[position * stride..][..width]);
    }
}
