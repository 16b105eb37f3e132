//! Bytes to text, in the encodings that editors save.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use sourcebook_core::text::utf16_without_mark;
use sourcebook_core::{Error, Result};

/// Decodes UTF-8 or UTF-16, which YAML tells apart by a byte order mark or by the first character.
pub(super) fn text(bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = encoding_without_mark(bytes).decode(bytes);
    if is_malformed {
        return Err(malformed(bytes, encoding));
    }
    // The parser would take a zero for the end of the file, and silently drop the rest.
    if let Some(at) = text.find('\0') {
        let line = 1 + text[..at].matches('\n').count();
        return Err(Error::invalid_data(format!(
            "line {line}: a zero byte; save the file as UTF-8 text"
        )));
    }
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}

/// Encodes `new` as the file whose text is `old` is encoded, with the same byte order mark.
pub(super) fn encode_like(file: &[u8], old: &str, new: &str) -> Vec<u8> {
    let encoding = Encoding::for_bom(file).map_or(encoding_without_mark(file), |(found, _)| found);
    // `encoding_rs` has no encoder for UTF-16.
    let encode = |text: &str| match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.as_bytes().to_vec(),
    };
    let mark = file.strip_suffix(&encode(old)[..]).unwrap_or_default();
    [mark, &encode(new)].concat()
}

pub(super) fn encoding_without_mark(bytes: &[u8]) -> &'static Encoding {
    bytes.get(..2).and_then(utf16_without_mark).unwrap_or(UTF_8)
}

fn malformed(bytes: &[u8], encoding: &Encoding) -> Error {
    match bytes.split_at(Encoding::utf8_valid_up_to(bytes)) {
        (valid, [byte, ..]) if encoding == UTF_8 => {
            let line = 1 + valid.iter().filter(|byte| **byte == b'\n').count();
            Error::invalid_data(format!(
                "line {line}: the byte 0x{byte:02X} is not UTF-8; save the file as UTF-8"
            ))
        }
        _ => Error::invalid_data("the UTF-16 text is damaged; save the file as UTF-8"),
    }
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
