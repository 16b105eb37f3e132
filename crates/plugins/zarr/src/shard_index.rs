//! The indexes of an opened array's shards, each fetched with one request and then kept.

use std::sync::Arc;

use lru::LruCache;
use sourcebook_core::Result;
use sourcebook_core::plugin::storage::{Object, Part, PerProcess};

use crate::array::StoredArray;
use crate::chain::{Context, Sharding};

const MAX_KEPT_BYTES: usize = 32 << 20;
/// About what an index takes besides its entries.
const OVERHEAD_BYTES: usize = 1024;

pub(crate) struct ShardIndex {
    /// The version of the shard that the entries describe.
    pub(crate) shard: Object,
    pub(crate) entries: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct ShardIndexes(PerProcess<Recent>);

/// By the shard's place in the grid.
struct Recent(LruCache<Vec<usize>, Arc<ShardIndex>>);

impl Default for Recent {
    fn default() -> Self {
        Self(LruCache::unbounded())
    }
}

impl ShardIndexes {
    pub(crate) fn kept(&self, place: &[usize]) -> Option<Arc<ShardIndex>> {
        self.0.lock().0.get(place).cloned()
    }

    /// Reads the index of the shard at a place, if that was written.
    pub(crate) fn fetch(
        &self,
        array: &StoredArray,
        sharding: &Sharding,
        context: &Context,
        place: &[usize],
    ) -> Result<Option<Arc<ShardIndex>>> {
        let len = sharding.index_bytes as u64;
        let part = if sharding.is_index_at_start { Part::Start(len) } else { Part::End(len) };
        let mut stored = Vec::new();
        let Some(shard) =
            array.store.storage.fetch(&array.key_location(place), part, &mut stored)?
        else {
            return Ok(None);
        };
        let entries =
            sharding.decode_index(&stored, context).map_err(|error| array.in_key(error, place))?;
        let index = Arc::new(ShardIndex { shard, entries });
        let Recent(recent) = &mut *self.0.lock();
        if recent.len() > MAX_KEPT_BYTES / (sharding.index_bytes + OVERHEAD_BYTES) {
            recent.pop_lru();
        }
        recent.put(place.to_vec(), index.clone());
        Ok(Some(index))
    }
}
