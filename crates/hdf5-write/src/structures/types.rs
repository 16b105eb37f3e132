//! Datatype and dataspace messages, as PyTables writes them.

use sourcebook_core::{DType, Error, Field, Record, Result};

use super::{Put, UNDEFINED};

const IS_BIG_ENDIAN: u64 = cfg!(target_endian = "big") as u64;
const IS_SIGNED: u64 = 8;
const ZERO_PADDED: u64 = 1;
const UTF8: u64 = 1 << 4;
const MAX_DEPTH: usize = 16;
pub(crate) const MAX_RANK: usize = 31;
/// The largest element, which a chunk must hold.
const MAX_SIZE: usize = 1 << 30;
/// The class of a datatype whose values have any length.
pub(crate) const VARIABLE: u8 = 9;

/// The type in which values are stored: records are packed, and text is UTF-8 in the same room.
pub(crate) fn stored_form(dtype: &DType) -> Result<DType> {
    let stored = |field: &Field| {
        let mut own = Field::new(&field.name, stored_form(&field.dtype)?, 0);
        own.shape.clone_from(&field.shape);
        Ok(own)
    };
    Ok(match dtype {
        DType::Unicode(_) => DType::Bytes(dtype.size()),
        DType::Record(record) => DType::Record(Record::packed(
            record.fields().iter().map(stored).collect::<Result<Vec<_>>>()?,
        )?),
        other => other.clone(),
    })
}

/// The datatype of the [`stored_form`].
pub(crate) fn datatype(dtype: &DType) -> Result<Vec<u8>> {
    let mut message = Vec::new();
    put_type(&mut message, dtype, 0).map(|_| message)
}

/// The datatype of rows of any length.
pub(crate) fn sequence_of(dtype: &DType) -> Result<Vec<u8>> {
    let mut message = Vec::new();
    put_class(&mut message, 0x10 | VARIABLE, 0, super::global_heap::REFERENCE_SIZE);
    put_type(&mut message, dtype, 0).map(|_| message)
}

pub(super) fn utf8(len: usize) -> Vec<u8> {
    let mut message = Vec::with_capacity(8);
    put_class(&mut message, 0x13, ZERO_PADDED | UTF8, len);
    message
}

/// `first` has the version in its high half, and the class in its low half.
fn put_class(out: &mut Vec<u8>, first: u8, flags: u64, size: usize) -> &mut Vec<u8> {
    out.bytes(&[first]).number(flags, 3).count(size, 4)
}

/// Gives the stored size.
fn put_type(out: &mut Vec<u8>, dtype: &DType, depth: usize) -> Result<usize> {
    use DType::*;
    let size = dtype.size();
    if !(1..=MAX_SIZE).contains(&size) {
        return Err(Error::unsupported(format!("an element of {size} bytes cannot be stored")));
    }
    let integer = |out: &mut Vec<u8>, class, flags| {
        put_class(out, class, IS_BIG_ENDIAN | flags, size).number(0, 2).count(8 * size, 2);
    };
    let float = |out: &mut Vec<u8>, exponent: u8, mantissa: u8| {
        let sign = u64::from(exponent + mantissa);
        put_class(out, 0x11, IS_BIG_ENDIAN | 0x20 | sign << 8, size)
            .number(0, 2)
            .count(8 * size, 2);
        out.bytes(&[mantissa, exponent, 0, mantissa]).number((1 << (exponent - 1)) - 1, 4);
    };
    match dtype {
        Bool => integer(out, 0x14, 0),
        Int8 | Int16 | Int32 | Int64 | DateTime(_) | TimeDelta(_) => integer(out, 0x10, IS_SIGNED),
        UInt8 | UInt16 | UInt32 | UInt64 => integer(out, 0x10, 0),
        Float16 => float(out, 5, 10),
        Float32 => float(out, 8, 23),
        Float64 => float(out, 11, 52),
        Complex64 | Complex128 => {
            let part = if size == 8 { Float32 } else { Float64 };
            let parts = ["r", "i"].map(|name| Field::new(name, part.clone(), 0));
            put_compound(out, &parts, depth)?;
        }
        Bytes(_) => drop(put_class(out, 0x13, ZERO_PADDED, size)),
        Unicode(_) => out.extend(utf8(size)),
        Record(record) => return put_compound(out, record.fields(), depth),
        _ => return Err(Error::unsupported(format!("PyTables has no portable type for {dtype}"))),
    }
    Ok(size)
}

fn put_compound(out: &mut Vec<u8>, fields: &[Field], depth: usize) -> Result<usize> {
    if depth >= MAX_DEPTH || fields.is_empty() {
        let cause = format!("a record needs a field, and nests at most {MAX_DEPTH} deep");
        return Err(Error::unsupported(cause));
    }
    let mut members = Vec::new();
    let mut offset = 0;
    for field in fields {
        let put = put_member(&mut members, field, offset, depth);
        offset += put.map_err(|error| error.at(format!("column '{}'", field.name)))?;
    }
    put_class(out, 0x26, fields.len() as u64, offset).bytes(&members);
    Ok(offset)
}

fn put_member(out: &mut Vec<u8>, field: &Field, offset: usize, depth: usize) -> Result<usize> {
    crate::path::check_column_name(&field.name)?;
    out.bytes(vec![].bytes(field.name.as_bytes()).bytes(&[0]).pad()).count(offset, 4);
    if !field.shape.is_empty() {
        if field.count() == 0 || field.shape.len() > MAX_RANK || field.dtype.as_record().is_some() {
            let cause = "PyTables has no sub-arrays that are empty, or that hold records";
            return Err(Error::unsupported(cause));
        }
        put_class(out, 0x2A, 0, field.size()).count(field.shape.len(), 4);
        let permutation = 0..field.shape.len();
        field.shape.iter().copied().chain(permutation).fold(&mut *out, |out, n| out.count(n, 4));
    }
    Ok(field.count() * put_type(out, &field.dtype, depth + 1)?)
}

/// The dataspace of a shape, which may have one axis without a limit.
pub(crate) fn dataspace(shape: &[usize], unlimited: Option<usize>) -> Result<Vec<u8>> {
    if shape.len() > MAX_RANK {
        return Err(Error::unsupported(format!("an array has at most {MAX_RANK} axes")));
    }
    let mut message = Vec::with_capacity(8 + 16 * shape.len());
    message.bytes(&[1]).count(shape.len(), 1).number(unlimited.is_some().into(), 6);
    shape.iter().fold(&mut message, |out, len| out.count(*len, 8));
    for (axis, len) in shape.iter().enumerate().filter(|_| unlimited.is_some()) {
        message.number(if unlimited == Some(axis) { UNDEFINED } else { *len as u64 }, 8);
    }
    Ok(message)
}
