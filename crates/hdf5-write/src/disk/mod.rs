//! The file as bytes: allocating space, reserving it ahead, and learning whether it has readers.
//!
//! Space that a structure no longer uses is only *retired*, because a reader may still hold its address.
//! It becomes free for reuse at the next moment in which no one else has the file open.

mod handle;
mod page;
mod recent;
mod space;

use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

use sourcebook_core::plugin::storage::growing::{MARK_AT, Mark};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::superblock::{END_OF_FILE_AT, ROOT_CACHE_AT, SIGNATURE};

pub(crate) use self::handle::{Handle, fork_generation};
use self::page::PAGE;
pub(crate) use self::page::is_atomic;
use self::recent::RecentPages;
use self::space::FreeSpace;
use crate::errors::damaged;

// The mark lies in the scratch pad of the root group's entry, which libhdf5 overwrites when it opens the
// file to write.
const _: () = assert!(MARK_AT == ROOT_CACHE_AT + 8);

/// The least step by which space is reserved. The recorded end stays two to three steps ahead of
/// what is used, since libhdf5 reads nothing past the end that it saw on opening. The size stays
/// two steps ahead of that, since libhdf5 looks at the size first and wants the end within it.
const RESERVE_STEP: u64 = 4 << 20;
/// New space is sent to the disk in pieces of this size.
const WRITEBACK_BYTES: u64 = 2 << 20;

pub(crate) struct Disk {
    handle: Handle,
    /// From here on the file is unused, and zero.
    used: u64,
    /// The end as the superblock has it.
    recorded_end: u64,
    size: u64,
    /// `None` until the first write, so that a file which is only looked at stays as it is.
    mark: Option<Mark>,
    recent: Mutex<RecentPages>,
    free: FreeSpace,
    /// Space that nothing points to any more, but whose address a reader may still hold.
    retired: Vec<Range<u64>>,
    /// The file has no name yet under which it could be read.
    pub(crate) is_private: bool,
    written_back: u64,
    is_synced: bool,
}

impl Disk {
    pub(crate) fn new(handle: Handle, used: u64, recorded_end: u64, size: u64) -> Self {
        Self {
            handle,
            used,
            recorded_end,
            size,
            mark: None,
            recent: Mutex::default(),
            free: FreeSpace::default(),
            retired: Vec::new(),
            is_private: false,
            written_back: used,
            is_synced: false,
        }
    }

    /// Fails unless the range is within the used part of the file.
    pub(crate) fn require(&self, address: u64, len: usize) -> Result<()> {
        match address.checked_add(len as u64) {
            Some(end) if end <= self.used => Ok(()),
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
        self.read(address, self.used.saturating_sub(address).min(len as u64) as usize)
    }

    pub(crate) fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.require(address, bytes.len())?;
        self.mark()?;
        self.is_synced = false;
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

    /// Space that reads as zeros. Past a page, new space takes no room on the disk until it is written.
    pub(crate) fn allocate_zeros(&mut self, len: usize) -> Result<u64> {
        let fresh = self.used;
        self.write_back_to(fresh);
        let address = self.allocate(len, |address| address.next_multiple_of(8))?;
        if address < fresh || len <= PAGE as usize {
            self.write(address, &vec![0; len])?;
        }
        Ok(address)
    }

    fn allocate(&mut self, len: usize, place: impl Fn(u64) -> u64) -> Result<u64> {
        if let Some(address) = self.free.take(len as u64, &place) {
            return Ok(address);
        }
        let address = place(self.used);
        self.reserve(address + len as u64)?;
        if address - self.used >= 64 {
            self.free.add(self.used..address);
        }
        self.used = address + len as u64;
        Ok(address)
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
        const MAX_RETIRED: usize = 4096;
        if self.retired.len() < MAX_RETIRED {
            self.retired.push(address..address + len as u64);
        }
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
            self.retired.drain(..).for_each(|piece| self.free.add(piece));
        }
        result
    }

    fn mark(&mut self) -> Result<Mark> {
        if let Some(mark) = self.mark {
            return Ok(mark);
        }
        let mark = Mark::first(&self.handle.metadata()?);
        self.set_mark(mark)?;
        // Readers that open the file from now on must find space reserved ahead.
        self.reserve(self.used).map(|()| mark)
    }

    /// Changes the [`Mark`], which live readers check after each read.
    pub(crate) fn change_mark(&mut self, change: impl FnOnce(Mark) -> Mark) -> Result<()> {
        let mark = self.mark()?;
        self.set_mark(change(mark))
    }

    fn set_mark(&mut self, mark: Mark) -> Result<()> {
        // The zeros say that the root's entry caches nothing where the mark lies.
        let bytes = [&[0; MARK_AT - ROOT_CACHE_AT][..], &mark.to_bytes()].concat();
        self.handle.write_all_at(&bytes, ROOT_CACHE_AT as u64)?;
        self.mark = Some(mark);
        Ok(())
    }

    /// libhdf5's mode `w` empties a file before it asks for the lock.
    pub(crate) fn require_intact(&self) -> Result<()> {
        if (&*self.handle).seek(SeekFrom::End(0))? == self.size {
            return Ok(());
        }
        let cause = "another program has emptied or resized the file while it was open to write; \
                     PyTables and h5py do that in mode 'w', before they look for a lock";
        Err(Error::new(ErrorKind::Changed, cause))
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        if self.mark.is_some() && !self.is_synced {
            self.handle.sync_data()?;
            self.is_synced = true;
        }
        Ok(())
    }

    /// Gives back the reserved space.
    pub(crate) fn trim(&mut self) -> Result<()> {
        if self.mark.is_some() {
            self.record_end(self.used)?;
            self.resize(self.used)?;
            self.is_synced = false;
        }
        Ok(())
    }
}
