//! Every compressor behind one call, which never writes past the room that it is given.

use libdeflater::DecompressionError;
use sourcebook_core::plugin::guarded;
use sourcebook_core::{Error, Result};

use super::{Scratch, Wanted, lz77, too_long};

#[derive(Clone, Copy)]
pub(super) enum Compressor {
    Zlib,
    Zstd,
    Lz4,
    Snappy,
    Bzip2,
    Lzo,
    Lzf,
    BloscLz,
}

impl Compressor {
    /// The most that `len` bytes can hold, so that a damaged size allocates no more.
    pub(super) fn most_output(self, len: usize) -> usize {
        (len + 1).saturating_mul(match self {
            Self::Zstd | Self::Bzip2 => usize::MAX,
            _ => 1032,
        })
    }

    fn damaged(self) -> Error {
        let name = match self {
            Self::Zlib => "zlib",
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

/// Why a stream gave no result.
pub(super) enum Fault {
    TooLong,
    Damaged,
}

impl Fault {
    fn of(is_too_long: bool) -> Self {
        if is_too_long { Self::TooLong } else { Self::Damaged }
    }
}

/// The state that is worth keeping from chunk to chunk.
#[derive(Default)]
pub(super) struct Contexts {
    zlib: Option<libdeflater::Decompressor>,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
    /// A Blosc block before it is unshuffled.
    pub(super) block: Scratch,
}

impl Contexts {
    /// Gives the number of bytes written to `out`.
    pub(super) fn decompress(
        &mut self,
        compressor: Compressor,
        input: &[u8],
        out: &mut [u8],
    ) -> Result<usize> {
        let len = match compressor {
            Compressor::Zlib => {
                let len = self.zlib.get_or_insert_default().zlib_decompress(input, out);
                len.map_err(|error| Fault::of(error == DecompressionError::InsufficientSpace))
            }
            Compressor::Zstd => {
                let len = self.zstd.get_or_insert_default().decompress_to_buffer(input, out);
                len.map_err(|error| Fault::of(error.to_string().contains("too small")))
            }
            // `lz4_flex` takes nine times as long over the runs that shuffling makes.
            Compressor::Lz4 => i32::try_from(out.len())
                .ok()
                .and_then(|room| lz4::block::decompress_to_buffer(input, Some(room), out).ok())
                .ok_or(Fault::Damaged),
            Compressor::Snappy => snap::raw::Decoder::new()
                .decompress(input, out)
                .map_err(|error| Fault::of(matches!(error, snap::Error::BufferTooSmall { .. }))),
            Compressor::Bzip2 => guarded(|| Ok(bunzip2(input, out)))?,
            Compressor::Lzo => guarded(|| Ok(lzokay::decompress::decompress(input, out)))?
                .map_err(|error| Fault::of(matches!(error, lzokay::Error::OutputOverrun))),
            Compressor::Lzf => lz77::lzf(input, out),
            Compressor::BloscLz => lz77::blosclz(input, out),
        };
        len.map_err(|fault| match fault {
            Fault::TooLong => too_long(out.len()),
            Fault::Damaged => compressor.damaged(),
        })
    }

    /// Fills `out` exactly. A stream of that very size is stored as it is.
    pub(super) fn fill(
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

    /// HDF5's LZ4 filter: the total size, the size of a block, and each block after its own length.
    pub(super) fn lz4_blocks(
        &mut self,
        mut input: &[u8],
        wanted: Wanted,
        out: &mut Scratch,
    ) -> Result<usize> {
        fn number(input: &mut &[u8], width: usize) -> Result<usize> {
            let bytes = input.split_off(..width).ok_or_else(|| Compressor::Lz4.damaged())?;
            Ok(bytes.iter().fold(0, |value, byte| value << 8 | usize::from(*byte)))
        }
        let total = wanted.check(number(&mut input, 8)?)?;
        let block = number(&mut input, 4)?;
        for out in out.take(total)?.chunks_mut(block.max(1)) {
            let len = number(&mut input, 4)?;
            let stream = input.split_off(..len).ok_or_else(|| Compressor::Lz4.damaged())?;
            self.fill(Compressor::Lz4, stream, out)?;
        }
        Ok(total)
    }
}

fn bunzip2(input: &[u8], out: &mut [u8]) -> Result<usize, Fault> {
    let mut stream = bzip2::Decompress::new(false);
    match stream.decompress(input, out) {
        Ok(bzip2::Status::StreamEnd) => Ok(stream.total_out() as usize),
        Ok(_) => Err(Fault::of(stream.total_out() == out.len() as u64)),
        Err(_) => Err(Fault::Damaged),
    }
}
