//! The names of links, attributes and fields, which a file stores as bytes.
//!
//! HDF5 marks a name as ASCII or UTF-8, but libhdf5 stores whatever bytes it is given, and older
//! programs gave it Latin-1. No mark tells those apart, and one such name must not make its whole group
//! unreadable. So a name that is not UTF-8 is read as Latin-1, which accepts every byte.

use sourcebook_core::text::Charset;

/// A stored name as text.
pub fn decode_name(stored: &[u8]) -> String {
    let text = Charset::UTF_8.decode(stored).or_else(|| Charset::Latin1.decode(stored));
    text.unwrap_or_default().into_owned()
}

/// The bytes other than its UTF-8 that [`decode_name`] turns into this name, if there are any.
pub fn latin1_spelling(name: &str) -> Option<Vec<u8>> {
    if name.is_ascii() {
        return None;
    }
    let bytes: Vec<u8> = name.chars().map(|c| u8::try_from(c).ok()).collect::<Option<_>>()?;
    std::str::from_utf8(&bytes).is_err().then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latin1_spelling_decodes_to_its_name() {
        assert_eq!(latin1_spelling("café").unwrap(), b"caf\xE9");
        assert_eq!(decode_name(b"caf\xE9"), "café");
        // In Latin-1, the last of these is the UTF-8 of another name.
        for name in ["cafe", "日本", "cafÃ©"] {
            assert_eq!(latin1_spelling(name), None, "{name}");
        }
    }
}
