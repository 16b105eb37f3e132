//! Slices as users write them, before they are checked against a shape.

mod text;
mod window;

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use ndarray::{Dimension, SliceInfo, SliceInfoElem};

pub(crate) use self::window::Window;

/// What a [`Slice`] takes along one axis. Negative numbers count from the end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Index {
    /// One position. The result does not have this axis.
    At(i64),
    /// Every `step`th position from `start` up to `stop`, as NumPy's `start:stop:step`. Bounds past
    /// the ends are clipped, and a negative step counts down from `start`.
    Range {
        /// The first position, or `None` for the end at which the step begins.
        start: Option<i64>,
        /// The position before which to stop, or `None` to go on to the other end.
        stop: Option<i64>,
        /// The distance between positions. It must not be zero.
        step: i64,
    },
    /// These positions, in this order and with any repeats, whatever the other axes take.
    List(Vec<i64>),
    /// One coordinate of each of some scattered points. All `Points` of a slice have the same length,
    /// and together they give one axis of the result, in the place of the first.
    Points(Vec<i64>),
    /// The whole of as many axes as the other indices leave.
    Ellipsis,
    /// An axis of length one that only the result has.
    NewAxis,
}

impl Index {
    /// The whole axis.
    pub const ALL: Self = Self::Range { start: None, stop: None, step: 1 };
}

/// An [`Index`] for each of the first axes of an array, or for the rows of a table.
///
/// It comes from [`ndarray::s!`], from a list of indices, or from text in NumPy's syntax.
///
/// ```
/// use sourcebook_core::{Index, Slice, ndarray::s};
///
/// let window: Slice = ":,100:200,5".parse()?;
/// assert_eq!(window, Slice::from(s![.., 100..200, 5]));
///
/// let stations = Slice::from([Index::ALL, Index::List(vec![7, 3, 7])]);
/// assert_eq!(stations.to_string(), ":,[7,3,7]");
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slice(Vec<Index>);

impl Slice {
    /// The indices, as they were given.
    pub fn indices(&self) -> &[Index] {
        &self.0
    }

    /// A range of the first axis.
    pub(crate) fn of_rows(rows: Range<usize>) -> Self {
        Self::from([Index::from(signed(rows.start)..signed(rows.end))])
    }
}

/// A position as an index. No axis is as long as the largest `i64`.
pub(crate) fn signed(position: usize) -> i64 {
    i64::try_from(position).unwrap_or(i64::MAX)
}

impl FromIterator<Index> for Slice {
    fn from_iter<I: IntoIterator<Item = Index>>(indices: I) -> Self {
        Self(indices.into_iter().collect())
    }
}

impl From<Vec<Index>> for Slice {
    fn from(indices: Vec<Index>) -> Self {
        Self(indices)
    }
}

impl<const N: usize> From<[Index; N]> for Slice {
    fn from(indices: [Index; N]) -> Self {
        Self(indices.into())
    }
}

impl From<&Slice> for Slice {
    fn from(slice: &Slice) -> Self {
        slice.clone()
    }
}

/// The slice takes what it would take of an `ndarray` array, except that a range is clipped to its
/// axis where `ndarray` would panic.
impl<T, In, Out> From<SliceInfo<T, In, Out>> for Slice
where
    T: AsRef<[SliceInfoElem]>,
    In: Dimension,
    Out: Dimension,
{
    fn from(info: SliceInfo<T, In, Out>) -> Self {
        let elements: &[SliceInfoElem] = info.as_ref();
        elements.iter().copied().map(Index::from).collect()
    }
}

impl From<SliceInfoElem> for Index {
    fn from(element: SliceInfoElem) -> Self {
        let (start, end, step) = match element {
            SliceInfoElem::Index(position) => return Self::At(position as i64),
            SliceInfoElem::NewAxis => return Self::NewAxis,
            SliceInfoElem::Slice { start, end, step } => (start as i64, end, step as i64),
        };
        let start = Some(start).filter(|start| *start != 0);
        let end = end.map(|end| end as i64);
        if step >= 0 || end == Some(0) {
            return Self::Range { start, stop: end, step: step.saturating_abs() };
        }
        // `ndarray` goes backwards through `start..end`, where NumPy counts down from `start`.
        let before = |bound: i64| bound.saturating_sub(1);
        Self::Range { start: end.map(before), stop: start.map(before), step }
    }
}

impl From<i64> for Index {
    fn from(position: i64) -> Self {
        Self::At(position)
    }
}

impl From<Range<i64>> for Index {
    fn from(range: Range<i64>) -> Self {
        Self::Range { start: Some(range.start), stop: Some(range.end), step: 1 }
    }
}

impl From<RangeFrom<i64>> for Index {
    fn from(range: RangeFrom<i64>) -> Self {
        Self::Range { start: Some(range.start), stop: None, step: 1 }
    }
}

impl From<RangeTo<i64>> for Index {
    fn from(range: RangeTo<i64>) -> Self {
        Self::Range { start: None, stop: Some(range.end), step: 1 }
    }
}

impl From<RangeFull> for Index {
    fn from(_: RangeFull) -> Self {
        Self::ALL
    }
}
