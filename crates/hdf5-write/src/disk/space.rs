//! A set of unused pieces of a file, in which neighbours are joined.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Past this many pieces the smallest are forgotten, so that memory stays bounded.
pub(super) const MAX_PIECES: usize = 8192;
/// How many pieces of sufficient size are tried for a fit.
const TRIES: usize = 4;

#[derive(Default)]
pub(super) struct FreeSpace {
    ends_by_start: BTreeMap<u64, u64>,
    lengths_and_starts: BTreeSet<(u64, u64)>,
}

impl FreeSpace {
    pub(super) fn add(&mut self, Range { mut start, mut end }: Range<u64>) {
        if start == end {
            return;
        }
        start = self.remove_ending_at(start).start;
        end = self.remove(end).end;
        self.ends_by_start.insert(start, end);
        self.lengths_and_starts.insert((end - start, start));
        if self.ends_by_start.len() > MAX_PIECES
            && let Some(&(_, smallest)) = self.lengths_and_starts.first()
        {
            self.remove(smallest);
        }
    }

    /// Takes `len` bytes from a small piece. `place` says where they may start, from an address on.
    pub(super) fn take(&mut self, len: u64, place: impl Fn(u64) -> u64) -> Option<u64> {
        let smallest = self.lengths_and_starts.range((len, 0)..).take(TRIES);
        let mut pieces = smallest.chain(self.lengths_and_starts.last());
        let &(_, start) = pieces.find(|(room, start)| place(*start) + len <= start + room)?;
        let piece = self.remove(start);
        let address = place(start);
        self.add(piece.start..address);
        self.add(address + len..piece.end);
        Some(address)
    }

    pub(super) fn pieces(&self) -> impl Iterator<Item = Range<u64>> {
        self.ends_by_start.iter().map(|(start, end)| *start..*end)
    }

    /// The length of the longest piece.
    pub(super) fn longest(&self) -> u64 {
        self.lengths_and_starts.last().map_or(0, |(len, _)| *len)
    }

    /// The piece that ended there, or else an empty one.
    pub(super) fn remove_ending_at(&mut self, end: u64) -> Range<u64> {
        match self.ends_by_start.range(..end).next_back() {
            Some((&start, &found)) if found == end => self.remove(start),
            _ => end..end,
        }
    }

    /// The piece that started there, or else an empty one.
    pub(super) fn remove(&mut self, start: u64) -> Range<u64> {
        let Some(end) = self.ends_by_start.remove(&start) else { return start..start };
        self.lengths_and_starts.remove(&(end - start, start));
        start..end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_join_and_no_byte_is_given_twice() {
        let mut free = FreeSpace::default();
        [10..20, 30..40, 20..30].into_iter().for_each(|piece| free.add(piece));
        assert_eq!(free.take(31, |at| at), None);
        assert_eq!(free.take(20, |at| at.next_multiple_of(8)), Some(16));
        assert_eq!(free.take(6, |at| at), Some(10));
        assert_eq!(free.take(4, |at| at), Some(36));
        assert_eq!(free.take(1, |at| at), None);
    }
}
