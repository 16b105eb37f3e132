//! Relates an axis of what is drawn to the source that was opened, so that a plot can label it.

use std::ops::Range;

use sourcebook_core::{Schema, Selection};

/// The indices of the original array or table that lie along one axis of a selection.
#[derive(Clone, Debug)]
pub(crate) struct Indices {
    /// The schema of the source that is read, which may be a slice of the original.
    schema: Schema,
    /// The axis in that schema, and the position on it at which the selection starts.
    axis: usize,
    first: usize,
    pub(crate) len: usize,
}

impl Indices {
    /// The indices along an axis of the selection, which has `len` of them.
    pub(crate) fn new(schema: &Schema, selection: &Selection, axis: usize, len: usize) -> Self {
        let first_row = if axis == 0 { selection.row_range().start } else { 0 };
        let partition = selection.partition_index().and_then(|index| schema.partition(index));
        let (axis, start) = partition.map_or((axis, 0), |partition| {
            // A partition of a stack lacks the axis of the files.
            let axis = axis + partition.origin.len() - partition.shape.len();
            (axis, partition.origin[axis])
        });
        Self { schema: schema.clone(), axis, first: start + first_row, len }
    }

    /// The number of the axis in the source that is read.
    pub(crate) fn axis(&self) -> usize {
        self.axis
    }

    /// The positions that the selection takes on that axis.
    pub(crate) fn positions(&self) -> Range<usize> {
        self.first..self.first + self.len
    }

    /// The original index at a position along the axis, unless only reading would tell.
    pub(crate) fn get(&self, position: usize) -> Option<usize> {
        self.schema.unsliced_position(self.axis, self.first + position).map(|(_, index)| index)
    }

    /// The original index at a position along an axis of an array.
    pub(crate) fn at(&self, position: usize) -> usize {
        self.get(position).unwrap_or(position)
    }

    /// The number of the axis in the original.
    pub(crate) fn original_axis(&self) -> usize {
        self.schema.unsliced_position(self.axis, self.first).map_or(self.axis, |(axis, _)| axis)
    }

    /// The name that the file gives the axis, if any.
    pub(crate) fn dimension(&self) -> Option<&str> {
        self.schema.dims().map(|names| names[self.axis].as_str()).filter(|name| !name.is_empty())
    }

    /// The axis's own name, or else one such as `axis 1`.
    pub(crate) fn name(&self) -> String {
        self.dimension().map_or_else(|| format!("axis {}", self.original_axis()), str::to_owned)
    }
}
