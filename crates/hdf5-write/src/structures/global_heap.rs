//! Global heap collections, which hold the rows of a VLArray.
//!
//! Each array fills collections of its own, since libhdf5 reads a collection once, and would miss
//! rows that came later for an array that it opens later.

use sourcebook_core::Result;

use super::Put;
use crate::disk::{Disk, is_atomic};

/// The size of a collection's prefix, and of an object's.
const PREFIX: usize = 16;
const SMALLEST: usize = 4096;
/// Collections double up to this size, which also keeps an object's number within 16 bits.
const LARGEST: usize = 256 << 10;
/// What a dataset stores for a row: its length, the collection's address and the object's number.
pub(crate) const REFERENCE_SIZE: usize = 16;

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
            let needed = PREFIX + row.len().next_multiple_of(8);
            let can_commit = self.used == 0 || is_atomic(self.address + self.used as u64, PREFIX);
            if self.used + pending.len() + needed > self.size || !can_commit {
                self.flush(disk, &mut pending)?;
                let size = (2 * self.size).clamp(SMALLEST, LARGEST).max(PREFIX + needed);
                *self = Self { address: disk.allocate_zeros(size)?, size, used: 0, objects: 0 };
                pending.bytes(b"GCOL\x01\0\0\0").count(size, 8);
            }
            self.objects += 1;
            pending.count(self.objects, 8).count(row.len(), 8).bytes(row).pad();
            references.count(row.len() / item_size, 4).address(self.address).count(self.objects, 4);
        }
        self.flush(disk, &mut pending).map(|()| references)
    }

    /// The free space is an object too. The new ones exist once the first takes the place of its prefix.
    fn flush(&mut self, disk: &mut Disk, pending: &mut Vec<u8>) -> Result<()> {
        if pending.is_empty() {
            return Ok(());
        }
        let at = self.address + self.used as u64;
        let used = self.used + pending.len();
        if self.size - used >= PREFIX {
            pending.number(0, 8).count(self.size - used, 8);
        }
        if self.used == 0 {
            disk.write(at, pending)?;
        } else {
            disk.write(at + PREFIX as u64, &pending[PREFIX..])?;
            disk.write(at, &pending[..PREFIX])?;
        }
        self.used = used;
        pending.clear();
        Ok(())
    }
}
