//! Undoes the codecs that a chunk was written through.

use std::cell::Cell;

use sourcebook_core::{Error, Result};

use crate::bitshuffle::Bitshuffle;
use crate::buffer::{Limits, Output, Scratch};
use crate::checksum::{CHECKSUM_BYTES, Checksum, verify_fletcher32};
use crate::compressors::{Compressor, Contexts};
use crate::error::is_too_long;
use crate::nbit::Nbit;
use crate::number_filter::NumberFilter;
use crate::scale_offset::ScaleOffset;
use crate::szip::Szip;
use crate::{blosc, blosc_frame, pack_bits, shuffle};

/// A chunk's mask has one bit for each codec.
const MAX_CODECS: usize = 32;
/// A thread keeps buffers up to this size from read to read, which saves their page faults.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// One step in the encoding of a chunk.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Codec {
    /// The byte [`shuffle`].
    Shuffle {
        /// The size of an element in bytes.
        element_size: usize,
    },
    /// A Fletcher-32 checksum after the data.
    Fletcher32,
    /// Any other checksum.
    Checksum {
        /// The algorithm.
        kind: Checksum,
        /// Whether it comes before the data.
        is_at_start: bool,
    },
    /// One compressed stream with no header of its own.
    Stream(Compressor),
    /// LZ4 blocks after the total size and the size of a block.
    Lz4Blocks,
    /// One LZ4 block after its decoded size.
    Lz4Sized,
    /// A chunk of Blosc 1 or 2.
    Blosc,
    /// A Blosc2 frame of one chunk.
    Blosc2Frame,
    /// Bit-shuffled blocks, which may each be compressed.
    Bitshuffle(Bitshuffle),
    /// Numbers as their distances from the least one.
    ScaleOffset(ScaleOffset),
    /// Numbers without their unused bits.
    Nbit(Nbit),
    /// Rice coding.
    Szip(Szip),
    /// Numbers as their differences, scaled, or in another type.
    Numbers(NumberFilter),
    /// Booleans as bits, after the number of bits that pad the last byte.
    PackBits,
}

impl Codec {
    /// The most that encoding `len` bytes can give.
    fn max_encoded(&self, len: usize) -> usize {
        match self {
            Self::Shuffle { .. } => len,
            Self::Fletcher32 | Self::Checksum { .. } => len.saturating_add(CHECKSUM_BYTES),
            Self::Numbers(filter) => filter.encoded_len(len),
            _ => len.saturating_add(len / 8 + 1024),
        }
    }
}

/// The codecs of an array's chunks, in the order in which they were applied.
///
/// A single chunk may have skipped some of them. Methods take those as a mask, `skipped`, in which a
/// set bit leaves out the codec at that position.
#[derive(Clone, Debug)]
pub struct Pipeline(Vec<Codec>);

impl Pipeline {
    /// Fails if there are more codecs than a mask has bits.
    pub fn new(codecs: Vec<Codec>) -> Result<Self> {
        if codecs.len() > MAX_CODECS {
            return Err(Error::invalid_data("its filter pipeline is damaged"));
        }
        Ok(Self(codecs))
    }

    /// The codecs that a chunk went through, with their positions.
    fn applied(&self, skipped: u32) -> impl DoubleEndedIterator<Item = (usize, &Codec)> + Clone {
        self.0.iter().enumerate().filter(move |(position, _)| skipped >> position & 1 == 0)
    }

    /// The size of the elements that a chunk was shuffled by, if it was.
    pub fn shuffled_size(&self, skipped: u32) -> Option<usize> {
        self.applied(skipped).find_map(|(_, codec)| match codec {
            Codec::Shuffle { element_size } => Some(*element_size),
            _ => None,
        })
    }

    /// Whether a chunk is stored as it is, so that any part of it can be read alone.
    pub fn is_idle(&self, skipped: u32) -> bool {
        self.applied(skipped).next().is_none()
    }
}

/// What a thread needs to fetch and decode chunks.
#[derive(Default)]
pub struct Workspace {
    /// Room for chunks as they are stored.
    pub stored: Scratch,
    /// The decoder, which holds the decoded chunk.
    pub decoder: Decoder,
}

impl Workspace {
    /// Lends `work` the workspace of this thread.
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local! {
            static KEPT: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
        }
        let mut workspace = KEPT.take().unwrap_or_default();
        let result = work(&mut workspace);
        let Decoder { current, next, .. } = &workspace.decoder;
        if workspace.stored.0.len() + current.0.len() + next.0.len() <= MAX_KEPT_BYTES {
            KEPT.set(Some(workspace));
        }
        result
    }
}

/// One thread's buffers and decompressors, kept from chunk to chunk.
#[derive(Default)]
pub struct Decoder {
    contexts: Contexts,
    current: Scratch,
    next: Scratch,
}

impl Decoder {
    /// Decodes a chunk, which must come out at `size` bytes.
    pub fn decode<'a>(
        &'a mut self,
        pipeline: &Pipeline,
        stored: &'a [u8],
        skipped: u32,
        size: usize,
    ) -> Result<&'a [u8]> {
        let (bytes, _) = self.run(pipeline, stored, skipped, size, None)?;
        require_size(bytes, size)
    }

    /// Decodes a chunk of unknown size into `out`, and fails if it has more than `max_bytes`.
    pub fn decode_unsized(
        &mut self,
        pipeline: &Pipeline,
        stored: &[u8],
        max_bytes: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut room = stored.len().max(1 << 15);
        loop {
            room = room.saturating_mul(8).min(max_bytes);
            match self.run(pipeline, stored, 0, room, None) {
                Err(error) if room < max_bytes && is_too_long(&error) => {}
                decoded => return decoded.map(|(bytes, _)| bytes.clone_into(out)),
            }
        }
    }

    /// As [`Decoder::decode`], into `out`. Its old memory becomes the decoder's, so nothing is copied.
    pub fn decode_into(
        &mut self,
        pipeline: &Pipeline,
        stored: &[u8],
        skipped: u32,
        size: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let is_stored = self.decode(pipeline, stored, skipped, size)?.as_ptr() == stored.as_ptr();
        if is_stored {
            stored[..size].clone_into(out);
        } else {
            std::mem::swap(out, &mut self.current.0);
            out.truncate(size);
        }
        Ok(())
    }

    /// Decodes a chunk of `count` records, but leaves them shuffled if undoing that would be the last
    /// step: one field is faster to copy from its planes than whole records are to rebuild.
    ///
    /// If they stay shuffled, the second result is the size in bytes of the blocks that were each
    /// shuffled by themselves.
    pub fn decode_records<'a>(
        &'a mut self,
        pipeline: &Pipeline,
        stored: &'a [u8],
        skipped: u32,
        (count, record_bytes): (usize, usize),
    ) -> Result<(&'a [u8], Option<usize>)> {
        let size = count * record_bytes;
        let (bytes, blocks) = self.run(pipeline, stored, skipped, size, Some(record_bytes))?;
        Ok((require_size(bytes, size)?, blocks))
    }

    /// Undoes the codecs from last to first. Each reads from `current` and writes to `next`, and then
    /// the two change places. `size` is the most that the first codec may give.
    fn run<'a>(
        &'a mut self,
        pipeline: &Pipeline,
        stored: &'a [u8],
        skipped: u32,
        size: usize,
        planes_of: Option<usize>,
    ) -> Result<(&'a [u8], Option<usize>)> {
        let mut is_stored = true;
        let mut output = Output::plain(stored.len());
        for (position, codec) in pipeline.applied(skipped).rev() {
            let input = &(if is_stored { stored } else { &self.current.0 })[..output.len];
            let mut limits = Limits { max_bytes: size, planes_of };
            // The codecs that are still to be undone may have made the data longer.
            for (_, earlier) in pipeline.applied(skipped).take_while(|(other, _)| *other < position)
            {
                limits.planes_of = None;
                limits.max_bytes = earlier.max_encoded(limits.max_bytes);
            }
            let contexts = &mut self.contexts;
            let out = &mut self.next;
            output = match *codec {
                Codec::Fletcher32 => {
                    output.len = verify_fletcher32(input)?;
                    continue;
                }
                Codec::Checksum { kind, is_at_start: false } => {
                    output.len = kind.verify(input, false)?.len();
                    continue;
                }
                Codec::Checksum { kind, is_at_start: true } => {
                    let data = kind.verify(input, true)?;
                    out.take(data.len())?.copy_from_slice(data);
                    Output::plain(data.len())
                }
                Codec::Shuffle { element_size } if limits.planes_of == Some(element_size) => {
                    output.shuffled_blocks = Some(size);
                    continue;
                }
                Codec::Shuffle { element_size } => {
                    shuffle::unshuffle(input, element_size, out.take(input.len())?);
                    Output::plain(input.len())
                }
                Codec::Stream(compressor) => {
                    let room =
                        out.take(limits.max_bytes.min(compressor.max_output(input.len())))?;
                    Output::plain(contexts.decompress(compressor, input, room)?)
                }
                Codec::Lz4Blocks => Output::plain(contexts.lz4_blocks(input, limits, out)?),
                Codec::Lz4Sized => Output::plain(contexts.lz4_sized(input, limits, out)?),
                Codec::Numbers(ref filter) => Output::plain(filter.decode(input, limits, out)?),
                Codec::PackBits => Output::plain(pack_bits::decode(input, limits, out)?),
                Codec::Blosc => blosc::decode(contexts, input, limits, out)?,
                Codec::Blosc2Frame => blosc_frame::decode(contexts, input, limits, out)?,
                Codec::Bitshuffle(ref codec) => {
                    Output::plain(codec.decode(contexts, input, limits, out)?)
                }
                Codec::ScaleOffset(ref codec) => Output::plain(codec.decode(input, limits, out)?),
                Codec::Nbit(ref codec) => Output::plain(codec.decode(input, limits, out)?),
                Codec::Szip(ref codec) => Output::plain(codec.decode(input, limits, out)?),
            };
            std::mem::swap(&mut self.current, &mut self.next);
            is_stored = false;
        }
        let bytes = if is_stored { stored } else { &self.current.0 };
        Ok((&bytes[..output.len], output.shuffled_blocks))
    }
}

fn require_size(bytes: &[u8], size: usize) -> Result<&[u8]> {
    match bytes.len() {
        found if found == size => Ok(bytes),
        found => Err(Error::invalid_data(format!("expected {size} bytes, found {found}"))),
    }
}
