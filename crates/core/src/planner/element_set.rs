//! Sets of an array's elements, which are counted in C order.

use std::ops::Range;
use std::sync::Arc;

use super::Positions;

/// Positions on one axis, in ascending order, as runs of neighbours.
#[derive(Clone, Debug)]
pub struct Runs {
    spacing: Spacing,
    /// The number of positions. The last run may be cut short by it.
    len: usize,
}

#[derive(Clone, Debug)]
enum Spacing {
    Even {
        start: usize,
        stride: usize,
        run_len: usize,
    },
    /// Each run, after the number of positions before it.
    Listed(Arc<[(usize, Range<usize>)]>),
}

impl Runs {
    /// One run.
    pub fn consecutive(range: Range<usize>) -> Self {
        let run_len = range.len().max(1);
        let spacing = Spacing::Even { start: range.start, stride: run_len, run_len };
        Self { spacing, len: range.len() }
    }

    /// Runs that start `stride` apart. `None` if they overlap, or reach past what can be addressed.
    pub fn even(start: usize, stride: usize, run_len: usize, count: usize) -> Option<Self> {
        if count == 0 || run_len == 0 {
            return Some(Self::consecutive(0..0));
        }
        let stride = if count == 1 { run_len } else { stride };
        let end = count.checked_mul(stride)?.checked_add(start)?;
        let spacing = Spacing::Even { start, stride, run_len };
        (stride >= run_len && end <= isize::MAX as usize)
            .then(|| Self { spacing, len: count * run_len })
    }

    /// Any runs. `None` if one is empty, or if they overlap or are out of order.
    pub fn listed(runs: &[Range<usize>]) -> Option<Self> {
        let pairs = || runs.iter().zip(runs.iter().skip(1));
        if runs.iter().any(Range::is_empty) || pairs().any(|(run, next)| run.end > next.start) {
            return None;
        }
        let Some(first) = runs.first() else { return Some(Self::consecutive(0..0)) };
        let stride = runs.get(1).map_or(0, |second| second.start - first.start);
        if pairs().all(|(run, next)| next.start - run.start == stride && next.len() == run.len()) {
            return Self::even(first.start, stride, first.len(), runs.len());
        }
        let mut len = 0;
        let counted = runs.iter().map(|run| {
            len += run.len();
            (len - run.len(), run.clone())
        });
        let spacing = Spacing::Listed(counted.collect());
        Some(Self { spacing, len })
    }

    /// The number of positions.
    pub fn count(&self) -> usize {
        self.len
    }

    /// The position after the last one.
    pub fn end(&self) -> usize {
        self.len.checked_sub(1).map_or(0, |last| self.get(last) + 1)
    }

    /// Only the first `count` positions.
    #[must_use]
    pub fn first(&self, count: usize) -> Self {
        Self { spacing: self.spacing.clone(), len: self.len.min(count) }
    }

    /// The run with this number, if there are that many.
    pub fn run(&self, number: usize) -> Option<Range<usize>> {
        let (before, run) = match self.spacing {
            Spacing::Even { start, stride, run_len } => {
                let before = number.checked_mul(run_len).filter(|before| *before < self.len)?;
                let first = start + number * stride;
                (before, first..first + run_len)
            }
            Spacing::Listed(ref runs) => runs.get(number)?.clone(),
        };
        (before < self.len).then(|| run.start..run.start + run.len().min(self.len - before))
    }

    /// The distance between neighbouring positions, if it is always the same.
    pub fn step(&self) -> Option<usize> {
        match self.spacing {
            Spacing::Even { stride, run_len, .. } if stride == run_len || self.len <= run_len => {
                Some(1)
            }
            Spacing::Even { stride, run_len: 1, .. } => Some(stride),
            _ => None,
        }
    }

    /// How many of the positions are less than this one.
    pub fn count_below(&self, position: usize) -> usize {
        let count = match &self.spacing {
            Spacing::Even { start, stride, run_len } => {
                let distance = position.saturating_sub(*start);
                distance / stride * run_len + (distance % stride).min(*run_len)
            }
            Spacing::Listed(runs) => {
                let started = &runs[..runs.partition_point(|(_, run)| run.start < position)];
                started.last().map_or(0, |(before, run)| before + position.min(run.end) - run.start)
            }
        };
        count.min(self.len)
    }

    fn get(&self, index: usize) -> usize {
        match &self.spacing {
            Spacing::Even { start, stride, run_len } => {
                start + index / run_len * stride + index % run_len
            }
            Spacing::Listed(runs) => {
                let (before, run) = &runs[runs.partition_point(|(before, _)| *before <= index) - 1];
                run.start + index - before
            }
        }
    }

    fn index_of(&self, position: usize) -> Option<usize> {
        let index = self.count_below(position);
        (index < self.len && self.get(index) == position).then_some(index)
    }

    /// The positions at some indices, of which there is at least one.
    pub(super) fn pick(&self, indices: &Positions) -> Positions {
        match self.step() {
            Some(step) => Positions::stepped(self.get(0), step as isize, self.len).pick(indices),
            None => Positions::of_list(indices.iter().map(|index| self.get(index)).collect()),
        }
    }

    /// The positions that `wanted` has too: their indices in it, and in these runs. `None` if there are
    /// none.
    pub(super) fn intersect(&self, wanted: &Positions) -> Option<(Positions, Positions)> {
        if let Some(range) = wanted.as_range() {
            let own = self.count_below(range.start)..self.count_below(range.end);
            let own = Some(Positions::consecutive(own)).filter(|own| own.len() > 0)?;
            return Some((self.pick(&own).relative_to(range.start), own));
        }
        let shared = |(index, position)| Some((index, self.index_of(position)?));
        let (theirs, own): (Vec<_>, Vec<_>) = wanted.iter().enumerate().filter_map(shared).unzip();
        (!own.is_empty()).then(|| (Positions::of_list(theirs), Positions::of_list(own)))
    }
}

/// Elements of an array: every combination of the positions of its factors.
#[derive(Clone, Debug)]
pub struct ElementSet {
    pub(super) factors: Vec<Factor>,
}

/// Positions on one axis, or on several that count as one in C order.
#[derive(Clone, Debug)]
pub(super) struct Factor {
    pub(super) runs: Runs,
    /// The lengths of its axes after the first.
    pub(super) inner: Vec<usize>,
}

impl ElementSet {
    /// Every combination of some positions on each axis.
    pub fn product(axes: impl IntoIterator<Item = Runs>) -> Self {
        Self { factors: axes.into_iter().map(|runs| Factor { runs, inner: Vec::new() }).collect() }
    }

    /// Any elements of an array that has at least one axis, by their numbers in C order.
    pub fn flat(shape: &[usize], runs: Runs) -> Self {
        Self { factors: vec![Factor { runs, inner: shape.iter().skip(1).copied().collect() }] }
    }

    /// The same set in an array with further axes of these lengths, which it takes whole.
    #[must_use]
    pub fn with_axes(mut self, lengths: &[usize]) -> Self {
        let whole = lengths.iter().map(|len| Runs::consecutive(0..*len));
        self.factors.extend(Self::product(whole).factors);
        self
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.factors.iter().map(|factor| factor.runs.len).fold(1, usize::saturating_mul)
    }

    /// The number of positions on each axis, if the set is a product of those.
    pub fn lengths(&self) -> Option<Vec<usize>> {
        self.factors.iter().map(|it| it.inner.is_empty().then_some(it.runs.len)).collect()
    }
}

/// Which element of some factors has these coordinates, if any does.
pub(super) fn index_of(factors: &[Factor], mut coordinates: &[usize]) -> Option<usize> {
    factors.iter().try_fold(0, |index, Factor { runs, inner }| {
        let (first, rest) = coordinates.split_off(..=inner.len())?.split_first()?;
        let position = rest.iter().zip(inner).fold(*first, |flat, (at, len)| flat * len + at);
        Some(index * runs.len + runs.index_of(position)?)
    })
}

/// Appends the coordinates of an element of some factors to a list for each of their axes.
pub(super) fn push_coordinates(factors: &[Factor], mut index: usize, lists: &mut [Vec<usize>]) {
    let mut lists = lists.iter_mut().rev();
    for Factor { runs, inner } in factors.iter().rev() {
        let mut position = runs.get(index % runs.len);
        index /= runs.len;
        for (len, list) in inner.iter().rev().chain([&usize::MAX]).zip(&mut lists) {
            list.push(position % len);
            position /= len;
        }
    }
}
