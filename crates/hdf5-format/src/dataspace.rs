//! The dataspace message: the shape of a dataset or an attribute.

use hdf5_reader::messages::dataspace::{self, DataspaceType};
use sourcebook_core::{Error, Result};

use crate::cursor::Widths;
use crate::guard::parse_guarded;
use crate::put::{Put, UNDEFINED};

pub(crate) const MAX_RANK: usize = 32;
/// The message for a single value.
pub const SCALAR: [u8; 8] = [1, 0, 0, 0, 0, 0, 0, 0];
/// The message for no value at all.
pub const NULL: [u8; 4] = [2, 0, 0, 2];

/// A shape, and how far it may grow.
#[non_exhaustive]
pub struct Dataspace {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The greatest length of each axis, or `None` where it is unlimited.
    pub limits: Vec<Option<usize>>,
}

impl Dataspace {
    /// Parses a message. The null dataspace, which has no elements and no shape, gives `None`.
    pub fn parse(message: &[u8], widths: Widths) -> Result<Option<Self>> {
        let space = parse_guarded("dataspace", message, |cursor| {
            dataspace::parse(cursor, 8, widths.length as u8, 0)
        })?;
        let limits = space.max_dims.as_ref().unwrap_or(&space.dims);
        let exceeds_limit = space.dims.iter().zip(limits).any(|(len, limit)| len > limit);
        if space.dims.len() > MAX_RANK || exceeds_limit {
            return Err(Error::invalid_data("its shape exceeds its own maximum"));
        }
        let size = |len: &u64| usize::try_from(*len).unwrap_or(usize::MAX);
        let unlimited = u64::MAX >> (64 - 8 * widths.length);
        Ok((space.dataspace_type != DataspaceType::Null).then(|| Self {
            shape: space.dims.iter().map(size).collect(),
            limits: limits.iter().map(|limit| (*limit < unlimited).then(|| size(limit))).collect(),
        }))
    }
}

/// The message for a shape, which may have one unlimited axis.
pub fn encode(shape: &[usize], unlimited: Option<usize>) -> Vec<u8> {
    let has_limits = unlimited.is_some();
    let mut message = Vec::with_capacity(8 + 16 * shape.len());
    message.bytes(&[1]).count(shape.len(), 1).number(has_limits.into(), 6);
    for len in shape {
        message.count(*len, 8);
    }
    if has_limits {
        for (axis, len) in shape.iter().enumerate() {
            message.number(if unlimited == Some(axis) { UNDEFINED } else { *len as u64 }, 8);
        }
    }
    message
}

/// Where a message holds the length of its first axis. The others follow it.
pub fn shape_offset(message: &[u8]) -> usize {
    if message.starts_with(&[1]) { 8 } else { 4 }
}
