//! pandas' stores: a group whose nodes and pickled attributes make one frame.
//!
//! The index becomes the first columns. What Arrow cannot say, such as which those are, travels as
//! hints in the columns' metadata, from which the Python package builds the frame.

mod conversion;
mod fixed;
mod store;
mod table;
mod time;

use std::sync::Arc;

use sourcebook_core::arrow_array::ArrayRef;
use sourcebook_core::{Error, Result};
use sourcebook_hdf5_read::encoding::Encoding;
use sourcebook_hdf5_read::logical_type::LogicalType;
use sourcebook_hdf5_read::tree::Node;

use self::conversion::Conversion;
use self::store::Store;
use crate::frame::Frame;

/// pandas spreads a frame over several nodes, so a store counts as one.
pub(crate) fn is_pandas_store(node: &Node) -> bool {
    node.header.is_group() && node.has_attribute("pandas_type") && node.pytables_class().is_some()
}

/// Whether a node is a group other than a pandas store.
pub(crate) fn is_catalog(node: &Node) -> bool {
    node.header.is_group() && !is_pandas_store(node)
}

/// Whether an attribute of a store only describes its layout.
pub(crate) fn is_bookkeeping(name: &str) -> bool {
    const NAMES: [&str; 14] = [
        "data_columns",
        "encoding",
        "errors",
        "index_cols",
        "info",
        "levels",
        "metadata",
        "name",
        "nblocks",
        "ndim",
        "non_index_axes",
        "pandas_version",
        "table_type",
        "values_cols",
    ];
    NAMES.contains(&name)
        || ["nan_rep", "_variety", "_nlevels"].iter().any(|end| name.ends_with(end))
}

/// The type of codes that are positions among these categories, and negative where a value is missing.
pub(crate) fn categorical_type(categories: ArrayRef) -> LogicalType {
    LogicalType::Converted(Arc::new(Conversion::Categories(categories)))
}

pub(crate) fn frame(group: &Node, place: &str, encoding: Option<Encoding>) -> Result<Frame> {
    let store = Store::new(group, place, encoding)?;
    match group.text("pandas_type").unwrap_or_default().as_str() {
        "frame" => fixed::frame(&store),
        "series" => fixed::series(&store),
        "frame_table" | "series_table" => table::frame(&store),
        other => Err(Error::unsupported(format!(
            "a pandas store of the type '{other}' cannot be read; its nodes can"
        ))),
    }
}
