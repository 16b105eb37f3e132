//! Global heap collections, which hold the rows of a VLArray.
//!
//! An array fills collections of its own, since libhdf5 reads a collection once, and would miss rows
//! that came later for an array that it opens later. Only while no reader is there can short arrays
//! share one.

use sourcebook_core::Result;
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::global_heap::{self, HeapPointer, MIN_COLLECTION_BYTES, PREFIX_BYTES};

use super::Put;
use crate::disk::{Disk, is_atomic};

/// Collections grow to about this size, which also keeps an object's number within 16 bits.
const MAX_COLLECTION_BYTES: usize = 256 << 10;
/// An object that nothing refers to, and that only moves the next one on.
const FILLER: [u8; 8] = [0; 8];
/// What a dataset stores for a row: its length, the collection's address and the object's number.
pub(crate) const REFERENCE_SIZE: usize = HeapPointer::size(Widths::FULL);

/// The room that some rows take in collections.
pub(crate) fn heap_bytes(rows: &[impl AsRef<[u8]>]) -> usize {
    rows.iter().map(|row| object_bytes(row.as_ref())).sum()
}

fn object_bytes(row: &[u8]) -> usize {
    PREFIX_BYTES + row.len().next_multiple_of(8)
}

/// The collection that is being filled.
#[derive(Default)]
pub(crate) struct Collection {
    address: u64,
    size: usize,
    used: usize,
    objects: usize,
    /// The bytes of the objects in this collection and in those before it.
    total: usize,
}

impl Collection {
    /// Stores rows of items, and gives their references.
    pub(crate) fn put(
        &mut self,
        disk: &mut Disk,
        rows: &[impl AsRef<[u8]>],
        item_size: usize,
    ) -> Result<Vec<u8>> {
        let mut references = Vec::new();
        let mut pending = Vec::new();
        for row in rows.iter().map(AsRef::as_ref) {
            if row.is_empty() {
                references.bytes(&[0; REFERENCE_SIZE]);
                continue;
            }
            let needed = object_bytes(row);
            // A quarter of what is stored keeps the room that may stay unused in proportion.
            let next_size = (self.total / 4).clamp(MIN_COLLECTION_BYTES, MAX_COLLECTION_BYTES);
            self.total += needed;
            let fits = self.used + pending.len() + needed <= self.size;
            if !fits && needed > MIN_COLLECTION_BYTES.max(next_size / 4) {
                // A long row gets a collection to itself, and this one stays open for short ones.
                let mut own = Self::default();
                let mut bytes = Vec::new();
                own.start(disk, PREFIX_BYTES + needed, &mut bytes)?;
                own.add(row, item_size, &mut bytes).put(&mut references);
                own.flush(disk, &mut bytes)?;
                continue;
            }
            if !fits {
                self.flush(disk, &mut pending)?;
                let room = (next_size - PREFIX_BYTES).next_multiple_of(needed);
                self.start(disk, PREFIX_BYTES + room, &mut pending)?;
            }
            self.add(row, item_size, &mut pending).put(&mut references);
        }
        self.flush(disk, &mut pending).map(|()| references)
    }

    /// Goes on in a new collection.
    fn start(&mut self, disk: &mut Disk, size: usize, pending: &mut Vec<u8>) -> Result<()> {
        let address = disk.allocate_zeros(size)?;
        *self = Self { address, size, used: 0, objects: 0, total: self.total };
        global_heap::put_collection_prefix(pending, size);
        Ok(())
    }

    fn add(&mut self, row: &[u8], item_size: usize, pending: &mut Vec<u8>) -> HeapPointer {
        self.objects += 1;
        global_heap::put_object(pending, self.objects, row);
        HeapPointer { items: row.len() / item_size, collection: self.address, object: self.objects }
    }

    /// Writes new objects into the free space. The prefix of the first is written last: it replaces that
    /// of the free space, where readers stop, and so makes all of them visible at once.
    fn flush(&mut self, disk: &mut Disk, pending: &mut Vec<u8>) -> Result<()> {
        if pending.is_empty() {
            return Ok(());
        }
        let at = self.address + self.used as u64;
        // The next commit replaces the prefix that follows these objects, so that must not cross a page.
        let room = self.size - self.used - pending.len();
        if !is_atomic(at + pending.len() as u64, PREFIX_BYTES)
            && room >= PREFIX_BYTES + FILLER.len()
        {
            self.add(&FILLER, 1, pending);
        }
        let used = self.used + pending.len();
        if self.size - used >= PREFIX_BYTES {
            global_heap::put_free_space(pending, self.size - used);
        }
        if self.used == 0 {
            disk.write(at, pending)?;
        } else {
            disk.write(at + PREFIX_BYTES as u64, &pending[PREFIX_BYTES..])?;
            disk.write(at, &pending[..PREFIX_BYTES])?;
        }
        self.used = used;
        pending.clear();
        Ok(())
    }
}
