//! The structures of an HDF5 file, each parsed and encoded in one place.
//!
//! Each module at the top is one structure of the HDF5 specification. It works on bytes, and does no
//! I/O. The writer changes those structures in place, and [`File`] reads them: it follows what points
//! elsewhere in the file, and fetches a whole level of a tree in each round trip.
//!
//! This crate serves Sourcebook's own driver and writer, and its interface may change in any release.
#![allow(missing_docs)]

pub mod btree_node;
pub mod cursor;
pub mod dataspace;
pub mod datatype;
pub mod enumeration;
pub mod fill_value;
pub mod filters;
mod grid;
mod guard;
pub mod layout;
pub mod names;
pub mod put;
mod read;
pub mod time_units;

pub use crate::grid::chunk_origins;
pub use crate::layout::{Chunking, DataLayout};
pub use crate::read::attributes::Attribute;
pub use crate::read::chunk_index::Chunk;
pub use crate::read::dataset::DatasetDescription;
pub use crate::read::file::{File, ParsedNode, SIGNATURE};
pub use crate::read::global_heap::HeapValues;
pub use crate::read::header::{self, Header};
pub use crate::read::links::{Link, Links};
