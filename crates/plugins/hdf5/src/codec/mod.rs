//! Undoes the filters that a chunk was written through.

mod blosc;
mod blosc_frame;
mod compressors;
mod lz77;
pub(crate) mod shuffle;

use std::cell::Cell;

use sourcebook_core::{Error, ErrorKind, Result};

use self::compressors::{Compressor, Contexts};
use crate::format::{self, Filter};
use crate::rows::Rows;

const CHECKSUM_BYTES: usize = 4;
/// A chunk's mask has one bit for each filter.
const MAX_FILTERS: usize = 32;
/// A thread keeps buffers up to this size from read to read, which saves their page faults.
const MAX_KEPT_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
enum Codec {
    Shuffle { element_size: usize },
    Fletcher32,
    Whole(Compressor),
    Lz4Blocks,
    Blosc,
    Blosc2,
}

/// A dataset's filters, in the order in which they were applied.
pub(crate) struct Pipeline(Vec<Codec>);

impl Pipeline {
    pub(crate) fn new(filters: &[Filter], element_size: usize) -> Result<Self> {
        if filters.len() > MAX_FILTERS {
            return Err(Error::invalid_data("its filter pipeline is damaged"));
        }
        let codec = |filter: &Filter| {
            Ok(match filter.id {
                1 => Codec::Whole(Compressor::Zlib),
                2 => Codec::Shuffle {
                    element_size: filter.values.first().map_or(element_size, |n| *n as usize),
                },
                3 => Codec::Fletcher32,
                305 => Codec::Whole(Compressor::Lzo),
                307 => Codec::Whole(Compressor::Bzip2),
                32000 => Codec::Whole(Compressor::Lzf),
                32001 => Codec::Blosc,
                32004 => Codec::Lz4Blocks,
                32015 => Codec::Whole(Compressor::Zstd),
                32026 => Codec::Blosc2,
                id => {
                    let name =
                        filter_name(id).or(filter.name.as_deref()).unwrap_or("an unknown codec");
                    return Err(Error::unsupported(format!(
                        "it is stored with {name} (filter {id}), which cannot be read"
                    )));
                }
            })
        };
        filters.iter().map(codec).collect::<Result<_>>().map(Self)
    }

    /// The filters that a chunk went through. A set bit in `skipped` leaves out the one at that position.
    fn applied(&self, skipped: u32) -> impl DoubleEndedIterator<Item = (usize, Codec)> + Clone {
        self.0.iter().copied().enumerate().filter(move |(position, _)| skipped >> position & 1 == 0)
    }

    /// Whether a chunk is stored as it is, so that any part of it can be read alone.
    pub(crate) fn is_idle(&self, skipped: u32) -> bool {
        self.applied(skipped).next().is_none()
    }
}

fn filter_name(id: u16) -> Option<&'static str> {
    Some(match id {
        4 => "szip",
        5 => "nbit",
        6 => "scale-offset",
        32008 => "bitshuffle",
        32013 => "ZFP",
        _ => return None,
    })
}

/// A buffer that grows, and whose old contents do not matter.
#[derive(Default)]
pub(crate) struct Scratch(Vec<u8>);

impl Scratch {
    pub(crate) fn take(&mut self, len: usize) -> Result<&mut [u8]> {
        if len > self.0.len() {
            self.0 = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| {
                Error::new(
                    ErrorKind::OutOfMemory,
                    format!("there is no memory for its {len} bytes"),
                )
            })?;
        }
        Ok(&mut self.0[..len])
    }
}

/// What a thread needs to fetch and decode chunks.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) stored: Scratch,
    pub(crate) decoder: Decoder,
}

impl Workspace {
    pub(crate) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local! {
            static KEPT: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
        }
        let mut own = KEPT.take().unwrap_or_default();
        let result = work(&mut own);
        let Decoder { current, next, .. } = &own.decoder;
        if own.stored.0.len() + current.0.len() + next.0.len() <= MAX_KEPT_BYTES {
            KEPT.set(Some(own));
        }
        result
    }
}

#[derive(Default)]
pub(crate) struct Decoder {
    contexts: Contexts,
    current: Scratch,
    next: Scratch,
}

/// What a filter may give.
#[derive(Clone, Copy)]
struct Wanted {
    most_bytes: usize,
    /// Elements of this size may stay shuffled.
    planes_of: Option<usize>,
}

/// What a filter gave.
struct Output {
    len: usize,
    /// The size of the blocks, if each is still shuffled.
    shuffled_blocks: Option<usize>,
}

impl Output {
    fn plain(len: usize) -> Self {
        Self { len, shuffled_blocks: None }
    }
}

impl Wanted {
    fn check(self, len: usize) -> Result<usize> {
        if len > self.most_bytes { Err(too_long(self.most_bytes)) } else { Ok(len) }
    }
}

fn too_long(size: usize) -> Error {
    Error::invalid_data(format!("it inflates past its size of {size} bytes"))
}

impl Decoder {
    /// The chunk's `size` bytes.
    pub(crate) fn decode<'a>(
        &'a mut self,
        pipeline: &Pipeline,
        stored: &'a [u8],
        skipped: u32,
        size: usize,
    ) -> Result<&'a [u8]> {
        self.run(pipeline, stored, skipped, size, None).map(|(bytes, _)| bytes)
    }

    /// The chunk's rows. They stay shuffled if they can, since columns come faster out of that form.
    pub(crate) fn decode_rows<'a>(
        &'a mut self,
        pipeline: &Pipeline,
        stored: &'a [u8],
        skipped: u32,
        (count, row_bytes): (usize, usize),
    ) -> Result<Rows<'a>> {
        let (bytes, blocks) =
            self.run(pipeline, stored, skipped, count * row_bytes, Some(row_bytes))?;
        Ok(Rows::new(bytes, row_bytes, count).shuffled_in(blocks))
    }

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
            let mut wanted = Wanted { most_bytes: size, planes_of };
            for (_, earlier) in pipeline.applied(skipped).take_while(|(other, _)| *other < position)
            {
                wanted.planes_of = None;
                wanted.most_bytes += match earlier {
                    Codec::Shuffle { .. } => 0,
                    Codec::Fletcher32 => CHECKSUM_BYTES,
                    _ => size / 8 + 1024,
                };
            }
            let contexts = &mut self.contexts;
            let out = &mut self.next;
            output = match codec {
                Codec::Fletcher32 => {
                    output.len = checked_len(input)?;
                    continue;
                }
                Codec::Shuffle { element_size } if wanted.planes_of == Some(element_size) => {
                    output.shuffled_blocks = Some(size);
                    continue;
                }
                Codec::Shuffle { element_size } => {
                    shuffle::unshuffle(input, element_size, out.take(input.len())?);
                    Output::plain(input.len())
                }
                Codec::Whole(compressor) => {
                    let room =
                        out.take(wanted.most_bytes.min(compressor.most_output(input.len())))?;
                    Output::plain(contexts.decompress(compressor, input, room)?)
                }
                Codec::Lz4Blocks => Output::plain(contexts.lz4_blocks(input, wanted, out)?),
                Codec::Blosc => blosc::decode(contexts, input, wanted, out)?,
                Codec::Blosc2 => blosc_frame::decode(contexts, input, wanted, out)?,
            };
            std::mem::swap(&mut self.current, &mut self.next);
            is_stored = false;
        }
        if output.len != size {
            return Err(Error::invalid_data(format!(
                "expected {size} bytes, found {}",
                output.len
            )));
        }
        Ok((&(if is_stored { stored } else { &self.current.0 })[..size], output.shuffled_blocks))
    }
}

/// The length of the data before a Fletcher-32 checksum that matches it.
fn checked_len(chunk: &[u8]) -> Result<usize> {
    let sound = chunk.split_last_chunk::<CHECKSUM_BYTES>().filter(|(data, stored)| {
        // HDF5 before 1.6.3 swapped the bytes of each half.
        let [a, b, c, d] = format::fletcher32(data).to_le_bytes();
        **stored == [a, b, c, d] || **stored == [b, a, d, c]
    });
    let (data, _) =
        sound.ok_or_else(|| Error::invalid_data("its Fletcher-32 checksum does not match"))?;
    Ok(data.len())
}
