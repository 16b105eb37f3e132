//! The structures of an HDF5 file, each parsed and encoded in one place.
//!
//! Each public module is one structure of the HDF5 specification, or a helper for them. These modules
//! work on bytes and do no I/O. Two traversals are built on them. [`File`] reads: it follows what
//! points elsewhere in the file, and fetches a whole level of a tree in each round trip. The writer, in
//! `sourcebook-hdf5-write`, follows one path at a time and changes what it finds there.
//!
//! The structures that only the reader meets (version 2 B-trees, fractal heaps, and fixed and
//! extensible arrays) are parsed where `File` walks them.
//!
//! This crate serves Sourcebook's own driver and writer, and its interface may change in any release.

#![allow(clippy::missing_errors_doc, reason = "only Sourcebook's own crates call this one")]

pub mod attribute;
pub mod btree_node;
pub mod cursor;
pub mod dataspace;
pub mod datatype;
pub mod enumeration;
pub mod fill_value;
pub mod filters;
pub mod flat_columns;
pub mod global_heap;
mod grid;
mod guard;
pub mod header;
pub mod layout;
pub mod link;
pub mod local_heap;
pub mod names;
pub mod put;
pub mod pytables;
mod read;
pub mod selection;
pub mod superblock;
pub mod symbol_table;
pub mod time_units;
pub mod virtual_mapping;

pub use crate::attribute::Attribute;
pub use crate::grid::chunk_origins;
pub use crate::header::Header;
pub use crate::layout::{Chunking, DataLayout};
pub use crate::link::{Link, Links};
pub use crate::read::chunk_index::Chunk;
pub use crate::read::dataset::DatasetDescription;
pub use crate::read::file::{File, Learnt, ParsedNode};
pub use crate::read::global_heap::HeapValues;
pub use crate::superblock::SIGNATURE;
