//! Every compressor behind one call, which never writes past the room that it is given.

use std::io::{self, Read};

use libdeflater::DecompressionError;
use sourcebook_core::plugin::guarded;
use sourcebook_core::{Error, Result};

use crate::buffer::{Limits, Scratch};
use crate::error::{StreamError, too_long};
use crate::lz77;

/// The most memory that an LZMA stream may ask for, in KiB. Its largest preset needs 65 MiB.
const MAX_LZMA_MEMORY: u32 = 1 << 20;

/// The format of a compressed stream.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Compressor {
    /// Deflate, with zlib's header and checksum.
    Zlib,
    /// Deflate, with gzip's header and checksum.
    Gzip,
    /// An `.xz` stream.
    Xz,
    /// An `.lzma` stream.
    Lzma,
    /// A Zstandard frame.
    Zstd,
    /// An LZ4 block.
    Lz4,
    /// Snappy, without framing.
    Snappy,
    /// bzip2.
    Bzip2,
    /// LZO1X.
    Lzo,
    /// LZF.
    Lzf,
    /// BloscLZ.
    BloscLz,
}

impl Compressor {
    /// The most that `len` bytes can hold, so that a damaged size allocates no more.
    pub(crate) fn max_output(self, len: usize) -> usize {
        (len + 1).saturating_mul(match self {
            Self::Zstd | Self::Bzip2 | Self::Xz | Self::Lzma => usize::MAX,
            // This is the limit of deflate, and the others stay below it.
            _ => 1032,
        })
    }

    fn damaged(self) -> Error {
        let name = match self {
            Self::Zlib => "zlib",
            Self::Gzip => "gzip",
            Self::Xz | Self::Lzma => "LZMA",
            Self::Zstd => "zstd",
            Self::Lz4 => "LZ4",
            Self::Snappy => "Snappy",
            Self::Bzip2 => "bzip2",
            Self::Lzo => "LZO",
            Self::Lzf => "LZF",
            Self::BloscLz => "BloscLZ",
        };
        Error::invalid_data(format!("its {name} data is damaged"))
    }
}

/// The state that is worth keeping from chunk to chunk.
#[derive(Default)]
pub(crate) struct Contexts {
    zlib: Option<libdeflater::Decompressor>,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
    /// A block of Blosc or bitshuffle before it is unshuffled.
    pub(crate) block: Scratch,
}

impl Contexts {
    /// Decompresses one stream, and returns the number of bytes written to `out`.
    pub(crate) fn decompress(
        &mut self,
        compressor: Compressor,
        input: &[u8],
        out: &mut [u8],
    ) -> Result<usize> {
        let len = match compressor {
            Compressor::Xz => guarded(|| {
                Ok(read_all(lzma_rust2::XzReader::new_mem_limit(input, true, MAX_LZMA_MEMORY), out))
            })?,
            Compressor::Lzma => guarded(|| {
                let reader = lzma_rust2::LzmaReader::new_mem_limit(input, MAX_LZMA_MEMORY, None);
                Ok(reader.map_or(Err(StreamError::Damaged), |reader| read_all(reader, out)))
            })?,
            Compressor::Zlib | Compressor::Gzip => {
                let deflate = self.zlib.get_or_insert_default();
                let len = match compressor {
                    Compressor::Gzip => deflate.gzip_decompress(input, out),
                    _ => deflate.zlib_decompress(input, out),
                };
                len.map_err(|error| {
                    StreamError::too_long_if(error == DecompressionError::InsufficientSpace)
                })
            }
            Compressor::Zstd => {
                let len = self.zstd.get_or_insert_default().decompress_to_buffer(input, out);
                len.map_err(|error| {
                    StreamError::too_long_if(error.to_string().contains("too small"))
                })
            }
            // liblz4 decodes the long runs that shuffling makes several times as fast as `lz4_flex`.
            Compressor::Lz4 => i32::try_from(out.len())
                .ok()
                .and_then(|room| lz4::block::decompress_to_buffer(input, Some(room), out).ok())
                .ok_or(StreamError::Damaged),
            Compressor::Snappy => {
                snap::raw::Decoder::new().decompress(input, out).map_err(|error| {
                    StreamError::too_long_if(matches!(error, snap::Error::BufferTooSmall { .. }))
                })
            }
            Compressor::Bzip2 => guarded(|| Ok(bunzip2(input, out)))?,
            Compressor::Lzo => {
                guarded(|| Ok(lzokay::decompress::decompress(input, out)))?.map_err(|error| {
                    StreamError::too_long_if(matches!(error, lzokay::Error::OutputOverrun))
                })
            }
            Compressor::Lzf => lz77::lzf(input, out),
            Compressor::BloscLz => lz77::blosclz(input, out),
        };
        len.map_err(|error| match error {
            StreamError::TooLong => too_long(out.len()),
            StreamError::Damaged => compressor.damaged(),
        })
    }

    /// Decompresses a stream that must fill `out` exactly. One of that very size is not compressed.
    pub(crate) fn fill(
        &mut self,
        compressor: Compressor,
        input: &[u8],
        out: &mut [u8],
    ) -> Result<()> {
        if input.len() == out.len() {
            out.copy_from_slice(input);
        } else if self.decompress(compressor, input, out)? != out.len() {
            return Err(compressor.damaged());
        }
        Ok(())
    }

    /// Decodes one LZ4 block that follows its decoded size.
    pub(crate) fn lz4_sized(
        &mut self,
        input: &[u8],
        limits: Limits,
        out: &mut Scratch,
    ) -> Result<usize> {
        let (size, block) = input.split_first_chunk().ok_or_else(|| Compressor::Lz4.damaged())?;
        let size = limits.check(u32::from_le_bytes(*size) as usize)?;
        match self.decompress(Compressor::Lz4, block, out.take(size)?)? == size {
            true => Ok(size),
            false => Err(Compressor::Lz4.damaged()),
        }
    }

    /// Decodes a series of LZ4 blocks. The total size and the size of a block come first, and each block
    /// follows its stored length.
    pub(crate) fn lz4_blocks(
        &mut self,
        mut input: &[u8],
        limits: Limits,
        out: &mut Scratch,
    ) -> Result<usize> {
        fn number(input: &mut &[u8], width: usize) -> Result<usize> {
            let bytes = input.split_off(..width).ok_or_else(|| Compressor::Lz4.damaged())?;
            Ok(bytes.iter().fold(0, |value, byte| value << 8 | usize::from(*byte)))
        }
        let total = limits.check(number(&mut input, 8)?)?;
        let block = number(&mut input, 4)?;
        for out in out.take(total)?.chunks_mut(block.max(1)) {
            let len = number(&mut input, 4)?;
            let stream = input.split_off(..len).ok_or_else(|| Compressor::Lz4.damaged())?;
            self.fill(Compressor::Lz4, stream, out)?;
        }
        Ok(total)
    }
}

/// Reads a stream to its end, where its checksum is verified.
fn read_all(mut stream: impl Read, out: &mut [u8]) -> Result<usize, StreamError> {
    match io::copy(&mut stream, &mut &mut *out) {
        Ok(len) => Ok(len as usize),
        Err(error) => Err(StreamError::too_long_if(error.kind() == io::ErrorKind::WriteZero)),
    }
}

fn bunzip2(input: &[u8], out: &mut [u8]) -> Result<usize, StreamError> {
    let mut stream = bzip2::Decompress::new(false);
    match stream.decompress(input, out) {
        Ok(bzip2::Status::StreamEnd) => Ok(stream.total_out() as usize),
        Ok(_) => Err(StreamError::too_long_if(stream.total_out() == out.len() as u64)),
        Err(_) => Err(StreamError::Damaged),
    }
}
