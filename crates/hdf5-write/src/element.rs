//! A node's element type, and the way from a caller's values to its stored bytes.

use std::borrow::Cow;
use std::sync::Arc;

use sourcebook_core::plugin::StoredType;
use sourcebook_core::{DType, Error, Field, Record, Result};
use sourcebook_hdf5_format::datatype::{Datatype, TypeClass, time64_microseconds};
use sourcebook_hdf5_format::enumeration::Enumeration;

use crate::Values;
use crate::errors::damaged;

pub(crate) struct ElementType {
    /// What callers give. As in PyTables, a `Time64Col` is `float64` and an enumeration its integers.
    pub(crate) dtype: DType,
    /// The axes of an array type, which callers see as trailing axes.
    pub(crate) shape: Vec<usize>,
    /// In bytes, with those axes.
    pub(crate) size: usize,
    /// The stored type, if its byte order is not this machine's. Swapping works in both directions.
    foreign_order: Option<StoredType>,
    converted: Vec<ConvertedField>,
}

/// Values within each element that need more than a copy.
struct ConvertedField {
    offset: usize,
    count: usize,
    size: usize,
    /// An enumeration's values, or `None` for a `Time64Col`.
    allowed: Option<Arc<Enumeration>>,
}

impl ElementType {
    pub(crate) fn new(parsed: Datatype) -> Result<Self> {
        let size = parsed.size().ok_or_else(|| damaged("a datatype of impossible size"))?;
        let mut whole = Field::new("", parsed.stored.dtype().clone(), 0);
        whole.shape = parsed.shape;
        let mut converted = Vec::new();
        let dtype = find_converted(&whole, 0, &parsed.class, &mut converted)?;
        let is_native = parsed.stored == StoredType::new(whole.dtype, cfg!(target_endian = "big"));
        let foreign_order = (!is_native).then_some(parsed.stored);
        Ok(Self { dtype, shape: whole.shape, size, foreign_order, converted })
    }

    /// Whether the field at an offset is neither a `Time64Col` nor an enumeration.
    pub(crate) fn is_plain_at(&self, offset: usize) -> bool {
        !self.converted.iter().any(|field| field.offset == offset)
    }

    pub(crate) fn stored_bytes<'a>(&self, values: &Values<'a>) -> Result<Cow<'a, [u8]>> {
        let mut bytes = values.converted(&self.dtype)?;
        for field in &self.converted {
            for cell in field.cells(bytes.to_mut(), self.size) {
                match &field.allowed {
                    Some(allowed) if allowed.position(cell).is_some() => {}
                    Some(_) => {
                        return Err(Error::invalid_argument(
                            "a value is not one of its enumeration's",
                        ));
                    }
                    None => cell.copy_from_slice(
                        &time64(bytemuck::pod_read_unaligned(cell))?.to_ne_bytes(),
                    ),
                }
            }
        }
        if let Some(order) = &self.foreign_order {
            order.make_native(bytes.to_mut());
        }
        Ok(bytes)
    }

    pub(crate) fn make_native(&self, bytes: &mut [u8]) {
        if let Some(order) = &self.foreign_order {
            order.make_native(bytes);
        }
        for field in self.converted.iter().filter(|field| field.allowed.is_none()) {
            for cell in field.cells(bytes, self.size) {
                let seconds = time64_microseconds(bytemuck::pod_read_unaligned(cell)) as f64 / 1e6;
                cell.copy_from_slice(&seconds.to_ne_bytes());
            }
        }
    }
}

impl ConvertedField {
    fn cells<'b>(
        &self,
        bytes: &'b mut [u8],
        element_size: usize,
    ) -> impl Iterator<Item = &'b mut [u8]> {
        let Self { offset, count, size, .. } = *self;
        let elements = bytes.chunks_exact_mut(element_size);
        elements.flat_map(move |element| element[offset..][..count * size].chunks_exact_mut(size))
    }
}

/// Whole seconds in the high half, and microseconds in the low half.
fn time64(seconds: f64) -> Result<i64> {
    if !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&seconds) {
        return Err(Error::invalid_argument(format!("{seconds} is out of range for a Time64Col")));
    }
    Ok((seconds as i64) << 32 | i64::from((seconds.fract() * 1e6).round() as i32 as u32))
}

/// Collects the fields that need more than a copy, and returns the type that callers see.
fn find_converted(
    field: &Field,
    base: usize,
    class: &TypeClass,
    found: &mut Vec<ConvertedField>,
) -> Result<DType> {
    let offset = base + field.offset;
    let count = field.count();
    let size = field.dtype.size();
    match (class, field.dtype.as_record()) {
        (TypeClass::Plain | TypeClass::String { .. } | TypeClass::Time32, _) => {}
        (TypeClass::Time64, _) => {
            found.push(ConvertedField { offset, count, size, allowed: None });
            return Ok(DType::Float64);
        }
        (TypeClass::Enumeration(enumeration), _) => {
            found.push(ConvertedField { offset, count, size, allowed: Some(enumeration.clone()) });
        }
        (TypeClass::Compound(classes), Some(record)) if count == 1 => {
            let mut fields = record.fields().to_vec();
            for (field, class) in fields.iter_mut().zip(classes) {
                field.dtype = find_converted(field, offset, class, found)?;
            }
            return Record::new(fields, size).map(DType::Record);
        }
        _ => return Err(Error::unsupported("it holds values of a type that the writer lacks")),
    }
    Ok(field.dtype.clone())
}
