//! NumPy's fixed-width strings, which are padded with zeros.

use crate::{Error, Result};

/// The value in an element of [`DType::Bytes`](crate::DType::Bytes).
pub fn unpadded(element: &[u8]) -> &[u8] {
    &element[..element.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
}

/// Appends the value in an element of [`DType::Unicode`](crate::DType::Unicode).
///
/// # Errors
///
/// [`InvalidData`](crate::ErrorKind::InvalidData) if a code point is not a character.
pub fn decode_utf32(element: &[u8], out: &mut String) -> Result<()> {
    let codes = element.as_chunks().0.iter().take(unpadded(element).len().div_ceil(4));
    for code in codes.copied().map(u32::from_ne_bytes) {
        let invalid =
            || Error::invalid_data(format!("U+{code:04X} is not a character that UTF-8 can hold"));
        out.push(char::from_u32(code).ok_or_else(invalid)?);
    }
    Ok(())
}
