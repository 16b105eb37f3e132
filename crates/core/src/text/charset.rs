//! Turns bytes into text. `encoding_rs` does the decoding, and this adds Python's names for it.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::code_pages::{CP437, CP850, CP852, CodePage};
use crate::Error;

const BUFFER_BYTES: usize = 64 << 10;

/// A text encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    /// ISO 8859-1. The WHATWG Encoding Standard takes its names to mean Windows-1252, which reads the
    /// bytes 0x80 to 0x9F differently than Python does.
    Latin1,
    /// An encoding of the WHATWG Encoding Standard.
    Standard(&'static Encoding),
    /// A code page of DOS.
    Dos(&'static CodePage),
    /// Little-endian UTF-32.
    Utf32Le,
    /// Big-endian UTF-32.
    Utf32Be,
}

impl Charset {
    /// UTF-8.
    pub const UTF_8: Self = Self::Standard(&encoding_rs::UTF_8_INIT);

    /// The encoding that Python or the WHATWG Encoding Standard knows by this name.
    pub fn named(name: &str) -> Option<Self> {
        let bare = name.to_lowercase().replace(['-', '_', ' '], "");
        // Python knows a code page as `cp1252`, `1252`, `windows-1252`, `ms932` or `ibm437`.
        let prefixes = ["cp", "windows", "ms", "ibm"];
        let short = prefixes.iter().find_map(|prefix| bare.strip_prefix(prefix)).unwrap_or(&bare);
        // These are the names that the standard lacks, or gives another meaning than Python does.
        let encoding = match short {
            "latin" | "latin1" | "l1" | "8859" | "iso8859" | "iso88591" | "iso885911987"
            | "819" | "isoir100" | "csisolatin1" => return Some(Self::Latin1),
            "437" => return Some(Self::Dos(&CP437)),
            "850" => return Some(Self::Dos(&CP850)),
            "852" => return Some(Self::Dos(&CP852)),
            "utf32" | "u32" | "utf32le" => return Some(Self::Utf32Le),
            "utf32be" => return Some(Self::Utf32Be),
            "utf8sig" | "u8" | "utf" | "65001" => encoding_rs::UTF_8,
            "ascii" | "usascii" | "us" | "646" | "ansix3.41968" => encoding_rs::UTF_8,
            "utf16" | "u16" | "utf16le" => encoding_rs::UTF_16LE,
            "utf16be" => encoding_rs::UTF_16BE,
            "932" | "shiftjis" | "kanji" => encoding_rs::SHIFT_JIS,
            "eucjp" | "ujis" => encoding_rs::EUC_JP,
            "iso2022jp" => encoding_rs::ISO_2022_JP,
            "949" | "uhc" | "euckr" | "ksx1001" => encoding_rs::EUC_KR,
            "936" | "euccn" => encoding_rs::GBK,
            "950" | "big5tw" | "big5hkscs" | "hkscs" => encoding_rs::BIG5,
            "874" | "thai" | "tis620" => encoding_rs::WINDOWS_874,
            "latin7" | "l7" => encoding_rs::ISO_8859_13,
            "latin8" | "l8" => encoding_rs::ISO_8859_14,
            "latin9" => encoding_rs::ISO_8859_15,
            "latin10" | "l10" | "iso885916" => encoding_rs::ISO_8859_16,
            "macroman" => encoding_rs::MACINTOSH,
            "maccyrillic" => encoding_rs::X_MAC_CYRILLIC,
            _ => [name, &name.replace('_', "-"), &bare, &format!("cp{short}")]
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
            Self::Dos(page) => page.name,
            Self::Utf32Le => "UTF-32LE",
            Self::Utf32Be => "UTF-32BE",
        }
    }

    /// Whether each byte below 0x80 is the ASCII character of that code.
    pub fn is_ascii_compatible(self) -> bool {
        match self {
            Self::Latin1 | Self::Dos(_) => true,
            Self::Utf32Le | Self::Utf32Be => false,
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
            Self::Dos(page) => Some(page.decode(bytes).into()),
            Self::Utf32Le => decode_utf32(bytes, u32::from_le_bytes),
            Self::Utf32Be => decode_utf32(bytes, u32::from_be_bytes),
        }
    }

    /// As [`decode`](Self::decode), from a stream of bytes to a stream of UTF-8. Malformed bytes are an
    /// error of the kind `InvalidData`, which carries an [`Error`].
    pub fn decode_stream(self, bytes: Box<dyn Read + Send + Sync>) -> Box<dyn Read + Send + Sync> {
        let decoder = match self {
            Self::Standard(encoding) => Some(encoding.new_decoder_without_bom_handling()),
            _ => None,
        };
        let text = io::Cursor::default();
        Box::new(DecodedStream { bytes, charset: self, decoder, text, has_ended: false })
    }

    /// The encoding that a byte order mark at the start of a text names.
    pub fn of_mark(start: &[u8]) -> Option<Self> {
        match start {
            [0xFF, 0xFE, 0, 0, ..] => Some(Self::Utf32Le),
            [0, 0, 0xFE, 0xFF, ..] => Some(Self::Utf32Be),
            _ => Encoding::for_bom(start).map(|(encoding, _)| Self::Standard(encoding)),
        }
    }
}

fn decode_utf32(bytes: &[u8], code_point: fn([u8; 4]) -> u32) -> Option<Cow<'static, str>> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().map(|unit| char::from_u32(code_point(*unit))).collect()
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
    bytes: Box<dyn Read + Send + Sync>,
    charset: Charset,
    /// `None` for the encodings of fixed width, which have no state.
    decoder: Option<Decoder>,
    text: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

impl DecodedStream {
    fn decode_more(&mut self) -> io::Result<String> {
        // A full buffer ends between two characters of fixed width.
        let mut bytes = Vec::with_capacity(BUFFER_BYTES);
        self.bytes.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut bytes)?;
        self.has_ended = bytes.len() < BUFFER_BYTES;
        let text = match &mut self.decoder {
            None => self.charset.decode(&bytes).map(Cow::into_owned),
            Some(decoder) => {
                let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
                let mut text = String::with_capacity(room.unwrap_or_default());
                let (outcome, _) =
                    decoder.decode_to_string_without_replacement(&bytes, &mut text, self.has_ended);
                (outcome == DecoderResult::InputEmpty).then_some(text)
            }
        };
        text.ok_or_else(|| {
            let cause =
                format!("the text is not valid {}; give its `encoding`", self.charset.name());
            io::Error::new(io::ErrorKind::InvalidData, Error::invalid_data(cause))
        })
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
        assert_eq!(Charset::named("utf-7"), None);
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
