//! A group as a table, whose columns are its datasets.

mod anndata;
mod plain;

use std::collections::HashMap;

use sourcebook_core::{Mapping, Result};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::encoding::Encoding;
use sourcebook_hdf5_read::logical_type::ElementType;
use sourcebook_hdf5_read::tree::Node;

use crate::cell::Cell;
use crate::frame::Frame;
use crate::metadata::Metadata;

/// The key in the metadata of the members that are no columns.
pub(crate) const LEFT_OUT: &str = "left_out";
/// The key in the metadata of the attributes of the columns.
pub(crate) const COLUMN_ATTRIBUTES: &str = "column_attributes";

pub(crate) struct GroupTable {
    pub(crate) frame: Frame,
    /// The members that are no columns, each with the reason.
    pub(crate) left_out: Mapping,
    /// For each column, the attributes that describe its values.
    pub(crate) column_attributes: HashMap<String, Metadata>,
}

/// A group that is being opened.
pub(crate) struct Request<'a> {
    pub(crate) group: &'a Node,
    pub(crate) path: &'a str,
    /// The file and the group, for errors.
    pub(crate) place: &'a str,
    /// The `columns` argument, which decides the length of the table.
    pub(crate) columns: Option<&'a [String]>,
    pub(crate) encoding: Option<Encoding>,
}

impl Request<'_> {
    pub(crate) fn open(&self) -> Result<GroupTable> {
        if anndata::is_data_frame(self.group) { anndata::table(self) } else { plain::table(self) }
    }

    /// Opens the dataset at a path below the group.
    fn dataset(&self, node: &Node, path: &str, encoding: Option<Encoding>) -> Result<Dataset> {
        Dataset::open(node, &format!("{}/{path}", self.place.trim_end_matches('/')), encoding)
    }
}

impl GroupTable {
    fn new(rows: usize) -> Self {
        Self {
            frame: Frame { rows, is_columnar: true, ..Frame::default() },
            left_out: Mapping::new(),
            column_attributes: HashMap::new(),
        }
    }

    /// Adds a dataset to the frame, and gives the cell that is its whole row.
    fn add_dataset(&mut self, dataset: Dataset) -> Cell {
        let shape = dataset.shape.get(1..).unwrap_or_default().to_vec();
        let kind = ElementType { shape, ..dataset.element.clone() };
        self.frame.datasets.push(dataset);
        Cell { dataset: self.frame.datasets.len() - 1, offset: 0, kind }
    }
}
