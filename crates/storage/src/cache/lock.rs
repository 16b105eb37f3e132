//! The lock that a process must hold to change one cache entry.
//!
//! It is an advisory lock on the file `ID.lock`, so the system releases it if the process dies. The
//! holder removes the file before it unlocks, so that lock files do not pile up. A waiter may
//! therefore lock a file that no longer has the name, while a third process locks a new one. To
//! rule that out, it checks afterwards that the name still leads to its inode, and otherwise starts
//! again.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::Interrupt;

const RETRY_EVERY: Duration = Duration::from_millis(20);

pub(crate) struct Lock {
    file: File,
    path: PathBuf,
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
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            other => other?,
        }
        // The last holder removed the file, perhaps after it was opened here.
        let inode = file.metadata()?.ino();
        Ok(path.metadata().is_ok_and(|named| named.ino() == inode).then(|| Self { file, path }))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        // Closing would not be enough if a forked child holds the descriptor too.
        let _ = self.file.unlock();
    }
}
