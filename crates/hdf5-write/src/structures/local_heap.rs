//! A group's local heap, which holds the names of its children.
//!
//! The heaps that we write have no list of free blocks, because a name and that list could not change
//! in one write. Their spare room is the zeros at the end, which nothing points to.

use sourcebook_core::Result;
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::local_heap::{self, HeapPrefix, PREFIX_BYTES};

use super::Put;
use super::extents::Extents;
use crate::disk::Disk;

/// Enough for the empty name, which every heap starts with, and a few more.
const FIRST_ROOM: usize = 64;
pub(super) const EMPTY_SIZE: usize = PREFIX_BYTES + FIRST_ROOM;

pub(super) struct LocalHeap {
    address: u64,
    data_address: u64,
    /// The data without the spare room.
    data: Vec<u8>,
    pub(super) size: usize,
}

impl LocalHeap {
    pub(super) fn encode_empty(address: u64) -> Vec<u8> {
        local_heap::encode(address, &[], FIRST_ROOM)
    }

    pub(super) fn load(disk: &Disk, address: u64) -> Result<Self> {
        let prefix = HeapPrefix::parse(&disk.read(address, PREFIX_BYTES)?, Widths::FULL)?;
        let HeapPrefix { data_bytes: size, data_address, .. } = prefix;
        let mut data = disk.read(data_address, size)?;
        if !prefix.has_free_list {
            let terminated = data.iter().rposition(|byte| *byte != 0).map_or(1, |last| last + 2);
            data.truncate(terminated.next_multiple_of(8));
        }
        Ok(Self { address, data_address, data, size })
    }

    pub(super) fn survey(&self, extents: &mut Extents) {
        extents.add_structure(self.address..self.address + PREFIX_BYTES as u64);
        extents.add(self.data_address..self.data_address + self.size as u64);
    }

    pub(super) fn get(&self, offset: usize) -> Result<&[u8]> {
        local_heap::name_at(&self.data, offset)
    }

    /// Adds a name, and gives its offset. If the heap moves, `set_address` must record that.
    pub(super) fn add(
        &mut self,
        disk: &mut Disk,
        name: &[u8],
        set_address: impl FnOnce(&mut Disk, u64) -> Result<()>,
    ) -> Result<usize> {
        let offset = self.data.pad().len();
        self.data.bytes(name).bytes(&[0]).pad();
        if self.data.len() <= self.size {
            disk.write(self.data_address + offset as u64, &self.data[offset..])?;
            return Ok(offset);
        }
        let size = 2 * self.data.len();
        let address = disk.allocate_in_page(PREFIX_BYTES + size)?;
        disk.write(address, &local_heap::encode(address, &self.data, size))?;
        set_address(disk, address)?;
        disk.retire(self.address, PREFIX_BYTES);
        disk.retire(self.data_address, self.size);
        self.address = address;
        self.data_address = address + PREFIX_BYTES as u64;
        self.size = size;
        Ok(offset)
    }
}
