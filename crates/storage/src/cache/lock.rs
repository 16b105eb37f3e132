//! The lock that keeps processes from making the same cache entry at once.
//!
//! It is an advisory lock on the file `ID.lock`, so the system releases it if the process dies. The
//! holder removes the file before it unlocks, so that lock files do not pile up. A waiter may
//! therefore lock a file that no longer has the name, while a third process locks a new one. To
//! rule that out, it checks afterwards that the name still leads to its inode, and otherwise starts
//! again.
//!
//! The lock only saves work. A cluster's file system may have no locks, or locks that other machines
//! do not see, so each holder writes to a file that no other can be using.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use super::hash;
use crate::{Interrupt, growing};

const RETRY_EVERY: Duration = Duration::from_millis(20);

/// Names the running kernel, within which any lock that works at all is respected.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

pub(crate) struct Lock {
    file: File,
    path: PathBuf,
    method: Method,
    holder: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Flock,
    /// Cray's DVS, for one, has these locks and no `flock`.
    Fcntl,
    /// The file system has no locks, so every caller gets one of these.
    Unlocked,
}

impl Method {
    /// Locks a file in the first way that works. It gives `None` if another holds the lock.
    fn lock(file: &File) -> Option<Self> {
        match file.try_lock() {
            Ok(()) => Some(Self::Flock),
            Err(TryLockError::WouldBlock) => None,
            Err(TryLockError::Error(_)) => match growing::try_lock(file) {
                Ok(is_taken) => is_taken.then_some(Self::Fcntl),
                Err(_) => Some(Self::Unlocked),
            },
        }
    }
}

impl Lock {
    /// Waits by polling, so that it can be interrupted.
    pub(super) fn wait(path: PathBuf) -> io::Result<Self> {
        loop {
            if let Some(lock) = Self::try_take(path.clone())? {
                return Ok(lock);
            }
            Interrupt::check().map_err(io::Error::other)?;
            std::thread::sleep(RETRY_EVERY);
        }
    }

    pub(super) fn try_take(path: PathBuf) -> io::Result<Option<Self>> {
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        let Some(method) = Method::lock(&file) else { return Ok(None) };
        // The last holder removed the file, perhaps after it was opened here.
        let locked = match file.metadata() {
            Err(error) if error.kind() == io::ErrorKind::StaleNetworkFileHandle => return Ok(None),
            other => other?,
        };
        if !path.metadata().is_ok_and(|named| named.ino() == locked.ino()) {
            return Ok(None);
        }
        let holder = match fs::read_to_string(BOOT_ID) {
            Ok(boot) if method != Method::Unlocked => {
                format!("{boot} {method:?} {} {:?}", locked.ino(), locked.modified().ok())
            }
            // A forked child inherits the seed, and so needs its number too.
            _ => format!("{} {}", RandomState::new().hash_one(0), std::process::id()),
        };
        Ok(Some(Self { file, path, method, holder: hash(&[&holder]) }))
    }

    /// The file in which this holder makes the entry. A holder that is killed leaves the lock's file
    /// behind, so that the next one on the same machine gets the same name, and reuses the space.
    pub(super) fn part_file(&self) -> PathBuf {
        self.path.with_extension(format!("{}.part", self.holder))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        // Closing would not be enough if a forked child holds the descriptor too.
        let _ = match self.method {
            Method::Flock => self.file.unlock(),
            Method::Fcntl => growing::unlock(&self.file),
            Method::Unlocked => Ok(()),
        };
    }
}
