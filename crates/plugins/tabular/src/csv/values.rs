//! How one field's text is read as a number, a boolean or a missing value.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::str::FromStr;

use serde_json::Value;

use super::options::{Options, Word, for_column};

/// A 64-bit float holds every integer up to this one exactly.
pub(super) const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// The texts that mean a missing value in one column.
#[derive(Debug, Default)]
pub(super) struct MissingValues {
    has_defaults: bool,
    texts: BTreeSet<String>,
    /// As in pandas, `-99.90` also stands for `-99.9` among numbers.
    numbers: Vec<f64>,
}

impl MissingValues {
    pub(super) fn defaults() -> Self {
        Self { has_defaults: true, ..Self::default() }
    }

    pub(super) fn of_column(name: &str, position: Option<usize>, options: &Options) -> Self {
        if options.na_filter == Some(false) {
            return Self::default();
        }
        let given = for_column(&options.na_values, name, position);
        let given =
            given.map(|one| one.as_array().map_or(std::slice::from_ref(one), Vec::as_slice));
        let mut missing =
            Self { has_defaults: options.keep_default_na != Some(false), ..Self::default() };
        for value in given.unwrap_or_default() {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Bool(true) => "True".into(),
                Value::Bool(false) => "False".into(),
                other => other.to_string(),
            };
            if let Ok(number) = text.parse::<f64>() {
                missing.numbers.push(number);
                if number.fract() == 0.0 && number.abs() < MAX_EXACT_INTEGER {
                    missing.texts.extend([format!("{number:.0}"), format!("{number:.1}")]);
                }
            }
            missing.texts.insert(text);
        }
        // A float beyond 2^53 equals several integers, so such a value is matched only by its text.
        missing
            .numbers
            .retain(|number| number.abs() < MAX_EXACT_INTEGER || number.abs() > u64::MAX as f64);
        missing
    }

    /// Whether `na_values` adds to the defaults, of which none is a number or a boolean.
    pub(super) fn has_given(&self) -> bool {
        !self.texts.is_empty()
    }

    /// A test that clears most texts with no jump that would be hard to predict.
    #[inline(always)]
    pub(super) fn may_have_text(&self, text: &[u8]) -> bool {
        const STARTS_DEFAULT: [bool; 256] = {
            let mut table = [false; 256];
            let mut starts = b"#-1<Nn".as_slice();
            while let [first, rest @ ..] = starts {
                table[*first as usize] = true;
                starts = rest;
            }
            table
        };
        let is_short = text.len() <= "#N/A N/A".len();
        self.has_given()
            | text.first().is_none_or(|first| is_short & STARTS_DEFAULT[*first as usize])
    }

    #[inline]
    pub(super) fn has_text(&self, text: &str) -> bool {
        #[rustfmt::skip]
        let is_default = matches!(
            text,
            "" | "#N/A" | "#N/A N/A" | "#NA" | "-1.#IND" | "-1.#QNAN" | "-NaN" | "-nan" | "1.#IND"
                | "1.#QNAN" | "<NA>" | "N/A" | "NA" | "NULL" | "NaN" | "None" | "n/a" | "nan" | "null"
        );
        (is_default && self.has_defaults) || (!self.texts.is_empty() && self.texts.contains(text))
    }

    #[inline]
    pub(super) fn has_number(&self, text: &str, numbers: NumberFormat) -> bool {
        !self.numbers.is_empty() && numbers.float(text).is_some_and(|n| self.numbers.contains(&n))
    }
}

/// How numbers are written.
#[derive(Clone, Copy, Debug)]
pub(super) struct NumberFormat {
    pub(super) decimal: u8,
    pub(super) thousands: Option<char>,
}

impl NumberFormat {
    /// The text in the form that Rust parses: with a decimal point, and no thousands separators.
    #[inline(always)]
    fn normalized(self, text: &str) -> Option<Cow<'_, str>> {
        let text = text.trim_ascii();
        if self.decimal == b'.' && self.thousands.is_none() {
            return Some(text.into());
        }
        self.without_locale(text).map(Cow::from)
    }

    fn without_locale(self, text: &str) -> Option<String> {
        let mut normalized = String::with_capacity(text.len());
        let mut is_fraction = false;
        for next in text.chars() {
            match next {
                _ if next == char::from(self.decimal) => {
                    is_fraction = true;
                    normalized.push('.');
                }
                _ if Some(next) == self.thousands => {
                    (!is_fraction && normalized.ends_with(|c: char| c.is_ascii_digit()))
                        .then_some(())?;
                }
                '.' => return None,
                _ => normalized.push(next),
            }
        }
        Some(normalized)
    }

    #[inline]
    pub(super) fn integer<T: FromStr>(self, text: &str) -> Option<T> {
        self.normalized(text)?.parse().ok()
    }

    /// An integer, even if it is written as `3.0`.
    #[inline]
    pub(super) fn whole<T: FromStr>(self, text: &str) -> Option<T> {
        let normalized = self.normalized(text)?;
        normalized
            .parse()
            .ok()
            .or_else(|| normalized.trim_end_matches('0').strip_suffix('.')?.parse().ok())
    }

    /// The nearest float, which is infinite for a number beyond the type's range.
    #[inline]
    pub(super) fn float(self, text: &str) -> Option<f64> {
        self.normalized(text)?.parse().ok().filter(|number: &f64| !number.is_nan())
    }

    /// A float, unless the text is an integer that it would round, such as a long identifier.
    #[inline]
    pub(super) fn unrounded_float(self, text: &str) -> Option<f64> {
        let number = self.float(text)?;
        if number.abs() < MAX_EXACT_INTEGER {
            return Some(number);
        }
        let normalized = self.normalized(text)?;
        let digits = normalized.trim_start_matches(['-', '+', '0']);
        let is_integer = digits.bytes().all(|byte| byte.is_ascii_digit());
        (!is_integer || format!("{:.0}", number.abs()) == digits).then_some(number)
    }
}

/// The texts that `true_values` and `false_values` add to `true` and `false`.
#[derive(Debug, Default)]
pub(super) struct Booleans {
    true_texts: BTreeSet<String>,
    false_texts: BTreeSet<String>,
}

impl Booleans {
    pub(super) fn new(options: &Options) -> Self {
        let texts = |words: &[Word]| words.iter().map(|word| word.0.clone()).collect();
        Self { true_texts: texts(&options.true_values), false_texts: texts(&options.false_values) }
    }

    pub(super) fn has_given(&self) -> bool {
        !self.true_texts.is_empty() || !self.false_texts.is_empty()
    }

    pub(super) fn parse(&self, text: &str) -> Option<bool> {
        if self.true_texts.contains(text) {
            return Some(true);
        }
        true_or_false(text).or_else(|| self.false_texts.contains(text).then_some(false))
    }
}

pub(super) fn true_or_false(text: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find_map(|(word, value)| text.eq_ignore_ascii_case(word).then_some(value))
}

/// The text with a hyphen in place of the typographic minus sign, if it has one.
pub(super) fn with_ascii_minus(text: &str) -> Option<String> {
    text.contains('\u{2212}').then(|| text.replace('\u{2212}', "-"))
}

/// Whether this is a number whose whole part is in groups of three digits, or is a single group. In
/// India, the groups before the last have two.
pub(super) fn is_grouped(text: &str, thousands: char, decimal: char) -> bool {
    let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once(decimal).unwrap_or((unsigned, "0"));
    let mut groups = whole.split(thousands);
    let is_first = |group: &str| {
        is_digits(group) && group.len() <= 3 && (group == whole || !group.starts_with('0'))
    };
    let has_len = |group: &str, len: usize| is_digits(group) && group.len() == len;
    is_digits(fraction)
        && groups.next().is_some_and(is_first)
        && groups.next_back().is_none_or(|last| has_len(last, 3))
        && groups.all(|group| has_len(group, 3) || (thousands == ',' && has_len(group, 2)))
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
