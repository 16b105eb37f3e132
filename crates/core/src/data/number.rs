//! The rules by which a number changes its type, for casts and for serde's rows.
//!
//! An integer never changes its value. A float may be rounded to a narrower float, as long as a finite
//! one stays finite.

use std::fmt;

use half::f16;
use num_complex::{Complex, Complex32, Complex64};

/// A value of any numeric element type.
#[derive(Clone, Copy, Debug)]
#[allow(unreachable_pub, reason = "the sealed trait behind `Element` names it")]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Real(f64),
    Complex(f64, f64),
}

impl Number {
    pub(crate) fn signed(value: impl Into<i64>) -> Self {
        Self::Signed(value.into())
    }

    pub(crate) fn unsigned(value: impl Into<u64>) -> Self {
        Self::Unsigned(value.into())
    }

    pub(crate) fn real(value: impl Into<f64>) -> Self {
        Self::Real(value.into())
    }

    pub(crate) fn complex(value: Complex<impl Into<f64>>) -> Self {
        Self::Complex(value.re.into(), value.im.into())
    }

    #[inline]
    pub(crate) fn to_integer<T: TryFrom<i128>>(self) -> Option<T> {
        let whole = match self {
            Self::Signed(value) => value.into(),
            Self::Unsigned(value) => value.into(),
            // `as` saturates, and no element type reaches the limits of `i128`.
            _ => self.to_f64().filter(|value| value.fract() == 0.0)? as i128,
        };
        T::try_from(whole).ok()
    }

    #[inline]
    pub(crate) fn to_f16(self) -> Option<f16> {
        self.to_float(f16::MANTISSA_DIGITS, nearest_f16, f16::is_finite)
    }

    #[inline]
    pub(crate) fn to_f32(self) -> Option<f32> {
        self.to_float(f32::MANTISSA_DIGITS, |value| value as f32, f32::is_finite)
    }

    #[inline]
    pub(crate) fn to_f64(self) -> Option<f64> {
        self.to_float(f64::MANTISSA_DIGITS, |value| value, f64::is_finite)
    }

    #[inline]
    pub(crate) fn to_complex32(self) -> Option<Complex32> {
        let (real, imaginary) = self.parts();
        Some(Complex::new(real.to_f32()?, imaginary.to_f32()?))
    }

    #[inline]
    pub(crate) fn to_complex64(self) -> Option<Complex64> {
        let (real, imaginary) = self.parts();
        Some(Complex::new(real.to_f64()?, imaginary.to_f64()?))
    }

    #[inline]
    fn parts(self) -> (Self, Self) {
        match self {
            Self::Complex(real, imaginary) => (Self::Real(real), Self::Real(imaginary)),
            real => (real, Self::Real(0.0)),
        }
    }

    /// Converts to a float type with `digits` binary digits.
    #[inline]
    fn to_float<F: Copy>(
        self,
        digits: u32,
        round: impl Fn(f64) -> F,
        is_finite: impl Fn(F) -> bool,
    ) -> Option<F> {
        let is_exact = |magnitude: u64| {
            magnitude >> digits == 0 || magnitude >> magnitude.trailing_zeros() >> digits == 0
        };
        let value = match self {
            Self::Signed(value) if is_exact(value.unsigned_abs()) => value as f64,
            Self::Unsigned(value) if is_exact(value) => value as f64,
            Self::Real(value) | Self::Complex(value, 0.0) => value,
            _ => return None,
        };
        Some(round(value)).filter(|rounded| is_finite(*rounded) || !value.is_finite())
    }
}

/// `f16::from_f64` rounds twice, and so misses the nearest value just above a tie. Rounding to an odd
/// `f32` first keeps the fact that the value was inexact.
pub fn nearest_f16(value: f64) -> f16 {
    let single = value as f32;
    let is_settled = !single.is_finite() || f64::from(single) == value || single.to_bits() & 1 == 1;
    f16::from_f32(match is_settled {
        true => single,
        false if f64::from(single) < value => single.next_up(),
        false => single.next_down(),
    })
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(value) => write!(f, "{value}"),
            Self::Unsigned(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Complex(real, imaginary) => write!(f, "{real:?}{imaginary:+?}i"),
        }
    }
}
