//! Blosc2's frame around a single chunk, and the `b2nd` layer that cuts one into boxes.

use sourcebook_core::plugin::{c_strides, copy_strided};
use sourcebook_core::{Error, Result};

use crate::blosc::{self, damaged};
use crate::buffer::{Limits, Output, Scratch};
use crate::compressors::Contexts;

// The header is MessagePack with fields of fixed width, so each lies at a known place.
const SIGNATURE: (usize, &[u8]) = (2, b"b2frame\0");
const HEADER_BYTES_AT: usize = 0x0B;
const DATA_BYTES_AT: usize = 0x1E;
const STORED_BYTES_AT: usize = 0x27;
const ELEMENT_BYTES_AT: usize = 0x30;
const LAYER_COUNT_AT: usize = 0x5C;
const MAX_RANK: usize = 15;

fn number(frame: &[u8], at: usize, width: usize) -> Result<usize> {
    let bytes = frame.get(at..).and_then(|rest| rest.get(..width)).ok_or_else(damaged)?;
    Ok(bytes.iter().fold(0, |value, byte| value << 8 | usize::from(*byte)))
}

pub(crate) fn decode(
    contexts: &mut Contexts,
    frame: &[u8],
    limits: Limits,
    out: &mut Scratch,
) -> Result<Output> {
    if !frame.get(SIGNATURE.0..).is_some_and(|rest| rest.starts_with(SIGNATURE.1)) {
        return Err(damaged());
    }
    let element_size = number(frame, ELEMENT_BYTES_AT, 4)?;
    let boxes =
        layer(frame, b"b2nd")?.map(|layer| Boxes::parse(layer, element_size)).transpose()?;
    let Some(boxes) = boxes else { return only_chunk(contexts, frame, limits, out) };
    let len = limits.check(boxes.bytes(&boxes.shape))?;
    if boxes.shape[1..] == boxes.block[1..] {
        // The boxes are whole rows, so only the last one has anything to leave out.
        let padded = Limits { max_bytes: boxes.padded_bytes(), planes_of: None };
        let found = only_chunk(contexts, frame, padded, out)?.len;
        return if found == padded.max_bytes { Ok(Output::plain(len)) } else { Err(damaged()) };
    }
    let mut padded = Scratch::default();
    let max_bytes = boxes.padded_bytes();
    if only_chunk(contexts, frame, Limits { max_bytes, planes_of: None }, &mut padded)?.len
        != max_bytes
    {
        return Err(damaged());
    }
    boxes.assemble(padded.take(max_bytes)?, out.take(len)?);
    Ok(Output::plain(len))
}

/// Decodes the chunk of a frame. The index after the chunks is itself a Blosc chunk, of offsets. A
/// negative offset stands for a chunk that is one repeated value.
fn only_chunk(
    contexts: &mut Contexts,
    frame: &[u8],
    limits: Limits,
    out: &mut Scratch,
) -> Result<Output> {
    let chunks = frame.get(number(frame, HEADER_BYTES_AT, 4)?..).ok_or_else(damaged)?;
    let (chunks, index) =
        chunks.split_at_checked(number(frame, STORED_BYTES_AT, 8)?).ok_or_else(damaged)?;
    let found =
        blosc::decode(contexts, index, Limits { max_bytes: 1 << 16, planes_of: None }, out)?;
    let Ok(offset) = <[u8; 8]>::try_from(&*out.take(found.len)?) else {
        return Err(Error::unsupported("a Blosc2 frame of several chunks cannot be read"));
    };
    match usize::try_from(i64::from_le_bytes(offset)) {
        Ok(offset) => {
            blosc::decode(contexts, chunks.get(offset..).ok_or_else(damaged)?, limits, out)
        }
        Err(_) => {
            let len = limits.check(number(frame, DATA_BYTES_AT, 8)?)?;
            blosc::fill_special(
                offset[7] & 7,
                number(frame, ELEMENT_BYTES_AT, 4)?,
                &[],
                out.take(len)?,
            )?;
            Ok(Output::plain(len))
        }
    }
}

/// The frame from the start of a named layer's content on.
fn layer<'a>(frame: &'a [u8], name: &[u8]) -> Result<Option<&'a [u8]>> {
    let mut at = LAYER_COUNT_AT + 2;
    for _ in 0..number(frame, LAYER_COUNT_AT, 2)? {
        let len = number(frame, at, 1)? & 31;
        let content = number(frame, at + len + 2, 4)?;
        if &frame[at + 1..][..len] == name {
            return frame.get(content + 5..).map(Some).ok_or_else(damaged);
        }
        at += len + 6;
    }
    Ok(None)
}

/// An array that is stored as boxes of one shape in C order, those at its edges padded.
struct Boxes {
    shape: Vec<usize>,
    block: Vec<usize>,
    /// How many boxes lie along each axis.
    grid: Vec<usize>,
    element_size: usize,
}

impl Boxes {
    fn parse(layer: &[u8], element_size: usize) -> Result<Self> {
        let rank = number(layer, 2, 1)?;
        let mut at = 3;
        let mut list = |width: usize| {
            let first = at + 2;
            at += 1 + rank * (width + 1);
            (0..rank)
                .map(|axis| number(layer, first + axis * (width + 1), width))
                .collect::<Result<Vec<_>>>()
        };
        let shape = list(8)?;
        let chunk = list(4)?;
        let block = list(4)?;
        let fits = |axis: usize| {
            shape[axis] == chunk[axis] && (1..=2 * chunk[axis]).contains(&block[axis])
        };
        if !(1..=MAX_RANK).contains(&rank) || element_size == 0 || !(0..rank).all(fits) {
            return Err(damaged());
        }
        let grid = chunk.iter().zip(&block).map(|(len, step)| len.div_ceil(*step)).collect();
        Ok(Self { shape, block, grid, element_size })
    }

    fn bytes(&self, shape: &[usize]) -> usize {
        shape.iter().fold(self.element_size, |bytes, len| bytes.saturating_mul(*len))
    }

    fn padded_bytes(&self) -> usize {
        self.grid.iter().fold(self.bytes(&self.block), |bytes, len| bytes.saturating_mul(*len))
    }

    fn assemble(&self, padded: &[u8], out: &mut [u8]) {
        let size = self.element_size;
        let from = c_strides(&self.block, size);
        let to = c_strides(&self.shape, size);
        let mut used = self.block.clone();
        for (mut number, block) in padded.chunks_exact(self.bytes(&self.block)).enumerate() {
            let mut first = 0;
            for axis in (0..used.len()).rev() {
                let origin = number % self.grid[axis] * self.block[axis];
                number /= self.grid[axis];
                used[axis] = self.block[axis].min(self.shape[axis] - origin);
                first += origin * to[axis];
            }
            copy_strided(&used, size, (block, &from), (&mut out[first..], &to));
        }
    }
}
