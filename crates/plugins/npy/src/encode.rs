//! Writes the header of a `.npy` file with `ndarray-npy`, whose header type takes any `descr`.

use ndarray_npy::npy::header::{Header, Layout};
use py_literal::Value;
use sourcebook_core::{DType, Error, ErrorKind, Field, Record, Result};

/// How Python escapes a NUL character.
const ESCAPED_NUL: &[u8] = br"\x00";

/// The bytes that come before the elements, in a `.npy` file of an array in C order.
///
/// The header is ASCII, with escapes for any other character in a field's name. It is of version 1.0,
/// or of version 2.0 if it is too long for that.
///
/// # Errors
///
/// Fails if the fields of a record overlap or are not in the order of their offsets, which the format
/// cannot express, or if the header would take more than 4 GiB.
pub fn encode_header(dtype: &DType, shape: &[usize]) -> Result<Vec<u8>> {
    let header =
        Header { type_descriptor: descr(dtype)?, layout: Layout::Standard, shape: shape.to_vec() };
    let mut bytes = header.to_bytes().map_err(|_| {
        Error::new(ErrorKind::TooLarge, "the type has too many fields for a .npy header")
    })?;
    escape_nuls(&mut bytes);
    Ok(bytes)
}

fn descr(dtype: &DType) -> Result<Value> {
    match dtype {
        DType::Record(record) => record_descr(record),
        scalar => Ok(Value::String(scalar.type_string())),
    }
}

/// The list of a record's fields, with an unnamed void field for each stretch of padding.
fn record_descr(record: &Record) -> Result<Value> {
    let padding =
        |len: usize| (len > 0).then(|| Value::Tuple(vec![text(""), text(&format!("|V{len}"))]));
    let mut fields = Vec::new();
    let mut end = 0;
    for field in record.fields() {
        let gap = field.offset.checked_sub(end).ok_or_else(|| {
            Error::unsupported(
                "a .npy file cannot hold fields that are out of order; select them by name",
            )
        })?;
        fields.extend(padding(gap));
        fields.push(field_descr(field)?);
        end = field.offset + field.size();
    }
    fields.extend(padding(record.size() - end));
    Ok(Value::List(fields))
}

/// `(name, type)`, or `(name, type, shape)` for a sub-array. A name with a title is `(title, name)`.
fn field_descr(field: &Field) -> Result<Value> {
    let name = match &field.title {
        Some(title) => Value::Tuple(vec![text(title), text(&field.name)]),
        None => text(&field.name),
    };
    let mut parts = vec![name, descr(&field.dtype)?];
    if !field.shape.is_empty() {
        let lengths = field.shape.iter().map(|len| Value::Integer((*len).into()));
        parts.push(Value::Tuple(lengths.collect()));
    }
    Ok(Value::Tuple(parts))
}

/// `py_literal` writes a NUL as it is, and Python refuses to parse that. So each NUL is repeated here to
/// make room for its escape, which [`escape_nuls`] fills in without changing the header's length.
fn text(text: &str) -> Value {
    Value::String(text.replace('\0', &"\0".repeat(ESCAPED_NUL.len())))
}

fn escape_nuls(header: &mut [u8]) {
    // The version and the length, which may have zero bytes, lie within the first 12.
    let nuls = header.iter_mut().skip(12).filter(|byte| **byte == 0);
    for (byte, escape) in nuls.zip(ESCAPED_NUL.iter().cycle()) {
        *byte = *escape;
    }
}
