//! Reading: `File`, and the walks over its trees and heaps.

mod attributes;
mod btree1;
mod btree2;
mod chunk_arrays;
pub(crate) mod chunk_index;
mod chunk_search;
pub(crate) mod dataset;
mod extent;
pub(crate) mod file;
mod fractal_heap;
pub(crate) mod global_heap;
mod header;
mod links;
mod pages;
mod symbols;
