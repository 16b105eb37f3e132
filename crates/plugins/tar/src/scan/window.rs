//! Reads ahead while members are small, and jumps from header to header once they are large.

use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::{Burst, Object};

struct ReadAhead {
    min_bytes: u64,
    max_bytes: u64,
    /// Reading through a member of this size costs about as much as another read.
    gap: u64,
}

const LOCAL: ReadAhead = ReadAhead { min_bytes: 512, max_bytes: 128 << 10, gap: 3 << 10 };
const REMOTE: ReadAhead = ReadAhead { min_bytes: 64 << 10, max_bytes: 4 << 20, gap: 2 << 20 };

pub(super) struct Window {
    reads: Burst,
    read_ahead: ReadAhead,
    /// The offset at which the tar ends. An inner tar ends before the file does.
    end: u64,
    buffer: Vec<u8>,
    buffered: Range<u64>,
    /// The range that the reads since the last jump span.
    asked: Range<u64>,
}

impl Window {
    pub(super) fn new(file: &Object, end: u64) -> Self {
        let read_ahead = if file.is_remote() { REMOTE } else { LOCAL };
        Self {
            reads: Burst::new(file),
            read_ahead,
            end,
            buffer: Vec::new(),
            buffered: 0..0,
            asked: 0..0,
        }
    }

    /// Returns the bytes of a small range, which must lie within the tar.
    pub(super) fn read(&mut self, range: Range<u64>) -> Result<&[u8]> {
        let ReadAhead { min_bytes, max_bytes, gap } = self.read_ahead;
        let run = self.asked.end - self.asked.start;
        let is_near = range.start.checked_sub(self.asked.end).is_some_and(|skip| skip <= gap);
        self.asked = if is_near { self.asked.start } else { range.start }..range.end;
        if range.start < self.buffered.start || range.end > self.buffered.end {
            // While reads are close together, the read-ahead doubles. After a jump we fetch as much
            // as was used after the previous one, which covers a long name or a label.
            let ahead = if is_near { 2 * run } else { run.min(gap) };
            let end = (range.start + ahead.clamp(min_bytes, max_bytes)).clamp(range.end, self.end);
            let len = (end - range.start) as usize;
            self.buffer.resize(self.buffer.len().max(len), 0);
            self.reads.read_at(range.start, &mut self.buffer[..len])?;
            self.buffered = range.start..end;
        }
        let in_buffer = |at: u64| (at - self.buffered.start) as usize;
        Ok(&self.buffer[in_buffer(range.start)..in_buffer(range.end)])
    }

    /// Fails if the file has changed meanwhile.
    pub(super) fn finish(mut self) -> Result<()> {
        Ok(self.reads.finish()?)
    }
}
