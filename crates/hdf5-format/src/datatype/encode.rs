//! Encodes datatype messages as PyTables writes them, in this machine's byte order.

use sourcebook_core::{DType, Error, Field, Result};

use crate::cursor::Widths;
use crate::global_heap::HeapPointer;
use crate::put::Put;

/// The most axes that PyTables gives an array.
pub const MAX_RANK: usize = 31;
const MAX_DEPTH: usize = 16;
/// The size of the largest element, which a chunk must hold.
const MAX_SIZE: usize = 1 << 30;

// The first byte of a message has the version in its high half, and the class in its low half.
const INTEGER: u8 = 0x10;
const FLOAT: u8 = 0x11;
const STRING: u8 = 0x13;
const BITFIELD: u8 = 0x14;
const SEQUENCE: u8 = 0x19;
const COMPOUND: u8 = 0x26;
const ARRAY: u8 = 0x2A;

const IS_BIG_ENDIAN: u64 = cfg!(target_endian = "big") as u64;
const IS_SIGNED: u64 = 8;
const HAS_IMPLIED_BIT: u64 = 0x20;
const ZERO_PADDED: u64 = 1;
const UTF8: u64 = 1 << 4;

/// Fails for the name of a field that must not be written.
pub type CheckName = fn(&str) -> Result<()>;

/// The message for a type. Records are packed, and text becomes UTF-8 of the same size in bytes.
pub fn element(dtype: &DType, check_name: CheckName) -> Result<Vec<u8>> {
    let mut message = Vec::new();
    put_type(&mut message, dtype, check_name, 0).map(|_| message)
}

/// The message for sequences of any length.
pub fn sequence(item: &DType, check_name: CheckName) -> Result<Vec<u8>> {
    let mut message = Vec::new();
    put_class(&mut message, SEQUENCE, 0, HeapPointer::size(Widths::FULL));
    put_type(&mut message, item, check_name, 0).map(|_| message)
}

/// The message for UTF-8 strings of any length.
pub fn any_utf8() -> Result<Vec<u8>> {
    const IS_STRING: u64 = 1;
    let mut message = Vec::new();
    put_class(&mut message, SEQUENCE, IS_STRING | (UTF8 << 4), HeapPointer::size(Widths::FULL));
    put_type(&mut message, &DType::UInt8, |_| Ok(()), 0).map(|_| message)
}

/// The message for strings of `len` bytes of UTF-8.
pub fn utf8(len: usize) -> Vec<u8> {
    let mut message = Vec::with_capacity(8);
    put_class(&mut message, STRING, ZERO_PADDED | UTF8, len);
    message
}

/// Whether a message is the one for little-endian `int64`. This is quicker than parsing it.
#[inline]
pub fn is_int64(message: &[u8]) -> bool {
    message.starts_with(&[INTEGER, IS_SIGNED as u8, 0, 0, 8, 0, 0, 0])
}

fn put_class(out: &mut Vec<u8>, class: u8, flags: u64, size: usize) -> &mut Vec<u8> {
    out.bytes(&[class]).number(flags, 3).count(size, 4)
}

/// Appends a type, and returns its stored size.
fn put_type(
    out: &mut Vec<u8>,
    dtype: &DType,
    check_name: CheckName,
    depth: usize,
) -> Result<usize> {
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
        put_class(out, FLOAT, IS_BIG_ENDIAN | HAS_IMPLIED_BIT | sign << 8, size)
            .number(0, 2)
            .count(8 * size, 2);
        out.bytes(&[mantissa, exponent, 0, mantissa]).number((1 << (exponent - 1)) - 1, 4);
    };
    match dtype {
        Bool => integer(out, BITFIELD, 0),
        Int8 | Int16 | Int32 | Int64 | DateTime(_) | TimeDelta(_) => {
            integer(out, INTEGER, IS_SIGNED)
        }
        UInt8 | UInt16 | UInt32 | UInt64 => integer(out, INTEGER, 0),
        Float16 => float(out, 5, 10),
        Float32 => float(out, 8, 23),
        Float64 => float(out, 11, 52),
        Complex64 | Complex128 => {
            let part = if size == 8 { Float32 } else { Float64 };
            let parts = ["r", "i"].map(|name| Field::new(name, part.clone(), 0));
            put_compound(out, &parts, check_name, depth)?;
        }
        Bytes(_) => drop(put_class(out, STRING, ZERO_PADDED, size)),
        Unicode(_) => out.extend(utf8(size)),
        Record(record) => return put_compound(out, record.fields(), check_name, depth),
        _ => return Err(Error::unsupported(format!("PyTables has no portable type for {dtype}"))),
    }
    Ok(size)
}

fn put_compound(
    out: &mut Vec<u8>,
    fields: &[Field],
    check_name: CheckName,
    depth: usize,
) -> Result<usize> {
    if depth >= MAX_DEPTH || fields.is_empty() {
        let cause = format!("a record needs a field, and nests at most {MAX_DEPTH} deep");
        return Err(Error::unsupported(cause));
    }
    let mut members = Vec::new();
    let mut offset = 0;
    for field in fields {
        let put = put_member(&mut members, field, offset, check_name, depth);
        offset += put.map_err(|error| error.at(format!("column '{}'", field.name)))?;
    }
    put_class(out, COMPOUND, fields.len() as u64, offset).bytes(&members);
    Ok(offset)
}

fn put_member(
    out: &mut Vec<u8>,
    field: &Field,
    offset: usize,
    check_name: CheckName,
    depth: usize,
) -> Result<usize> {
    check_name(&field.name)?;
    out.bytes(vec![].bytes(field.name.as_bytes()).bytes(&[0]).pad()).count(offset, 4);
    if !field.shape.is_empty() {
        if field.count() == 0 || field.shape.len() > MAX_RANK || field.dtype.as_record().is_some() {
            let cause = "PyTables has no sub-arrays that are empty, or that hold records";
            return Err(Error::unsupported(cause));
        }
        put_class(out, ARRAY, 0, field.size()).count(field.shape.len(), 4);
        let permutation = 0..field.shape.len();
        for number in field.shape.iter().copied().chain(permutation) {
            out.count(number, 4);
        }
    }
    Ok(field.count() * put_type(out, &field.dtype, check_name, depth + 1)?)
}
