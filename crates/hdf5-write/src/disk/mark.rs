//! Keeps the file's [`Mark`], by which readers notice our changes and we notice those of other writers.

use std::io::{Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use sourcebook_core::plugin::storage::growing::{MARK_AT, Mark};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::superblock::{ENCODED_BYTES, ROOT_CACHE_AT};

use super::Disk;

// The mark lies in the scratch pad of the root group's entry, which libhdf5 overwrites when it opens the
// file to write.
const _: () = assert!(MARK_AT == ROOT_CACHE_AT + 8);

impl Disk {
    /// Sets the first mark, unless the file has been written to already.
    pub(super) fn mark(&mut self) -> Result<Mark> {
        if let Some(mark) = self.mark {
            return Ok(mark);
        }
        let mark = Mark::first(&self.handle.metadata()?);
        self.set_mark(mark)?;
        if self.had_free_list {
            // Otherwise a power cut could leave the list valid, with some of its space in use.
            self.handle.sync_data()?;
        }
        // Readers that open the file from now on must find space reserved ahead.
        self.reserve(self.space.end()).map(|()| mark)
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

    /// Fails if another program has changed the file. libhdf5's mode `w` empties a file before it asks
    /// for the lock, and not every file system has locks.
    pub(crate) fn require_intact(&self) -> Result<()> {
        let cause = if (&*self.handle).seek(SeekFrom::End(0))? != self.size {
            "another program has emptied or resized the file while it was open to write; PyTables \
             and h5py do that in mode 'w', before they look for a lock"
        } else if self.handle.is_replaced()? {
            "another program has replaced or removed the file while it was open to write, which the \
             locks of this file system did not prevent"
        } else if !self.handle.is_only_writer() && self.is_taken_over()? {
            "another program has written to the file while it was open to write, which the locks of \
             this file system did not prevent"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Changed, cause))
    }

    /// Every other writer replaces or erases the mark.
    fn is_taken_over(&self) -> Result<bool> {
        if self.mark.is_none() {
            return Ok(Mark::first(&self.handle.metadata()?) != self.found_as);
        }
        let mut start = [0; ENCODED_BYTES];
        self.handle.read_exact_at(&mut start, 0)?;
        Ok(Mark::find(&start) != self.mark)
    }
}
