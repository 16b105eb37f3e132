//! The format's oldest structures, which have no checksums, and so can be changed by one small write.

pub(super) mod attribute;
mod btree;
pub(super) mod chunk_tree;
pub(super) mod global_heap;
pub(super) mod header;
mod names;
pub(super) mod superblock;
pub(super) mod symbols;
pub(super) mod types;

use std::fmt::Display;
use std::ops::Range;

use sourcebook_core::{Error, Result};

use crate::format::Dataspace;
use crate::format::cursor::little_endian;

/// The address of nothing, and the limit of an axis that has none.
pub(super) const UNDEFINED: u64 = u64::MAX;

pub(super) fn damaged(what: &str) -> Error {
    Error::invalid_data(format!("the file is damaged: found {what}"))
}

pub(super) fn cannot_extend(why: impl Display) -> Error {
    Error::unsupported(format!("it cannot be changed safely: {why}"))
}

pub(super) fn part(bytes: &[u8], at: usize, len: usize) -> Result<&[u8]> {
    let part = bytes.get(at..).and_then(|rest| rest.get(..len));
    part.ok_or_else(|| damaged("a structure that is cut short"))
}

/// The little-endian number of `len` bytes at an offset.
pub(super) fn number(bytes: &[u8], at: usize, len: usize) -> Result<u64> {
    part(bytes, at, len).map(little_endian)
}

pub(super) fn count(bytes: &[u8], at: usize, len: usize) -> Result<usize> {
    number(bytes, at, len).map(|value| usize::try_from(value).unwrap_or(usize::MAX))
}

pub(super) fn dataspace(message: &[u8]) -> Result<Option<Dataspace>> {
    crate::format::dataspace(message, 8)
}

/// From the first to the last byte in which two images differ, as far as both go.
fn difference(old: &[u8], new: &[u8]) -> Range<usize> {
    let pairs = || old.iter().zip(new);
    let start = pairs().position(|(old, new)| old != new).unwrap_or(0);
    start..pairs().rposition(|(old, new)| old != new).map_or(0, |last| last + 1)
}

/// Builds a structure.
pub(super) trait Put {
    fn number(&mut self, value: u64, len: usize) -> &mut Self;
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
    /// Adds zeros up to a multiple of 8 bytes.
    fn pad(&mut self) -> &mut Self;

    fn count(&mut self, value: usize, len: usize) -> &mut Self {
        self.number(value as u64, len)
    }

    fn address(&mut self, address: u64) -> &mut Self {
        self.number(address, 8)
    }
}

impl Put for Vec<u8> {
    fn number(&mut self, value: u64, len: usize) -> &mut Self {
        self.bytes(&value.to_le_bytes()[..len])
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    fn pad(&mut self) -> &mut Self {
        self.resize(self.len().next_multiple_of(8), 0);
        self
    }
}
