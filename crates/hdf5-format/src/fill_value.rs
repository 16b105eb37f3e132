//! The fill value message: the value of an element that was never written.

use hdf5_reader::messages::fill_value;
use sourcebook_core::Result;

use crate::guard::parse_guarded;

const WHAT: &str = "fill value";

/// When libhdf5 allocates the space of a dataset.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Allocation {
    /// All at once, on the first write.
    Late = 2,
    /// Chunk by chunk.
    Incremental = 3,
}

/// The stored form of the value, if the message has one.
pub fn parse(message: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(parse_guarded(WHAT, message, |cursor| fill_value::parse_new(cursor, 8, 8, 0))?.value)
}

/// As [`parse`], for the kind of message that the oldest files have.
pub(crate) fn parse_old(message: &[u8]) -> Result<Option<Vec<u8>>> {
    let len = message.len();
    Ok(parse_guarded(WHAT, message, |cursor| fill_value::parse_old(cursor, 8, 8, len))?.value)
}

/// The message which says that unwritten elements are zero.
pub fn encode_zeros(allocation: Allocation) -> Vec<u8> {
    vec![2, allocation as u8, 0, 1, 0, 0, 0, 0]
}
