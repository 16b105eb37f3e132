//! How strings turn into text.

use std::borrow::Cow;
use std::sync::Arc;

use sourcebook_core::arrow_array::builder::StringBuilder;
use sourcebook_core::arrow_array::{Array, ArrayRef, BinaryArray, StringArray};
use sourcebook_core::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    /// Strings stay bytes.
    Bytes,
    Utf8,
    /// Apart from the others, since the web's Latin-1 is really Windows-1252.
    Latin1,
    Other(&'static encoding_rs::Encoding),
}

impl Encoding {
    /// Takes Python's names.
    pub(crate) fn named(name: &str) -> Result<Self> {
        let label = name.to_lowercase().replace('_', "-");
        let other = || {
            encoding_rs::Encoding::for_label(label.as_bytes())
                .or(encoding_rs::Encoding::for_label(name.as_bytes()))
        };
        match label.as_str() {
            "bytes" => Ok(Self::Bytes),
            "utf-8" | "utf8" | "ascii" | "us-ascii" => Ok(Self::Utf8),
            "latin-1" | "latin1" | "l1" | "iso-8859-1" | "iso8859-1" => Ok(Self::Latin1),
            // Padding with zeros would cut the last letter of UTF-16 in half.
            _ => other().filter(|found| found.is_ascii_compatible()).map(Self::Other).ok_or_else(
                || {
                    Error::invalid_argument(format!(
                        "unknown encoding '{name}'; try utf-8, latin-1, cp1252 or bytes"
                    ))
                },
            ),
        }
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        let (text, name) = match self {
            Self::Bytes | Self::Utf8 => (std::str::from_utf8(bytes).ok().map(Cow::from), "UTF-8"),
            Self::Latin1 => return Ok(encoding_rs::mem::decode_latin1(bytes)),
            Self::Other(other) => {
                (other.decode_without_bom_handling_and_without_replacement(bytes), other.name())
            }
        };
        text.ok_or_else(|| {
            let start = bytes[..bytes.len().min(40)].escape_ascii();
            Error::invalid_data(format!("the string b'{start}' is not {name}; set `encoding`, or keep the bytes with encoding=bytes"))
        })
    }

    pub(crate) fn column(self, strings: &BinaryArray) -> Result<ArrayRef> {
        if self == Self::Bytes {
            return Ok(Arc::new(strings.clone()));
        } else if (self == Self::Utf8 || strings.value_data().is_ascii())
            && let Ok(texts) = StringArray::try_from_binary(strings.clone())
        {
            return Ok(Arc::new(texts));
        }
        texts((0..strings.len()).map(|row| self.decode(strings.value(row))))
    }
}

/// A column of text, or an error where Arrow would panic.
pub(crate) fn texts<S: AsRef<str>>(all: impl Iterator<Item = Result<S>>) -> Result<ArrayRef> {
    let mut column = StringBuilder::new();
    for text in all {
        let text = text?;
        offset(column.values_slice().len() + text.as_ref().len())?;
        column.append_value(text);
    }
    Ok(Arc::new(column.finish()))
}

pub(crate) fn offset(len: usize) -> Result<i32> {
    let cause = "neighbouring rows hold more than 2^31 values or bytes; read fewer at a time";
    i32::try_from(len).map_err(|_| Error::new(ErrorKind::TooLarge, cause))
}
