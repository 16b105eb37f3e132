//! Numbers whose bits no machine type shares, and how they are widened to one.

use sourcebook_core::half::f16;
use sourcebook_core::{DType, Error, Result};

/// The place of a float's parts, in bits from the least significant one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FloatLayout {
    pub(super) sign_at: usize,
    pub(super) exponent_at: usize,
    pub(super) exponent_bits: usize,
    pub(super) mantissa_at: usize,
    pub(super) mantissa_bits: usize,
    pub(super) bias: usize,
    /// Whether the mantissa's leading one is left out, as in IEEE 754.
    pub(super) has_implied_bit: bool,
}

impl FloatLayout {
    const fn packed(exponent_bits: usize, mantissa_bits: usize, has_implied_bit: bool) -> Self {
        Self {
            sign_at: exponent_bits + mantissa_bits,
            exponent_at: mantissa_bits,
            exponent_bits,
            mantissa_at: 0,
            mantissa_bits,
            bias: (1 << (exponent_bits - 1)) - 1,
            has_implied_bit,
        }
    }

    /// Whether every value of this layout is one of `wider`.
    fn fits(&self, wider: &Self) -> bool {
        let greatest_exponent = |it: &Self| (1i64 << it.exponent_bits) - it.bias as i64;
        self.has_implied_bit
            && self.mantissa_bits <= wider.mantissa_bits
            && self.bias <= wider.bias
            && greatest_exponent(self) <= greatest_exponent(wider)
    }

    /// The nearest `f64`.
    fn value(&self, bits: u128) -> f64 {
        let exponent = field(bits, self.exponent_at, self.exponent_bits) as i64;
        let mut mantissa = field(bits, self.mantissa_at, self.mantissa_bits);
        let fraction_bits = self.mantissa_bits - usize::from(!self.has_implied_bit);
        let magnitude = if exponent == (1 << self.exponent_bits) - 1 {
            if field(mantissa, 0, fraction_bits) == 0 { f64::INFINITY } else { f64::NAN }
        } else {
            mantissa |= u128::from(self.has_implied_bit && exponent != 0) << fraction_bits;
            let power = exponent.max(1) - self.bias as i64 - fraction_bits as i64;
            // In two steps, since the power alone may be out of range where the product is not.
            let power = power.clamp(-2000, 2000);
            mantissa as f64 * power_of_two(power / 2) * power_of_two(power - power / 2)
        };
        if field(bits, self.sign_at, 1) == 1 { -magnitude } else { magnitude }
    }
}

pub(super) const IEEE_FLOATS: [(DType, FloatLayout); 3] = [
    (DType::Float16, FloatLayout::packed(5, 10, true)),
    (DType::Float32, FloatLayout::packed(8, 23, true)),
    (DType::Float64, FloatLayout::packed(11, 52, true)),
];
const X87_EXTENDED: FloatLayout = FloatLayout::packed(15, 64, false);
/// This machine's `long double`, where that takes 16 bytes.
const LONG_DOUBLE: Option<FloatLayout> = if cfg!(all(target_arch = "x86_64", unix)) {
    Some(X87_EXTENDED)
} else if cfg!(all(target_arch = "aarch64", target_os = "linux")) {
    Some(FloatLayout::packed(15, 112, true))
} else {
    None
};

fn field(bits: u128, at: usize, len: usize) -> u128 {
    bits >> at & u128::MAX.checked_shr(128 - len as u32).unwrap_or(0)
}

fn power_of_two(power: i64) -> f64 {
    f64::from_bits(((power + 1023) as u64) << 52)
}

/// How a number of an unusual width is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberFormat {
    size: usize,
    is_big_endian: bool,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Integer { at: usize, bits: usize, is_signed: bool },
    Float(FloatLayout),
}

/// The value of a number.
#[derive(Clone, Copy)]
pub enum Number {
    /// An integer.
    Integer(i128),
    /// A float, which is rounded if it is a long double.
    Float(f64),
}

impl NumberFormat {
    /// An integer in `bits` bits from the bit `at` on. `None` if those do not lie within 16 bytes.
    pub(super) fn of_integer(
        size: usize,
        is_big_endian: bool,
        [at, bits]: [usize; 2],
        is_signed: bool,
    ) -> Option<Self> {
        let kind = Kind::Integer { at, bits, is_signed };
        (size <= 16 && bits > 0 && at + bits <= 8 * size).then_some(Self {
            size,
            is_big_endian,
            kind,
        })
    }

    /// `None` if the parts do not lie within 16 bytes, or if their meaning is not known.
    pub(super) fn of_float(size: usize, is_big_endian: bool, layout: FloatLayout) -> Option<Self> {
        let ends = [
            layout.sign_at + 1,
            layout.exponent_at + layout.exponent_bits,
            layout.mantissa_at + layout.mantissa_bits,
        ];
        let is_known = size <= 16
            && ends.iter().all(|end| *end <= 8 * size)
            && (1..32).contains(&layout.exponent_bits)
            && (1..127).contains(&layout.mantissa_bits)
            && (layout.has_implied_bit || layout == X87_EXTENDED);
        is_known.then_some(Self { size, is_big_endian, kind: Kind::Float(layout) })
    }

    /// The size of a stored number in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The narrowest type that holds every value and is no smaller, as h5py chooses it. Integers have at
    /// most 64 bits. `None` is for a float that no type of this machine holds.
    pub fn widened(&self) -> Option<DType> {
        let layout = match self.kind {
            Kind::Integer { is_signed, .. } => {
                return super::integer(self.size.next_power_of_two().min(8), is_signed);
            }
            Kind::Float(layout) => layout,
        };
        let holds =
            |(dtype, wider): &(DType, _)| dtype.size() >= self.size.min(8) && layout.fits(wider);
        let long_double = (LONG_DOUBLE == Some(layout)).then_some(DType::Float128);
        IEEE_FLOATS.into_iter().find(holds).map(|(dtype, _)| dtype).or(long_double)
    }

    fn bits(&self, cell: &[u8]) -> u128 {
        let append = |bits: u128, byte: &u8| bits << 8 | u128::from(*byte);
        if self.is_big_endian { cell.iter().fold(0, append) } else { cell.iter().rfold(0, append) }
    }

    /// The value of one stored number. `None` is for an unsigned integer of more than 127 bits.
    pub fn value(&self, cell: &[u8]) -> Option<Number> {
        match self.kind {
            Kind::Integer { at, bits, is_signed: true } => {
                let at_top = (self.bits(cell) << (128 - at - bits)) as i128;
                Some(Number::Integer(at_top >> (128 - bits)))
            }
            Kind::Integer { at, bits, .. } => {
                field(self.bits(cell), at, bits).try_into().ok().map(Number::Integer)
            }
            Kind::Float(layout) => Some(Number::Float(layout.value(self.bits(cell)))),
        }
    }

    /// Converts stored numbers into those of [`NumberFormat::widened`].
    pub fn widen(&self, stored: &[u8], out: &mut [u8]) -> Result<()> {
        let dtype =
            self.widened().ok_or_else(|| Error::unsupported("no type holds these floats"))?;
        let too_wide = || Error::unsupported("an integer in it needs more than 64 bits");
        for (cell, out) in stored.chunks_exact(self.size).zip(out.chunks_exact_mut(dtype.size())) {
            match (self.kind, self.value(cell).ok_or_else(too_wide)?, &dtype) {
                (Kind::Float(layout), _, DType::Float128) => {
                    let bits = field(self.bits(cell), 0, layout.sign_at + 1);
                    out.copy_from_slice(&bits.to_ne_bytes());
                }
                (_, Number::Integer(value), DType::Int64) if i64::try_from(value).is_err() => {
                    return Err(too_wide());
                }
                (_, Number::Integer(value), DType::UInt64) if u64::try_from(value).is_err() => {
                    return Err(too_wide());
                }
                (_, number, _) => number.store(&dtype, out),
            }
        }
        Ok(())
    }
}

/// Calls a macro with each of the integer types.
macro_rules! integer_types {
    ($call:ident) => {
        $call!(Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64)
    };
}

impl Number {
    /// Reads an integer, or a float of up to 64 bits, in this machine's byte order.
    pub fn load(dtype: &DType, cell: &[u8]) -> Option<Self> {
        use bytemuck::pod_read_unaligned as read;
        macro_rules! load {
            ($($name:ident $integer:ty),*) => {
                match dtype {
                    $(DType::$name => Self::Integer(read::<$integer>(cell).into()),)*
                    DType::Float16 => Self::Float(read::<f16>(cell).into()),
                    DType::Float32 => Self::Float(read::<f32>(cell).into()),
                    DType::Float64 => Self::Float(read(cell)),
                    _ => return None,
                }
            };
        }
        Some(integer_types!(load))
    }

    /// Writes the number as a type that [`Number::load`] reads. As in libhdf5, an integer type cuts off
    /// a fraction, and gives its least or greatest value for what it cannot hold.
    pub fn store(self, dtype: &DType, cell: &mut [u8]) {
        let (integer, float) = match self {
            Self::Integer(value) => (value, value as f64),
            Self::Float(value) => (value as i128, value),
        };
        macro_rules! store {
            ($($name:ident $integer:ty),*) => {
                match dtype {
                    $(DType::$name => {
                        let held = integer.clamp(<$integer>::MIN.into(), <$integer>::MAX.into());
                        cell.copy_from_slice(&(held as $integer).to_ne_bytes());
                    })*
                    DType::Float16 => cell.copy_from_slice(&f16::from_f64(float).to_ne_bytes()),
                    DType::Float32 => cell.copy_from_slice(&(float as f32).to_ne_bytes()),
                    _ => cell.copy_from_slice(&float.to_ne_bytes()),
                }
            };
        }
        integer_types!(store);
    }
}
