//! A group's local heap, which holds the names of its children.
//!
//! Ours have no list of free blocks, since a name and the list could not change in one write. Their
//! spare room is the zeros at the end, which nothing points to.

use sourcebook_core::Result;

use super::{Put, count, damaged, number};
use crate::disk::Disk;

const PREFIX: usize = 32;
const NO_FREE_BLOCK: u64 = 1;
/// Enough for the empty name, which every heap starts with, and a few more.
const FIRST_ROOM: usize = 64;
pub(super) const EMPTY_SIZE: usize = PREFIX + FIRST_ROOM;

pub(super) struct Names {
    address: u64,
    data_address: u64,
    /// Up to the spare room.
    data: Vec<u8>,
    pub(super) size: usize,
}

impl Names {
    pub(super) fn empty_image(address: u64) -> Vec<u8> {
        image(address, &[], FIRST_ROOM)
    }

    pub(super) fn load(disk: &Disk, address: u64) -> Result<Self> {
        let prefix = disk.read(address, PREFIX)?;
        if !prefix.starts_with(b"HEAP\0") {
            return Err(damaged("no heap of names where one should be"));
        }
        let size = count(&prefix, 8, 8)?;
        let data_address = number(&prefix, 24, 8)?;
        let mut data = disk.read(data_address, size)?;
        if number(&prefix, 16, 8)? == NO_FREE_BLOCK {
            let terminated = data.iter().rposition(|byte| *byte != 0).map_or(1, |last| last + 2);
            data.truncate(terminated.next_multiple_of(8));
        }
        Ok(Self { address, data_address, data, size })
    }

    pub(super) fn get(&self, offset: u64) -> Result<&[u8]> {
        let rest = self.data.get(offset as usize..).unwrap_or_default();
        let len = rest.iter().position(|byte| *byte == 0);
        len.map(|len| &rest[..len]).ok_or_else(|| damaged("a name outside its heap"))
    }

    /// Adds a name, and gives its offset. If the heap moves, `set_address` must record that.
    pub(super) fn add(
        &mut self,
        disk: &mut Disk,
        name: &[u8],
        set_address: impl FnOnce(&mut Disk, u64) -> Result<()>,
    ) -> Result<u64> {
        let offset = self.data.pad().len();
        self.data.bytes(name).bytes(&[0]).pad();
        if self.data.len() <= self.size {
            disk.write(self.data_address + offset as u64, &self.data[offset..])?;
            return Ok(offset as u64);
        }
        let size = 2 * self.data.len();
        let address = disk.allocate_in_page(PREFIX + size)?;
        disk.write(address, &image(address, &self.data, size))?;
        set_address(disk, address)?;
        disk.retire(self.address, PREFIX);
        disk.retire(self.data_address, self.size);
        self.address = address;
        self.data_address = address + PREFIX as u64;
        self.size = size;
        Ok(offset as u64)
    }
}

fn image(address: u64, data: &[u8], size: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(PREFIX + size);
    bytes.bytes(b"HEAP\0\0\0\0").count(size, 8).address(NO_FREE_BLOCK);
    bytes.address(address + PREFIX as u64).bytes(data).resize(PREFIX + size, 0);
    bytes
}
