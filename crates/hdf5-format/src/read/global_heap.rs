//! Fetches values of variable length from the global heap.

use std::collections::BTreeSet;

use sourcebook_core::Result;

use super::file::File;
use crate::cursor::damaged;
use crate::global_heap::{self, HeapPointer, MIN_COLLECTION_BYTES, WHAT};

/// A request for this many collections or fewer, such as an attribute makes, uses the page cache.
const MAX_CACHED_COLLECTIONS: usize = 2;
const MAX_CACHED_BYTES: usize = 64 << 10;
/// Values that add up to more than the file are damaged, unless they share an object, as fill values
/// do. Each value is allowed this many bytes for that.
const SHARED_BYTES: usize = 1024;

/// Values of variable length.
pub struct HeapValues {
    /// The items of all values, one after another.
    pub bytes: Vec<u8>,
    /// The number of items in each value.
    pub lengths: Vec<usize>,
}

impl File {
    /// The size of an element that points into the heap.
    pub fn pointer_bytes(&self) -> usize {
        HeapPointer::size(self.widths())
    }

    /// Follows pointers to sequences whose items take `item_bytes`, in two round trips.
    pub fn heap_values(&self, pointers: &[u8], item_bytes: usize) -> Result<HeapValues> {
        let widths = self.widths();
        let pointers = pointers.chunks_exact(self.pointer_bytes());
        let pointers: Vec<_> =
            pointers.map(|bytes| HeapPointer::parse(bytes, widths)).collect::<Result<_>>()?;
        let used = || pointers.iter().filter(|pointer| pointer.items > 0);
        let value_bytes = |pointer: &HeapPointer| pointer.items.saturating_mul(item_bytes);
        let total = used().map(value_bytes).fold(0, usize::saturating_add);
        if total.saturating_sub(pointers.len() * SHARED_BYTES) as u64 > self.object().size() {
            return Err(damaged(WHAT));
        }

        let mut addresses = Vec::from_iter(used().map(|pointer| pointer.collection));
        // Neighbours mostly share a collection, so this leaves little to sort.
        addresses.dedup();
        addresses.sort_unstable();
        addresses.dedup();
        let collections = self.collections(&addresses)?;
        let objects = collections.iter().map(|bytes| global_heap::objects(bytes, widths));
        let objects = objects.collect::<Result<Vec<_>>>()?;
        let mut bytes = Vec::with_capacity(total);
        for pointer in used() {
            let at = addresses.partition_point(|address| *address < pointer.collection);
            let range = objects[at].get(pointer.object);
            let range = range.filter(|range| range.len() == value_bytes(pointer));
            bytes.extend_from_slice(&collections[at][range.ok_or_else(|| damaged(WHAT))?.clone()]);
        }
        Ok(HeapValues { bytes, lengths: pointers.iter().map(|pointer| pointer.items).collect() })
    }

    /// The objects with these collections and numbers, whatever their sizes, in two round trips.
    pub(super) fn heap_objects(&self, ids: &[(u64, usize)]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let addresses =
            Vec::from_iter(BTreeSet::from_iter(ids.iter().map(|(address, _)| *address)));
        let collections = self.collections(&addresses)?;
        let objects = collections.iter().map(|bytes| global_heap::objects(bytes, self.widths()));
        let objects = objects.collect::<Result<Vec<_>>>()?;
        let object = |(collection, number): &(u64, usize)| {
            let at = addresses.partition_point(|address| address < collection);
            let range = objects[at].get(*number).ok_or_else(|| damaged(WHAT))?;
            Ok(collections[at][range.clone()].to_vec())
        };
        ids.iter().map(object).collect()
    }

    /// Fetches the start of each collection, and then the whole of those that turn out larger.
    fn collections(&self, addresses: &[u64]) -> Result<Vec<Vec<u8>>> {
        let fetch = |spans: Vec<(u64, usize)>| {
            let is_small = spans.len() <= MAX_CACHED_COLLECTIONS
                && spans.iter().all(|(_, len)| *len <= MAX_CACHED_BYTES);
            if is_small { self.fetch(spans) } else { self.fetch_once(spans) }
        };
        let mut collections =
            fetch(addresses.iter().map(|address| (*address, MIN_COLLECTION_BYTES)).collect())?;
        let mut larger = Vec::new();
        let mut spans = Vec::new();
        for (collection, address) in collections.iter_mut().zip(addresses) {
            let size = global_heap::collection_bytes(collection, self.widths())?;
            collection.truncate(size);
            if size > collection.len() {
                larger.push(collection);
                spans.push((*address, size));
            }
        }
        larger.into_iter().zip(fetch(spans)?).for_each(|(start, whole)| *start = whole);
        Ok(collections)
    }
}
