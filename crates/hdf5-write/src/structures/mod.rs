//! Changes the structures of a file on disk, so that the file is valid after every single write.
//!
//! `sourcebook-hdf5-format` parses and encodes them. The writer keeps to the format's oldest
//! structures, because those have no checksums, and so one small write can change them.

pub(crate) mod attribute;
mod btree;
pub(crate) mod chunk_tree;
pub(crate) mod extents;
pub(crate) mod global_heap;
pub(crate) mod header;
mod local_heap;
pub(crate) mod superblock;
pub(crate) mod symbols;
pub(crate) mod types;

use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::dataspace::Dataspace;
pub(crate) use sourcebook_hdf5_format::put::{Put, UNDEFINED};

use crate::errors::damaged;

pub(crate) fn part(bytes: &[u8], at: usize, len: usize) -> Result<&[u8]> {
    let part = bytes.get(at..).and_then(|rest| rest.get(..len));
    part.ok_or_else(|| damaged("a structure that is cut short"))
}

pub(crate) fn dataspace(message: &[u8]) -> Result<Option<Dataspace>> {
    Dataspace::parse(message, Widths::FULL)
}

/// The range from the first to the last byte in which two slices differ, within the shorter one.
fn difference(old: &[u8], new: &[u8]) -> Range<usize> {
    let pairs = || old.iter().zip(new);
    let start = pairs().position(|(old, new)| old != new).unwrap_or(0);
    start..pairs().rposition(|(old, new)| old != new).map_or(0, |last| last + 1)
}
