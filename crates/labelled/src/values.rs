//! Values in memory, which are compared between files by what they stand for.

use sourcebook_core::plugin::unpadded;
use sourcebook_core::{Array, DType};

use crate::cf::{Coding, Number, Time};

#[derive(Debug, PartialEq)]
pub(crate) struct Values {
    pub(crate) stored: Array,
    pub(crate) coding: Coding,
}

/// What one element stands for.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(crate) enum Label {
    Number(Number),
    /// Characters, or the bytes of any other type.
    Text(Vec<u32>),
}

impl Values {
    /// Whether both stand for the same values, however each is stored.
    pub(crate) fn equals(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self == other
            || (self.stored.shape() == other.stored.shape()
                && self.is_comparable(other)
                && self.elements(1).eq(other.elements(1)))
    }

    /// Whether their labels can be put in one order.
    pub(crate) fn is_comparable(&self, other: &Self) -> bool {
        let kind = |dtype: &DType| match dtype {
            DType::DateTime(_) | DType::TimeDelta(_) => Some(dtype.clone()),
            DType::Bytes(_) | DType::Unicode(_) => Some(DType::Unicode(0)),
            _ => None,
        };
        kind(self.stored.dtype()) == kind(other.stored.dtype())
            && self.coding.time.is_comparable(&other.coding.time)
    }

    pub(crate) fn are_dates(&self) -> bool {
        matches!(self.coding.time, Time::Dates(_) | Time::Unknown(_))
            || matches!(self.stored.dtype(), DType::DateTime(_))
    }

    /// The labels of an index. If it has a second axis, that holds the characters of each.
    pub(crate) fn labels(&self) -> Vec<Label> {
        self.elements(self.stored.shape().get(1).copied().unwrap_or(1)).collect()
    }

    fn elements(&self, width: usize) -> impl Iterator<Item = Label> {
        let dtype = self.stored.dtype();
        let elements = self.stored.as_bytes().chunks_exact((dtype.size() * width).max(1));
        elements.map(move |bytes| match self.coding.meaning(dtype, bytes) {
            Some(number) => Label::Number(number),
            None if matches!(dtype, DType::Unicode(_)) => {
                let codes = bytes.as_chunks().0.iter().take(unpadded(bytes).len().div_ceil(4));
                Label::Text(codes.copied().map(u32::from_ne_bytes).collect())
            }
            None => Label::Text(unpadded(bytes).iter().copied().map(u32::from).collect()),
        })
    }
}

impl Label {
    pub(crate) fn is_missing(&self) -> bool {
        matches!(self, Self::Number(number) if number.is_nan())
    }
}
