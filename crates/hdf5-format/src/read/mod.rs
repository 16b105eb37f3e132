//! Reading: `File`, and the walks over its trees and heaps.

mod attributes;
mod btree1;
mod btree2;
mod chunk_arrays;
pub(crate) mod chunk_index;
mod chunk_search;
pub(crate) mod dataset;
mod extent;
mod external_files;
pub(crate) mod file;
mod fractal_heap;
pub(crate) mod global_heap;
mod header;
mod links;
mod pages;
mod paths;
mod references;
mod shared_messages;
mod symbols;
