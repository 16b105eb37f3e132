//! Tells whether two openings of a file found the same content.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use crate::{Location, Object};

/// The kernel's clock for files ticks at least every 10 ms.
const FINE_TICK: Duration = Duration::from_millis(25);
/// A file system that stores no fractions of a second may store only every other second.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// Identifies the content of a file more strictly than its [version](Object::version) does, so that what was
/// parsed of it can serve a later opening.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// Unlike the time of modification, this cannot be set back by a program.
    local: Option<LocalState>,
    version: String,
    location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct LocalState {
    device: u64,
    inode: u64,
    changed: SystemTime,
}

impl Fingerprint {
    /// It is `None` if the content may change unnoticed: while a writer has the file open, and within one
    /// tick of the clock after its last change, unless a server gives it an ETag. Take it before parsing
    /// the file.
    pub fn of(file: &Object) -> Option<Self> {
        if file.is_growing() || file.has_weak_version() {
            return None;
        }
        let local = match file.location().outermost().as_path() {
            Some(path) => Some(LocalState::settled(&path.metadata().ok()?)?),
            None => None,
        };
        Some(Self { local, version: file.version().to_owned(), location: file.location().clone() })
    }
}

impl LocalState {
    fn settled(file: &std::fs::Metadata) -> Option<Self> {
        let seconds = file.ctime().try_into().ok()?;
        let since_epoch = Duration::new(seconds, file.ctime_nsec().try_into().ok()?);
        let changed = SystemTime::UNIX_EPOCH.checked_add(since_epoch)?;
        has_settled(changed).then(|| Self { device: file.dev(), inode: file.ino(), changed })
    }
}

/// Whether a further change to a file would get another time than its last one.
pub(crate) fn has_settled(changed: SystemTime) -> bool {
    let since_epoch = changed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let tick = if since_epoch.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
    // A file server's clock may be ahead of ours.
    changed.elapsed().unwrap_or_else(|ahead| ahead.duration()) > tick
}
