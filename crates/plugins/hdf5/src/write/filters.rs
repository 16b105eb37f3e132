//! A dataset's filters: their message, and applying them.

use libdeflater::{CompressionLvl, Compressor};
use sourcebook_core::{Error, ErrorKind, Result};

use super::format::{Put, cannot_extend};
use super::options::{BLOSC_ZLIB, BLOSC_ZSTD, Codec, Compression};
use super::shuffle::shuffle;
use crate::codec::Pipeline;
use crate::format::Filter;

const DEFLATE: u16 = 1;
const SHUFFLE: u16 = 2;
const FLETCHER32: u16 = 3;
const BLOSC: u16 = 32001;
const BLOSC_BLOCK_BYTES: usize = 256 << 10;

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
    Blosc {
        width: usize,
        level: u32,
        shuffle: bool,
        codec: u32,
    },
    Fletcher32,
}

pub(super) struct Filters {
    stages: Vec<Stage>,
    pub(super) inverse: Pipeline,
}

/// The filter message for a compression, unless that is off.
pub(super) fn message(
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
        filters.push((BLOSC, b"blosc\0\0\0", Vec::from_iter(values.into_iter().chain(inner))));
    } else {
        filters.extend(shuffle.then(|| (SHUFFLE, b"shuffle\0", vec![element_size as u32])));
        filters.push((DEFLATE, b"deflate\0", vec![level]));
    }
    let mut message = vec![1];
    message.count(filters.len(), 7);
    for (id, name, values) in filters {
        const IS_OPTIONAL: u64 = 1;
        message
            .number(id.into(), 2)
            .count(name.len(), 2)
            .number(IS_OPTIONAL, 2)
            .count(values.len(), 2);
        values.iter().fold(message.bytes(name), |out, value| out.number((*value).into(), 4)).pad();
    }
    Ok((level > 0).then_some(message))
}

impl Filters {
    pub(super) fn parse(message: Option<&[u8]>, element_size: usize) -> Result<Self> {
        let filters = message.map(crate::format::filters).transpose()?.unwrap_or_default();
        let stage = |filter: &Filter| {
            let value = |at: usize, default| filter.values.get(at).copied().unwrap_or(default);
            Ok(match filter.id {
                SHUFFLE if value(0, 0) == 0 => Stage::Skipped,
                SHUFFLE => Stage::Shuffle { width: value(0, 0) as usize },
                DEFLATE => Stage::Deflate { level: value(0, 1) },
                FLETCHER32 => Stage::Fletcher32,
                BLOSC => Stage::Blosc {
                    width: usize::from(u8::try_from(value(2, 1)).unwrap_or(1).max(1)),
                    level: value(4, 1),
                    shuffle: value(5, 1) != 0,
                    codec: value(6, 0),
                },
                id => {
                    let name = filter.name.as_deref().unwrap_or("a codec");
                    return Err(cannot_extend(format!("it is stored with {name} (filter {id})")));
                }
            })
        };
        let stages = filters.iter().map(stage).collect::<Result<Vec<_>>>()?;
        // When libhdf5 rewrites a chunk at the same size, it leaves the old note of skipped filters.
        if !stages.is_empty() && filters.iter().all(|filter| filter.id == SHUFFLE) {
            return Err(cannot_extend("it is shuffled, but not compressed"));
        }
        Ok(Self { stages, inverse: Pipeline::new(&filters, element_size)? })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.stages.is_empty()
    }

    /// The mask of a chunk that is stored as it is.
    pub(super) fn all_skipped(&self) -> u32 {
        ((1u64 << self.stages.len()) - 1) as u32
    }
}

/// One thread's state, kept from chunk to chunk.
#[derive(Default)]
pub(super) struct Encoder {
    deflater: Option<Compressor>,
    buffers: [Vec<u8>; 2],
    block: Vec<u8>,
}

impl Encoder {
    /// Adds a filtered chunk to `out`, and gives the mask of the filters that it skipped.
    pub(super) fn encode(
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
                Stage::Deflate { level } => self.deflate(level, input, &mut next)?,
                Stage::Blosc { width, level, shuffle, codec } => {
                    self.blosc((width, level, shuffle, codec), input, &mut next)?;
                }
                Stage::Fletcher32 => {
                    next.bytes(input).number(crate::format::fletcher32(input).into(), 4);
                }
            }
            std::mem::swap(&mut current, &mut next);
            is_raw = false;
        }
        // As libhdf5 does, which keeps what zlib gives however long it is.
        let is_wasted =
            current.len() >= chunk.len() && matches!(filters.stages[..], [Stage::Blosc { .. }]);
        out.bytes(if is_raw || is_wasted { chunk } else { &current });
        self.buffers = [current, next];
        Ok(if is_raw || is_wasted { filters.all_skipped() } else { skipped })
    }

    fn deflate(&mut self, level: u32, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let level = CompressionLvl::new(level.min(9) as i32).unwrap_or_default();
        let deflater = self.deflater.get_or_insert_with(|| Compressor::new(level));
        let start = out.len();
        out.resize(start + deflater.zlib_compress_bound(input.len()), 0);
        let len = deflater.zlib_compress(input, &mut out[start..]).map_err(failed)?;
        out.truncate(start + len);
        Ok(())
    }

    /// A Blosc frame names its own codec, so LZ4 stands in for those that are not here.
    fn blosc(
        &mut self,
        settings: (usize, u32, bool, u32),
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        const BLOCKS_ARE_WHOLE: u8 = 0x10;
        const SIZE_AT: usize = 12;
        let (width, level, shuffles, codec) = settings;
        let format = match codec {
            BLOSC_ZLIB => 3,
            BLOSC_ZSTD => 4,
            _ => 1,
        };
        let block_bytes = input.len().min(BLOSC_BLOCK_BYTES / width * width);
        out.bytes(&[2, 1, format << 5 | BLOCKS_ARE_WHOLE | u8::from(shuffles), width as u8]);
        out.count(input.len(), 4).count(block_bytes, 4);
        out.resize(SIZE_AT + 4 + 4 * input.len().div_ceil(block_bytes), 0);
        let set = |out: &mut Vec<u8>, at: usize, value: usize| {
            out[at..][..4].copy_from_slice(&(value as u32).to_le_bytes());
        };
        let mut block = std::mem::take(&mut self.block);
        for (index, plain) in input.chunks(block_bytes).enumerate() {
            block.clear();
            shuffle(plain, if shuffles { width } else { 1 }, &mut block);
            let start = out.number(0, 4).len();
            match codec {
                BLOSC_ZLIB => self.deflate(level, &block, out)?,
                BLOSC_ZSTD => {
                    out.extend(zstd::bulk::compress(&block, 2 * level.clamp(1, 9) as i32 - 1)?)
                }
                _ => out.extend(lz4_flex::block::compress(&block)),
            }
            // A block of its plain size is taken as it is.
            if out.len() - start >= block.len() {
                out.truncate(start);
                out.bytes(&block);
            }
            let len = out.len() - start;
            set(out, SIZE_AT + 4 + 4 * index, start - 4);
            set(out, start - 4, len);
        }
        self.block = block;
        let len = out.len();
        set(out, SIZE_AT, len);
        Ok(())
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, format!("compression failed: {error}"))
}
