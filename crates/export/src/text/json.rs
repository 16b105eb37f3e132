//! Single values as strict JSON, which any parser reads.

use base64::Engine;
use serde::Serialize;
use sourcebook_core::{DType, Result};

use super::cell::{Cell, Float};

/// Writes element by element, since a row may hold millions.
pub(super) fn write_elements(
    dtype: &DType,
    shape: &[usize],
    bytes: &[u8],
    with_names: bool,
    out: &mut Vec<u8>,
) -> Result<()> {
    let Some((&len, inner)) = shape.split_first() else {
        write_cell(&Cell::of_elements(dtype, &[], bytes)?, with_names, out);
        return Ok(());
    };
    let step = bytes.len() / len.max(1);
    out.try_reserve(len).map_err(std::io::Error::from)?;
    out.push(b'[');
    for index in 0..len {
        out.extend((index > 0).then_some(b','));
        write_elements(dtype, inner, &bytes[index * step..][..step], with_names, out)?;
    }
    out.push(b']');
    Ok(())
}

pub(crate) fn write_cell(cell: &Cell<'_>, with_names: bool, out: &mut Vec<u8>) {
    match cell {
        Cell::Null => out.extend(b"null"),
        Cell::Bool(flag) => write_scalar(flag, out),
        Cell::Int(number) | Cell::Duration(number, _) => write_scalar(number, out),
        Cell::UInt(number) => write_scalar(number, out),
        Cell::Float(number) => write_float(*number, out),
        Cell::Text(text) => write_scalar(text, out),
        Cell::Formatted(text) => write_scalar(text, out),
        Cell::Complex(real, imaginary) => {
            write_cell(
                &Cell::Record(vec![
                    ("real", Cell::Float(*real)),
                    ("imag", Cell::Float(*imaginary)),
                ]),
                true,
                out,
            );
        }
        Cell::Bytes(bytes) => match std::str::from_utf8(bytes) {
            Ok(text) => write_scalar(&text, out),
            Err(_) => write_cell(
                &Cell::Record(vec![("base64", Cell::Formatted(base64(bytes)))]),
                true,
                out,
            ),
        },
        Cell::List(items) => {
            write_items(items.iter().map(|item| (None, item)), *b"[]", with_names, out)
        }
        Cell::Record(fields) => {
            let items = fields.iter().map(|(name, item)| (with_names.then_some(*name), item));
            write_items(items, if with_names { *b"{}" } else { *b"[]" }, with_names, out);
        }
    }
}

fn write_items<'a>(
    items: impl Iterator<Item = (Option<&'a str>, &'a Cell<'a>)>,
    [open, close]: [u8; 2],
    with_names: bool,
    out: &mut Vec<u8>,
) {
    out.push(open);
    for (index, (name, item)) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        if let Some(name) = name {
            write_scalar(&name, out);
            out.push(b':');
        }
        write_cell(item, with_names, out);
    }
    out.push(close);
}

fn write_float(number: Float, out: &mut Vec<u8>) {
    match number.widened() {
        f64::INFINITY => write_scalar(&"Infinity", out),
        f64::NEG_INFINITY => write_scalar(&"-Infinity", out),
        finite_or_nan => write_scalar(&finite_or_nan, out),
    }
}

fn write_scalar(value: &impl Serialize, out: &mut Vec<u8>) {
    // Writing a scalar to memory cannot fail.
    let _ = serde_json::to_writer(out, value);
}

pub(super) fn base64(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}
