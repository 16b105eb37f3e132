//! The file as bytes: allocating space, reserving it ahead, and learning whether it has readers.
//!
//! Space that a structure no longer uses is only *retired*, because a reader may still hold its address.
//! It becomes free for reuse at the next moment in which no one else has the file open.

mod allocator;
mod free_list;
mod handle;
mod locks;
mod mark;
mod open_chunks;
mod page;
mod recent;
mod space;

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::growing::Mark;
use sourcebook_hdf5_format::superblock::{END_OF_FILE_AT, SIGNATURE};

use self::allocator::Allocator;
pub(crate) use self::handle::{Handle, fork_generation};
pub(crate) use self::open_chunks::{OpenChunk, OpenChunks};
use self::page::PAGE;
pub(crate) use self::page::is_atomic;
use self::recent::RecentPages;
use self::space::FreeSpace;
use crate::errors::damaged;

/// The least step by which space is reserved. The recorded end stays two to three steps ahead of
/// what is used, since libhdf5 reads nothing past the end that it saw on opening. The size stays
/// two steps ahead of that, since libhdf5 looks at the size first and wants the end within it.
const RESERVE_STEP: u64 = 4 << 20;
/// New space is sent to the disk in pieces of this size.
const WRITEBACK_BYTES: u64 = 2 << 20;

pub(crate) struct Disk {
    handle: Handle,
    space: Allocator,
    /// From here on the file has never been written.
    zeros_from: u64,
    /// The part before this was there when the file was opened.
    inherited_end: u64,
    /// The end as the superblock has it.
    recorded_end: u64,
    size: u64,
    /// `None` until the first write, so that a file which is only looked at stays as it is.
    mark: Option<Mark>,
    /// Stands for the state in which the file was found.
    found_as: Mark,
    recent: Mutex<RecentPages>,
    /// Space that nothing points to any more, but whose address a reader may still hold.
    retired: FreeSpace,
    /// Whether some of that comes from the list at the end of the file.
    had_free_list: bool,
    pub(crate) open_chunks: OpenChunks,
    /// The file has no name yet under which it could be read.
    pub(crate) is_private: bool,
    written_back: u64,
    is_synced: bool,
}

impl Disk {
    /// `mark` is the one that the file has, if our writer was the last to change it.
    pub(crate) fn new(handle: Handle, recorded_end: u64, mark: Option<Mark>) -> Result<Self> {
        let metadata = handle.metadata()?;
        let size = metadata.len();
        // A killed writer's reserve is unused. Anything less past the recorded end may be data.
        let has_reserve = mark.is_some() && size.saturating_sub(recorded_end) >= 2 * RESERVE_STEP;
        let used = if has_reserve { recorded_end } else { size };
        let mut retired = FreeSpace::default();
        if let Some(mark) = mark.filter(|_| size == recorded_end) {
            free_list::read(&handle, size, mark)?.into_iter().for_each(|piece| retired.add(piece));
        }
        Ok(Self {
            handle,
            space: Allocator::new(used),
            zeros_from: size,
            inherited_end: used,
            recorded_end,
            size,
            mark: None,
            found_as: Mark::first(&metadata),
            recent: Mutex::default(),
            had_free_list: retired.longest() > 0,
            retired,
            open_chunks: OpenChunks::default(),
            is_private: false,
            written_back: used,
            is_synced: false,
        })
    }

    /// What the file system's locks do not prevent.
    pub(crate) fn lock_warning(&self) -> Option<&str> {
        self.handle.locks.warning.as_deref()
    }

    /// Whether what lies at an address may have been written before the file was opened.
    pub(crate) fn is_inherited(&self, address: u64) -> bool {
        address < self.inherited_end
    }

    /// Fails unless the range is within the used part of the file.
    pub(crate) fn require(&self, address: u64, len: usize) -> Result<()> {
        match address.checked_add(len as u64) {
            Some(end) if end <= self.space.end() => Ok(()),
            _ => Err(damaged("an address past the end of the file")),
        }
    }

    pub(crate) fn read(&self, address: u64, len: usize) -> Result<Vec<u8>> {
        self.require(address, len)?;
        let mut bytes = vec![0; len];
        self.handle.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }

    /// As [`Disk::read`], for what will be read again soon.
    pub(crate) fn read_node(&self, address: u64, len: usize) -> Result<Vec<u8>> {
        self.require(address, len)?;
        if !is_atomic(address, len) || address - address % PAGE + PAGE > self.size {
            return self.read(address, len);
        }
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(recent.get(address, len, |start, page| self.handle.read_exact_at(page, start))?.to_vec())
    }

    /// Reads `len` bytes, or as many as the file uses.
    pub(crate) fn read_up_to(&self, address: u64, len: usize) -> Result<Vec<u8>> {
        self.read(address, self.space.end().saturating_sub(address).min(len as u64) as usize)
    }

    pub(crate) fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.require(address, bytes.len())?;
        self.mark()?;
        self.is_synced = false;
        self.zeros_from = self.zeros_from.max(address + bytes.len() as u64);
        let written = self.handle.write_all_at(bytes, address);
        let recent = self.recent.get_mut();
        match (recent.unwrap_or_else(PoisonError::into_inner), &written) {
            (recent, Ok(())) => recent.update(address, bytes),
            (recent, Err(_)) => *recent = RecentPages::default(),
        }
        Ok(written?)
    }

    /// Writes data to unused space.
    pub(crate) fn put(&mut self, bytes: &[u8]) -> Result<u64> {
        let address = self.allocate(bytes.len(), |address| address)?;
        self.write(address, bytes)?;
        self.write_back_to(address + bytes.len() as u64);
        Ok(address)
    }

    fn write_back_to(&mut self, end: u64) {
        let pages = self.written_back..end / PAGE * PAGE;
        if pages.end > pages.start + WRITEBACK_BYTES {
            self.written_back = pages.end;
            self.handle.start_writeback(pages);
        }
    }

    /// Space for a structure that will be changed in place: within a page, or else starting one.
    pub(crate) fn allocate_in_page(&mut self, len: usize) -> Result<u64> {
        self.allocate_starting_in_page(len, len)
    }

    /// As [`Disk::allocate_in_page`], if only the first bytes matter.
    pub(crate) fn allocate_starting_in_page(&mut self, len: usize, first: usize) -> Result<u64> {
        self.allocate(len, |address| match address.next_multiple_of(8) {
            aligned if is_atomic(aligned, first) => aligned,
            aligned => aligned.next_multiple_of(PAGE),
        })
    }

    pub(crate) fn put_in_page(&mut self, bytes: &[u8]) -> Result<u64> {
        let address = self.allocate_in_page(bytes.len())?;
        self.write(address, bytes).map(|()| address)
    }

    /// Writes a structure that will be changed in place, in parts that end where `may_break` says.
    pub(crate) fn put_in_parts(
        &mut self,
        bytes: &[u8],
        may_break: impl Fn(usize) -> bool,
    ) -> Result<u64> {
        let len = bytes.len();
        let address = self.allocate(len, |from| page::place_breaks(from, len, &may_break))?;
        self.write(address, bytes).map(|()| address)
    }

    /// Space that reads as zeros. Past a page, new space takes no room on the disk until it is written.
    pub(crate) fn allocate_zeros(&mut self, len: usize) -> Result<u64> {
        self.write_back_to(self.space.end_of_lasting_data());
        let address = self.allocate(len, |address| address.next_multiple_of(8))?;
        self.clear(address, len).map(|()| address)
    }

    /// Makes space that was just allocated read as zeros.
    pub(crate) fn clear(&mut self, address: u64, len: usize) -> Result<()> {
        let stale = self.zeros_from.saturating_sub(address).min(len as u64) as usize;
        let len = if len <= PAGE as usize { len } else { stale };
        let zeros = vec![0; len.min(WRITEBACK_BYTES as usize)];
        (0..len)
            .step_by(WRITEBACK_BYTES as usize)
            .try_for_each(|at| self.write(address + at as u64, &zeros[..zeros.len().min(len - at)]))
    }

    /// Space for uncompressed chunks that will be compressed later.
    pub(crate) fn allocate_scratch(&mut self, len: usize) -> Result<u64> {
        // With a reader there, they will probably stay as they are.
        if self.is_alone() {
            if let Some(address) = self.space.take_scratch(len as u64) {
                return Ok(address);
            }
            // Near a limit on the file's size there may be no room for the gap.
            let address = self.space.next_scratch();
            if address + (len as u64) < handle::size_limit() {
                self.reserve(address + len as u64)?;
                self.space.extend_scratch(address..address + len as u64);
                return Ok(address);
            }
        }
        self.allocate(len, |address| address.next_multiple_of(8))
    }

    fn allocate(&mut self, len: usize, place: impl Fn(u64) -> u64) -> Result<u64> {
        if let Some(address) = self.space.take(len as u64, &place) {
            return Ok(address);
        }
        let address = place(self.space.end());
        self.reserve(address + len as u64)?;
        self.space.extend(address..address + len as u64);
        Ok(address)
    }

    /// The size of the largest hole that could be filled.
    pub(crate) fn largest_hole(&self) -> usize {
        self.space.free().longest() as usize
    }

    pub(crate) fn has_scratch(&self) -> bool {
        self.space.has_scratch()
    }

    /// Tells of a compressed node whose chunks may be opened.
    pub(crate) fn expect_chunks_of(&mut self, bytes: usize) {
        self.space.expect_chunks_of(bytes as u64);
    }

    /// Whether the open chunks should be compressed before so many bytes are added.
    pub(crate) fn lacks_room_for(&mut self, bytes: usize) -> bool {
        self.space.lacks_room_for(bytes as u64) || self.open_chunks.is_full()
    }

    /// Leaves the chunks that are still open where they are.
    pub(crate) fn give_up_scratch(&mut self) {
        self.space.give_up_scratch();
    }

    fn reserve(&mut self, needed: u64) -> Result<()> {
        let step = RESERVE_STEP.max(needed / 32);
        if needed + 2 * step <= self.recorded_end {
            return Ok(());
        }
        self.require_intact()?;
        self.mark()?;
        // The last byte is never written, so that no write can hide that the file was emptied.
        let size = (needed + 5 * step).min(handle::size_limit()).max(needed + 1);
        if size > self.size {
            self.resize(size).or_else(|_| self.resize(self.size.max(needed + 1)))?;
        }
        // If another program emptied the file just before it was resized, the size no longer shows that.
        if !self.read(0, SIGNATURE.len())?.starts_with(SIGNATURE) {
            self.size = u64::MAX;
            self.require_intact()?;
        }
        self.record_end((needed + 3 * step).min(self.size))
    }

    fn resize(&mut self, size: u64) -> Result<()> {
        self.handle.set_len(size)?;
        self.size = size;
        Ok(())
    }

    fn record_end(&mut self, end: u64) -> Result<()> {
        if end != self.recorded_end {
            self.write(END_OF_FILE_AT as u64, &end.to_le_bytes())?;
            self.recorded_end = end;
        }
        Ok(())
    }

    /// Gives up space that nothing points to any more.
    pub(crate) fn retire(&mut self, address: u64, len: usize) {
        self.open_chunks.remove(address);
        self.retired.add(address..address + len as u64);
    }

    pub(crate) fn retired(&self) -> impl Iterator<Item = Range<u64>> {
        self.retired.pieces()
    }

    /// Whether no one else has the file open just now. If so, retired space is free from now on.
    pub(crate) fn is_alone(&mut self) -> bool {
        self.when_alone(|_, is_alone| Ok(is_alone)).unwrap_or(false)
    }

    /// Tells `work` whether no one else has the file open. If so, no one can open it meanwhile, so
    /// anything may be changed in place, and retired space is free from then on.
    pub(crate) fn when_alone<T>(
        &mut self,
        work: impl FnOnce(&mut Self, bool) -> Result<T>,
    ) -> Result<T> {
        let is_leased = !self.is_private && self.handle.exclude_readers();
        let result = work(self, is_leased || self.is_private);
        if is_leased {
            self.handle.admit_readers();
        }
        if is_leased || self.is_private {
            std::mem::take(&mut self.retired).pieces().for_each(|piece| self.space.release(piece));
        }
        result
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        if self.mark.is_some() && !self.is_synced {
            self.handle.sync_data()?;
            self.is_synced = true;
        }
        Ok(())
    }

    /// Gives back the reserved space, and lists the holes for the next session.
    pub(crate) fn trim(&mut self) -> Result<()> {
        let Some(mark) = self.mark else { return Ok(()) };
        self.give_up_scratch();
        // A full disk only costs the list.
        let _ = self.write_free_list(mark);
        self.record_end(self.space.end())?;
        self.resize(self.space.end())?;
        self.is_synced = false;
        Ok(())
    }

    fn write_free_list(&mut self, mark: Mark) -> Result<()> {
        let address = self.space.end();
        let pieces = self.retired.pieces().chain(self.space.free().pieces());
        let Some(list) = free_list::encode(pieces, address, mark) else { return Ok(()) };
        let end = address + list.len() as u64;
        self.reserve(end)?;
        self.space.extend(address..end);
        self.write(address, &list)
    }
}
