//! numcodecs' packing of booleans, eight to a byte and the highest bit first.

use sourcebook_core::{Error, Result};

use crate::buffer::{Limits, Scratch};

pub(crate) fn decode(input: &[u8], limits: Limits, out: &mut Scratch) -> Result<usize> {
    let damaged = || Error::invalid_data("its packed bits are damaged");
    let (padding, packed) = input.split_first().ok_or_else(damaged)?;
    let len = (packed.len() * 8).checked_sub(usize::from(*padding)).ok_or_else(damaged)?;
    for (booleans, byte) in out.take(limits.check(len)?)?.chunks_mut(8).zip(packed) {
        for (position, boolean) in booleans.iter_mut().enumerate() {
            *boolean = byte >> (7 - position) & 1;
        }
    }
    Ok(len)
}
