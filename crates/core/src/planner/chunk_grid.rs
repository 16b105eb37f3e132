//! Which chunks of a regular grid a request touches, and what it takes from each.
//!
//! Each dimension of the request is divided among the chunks along it. The touched chunks are then all
//! combinations of one such share from each dimension, so they are counted and never listed.

use std::borrow::Cow;

use super::walk::Walk;
use super::{ArrayRequest, Positions};

/// A stepped dimension with more shares than this works each one out when it is needed.
const MAX_STORED_SHARES: usize = 1 << 16;

/// The steps of one dimension that lie in one chunk.
#[derive(Clone)]
struct Share {
    /// What this dimension adds to the chunk's number.
    number: usize,
    walk: Walk,
    /// Whether it takes all of the chunk that lies within the array, along this dimension.
    is_whole: bool,
}

/// One axis of the grid.
#[derive(Clone, Copy)]
struct GridAxis {
    len: usize,
    chunk_len: usize,
    /// The difference between the numbers of neighbouring chunks.
    number_stride: usize,
    /// The bytes between neighbouring elements of a decoded chunk.
    byte_stride: usize,
}

impl GridAxis {
    /// How many positions of the chunk that holds `position` lie within the array.
    fn extent_at(&self, position: usize) -> usize {
        self.chunk_len.min(self.len - (position - position % self.chunk_len))
    }
}

pub(super) struct TouchedChunks {
    dimensions: Vec<Shares>,
}

/// The shares of one dimension.
enum Shares {
    Stored(Vec<Share>),
    OnDemand(SteppedShares),
}

impl Shares {
    fn len(&self) -> usize {
        match self {
            Self::Stored(all) => all.len(),
            Self::OnDemand(stepped) => stepped.len,
        }
    }

    fn get(&self, index: usize) -> Cow<'_, Share> {
        match self {
            Self::Stored(all) => Cow::Borrowed(&all[index]),
            Self::OnDemand(stepped) => Cow::Owned(stepped.get(index)),
        }
    }

    fn count_whole(&self) -> usize {
        let whole = |index: usize| usize::from(self.get(index).is_whole);
        match self {
            Self::Stored(all) => (0..all.len()).map(whole).sum(),
            // Those between the first and the last are all whole, or none of them is.
            Self::OnDemand(SteppedShares { len, .. }) => {
                whole(0) + (len - 2) * whole(1) + whole(len - 1)
            }
        }
    }
}

impl TouchedChunks {
    /// The request must not be empty.
    pub(super) fn new(
        request: &ArrayRequest,
        shape: &[usize],
        chunk_shape: &[usize],
        size: usize,
    ) -> Self {
        let mut grid = Vec::with_capacity(shape.len());
        let mut number_stride = 1;
        let mut byte_stride = size;
        for (&len, &chunk_len) in shape.iter().zip(chunk_shape).rev() {
            grid.push(GridAxis { len, chunk_len, number_stride, byte_stride });
            number_stride *= len.div_ceil(chunk_len);
            byte_stride *= chunk_len;
        }
        grid.reverse();
        let shares = |(axis, result_stride): (usize, usize)| match &request.axes[axis] {
            Positions::List(_) => {
                Shares::Stored(listed_shares(request, axis, &grid, result_stride))
            }
            stepped => match SteppedShares::new(stepped.clone(), grid[axis], result_stride) {
                many if many.len > MAX_STORED_SHARES => Shares::OnDemand(many),
                few => Shares::Stored((0..few.len).map(|index| few.get(index)).collect()),
            },
        };
        Self { dimensions: request.result_strides(size).map(shares).collect() }
    }

    pub(super) fn count(&self) -> usize {
        self.dimensions.iter().map(Shares::len).product()
    }

    /// How many of them hold elements that the request does not take.
    pub(super) fn count_partial(&self) -> usize {
        self.count() - self.dimensions.iter().map(Shares::count_whole).product::<usize>()
    }

    /// The place in the grid, counted in C order, of the touched chunk at `index`.
    pub(super) fn number(&self, index: usize) -> usize {
        self.shares_from_last(index).map(|share| share.number).sum()
    }

    pub(super) fn is_whole(&self, index: usize) -> bool {
        self.shares_from_last(index).all(|share| share.is_whole)
    }

    /// How many elements the request takes from the chunk.
    pub(super) fn count_elements(&self, index: usize) -> usize {
        self.shares_from_last(index).map(|share| share.walk.len).product()
    }

    /// The copy out of the decoded chunk. Those of different chunks are disjoint.
    pub(super) fn walks(&self, index: usize) -> Vec<Walk> {
        let mut walks =
            Vec::from_iter(self.shares_from_last(index).map(|share| share.walk.clone()));
        walks.reverse();
        walks
    }

    fn shares_from_last(&self, mut index: usize) -> impl Iterator<Item = Cow<'_, Share>> {
        self.dimensions.iter().rev().map(move |shares| {
            let share = shares.get(index % shares.len());
            index /= shares.len();
            share
        })
    }
}

/// The shares of evenly spaced positions, in the order of the result.
struct SteppedShares {
    positions: Positions,
    axis: GridAxis,
    result_stride: usize,
    len: usize,
}

impl SteppedShares {
    fn new(positions: Positions, axis: GridAxis, result_stride: usize) -> Self {
        let chunk_at = |index: usize| positions.get(index) / axis.chunk_len;
        let crossed = chunk_at(0).abs_diff(chunk_at(positions.len() - 1)) + 1;
        Self { len: crossed.min(positions.len()), positions, axis, result_stride }
    }

    fn get(&self, number: usize) -> Share {
        let Self { positions, axis, .. } = self;
        let index = self.first_index(number);
        let chunk = positions.get(index) / axis.chunk_len;
        let origin = chunk * axis.chunk_len;
        let indices = index..positions.run_end(index, &(origin..origin + axis.extent_at(origin)));
        Share {
            number: chunk * axis.number_stride,
            is_whole: indices.len() == axis.extent_at(origin),
            walk: Walk::even(positions, indices, origin, axis.byte_stride, self.result_stride),
        }
    }

    /// The index of a share's first position. Either each position has a chunk of its own, or the
    /// steps are so short that no chunk is skipped.
    fn first_index(&self, number: usize) -> usize {
        if number == 0 || self.len == self.positions.len() {
            return number;
        }
        let first = self.positions.get(0);
        let second = self.positions.get(1);
        let chunk_len = self.axis.chunk_len;
        let behind =
            if second > first { first % chunk_len } else { chunk_len - 1 - first % chunk_len };
        (number * chunk_len - behind).div_ceil(first.abs_diff(second))
    }
}

/// The shares of the dimension that `leader` leads, which has a list of positions or of points.
fn listed_shares(
    request: &ArrayRequest,
    leader: usize,
    grid: &[GridAxis],
    result_stride: usize,
) -> Vec<Share> {
    let coordinates = |index: usize| {
        let members = request.members(&leader).iter();
        members.map(move |member| (&grid[*member], request.axes[*member].get(index)))
    };
    // Each step as its chunk's number, its offset within the chunk, and its index.
    let place = |index: usize| {
        let number = coordinates(index).map(|(axis, at)| at / axis.chunk_len * axis.number_stride);
        let offset = coordinates(index).map(|(axis, at)| at % axis.chunk_len * axis.byte_stride);
        (number.sum::<usize>(), offset.sum::<usize>(), index)
    };
    let mut steps = Vec::from_iter((0..request.axes[leader].len()).map(place));
    steps.sort_unstable();

    let all = Walk::listed(steps.iter().map(|(_, offset, index)| (*offset, index * result_stride)));
    let mut start = 0;
    let share = |steps: &[(usize, usize, usize)]| {
        let (number, _, index) = steps[0];
        let extent: usize = coordinates(index).map(|(axis, at)| axis.extent_at(at)).product();
        let distinct = steps.chunk_by(|step, next| step.1 == next.1).count();
        let walk = all.part(start..start + steps.len());
        start += steps.len();
        Share { number, walk, is_whole: distinct == extent }
    };
    steps.chunk_by(|step, next| step.0 == next.0).map(share).collect()
}
