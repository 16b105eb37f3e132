//! Reads ahead while members are small, and jumps from header to header once they are large.

use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::{Object, Progress};

struct Policy {
    /// Enough for a header, a long name or a label, and the next header.
    least: u64,
    most: u64,
    /// Reading through a member of this size costs about as much as another read.
    gap: u64,
}

const LOCAL: Policy = Policy { least: 1536, most: 128 << 10, gap: 2 << 10 };
const REMOTE: Policy = Policy { least: 64 << 10, most: 4 << 20, gap: 2 << 20 };
/// Threads that counted each header would contend for the counter.
const PROGRESS_STEP: u64 = 4 << 20;

pub(super) struct Window<'a> {
    file: &'a Object,
    policy: Policy,
    /// Where the tar ends, which for an inner one is before the file does.
    end: u64,
    buffer: Vec<u8>,
    held: Range<u64>,
    /// Where the bytes that were last asked for end.
    last_asked: u64,
    progress: &'a Progress,
    counted: u64,
}

impl<'a> Window<'a> {
    pub(super) fn new(file: &'a Object, tar: Range<u64>, progress: &'a Progress) -> Self {
        let policy = if file.is_remote() { REMOTE } else { LOCAL };
        let Range { start, end } = tar;
        let (buffer, held) = (Vec::new(), start..start);
        Self { file, policy, end, buffer, held, last_asked: start, progress, counted: start }
    }

    /// The range lies within the tar, and is small.
    pub(super) fn read(&mut self, range: Range<u64>) -> Result<&[u8]> {
        if range.start < self.held.start || range.end > self.held.end {
            let Policy { least, most, gap } = self.policy;
            let is_near = range.start.abs_diff(self.last_asked) <= gap;
            let ahead = if is_near { 4 * (self.held.end - self.held.start) } else { 0 };
            let end = (range.start + ahead.clamp(least, most)).clamp(range.end, self.end);
            let len = (end - range.start) as usize;
            self.buffer.resize(self.buffer.len().max(len), 0);
            self.file.read_at(range.start, &mut self.buffer[..len])?;
            self.held = range.start..end;
            if range.start > self.counted + PROGRESS_STEP {
                self.count_to(range.start);
            }
        }
        self.last_asked = range.end;
        let within = |at: u64| (at - self.held.start) as usize;
        Ok(&self.buffer[within(range.start)..within(range.end)])
    }

    /// Leaves the progress through an inner tar to its own window.
    pub(super) fn pass_over(&mut self, inner: Range<u64>) {
        self.count_to(inner.start);
        self.counted = inner.end;
    }

    fn count_to(&mut self, position: u64) {
        self.progress.advance(position.saturating_sub(self.counted));
        self.counted = position;
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        self.count_to(self.end);
    }
}
