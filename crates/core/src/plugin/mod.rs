//! What a plugin implements, and the tools that the built-in ones use.
//!
//! A plugin is a [`Driver`], which opens a [`DataSource`] from its arguments. Add it to a
//! [`Registry`](crate::Registry), and test it with [`conformance::check`](crate::conformance::check).
//!
//! [`DataSource`] explains the three kinds of source, the order of calls and each default. An array that
//! is stored in chunks implements [`ChunkedArray`] too, and gets every kind of slice from
//! [`ArrayRequest::read_chunked`].

mod args;
mod braces;
mod cache_block;
mod data_source;
mod driver;
pub(crate) mod folder;
pub(crate) mod guard;
mod lenient;
mod listed_files;
mod matching;
pub mod parallel;
#[doc(hidden)]
pub mod path_fields;
mod region;
pub(crate) mod samples;
mod shared;
mod stored;
mod take;

pub use sourcebook_storage as storage;

pub use self::args::Args;
pub use self::data_source::{
    DataSource, Piece, RowBlock, Scan, read_and_filter, read_partition_by_range,
};
pub(crate) use self::data_source::{checked_partition, checked_rows};
pub use self::driver::{CatalogProvider, Driver, Opened, OpenedByDriver, Probe};
pub use self::guard::guarded;
pub(crate) use self::lenient::COMMON_ARGUMENTS;
#[cfg(feature = "rows")]
pub(crate) use self::lenient::struct_fields;
pub use self::lenient::{field_names, parse_arguments};
pub use self::listed_files::ListedFiles;
pub(crate) use self::matching::{keep_matching, needed_columns};
pub use self::region::{Region, c_strides, copy_strided};
pub use self::samples::{SampleBlock, Samples};
pub(crate) use self::shared::Shared;
pub use self::stored::StoredType;
#[doc(hidden)]
pub use self::take::take_by_ranges;
pub use crate::condition::{Interval, Predicate};
pub use crate::data::{
    ColumnBuffers, ENUM_VALUES_KEY, NUMPY_TYPE_KEY, decode_utf32, records, unpadded,
};
#[doc(hidden)]
pub use crate::data::{PANDAS_HINTS_KEY, field_values, find_field, is_pandas_index, nearest_f16};
pub use crate::dtype::Shape;
pub use crate::new_file::NewFile;
pub use crate::partition::{Partitioning, default_partition_rows};
pub use crate::planner::{ArrayRequest, ChunkCache, ChunkFiles, ChunkedArray, StoredChunk};
#[doc(hidden)]
pub use crate::planner::{ElementMapping, ElementSet, Runs};
pub use crate::read::{column_positions, read_request};
#[doc(hidden)]
pub use crate::{
    read::require_slice_memory,
    view::{FilteredTable, PathColumns},
};
// A release exported these here, so the paths must keep compiling.
#[doc(hidden)]
pub use crate::text::{escape_controls, nearest_name, replace_controls};
