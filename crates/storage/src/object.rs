use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::byte_source::ByteSource;
use crate::{Error, Interrupt, Location, Result};

/// One version of a file, or of a member of an archive. Clones are cheap, and any number of threads
/// may read at once. It displays as its location.
///
/// ```
/// use sourcebook_storage::{Location, Storage};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.txt");
/// # std::fs::write(&path, "hello")?;
/// let file = Storage::default().open(&Location::from(path.as_path()))?;
/// assert_eq!(file.read_range(1..4)?, b"ell");
/// assert!(file.read_range(0..file.size() + 1).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Object(Arc<Inner<dyn ByteSource>>);

struct Inner<B: ?Sized> {
    location: Location,
    /// For a member of an `.npz` or the like: its name, and the archive.
    member: Option<(String, Object)>,
    size: u64,
    version: String,
    bytes: B,
}

impl Object {
    pub(crate) fn new(
        location: Location,
        size: u64,
        version: String,
        bytes: impl ByteSource + 'static,
    ) -> Self {
        Self(Arc::new(Inner { location, member: None, size, version, bytes }))
    }

    /// A member of this archive that has no location of its own.
    pub(crate) fn member(&self, name: &str, size: u64, bytes: impl ByteSource + 'static) -> Self {
        let location = self.location().clone();
        let version = self.version().to_owned();
        let member = Some((name.to_owned(), self.clone()));
        Self(Arc::new(Inner { location, member, size, version, bytes }))
    }

    /// The whole file at [`location`](Self::location), of which this may be a member.
    pub fn whole_file(&self) -> &Self {
        self.0.member.as_ref().map_or(self, |(_, archive)| archive.whole_file())
    }

    /// Whether a read waits for the network, so that few large calls are better than many small ones.
    pub fn is_remote(&self) -> bool {
        self.0.bytes.is_remote()
    }

    pub(crate) fn has_weak_version(&self) -> bool {
        self.0.bytes.has_weak_version()
    }

    pub(crate) fn known_start(&self) -> &[u8] {
        self.0.bytes.start()
    }

    /// Where the file lies; for a member, where its archive does.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// The size in bytes. It rises in a file that [is growing](Self::is_growing).
    pub fn size(&self) -> u64 {
        self.0.bytes.grown_size().unwrap_or(self.0.size)
    }

    /// Whether a writer of Sourcebook's had the file open when this was opened. Its rows then stay as
    /// they are, but its metadata moves on, and must not be cached.
    pub fn is_growing(&self) -> bool {
        self.0.bytes.grown_size().is_some()
    }

    /// Says where, before its mark, a growing file records the size that it must have at least, in 8
    /// little-endian bytes. Reads then go on after the writer has given back its reserved space.
    #[doc(hidden)]
    pub fn set_recorded_end_at(&self, offset: usize) {
        self.0.bytes.set_recorded_end_at(offset);
    }

    /// Fails if an array of fixed shape has been written to since a growing file was opened.
    ///
    /// # Errors
    ///
    /// [`Error::Changed`] if it has.
    pub fn require_no_overwrite(&self) -> Result<()> {
        self.0.bytes.require_no_overwrite()
    }

    /// Fails if the file has changed since it was opened, as a read would. Call it before you serve
    /// something that was read earlier. A remote file is asked about at most once a second.
    ///
    /// # Errors
    ///
    /// [`Error::Changed`] if it has.
    pub fn require_unchanged(&self) -> Result<()> {
        self.0.bytes.require_unchanged()
    }

    /// Whether both are clones of one object.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Opaque text that changes when the file does.
    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// Fills each buffer with the bytes from its offset on. Ask for many ranges in one call: on a remote
    /// file, neighbours then share a request, and all requests run together.
    ///
    /// # Errors
    ///
    /// [`Error::Truncated`] if a range reaches past the end, and [`Error::Changed`] if the file has
    /// changed. Also the [errors of any access](crate::Storage#errors).
    pub fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        Interrupt::check()?;
        for (offset, buffer) in ranges.iter() {
            self.require(offset.saturating_add(buffer.len() as u64))?;
        }
        self.0.bytes.read_ranges(ranges)
    }

    /// Fills one buffer with the bytes from `offset` on.
    ///
    /// # Errors
    ///
    /// Those of [`read_ranges`](Self::read_ranges).
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.read_ranges(&mut [(offset, buffer)])
    }

    /// Reads a range into new memory, once it is known to lie within the file.
    ///
    /// # Errors
    ///
    /// Those of [`read_ranges`](Self::read_ranges). [`Error::Io`] if the memory is refused.
    pub fn read_range(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.require(range.end)?;
        let len = usize::try_from(range.end.saturating_sub(range.start)).unwrap_or(usize::MAX);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).map_err(|error| Error::from_io(self, error.into()))?;
        bytes.resize(len, 0);
        self.read_at(range.start, &mut bytes)?;
        Ok(bytes)
    }

    /// The first `len` bytes, or all of a shorter file.
    ///
    /// # Errors
    ///
    /// Those of [`read_ranges`](Self::read_ranges).
    pub fn read_start(&self, len: u64) -> Result<Vec<u8>> {
        self.0.bytes.load_start()?;
        let len = len.min(self.size());
        let known = self.0.bytes.start().get(..len as usize);
        known.map_or_else(|| self.read_range(0..len), |start| Ok(start.to_vec()))
    }

    pub(crate) fn local_file(&self) -> Option<std::fs::File> {
        self.0.bytes.local_file()
    }

    /// Fails unless the file has at least `size` bytes.
    ///
    /// # Errors
    ///
    /// [`Error::Truncated`] if it has fewer.
    pub fn require(&self, size: u64) -> Result<()> {
        if size <= self.size() {
            return Ok(());
        }
        Err(Error::Truncated { location: self.to_string(), expected: size, size: self.size() })
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.member {
            Some((member, _)) => write!(f, "{}, member '{member}'", self.0.location),
            None => self.0.location.fmt(f),
        }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({self}, {} bytes)", self.size())
    }
}

/// The bytes of an object from one offset on.
pub(crate) struct Window {
    pub(crate) whole: Object,
    pub(crate) start: u64,
}

impl ByteSource for Window {
    fn is_remote(&self) -> bool {
        self.whole.is_remote()
    }

    fn has_weak_version(&self) -> bool {
        self.whole.has_weak_version()
    }

    fn require_unchanged(&self) -> Result<()> {
        self.whole.require_unchanged()
    }

    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        let mut moved: Vec<_> =
            ranges.iter_mut().map(|(at, buffer)| (self.start + *at, &mut **buffer)).collect();
        self.whole.read_ranges(&mut moved)
    }
}
