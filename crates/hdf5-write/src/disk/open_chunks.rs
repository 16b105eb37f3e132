//! The chunks of compressed nodes that lie uncompressed in the file, and are still to be compressed.

use std::collections::{BTreeMap, HashSet};

/// How much of the arrays of fixed shape is kept uncompressed. Nothing else limits that, whereas a
/// growing node has only its last chunks open.
const MAX_FIXED_BYTES: usize = 64 << 20;
/// A smaller chunk counts as this much, which bounds their number.
const MIN_COUNTED_BYTES: usize = 16 << 10;

pub(crate) struct OpenChunk {
    /// The address of its dataset's header.
    pub(crate) dataset: u64,
    pub(crate) origin: Vec<usize>,
    pub(crate) size: usize,
    pub(crate) is_of_fixed_array: bool,
    /// Whether it should be compressed on closing even if that saves no room.
    pub(crate) is_at_risk: bool,
}

#[derive(Default)]
pub(crate) struct OpenChunks {
    by_address: BTreeMap<u64, OpenChunk>,
    fixed_bytes: usize,
    /// The datasets that had open chunks at the last sync, and have not been written to since.
    synced: HashSet<u64>,
}

impl OpenChunk {
    fn fixed_bytes(&self) -> usize {
        if self.is_of_fixed_array { self.size.max(MIN_COUNTED_BYTES) } else { 0 }
    }
}

impl OpenChunks {
    pub(crate) fn insert(&mut self, address: u64, chunk: OpenChunk) {
        self.remove(address);
        self.synced.remove(&chunk.dataset);
        self.fixed_bytes += chunk.fixed_bytes();
        self.by_address.insert(address, chunk);
    }

    pub(crate) fn remove(&mut self, address: u64) {
        self.fixed_bytes -= self.by_address.remove(&address).map_or(0, |chunk| chunk.fixed_bytes());
    }

    pub(crate) fn len(&self) -> usize {
        self.by_address.len()
    }

    /// How many more chunks of this size the arrays of fixed shape may open. The last may pass the limit.
    pub(crate) fn room_for(&self, size: usize) -> usize {
        MAX_FIXED_BYTES.saturating_sub(self.fixed_bytes).div_ceil(size.max(MIN_COUNTED_BYTES))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.fixed_bytes >= MAX_FIXED_BYTES
    }

    pub(crate) fn note_sync(&mut self) {
        self.synced = self.by_address.values().map(|chunk| chunk.dataset).collect();
    }

    /// Whether the chunk's node is safe on the disk. If the chunk were moved, a power cut could keep only
    /// some of the writes that this takes.
    pub(crate) fn is_synced(&self, chunk: &OpenChunk) -> bool {
        self.synced.contains(&chunk.dataset)
    }

    /// Leaves the chunks of fixed arrays as they are, except for the synced ones, which wait for closing.
    pub(crate) fn forget_fixed(&mut self) {
        let synced = &self.synced;
        self.by_address.retain(|_, it| !it.is_of_fixed_array || synced.contains(&it.dataset));
        self.fixed_bytes = self.by_address.values().map(OpenChunk::fixed_bytes).sum();
    }

    /// The datasets and origins of some chunks, in the order of their addresses.
    pub(crate) fn list(&self, is_wanted: impl Fn(&OpenChunk) -> bool) -> Vec<(u64, Vec<usize>)> {
        let wanted = self.by_address.values().filter(|chunk| is_wanted(chunk));
        wanted.map(|chunk| (chunk.dataset, chunk.origin.clone())).collect()
    }
}
