//! Tells a walk over a chunk index which of its parts hold a wanted chunk.

use std::ops::Range;

use crate::layout::Chunking;

pub(super) enum Wanted {
    All,
    Some {
        /// The first position of each chunk on every axis, sorted as both B-trees sort their keys.
        origins: Vec<Vec<u64>>,
        /// The number that each has in a fixed or an extensible array, sorted.
        entries: Vec<usize>,
    },
}

impl Wanted {
    /// `numbers` count in today's grid of chunks, in C order.
    pub(super) fn among(chunking: &Chunking, numbers: &[usize]) -> Self {
        let mut origins = Vec::with_capacity(numbers.len());
        let mut entries = Vec::with_capacity(numbers.len());
        for &(mut number) in numbers {
            let mut place = vec![0; chunking.shape.len()];
            for axis in (0..place.len()).rev() {
                let count = chunking.whole[axis].div_ceil(chunking.shape[axis]).max(1);
                place[axis] = number % count;
                number /= count;
            }
            let slowest = chunking.slowest_axis();
            let mut entry = place.get(slowest).copied().unwrap_or(0);
            for axis in (0..place.len()).filter(|axis| *axis != slowest) {
                entry =
                    entry.saturating_mul(chunking.most_chunks(axis)).saturating_add(place[axis]);
            }
            entries.push(entry);
            origins.push(
                place.iter().zip(&chunking.shape).map(|(at, len)| (at * len) as u64).collect(),
            );
        }
        origins.sort_unstable();
        entries.sort_unstable();
        Self::Some { origins, entries }
    }

    /// Whether one lies from one origin up to and including another. `None` is no bound.
    pub(super) fn any_between(&self, low: Option<Vec<u64>>, high: Option<Vec<u64>>) -> bool {
        let Self::Some { origins, .. } = self else { return true };
        let first = low.map_or(0, |low| origins.partition_point(|origin| *origin < low));
        origins.get(first).is_some_and(|origin| high.is_none_or(|high| *origin <= high))
    }

    /// Whether one is among these entries of an array.
    pub(super) fn any_among(&self, range: Range<usize>) -> bool {
        let Self::Some { entries, .. } = self else { return true };
        let first = entries.partition_point(|entry| *entry < range.start);
        entries.get(first).is_some_and(|entry| *entry < range.end)
    }
}
