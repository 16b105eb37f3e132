//! Turns bytes into text. `encoding_rs` does the decoding, and this adds Python's names for it.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

const BUFFER_BYTES: usize = 64 << 10;

/// A text encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    /// ISO 8859-1. The WHATWG Encoding Standard takes its names to mean Windows-1252, which reads the
    /// bytes 0x80 to 0x9F differently than Python does.
    Latin1,
    /// An encoding of the WHATWG Encoding Standard.
    Standard(&'static Encoding),
}

impl Charset {
    /// UTF-8.
    pub const UTF_8: Self = Self::Standard(&encoding_rs::UTF_8_INIT);

    /// The encoding that Python or the WHATWG Encoding Standard knows by this name.
    pub fn named(name: &str) -> Option<Self> {
        let bare = name.to_lowercase().replace(['-', '_', ' '], "");
        // These are the names that the standard lacks, or gives another meaning than Python does.
        let encoding = match bare.as_str() {
            "latin" | "latin1" | "l1" | "iso88591" | "cp819" | "ibm819" | "isoir100"
            | "csisolatin1" => return Some(Self::Latin1),
            "utf8sig" | "ascii" | "usascii" => encoding_rs::UTF_8,
            "utf16" | "utf16le" => encoding_rs::UTF_16LE,
            "utf16be" => encoding_rs::UTF_16BE,
            "cp932" => encoding_rs::SHIFT_JIS,
            "cp949" => encoding_rs::EUC_KR,
            "macroman" => encoding_rs::MACINTOSH,
            _ => [name, &name.replace('_', "-"), &bare]
                .iter()
                .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))?,
        };
        Some(Self::Standard(encoding))
    }

    /// The name for messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Latin1 => "Latin-1",
            Self::Standard(encoding) => encoding.name(),
        }
    }

    /// Whether each byte below 0x80 is the ASCII character of that code.
    pub fn is_ascii_compatible(self) -> bool {
        match self {
            Self::Latin1 => true,
            Self::Standard(encoding) => encoding.is_ascii_compatible(),
        }
    }

    /// The text, or `None` if the bytes are malformed. A byte order mark is an ordinary character.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self {
            Self::Latin1 => Some(encoding_rs::mem::decode_latin1(bytes)),
            Self::Standard(encoding) => {
                encoding.decode_without_bom_handling_and_without_replacement(bytes)
            }
        }
    }

    /// As [`decode`](Self::decode), from a stream of bytes to a stream of UTF-8. Malformed bytes are an
    /// error of the kind `InvalidData`.
    pub fn decode_stream(self, bytes: Box<dyn Read + Send + Sync>) -> Box<dyn Read + Send + Sync> {
        let decoder = match self {
            Self::Latin1 => None,
            Self::Standard(encoding) => Some(encoding.new_decoder_without_bom_handling()),
        };
        let bytes = BufReader::with_capacity(BUFFER_BYTES, bytes);
        Box::new(DecodedStream { bytes, decoder, text: io::Cursor::default(), has_ended: false })
    }
}

/// UTF-16 in the byte order that makes every character of `start` a Latin-1 character, if one does.
///
/// YAML's specification requires this test for a file without a byte order mark, and CSV files are
/// saved that way too. `encoding_rs` and its relatives recognize UTF-16 only by its mark.
pub fn utf16_without_mark(start: &[u8]) -> Option<&'static Encoding> {
    let (units, _) = start.as_chunks::<2>();
    match units {
        [] => None,
        _ if units.iter().all(|unit| matches!(unit, [1..=255, 0])) => Some(encoding_rs::UTF_16LE),
        _ if units.iter().all(|unit| matches!(unit, [0, 1..=255])) => Some(encoding_rs::UTF_16BE),
        _ => None,
    }
}

/// Drives a decoder over a stream. The reader of `encoding_rs_io` cannot stand in for this, because it
/// replaces malformed bytes without an error, and has no Latin-1.
struct DecodedStream {
    bytes: BufReader<Box<dyn Read + Send + Sync>>,
    /// `None` for Latin-1, which has no state.
    decoder: Option<Decoder>,
    text: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

impl DecodedStream {
    fn decode_more(&mut self) -> io::Result<String> {
        let bytes = self.bytes.fill_buf()?;
        self.has_ended = bytes.is_empty();
        let (text, used) = match &mut self.decoder {
            None => (encoding_rs::mem::decode_latin1(bytes).into_owned(), bytes.len()),
            Some(decoder) => {
                let mut text = String::with_capacity(3 * BUFFER_BYTES);
                let (outcome, used) =
                    decoder.decode_to_string_without_replacement(bytes, &mut text, self.has_ended);
                if let DecoderResult::Malformed(..) = outcome {
                    let name = decoder.encoding().name();
                    let cause = format!("the text is not valid {name}; give its `encoding`");
                    return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
                }
                (text, used)
            }
        };
        self.bytes.consume(used);
        Ok(text)
    }
}

impl Read for DecodedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() && !self.has_ended {
            self.text = io::Cursor::new(self.decode_more()?.into_bytes());
        }
        self.text.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_mean_what_they_do_in_python() {
        let decoded =
            |name, bytes| Charset::named(name).unwrap().decode(bytes).map(Cow::into_owned);
        for name in ["latin-1", "Latin_1", "ISO-8859-1", "iso8859_1"] {
            assert_eq!(decoded(name, b"\xE9\x80").unwrap(), "é\u{80}", "{name}");
        }
        assert_eq!(decoded("cp1252", b"\xE9\x80").unwrap(), "é€");
        for name in ["shift_jis", "cp932"] {
            assert_eq!(decoded(name, b"\x93\xFA").unwrap(), "日", "{name}");
        }
        assert_eq!(decoded("utf_16_be", b"\0a").unwrap(), "a");
        for name in ["utf8", "UTF_8", "utf-8-sig", "ascii"] {
            assert_eq!(Charset::named(name), Some(Charset::UTF_8), "{name}");
        }
        assert_eq!(Charset::named("utf-32"), None);
        assert_eq!(Charset::named("iso-2022-kr"), None);
    }

    #[test]
    fn a_stream_keeps_characters_that_cross_its_buffers_and_refuses_one_that_is_cut() {
        let read = |bytes: &[u8]| {
            let bytes = Box::new(io::Cursor::new(bytes.to_vec()));
            io::read_to_string(Charset::named("utf-16").unwrap().decode_stream(bytes))
        };
        let text = format!("a{}", "😀".repeat(BUFFER_BYTES));
        let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(read(&bytes).unwrap(), text);
        assert_eq!(read(&bytes[..bytes.len() - 2]).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
