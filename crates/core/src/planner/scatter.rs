//! Carries out [`Walk`]s, from many threads into one result.
//!
//! The elements of one chunk interleave with those of others in the result, so the result cannot be
//! split into a slice for each thread. This module holds the `unsafe` code that follows from that.

#![allow(unsafe_code, reason = "threads write interleaved elements of one buffer")]

use std::marker::PhantomData;

use super::ArrayRequest;
use super::walk::{Offsets, Walk};

/// A result that several threads fill at once. Nothing reads it meanwhile.
pub(super) struct SharedResult<'a> {
    start: *mut u8,
    len: usize,
    element_size: usize,
    borrowed: PhantomData<&'a mut [u8]>,
}

// SAFETY: the bytes are borrowed exclusively for `'a`, and are only reached through `scatter`, whose
// callers promise that no two threads write the same ones.
unsafe impl Sync for SharedResult<'_> {}

impl<'a> SharedResult<'a> {
    pub(super) fn new(out: &'a mut [u8], element_size: usize) -> Self {
        Self { start: out.as_mut_ptr(), len: out.len(), element_size, borrowed: PhantomData }
    }

    pub(super) fn element_size(&self) -> usize {
        self.element_size
    }

    /// Copies the elements that `walks` name. `source` begins at their source offset `source_start`.
    ///
    /// # Safety
    /// No other thread may be writing an element that `walks` name. That holds when all walks are
    /// disjoint parts of one request's, since each step of a request has its own place in the result.
    ///
    /// # Panics
    /// If an offset lies outside the source or the result.
    pub(super) unsafe fn scatter(&self, walks: &[Walk], source: &[u8], source_start: usize) {
        let mut from = source_start.wrapping_neg();
        let mut to = 0usize;
        let mut size = self.element_size;
        let mut loops = walks;
        // Innermost walks that are consecutive on both sides just make the element larger.
        while let Some((last, outer)) = loops.split_last()
            && (last.len == 1 || (has_step(&last.from, size) && has_step(&last.to, size)))
        {
            from = from.wrapping_add(last.from.get(0));
            to += last.to.get(0);
            size *= last.len;
            loops = outer;
        }
        let copy = Copy { source, result: self, size };
        // Blocks of a constant size turn each element's copy into one or two moves, with no call.
        match size {
            1 => copy.run::<1, 1>(loops, from, to),
            2 => copy.run::<2, 1>(loops, from, to),
            4 => copy.run::<4, 1>(loops, from, to),
            8 => copy.run::<8, 1>(loops, from, to),
            9..=16 => copy.run::<8, 2>(loops, from, to),
            17..=32 => copy.run::<16, 2>(loops, from, to),
            33..=64 => copy.run::<32, 2>(loops, from, to),
            _ => copy.run::<0, 1>(loops, from, to),
        }
    }
}

fn has_step(offsets: &Offsets, bytes: usize) -> bool {
    matches!(offsets, Offsets::Even { step, .. } if *step == bytes as isize)
}

/// One call of [`SharedResult::scatter`].
struct Copy<'a> {
    source: &'a [u8],
    result: &'a SharedResult<'a>,
    size: usize,
}

impl Copy<'_> {
    /// An element is copied as one block of `BLOCK` bytes, or as two that may overlap: one from its
    /// start and one up to its end. A `BLOCK` of zero stands for the element's size.
    fn run<const BLOCK: usize, const BLOCKS: usize>(&self, walks: &[Walk], from: usize, to: usize) {
        match walks {
            [] => self.element::<BLOCK, BLOCKS>(from, to),
            [
                walk @ Walk {
                    from: Offsets::Even { step: from_step, .. },
                    to: Offsets::Even { step: to_step, .. },
                    ..
                },
            ] => {
                let mut from = from.wrapping_add(walk.from.get(0));
                let mut to = to + walk.to.get(0);
                for _ in 0..walk.len {
                    self.element::<BLOCK, BLOCKS>(from, to);
                    from = from.wrapping_add_signed(*from_step);
                    to = to.wrapping_add_signed(*to_step);
                }
            }
            [walk] => {
                for step in 0..walk.len {
                    self.element::<BLOCK, BLOCKS>(
                        from.wrapping_add(walk.from.get(step)),
                        to + walk.to.get(step),
                    );
                }
            }
            [walk, inner @ ..] => {
                for step in 0..walk.len {
                    let from = from.wrapping_add(walk.from.get(step));
                    self.run::<BLOCK, BLOCKS>(inner, from, to + walk.to.get(step));
                }
            }
        }
    }

    #[inline(always)]
    fn element<const BLOCK: usize, const BLOCKS: usize>(&self, from: usize, to: usize) {
        let block = if BLOCK == 0 { self.size } else { BLOCK };
        self.bytes(from, to, block);
        if BLOCKS == 2 {
            let rest = self.size - block;
            self.bytes(from.wrapping_add(rest), to + rest, block);
        }
    }

    #[inline(always)]
    fn bytes(&self, from: usize, to: usize, size: usize) {
        let bytes = &self.source[from..][..size];
        assert!(to <= self.result.len && size <= self.result.len - to);
        // SAFETY: the target lies within the result, as was just checked. The result is borrowed
        // exclusively, so the source does not overlap it, and the caller of `scatter` has promised
        // that no other thread writes this element.
        unsafe { self.result.start.add(to).copy_from_nonoverlapping(bytes.as_ptr(), size) };
    }
}

impl ArrayRequest {
    /// Copies the elements out of an array in memory, whose `strides` are the bytes between neighbours
    /// on each axis. A stride of zero repeats a value, such as a fill value, along its axis.
    ///
    /// # Panics
    /// If an element lies outside `bytes`.
    pub fn read_memory(&self, bytes: &[u8], strides: &[usize], out: &mut [u8]) {
        let Some(size) = self.element_size(out) else { return };
        // SAFETY: no other thread has this result.
        unsafe { SharedResult::new(out, size).scatter(&self.walks(strides, size), bytes, 0) };
    }
}
