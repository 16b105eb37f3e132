//! What several of the checks need.

use crate::plugin::c_strides;
use crate::{Block, Data, Error, Result, Table};

pub(super) fn ensure(holds: bool, message: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::internal(message).at("conformance")) }
}

/// Each block must start where the last one ended, and hold what the whole does there.
pub(super) fn check_blocks(
    what: &str,
    blocks: impl Iterator<Item = Result<Block>>,
    whole: &Data,
) -> Result<()> {
    let mut position = 0;
    let mut bytes = Vec::new();
    let mut batches = Vec::new();
    let strides = match whole {
        Data::Array(array) => c_strides(array.shape(), 1),
        Data::Table(_) => vec![1],
    };
    for block in blocks {
        let Block { origin, data } = block?;
        let start: usize = origin.iter().zip(&strides).map(|(at, step)| at * step).sum();
        ensure(start == position, format!("{what} has a block out of place, at {origin:?}"))?;
        match data {
            Data::Array(array) => {
                position += array.shape().iter().product::<usize>();
                bytes.extend_from_slice(array.as_bytes());
            }
            Data::Table(table) => {
                position += table.num_rows();
                batches.extend(table.into_batches());
            }
        }
    }
    let joins = match whole {
        Data::Array(array) => array.as_bytes() == bytes,
        Data::Table(table) => Table::new(table.schema().clone(), batches)? == *table,
    };
    ensure(joins, format!("{what} does not join to the whole read"))
}

/// A number from a fixed sequence that looks random.
pub(super) fn random(seed: usize) -> usize {
    let mixed = (seed as u64 + 1).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed >> 16) as usize
}
