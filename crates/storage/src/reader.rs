use std::io;

use crate::Object;

const FIRST_WINDOW: u64 = 64 << 10;
const MAX_LOCAL_WINDOW: u64 = FIRST_WINDOW;
const MAX_REMOTE_WINDOW: u64 = 8 << 20;

/// A cursor over an [`Object`]. [`Error::from_io`](crate::Error::from_io) recovers the errors that
/// it raises.
///
/// On a remote object it reads ahead, and further the longer it has been moving forward.
#[derive(Clone)]
pub struct ObjectReader {
    object: Object,
    position: u64,
    /// The most bytes to read ahead. Zero turns reading ahead off.
    max_window: u64,
    window_start: u64,
    window: Vec<u8>,
}

impl Object {
    /// A cursor, for parsers that want `Read` and `Seek`. On a local file it has no buffer.
    pub fn reader(&self) -> ObjectReader {
        ObjectReader::new(self.clone(), false)
    }
}

impl ObjectReader {
    pub(crate) fn new(object: Object, always_buffered: bool) -> Self {
        let max_window = match object.is_remote() {
            true => MAX_REMOTE_WINDOW,
            false if always_buffered => MAX_LOCAL_WINDOW,
            false => 0,
        };
        Self { object, position: 0, max_window, window_start: 0, window: Vec::new() }
    }

    fn ahead(&self) -> &[u8] {
        let skipped = self.position.checked_sub(self.window_start);
        skipped.and_then(|skipped| self.window.get(skipped as usize..)).unwrap_or_default()
    }

    fn fill(&mut self, wanted: u64) -> crate::Result<()> {
        let size = self.object.size();
        let last = self.window.len() as u64;
        let skipped = self.position.checked_sub(self.window_start + last);
        let is_sequential = skipped.is_some_and(|skipped| skipped <= last);
        let len = if is_sequential { last * 2 } else { 0 };
        let len = len.max(wanted).clamp(FIRST_WINDOW, self.max_window);
        // Archives are searched backwards from their end.
        let start = self.position.min(size.saturating_sub(FIRST_WINDOW));
        self.window = self.object.read_range(start..size.min(start.saturating_add(len)))?;
        self.window_start = start;
        Ok(())
    }
}

impl io::Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.object.size().saturating_sub(self.position);
        let mut len = left.min(buffer.len() as u64) as usize;
        if len == 0 {
            return Ok(0);
        } else if self.ahead().is_empty() && len as u64 >= self.max_window {
            self.object.read_at(self.position, &mut buffer[..len]).map_err(io::Error::other)?;
        } else {
            if self.ahead().is_empty() {
                self.fill(len as u64).map_err(io::Error::other)?;
            }
            len = self.ahead().read(buffer)?;
        }
        self.position += len as u64;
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

impl std::fmt::Debug for ObjectReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ObjectReader({}, at {})", self.object, self.position)
    }
}
