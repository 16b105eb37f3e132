//! The local file system, through positioned reads.

use std::fs::{self, File, Metadata};
use std::io;
use std::ops::ControlFlow;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::byte_source::ByteSource;
use crate::error::is_absent;
use crate::file_system::may_be_renumbered;
use crate::growing::{GrowingFile, is_being_written};
use crate::store::{Child, ChildName, Kind, Store};
use crate::{Error, Interrupt, Location, Object, Part, Result, glob};

/// How many files the process keeps open between reads; the rest are opened for each read. Few
/// enough for a limit of 64 descriptors, and for Linux not to grow the descriptor table, which
/// stalls a threaded process for milliseconds.
const MAX_KEPT_HANDLES: usize = 24;
static KEPT_HANDLES: AtomicUsize = AtomicUsize::new(0);
/// This many bytes are read when a file is opened, so that its header needs no second read.
const START_BYTES: u64 = 512;

#[derive(Debug)]
pub(crate) struct LocalStore;

impl Store for LocalStore {
    fn kind(&self, location: &Location) -> Result<Option<Kind>> {
        match fs::metadata(location.path()) {
            Ok(metadata) => Ok(Some(if metadata.is_dir() { Kind::Folder } else { Kind::File })),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(Error::from_io(location, error)),
        }
    }

    fn list(&self, folder: &Location) -> Result<Vec<Child>> {
        let mut children = Vec::new();
        self.list_names(folder, &mut |ChildName { name, kind, is_link }| {
            children.push(Child { location: folder.path().join(name).into(), kind, is_link });
            ControlFlow::Continue(())
        })?;
        Ok(children)
    }

    fn list_names(
        &self,
        folder: &Location,
        visit: &mut dyn FnMut(ChildName<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        Interrupt::check()?;
        let here = folder.path().as_os_str().is_empty();
        let mut list = || -> io::Result<()> {
            for entry in fs::read_dir(if here { Path::new(".") } else { folder.path() })? {
                let entry = entry?;
                let file_type = entry.file_type()?;
                let is_link = file_type.is_symlink();
                // A broken link counts as a file, so that opening it reports an error.
                let is_folder = file_type.is_dir() || (is_link && entry.path().is_dir());
                let kind = if is_folder { Kind::Folder } else { Kind::File };
                if visit(ChildName { name: &entry.file_name(), kind, is_link }).is_break() {
                    break;
                }
            }
            Ok(())
        };
        list().map_err(|error| Error::from_io(folder, error))
    }

    fn is_glob(&self, location: &Location) -> Result<bool> {
        glob::is_glob(self, location)
    }

    fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        glob::expand(self, pattern)
    }

    fn open(&self, location: &Location) -> Result<Object> {
        let failed = |error| Error::from_io(location, error);
        let (file, metadata) = open_regular_file(location)?;
        let mut start = vec![0; metadata.len().min(START_BYTES) as usize];
        file.read_exact_at(&mut start, 0).map_err(failed)?;
        if is_being_written(&file, metadata.len()) {
            let version = FileStamp::of(&metadata).version();
            let file = GrowingFile::new(absolute(location)?, file).map_err(failed)?;
            return Ok(Object::new(location.clone(), metadata.len(), version, file));
        }
        fixed_object(location, &metadata, start)
    }

    fn fetch(&self, location: &Location, part: Part, out: &mut Vec<u8>) -> Result<Object> {
        let (file, metadata) = open_regular_file(location).map_err(|error| match error {
            // The file was written, and its content has gone elsewhere, as in git-annex.
            Error::NotFound { .. } if location.path().is_symlink() => {
                Error::damaged(location, "it is a link to a file that is missing")
            }
            other => other,
        })?;
        let object = fixed_object(location, &metadata, Vec::new())?;
        let offset = part.make_room(&object, out)?;
        FileStamp::of(&metadata).read(location, &file, &mut [(offset, out)])?;
        Ok(object)
    }
}

fn open_regular_file(location: &Location) -> Result<(File, Metadata)> {
    let failed = |error| Error::from_io(location, error);
    // Without the flag, opening a pipe would wait for its writer.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(location.path());
    // With it, opening fails in the moment for which one of our writers holds a lease.
    let is_leased = file.as_ref().is_err_and(|e| e.kind() == io::ErrorKind::WouldBlock);
    let file = if is_leased { File::open(location.path()) } else { file }.map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if !metadata.is_file() {
        let what = if metadata.is_dir() { "a folder" } else { "a pipe or a device" };
        return Err(Error::invalid(location, format!("expected a file, found {what}")));
    }
    // Storage on tape refuses a read that may not block, where it would otherwise recall the file.
    rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::empty()).map_err(|e| failed(e.into()))?;
    Ok((file, metadata))
}

fn absolute(location: &Location) -> Result<Location> {
    if location.path().is_absolute() { Ok(location.clone()) } else { location.absolute() }
}

/// The object for a file that is not growing.
fn fixed_object(location: &Location, metadata: &Metadata, start: Vec<u8>) -> Result<Object> {
    let stamp = FileStamp::of(metadata);
    let version = stamp.version();
    let file = LocalFile { location: absolute(location)?, stamp, start, kept: OnceLock::new() };
    Ok(Object::new(location.clone(), metadata.len(), version, file))
}

#[derive(PartialEq)]
struct FileStamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    unlinked: bool,
}

impl FileStamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            unlinked: metadata.nlink() == 0,
        }
    }

    fn version(&self) -> String {
        format!("{}-{}.{:09}", self.size, self.modified.0, self.modified.1)
    }

    /// Whether an open file is still the version with this stamp.
    fn matches(&self, file: &File) -> io::Result<bool> {
        let now = match file.metadata() {
            // Another machine has removed or replaced it.
            Err(error) if error.kind() == io::ErrorKind::StaleNetworkFileHandle => {
                return Ok(false);
            }
            other => Self::of(&other?),
        };
        Ok(now == *self || (Self { inode: self.inode, ..now } == *self && may_be_renumbered(file)))
    }

    /// Reads from a file, and fails unless it still has this stamp.
    fn read(
        &self,
        location: &Location,
        file: &File,
        ranges: &mut [(u64, &mut [u8])],
    ) -> Result<()> {
        let read = ranges.iter_mut().try_for_each(|(at, buffer)| file.read_exact_at(buffer, *at));
        // Checked after the read, so that a write during it is noticed too.
        let is_stale =
            read.as_ref().is_err_and(|e| e.kind() == io::ErrorKind::StaleNetworkFileHandle);
        if is_stale || !self.matches(file).map_err(|error| Error::from_io(location, error))? {
            return Err(Error::Changed { location: location.to_string() });
        }
        read.map_err(|error| Error::from_io(location, error))
    }
}

struct LocalFile {
    location: Location,
    stamp: FileStamp,
    start: Vec<u8>,
    kept: OnceLock<KeptHandle>,
}

impl LocalFile {
    fn read_with(&self, file: &File, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        self.stamp.read(&self.location, file, ranges)
    }

    fn changed(&self) -> Error {
        Error::Changed { location: self.location.to_string() }
    }
}

impl ByteSource for LocalFile {
    fn local_file(&self) -> Option<File> {
        File::open(self.location.path()).ok()
    }

    fn start(&self) -> &[u8] {
        &self.start
    }

    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        if let Some(kept) = self.kept.get() {
            return self.read_with(&kept.0, ranges);
        }
        let file = File::open(self.location.path()).map_err(|error| {
            if is_absent(&error) { self.changed() } else { Error::from_io(&self.location, error) }
        })?;
        self.read_with(&file, ranges)?;
        if let Some(handle) = KeptHandle::within_budget(file) {
            // Another thread may have kept its own first.
            let _ = self.kept.set(handle);
        }
        Ok(())
    }
}

struct KeptHandle(File);

impl KeptHandle {
    fn within_budget(file: File) -> Option<Self> {
        let one_more = |kept| (kept < MAX_KEPT_HANDLES).then_some(kept + 1);
        KEPT_HANDLES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        Some(Self(file))
    }
}

impl Drop for KeptHandle {
    fn drop(&mut self) {
        KEPT_HANDLES.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use crate::{Error, Storage};

    #[test]
    fn a_rewritten_or_replaced_file_fails_to_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        let other = folder.path().join("b");
        for replace in [false, true] {
            std::fs::write(&path, "first").unwrap();
            let object = Storage::default().open(&path.clone().into()).unwrap();
            assert_eq!(object.read_range(0..5).unwrap(), b"first");
            if replace {
                std::fs::write(&other, "other").unwrap();
                std::fs::rename(&other, &path).unwrap();
            } else {
                std::fs::write(&path, "second").unwrap();
            }
            assert!(matches!(object.read_range(0..5), Err(Error::Changed { .. })));
        }
    }

    #[test]
    fn a_range_past_the_end_is_refused_before_it_is_allocated() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let object = Storage::default().open(&file.path().into()).unwrap();
        assert!(matches!(object.read_range(0..u64::MAX), Err(Error::Truncated { size: 0, .. })));
    }
}
