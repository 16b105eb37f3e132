//! Keeps other writers out, with whatever locks the file system has.
//!
//! Sourcebook's writers lock one byte. libhdf5 takes an exclusive `flock` to write and a shared one to
//! read, so a shared `flock` keeps its writers out and lets its readers in. File systems differ:
//!
//! - Cray's DVS has no `flock`, and some Lustre and NFS mounts have no locks at all.
//! - NFS turns `flock` into a byte-range lock on the whole file. There, libhdf5's readers need our byte
//!   too, so the writer shares it. That one lock also keeps libhdf5's writers out.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use sourcebook_core::plugin::storage::growing::{self, Mark, OtherLock};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::superblock::{ENCODED_BYTES, Superblock};

/// On NFS, a writer that is starting looks like a reader for a moment. It is given this many pauses.
const TRIES: usize = 5;
const PAUSE: Duration = Duration::from_millis(10);

/// How well a file is locked.
#[derive(Default)]
pub(super) struct Locks {
    /// Whether the locks are sure to keep every other writer out.
    pub(super) are_complete: bool,
    /// What the user cannot rely on.
    pub(super) warning: Option<String>,
}

/// What came of asking for the writer's byte.
enum Claim {
    Granted,
    /// A reader has locked the whole file, and a writer's lock could lie behind that one.
    Hidden,
    Unsupported(io::Error),
}

impl Locks {
    /// Fails if another writer has the file.
    pub(super) fn take(file: &File) -> Result<Self> {
        let mut claim = claim_byte(file)?;
        let mut flock_error = share_whole_file(file)?;
        if matches!(claim, Claim::Granted) && growing::is_whole_file_locked(file) {
            // The `flock` has replaced our lock on the byte, and would pass for a reader's.
            file.unlock()?;
            claim = claim_byte(file)?;
            match claim {
                Claim::Granted => growing::share_lock(file)?,
                _ => flock_error = share_whole_file(file)?,
            }
        }
        let warning = match (&claim, flock_error) {
            (Claim::Unsupported(error), flock_error) => Some(format!(
                "this file system has no locks ({error}), so a second {} is not refused, and a read \
                 by Sourcebook fails if the file changes; rows still survive a kill",
                if flock_error.is_some() { "writer" } else { "Sourcebook writer" }
            )),
            (_, Some(error)) => Some(format!(
                "this file system has no flock ({error}), so PyTables and h5py are not kept from \
                 writing to the file at the same time; rows still survive a kill"
            )),
            _ => None,
        };
        if matches!(claim, Claim::Hidden) {
            require_closed(file)?;
            growing::share_lock(file)?;
        }
        Ok(Self { are_complete: matches!(claim, Claim::Granted) && warning.is_none(), warning })
    }
}

fn busy() -> Error {
    Error::new(ErrorKind::Io, "another writer has the file open")
}

fn claim_byte(file: &File) -> Result<Claim> {
    for _ in 0..TRIES {
        match growing::try_lock(file) {
            Ok(true) => return Ok(Claim::Granted),
            Err(error) => return Ok(Claim::Unsupported(error)),
            Ok(false) if growing::other_lock(file)? == Some(OtherLock::Writer) => {
                return Err(busy());
            }
            Ok(false) => std::thread::sleep(PAUSE),
        }
    }
    Ok(Claim::Hidden)
}

/// Takes a shared `flock`, or gives the error with which the file system declines all of them.
fn share_whole_file(file: &File) -> Result<Option<io::Error>> {
    match file.try_lock_shared() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => Err(busy()),
        Err(TryLockError::Error(error)) => Ok(Some(error)),
    }
}

/// Fails if a writer has reserved space in the file, and has not given it back.
fn require_closed(file: &File) -> Result<()> {
    let size = file.metadata()?.len();
    let mut start = vec![0; size.min(ENCODED_BYTES as u64) as usize];
    file.read_exact_at(&mut start, 0)?;
    if Mark::find(&start).is_some() && Superblock::parse(&start).is_ok_and(|it| it.end < size) {
        let cause = "another writer has the file open, or was killed; on this file system a \
                     reader's lock hides which, so close the file in PyTables and h5py first";
        return Err(Error::new(ErrorKind::Io, cause));
    }
    Ok(())
}
