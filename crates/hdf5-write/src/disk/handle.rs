//! The writer's descriptor: its locks, which no forked child keeps, and what it can learn of readers.
#![allow(unsafe_code, reason = "fork handlers and leases have no safe interface")]

use std::cell::RefCell;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::ops::{Deref, Range};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use sourcebook_core::plugin::storage::growing;
use sourcebook_core::{Error, Result};

use super::locks::Locks;

/// Every writer's descriptor. A lock lasts while any copy of its descriptor does.
static OPEN: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());
static FORKS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static HELD_OVER_FORK: RefCell<Option<MutexGuard<'static, Vec<RawFd>>>> = const { RefCell::new(None) };
}

/// Differs between a process and the children that it forks after opening a writer.
pub(crate) fn fork_generation() -> u64 {
    FORKS.load(Relaxed)
}

fn open_descriptors() -> MutexGuard<'static, Vec<RawFd>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    let _ = HELD_OVER_FORK.try_with(|held| held.replace(Some(open_descriptors())));
}

extern "C" fn in_parent() {
    let _ = HELD_OVER_FORK.try_with(RefCell::take);
}

extern "C" fn in_child() {
    FORKS.fetch_add(1, Relaxed);
    if let Ok(Some(mut descriptors)) = HELD_OVER_FORK.try_with(RefCell::take) {
        for descriptor in descriptors.drain(..) {
            // SAFETY: its `Handle` belongs to the parent now, so it is neither used nor closed again.
            unsafe { libc::close(descriptor) };
        }
    }
}

/// A file that is open to write, and locked against other writers.
pub(crate) struct Handle {
    file: ManuallyDrop<File>,
    fork_generation: u64,
    sees_readers: bool,
    /// Whether the file system counts a file's names. Some always report none.
    counts_links: bool,
    pub(super) locks: Locks,
}

impl Handle {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        static WATCH_FORKS: Once = Once::new();
        WATCH_FORKS.call_once(|| {
            // SAFETY: the handlers only lock, unlock and close, which a forked child may do.
            unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        });
        if !path.metadata()?.is_file() {
            return Err(Error::invalid_argument("it exists, and is not a file"));
        }
        let mut descriptors = open_descriptors();
        let file = File::options().read(true).write(true).open(path)?;
        descriptors.push(file.as_raw_fd());
        drop(descriptors);
        let sees_readers = linux::has_local_leases(&file);
        let mut handle = Self {
            file: ManuallyDrop::new(file),
            fork_generation: fork_generation(),
            sees_readers,
            counts_links: false,
            locks: Locks::default(),
        };
        handle.counts_links = handle.metadata()?.nlink() > 0;
        handle.locks = Locks::take(&handle)?;
        Ok(handle)
    }

    /// Whether no other writer can have got in. A shared file system may keep its locks to one machine.
    pub(super) fn is_only_writer(&self) -> bool {
        self.locks.are_complete && self.sees_readers
    }

    /// Whether a writer that the locks could not keep out may have put a new file in this one's place.
    pub(super) fn is_replaced(&self) -> Result<bool> {
        Ok(!self.locks.are_complete && self.counts_links && self.metadata()?.nlink() == 0)
    }

    /// Succeeds if no one else has the file open. Whoever opens it then waits for `admit_readers`.
    pub(super) fn exclude_readers(&self) -> bool {
        self.sees_readers && linux::lease(self, true)
    }

    pub(super) fn admit_readers(&self) {
        linux::lease(self, false);
    }

    /// Starts sending a range to the disk, so that a later sync has less to wait for.
    pub(super) fn start_writeback(&self, range: Range<u64>) {
        linux::start_writeback(self, range);
    }
}

/// The size past which this process may not grow a file.
pub(super) fn size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to one `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    limit.rlim_cur
}

impl Deref for Handle {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.fork_generation != fork_generation() {
            return;
        }
        // A child that has only just been started may still have the descriptor.
        let _ = (self.file.unlock(), growing::unlock(self));
        let mut descriptors = open_descriptors();
        descriptors.retain(|descriptor| *descriptor != self.as_raw_fd());
        // SAFETY: this is the file's last use.
        unsafe { ManuallyDrop::drop(&mut self.file) };
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use super::{AsRawFd, File, Range};

    const F_SETSIG: libc::c_int = 10;
    /// ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs. On a shared file system, a lease
    /// may know nothing of other machines.
    const LOCAL: [u32; 8] = [
        0xEF53,
        0x5846_5342,
        0x9123_683E,
        0x0102_1994,
        0x794C_7630,
        0x2FC1_2FC1,
        0xF2F5_2010,
        0xCA45_1A4E,
    ];

    pub(super) fn has_local_leases(file: &File) -> bool {
        rustix::fs::fstatfs(file).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)))
    }

    /// The kernel grants a write lease only to a file's sole user.
    pub(super) fn lease(file: &File, take: bool) -> bool {
        // SAFETY: the descriptor is open, and these commands take an integer.
        let set = |command, value: libc::c_int| unsafe {
            libc::fcntl(file.as_raw_fd(), command, value) == 0
        };
        if !take {
            return set(libc::F_SETLEASE, libc::F_UNLCK);
        }
        // Opening a leased file signals the holder. SIGIO would end it, while SIGURG is ignored.
        set(F_SETSIG, libc::SIGURG) && set(libc::F_SETLEASE, libc::F_WRLCK)
    }

    pub(super) fn start_writeback(file: &File, range: Range<u64>) {
        let start = range.start as _;
        let len = (range.end - range.start) as _;
        // SAFETY: the descriptor is open, and no memory is involved.
        unsafe { libc::sync_file_range(file.as_raw_fd(), start, len, libc::SYNC_FILE_RANGE_WRITE) };
    }
}

#[cfg(not(target_os = "linux"))]
mod linux {
    use super::{File, Range};

    pub(super) fn has_local_leases(_: &File) -> bool {
        false
    }

    pub(super) fn lease(_: &File, _: bool) -> bool {
        false
    }

    pub(super) fn start_writeback(_: &File, _: Range<u64>) {}
}
