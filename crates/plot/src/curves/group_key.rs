//! The values of the column by which a table is split into groups.

use std::borrow::Cow;
use std::fmt;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use chrono::{DateTime, NaiveTime};

use crate::column::Values;

/// One row's value. Keys of one column are ordered as a legend lists them.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(super) enum Key<'a> {
    Flag(bool),
    Integer(i128),
    Single(f32),
    Number(f64),
    /// Seconds since 1970.
    Time(f64),
    Text(Cow<'a, [u8]>),
    /// Null or NaN.
    Missing,
}

impl Key<'_> {
    pub(super) fn to_owned_key(&self) -> Key<'static> {
        match self {
            Self::Flag(flag) => Key::Flag(*flag),
            Self::Integer(number) => Key::Integer(*number),
            Self::Single(number) => Key::Single(*number),
            Self::Number(number) => Key::Number(*number),
            Self::Time(seconds) => Key::Time(*seconds),
            Self::Text(text) => Key::Text(text.to_vec().into()),
            Self::Missing => Key::Missing,
        }
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Integer(number) => write!(f, "{number}"),
            // Unlike `Display`, this writes a very small or large number with an exponent.
            Self::Single(number) => write!(f, "{number:?}"),
            Self::Number(number) => write!(f, "{number:?}"),
            Self::Time(seconds) => match DateTime::from_timestamp_micros((seconds * 1e6) as i64) {
                Some(time) if time.time() == NaiveTime::MIN => write!(f, "{}", time.date_naive()),
                Some(time) => write!(f, "{}", time.naive_utc()),
                None => write!(f, "{seconds:?} s"),
            },
            Self::Text(text) => f.write_str(&String::from_utf8_lossy(text)),
            Self::Missing => f.write_str("missing"),
        }
    }
}

/// Each row's key, or `None` if the column is nested.
pub(super) fn keys(column: &ArrayRef) -> Option<Vec<Key<'_>>> {
    fn all<'a, T>(
        values: impl IntoIterator<Item = Option<T>>,
        key: impl Fn(T) -> Key<'a>,
    ) -> Vec<Key<'a>> {
        values.into_iter().map(|value| value.map_or(Key::Missing, &key)).collect()
    }
    fn bytes(bytes: &[u8]) -> Key<'_> {
        Key::Text(bytes.into())
    }
    fn text(text: &str) -> Key<'_> {
        bytes(text.as_bytes())
    }
    let numbers = |key: fn(f64) -> Key<'static>| {
        let values = Values::of(column)?.numbers;
        Some(all(values.into_iter().map(|value| (!value.is_nan()).then_some(value)), key))
    };
    Some(match column.data_type() {
        DataType::Utf8 => all(column.as_string::<i32>(), text),
        DataType::LargeUtf8 => all(column.as_string::<i64>(), text),
        DataType::Utf8View => all(column.as_string_view(), text),
        DataType::Binary => all(column.as_binary::<i32>(), bytes),
        DataType::LargeBinary => all(column.as_binary::<i64>(), bytes),
        DataType::BinaryView => all(column.as_binary_view(), bytes),
        DataType::FixedSizeBinary(_) => all(column.as_fixed_size_binary(), bytes),
        DataType::Boolean => all(column.as_boolean(), Key::Flag),
        // A float would merge neighbouring values of these.
        DataType::Int64 => all(column.as_primitive::<Int64Type>(), |n| Key::Integer(n.into())),
        DataType::UInt64 => all(column.as_primitive::<UInt64Type>(), |n| Key::Integer(n.into())),
        DataType::Float32 => {
            let values = column.as_primitive::<Float32Type>().iter();
            all(values.map(|value| value.filter(|value| !value.is_nan())), Key::Single)
        }
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => numbers(Key::Time)?,
        DataType::Dictionary(..) => {
            let dictionary = column.as_any_dictionary();
            let values = keys(dictionary.values())?;
            if values.is_empty() {
                return Some(vec![Key::Missing; column.len()]);
            }
            let positions = dictionary.normalized_keys().into_iter().enumerate();
            let positions = positions.map(|(row, at)| column.is_valid(row).then_some(at));
            all(positions, |at| values[at].clone())
        }
        other if other.is_integer() => numbers(|number| Key::Integer(number as i128))?,
        _ => numbers(Key::Number)?,
    })
}
