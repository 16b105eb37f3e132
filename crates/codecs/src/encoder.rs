//! Compression: zlib streams, and chunks in the format of Blosc 1.

use libdeflater::{CompressionLvl, Compressor};
use sourcebook_core::{Error, ErrorKind, Result};

use crate::blosc::{
    BYTE_SHUFFLE, HEADER_BYTES, IS_COPY, IS_UNSPLIT, LAST_BLOSC1_VERSION, STORED_BYTES_AT,
};
use crate::shuffle::shuffle;

const BLOSC_BLOCK_BYTES: usize = 256 << 10;
const COMPRESSOR_VERSION: u8 = 1;

/// The compressor within a Blosc chunk. Each has the number that the chunk's flags give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BloscCompressor {
    /// LZ4, which ignores the level.
    Lz4 = 1,
    /// zlib.
    Zlib = 3,
    /// Zstandard.
    Zstd = 4,
}

/// How a Blosc chunk is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BloscSettings {
    /// What compresses each block.
    pub compressor: BloscCompressor,
    /// From 1, the fastest, to 9.
    pub level: u32,
    /// The size of an element in bytes. Zero counts as one.
    pub element_size: u8,
    /// Whether each block is shuffled first.
    pub shuffle: bool,
}

/// One thread's state, kept from chunk to chunk.
#[derive(Default)]
pub struct Encoder {
    /// With the level that it was made for.
    deflater: Option<(u32, Compressor)>,
    block: Vec<u8>,
}

impl Encoder {
    /// Appends a zlib stream to `out`.
    pub fn zlib(&mut self, level: u32, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.deflater.take_if(|(made_for, _)| *made_for != level);
        let (_, deflater) = self.deflater.get_or_insert_with(|| {
            (level, Compressor::new(CompressionLvl::new(level.min(9) as i32).unwrap_or_default()))
        });
        let start = out.len();
        out.resize(start + deflater.zlib_compress_bound(input.len()), 0);
        let len = deflater.zlib_compress(input, &mut out[start..]).map_err(failed)?;
        out.truncate(start + len);
        Ok(())
    }

    /// Replaces the contents of `out` with a Blosc chunk: a header, the offset of each block, and the
    /// blocks, each after its length. The input must be shorter than 2 GiB.
    pub fn blosc(
        &mut self,
        settings: BloscSettings,
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let element_size = settings.element_size.max(1);
        let width = usize::from(element_size);
        let block_bytes = input.len().clamp(1, BLOSC_BLOCK_BYTES / width * width);
        let shuffle_flag = if settings.shuffle { BYTE_SHUFFLE } else { 0 };
        let flags = (settings.compressor as u8) << 5 | IS_UNSPLIT | shuffle_flag;
        out.clear();
        out.extend([LAST_BLOSC1_VERSION, COMPRESSOR_VERSION, flags, element_size]);
        out.extend((input.len() as u32).to_le_bytes());
        out.extend((block_bytes as u32).to_le_bytes());
        out.resize(HEADER_BYTES + 4 * input.len().div_ceil(block_bytes), 0);

        let mut block = std::mem::take(&mut self.block);
        for (index, plain) in input.chunks(block_bytes).enumerate() {
            shuffle(plain, if settings.shuffle { width } else { 1 }, &mut block);
            let length_at = out.len();
            out.extend([0; 4]);
            self.blosc_block(settings, &block, out)?;
            let stored_bytes = out.len() - length_at - 4;
            set_size(out, HEADER_BYTES + 4 * index, length_at);
            set_size(out, length_at, stored_bytes);
        }
        self.block = block;
        let stored_bytes = out.len();
        set_size(out, STORED_BYTES_AT, stored_bytes);
        Ok(())
    }

    fn blosc_block(
        &mut self,
        settings: BloscSettings,
        block: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let start = out.len();
        match settings.compressor {
            // `lz4_flex` compresses up to twice as fast as liblz4, which is why both are used.
            BloscCompressor::Lz4 => out.extend(lz4_flex::block::compress(block)),
            BloscCompressor::Zlib => self.zlib(settings.level, block, out)?,
            BloscCompressor::Zstd => {
                out.extend(zstd::bulk::compress(block, 2 * settings.level.clamp(1, 9) as i32 - 1)?)
            }
        }
        // A block that did not shrink is stored uncompressed, which a reader tells from its length.
        if out.len() - start >= block.len() {
            out.truncate(start);
            out.extend_from_slice(block);
        }
        Ok(())
    }
}

/// The header that makes a Blosc chunk of the `len` plain bytes after it, which must be under 2 GiB.
pub fn blosc_copy_header(len: usize) -> Vec<u8> {
    let mut header = vec![LAST_BLOSC1_VERSION, COMPRESSOR_VERSION, IS_COPY, 1];
    for size in [len, len.min(BLOSC_BLOCK_BYTES), HEADER_BYTES + len] {
        header.extend((size as u32).to_le_bytes());
    }
    header
}

fn set_size(out: &mut [u8], at: usize, size: usize) {
    out[at..][..4].copy_from_slice(&(size as u32).to_le_bytes());
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, format!("compression failed: {error}"))
}
