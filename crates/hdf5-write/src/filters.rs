//! A dataset's filters: their message, and applying them.

use sourcebook_codecs::shuffle::shuffle;
use sourcebook_codecs::{BloscCompressor, BloscSettings, Pipeline, blosc_copy_header, fletcher32};
use sourcebook_core::{Error, Result};
use sourcebook_hdf5_format::filters::{self, BLOSC, DEFLATE, FLETCHER32, Filter, SHUFFLE};
use sourcebook_hdf5_format::put::Put;

use crate::errors::cannot_extend;
use crate::options::{BLOSC_ZLIB, BLOSC_ZSTD, Codec, Compression};

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// libhdf5 gives a VLArray a shuffle of no width, and skips it.
    Skipped,
    Shuffle {
        width: usize,
    },
    Deflate {
        level: u32,
    },
    Blosc(BloscSettings),
    Fletcher32,
}

pub(crate) struct Filters {
    stages: Vec<Stage>,
    pub(crate) inverse: Pipeline,
}

/// The filter message for a compression, unless that is off.
pub(crate) fn message(
    compression: Compression,
    element_size: usize,
    chunk_bytes: usize,
) -> Result<Option<Vec<u8>>> {
    let Compression { codec, level, shuffle } = compression;
    if level > 9 {
        return Err(Error::invalid_argument(format!("the level must be 0 to 9, not {level}")));
    }
    let mut filters = Vec::new();
    if let Codec::Blosc(inner) = codec {
        let width = if element_size > 255 { 1 } else { element_size as u32 };
        let values = [2, 2, width, chunk_bytes as u32, level, shuffle.into()];
        filters.push(Filter::new(BLOSC, "blosc", values.into_iter().chain(inner).collect()));
    } else {
        filters.extend(shuffle.then(|| Filter::new(SHUFFLE, "shuffle", vec![element_size as u32])));
        filters.push(Filter::new(DEFLATE, "deflate", vec![level]));
    }
    Ok((level > 0).then(|| filters::encode(&filters)))
}

impl Filters {
    pub(crate) fn parse(message: Option<&[u8]>, element_size: usize) -> Result<Self> {
        let filters = message.map(filters::parse).transpose()?.unwrap_or_default();
        let stage = |filter: &Filter| {
            let value = |at: usize, default| filter.values.get(at).copied().unwrap_or(default);
            Ok(match filter.id {
                SHUFFLE if value(0, 0) == 0 => Stage::Skipped,
                SHUFFLE => Stage::Shuffle { width: value(0, 0) as usize },
                DEFLATE => Stage::Deflate { level: value(0, 1) },
                FLETCHER32 => Stage::Fletcher32,
                BLOSC => Stage::Blosc(BloscSettings {
                    element_size: u8::try_from(value(2, 1)).unwrap_or(1),
                    level: value(4, 1),
                    shuffle: value(5, 1) != 0,
                    // Each chunk names its own compressor, so LZ4 can stand in for those that we lack.
                    compressor: match value(6, 0) {
                        BLOSC_ZLIB => BloscCompressor::Zlib,
                        BLOSC_ZSTD => BloscCompressor::Zstd,
                        _ => BloscCompressor::Lz4,
                    },
                }),
                id => {
                    let name = filter.name.as_deref().unwrap_or("a codec");
                    return Err(cannot_extend(format!("it is stored with {name} (filter {id})")));
                }
            })
        };
        let stages = filters.iter().map(stage).collect::<Result<Vec<_>>>()?;
        // When libhdf5 rewrites a chunk at the same size, it leaves the old mask of skipped filters.
        if !stages.is_empty() && filters.iter().all(|filter| filter.id == SHUFFLE) {
            return Err(cannot_extend("it is shuffled, but not compressed"));
        }
        Ok(Self { stages, inverse: filters::pipeline(&filters, element_size)? })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stages.is_empty()
    }

    fn is_only_blosc(&self) -> bool {
        matches!(self.stages[..], [Stage::Blosc(_)])
    }

    /// What precedes the elements of a chunk that is to be changed in place, and the chunk's mask.
    ///
    /// Blosc has a form for plain bytes, with no checksum. It is longer than any chunk that libhdf5
    /// writes, so libhdf5 never mistakes it for one of its own. Other filters have to be skipped.
    pub(crate) fn open_form(&self, chunk_bytes: usize) -> (Vec<u8>, u32) {
        if self.is_only_blosc() {
            return (blosc_copy_header(chunk_bytes), 0);
        }
        (Vec::new(), self.all_skipped())
    }

    /// Whether the [open form](Self::open_form) skips filters.
    pub(crate) fn are_skipped_when_open(&self) -> bool {
        !self.is_empty() && !self.is_only_blosc()
    }

    /// The mask of a chunk that is stored as it is.
    pub(crate) fn all_skipped(&self) -> u32 {
        ((1u64 << self.stages.len()) - 1) as u32
    }
}

/// One thread's state, kept from chunk to chunk.
#[derive(Default)]
pub(crate) struct Encoder {
    compressors: sourcebook_codecs::Encoder,
    buffers: [Vec<u8>; 2],
}

impl Encoder {
    /// Adds a filtered chunk to `out`, and gives the mask of the filters that it skipped.
    pub(crate) fn encode(
        &mut self,
        filters: &Filters,
        chunk: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<u32> {
        let [mut current, mut next] = std::mem::take(&mut self.buffers);
        let mut is_raw = true;
        let mut skipped = 0;
        for (position, stage) in filters.stages.iter().enumerate() {
            let input = if is_raw { chunk } else { &current };
            next.clear();
            match *stage {
                Stage::Skipped => {
                    skipped |= 1 << position;
                    continue;
                }
                Stage::Shuffle { width } => shuffle(input, width, &mut next),
                Stage::Deflate { level } => self.compressors.zlib(level, input, &mut next)?,
                Stage::Blosc(settings) => self.compressors.blosc(settings, input, &mut next)?,
                Stage::Fletcher32 => {
                    next.bytes(input).number(fletcher32(input).into(), 4);
                }
            }
            std::mem::swap(&mut current, &mut next);
            is_raw = false;
        }
        // Like libhdf5, we skip Blosc where it saves nothing, but keep zlib's output however long.
        let is_wasted = current.len() >= chunk.len() && filters.is_only_blosc();
        out.bytes(if is_raw || is_wasted { chunk } else { &current });
        self.buffers = [current, next];
        Ok(if is_raw || is_wasted { filters.all_skipped() } else { skipped })
    }
}
