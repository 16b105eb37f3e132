//! The names of links, attributes and fields, which a file stores as bytes.

/// A name as text. A name that is not UTF-8 is read as Latin-1, which loses no byte.
pub fn decode_name(bytes: &[u8]) -> String {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    }
}
