//! HDF5's scale-offset filter, which stores each number as its distance from the chunk's least one, in
//! as few bits as those distances need. Floats are first multiplied by a power of ten and rounded.

use sourcebook_core::{Error, Result};

use crate::bits::BitReader;
use crate::buffer::{Limits, Scratch};

/// A chunk starts with the bits per number and the least value, padded to this size.
const HEADER_BYTES: usize = 21;
// The methods of scaling.
const DECIMAL: u32 = 0;
const INTEGER: u32 = 2;

/// The settings of the scale-offset filter.
#[derive(Clone, Copy, Debug)]
pub struct ScaleOffset {
    is_float: bool,
    /// The power of ten for floats, and for integers the number of bits if the writer chose it.
    factor: i32,
    count: usize,
    size: usize,
    is_big_endian: bool,
    /// The bits of the fill value, for which the greatest distance stands.
    fill: Option<u64>,
}

fn damaged() -> Error {
    Error::invalid_data("its scale-offset data is damaged")
}

impl ScaleOffset {
    /// From the values of the filter.
    pub fn new(values: &[u32]) -> Result<Self> {
        let damaged = || Error::invalid_data("the settings of its scale-offset filter are damaged");
        let &[method, factor, count, class, size, _sign, order, has_fill, low, high, ..] = values
        else {
            return Err(damaged());
        };
        let is_float = match (method, class, size) {
            (INTEGER, 0, 1 | 2 | 4 | 8) => false,
            (DECIMAL, 1, 4 | 8) => true,
            _ => return Err(damaged()),
        };
        Ok(Self {
            is_float,
            factor: factor as i32,
            count: count as usize,
            size: size as usize,
            is_big_endian: order == 1,
            fill: (has_fill == 1).then_some(u64::from(high) << 32 | u64::from(low)),
        })
    }

    pub(crate) fn decode(&self, input: &[u8], limits: Limits, out: &mut Scratch) -> Result<usize> {
        let len = limits.check(self.count * self.size)?;
        let out = out.take(len)?;
        let all_bits = 8 * self.size;
        // Asked to keep every bit, the filter does nothing and writes no header.
        if !self.is_float && self.factor == all_bits as i32 {
            out.copy_from_slice(input.get(..len).ok_or_else(damaged)?);
            return Ok(len);
        }
        let (header, packed) = input.split_at_checked(HEADER_BYTES).ok_or_else(damaged)?;
        let bits = little_endian(&header[..4]) as usize;
        let least = little_endian(&header[5..][..usize::from(header[4]).min(8)]);
        // libhdf5 may add one byte after the numbers, and never more.
        let is_sound = bits <= all_bits && packed.len() <= (self.count * bits) / 8 + 1;
        let reader = BitReader::new(packed, self.count, bits).filter(|_| is_sound);
        let reader = reader.ok_or_else(damaged)?;
        if bits == all_bits {
            out.copy_from_slice(&packed[..len]);
        } else {
            self.unpack(reader, bits, least, out);
        }
        if self.is_big_endian {
            out.chunks_exact_mut(self.size).for_each(<[u8]>::reverse);
        }
        Ok(len)
    }

    /// Writes little-endian numbers. Floats are computed in their own precision, as libhdf5 does it.
    fn unpack(&self, mut reader: BitReader<'_>, bits: usize, least: u64, out: &mut [u8]) {
        let greatest_distance = (1 << bits) - 1;
        let single_scale = 10f32.powf(self.factor as f32);
        let double_scale = 10f64.powf(self.factor.into());
        for cell in out.chunks_exact_mut(self.size) {
            let distance = reader.read(bits);
            let value = match self.fill {
                Some(fill) if distance == greatest_distance => fill,
                _ if !self.is_float => least.wrapping_add(distance),
                _ if self.size == 4 => {
                    (distance as f32 / single_scale + f32::from_bits(least as u32)).to_bits().into()
                }
                _ => (distance as f64 / double_scale + f64::from_bits(least)).to_bits(),
            };
            cell.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, value)| *byte = value);
        }
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte))
}
