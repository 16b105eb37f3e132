use bytemuck::Pod;
use half::f16;
use num_complex::{Complex32, Complex64};

use super::number::Number;
use crate::DType;

/// A Rust type that an [`Array`](crate::Array) can be viewed as: `bool`, the integers, [`f16`](struct@f16),
/// `f32`, `f64`, [`Complex32`] and [`Complex64`].
///
/// ```
/// use sourcebook_core::{Array, DType, Element, Result};
///
/// fn first<T: Element>(array: &Array) -> Result<Option<T>> {
///     Ok(array.as_slice()?.first().copied())
/// }
///
/// assert_eq!(u16::DTYPE, DType::UInt16);
/// assert_eq!(first(&Array::from_slice(&[2], &[7u16, 8])?)?, Some(7u16));
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
pub trait Element: sealed::Plain {
    /// The element type that this Rust type stands for.
    const DTYPE: DType;
}

pub(crate) mod sealed {
    use super::{Number, Pod};

    pub trait Plain: bytemuck::CheckedBitPattern + bytemuck::NoUninit {
        /// A type of the same size and alignment, of which every bit pattern is valid.
        type Stored: Pod;

        fn from_stored(stored: Self::Stored) -> Self;

        /// Converts every value, and keeps the allocation.
        fn from_stored_vec(stored: Vec<Self::Stored>) -> Vec<Self>;

        fn into_stored_vec(values: Vec<Self>) -> Vec<Self::Stored>;

        fn to_number(self) -> Number;

        /// Gives `None` if this type cannot hold the number.
        fn from_number(number: Number) -> Option<Self>;
    }
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

/// As in NumPy, a file may store `true` as any byte but zero.
impl sealed::Plain for bool {
    type Stored = u8;

    #[inline]
    fn from_stored(stored: u8) -> Self {
        stored != 0
    }

    #[inline]
    fn from_stored_vec(stored: Vec<u8>) -> Vec<Self> {
        stored.into_iter().map(Self::from_stored).collect()
    }

    #[inline]
    fn into_stored_vec(values: Vec<Self>) -> Vec<u8> {
        values.into_iter().map(u8::from).collect()
    }

    #[inline]
    fn to_number(self) -> Number {
        Number::Unsigned(self.into())
    }

    #[inline]
    fn from_number(number: Number) -> Option<Self> {
        number.to_integer::<u8>().filter(|value| *value <= 1).map(Self::from_stored)
    }
}

macro_rules! numbers {
    ($($rust:ty => $dtype:ident, $to_number:expr, $from_number:expr;)*) => {$(
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Plain for $rust {
            type Stored = Self;

            #[inline]
            fn from_stored(stored: Self) -> Self {
                stored
            }

            #[inline]
            fn from_stored_vec(stored: Vec<Self>) -> Vec<Self> {
                stored
            }

            #[inline]
            fn into_stored_vec(values: Vec<Self>) -> Vec<Self> {
                values
            }

            #[inline]
            fn to_number(self) -> Number {
                $to_number(self)
            }

            #[inline]
            fn from_number(number: Number) -> Option<Self> {
                $from_number(number)
            }
        }
    )*};
}

numbers! {
    i8 => Int8, Number::signed, Number::to_integer;
    i16 => Int16, Number::signed, Number::to_integer;
    i32 => Int32, Number::signed, Number::to_integer;
    i64 => Int64, Number::signed, Number::to_integer;
    u8 => UInt8, Number::unsigned, Number::to_integer;
    u16 => UInt16, Number::unsigned, Number::to_integer;
    u32 => UInt32, Number::unsigned, Number::to_integer;
    u64 => UInt64, Number::unsigned, Number::to_integer;
    f16 => Float16, Number::real, Number::to_f16;
    f32 => Float32, Number::real, Number::to_f32;
    f64 => Float64, Number::real, Number::to_f64;
    Complex32 => Complex64, Number::complex, Number::to_complex32;
    Complex64 => Complex128, Number::complex, Number::to_complex64;
}

/// Evaluates `$numeric` with `$type` as the Rust type of a [`DType`], or `$other` if it has none.
macro_rules! with_element {
    ($dtype:expr, $type:ident => $numeric:expr, _ => $other:expr) => {
        with_element!(@arms $dtype, $type, $numeric, $other,
            Bool: bool, Int8: i8, Int16: i16, Int32: i32, Int64: i64,
            UInt8: u8, UInt16: u16, UInt32: u32, UInt64: u64,
            Float16: half::f16, Float32: f32, Float64: f64,
            Complex64: num_complex::Complex32, Complex128: num_complex::Complex64)
    };
    (@arms $dtype:expr, $type:ident, $numeric:expr, $other:expr, $($variant:ident: $rust:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $type = $rust;
                $numeric
            })*
            _ => $other,
        }
    };
}

pub(crate) use with_element;
