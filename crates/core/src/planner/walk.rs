//! Copies as nested loops. Each loop adds one offset to the place in the source, and one to the place
//! in the result.

use std::ops::Range;
use std::sync::Arc;

use super::{ArrayRequest, Positions};

/// A sequence of offsets in bytes.
#[derive(Clone, Debug)]
pub(super) enum Offsets {
    Even {
        first: usize,
        step: isize,
    },
    /// Those of `all` from the index `skipped` on.
    Listed {
        all: Arc<[usize]>,
        skipped: usize,
    },
}

impl Offsets {
    /// The same offset of zero, however many are asked for.
    pub(super) const ZERO: Self = Self::Even { first: 0, step: 0 };

    #[inline]
    pub(super) fn get(&self, index: usize) -> usize {
        match self {
            Self::Even { first, step } => first.wrapping_add_signed(step * index as isize),
            Self::Listed { all, skipped } => all[skipped + index],
        }
    }

    fn skip(&self, count: usize) -> Self {
        match self {
            Self::Even { step, .. } => Self::Even { first: self.get(count), step: *step },
            Self::Listed { all, skipped } => {
                Self::Listed { all: all.clone(), skipped: skipped + count }
            }
        }
    }
}

/// One loop of a copy, which covers one dimension of the result. Its source offsets never decrease.
#[derive(Clone, Debug)]
pub(super) struct Walk {
    pub(super) len: usize,
    pub(super) from: Offsets,
    pub(super) to: Offsets,
}

impl Walk {
    /// The walk over some indices of evenly spaced positions. `origin` is the position that lies at
    /// source offset zero, and each stride is the bytes between neighbours on its side.
    pub(super) fn even(
        positions: &Positions,
        indices: Range<usize>,
        origin: usize,
        source_stride: usize,
        result_stride: usize,
    ) -> Self {
        let start = positions.get(indices.start);
        let second = positions.get((indices.start + 1).min(indices.end - 1));
        let is_reversed = second < start;
        let first_index = if is_reversed { indices.end - 1 } else { indices.start };
        let from = Offsets::Even {
            first: (positions.get(first_index) - origin) * source_stride,
            step: (start.abs_diff(second) * source_stride) as isize,
        };
        let step = if is_reversed { -(result_stride as isize) } else { result_stride as isize };
        Self {
            len: indices.len(),
            from,
            to: Offsets::Even { first: first_index * result_stride, step },
        }
    }

    /// The walk over pairs of a source offset and a result offset, which are in order.
    pub(super) fn listed(pairs: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let from: Arc<[usize]> = pairs.clone().map(|(from, _)| from).collect();
        let to = pairs.map(|(_, to)| to).collect();
        Self {
            len: from.len(),
            from: Offsets::Listed { all: from, skipped: 0 },
            to: Offsets::Listed { all: to, skipped: 0 },
        }
    }

    pub(super) fn part(&self, steps: Range<usize>) -> Self {
        Self { len: steps.len(), from: self.from.skip(steps.start), to: self.to.skip(steps.start) }
    }

    /// The distance from its first source offset to its last.
    pub(super) fn reach(&self) -> usize {
        self.from.get(self.len - 1) - self.from.get(0)
    }
}

/// The source bytes that a copy of elements of `size` bytes lies within.
pub(super) fn source_span(walks: &[Walk], size: usize) -> Range<usize> {
    let start: usize = walks.iter().map(|walk| walk.from.get(0)).sum();
    start..start + walks.iter().map(Walk::reach).sum::<usize>() + size
}

/// The same copy with only some steps of the walk at `index`.
pub(super) fn with_part(walks: &[Walk], index: usize, steps: Range<usize>) -> Vec<Walk> {
    let mut part = walks.to_vec();
    part[index] = walks[index].part(steps);
    part
}

impl ArrayRequest {
    /// The copy of the whole request, which must not be empty, out of an array with these strides.
    pub(super) fn walks(&self, strides: &[usize], size: usize) -> Vec<Walk> {
        let walk = |(axis, result_stride): (usize, usize)| {
            let positions = &self.axes[axis];
            let indices = 0..positions.len();
            if let Positions::Stepped { .. } = positions {
                return Walk::even(positions, indices, 0, strides[axis], result_stride);
            }
            let offset = |index| {
                let members = self.members(&axis).iter();
                members.map(|member| self.axes[*member].get(index) * strides[*member]).sum()
            };
            let mut pairs =
                Vec::from_iter(indices.map(|index| (offset(index), index * result_stride)));
            pairs.sort_unstable();
            Walk::listed(pairs.iter().copied())
        };
        self.result_strides(size).map(walk).collect()
    }
}
