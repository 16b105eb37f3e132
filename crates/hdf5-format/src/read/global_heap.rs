//! The global heap, which holds values of variable length.

use std::ops::Range;

use sourcebook_core::Result;

use super::file::File;
use crate::cursor::damaged;

const WHAT: &str = "heap of variable-length values";
/// No collection is smaller.
const LEAST_COLLECTION_BYTES: usize = 4096;
/// Up to this many collections go through the page cache, as those of attributes do.
const CACHED_COLLECTIONS: usize = 2;
/// A fill value is one object that any number of elements point to. This is the room for it in each.
const SHARED_BYTES: usize = 1024;

/// Values of variable length, one after another.
pub struct HeapValues {
    pub bytes: Vec<u8>,
    /// The number of items in each.
    pub lengths: Vec<usize>,
}

impl File {
    /// The size of an element that points into the heap.
    pub fn pointer_bytes(&self) -> usize {
        8 + self.widths().address
    }

    /// Follows pointers to sequences whose items take `item_bytes`, in two round trips.
    pub fn heap_values(&self, pointers: &[u8], item_bytes: usize) -> Result<HeapValues> {
        let pointer = |bytes| {
            let mut cursor = self.cursor(bytes, WHAT);
            Ok((cursor.size(4)?, cursor.number(self.widths().address)?, cursor.size(4)?))
        };
        let pointers: Vec<_> =
            pointers.chunks_exact(self.pointer_bytes()).map(pointer).collect::<Result<_>>()?;
        let used = || pointers.iter().filter(|(len, ..)| *len > 0);
        let total = used()
            .fold(0usize, |sum, (len, ..)| sum.saturating_add(len.saturating_mul(item_bytes)));
        if total.saturating_sub(pointers.len() * SHARED_BYTES) as u64 > self.object().size() {
            return Err(damaged(WHAT));
        }

        let mut addresses = Vec::from_iter(used().map(|(_, address, _)| *address));
        addresses.dedup();
        addresses.sort_unstable();
        addresses.dedup();
        let collections = self.collections(&addresses)?;
        let objects: Vec<_> =
            collections.iter().map(|bytes| self.objects(bytes)).collect::<Result<_>>()?;
        let mut bytes = Vec::with_capacity(total);
        for (len, address, number) in used() {
            let at = addresses.partition_point(|other| other < address);
            let place = objects[at].get(*number).filter(|place| place.len() == len * item_bytes);
            bytes.extend_from_slice(&collections[at][place.ok_or_else(|| damaged(WHAT))?.clone()]);
        }
        Ok(HeapValues { bytes, lengths: pointers.iter().map(|(len, ..)| *len).collect() })
    }

    fn collections(&self, addresses: &[u64]) -> Result<Vec<Vec<u8>>> {
        let fetch = |spans: Vec<(u64, usize)>| match spans.len() <= CACHED_COLLECTIONS
            && spans.iter().all(|(_, len)| *len <= 1 << 16)
        {
            true => self.fetch(spans),
            false => self.fetch_once(spans),
        };
        let mut all =
            fetch(addresses.iter().map(|address| (*address, LEAST_COLLECTION_BYTES)).collect())?;
        let mut larger = Vec::new();
        let mut spans = Vec::new();
        for (collection, address) in all.iter_mut().zip(addresses) {
            let mut cursor = self.cursor(collection, WHAT);
            cursor.expect(b"GCOL\x01")?;
            cursor.skip(3)?;
            let size = cursor.length()?;
            collection.truncate(size);
            if size > collection.len() {
                larger.push(collection);
                spans.push((*address, size));
            }
        }
        larger.into_iter().zip(fetch(spans)?).for_each(|(start, whole)| *start = whole);
        Ok(all)
    }

    /// Where each object of a collection lies, by its number.
    fn objects(&self, collection: &[u8]) -> Result<Vec<Range<usize>>> {
        let prefix = (8 + self.widths().length).next_multiple_of(8);
        let mut cursor = self.cursor(collection, WHAT);
        let mut objects = Vec::new();
        cursor.skip(prefix)?;
        while let Ok(header) = cursor.bytes(prefix) {
            let mut header = self.cursor(header, WHAT);
            let number = header.size(2)?;
            header.skip(6)?;
            let start = cursor.position();
            let len = header.length()?;
            // Number zero is the free space at the end. A fault spoils only the objects from there on.
            if number == 0 || cursor.skip(len).is_err() {
                break;
            }
            objects.resize(objects.len().max(number + 1), 0..0);
            objects[number] = start..start + len;
            cursor.skip((len.wrapping_neg() % 8).min(cursor.rest().len()))?;
        }
        Ok(objects)
    }
}
