use std::collections::{HashMap, HashSet};
use std::ops::{Bound, Range, RangeBounds};

use crate::slice::signed;
use crate::{Error, Index, Result, Slice};

/// Which part of a source to read.
///
/// Its parts apply in this order, whatever the order of the calls: the partition, the range of rows,
/// the slice, the condition and the limit.
///
/// ```
/// use sourcebook_core::Selection;
///
/// let selection = Selection::all().rows(100..200).columns(["time", "level"]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub(crate) partition: Option<usize>,
    pub(crate) rows: Option<Range<usize>>,
    pub(crate) slice: Option<Slice>,
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) condition: Option<String>,
    pub(crate) limit: Option<usize>,
}

impl Selection {
    /// Everything.
    pub fn all() -> Self {
        Self::default()
    }

    /// Only this partition. Rows are then counted within it.
    #[must_use]
    pub fn partition(self, index: usize) -> Self {
        Self { partition: Some(index), ..self }
    }

    /// Only this range of the first axis. As in Python, what lies past the end is left out.
    #[must_use]
    pub fn rows(self, rows: impl RangeBounds<usize>) -> Self {
        let start = match rows.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match rows.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => usize::MAX,
        };
        Self { rows: Some(start..end.max(start)), ..self }
    }

    /// Only what a slice takes: a position, a range with a step, or a list on each axis of an array.
    /// A table has one axis, and a single position on it gives a table of one row.
    ///
    /// ```
    /// use sourcebook_core::{Selection, ndarray::s};
    ///
    /// let window = Selection::all().slice(s![.., 10..20;2, 5]);
    /// ```
    #[must_use]
    pub fn slice(self, slice: impl Into<Slice>) -> Self {
        Self { slice: Some(slice.into()), ..self }
    }

    /// Only these rows, in this order and with any repeats. It is a [`slice`](Self::slice), and
    /// replaces any other.
    #[must_use]
    pub fn take(self, rows: impl IntoIterator<Item = usize>) -> Self {
        self.slice([Index::List(rows.into_iter().map(signed).collect())])
    }

    /// Only these columns of a table, or fields of a record array, in this order.
    #[must_use]
    pub fn columns<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Only the rows of a table that meet a condition, among those that [`rows`](Self::rows) selects.
    /// The condition may name any column, selected or not.
    ///
    /// ```
    /// # use sourcebook_core::Selection;
    /// let selection = Selection::all().filter("(abs(level) > 2.5) & (site in ['a', 'b'])");
    /// ```
    #[must_use]
    pub fn filter(self, condition: impl Into<String>) -> Self {
        Self { condition: Some(condition.into()), ..self }
    }

    /// Only the first `count` rows of what is selected. Reading stops once they are found.
    #[must_use]
    pub fn limit(self, count: usize) -> Self {
        Self { limit: Some(count), ..self }
    }

    /// The rows among `count` that have to be read.
    pub(crate) fn rows_within(&self, count: usize) -> Range<usize> {
        let rows =
            self.rows.as_ref().map_or(0..count, |rows| rows.start.min(count)..rows.end.min(count));
        let limit = if self.slice.is_none() { self.read_limit() } else { usize::MAX };
        rows.start..rows.start + rows.len().min(limit)
    }

    /// The most rows to read. With a condition, only reading tells.
    pub(crate) fn read_limit(&self) -> usize {
        self.limit.filter(|_| self.condition.is_none()).unwrap_or(usize::MAX)
    }
}

/// For code that builds one selection from another.
impl Selection {
    /// The chosen partition, if there is one.
    pub fn partition_index(&self) -> Option<usize> {
        self.partition
    }

    /// The chosen rows, which may reach past the end.
    pub fn row_range(&self) -> Range<usize> {
        self.rows_within(usize::MAX)
    }

    /// Whether a slice or a list of rows was given.
    pub fn is_sliced(&self) -> bool {
        self.slice.is_some()
    }

    /// The chosen columns, if any were named.
    pub fn column_names(&self) -> Option<&[String]> {
        self.columns.as_deref()
    }

    /// Whether the rows must meet a condition.
    pub fn is_filtered(&self) -> bool {
        self.condition.is_some()
    }

    /// The same rows, with every column.
    #[must_use]
    pub fn all_columns(self) -> Self {
        Self { columns: None, ..self }
    }
}

/// The position of each name among `all`. An unknown or repeated name is an error.
///
/// # Errors
///
/// [`UnknownName`](crate::ErrorKind::UnknownName) if a name is not among `all`, and
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if it is given twice.
pub fn column_positions(names: &[String], all: &[&str]) -> Result<Vec<usize>> {
    let positions: HashMap<&str, usize> = all.iter().copied().zip(0..all.len()).rev().collect();
    let mut seen = HashSet::new();
    let position = |name: &String| match positions.get(name.as_str()) {
        Some(&at) if seen.insert(at) => Ok(at),
        Some(_) => Err(Error::invalid_argument(format!("the column '{name}' is selected twice"))),
        None => Err(Error::unknown_name("column", name, all)),
    };
    names.iter().map(position).collect()
}
