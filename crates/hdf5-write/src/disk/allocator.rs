//! Decides where in the file things go.
//!
//! The uncompressed copy of a chunk is only needed until the chunk is compressed. Among lasting data it
//! would leave a hole many times the size of what replaces it. So such copies go to a *scratch area* at
//! the end of the file, and lasting data fills the gap before it:
//!
//! ```text
//! | lasting data, with free pieces | gap | scratch area | reserved |
//! ```
//!
//! The session compresses the chunks before the gap runs out, and the area is then gone without a trace.
//! If it cannot, the area becomes lasting data, and the gap becomes a free piece.

use std::ops::Range;

use super::space::FreeSpace;

/// The room that a call may need for headers and trees, besides its values.
const STRUCTURE_BYTES: u64 = 256 << 10;
/// The most that a gap is widened by for the sake of large calls.
const MAX_GAP_FOR_CALLS: u64 = 8 << 20;
/// Smaller pieces that alignment skips are not worth remembering.
const MIN_SKIPPED_BYTES: u64 = 64;

pub(super) struct Allocator {
    /// From here on the file is unused.
    end: u64,
    free: FreeSpace,
    scratch: Option<Scratch>,
    /// The largest chunk that may be in the scratch area. The gap must have room to compress it into.
    largest_chunk: u64,
    /// How much lasting data the next gap should take. It grows with the cost of clearing the area.
    wanted_gap: u64,
}

struct Scratch {
    /// The area starts where this ends.
    gap: Range<u64>,
    free: FreeSpace,
}

impl Allocator {
    pub(super) fn new(end: u64) -> Self {
        Self { end, free: FreeSpace::default(), scratch: None, largest_chunk: 0, wanted_gap: 0 }
    }

    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn end_of_lasting_data(&self) -> u64 {
        self.scratch.as_ref().map_or(self.end, |scratch| scratch.gap.start)
    }

    pub(super) fn has_scratch(&self) -> bool {
        self.scratch.is_some()
    }

    pub(super) fn free(&self) -> &FreeSpace {
        &self.free
    }

    /// Lasting space that needs no longer file. `place` says where it may start, from an address on.
    pub(super) fn take(&mut self, len: u64, place: impl Fn(u64) -> u64) -> Option<u64> {
        if let Some(address) = self.free.take(len, &place) {
            return Some(address);
        }
        let gap = &mut self.scratch.as_mut()?.gap;
        let skipped = gap.start..place(gap.start);
        let address = skipped.end;
        if address + len > gap.end {
            self.give_up_scratch();
            return self.free.take(len, &place);
        }
        gap.start = address + len;
        self.skip(skipped);
        Some(address)
    }

    /// Adds lasting space past the end, after [`Allocator::take`] has found none.
    pub(super) fn extend(&mut self, piece: Range<u64>) {
        self.skip(self.end..piece.start);
        self.end = piece.end;
    }

    fn skip(&mut self, piece: Range<u64>) {
        if piece.end - piece.start >= MIN_SKIPPED_BYTES {
            self.free.add(piece);
        }
    }

    /// Scratch space that needs no longer file.
    pub(super) fn take_scratch(&mut self, len: u64) -> Option<u64> {
        self.scratch.as_mut()?.free.take(len, |address| address.next_multiple_of(8))
    }

    /// Where [`Allocator::extend_scratch`] should add space.
    pub(super) fn next_scratch(&self) -> u64 {
        let gap = if self.has_scratch() { 0 } else { 2 * self.margin() + self.wanted_gap };
        (self.end + gap).next_multiple_of(8)
    }

    pub(super) fn extend_scratch(&mut self, piece: Range<u64>) {
        let skipped = self.end..piece.start;
        match &mut self.scratch {
            Some(scratch) => scratch.free.add(skipped),
            None => self.scratch = Some(Scratch { gap: skipped, free: FreeSpace::default() }),
        }
        self.end = piece.end;
    }

    pub(super) fn expect_chunks_of(&mut self, bytes: u64) {
        self.largest_chunk = self.largest_chunk.max(bytes);
    }

    /// Whether the scratch area must be cleared before so much lasting data is added.
    pub(super) fn lacks_room_for(&mut self, bytes: u64) -> bool {
        let Some(Scratch { gap, .. }) = &self.scratch else { return false };
        if bytes.saturating_add(self.margin()) <= gap.end - gap.start {
            return false;
        }
        self.wanted_gap = bytes.saturating_mul(2).min(MAX_GAP_FOR_CALLS).max(self.end - gap.end);
        true
    }

    fn margin(&self) -> u64 {
        self.largest_chunk + STRUCTURE_BYTES
    }

    /// Makes whatever is in the scratch area lasting data.
    pub(super) fn give_up_scratch(&mut self) {
        if let Some(Scratch { gap, free }) = self.scratch.take() {
            free.pieces().chain([gap]).for_each(|piece| self.release(piece));
        }
    }

    /// Takes back space that neither the file nor a reader refers to.
    pub(super) fn release(&mut self, piece: Range<u64>) {
        let Some(scratch) = &mut self.scratch else {
            self.free.add(piece);
            self.end = self.free.remove_ending_at(self.end).start;
            return;
        };
        // A piece that was joined from two may lie on both sides of a gap that is used up.
        let border = scratch.gap.end.clamp(piece.start, piece.end);
        self.free.add(piece.start..border);
        scratch.free.add(border..piece.end);
        scratch.gap.start = self.free.remove_ending_at(scratch.gap.start).start;
        scratch.gap.end = scratch.free.remove(scratch.gap.end).end;
        if scratch.gap.end == self.end {
            self.end = scratch.gap.start;
            self.scratch = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_scratch() -> (Allocator, Range<u64>) {
        let mut allocator = Allocator::new(100);
        let start = allocator.next_scratch();
        allocator.extend_scratch(start..start + 1000);
        (allocator, start..start + 1000)
    }

    #[test]
    fn a_scratch_area_that_is_cleared_leaves_no_hole() {
        let (mut allocator, chunk) = with_scratch();
        assert_eq!(allocator.take(30, |at| at), Some(100));
        allocator.release(chunk);
        assert_eq!((allocator.end(), allocator.has_scratch()), (130, false));
    }

    #[test]
    fn data_that_passes_the_scratch_area_leaves_the_gap_free() {
        let (mut allocator, chunk) = with_scratch();
        assert!(allocator.lacks_room_for(chunk.start));
        assert_eq!(allocator.take(chunk.start, |at| at), None);
        assert_eq!((allocator.end(), allocator.take(30, |at| at)), (chunk.end, Some(100)));
    }
}
