//! The names and values of an enumerated datatype.

use std::borrow::Cow;
use std::collections::HashMap;

use sourcebook_core::DType;
use sourcebook_core::arrow_array::StringArray;

use crate::cursor::little_endian;

/// An enumeration. Its methods take a value as the bytes of an integer in this machine's order.
pub struct Enumeration {
    names: StringArray,
    numbers: Vec<i128>,
    /// The position of each value's name, by the value's bytes.
    positions: HashMap<u64, i32>,
    size: usize,
    is_signed: bool,
    /// Whether a name could be taken for a value that has none.
    has_numeric_name: bool,
}

impl Enumeration {
    /// `None` unless the values are integers.
    pub(crate) fn new(names: Vec<String>, values: &[u8], dtype: &DType) -> Option<Self> {
        let is_signed = match dtype {
            DType::Int8 | DType::Int16 | DType::Int32 | DType::Int64 => true,
            DType::UInt8 | DType::UInt16 | DType::UInt32 | DType::UInt64 => false,
            _ => return None,
        };
        let values = values.chunks_exact(dtype.size());
        Some(Self {
            has_numeric_name: names.iter().any(|name| name.parse::<i128>().is_ok()),
            names: names.into(),
            numbers: values.clone().map(|value| integer(value, is_signed)).collect(),
            positions: values.map(little_endian).zip(0..).collect(),
            size: dtype.size(),
            is_signed,
        })
    }

    /// The names, in the order in which the file lists them.
    pub fn names(&self) -> &StringArray {
        &self.names
    }

    /// The number that each name stands for.
    pub fn numbers(&self) -> &[i128] {
        &self.numbers
    }

    /// The size of a value in bytes.
    pub fn value_bytes(&self) -> usize {
        self.size
    }

    /// The position of a value's name, if it has one.
    pub fn position(&self, value: &[u8]) -> Option<i32> {
        self.positions.get(&little_endian(value)).copied()
    }

    /// A value's name, or else its number. That follows a `#` if any name is a number itself.
    pub fn text(&self, value: &[u8]) -> Cow<'_, str> {
        match self.position(value) {
            Some(position) => self.names.value(position as usize).into(),
            None => self.number_text(integer(value, self.is_signed)).into(),
        }
    }

    /// The most characters that [`Enumeration::text`] gives.
    pub fn text_width(&self) -> usize {
        let values = 1i128 << (8 * self.size);
        let longest_number =
            self.number_text(if self.is_signed { -values / 2 } else { values - 1 });
        let widths = self.names.iter().flatten().map(|name| name.chars().count());
        widths.fold(longest_number.len(), usize::max)
    }

    fn number_text(&self, number: i128) -> String {
        format!("{}{number}", if self.has_numeric_name { "#" } else { "" })
    }
}

/// The integer in 1 to 8 bytes.
fn integer(value: &[u8], is_signed: bool) -> i128 {
    let bits = if cfg!(target_endian = "big") {
        little_endian(value).swap_bytes() >> (64 - 8 * value.len())
    } else {
        little_endian(value)
    };
    let unused = 128 - 8 * value.len();
    if is_signed { i128::from(bits) << unused >> unused } else { i128::from(bits) }
}
