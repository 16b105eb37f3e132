//! The unused pieces of a file. They are known only while it is open.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Past this many pieces the smallest are forgotten, so that memory stays bounded.
const MAX_PIECES: usize = 1024;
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
        let before = self.ends_by_start.range(..start).next_back();
        if let Some((&earlier, _)) = before.filter(|(_, end)| **end == start) {
            start = self.remove(earlier).start;
        }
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
        let mut pieces = self.lengths_and_starts.range((len, 0)..).take(TRIES);
        let &(_, start) = pieces.find(|(room, start)| place(*start) + len <= start + room)?;
        let piece = self.remove(start);
        let address = place(start);
        self.add(piece.start..address);
        self.add(address + len..piece.end);
        Some(address)
    }

    /// The piece that started there, or else an empty one.
    fn remove(&mut self, start: u64) -> Range<u64> {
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
