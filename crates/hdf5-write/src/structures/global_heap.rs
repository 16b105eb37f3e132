//! Global heap collections, which hold the rows of a VLArray.
//!
//! Each array fills collections of its own, since libhdf5 reads a collection once, and would miss
//! rows that came later for an array that it opens later.

use sourcebook_core::Result;
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::global_heap::{self, HeapPointer, MIN_COLLECTION_BYTES, PREFIX_BYTES};

use super::Put;
use crate::disk::{Disk, is_atomic};

/// Collections double up to this size, which also keeps an object's number within 16 bits.
const MAX_COLLECTION_BYTES: usize = 256 << 10;
/// What a dataset stores for a row: its length, the collection's address and the object's number.
pub(crate) const REFERENCE_SIZE: usize = HeapPointer::size(Widths::FULL);

/// The collection that is being filled.
#[derive(Default)]
pub(crate) struct Collection {
    address: u64,
    size: usize,
    used: usize,
    objects: usize,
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
            let needed = PREFIX_BYTES + row.len().next_multiple_of(8);
            let can_commit =
                self.used == 0 || is_atomic(self.address + self.used as u64, PREFIX_BYTES);
            if self.used + pending.len() + needed > self.size || !can_commit {
                self.flush(disk, &mut pending)?;
                let size = (2 * self.size)
                    .clamp(MIN_COLLECTION_BYTES, MAX_COLLECTION_BYTES)
                    .max(PREFIX_BYTES + needed);
                *self = Self { address: disk.allocate_zeros(size)?, size, used: 0, objects: 0 };
                global_heap::put_collection_prefix(&mut pending, size);
            }
            self.objects += 1;
            global_heap::put_object(&mut pending, self.objects, row);
            let items = row.len() / item_size;
            HeapPointer { items, collection: self.address, object: self.objects }
                .put(&mut references);
        }
        self.flush(disk, &mut pending).map(|()| references)
    }

    /// Writes new objects into the free space. The prefix of the first is written last: it replaces that
    /// of the free space, where readers stop, and so makes all of them visible at once.
    fn flush(&mut self, disk: &mut Disk, pending: &mut Vec<u8>) -> Result<()> {
        if pending.is_empty() {
            return Ok(());
        }
        let at = self.address + self.used as u64;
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
