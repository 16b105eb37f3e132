//! Arithmetic on whole columns, with NumPy's results: integers wrap, and division rounds down.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_buffer::{ArrowNativeType, BooleanBuffer, ScalarBuffer, i256};
use arrow_schema::DataType;

use super::expression::{Arithmetic, Comparison, Kind, Logic, Scalar};

/// A type that numbers are computed in.
pub(super) trait Native: ArrowNativeType + PartialOrd {
    const KIND: Kind;

    fn from_int(number: i128) -> Self;
    fn from_float(number: f64) -> Self;
    fn to_scalar(self) -> Scalar;
    fn absolute(self) -> Self;
    fn apply(self, operator: Arithmetic, other: Self) -> Self;

    #[inline]
    fn from_scalar(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Int(number) => Self::from_int(number),
            Scalar::Float(number) => Self::from_float(number),
        }
    }
}

macro_rules! native {
    ($native:ty, $kind:ident, $scalar:ident, $absolute:ident, |$a:ident, $operator:ident, $b:ident| $apply:expr) => {
        impl Native for $native {
            const KIND: Kind = Kind::$kind;

            #[inline]
            fn from_int(number: i128) -> Self {
                // The processor converts 64 bits itself, and needs a routine for more.
                i64::try_from(number).map_or_else(|_| number as Self, |number| number as Self)
            }

            #[inline]
            fn from_float(number: f64) -> Self {
                number as Self
            }

            #[inline]
            fn to_scalar(self) -> Scalar {
                Scalar::$scalar(self.into())
            }

            #[inline]
            fn absolute(self) -> Self {
                self.$absolute()
            }

            #[inline(always)]
            fn apply(self, $operator: Arithmetic, $b: Self) -> Self {
                let $a = self;
                $apply
            }
        }
    };
}

macro_rules! integers {
    ($($native:ty => $kind:ident),*) => {$(
        native!($native, $kind, Int, wrapping_abs, |a, operator, b| {
            let rounds_up = || a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
            let bits = || u32::try_from(b).unwrap_or(u32::MAX);
            match operator {
                Arithmetic::Add => a.wrapping_add(b),
                Arithmetic::Subtract => a.wrapping_sub(b),
                Arithmetic::Multiply => a.wrapping_mul(b),
                Arithmetic::Divide | Arithmetic::FloorDivide | Arithmetic::Remainder if b == 0 => 0,
                Arithmetic::Divide | Arithmetic::FloorDivide => a.wrapping_div(b) - Self::from(rounds_up()),
                Arithmetic::Remainder => a.wrapping_rem(b) + if rounds_up() { b } else { 0 },
                Arithmetic::Power if b < 0 => Self::from_float((a as f64).powf(b as f64)),
                Arithmetic::Power => a.wrapping_pow(bits()),
                Arithmetic::ShiftLeft => a.unbounded_shl(bits()),
                Arithmetic::ShiftRight => a.unbounded_shr(bits()),
                Arithmetic::Bits(Logic::And) => a & b,
                Arithmetic::Bits(Logic::Or) => a | b,
                Arithmetic::Bits(Logic::Xor) => a ^ b,
            }
        });
    )*};
}

macro_rules! floats {
    ($($native:ty => $kind:ident),*) => {$(
        native!($native, $kind, Float, abs, |a, operator, b| match operator {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            Arithmetic::Divide => a / b,
            // As numexpr has them. NumPy's differ in the last bits.
            Arithmetic::FloorDivide => (a / b).floor(),
            Arithmetic::Remainder => a - (a / b).floor() * b,
            Arithmetic::Power if b == 2.0 => a * a,
            Arithmetic::Power => a.powf(b),
            Arithmetic::ShiftLeft | Arithmetic::ShiftRight | Arithmetic::Bits(_) => Self::NAN,
        });
    )*};
}

integers!(i32 => I32, i64 => I64, i128 => I128);
floats!(f32 => F32, f64 => F64);

/// Arithmetic on constants is Python's, where integers do not wrap.
pub(super) fn fold(operator: Arithmetic, kind: Kind, left: Scalar, right: Scalar) -> Scalar {
    let rough = f64::from_scalar(left).apply(operator, f64::from_scalar(right));
    let overflows = rough.abs() >= i128::MAX as f64 && !matches!(operator, Arithmetic::FloorDivide);
    match kind.is_float() || overflows {
        true => Scalar::Float(rough),
        false => Scalar::Int(i128::from_scalar(left).apply(operator, i128::from_scalar(right))),
    }
}

pub(super) enum Values<T: Native> {
    Same(T),
    Each(ScalarBuffer<T>),
}

impl<T: Native> Values<T> {
    /// A column's numbers or ticks, without a copy if they are of this type.
    pub(super) fn of(column: &dyn Array) -> Self {
        fn cast<S: ArrowNativeType + Into<i128>, T: Native>(
            column: &dyn Array,
            is_same: bool,
        ) -> Values<T> {
            let data = column.to_data();
            let buffer = data.buffers()[0].clone();
            Values::Each(match is_same {
                true => ScalarBuffer::new(buffer, data.offset(), data.len()),
                false => ScalarBuffer::<S>::new(buffer, data.offset(), data.len())
                    .iter()
                    .map(|n| T::from_int((*n).into()))
                    .collect(),
            })
        }
        fn floats<S: ArrowPrimitiveType<Native: Into<f64>>, T: Native>(
            column: &dyn Array,
            is_same: bool,
        ) -> Values<T> {
            let values = column.as_primitive::<S>().values();
            Values::Each(match is_same {
                true => values.inner().clone().into(),
                false => values.iter().map(|x| T::from_float((*x).into())).collect(),
            })
        }
        let scaled = |whole: Values<f64>, scale: i8| {
            whole.map(|x| T::from_float(x / 10f64.powi(scale.into())))
        };
        use DataType::*;
        match column.data_type() {
            Int8 => cast::<i8, T>(column, false),
            Int16 => cast::<i16, T>(column, false),
            Int32 | Date32 | Time32(_) => cast::<i32, T>(column, T::KIND == Kind::I32),
            UInt8 => cast::<u8, T>(column, false),
            UInt16 => cast::<u16, T>(column, false),
            UInt32 => cast::<u32, T>(column, false),
            UInt64 => cast::<u64, T>(column, false),
            Float16 => floats::<Float16Type, T>(column, false),
            Float32 => floats::<Float32Type, T>(column, T::KIND == Kind::F32),
            Float64 => floats::<Float64Type, T>(column, T::KIND == Kind::F64),
            Decimal32(_, scale) => scaled(cast::<i32, f64>(column, false), *scale),
            Decimal64(_, scale) => scaled(cast::<i64, f64>(column, false), *scale),
            Decimal128(_, scale) => scaled(cast::<i128, f64>(column, false), *scale),
            Decimal256(_, scale) => {
                let wholes = column.as_primitive::<Decimal256Type>().values();
                scaled(Values::Each(wholes.iter().copied().map(nearest_float).collect()), *scale)
            }
            _ => cast::<i64, T>(column, T::KIND == Kind::I64),
        }
    }

    pub(super) fn map<U: Native>(&self, change: impl Fn(T) -> U) -> Values<U> {
        match self {
            Self::Same(value) => Values::Same(change(*value)),
            Self::Each(values) => Values::Each(values.iter().map(|value| change(*value)).collect()),
        }
    }

    pub(super) fn apply(&self, operator: Arithmetic, other: &Self) -> Self {
        // A loop for each of these, which then runs on vectors.
        match operator {
            Arithmetic::Add => self.zip(other, |a, b| a.apply(Arithmetic::Add, b)),
            Arithmetic::Subtract => self.zip(other, |a, b| a.apply(Arithmetic::Subtract, b)),
            Arithmetic::Multiply => self.zip(other, |a, b| a.apply(Arithmetic::Multiply, b)),
            Arithmetic::Divide => self.zip(other, |a, b| a.apply(Arithmetic::Divide, b)),
            _ => self.zip(other, |a, b| a.apply(operator, b)),
        }
    }

    fn zip(&self, other: &Self, combine: impl Fn(T, T) -> T) -> Self {
        match (self, other) {
            (_, Self::Same(b)) => self.map(|a| combine(a, *b)),
            (Self::Same(a), _) => other.map(|b| combine(*a, b)),
            (Self::Each(a), Self::Each(b)) => {
                Self::Each(a.iter().zip(b).map(|(a, b)| combine(*a, *b)).collect())
            }
        }
    }

    pub(super) fn compare(
        &self,
        comparison: Comparison,
        other: &Self,
        rows: usize,
    ) -> BooleanBuffer {
        match comparison {
            Comparison::Equal => self.pairs(other, rows, |a, b| a == b),
            Comparison::Unequal => !&self.compare(Comparison::Equal, other, rows),
            Comparison::Less => self.pairs(other, rows, |a, b| a < b),
            Comparison::AtMost => self.pairs(other, rows, |a, b| a <= b),
            Comparison::Greater | Comparison::AtLeast => {
                other.compare(comparison.mirrored(), self, rows)
            }
        }
    }

    fn pairs(&self, other: &Self, rows: usize, holds: impl Fn(T, T) -> bool) -> BooleanBuffer {
        match (self, other) {
            (_, Self::Same(b)) => self.test(rows, |a| holds(a, *b)),
            (Self::Same(a), _) => other.test(rows, |b| holds(*a, b)),
            (Self::Each(a), Self::Each(b)) => packed(a.iter().zip(b).map(|(a, b)| holds(*a, *b))),
        }
    }

    pub(super) fn test(&self, rows: usize, holds: impl Fn(T) -> bool) -> BooleanBuffer {
        match self {
            Self::Same(value) => repeated(holds(*value), rows),
            Self::Each(values) => packed(values.iter().map(|value| holds(*value))),
        }
    }
}

fn nearest_float(number: i256) -> f64 {
    let (low, high) = number.to_parts();
    number.to_i128().map_or_else(|| high as f64 * 2f64.powi(128) + low as f64, |small| small as f64)
}

pub(super) fn repeated(value: bool, rows: usize) -> BooleanBuffer {
    if value { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

/// First a byte for each row, which vectors do well, and then eight of them into one by a multiplication.
fn packed(flags: impl ExactSizeIterator<Item = bool>) -> BooleanBuffer {
    let rows = flags.len();
    let mut bytes = Vec::with_capacity(rows + 8);
    bytes.extend(flags.map(u8::from));
    bytes.resize(rows.next_multiple_of(8), 0);
    let bits =
        bytes.as_chunks().0.iter().map(|eight| {
            (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
        });
    BooleanBuffer::new(Vec::from_iter(bits).into(), 0, rows)
}
