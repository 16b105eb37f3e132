//! Decodes a chunk. Both versions fit version 3's model, in which filters change an array, a serializer
//! turns it into bytes, and further codecs change those.

use std::ops::Range;

use sourcebook_codecs::{Pipeline, Workspace};
use sourcebook_core::plugin::{StoredType, c_strides, copy_strided};
use sourcebook_core::{Error, Result};

use crate::texts::{MAX_TEXT_BYTES, Texts};

/// An entry of a shard's index is an offset and a length.
pub(crate) const INDEX_ENTRY_BYTES: usize = 16;

pub(crate) struct Chain {
    /// In the order in which they were applied.
    pub(crate) filters: Vec<Filter>,
    pub(crate) serializer: Serializer,
    pub(crate) pipeline: Pipeline,
    /// The size of the array that the serializer was given.
    pub(crate) array_bytes: usize,
}

pub(crate) enum Filter {
    /// `strides` are those of the stored elements, for each axis of `shape`.
    Transpose {
        shape: Vec<usize>,
        strides: Vec<usize>,
        element_size: usize,
    },
    Codec {
        pipeline: Pipeline,
        decoded_bytes: usize,
    },
}

pub(crate) enum Serializer {
    Fixed(StoredType),
    Variable { count: usize, is_utf8: bool },
    Shard(Box<Sharding>),
}

/// A chunk that is stored as smaller chunks, with an index of them.
pub(crate) struct Sharding {
    pub(crate) inner: Chain,
    pub(crate) inner_shape: Vec<usize>,
    /// The number of inner chunks along each axis.
    pub(crate) grid: Vec<usize>,
    pub(crate) index: Chain,
    pub(crate) index_bytes: usize,
    pub(crate) is_index_at_start: bool,
}

/// What decoding needs of its array.
pub(crate) struct Context {
    /// One decoded element.
    pub(crate) fill: Vec<u8>,
    pub(crate) texts: Texts,
}

impl Chain {
    fn is_only_serializer(&self) -> bool {
        self.filters.is_empty() && self.pipeline.is_idle(0)
    }

    /// Whether the stored bytes are the elements themselves.
    pub(crate) fn is_raw(&self) -> bool {
        self.is_only_serializer()
            && matches!(&self.serializer, Serializer::Fixed(stored) if stored.is_native())
    }

    /// The sharding, if each inner chunk can be read by itself.
    pub(crate) fn sharding(&self) -> Option<&Sharding> {
        match &self.serializer {
            Serializer::Shard(sharding) if self.is_only_serializer() => Some(sharding),
            _ => None,
        }
    }

    /// More than any sound chunk is stored in. A filter may widen a number from 1 byte to 8.
    pub(crate) fn max_stored_bytes(&self) -> usize {
        let serialized = match &self.serializer {
            Serializer::Fixed(_) => self.array_bytes,
            Serializer::Variable { .. } => MAX_TEXT_BYTES,
            Serializer::Shard(it) => {
                it.inner.max_stored_bytes().saturating_mul(it.grid.iter().product())
            }
        };
        serialized.saturating_mul(10).saturating_add(1 << 20)
    }

    /// Replaces the content of `out` with a chunk's elements, in C order.
    pub(crate) fn decode(&self, stored: &[u8], context: &Context, out: &mut Vec<u8>) -> Result<()> {
        let decompress = |max_bytes| -> Result<Vec<u8>> {
            let mut bytes = Vec::new();
            Workspace::with(|it| {
                it.decoder.decode_unsized(&self.pipeline, stored, max_bytes, &mut bytes)
            })?;
            Ok(bytes)
        };
        match &self.serializer {
            Serializer::Fixed(stored_type) => {
                let size = self.array_bytes;
                Workspace::with(|it| it.decoder.decode_into(&self.pipeline, stored, 0, size, out))?;
                stored_type.make_native(out);
            }
            Serializer::Variable { count, is_utf8 } => {
                context.texts.push_chunk(&decompress(MAX_TEXT_BYTES)?, *count, *is_utf8, out)?;
            }
            Serializer::Shard(sharding) if self.pipeline.is_idle(0) => {
                sharding.decode(stored, context, out)?;
            }
            Serializer::Shard(sharding) => {
                let max_bytes = self.array_bytes.saturating_mul(2).saturating_add(MAX_TEXT_BYTES);
                sharding.decode(&decompress(max_bytes)?, context, out)?;
            }
        }
        self.filters.iter().rev().try_for_each(|filter| filter.undo(out))
    }
}

impl Filter {
    fn undo(&self, elements: &mut Vec<u8>) -> Result<()> {
        Workspace::with(|workspace| {
            let encoded = workspace.stored.take(elements.len())?;
            encoded.copy_from_slice(elements);
            match self {
                Self::Transpose { shape, strides, element_size } => {
                    let packed = c_strides(shape, *element_size);
                    copy_strided(shape, *element_size, (encoded, strides), (elements, &packed));
                    Ok(())
                }
                Self::Codec { pipeline, decoded_bytes } => {
                    workspace.decoder.decode_into(pipeline, encoded, 0, *decoded_bytes, elements)
                }
            }
        })
    }
}

impl Sharding {
    /// Decodes the first or last bytes of a shard, whichever hold its index.
    pub(crate) fn decode_index(&self, stored: &[u8], context: &Context) -> Result<Vec<u8>> {
        if stored.len() != self.index_bytes {
            let cause = format!("it is too short for its index of {} bytes", self.index_bytes);
            return Err(Error::invalid_data(cause));
        }
        let mut index = Vec::new();
        self.index.decode(stored, context, &mut index).map_err(|error| error.at("its index"))?;
        // The decoder's buffer may have held a whole chunk.
        Ok(index.to_vec())
    }

    /// Where an inner chunk lies in a shard of `shard_bytes`, if it was written.
    pub(crate) fn find(
        &self,
        index: &[u8],
        position: usize,
        shard_bytes: u64,
    ) -> Result<Option<Range<u64>>> {
        let words = index[position * INDEX_ENTRY_BYTES..].as_chunks().0;
        let offset = u64::from_ne_bytes(words[0]);
        let len = u64::from_ne_bytes(words[1]);
        if offset == u64::MAX && len == u64::MAX {
            return Ok(None);
        }
        let is_plausible = match self.inner.is_raw() {
            true => len == self.inner.array_bytes as u64,
            false => len <= self.inner.max_stored_bytes() as u64,
        };
        match offset.checked_add(len).filter(|end| *end <= shard_bytes && is_plausible) {
            Some(end) => Ok(Some(offset..end)),
            None => Err(Error::invalid_data(format!(
                "the index gives it {len} bytes from byte {offset} on, in a shard of {shard_bytes} bytes"
            ))),
        }
    }

    /// Decodes a whole shard.
    fn decode(&self, stored: &[u8], context: &Context, out: &mut Vec<u8>) -> Result<()> {
        let len = self.index_bytes.min(stored.len());
        let start = if self.is_index_at_start { 0 } else { stored.len() - len };
        let index = self.decode_index(&stored[start..][..len], context)?;
        let size = context.fill.len();
        let lens = self.grid.iter().zip(&self.inner_shape).map(|(count, len)| count * len);
        let shape = Vec::from_iter(lens);
        let strides = c_strides(&shape, size);
        let inner_strides = c_strides(&self.inner_shape, size);
        let repeated = vec![0; shape.len()];
        out.resize(shape.iter().product::<usize>() * size, 0);
        let mut inner = Vec::new();
        for position in 0..self.grid.iter().product() {
            let mut decode = || match self.find(&index, position, stored.len() as u64)? {
                Some(range) => {
                    let bytes = &stored[range.start as usize..range.end as usize];
                    self.inner.decode(bytes, context, &mut inner).map(|()| true)
                }
                None => Ok(false),
            };
            let from: (&[u8], &[usize]) =
                match decode().map_err(|error| in_inner(error, position))? {
                    true => (&inner, &inner_strides),
                    false => (&context.fill, &repeated),
                };
            let corner = coordinates(position, &self.grid).into_iter().enumerate();
            let offset: usize =
                corner.map(|(axis, at)| at * self.inner_shape[axis] * strides[axis]).sum();
            copy_strided(&self.inner_shape, size, from, (&mut out[offset..], &strides));
        }
        Ok(())
    }
}

pub(crate) fn in_inner(error: Error, position: usize) -> Error {
    error.at(format_args!("inner chunk {position}"))
}

/// The place on each axis of the cell with this number, counted in C order.
pub(crate) fn coordinates(mut number: usize, grid: &[usize]) -> Vec<usize> {
    let mut place = vec![0; grid.len()];
    for (at, len) in place.iter_mut().zip(grid).rev() {
        *at = number % len;
        number /= len;
    }
    place
}
