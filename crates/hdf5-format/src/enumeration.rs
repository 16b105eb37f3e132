//! The names and values of an enumerated datatype.

use std::collections::HashMap;

use sourcebook_core::arrow_array::StringArray;
use sourcebook_core::{DType, Error, Result};

use crate::cursor::little_endian;

/// An enumeration. Its methods take a value as the bytes of an integer in this machine's order.
pub struct Enumeration {
    names: StringArray,
    numbers: Vec<i128>,
    /// The position of each value's name, by the value's bytes.
    positions: HashMap<u64, i32>,
    size: usize,
    is_signed: bool,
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

    /// The position of a value's name. Fails if it has none.
    pub fn position(&self, value: &[u8]) -> Result<i32> {
        self.positions.get(&little_endian(value)).copied().ok_or_else(|| {
            let number = integer(value, self.is_signed);
            Error::invalid_data(format!("the value {number} is not one of its enumeration's"))
        })
    }

    /// A value's name. Fails if it has none.
    pub fn name(&self, value: &[u8]) -> Result<&str> {
        Ok(self.names.value(self.position(value)? as usize))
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
