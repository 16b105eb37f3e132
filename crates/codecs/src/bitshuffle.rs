//! The container of the bitshuffle library, which X-ray detectors write.
//!
//! Elements are bit-shuffled in blocks, each of a multiple of eight elements, and the last few elements
//! follow unchanged. Compressed data starts with its total size and the size of a block, and each block
//! follows its stored length.

use sourcebook_core::{Error, Result};

use crate::bit_planes::unshuffle_bits;
use crate::buffer::{Limits, Scratch};
use crate::compressors::{Compressor, Contexts};

const DEFAULT_BLOCK_BYTES: usize = 8192;
const MIN_DEFAULT_BLOCK: usize = 128;

/// The settings of bitshuffle.
#[derive(Clone, Copy, Debug)]
pub struct Bitshuffle {
    element_size: usize,
    /// The elements in a block, or zero for the default. Compressed data gives its own number.
    block: usize,
    compressor: Option<Compressor>,
}

fn damaged() -> Error {
    Error::invalid_data("its bitshuffle data is damaged")
}

impl Bitshuffle {
    /// From the values of the HDF5 filter: a version, the element's size, the block and the compressor.
    pub fn new(values: &[u32]) -> Result<Self> {
        let value = |at: usize| values.get(at).map_or(0, |value| *value as usize);
        let compressor = match value(4) {
            0 => None,
            2 => Some(Compressor::Lz4),
            3 => Some(Compressor::Zstd),
            other => {
                let cause = format!("bitshuffle's compressor {other} cannot be read");
                return Err(Error::unsupported(cause));
            }
        };
        if value(2) == 0 {
            return Err(Error::invalid_data("the settings of its bitshuffle filter are damaged"));
        }
        Ok(Self { element_size: value(2), block: value(3), compressor })
    }

    pub(crate) fn decode(
        &self,
        contexts: &mut Contexts,
        mut input: &[u8],
        limits: Limits,
        out: &mut Scratch,
    ) -> Result<usize> {
        let size = self.element_size;
        let (total, block) = match self.compressor {
            Some(_) => (big_endian(&mut input, 8)?, big_endian(&mut input, 4)? / size),
            None => (input.len(), self.block),
        };
        let block = match block {
            0 => (DEFAULT_BLOCK_BYTES / size / 8 * 8).max(MIN_DEFAULT_BLOCK),
            given => given,
        };
        if !block.is_multiple_of(8) || !total.is_multiple_of(size) {
            return Err(damaged());
        }
        let out = out.take(limits.check(total)?)?;
        let (blocks, rest) = out.split_at_mut(total - total % (8 * size));
        let mut scratch = std::mem::take(&mut contexts.block);
        for elements in blocks.chunks_mut(block.saturating_mul(size)) {
            let shuffled = scratch.take(elements.len())?;
            if let Some(compressor) = self.compressor {
                let len = big_endian(&mut input, 4)?;
                let stream = input.split_off(..len).ok_or_else(damaged)?;
                if contexts.decompress(compressor, stream, shuffled)? != elements.len() {
                    return Err(damaged());
                }
            } else {
                shuffled.copy_from_slice(input.split_off(..elements.len()).ok_or_else(damaged)?);
            }
            unshuffle_bits(shuffled, size, elements);
        }
        contexts.block = scratch;
        rest.copy_from_slice(input.get(..rest.len()).ok_or_else(damaged)?);
        Ok(total)
    }
}

fn big_endian(input: &mut &[u8], width: usize) -> Result<usize> {
    let bytes = input.split_off(..width).ok_or_else(damaged)?;
    Ok(bytes.iter().fold(0, |value, byte| value << 8 | usize::from(*byte)))
}
