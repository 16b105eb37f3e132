//! The place of a column within the rows of a dataset.

use std::ops::Range;

use sourcebook_hdf5_read::logical_type::ElementType;

/// Where a column lies in the rows of a dataset.
#[derive(Clone)]
pub(crate) struct Cell {
    pub(crate) dataset: usize,
    pub(crate) offset: usize,
    pub(crate) kind: ElementType,
}

impl Cell {
    pub(crate) fn span(&self) -> Range<usize> {
        self.offset..self.offset + self.kind.size().unwrap_or_default()
    }
}
