//! Undoes the filters that a chunk was written through.

use libdeflater::{DecompressionError, Decompressor};
use sourcebook_core::{Error, Result};

use crate::format::{self, Filter};

/// Deflate cannot shrink data by more than this factor.
const MAX_DEFLATE_RATIO: usize = 1032;
const CHECKSUM_BYTES: usize = 4;
/// A chunk's mask has one bit for each filter.
const MAX_FILTERS: usize = 32;

enum Codec {
    Deflate,
    Shuffle { element_size: usize },
    Fletcher32,
}

/// A dataset's filters, in the order in which they were applied.
pub(crate) struct Pipeline(Vec<Codec>);

impl Pipeline {
    pub(crate) fn new(filters: &[Filter], element_size: usize) -> Result<Self> {
        if filters.len() > MAX_FILTERS {
            return Err(Error::invalid_data("its filter pipeline is damaged"));
        }
        let codec = |filter: &Filter| match filter.id {
            1 => Ok(Codec::Deflate),
            2 => Ok(Codec::Shuffle {
                element_size: filter.values.first().map_or(element_size, |n| *n as usize),
            }),
            3 => Ok(Codec::Fletcher32),
            id => {
                let name = filter_name(id).or(filter.name.as_deref()).unwrap_or("an unknown codec");
                Err(Error::unsupported(format!(
                    "it is stored with {name} (filter {id}); only zlib, shuffle and fletcher32 can be read"
                )))
            }
        };
        filters.iter().map(codec).collect::<Result<_>>().map(Self)
    }
}

fn filter_name(id: u16) -> Option<&'static str> {
    Some(match id {
        4 => "szip",
        5 => "nbit",
        6 => "scale-offset",
        305 => "LZO",
        307 => "bzip2",
        32000 => "LZF",
        32001 => "Blosc",
        32004 => "LZ4",
        32015 => "zstd",
        32026 => "Blosc2",
        _ => return None,
    })
}

/// One thread's buffers, kept from chunk to chunk.
#[derive(Default)]
pub(crate) struct Decoder {
    inflater: Option<Decompressor>,
    current: Vec<u8>,
    next: Vec<u8>,
}

impl Decoder {
    /// The chunk's `size` bytes. A set bit in `skipped` leaves out the filter at that position.
    pub(crate) fn decode<'a>(
        &'a mut self,
        pipeline: &Pipeline,
        stored: &'a [u8],
        skipped: u32,
        size: usize,
    ) -> Result<&'a [u8]> {
        let mut is_stored = true;
        let mut len = stored.len();
        let applied = pipeline
            .0
            .iter()
            .enumerate()
            .rev()
            .filter(|(position, _)| skipped >> position & 1 == 0);
        for (inner_filters, codec) in applied {
            let input = &(if is_stored { stored } else { &self.current })[..len];
            match codec {
                Codec::Fletcher32 if format::checksum_matches(input) => {
                    len -= CHECKSUM_BYTES;
                    continue;
                }
                Codec::Fletcher32 => {
                    return Err(Error::invalid_data("its Fletcher-32 checksum does not match"));
                }
                Codec::Shuffle { element_size } => {
                    self.next.resize(len, 0);
                    unshuffle(input, *element_size, &mut self.next);
                }
                Codec::Deflate => {
                    let room = size + inner_filters * CHECKSUM_BYTES;
                    self.next.resize(room.min((len + 1) * MAX_DEFLATE_RATIO), 0);
                    let inflated = self
                        .inflater
                        .get_or_insert_default()
                        .zlib_decompress(input, &mut self.next);
                    len = inflated
                        .map_err(|error| match error {
                            DecompressionError::InsufficientSpace => {
                                format!("it inflates past its size of {size} bytes")
                            }
                            DecompressionError::BadData => "its zlib data is damaged".to_owned(),
                        })
                        .map_err(Error::invalid_data)?;
                }
            }
            std::mem::swap(&mut self.current, &mut self.next);
            is_stored = false;
        }
        if len != size {
            return Err(Error::invalid_data(format!("expected {size} bytes, found {len}")));
        }
        Ok(&(if is_stored { stored } else { &self.current })[..len])
    }
}

/// Shuffled data holds every element's first byte, then every second byte, and so on. Bytes that
/// make no whole element follow unchanged.
fn unshuffle(input: &[u8], element_size: usize, out: &mut [u8]) {
    /// Elements at a time, so that their part of the output stays in the nearest cache.
    const BLOCK: usize = 512;
    let count = input.len().checked_div(element_size).unwrap_or(0);
    let (elements, rest) = out.split_at_mut(count * element_size);
    rest.copy_from_slice(&input[count * element_size..]);
    for (block, out) in elements.chunks_mut(BLOCK * element_size.max(1)).enumerate() {
        for byte in 0..element_size {
            let plane = &input[byte * count + block * BLOCK..];
            out.chunks_exact_mut(element_size)
                .zip(plane)
                .for_each(|(element, value)| element[byte] = *value);
        }
    }
}
