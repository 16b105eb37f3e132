use std::ops::Range;
use std::sync::Arc;
use std::{fmt, io};

use crate::store::Bytes;
use crate::{Error, Interrupt, Location, Result};

/// One version of a file, or of a member of an archive. Clones are cheap, and any number of threads
/// may read at once. It displays as its location.
#[derive(Clone)]
pub struct Object(Arc<Inner<dyn Bytes>>);

struct Inner<B: ?Sized> {
    location: Location,
    member: Option<String>,
    size: u64,
    version: String,
    bytes: B,
}

impl Object {
    pub(crate) fn new(
        location: Location,
        member: Option<String>,
        size: u64,
        version: String,
        bytes: impl Bytes + 'static,
    ) -> Self {
        Self(Arc::new(Inner { location, member, size, version, bytes }))
    }

    /// Where the file lies; for a member, where its archive does.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// Opaque text that changes when the file does.
    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// Fills each buffer with the bytes from its offset on. Ask for many ranges in one call: a store
    /// can then share the cost of reaching the file.
    pub fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        Interrupt::check()?;
        for (offset, buffer) in ranges.iter() {
            self.require(offset.saturating_add(buffer.len() as u64))?;
        }
        self.0.bytes.read_ranges(ranges)
    }

    /// Fills one buffer with the bytes from `offset` on.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.read_ranges(&mut [(offset, buffer)])
    }

    /// Reads a range into new memory, once it is known to lie within the file.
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
    pub fn read_start(&self, len: u64) -> Result<Vec<u8>> {
        let len = len.min(self.size());
        let known = self.0.bytes.start().get(..len as usize);
        known.map_or_else(|| self.read_range(0..len), |start| Ok(start.to_vec()))
    }

    /// Fails unless the file has at least `size` bytes.
    pub fn require(&self, size: u64) -> Result<()> {
        if size <= self.size() {
            return Ok(());
        }
        Err(Error::Truncated { location: self.to_string(), expected: size, size: self.size() })
    }

    /// An unbuffered cursor, for parsers that want [`io::Read`] and [`io::Seek`].
    pub fn reader(&self) -> ObjectReader {
        ObjectReader { object: self.clone(), position: 0 }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.member {
            Some(member) => write!(f, "{}, member '{member}'", self.0.location),
            None => self.0.location.fmt(f),
        }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({self}, {} bytes)", self.size())
    }
}

/// A cursor over an [`Object`]. [`Error::from_io`] recovers the errors that it raises.
#[derive(Clone, Debug)]
pub struct ObjectReader {
    object: Object,
    position: u64,
}

impl io::Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.object.size().saturating_sub(self.position);
        let len = left.min(buffer.len() as u64) as usize;
        if len > 0 {
            self.object.read_at(self.position, &mut buffer[..len]).map_err(io::Error::other)?;
            self.position += len as u64;
        }
        Ok(len)
    }
}

impl io::Seek for ObjectReader {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let position = match to {
            io::SeekFrom::Start(position) => Some(position),
            io::SeekFrom::End(step) => self.object.size().checked_add_signed(step),
            io::SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
