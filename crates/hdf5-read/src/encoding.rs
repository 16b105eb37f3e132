//! How strings turn into text.

use std::borrow::Cow;
use std::sync::Arc;

use sourcebook_core::arrow_array::builder::StringBuilder;
use sourcebook_core::arrow_array::{Array, ArrayRef, BinaryArray, StringArray};
use sourcebook_core::text::Charset;
use sourcebook_core::{Error, ErrorKind, Result};

/// What the `encoding` argument says about a dataset's strings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// Strings stay bytes.
    Bytes,
    Utf8,
    Other(Charset),
}

impl Encoding {
    pub fn named(name: &str) -> Result<Self> {
        if name.eq_ignore_ascii_case("bytes") {
            return Ok(Self::Bytes);
        }
        // Strings are padded with zeros, and removing those would cut a character of UTF-16 in half.
        match Charset::named(name).filter(|charset| charset.is_ascii_compatible()) {
            Some(charset) if charset == Charset::UTF_8 => Ok(Self::Utf8),
            Some(charset) => Ok(Self::Other(charset)),
            None => Err(Error::invalid_argument(format!(
                "unknown encoding '{name}'; try utf-8, latin-1, cp1252 or bytes"
            ))),
        }
    }

    /// Whether decoded strings sort in the same order as their bytes.
    pub fn keeps_order(&self) -> bool {
        matches!(self, Self::Bytes | Self::Utf8 | Self::Other(Charset::Latin1))
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        let (text, name) = match self {
            Self::Bytes | Self::Utf8 => (std::str::from_utf8(bytes).ok().map(Cow::from), "UTF-8"),
            Self::Other(charset) => (charset.decode(bytes), charset.name()),
        };
        text.ok_or_else(|| {
            let start = bytes[..bytes.len().min(40)].escape_ascii();
            Error::invalid_data(format!("the string b'{start}' is not {name}; set `encoding`, or keep the bytes with encoding=bytes"))
        })
    }

    pub fn column(self, strings: &BinaryArray) -> Result<ArrayRef> {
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
pub fn texts<S: AsRef<str>>(all: impl Iterator<Item = Result<S>>) -> Result<ArrayRef> {
    let mut column = StringBuilder::new();
    for text in all {
        let text = text?;
        offset(column.values_slice().len() + text.as_ref().len())?;
        column.append_value(text);
    }
    Ok(Arc::new(column.finish()))
}

pub fn offset(len: usize) -> Result<i32> {
    let cause = "neighbouring rows hold more than 2^31 values or bytes; read fewer at a time";
    i32::try_from(len).map_err(|_| Error::new(ErrorKind::TooLarge, cause))
}
