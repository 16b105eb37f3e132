//! Reading an HDF5 file while Sourcebook's writer adds to it. Both sides follow this protocol.
//!
//! The writer holds a lock on one byte, and keeps a [`Mark`] in bytes of the superblock that the format
//! leaves unused. It sets the mark before its first write, and changes it before it takes back
//! anything that a reader may have seen. libhdf5 erases it on opening the file to write. So a file
//! that was locked when it was opened may change in size and time for as long as its mark stays.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sha2::{Digest, Sha256};

use crate::byte_source::ByteSource;
use crate::{Error, Location, Result};

/// Where the mark lies: the scratch pad of the root group's entry.
pub const MARK_AT: usize = 80;
/// The last byte is the protocol's version.
const MAGIC: [u8; 4] = *b"SbW1";
/// The signature, and version 0 of the superblock.
const START: &[u8] = b"\x89HDF\r\n\x1a\n\0";
const END_OF_FILE_AT: usize = 40;
/// Past any data, since some file systems enforce locks.
const LOCKED_BYTE: libc::off_t = libc::off_t::MAX - 1;

/// Names a stretch of a file's life in which its rows were only added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    stretch: [u8; 8],
    /// Counts the starts and ends of writes to arrays of fixed shape, so it is odd during one.
    overwrites: u32,
}

impl Mark {
    /// What a writer sets in a file that it finds in this state. A reader can tell it beforehand.
    pub fn first(file: &Metadata) -> Self {
        let state = [file.ino(), file.len(), file.mtime() as u64, file.mtime_nsec() as u64];
        Self::hashed(state.map(u64::to_le_bytes).as_flattened())
    }

    /// The mark after rows are taken back.
    #[must_use]
    pub fn renewed(self) -> Self {
        Self::hashed(&self.stretch)
    }

    /// The mark while an array is written to, or afterwards.
    #[must_use]
    pub fn overwriting(self, is_under_way: bool) -> Self {
        Self { overwrites: (self.overwrites | 1).wrapping_add((!is_under_way).into()), ..self }
    }

    fn hashed(state: &[u8]) -> Self {
        let hash = Sha256::digest(state);
        Self { stretch: std::array::from_fn(|at| hash[at]), overwrites: 0 }
    }

    /// The mark in a file's first bytes.
    pub fn find(start: &[u8]) -> Option<Self> {
        let (stretch, rest) = start.get(MARK_AT..)?.strip_prefix(&MAGIC)?.split_first_chunk()?;
        Some(Self { stretch: *stretch, overwrites: u32::from_le_bytes(*rest.first_chunk()?) })
    }

    /// As it is stored.
    pub fn to_bytes(self) -> Vec<u8> {
        [&MAGIC[..], &self.stretch, &self.overwrites.to_le_bytes()].concat()
    }
}

/// Takes the writer's lock, unless another has it. It belongs to this opening of the file.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match lock_byte(file, libc::F_OFD_SETLK, libc::F_WRLCK as _) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
            Ok(false)
        }
        other => other.map(|_| true),
    }
}

/// Gives the writer's lock back.
pub fn unlock(file: &File) -> io::Result<()> {
    lock_byte(file, libc::F_OFD_SETLK, libc::F_UNLCK as _).map(drop)
}

pub(crate) fn is_being_written(file: &File, start: &[u8]) -> bool {
    start.starts_with(START)
        && lock_byte(file, libc::F_OFD_GETLK, libc::F_RDLCK as _)
            .is_ok_and(|holder| holder != libc::F_UNLCK as libc::c_short)
}

#[allow(unsafe_code, reason = "no safe crate has the locks of an open file description")]
fn lock_byte(file: &File, command: libc::c_int, kind: libc::c_short) -> io::Result<libc::c_short> {
    // SAFETY: `flock` holds only integers, so zeros are valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind;
    lock.l_start = LOCKED_BYTE;
    lock.l_len = 1;
    // SAFETY: the descriptor is open, and both commands take a pointer to one `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock.l_type),
    }
}

pub(crate) struct GrowingFile {
    location: Location,
    /// Always open, which tells the writer to reuse no space that this reader may know of.
    file: File,
    found: Option<Mark>,
    /// The mark to come, if the writer had not written yet.
    expected: Mark,
    largest_size: AtomicU64,
}

type Superblock = [u8; MARK_AT + 16];

impl GrowingFile {
    pub(crate) fn new(location: Location, file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let mut start: Superblock = [0; _];
        file.read_exact_at(&mut start, 0)?;
        let found = Mark::find(&start);
        let expected = Mark::first(&metadata);
        Ok(Self { location, file, found, expected, largest_size: metadata.len().into() })
    }

    /// The mark at opening and the mark now, if the file has only been added to.
    fn marks(&self) -> Result<(Mark, Mark)> {
        let failed = |error| Error::from_io(&self.location, error);
        // The writer moves the recorded end past the size only after raising that, and lowers them
        // in the other order. So unless the file is cut, the end is within one of these sizes.
        let before = self.file.metadata().map_err(failed)?;
        let mut start: Superblock = [0; _];
        self.read_or_zeros(0, &mut start).map_err(failed)?;
        let end = u64::from_le_bytes(std::array::from_fn(|at| start[END_OF_FILE_AT + at]));
        let is_whole = end <= before.len() || end <= self.file.metadata().map_err(failed)?.len();
        let is_untouched = Mark::first(&before) == self.expected;
        let now = Mark::find(&start).or(is_untouched.then_some(self.expected));
        let same_stretch = |now: Mark| {
            let mut known = self.found.into_iter().chain([self.expected]);
            known.find(|then| then.stretch == now.stretch).map(|then| (then, now))
        };
        now.filter(|_| is_whole && before.nlink() > 0)
            .and_then(same_stretch)
            .ok_or_else(|| self.changed())
    }

    /// On closing, the writer cuts off the zeros that it had reserved.
    fn read_or_zeros(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            match self.file.read_at(buffer, offset) {
                Ok(0) => break,
                Ok(len) => (offset, buffer) = (offset + len as u64, &mut buffer[len..]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        buffer.fill(0);
        Ok(())
    }

    fn changed(&self) -> Error {
        Error::Changed { location: self.location.to_string() }
    }
}

impl ByteSource for GrowingFile {
    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        let read = ranges.iter_mut().try_for_each(|(at, buffer)| self.read_or_zeros(*at, buffer));
        self.marks()?;
        read.map_err(|error| Error::from_io(&self.location, error))
    }

    fn grown_size(&self) -> Option<u64> {
        let now = self.file.metadata().map_or(0, |metadata| metadata.len());
        Some(self.largest_size.fetch_max(now, Relaxed).max(now))
    }

    fn require_no_overwrite(&self) -> Result<()> {
        let (then, now) = self.marks()?;
        if then == now && now.overwrites % 2 == 0 { Ok(()) } else { Err(self.changed()) }
    }
}
