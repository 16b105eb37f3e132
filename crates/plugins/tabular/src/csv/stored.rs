//! Reads the stored bytes of a file in order, and fetches those of a remote file only once.

use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::Object;

/// Storage has this much of a remote file at hand once the file's start has been looked at.
const FIRST_FETCH_BYTES: u64 = 32 << 10;
/// Enough for several requests at a time.
const MAX_FETCH_BYTES: u64 = 32 << 20;

pub(super) type Reader = Box<dyn Read + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    /// A look at the top of the file, whose bytes a read will want again.
    Preview,
    Read,
}

#[derive(Clone, Debug)]
pub(super) struct Stored {
    pub(super) object: Object,
    /// What previews have fetched of a remote file, until a read has passed it.
    start: Arc<Mutex<Vec<u8>>>,
}

impl Stored {
    pub(super) fn new(object: Object) -> Self {
        Self { object, start: Arc::default() }
    }

    /// The bytes of a range, which may reach past the end of the file.
    pub(super) fn reader(&self, range: Range<u64>, purpose: Purpose) -> Result<Reader> {
        let end = range.end.min(self.object.size());
        if !self.object.is_remote() {
            let mut reader = self.object.reader();
            reader.seek(io::SeekFrom::Start(range.start))?;
            return Ok(Box::new(reader.take(end.saturating_sub(range.start))));
        }
        let window = std::mem::take(&mut *self.kept_start());
        let rest = range.start..end;
        Ok(Box::new(RemoteReader { stored: self.clone(), purpose, rest, window, window_start: 0 }))
    }

    fn kept_start(&self) -> MutexGuard<'_, Vec<u8>> {
        self.start.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads ahead, further each time, but never past the end of its range.
struct RemoteReader {
    stored: Stored,
    purpose: Purpose,
    rest: Range<u64>,
    window: Vec<u8>,
    window_start: u64,
}

impl RemoteReader {
    fn window_end(&self) -> u64 {
        self.window_start + self.window.len() as u64
    }

    fn fetch(&mut self, wanted: u64) -> Result<()> {
        let held = self.window.len() as u64;
        let (start, len) = match self.purpose {
            // A short look at a header costs no request.
            Purpose::Preview if held == 0 => (0, FIRST_FETCH_BYTES),
            Purpose::Preview => (held, wanted.max(held / 2)),
            Purpose::Read => (self.rest.start, wanted.max(2 * held)),
        };
        let end = start + len.clamp(FIRST_FETCH_BYTES, MAX_FETCH_BYTES);
        let fetched = self.stored.object.read_range(start..end.min(self.rest.end))?;
        match self.purpose {
            Purpose::Preview => self.window.extend(fetched),
            Purpose::Read => {
                self.window = fetched;
                self.window_start = start;
            }
        }
        Ok(())
    }
}

impl Read for RemoteReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.rest.end.saturating_sub(self.rest.start).min(buffer.len() as u64);
        if wanted == 0 {
            return Ok(0);
        }
        while self.rest.start >= self.window_end() {
            self.fetch(wanted).map_err(io::Error::other)?;
        }
        let mut ahead = &self.window[(self.rest.start - self.window_start) as usize..];
        let count = ahead.read(&mut buffer[..wanted as usize])?;
        self.rest.start += count as u64;
        Ok(count)
    }
}

impl Drop for RemoteReader {
    fn drop(&mut self) {
        let is_wanted = self.purpose == Purpose::Preview || self.rest.start < self.window_end();
        if self.window_start == 0 && is_wanted {
            *self.stored.kept_start() = std::mem::take(&mut self.window);
        }
    }
}
