//! Values as plain text, for CSV and for people.

use std::fmt::Write;

use super::cell::Cell;
use super::{json, time};

/// Appends the value as a CSV or a table shows it, unquoted. Nested values are JSON.
pub(crate) fn write_value(cell: &Cell<'_>, out: &mut String) {
    // Writing to a string cannot fail.
    let _ = match cell {
        Cell::Null => Ok(()),
        Cell::Bool(flag) => write!(out, "{flag}"),
        Cell::Int(number) => write!(out, "{number}"),
        Cell::UInt(number) => write!(out, "{number}"),
        Cell::Float(number) => write!(out, "{number}"),
        Cell::Complex(real, imaginary) => write!(out, "({real}{imaginary:+}j)"),
        Cell::Text(text) => out.write_str(text),
        Cell::Formatted(text) => out.write_str(text),
        Cell::Bytes(bytes) => match std::str::from_utf8(bytes) {
            Ok(text) => out.write_str(text),
            Err(_) => write!(out, "base64:{}", json::base64(bytes)),
        },
        Cell::Duration(count, unit) => out.write_str(&time::duration(*count, *unit)),
        Cell::List(_) | Cell::Record(_) => {
            let mut text = Vec::new();
            json::write_cell(cell, true, &mut text);
            out.write_str(&String::from_utf8_lossy(&text))
        }
    };
}
