//! Reads ahead while members are small, and jumps from header to header once they are large.

use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::{Burst, Object};

struct Policy {
    least: u64,
    most: u64,
    /// Reading through a member of this size costs about as much as another read.
    gap: u64,
}

const LOCAL: Policy = Policy { least: 512, most: 128 << 10, gap: 3 << 10 };
const REMOTE: Policy = Policy { least: 64 << 10, most: 4 << 20, gap: 2 << 20 };

pub(super) struct Window {
    reads: Burst,
    policy: Policy,
    /// Where the tar ends, which for an inner one is before the file does.
    end: u64,
    buffer: Vec<u8>,
    held: Range<u64>,
    /// What has been asked for since the last jump.
    asked: Range<u64>,
}

impl Window {
    pub(super) fn new(file: &Object, end: u64) -> Self {
        let policy = if file.is_remote() { REMOTE } else { LOCAL };
        Self { reads: Burst::new(file), policy, end, buffer: Vec::new(), held: 0..0, asked: 0..0 }
    }

    /// The range lies within the tar, and is small.
    pub(super) fn read(&mut self, range: Range<u64>) -> Result<&[u8]> {
        let Policy { least, most, gap } = self.policy;
        let run = self.asked.end - self.asked.start;
        let is_near = range.start.checked_sub(self.asked.end).is_some_and(|skip| skip <= gap);
        self.asked = if is_near { self.asked.start } else { range.start }..range.end;
        if range.start < self.held.start || range.end > self.held.end {
            // After a jump, likely as much is needed as after the last: a long name, or a label.
            let ahead = if is_near { 2 * run } else { run.min(gap) };
            let end = (range.start + ahead.clamp(least, most)).clamp(range.end, self.end);
            let len = (end - range.start) as usize;
            self.buffer.resize(self.buffer.len().max(len), 0);
            self.reads.read_at(range.start, &mut self.buffer[..len])?;
            self.held = range.start..end;
        }
        let within = |at: u64| (at - self.held.start) as usize;
        Ok(&self.buffer[within(range.start)..within(range.end)])
    }

    /// Fails if the file has changed meanwhile.
    pub(super) fn finish(mut self) -> Result<()> {
        Ok(self.reads.finish()?)
    }
}
