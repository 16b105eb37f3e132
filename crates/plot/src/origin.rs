//! Where the data that is drawn lies in its source.

use sourcebook_core::{Schema, Selection};

use crate::indices::Indices;

/// The source's indices along each axis of what is drawn.
pub(crate) struct Origin {
    axes: Vec<Indices>,
}

impl Origin {
    /// The place of the selection's partition, or of the whole source.
    pub(crate) fn new(schema: &Schema, selection: &Selection) -> Self {
        let partition = selection.partition_index().and_then(|index| schema.partition(index));
        let shape = schema.shape().unwrap_or_default();
        let (starts, lens) = match partition {
            Some(partition) => (partition.origin, partition.shape),
            None => (vec![0; shape.len()], shape.to_vec()),
        };
        // A partition of a stack lacks the axis of the files.
        let axes = (starts.len() - lens.len()..).zip(lens);
        let axes = axes.map(|(axis, len)| Indices::consecutive(Some(axis), starts[axis], len));
        Self { axes: axes.collect() }
    }

    /// The indices along an axis, of which the selection has `len`.
    pub(crate) fn indices(&self, selection: &Selection, axis: usize, len: usize) -> Indices {
        let first = if axis == 0 { selection.row_range().start } else { 0 };
        self.axes[axis].stepped(first, 1, len)
    }

    pub(crate) fn axis_name(&self, indices: &Indices) -> String {
        indices.axis.map_or("position".to_owned(), |axis| format!("axis {axis}"))
    }
}
