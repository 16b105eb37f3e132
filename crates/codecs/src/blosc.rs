//! A Blosc or Blosc2 chunk: blocks that are shuffled, split into streams and compressed one by one.

use sourcebook_core::{Error, Result};

use crate::bit_planes::unshuffle_bits;
use crate::buffer::{Limits, Output, Scratch};
use crate::compressors::{Compressor, Contexts};
use crate::shuffle;

pub(crate) const HEADER_BYTES: usize = 16;
// The sizes in the header, after the version, the flags and the size of an element.
const PLAIN_BYTES_AT: usize = 4;
const BLOCK_BYTES_AT: usize = 8;
pub(crate) const STORED_BYTES_AT: usize = 12;

pub(crate) const BYTE_SHUFFLE: u8 = 0x01;
pub(crate) const IS_COPY: u8 = 0x02;
const BIT_SHUFFLE: u8 = 0x04;
pub(crate) const IS_UNSPLIT: u8 = 0x10;
/// Chunks of later versions are Blosc2's.
pub(crate) const LAST_BLOSC1_VERSION: u8 = 2;

pub(crate) fn damaged() -> Error {
    Error::invalid_data("its Blosc data is damaged")
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("Blosc data with {what} cannot be read"))
}

#[derive(Clone, Copy, PartialEq)]
enum Shuffle {
    None,
    Bytes,
    Bits,
}

struct Chunk<'a> {
    all: &'a [u8],
    /// What follows the header.
    body: &'a [u8],
    is_blosc1: bool,
    flags: u8,
    element_size: usize,
    block_bytes: usize,
    shuffle: Shuffle,
    /// Not zero if the whole chunk is one repeated value.
    special: u8,
}

fn number(bytes: &[u8], at: usize) -> Result<i32> {
    bytes
        .get(at..)
        .and_then(<[u8]>::first_chunk)
        .map(|word| i32::from_le_bytes(*word))
        .ok_or_else(damaged)
}

fn size(bytes: &[u8], at: usize) -> Result<usize> {
    usize::try_from(number(bytes, at)?).map_err(|_| damaged())
}

pub(crate) fn decode(
    contexts: &mut Contexts,
    input: &[u8],
    limits: Limits,
    out: &mut Scratch,
) -> Result<Output> {
    let chunk = Chunk::parse(input)?;
    let len = limits.check(size(input, PLAIN_BYTES_AT)?)?;
    let out = out.take(len)?;
    if chunk.special != 0 {
        fill_special(chunk.special, chunk.element_size, chunk.body, out)?;
        return Ok(Output::plain(len));
    } else if chunk.flags & IS_COPY != 0 {
        out.copy_from_slice(chunk.body.get(..len).ok_or_else(damaged)?);
        return Ok(Output::plain(len));
    }
    let stays_shuffled = chunk.shuffle == Shuffle::Bytes
        && limits.planes_of == Some(chunk.element_size)
        && chunk.block_bytes.is_multiple_of(chunk.element_size);
    let mut scratch = std::mem::take(&mut contexts.block);
    for (index, out) in out.chunks_mut(chunk.block_bytes).enumerate() {
        if stays_shuffled || chunk.shuffle == Shuffle::None {
            chunk.block(contexts, index, out)?;
            continue;
        }
        let block = scratch.take(out.len())?;
        chunk.block(contexts, index, block)?;
        // Blosc 1 leaves a block alone unless its elements make whole bytes of bits.
        let is_ragged = !(out.len() / chunk.element_size).is_multiple_of(8);
        match chunk.shuffle {
            Shuffle::Bits if chunk.is_blosc1 && is_ragged => out.copy_from_slice(block),
            Shuffle::Bits => unshuffle_bits(block, chunk.element_size, out),
            _ => shuffle::unshuffle(block, chunk.element_size, out),
        }
    }
    contexts.block = scratch;
    Ok(Output { len, shuffled_blocks: stays_shuffled.then_some(chunk.block_bytes) })
}

/// Fills a Blosc2 chunk that is a single run: of zeros, of NaN, of `value`, or of bytes that were never set.
pub(crate) fn fill_special(
    kind: u8,
    element_size: usize,
    value: &[u8],
    out: &mut [u8],
) -> Result<()> {
    let value = match (kind, element_size) {
        (1 | 4, _) => {
            out.fill(0);
            return Ok(());
        }
        (2, 4) => &f32::NAN.to_le_bytes()[..],
        (2, 8) => &f64::NAN.to_le_bytes()[..],
        (3, _) if !value.is_empty() => value,
        _ => return Err(damaged()),
    };
    out.iter_mut().zip(value.iter().cycle()).for_each(|(byte, value)| *byte = *value);
    Ok(())
}

impl<'a> Chunk<'a> {
    fn parse(input: &'a [u8]) -> Result<Self> {
        let all = input.get(..size(input, STORED_BYTES_AT)?).ok_or_else(damaged)?;
        let (&[version, _, flags, element_size, ..], body) =
            all.split_first_chunk::<HEADER_BYTES>().ok_or_else(damaged)?;
        let mut chunk = Self {
            all,
            body,
            is_blosc1: version <= LAST_BLOSC1_VERSION,
            flags,
            element_size: element_size.into(),
            block_bytes: size(input, BLOCK_BYTES_AT)?,
            shuffle: Shuffle::None,
            special: 0,
        };
        match flags & (BYTE_SHUFFLE | BIT_SHUFFLE) {
            0 => {}
            BYTE_SHUFFLE => chunk.shuffle = Shuffle::Bytes,
            BIT_SHUFFLE => chunk.shuffle = Shuffle::Bits,
            _ => chunk.parse_extension()?,
        }
        if element_size == 0 || chunk.block_bytes == 0 { Err(damaged()) } else { Ok(chunk) }
    }

    /// Reads the second half of Blosc2's header.
    fn parse_extension(&mut self) -> Result<()> {
        let (extension, body) = self.body.split_first_chunk::<16>().ok_or_else(damaged)?;
        self.body = body;
        self.special = extension[15] >> 4 & 7;
        // The bytes 0 to 5 are filters, 8 to 13 their settings, and 14 and 15 more flags.
        if extension[14] != 0 || extension[15] & 0x8D != 0 {
            return Err(unsupported("a dictionary or blocks of varying size"));
        }
        for (filter, setting) in extension[..6].iter().zip(&extension[8..]) {
            self.shuffle = match (filter, setting, self.shuffle) {
                // Filter 4 truncates precision, which leaves nothing to undo.
                (0 | 4, _, shuffle) => shuffle,
                (1, 0, Shuffle::None) => Shuffle::Bytes,
                (2, _, Shuffle::None) => Shuffle::Bits,
                (3, ..) => return Err(unsupported("the delta filter")),
                _ => return Err(unsupported(format_args!("its filter {filter}"))),
            };
        }
        Ok(())
    }

    /// Decompresses one block, and leaves it shuffled.
    fn block(&self, contexts: &mut Contexts, index: usize, out: &mut [u8]) -> Result<()> {
        let compressor = match self.flags >> 5 {
            0 => Compressor::BloscLz,
            1 => Compressor::Lz4,
            2 => Compressor::Snappy,
            3 => Compressor::Zlib,
            4 => Compressor::Zstd,
            _ => return Err(unsupported("a compressor of a plugin")),
        };
        // The first versions had no flag, and split by this rule.
        let may_split =
            !self.is_blosc1 || (self.element_size <= 16 && out.len() / self.element_size >= 128);
        let is_split = self.flags & IS_UNSPLIT == 0 && out.len() == self.block_bytes && may_split;
        let streams = if is_split { self.element_size } else { 1 };
        if !out.len().is_multiple_of(streams) {
            return Err(damaged());
        }
        let mut at = size(self.body, 4 * index)?;
        for out in out.chunks_exact_mut(out.len() / streams) {
            let len = number(self.all, at)?;
            let rest = &self.all[at + 4..];
            at += 4 + match len {
                1.. => {
                    let stream = rest.get(..len as usize).ok_or_else(damaged)?;
                    contexts.fill(compressor, stream, out)?;
                    stream.len()
                }
                // A run of one byte; a marker follows unless it is zero.
                -255..=0 if !self.is_blosc1 && (len == 0 || rest.first() == Some(&1)) => {
                    out.fill(len.unsigned_abs() as u8);
                    usize::from(len < 0)
                }
                _ => return Err(damaged()),
            };
        }
        Ok(())
    }
}
