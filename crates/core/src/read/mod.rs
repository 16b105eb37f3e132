//! Whole reads, selections and streams, written once above [`DataSource`].

mod array;
mod array_stream;
mod batches;
mod block;
mod blocks;
mod by_file;
mod filtered;
mod flat;
mod pieces;
mod plan;
mod record_fields;
mod row_cache;
mod row_storage;
mod selection;
#[cfg(feature = "tokio")]
mod stream;
mod table;
mod take;
mod uncounted;

pub use self::array::{read_request, require_slice_memory};
pub use self::batches::RecordBatches;
pub use self::block::Block;
pub use self::blocks::Blocks;
pub(crate) use self::plan::Plan;
pub use self::selection::{Selection, column_positions};
#[cfg(feature = "tokio")]
pub use self::stream::BlockStream;
#[cfg(all(feature = "tokio", feature = "rows"))]
pub(crate) use self::stream::ReadAhead;
