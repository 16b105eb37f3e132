//! HDF5's nbit filter, which stores only those bits of each number that its type uses.

use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::{Error, Result};

use crate::bits::BitReader;
use crate::buffer::{Limits, Scratch};

const MAX_DEPTH: usize = 32;
// The classes of type in the filter's values.
const NUMBER: usize = 1;
const ARRAY: usize = 2;
const RECORD: usize = 3;
const OTHER: usize = 4;

/// The settings of the nbit filter.
#[derive(Clone, Debug)]
pub struct Nbit {
    count: usize,
    /// `None` if the type uses all its bits, in which case the filter does nothing.
    element: Option<Arc<Packed>>,
}

/// How a value of `size` bytes is packed into `bits` bits.
#[derive(Debug)]
struct Packed {
    size: usize,
    bits: usize,
    parts: Parts,
}

#[derive(Debug)]
enum Parts {
    /// These bits are kept, the most significant first.
    Number {
        kept: Range<usize>,
        is_big_endian: bool,
    },
    Array(Box<Packed>),
    /// The members, each with its offset.
    Record(Vec<(usize, Packed)>),
}

impl Nbit {
    /// From the values of the filter, which describe the element's type.
    pub fn new(values: &[u32]) -> Result<Self> {
        let damaged = || Error::invalid_data("the settings of its nbit filter are damaged");
        let [_, uses_all_bits, count, description @ ..] = values else { return Err(damaged()) };
        let element = match uses_all_bits {
            0 => Some(Packed::parse(&mut &description[..], 0).ok_or_else(damaged)?.into()),
            _ => None,
        };
        Ok(Self { count: *count as usize, element })
    }

    pub(crate) fn decode(&self, input: &[u8], limits: Limits, out: &mut Scratch) -> Result<usize> {
        let Some(element) = &self.element else {
            out.take(input.len())?.copy_from_slice(input);
            return Ok(input.len());
        };
        let len = limits.check(self.count.saturating_mul(element.size))?;
        let mut reader = BitReader::new(input, self.count, element.bits)
            .ok_or_else(|| Error::invalid_data("its nbit data is damaged"))?;
        let out = out.take(len)?;
        out.fill(0);
        out.chunks_exact_mut(element.size).for_each(|cell| element.unpack(&mut reader, cell));
        Ok(len)
    }
}

fn next(values: &mut &[u32]) -> Option<usize> {
    values.split_off_first().map(|value| *value as usize)
}

impl Packed {
    fn parse(values: &mut &[u32], depth: usize) -> Option<Self> {
        let class = next(values).filter(|_| depth < MAX_DEPTH)?;
        let size = next(values).filter(|size| *size > 0)?;
        let (bits, parts) = match class {
            NUMBER => {
                let is_big_endian = next(values)? == 1;
                let precision = next(values).filter(|precision| *precision > 0)?;
                let offset = next(values).filter(|offset| offset + precision <= 8 * size)?;
                (precision, Parts::Number { kept: offset..offset + precision, is_big_endian })
            }
            OTHER => (8 * size, Parts::Number { kept: 0..8 * size, is_big_endian: true }),
            ARRAY => {
                let item = Self::parse(values, depth + 1)?;
                (size / item.size * item.bits, Parts::Array(item.into()))
            }
            RECORD => {
                let count = next(values)?;
                let member = |_| {
                    let offset = next(values)?;
                    let member = Self::parse(values, depth + 1)?;
                    (offset + member.size <= size).then_some((offset, member))
                };
                let members: Vec<_> = (0..count).map(member).collect::<Option<_>>()?;
                (members.iter().map(|(_, member)| member.bits).sum(), Parts::Record(members))
            }
            _ => return None,
        };
        (bits <= 8 * size).then_some(Self { size, bits, parts })
    }

    fn unpack(&self, reader: &mut BitReader<'_>, cell: &mut [u8]) {
        match &self.parts {
            Parts::Number { kept, is_big_endian } => {
                for byte in (kept.start / 8..kept.end.div_ceil(8)).rev() {
                    let low = kept.start.max(8 * byte);
                    let high = kept.end.min(8 * byte + 8);
                    let at = if *is_big_endian { self.size - 1 - byte } else { byte };
                    cell[at] = (reader.read(high - low) << (low % 8)) as u8;
                }
            }
            Parts::Array(item) => {
                cell.chunks_exact_mut(item.size).for_each(|cell| item.unpack(reader, cell));
            }
            Parts::Record(members) => {
                for (offset, member) in members {
                    member.unpack(reader, &mut cell[*offset..][..member.size]);
                }
            }
        }
    }
}
