//! Sourcebook's spine: the plugin traits, the two kinds of data, and the parallel reader between them.
//!
//! Most programs use the `sourcebook` crate, which re-exports this one and adds the built-in drivers.
//! A plugin needs this crate alone; start at [`plugin`].

#[cfg(feature = "tokio")]
mod awaitable;
mod catalog;
mod condition;
mod config;
pub mod conformance;
mod data;
pub mod dataset;
mod dtype;
mod error;
mod missing_driver;
mod new_file;
mod partition;
mod planner;
pub mod plugin;
mod read;
mod registry;
#[cfg(feature = "rows")]
mod rows;
mod sample_iter;
mod samples;
mod schema;
mod slice;
mod snapshot;
mod source;
#[doc(hidden)]
pub mod text;
mod trace;
#[cfg(feature = "tokio")]
mod unblock;
mod view;

#[cfg(feature = "remote")]
pub use sourcebook_storage::object_store;
pub use sourcebook_storage::{Cache, CacheEntry, Interrupt, Progress, on_notice};
pub use {arrow_array, arrow_schema, half, ndarray, num_complex, serde_json};

pub use crate::catalog::{Catalog, Entry, Hit, Parameter};
pub use crate::config::{Mapping, SourceConfig};
pub use crate::data::{Array, Data, Element, Table};
pub use crate::dtype::{DType, Field, Record, TimeBase, TimeUnit};
pub use crate::error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use crate::missing_driver::MissingDriver;
pub use crate::partition::Partition;
pub use crate::planner::{ChunkCacheStats, chunk_cache_stats, set_chunk_cache_size};
pub use crate::plugin::guard::silence_caught_panics;
pub use crate::plugin::parallel::{set_threads, threads, with_threads};
pub use crate::plugin::samples::Sample;
#[cfg(feature = "tokio")]
pub use crate::read::BlockStream;
pub use crate::read::{Block, Blocks, RecordBatches, Selection};
pub use crate::registry::Registry;
#[cfg(all(feature = "rows", feature = "tokio"))]
pub use crate::rows::RowStream;
#[cfg(feature = "rows")]
pub use crate::rows::Rows;
pub use crate::sample_iter::SampleIter;
pub use crate::schema::{Container, Schema};
pub use crate::slice::{Index, Slice};
pub use crate::snapshot::Snapshot;
pub use crate::source::Source;
#[cfg(feature = "tokio")]
pub use crate::unblock::unblock;
