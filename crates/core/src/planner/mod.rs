//! The planner turns a request for any elements of an array into reads of the bytes that hold them.
//!
//! A format only describes its storage, and gets one of these plans:
//!
//! - [`chunked`] fetches the chunks that the request touches, and decodes each of them once.
//! - [`contiguous`] reads runs of uncompressed data, and merges those that lie near each other.
//! - [`ranged`] serves a plugin that can only read ranges of elements.
//! - [`joined`] divides a request among files that follow each other on an axis.
//! - [`mapped`] divides a request among other arrays, whose elements are mapped into this one.
//!
//! The first three describe their work as [`Walk`](walk::Walk)s, which [`scatter`] carries out.

mod cache;
mod chunk_grid;
mod chunked;
mod chunked_array;
mod contiguous;
mod element_set;
mod fetch;
mod joined;
mod mapped;
mod positions;
mod ranged;
mod request;
mod scatter;
mod walk;

pub use self::cache::{ChunkCache, ChunkCacheStats, chunk_cache_stats, set_chunk_cache_size};
pub use self::chunked_array::{ChunkFiles, ChunkedArray, StoredChunk};
pub use self::element_set::{ElementSet, Runs};
pub use self::mapped::ElementMapping;
pub(crate) use self::positions::Positions;
pub use self::request::ArrayRequest;
