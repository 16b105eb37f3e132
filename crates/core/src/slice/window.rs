//! A slice that has been checked against a shape.

use std::sync::Arc;

use super::{Index, Slice};
use crate::planner::{ArrayRequest, Positions};
use crate::{Error, ErrorKind, Result};

/// Which elements of an array a slice takes, and the shape in which it gives them.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub(crate) request: ArrayRequest,
    /// The array's axis behind each axis of the result. A new axis has none.
    pub(crate) result_axes: Vec<Option<usize>>,
}

impl Window {
    pub(crate) fn whole(shape: &[usize]) -> Self {
        Self {
            request: ArrayRequest::whole(shape),
            result_axes: (0..shape.len()).map(Some).collect(),
        }
    }

    pub(crate) fn of(slice: &Slice, shape: &[usize]) -> Result<Self> {
        let unnamed_axes = count_unnamed_axes(slice, shape.len())?;
        let mut window = Self {
            request: ArrayRequest::new(Vec::with_capacity(shape.len())),
            result_axes: Vec::with_capacity(shape.len()),
        };
        for index in slice.indices() {
            match index {
                Index::Ellipsis => window.push_whole_axes(shape, unnamed_axes),
                Index::NewAxis => window.result_axes.push(None),
                _ => window.push(index, shape[window.request.axes.len()])?,
            }
        }
        window.push_whole_axes(shape, shape.len() - window.request.axes.len());
        Ok(window)
    }

    /// A slice of a table's rows, which keeps its axis even where it names one row.
    pub(crate) fn of_rows(slice: &Slice, count: usize) -> Result<Self> {
        if slice.indices().contains(&Index::NewAxis) {
            return Err(Error::invalid_argument("a table cannot be given a new axis"));
        }
        let mut window = Self::of(slice, &[count])?;
        window.request.paired.clear();
        window.result_axes = vec![Some(0)];
        Ok(window)
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        let len = |axis: &Option<usize>| axis.map_or(1, |axis| self.request.axes[axis].len());
        self.result_axes.iter().map(len).collect()
    }

    /// Whether each axis of the result is exactly one of the array's, so that it can be sliced again.
    pub(crate) fn is_orthogonal(&self) -> bool {
        self.request.paired.is_empty() && self.result_axes.iter().all(Option::is_some)
    }

    /// A slice of this window's result, as a window on the array. This window must be orthogonal.
    pub(crate) fn then(&self, slice: &Slice) -> Result<Self> {
        let inner = Self::of(slice, &self.shape())?;
        let outer_axis = |axis: &Option<usize>| self.result_axes[(*axis)?];
        let result_axes = inner.result_axes.iter().map(outer_axis).collect();
        Ok(Self { request: self.translate(&inner.request), result_axes })
    }

    /// A request for elements of this window's result, as one for elements of the array. This window
    /// must be orthogonal.
    pub(crate) fn translate(&self, inner: &ArrayRequest) -> ArrayRequest {
        let mut axes = self.request.axes.clone();
        for (axis, chosen) in self.result_axes.iter().flatten().zip(&inner.axes) {
            axes[*axis] = axes[*axis].pick(chosen);
        }
        let paired = inner.paired.iter().filter_map(|axis| self.result_axes[*axis]).collect();
        ArrayRequest { axes, paired, keeps_chunks: inner.keeps_chunks, parts: inner.parts }
    }

    /// Keeps no more than `count` positions on the result's first axis.
    pub(crate) fn limit(&mut self, count: usize) {
        if let Some(&Some(axis)) = self.result_axes.first() {
            let len = self.request.axes[axis].len();
            self.request.narrow(axis, 0..len.min(count));
        }
    }

    fn push_whole_axes(&mut self, shape: &[usize], count: usize) {
        for (axis, len) in shape.iter().enumerate().skip(self.request.axes.len()).take(count) {
            self.request.axes.push(Positions::consecutive(0..*len));
            self.result_axes.push(Some(axis));
        }
    }

    /// Adds the next axis of the array, which has `len` positions.
    fn push(&mut self, index: &Index, len: usize) -> Result<()> {
        let axis = self.request.axes.len();
        let positions = match index {
            Index::At(number) => {
                let start = position(*number, axis, len)?;
                self.request.axes.push(Positions::consecutive(start..start + 1));
                return Ok(());
            }
            Index::Range { start, stop, step } => stepped(*start, *stop, *step, len)?,
            Index::List(numbers) | Index::Points(numbers) => {
                let positions = numbers.iter().map(|number| position(*number, axis, len));
                Positions::List(positions.collect::<Result<Arc<[usize]>>>()?)
            }
            Index::Ellipsis | Index::NewAxis => return Ok(()),
        };
        let is_paired = matches!(index, Index::Points(_));
        match self.request.paired.first().filter(|_| is_paired) {
            None => self.result_axes.push(Some(axis)),
            Some(&first) if self.request.axes[first].len() != positions.len() => {
                return Err(Error::invalid_argument(format!(
                    "the points have {} coordinates on axis {first}, but {} on axis {axis}",
                    self.request.axes[first].len(),
                    positions.len()
                )));
            }
            Some(_) => {}
        }
        self.request.paired.extend(is_paired.then_some(axis));
        self.request.axes.push(positions);
        Ok(())
    }
}

/// How many axes the slice has no index for.
fn count_unnamed_axes(slice: &Slice, axes: usize) -> Result<usize> {
    let count = |kind: &Index| slice.indices().iter().filter(|index| *index == kind).count();
    let ellipses = count(&Index::Ellipsis);
    if ellipses > 1 {
        return Err(Error::new(ErrorKind::OutOfRange, "a slice can have only one '...'"));
    }
    let named = slice.indices().len() - ellipses - count(&Index::NewAxis);
    axes.checked_sub(named).ok_or_else(|| {
        let noun = if axes == 1 { "axis" } else { "axes" };
        let cause =
            format!("too many indices: the slice has {named}, and the data has {axes} {noun}");
        Error::new(ErrorKind::OutOfRange, cause)
    })
}

fn position(number: i64, axis: usize, len: usize) -> Result<usize> {
    let from_start = if number < 0 { number as i128 + len as i128 } else { number.into() };
    usize::try_from(from_start).ok().filter(|position| *position < len).ok_or_else(|| {
        let cause =
            format!("index {number} is out of bounds for axis {axis}, which has length {len}");
        Error::new(ErrorKind::OutOfRange, cause)
    })
}

/// The positions of Python's `range(len)[start:stop:step]`.
fn stepped(start: Option<i64>, stop: Option<i64>, step: i64, len: usize) -> Result<Positions> {
    if step == 0 {
        return Err(Error::invalid_argument("a slice's step cannot be zero"));
    }
    let len = len as i128;
    let step = i128::from(step);
    // Counting down ends before position zero, at -1.
    let lowest = if step < 0 { -1 } else { 0 };
    let highest = len + lowest;
    let clip = |bound: i64| {
        let from_start = i128::from(bound) + if bound < 0 { len } else { 0 };
        from_start.clamp(lowest, highest)
    };
    let start = start.map_or(if step < 0 { highest } else { lowest }, clip);
    let stop = stop.map_or(if step < 0 { lowest } else { highest }, clip);
    let distance = ((stop - start) * step.signum()).max(0);
    let count = (distance + step.abs() - 1) / step.abs();
    Ok(Positions::stepped(start.max(0) as usize, step as isize, count as usize))
}
