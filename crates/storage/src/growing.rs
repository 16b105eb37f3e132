//! The protocol by which a local file is read while one of Sourcebook's writers adds to it.
//!
//! The writer holds a lock on one byte, and keeps a [`Mark`] at [`MARK_AT`]. It sets the mark before
//! its first write, and changes it before it takes back anything that a reader may have seen. So a
//! file that was locked when it was opened may change in size and time for as long as its mark stays.
//!
//! On NFS, another program's `flock` is a lock on all bytes. The writer then shares its byte, so as not to
//! keep such readers out, and their locks can hide the writer's.
//!
//! A format can use the protocol if it leaves the bytes of the mark unused, and if other programs erase
//! them when they change a file. The module is not part of the plugin interface.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sha2::{Digest, Sha256};

use crate::byte_source::ByteSource;
use crate::{Error, Location, Result};

/// Where the mark lies in the file.
pub const MARK_AT: usize = 80;
/// The last byte is the protocol's version.
const MAGIC: [u8; 4] = *b"SbW1";
/// The size of the start of a file, up to the end of the mark.
const START_BYTES: usize = MARK_AT + 16;
/// The byte lies past any data, since some file systems enforce locks.
const LOCKED_BYTE: libc::off_t = libc::off_t::MAX - 1;

/// Identifies an epoch: a period in which a file was only appended to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    epoch: [u8; 8],
    /// Counts the starts and ends of writes to arrays of fixed shape, so it is odd during one.
    overwrites: u32,
}

impl Mark {
    /// The mark that a writer sets in a file that it finds in this state. A reader can predict it.
    pub fn first(file: &Metadata) -> Self {
        let state = [file.ino(), file.len(), file.mtime() as u64, file.mtime_nsec() as u64];
        Self::hashed(state.map(u64::to_le_bytes).as_flattened())
    }

    /// The mark after rows are taken back.
    #[must_use]
    pub fn renewed(self) -> Self {
        Self::hashed(&self.epoch)
    }

    /// The mark while an array is written to, or afterwards.
    #[must_use]
    pub fn overwriting(self, is_under_way: bool) -> Self {
        Self { overwrites: (self.overwrites | 1).wrapping_add((!is_under_way).into()), ..self }
    }

    fn hashed(state: &[u8]) -> Self {
        let hash = Sha256::digest(state);
        Self { epoch: std::array::from_fn(|at| hash[at]), overwrites: 0 }
    }

    /// The mark in a file's first bytes.
    pub fn find(start: &[u8]) -> Option<Self> {
        let (epoch, rest) = start.get(MARK_AT..)?.strip_prefix(&MAGIC)?.split_first_chunk()?;
        Some(Self { epoch: *epoch, overwrites: u32::from_le_bytes(*rest.first_chunk()?) })
    }

    /// The mark as it is stored.
    pub fn to_bytes(self) -> Vec<u8> {
        [&MAGIC[..], &self.epoch, &self.overwrites.to_le_bytes()].concat()
    }
}

/// Takes the writer's lock, unless another has it. It belongs to this opening of the file.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match lock_byte(file, LOCKED_BYTE, libc::F_OFD_SETLK, libc::F_WRLCK as _) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
            Ok(false)
        }
        other => other.map(|_| true),
    }
}

/// Takes the writer's lock in a form that other programs' readers can share, or changes it to that.
pub fn share_lock(file: &File) -> io::Result<()> {
    lock_byte(file, LOCKED_BYTE, libc::F_OFD_SETLK, libc::F_RDLCK as _).map(drop)
}

/// Gives the writer's lock back.
pub fn unlock(file: &File) -> io::Result<()> {
    lock_byte(file, LOCKED_BYTE, libc::F_OFD_SETLK, libc::F_UNLCK as _).map(drop)
}

/// Who else has a lock on the writer's byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OtherLock {
    /// One of our writers, or another program that has locked the file to write.
    Writer,
    /// A program that has locked the file to read. One of our writers may have its lock as well.
    Reader,
}

/// One of the locks that other openings of the file have on the writer's byte.
pub fn other_lock(file: &File) -> io::Result<Option<OtherLock>> {
    Ok(conflict(file)?.map(|lock| {
        let is_shared = lock.l_type == libc::F_RDLCK as libc::c_short;
        if is_shared && lock.l_start != LOCKED_BYTE { OtherLock::Reader } else { OtherLock::Writer }
    }))
}

/// Whether a byte-range lock covers the whole file, as the caller's own `flock` does on NFS.
pub fn is_whole_file_locked(file: &File) -> bool {
    // This command asks for the process and not for the opening, so it also finds the caller's locks.
    lock_byte(file, LOCKED_BYTE - 1, libc::F_GETLK, libc::F_WRLCK as _).is_ok_and(|it| is_held(&it))
}

/// Whether one of our writers has its lock on a file. Another program's lock on the whole file only
/// counts if it could be hiding that one, and the file has a mark by which it is read safely either way.
pub(crate) fn is_being_written(file: &File, size: u64) -> bool {
    let has_mark = || {
        let mut start = [0; START_BYTES];
        file.read_exact_at(&mut start, 0).is_ok() && Mark::find(&start).is_some()
    };
    let may_be_writers = |lock: libc::flock| {
        lock.l_start == LOCKED_BYTE || (lock.l_type == libc::F_RDLCK as libc::c_short && has_mark())
    };
    size >= START_BYTES as u64 && conflict(file).ok().flatten().is_some_and(may_be_writers)
}

fn conflict(file: &File) -> io::Result<Option<libc::flock>> {
    let lock = lock_byte(file, LOCKED_BYTE, libc::F_OFD_GETLK, libc::F_WRLCK as _)?;
    Ok(Some(lock).filter(is_held))
}

fn is_held(lock: &libc::flock) -> bool {
    lock.l_type != libc::F_UNLCK as libc::c_short
}

#[allow(unsafe_code, reason = "no safe crate has the locks of an open file description")]
fn lock_byte(
    file: &File,
    byte: libc::off_t,
    command: libc::c_int,
    kind: libc::c_short,
) -> io::Result<libc::flock> {
    // SAFETY: `flock` holds only integers, so zeros are valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind;
    lock.l_start = byte;
    lock.l_len = 1;
    // SAFETY: the descriptor is open, and each of our commands takes a pointer to one `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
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
    /// See [`Object::set_recorded_end_at`](crate::Object::set_recorded_end_at).
    recorded_end_at: OnceLock<usize>,
}

impl GrowingFile {
    pub(crate) fn new(location: Location, file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let mut start = [0; START_BYTES];
        file.read_exact_at(&mut start, 0)?;
        let found = Mark::find(&start);
        let expected = Mark::first(&metadata);
        Ok(Self {
            location,
            file,
            found,
            expected,
            largest_size: metadata.len().into(),
            recorded_end_at: OnceLock::new(),
        })
    }

    /// The mark at opening and the mark now, if the file has only been added to.
    fn marks(&self) -> Result<(Mark, Mark)> {
        let failed = |error| Error::from_io(&self.location, error);
        // The writer raises the size before the recorded end, and lowers it afterwards. So unless the
        // file has been cut, the end lies within the size from before or from after it is read.
        let before = self.file.metadata().map_err(failed)?;
        let mut start = [0; START_BYTES];
        self.read_or_zeros(0, &mut start)?;
        let end = self.recorded_end_at.get().and_then(|at| start.get(*at..)?.first_chunk());
        let end = end.map_or(0, |end| u64::from_le_bytes(*end));
        let is_whole = end <= before.len() || end <= self.file.metadata().map_err(failed)?.len();
        let is_untouched = Mark::first(&before) == self.expected;
        let now = Mark::find(&start).or(is_untouched.then_some(self.expected));
        let same_epoch = |now: Mark| {
            let mut known = self.found.into_iter().chain([self.expected]);
            known.find(|then| then.epoch == now.epoch).map(|then| (then, now))
        };
        now.filter(|_| is_whole && before.nlink() > 0)
            .and_then(same_epoch)
            .ok_or_else(|| self.changed())
    }

    /// On closing, the writer cuts off the zeros that it had reserved, and they are supplied here. Only
    /// the recorded end tells that from a file that has lost data, so without one this fails instead.
    fn read_or_zeros(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            match self.file.read_at(buffer, offset) {
                Ok(0) if self.recorded_end_at.get().is_none() => return Err(self.changed()),
                Ok(0) => break,
                Ok(len) => {
                    offset += len as u64;
                    buffer = &mut buffer[len..];
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::from_io(&self.location, error)),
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
        read
    }

    fn set_recorded_end_at(&self, offset: usize) {
        self.recorded_end_at.get_or_init(|| offset);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Storage;

    const END_AT: usize = 8;

    /// A file as a writer has it: 100 bytes in use, and 100 more that are reserved.
    fn live_file() -> tempfile::NamedTempFile {
        let writer = tempfile::NamedTempFile::new().unwrap();
        let file = writer.as_file();
        file.set_len(200).unwrap();
        file.write_all_at(&100u64.to_le_bytes(), END_AT as u64).unwrap();
        let mark = Mark::first(&file.metadata().unwrap());
        file.write_all_at(&mark.to_bytes(), MARK_AT as u64).unwrap();
        assert!(try_lock(file).unwrap());
        writer
    }

    #[test]
    fn reserved_space_reads_as_zeros_only_while_the_recorded_end_is_there() {
        let writer = live_file();
        let object = Storage::default().open(&writer.path().into()).unwrap();
        assert!(object.is_growing());
        writer.as_file().set_len(100).unwrap();
        assert!(matches!(object.read_range(98..102), Err(Error::Changed { .. })));
        object.set_recorded_end_at(END_AT);
        assert_eq!(object.read_range(98..102).unwrap(), [0; 4]);
        writer.as_file().set_len(99).unwrap();
        assert!(matches!(object.read_range(98..102), Err(Error::Changed { .. })));
    }

    #[test]
    fn a_file_without_the_writers_lock_is_not_growing() {
        let writer = live_file();
        unlock(writer.as_file()).unwrap();
        assert!(!Storage::default().open(&writer.path().into()).unwrap().is_growing());
    }
}
