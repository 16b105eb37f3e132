//! Converts the elements of a source to the type of its virtual dataset, as libhdf5 does.

use std::ops::Range;

use sourcebook_core::{DType, Field};
use sourcebook_hdf5_format::datatype::{Number, NumberFormat};

use crate::logical_type::{ElementType, LogicalType};

/// A conversion between values in this machine's byte order.
pub(super) enum Cast {
    /// Strings are cut or padded to their new size, and all else keeps its size.
    Copy,
    Number(DType, DType),
    /// From a number of an unusual width.
    Unpack(NumberFormat, DType),
    /// Fields are matched by name.
    Fields(Vec<FieldCast>),
}

pub(super) struct FieldCast {
    from: Range<usize>,
    to: Range<usize>,
    /// The number of values in the field.
    count: usize,
    cast: Cast,
}

impl Cast {
    /// `None` if the one type cannot be converted to the other.
    pub(super) fn between(source: &ElementType, target: &ElementType) -> Option<Self> {
        use LogicalType::*;
        let from = source.stored.dtype();
        let to = target.stored.dtype();
        let is_number =
            |dtype: &DType| Number::load(dtype, &[0; 8][..dtype.size().min(8)]).is_some();
        let is_time = |dtype: &DType| matches!(dtype, DType::DateTime(_) | DType::TimeDelta(_));
        if source.shape != target.shape {
            return None;
        }
        let is_same = match (&source.logical, &target.logical) {
            (Fields(_), Fields(_)) => return Self::of_fields(source, target),
            (Plain | Text(_), Plain | Text(_)) => match (from, to) {
                (DType::Bytes(_), DType::Bytes(_)) => return Some(Self::Copy),
                // Our writer marks times in an attribute, which only one of the two may have.
                (DType::Int64, time) | (time, DType::Int64) if is_time(time) => {
                    return Some(Self::Copy);
                }
                _ if from != to && is_number(from) && is_number(to) => {
                    return Some(Self::Number(from.clone(), to.clone()));
                }
                _ => true,
            },
            (Unusual(format), Plain) if is_number(to) && format.size() == from.size() => {
                return Some(Self::Unpack(*format, to.clone()));
            }
            (Unusual(one), Unusual(other)) => one == other,
            (Labels(one), Labels(other)) => {
                one.names() == other.names() && one.numbers() == other.numbers()
            }
            (Sequence(one), Sequence(other)) => {
                one.stored == other.stored && Self::between(one, other)?.is_copy()
            }
            (one, other) => std::mem::discriminant(one) == std::mem::discriminant(other),
        };
        (is_same && from == to).then_some(Self::Copy)
    }

    fn of_fields(source: &ElementType, target: &ElementType) -> Option<Self> {
        let available = source.fields();
        let field = |(to, target): (&Field, ElementType)| {
            let (from, source) = available.iter().find(|(from, _)| from.name == to.name)?;
            Some(FieldCast {
                from: from.offset..from.offset + from.size(),
                to: to.offset..to.offset + to.size(),
                count: to.count(),
                cast: Self::between(source, &target)?,
            })
        };
        target.fields().into_iter().map(field).collect::<Option<_>>().map(Self::Fields)
    }

    /// Whether it changes nothing between two types that are stored alike.
    pub(super) fn is_copy(&self) -> bool {
        match self {
            Self::Fields(fields) => fields.iter().all(|field| field.cast.is_copy()),
            _ => matches!(self, Self::Copy),
        }
    }

    /// Converts `count` values.
    pub(super) fn apply(&self, count: usize, from: &[u8], to: &mut [u8]) {
        if to.is_empty() {
            return;
        }
        let to_size = to.len() / count;
        for (from, to) in from.chunks_exact(from.len() / count).zip(to.chunks_exact_mut(to_size)) {
            let (number, dtype) = match self {
                Self::Number(source, dtype) => (Number::load(source, from), dtype),
                Self::Unpack(format, dtype) => (format.value(from), dtype),
                Self::Copy => {
                    let (kept, padding) = to.split_at_mut(from.len().min(to_size));
                    kept.copy_from_slice(&from[..kept.len()]);
                    padding.fill(0);
                    continue;
                }
                Self::Fields(fields) => {
                    for field in fields {
                        let values = &from[field.from.clone()];
                        field.cast.apply(field.count, values, &mut to[field.to.clone()]);
                    }
                    continue;
                }
            };
            // Only an integer that is too large for every type has no value.
            number.unwrap_or(Number::Integer(i128::MAX)).store(dtype, to);
        }
    }
}
