//! An opened array's chunks, as the planner sees them.

use std::collections::BTreeMap;
use std::sync::Arc;

use sourcebook_core::plugin::storage::{Location, Storage};
use sourcebook_core::plugin::{
    ArrayRequest, ChunkCache, ChunkFiles, ChunkedArray, StoredChunk, parallel,
};
use sourcebook_core::{ErrorKind, Result};

use crate::array::StoredArray;
use crate::chain::{Context, Sharding, coordinates, in_inner};
use crate::shard_index::{ShardIndex, ShardIndexes};

pub(crate) struct Chunks {
    pub(crate) array: Arc<StoredArray>,
    pub(crate) context: Context,
    /// The number of chunks along each axis.
    grid: Vec<usize>,
    cache: ChunkCache,
    indexes: ShardIndexes,
}

impl Chunks {
    pub(crate) fn new(array: Arc<StoredArray>, context: Context) -> Self {
        let lens = array.layout.shape.iter().zip(array.layout.chunk_shape());
        let grid = lens.map(|(len, chunk_len)| len.div_ceil(*chunk_len)).collect();
        Self {
            array,
            context,
            grid,
            cache: ChunkCache::default(),
            indexes: ShardIndexes::default(),
        }
    }

    pub(crate) fn read(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        // The metadata may be a local copy, so it does not tell the reader that the chunks are remote.
        let is_remote = self.array.store.root.is_remote();
        let read = parallel::waiting_if(is_remote, || request.read_chunked(self, out));
        if read.as_ref().is_err_and(|error| error.kind() != ErrorKind::InvalidData) {
            return read;
        }
        // Afterwards, so that no change slips in between; and a change is the better explanation.
        self.array.require_same_metadata().and(read)
    }

    /// The place of a chunk's shard in the grid of shards, and the chunk's position in that shard's index.
    fn shard_of(&self, sharding: &Sharding, number: usize) -> (Vec<usize>, usize) {
        let mut place = coordinates(number, &self.grid);
        let mut position = 0;
        for (at, count) in place.iter_mut().zip(&sharding.grid) {
            position = position * count + *at % count;
            *at /= count;
        }
        (place, position)
    }
}

impl ChunkedArray for Chunks {
    fn shape(&self) -> &[usize] {
        &self.array.layout.shape
    }

    fn chunk_shape(&self) -> &[usize] {
        self.array.layout.chunk_shape()
    }

    fn chunk_files(&self) -> Option<&dyn ChunkFiles> {
        self.array.layout.chain.sharding().is_none().then_some(self)
    }

    fn locate(&self, numbers: &[usize]) -> Result<Vec<Option<StoredChunk>>> {
        let mut chunks = vec![None; numbers.len()];
        let Some(sharding) = self.array.layout.chain.sharding() else { return Ok(chunks) };
        let mut by_shard = BTreeMap::<_, Vec<_>>::new();
        for (number, chunk) in numbers.iter().zip(&mut chunks) {
            let (place, position) = self.shard_of(sharding, *number);
            by_shard.entry(place).or_default().push((position, chunk));
        }
        let look_up = |index: &ShardIndex,
                       place: &[usize],
                       wanted: Vec<(usize, &mut Option<_>)>|
         -> Result<()> {
            for (position, chunk) in wanted {
                let range = sharding.find(&index.entries, position, index.shard.size());
                let range =
                    range.map_err(|error| self.array.in_key(in_inner(error, position), place))?;
                *chunk = range.map(|range| {
                    let mut chunk = StoredChunk::new(index.shard.clone(), range);
                    chunk.is_raw = sharding.inner.is_raw();
                    chunk
                });
            }
            Ok(())
        };
        let mut unknown = Vec::new();
        for (place, wanted) in by_shard {
            match self.indexes.kept(&place) {
                Some(index) => look_up(&index, &place, wanted)?,
                None => unknown.push((place, wanted)),
            }
        }
        parallel::map(unknown, |(place, wanted)| {
            let index = self.indexes.fetch(&self.array, sharding, &self.context, &place)?;
            index.map_or(Ok(()), |index| look_up(&index, &place, wanted))
        })?;
        Ok(chunks)
    }

    fn decode(
        &self,
        number: usize,
        _: &StoredChunk,
        stored: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let layout = &self.array.layout;
        layout.chunk_chain().decode(stored, &self.context, out).map_err(|error| {
            let Some(sharding) = layout.chain.sharding() else {
                return self.array.in_key(error, &coordinates(number, &self.grid));
            };
            let (place, position) = self.shard_of(sharding, number);
            self.array.in_key(in_inner(error, position), &place)
        })
    }

    fn cache(&self) -> &ChunkCache {
        &self.cache
    }

    fn fill_value(&self) -> Option<&[u8]> {
        Some(&self.context.fill)
    }
}

impl ChunkFiles for Chunks {
    fn storage(&self) -> &Storage {
        &self.array.store.storage
    }

    fn location(&self, number: usize) -> Location {
        self.array.key_location(&coordinates(number, &self.grid))
    }

    fn max_bytes(&self) -> u64 {
        self.array.layout.chain.max_stored_bytes() as u64
    }

    fn is_raw(&self) -> bool {
        self.array.layout.chain.is_raw()
    }
}
