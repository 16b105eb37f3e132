//! Shortcuts that read the usual numbers and booleans as whole words, and not byte by byte.
//!
//! A loop over digits ends at a place that the processor cannot predict. These functions load the 16
//! bytes that end with the field, and mask off what lies before it. They give `None` for anything
//! unusual, which the general parsers then read.

use std::ops::Range;

use super::values::MAX_EXACT_INTEGER;

const WORD_BYTES: usize = 16;
/// For each length, the highest that many bytes of a word.
const LAST_BYTES: [u128; WORD_BYTES + 1] = {
    let mut masks = [0; WORD_BYTES + 1];
    let mut len = 1;
    while len <= WORD_BYTES {
        masks[len] = u128::MAX << (8 * (WORD_BYTES - len));
        len += 1;
    }
    masks
};
const POWERS_OF_TEN: [f64; WORD_BYTES] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
/// How many digits are cut off a number that is longer than a word.
const TAIL_DIGITS: usize = 8;
const POWERS_OF_FIVE: [u64; WORD_BYTES + TAIL_DIGITS] = {
    let mut powers = [1; WORD_BYTES + TAIL_DIGITS];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 5 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

const fn repeated(byte: u8) -> u128 {
    u128::from_ne_bytes([byte; WORD_BYTES])
}

/// The bytes that end at an offset, with the first as the lowest.
#[inline(always)]
fn word_before(text: &str, end: usize) -> Option<u128> {
    Some(u128::from_le_bytes(*text.as_bytes().get(..end)?.last_chunk()?))
}

/// A field of up to 16 characters after its sign.
struct Unsigned {
    is_negative: bool,
    len: usize,
    /// One byte for each character, which holds the value of a digit. Zeros fill the start.
    digits: u128,
}

impl Unsigned {
    #[inline(always)]
    fn load(text: &str, range: Range<usize>) -> Option<Self> {
        let is_negative = *text.as_bytes().get(range.start)? == b'-';
        let len = range.len().checked_sub(usize::from(is_negative)).filter(|len| *len > 0)?;
        let digits = (word_before(text, range.end)? ^ repeated(b'0')) & LAST_BYTES.get(len)?;
        Some(Self { is_negative, len, digits })
    }

    /// The top bit of each byte that is no digit, and perhaps of one that follows a byte beyond ASCII.
    #[inline(always)]
    fn others(&self) -> u128 {
        (self.digits.wrapping_add(repeated(0x80 - 10)) | self.digits) & repeated(0x80)
    }
}

/// The number that 16 digits spell. Each multiplication joins neighbouring groups of digits.
#[inline(always)]
fn value_of(digits: u128) -> u64 {
    let eight = |digits: u64| {
        let pairs = (digits.wrapping_mul((10 << 8) | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul((100 << 16) | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
        fours.wrapping_mul((10_000 << 32) | 1) >> 32
    };
    eight(digits as u64) * 100_000_000 + eight((digits >> 64) as u64)
}

#[inline(always)]
pub(super) fn integer(text: &str, range: Range<usize>) -> Option<i64> {
    let field = Unsigned::load(text, range).filter(|field| field.others() == 0)?;
    let magnitude = value_of(field.digits).cast_signed();
    // `-0` fits no unsigned type, which only the general parser knows.
    let is_minus_zero = field.is_negative & (magnitude == 0);
    (!is_minus_zero).then_some(magnitude * (1 - 2 * i64::from(field.is_negative)))
}

/// The nearest float, for a number that is too small to be an integer which a float would round.
#[inline(always)]
pub(super) fn float(text: &str, range: Range<usize>, decimal: u8) -> Option<f64> {
    let Some(number) = Decimal::load(text, range.clone(), decimal) else {
        return long_float(text, range, decimal);
    };
    // A float holds both these digits and this power of ten exactly, so one division rounds correctly.
    let digits = number.digits.cast_signed() as f64;
    let magnitude = digits / POWERS_OF_TEN[number.places];
    (digits < MAX_EXACT_INTEGER).then_some(with_sign(magnitude, number.is_negative))
}

/// As [`float`], for a number with an exponent or with the 17 digits that keep every bit.
#[inline(never)]
fn long_float(text: &str, range: Range<usize>, decimal: u8) -> Option<f64> {
    let in_two_parts = || {
        let cut = range.start + range.len().checked_sub(TAIL_DIGITS)?;
        let tail = Unsigned::load(text, cut..range.end)?;
        let head = Decimal::load(text, range.start..cut, decimal)?;
        if tail.is_negative || tail.others() != 0 || !head.has_mark {
            return None;
        }
        let digits = head.digits.checked_mul(100_000_000)?.checked_add(value_of(tail.digits))?;
        Some(with_sign(quotient(digits, head.places + TAIL_DIGITS)?, head.is_negative))
    };
    in_two_parts().or_else(|| {
        let number = text.get(range).filter(|_| decimal == b'.')?.parse::<f64>().ok()?;
        (number.abs() < MAX_EXACT_INTEGER).then_some(number)
    })
}

/// The float that is nearest to `digits` / 10^`places`, unless that is zero.
///
/// Of the power of ten, only the power of five needs a division. Its quotient gets at least 62 bits, and
/// the lowest is set if there is a remainder, so that the conversion rounds as the exact value would.
#[inline(always)]
fn quotient(digits: u64, places: usize) -> Option<f64> {
    const QUOTIENT_BITS: u32 = 62;
    const EXPONENT_BIAS: u32 = 1023;
    let power = POWERS_OF_FIVE[places];
    let dividend = u128::from(digits.checked_shl(digits.leading_zeros())?) << QUOTIENT_BITS;
    let divisor = u128::from(power << power.leading_zeros());
    let whole = dividend / divisor;
    let rounded = (whole as i64 | i64::from(whole * divisor != dividend)) as f64;
    let shifts = QUOTIENT_BITS + digits.leading_zeros() + places as u32;
    let exponent = EXPONENT_BIAS + power.leading_zeros() - shifts;
    Some(rounded * f64::from_bits(u64::from(exponent) << 52))
}

#[inline(always)]
fn with_sign(magnitude: f64, is_negative: bool) -> f64 {
    f64::from_bits(magnitude.to_bits() | (u64::from(is_negative) << 63))
}

/// A field of up to 16 digits, or of 15 and a decimal mark.
struct Decimal {
    is_negative: bool,
    has_mark: bool,
    digits: u64,
    /// How many of the digits follow the mark.
    places: usize,
}

impl Decimal {
    #[inline(always)]
    fn load(text: &str, range: Range<usize>, decimal: u8) -> Option<Self> {
        let field = Unsigned::load(text, range)?;
        // The lowest bit of the decimal mark's byte, or zero if there is no mark.
        let mark = field.others() >> 7;
        let has_mark = mark != 0;
        let before_mark = mark.wrapping_sub(u128::from(has_mark));
        let mark_byte = (mark << 8).wrapping_sub(mark);
        let is_decimal = (field.digits ^ repeated(decimal ^ b'0')) & mark_byte == 0;
        if (mark & before_mark != 0) | !is_decimal | (field.len == usize::from(has_mark)) {
            return None;
        }
        let whole = field.digits & before_mark;
        let fraction = field.digits & !(before_mark | mark_byte);
        Some(Self {
            is_negative: field.is_negative,
            has_mark,
            digits: value_of((whole << 8) | fraction),
            // Without a mark, all 128 bits are zeros, which gives no places.
            places: mark.leading_zeros() as usize / 8 % WORD_BYTES,
        })
    }
}

/// `true` or `false`, in any letter case.
#[inline(always)]
pub(super) fn boolean(text: &str, range: Range<usize>) -> Option<bool> {
    const TRUE: u128 = u128::from_le_bytes(*b"\0\0\0\0\0\0\0\0\0\0\0\0true");
    const FALSE: u128 = u128::from_le_bytes(*b"\0\0\0\0\0\0\0\0\0\0\0false");
    let lower = (word_before(text, range.end)? | repeated(0x20)) & LAST_BYTES.get(range.len())?;
    let is_true = range.len() == "true".len();
    (lower == [FALSE, TRUE][usize::from(is_true)]).then_some(is_true)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::values::{NumberFormat, true_or_false};
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn a_shortcut_gives_what_the_general_parser_does(
            field in r"-?[0-9]{0,18}|-?[0-9]{0,9}[.,][0-9]{0,20}|[-+0-9.,e/:é ]{0,6}|(?i:x?true|false)",
            decimal in prop::sample::select(b".,".as_slice()),
        ) {
            let text = format!("-1234567.9012345{field}-1");
            let range = WORD_BYTES..WORD_BYTES + field.len();
            let format = NumberFormat { decimal, thousands: None };
            if let Some(quick) = integer(&text, range.clone()) {
                prop_assert_eq!(Some(quick), format.integer(&field));
            }
            if let Some(quick) = float(&text, range.clone(), decimal) {
                let general = format.unrounded_float(&field);
                prop_assert_eq!(Some(quick.to_bits()), general.map(f64::to_bits));
            }
            prop_assert_eq!(boolean(&text, range), true_or_false(&field));
        }
    }
}
