//! Compressed files, unpacked once into the cache so that they can be read anywhere.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};

use crate::{Cache, CacheKey, Error, Object, Progress, Result};

const STEP: u64 = 1 << 20;
const PACKED_BUFFER_BYTES: usize = 64 << 10;
/// The unpacked size is unknown, so the disk is asked for this much room again and again.
const ROOM_STEP: u64 = 64 << 20;

/// A format in which a whole file is compressed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Compression {
    /// gzip.
    Gzip,
    /// bzip2.
    Bzip2,
    /// xz.
    Xz,
    /// Zstandard.
    Zstd,
}

impl Compression {
    pub(crate) fn of(object: &Object) -> Result<Option<Self>> {
        Ok(Self::of_start(&object.read_start(10)?))
    }

    /// The format that the first ten bytes of a stream announce.
    pub fn of_start(start: &[u8]) -> Option<Self> {
        match start {
            [0x1F, 0x8B, 8, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => Some(Self::Bzip2),
            // An empty stream has its end marker in place of a first block.
            [b'B', b'Z', b'h', _, 0x17, 0x72, 0x45, 0x38, 0x50, 0x90, ..] => Some(Self::Bzip2),
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Some(Self::Zstd),
            // pzstd starts with a skippable frame.
            [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Decompresses all the streams that follow each other in `packed`, which is read from `file`.
    ///
    /// # Errors
    ///
    /// An error if the decoder cannot be set up, or its Cargo feature is off.
    #[cfg_attr(
        feature = "codecs",
        allow(unused_variables, reason = "only a refusal names the file")
    )]
    pub fn decoder(
        self,
        file: &Object,
        packed: Box<dyn Read + Send + Sync>,
    ) -> io::Result<Box<dyn Read + Send + Sync>> {
        let packed = BufReader::with_capacity(PACKED_BUFFER_BYTES, packed);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            #[cfg(feature = "codecs")]
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
            #[cfg(feature = "codecs")]
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, 1 << 20)),
            #[cfg(feature = "codecs")]
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?),
            #[cfg(not(feature = "codecs"))]
            _ => {
                let reason = format!("{self:?} needs the Cargo feature `csv`, `tar` or `remote`");
                return Err(io::Error::other(Error::unsupported(file, reason)));
            }
        })
    }
}

pub(crate) fn unpacked(cache: impl FnOnce() -> Result<Cache>, packed: &Object) -> Result<Object> {
    let Some(compression) = Compression::of(packed)? else { return Ok(packed.clone()) };
    let key = CacheKey::new("unpacked", packed.location()).and(&packed.to_string());
    let cache = cache()?;
    let source = packed.clone();
    cache.clone().open(key.version(packed.version()), packed.location(), move |file| {
        unpack(compression, &source, file, &cache)
    })
}

fn unpack(compression: Compression, packed: &Object, mut file: &File, cache: &Cache) -> Result<()> {
    cache.require_room(packed.size())?;
    let damaged = |error: io::Error| {
        error.downcast::<Error>().unwrap_or_else(|error| {
            Error::damaged(packed, format!("the compressed data is damaged or cut short: {error}"))
        })
    };
    let counted = Counted(packed.reader(), Progress::start("Unpacking", packed.size()));
    let mut decoder = compression.decoder(packed, Box::new(counted)).map_err(damaged)?;
    let mut step = Vec::new();
    for done in (0..).step_by(STEP as usize) {
        step.clear();
        if decoder.by_ref().take(STEP).read_to_end(&mut step).map_err(damaged)? == 0 {
            break;
        }
        crate::Interrupt::check()?;
        if done > 0 && done % ROOM_STEP == 0 {
            cache.require_room(ROOM_STEP)?;
        }
        file.write_all(&step).map_err(|error| cache.failed(error))?;
    }
    Ok(())
}

struct Counted<R>(R, Progress);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|len| self.1.advance(*len as u64))
    }
}
