//! What stored values stand for where their element type does not say: times, labels, text, and
//! pointers into the heap.

mod columns;
mod elements;

use std::collections::HashMap;
use std::sync::Arc;

use sourcebook_core::arrow_array::StringArray;
use sourcebook_core::{DType, Error, Result};

use crate::attributes::scalar;
use crate::datatype::Type;
use crate::encoding::Encoding;
use crate::format::cursor::little_endian;
use crate::pandas::Conversion;

#[derive(Clone)]
pub(crate) enum Meaning {
    Plain,
    /// Fixed strings that are text.
    Text(Encoding),
    /// Seconds since 1970.
    Time32,
    /// Seconds since 1970 in the high half, and microseconds in the low half.
    Time64,
    /// Seconds since 1970 as a float, which is how an index holds a [`Meaning::Time64`].
    Seconds,
    Labels(Arc<Labels>),
    /// A record, field by field.
    Fields(Vec<Meaning>),
    /// A pointer to any number of items.
    Sequence(Box<Type>),
    /// A pointer to a string.
    HeapText(Encoding),
    /// A pointer to text in items of 32 bits.
    CodePoints(Box<Type>),
    /// A pointer to a pickle.
    Pickled,
    Pandas(Conversion),
    /// Values of the kind that the text names cannot be read.
    Unsupported(&'static str),
}

impl Meaning {
    /// Whether any value has a variable length.
    pub(crate) fn uses_heap(&self) -> bool {
        match self {
            Self::Fields(fields) => fields.iter().any(Self::uses_heap),
            _ => matches!(
                self,
                Self::Sequence(_) | Self::HeapText(_) | Self::CodePoints(_) | Self::Pickled
            ),
        }
    }
}

/// An enumeration.
pub(crate) struct Labels {
    names: StringArray,
    /// The number that each name stands for, as a JSON list.
    numbers: String,
    /// The position of each value's name, by the value's bytes.
    positions: HashMap<u64, i32>,
    dtype: DType,
}

impl Labels {
    /// `values` are integers in this machine's byte order.
    pub(crate) fn new(names: Vec<String>, values: &[u8], dtype: &DType) -> Option<Self> {
        let cells = values.chunks_exact(dtype.size());
        let numbers: Option<Vec<i128>> =
            cells.clone().map(|cell| scalar(dtype, cell)?.as_int()).collect();
        let positions = cells.map(little_endian).zip(0..).collect();
        Some(Self {
            names: names.into(),
            numbers: format!("{:?}", numbers?),
            positions,
            dtype: dtype.clone(),
        })
    }

    fn position(&self, cell: &[u8]) -> Result<i32> {
        self.positions.get(&little_endian(cell)).copied().ok_or_else(|| {
            let number = scalar(&self.dtype, cell).unwrap_or_default();
            Error::invalid_data(format!("the value {number} is not one of its enumeration's"))
        })
    }

    pub(crate) fn name(&self, cell: &[u8]) -> Result<&str> {
        Ok(self.names.value(self.position(cell)? as usize))
    }
}

pub(crate) fn microseconds(halves: i64) -> i64 {
    (halves >> 32) * 1_000_000 + i64::from(halves as i32)
}

fn unsupported(what: &str) -> Error {
    Error::unsupported(format!("{what} cannot be read"))
}
