//! Bytes to text, in the encodings that editors save.

use sourcebook_core::{Error, Result};

/// Decodes UTF-8 or UTF-16. Without a byte order mark, UTF-16 shows by the zero byte of the first character.
pub(super) fn text(bytes: &[u8]) -> Result<String> {
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let at = error.utf8_error().valid_up_to();
            let line = 1 + bytes[..at].iter().filter(|byte| **byte == b'\n').count();
            Error::invalid_data(format!(
                "line {line}: the byte 0x{:02X} is not UTF-8; save the file as UTF-8",
                bytes[at]
            ))
        })?,
    };
    // The parser would take a zero for the end of the file, and drop the rest without a word.
    if let Some(at) = text.find('\0') {
        let line = 1 + text[..at].matches('\n').count();
        return Err(Error::invalid_data(format!(
            "line {line}: a zero byte; save the file as UTF-8 text"
        )));
    }
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, rest) = bytes.as_chunks();
    let text =
        char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok();
    text.filter(|_| rest.is_empty())
        .ok_or_else(|| Error::invalid_data("the UTF-16 text is damaged; save the file as UTF-8"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_saved_form_gives_the_same_text() {
        for saved in ["a: é😀", "\u{FEFF}a: é😀"] {
            let little = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
            let big = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_be_bytes));
            for bytes in [saved.as_bytes(), &little, &big] {
                assert_eq!(super::text(bytes).unwrap(), "a: é😀");
            }
        }
    }
}
