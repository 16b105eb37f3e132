//! A file as a stream of UTF-8, whatever its compression and encoding.

use std::io::{self, BufRead, BufReader, Read, Seek};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;
use sourcebook_core::plugin::storage::{Location, Object, Storage};
use sourcebook_core::{Error, Result};

use super::options::Options;

const BUFFER_BYTES: usize = 64 << 10;
const MAGIC_BYTES: u64 = 16;
const OTHER_COMPRESSIONS: [(&str, &[u8]); 3] =
    [("bzip2", b"1AY&SY"), ("xz", b"\xFD7zXZ\0"), ("zstd", b"\x28\xB5\x2F\xFD")];

pub(super) type Reader = Box<dyn Read + Send + Sync>;

#[derive(Clone, Debug)]
pub(super) struct Input {
    /// The file as it is stored, which messages name.
    pub(super) file: Object,
    /// The file, or the member of a zip archive.
    content: Object,
    is_gzip: bool,
    is_member: bool,
    charset: Charset,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Charset {
    /// Web browsers, and so `encoding_rs`, take this name to mean Windows-1252.
    Latin1,
    Other(&'static Encoding),
}

/// The extension in lower case, without that of a compression.
pub(super) fn inner_extension(location: &Location) -> String {
    let name = location.name().to_lowercase();
    let inner = name.strip_suffix(".gz").or_else(|| name.strip_suffix(".zip")).unwrap_or(&name);
    inner.rsplit_once('.').map(|(_, extension)| extension.to_owned()).unwrap_or_default()
}

impl Input {
    pub(super) fn open(file: Object, storage: &Storage, options: &Options) -> Result<Self> {
        if let Some(name) = options.compression.as_deref()
            && !["infer", "gzip", "zip"].contains(&name)
        {
            return Err(unsupported_compression(name));
        }
        let is_member = file.read_start(MAGIC_BYTES)?.starts_with(b"PK\x03\x04");
        let content = if is_member { only_member(&file, storage)? } else { file.clone() };
        let mut start = content.read_start(MAGIC_BYTES)?;
        let signature =
            if start.starts_with(b"BZh") { start.get(4..).unwrap_or_default() } else { &start };
        if let Some((name, _)) =
            OTHER_COMPRESSIONS.iter().find(|(_, magic)| signature.starts_with(magic))
        {
            return Err(unsupported_compression(name));
        }
        let is_gzip = start.starts_with(b"\x1F\x8B");
        let input = Self { file, content, is_gzip, is_member, charset: Charset::Other(UTF_8) };
        if is_gzip {
            start.clear();
            input.text_from(0)?.take(MAGIC_BYTES).read_to_end(&mut start).map_err(read_error)?;
        }
        Ok(Self { charset: Charset::choose(options.encoding.as_deref(), &start)?, ..input })
    }

    /// The text's length, if it is stored as it is, so that a read can start anywhere.
    pub(super) fn plain_size(&self) -> Option<u64> {
        let is_plain = !self.is_gzip && !self.is_member && self.charset == Charset::Other(UTF_8);
        is_plain.then(|| self.content.size())
    }

    /// The text from an offset on. Bytes that should be UTF-8 already are not checked.
    pub(super) fn text_from(&self, offset: u64) -> Result<Reader> {
        let mut stored = self.content.reader();
        if self.plain_size().is_some() {
            stored.seek(io::SeekFrom::Start(offset))?;
            return Ok(Box::new(stored));
        }
        let mut reader: Reader = Box::new(stored);
        if self.is_gzip {
            reader = Box::new(MultiGzDecoder::new(reader));
        }
        if self.charset != Charset::Other(UTF_8) {
            reader = Box::new(Transcoder::new(reader, self.charset));
        }
        io::copy(&mut reader.by_ref().take(offset), &mut io::sink()).map_err(read_error)?;
        Ok(reader)
    }

    /// Puts the line of an offset in front of an error. Lines are counted only now, so that reads
    /// need not.
    pub(super) fn at_line(&self, offset: u64, error: Error) -> Error {
        let count = || -> Result<u64> {
            let mut line = 1;
            let mut previous = 0;
            for byte in
                BufReader::with_capacity(BUFFER_BYTES, self.text_from(0)?.take(offset)).bytes()
            {
                let byte = byte?;
                line += u64::from(byte == b'\r' || (byte == b'\n' && previous != b'\r'));
                previous = byte;
            }
            Ok(line)
        };
        match count() {
            Ok(line) => error.at(format!("line {line}")),
            Err(other) => other,
        }
    }
}

/// Reports an error of the decompressor or the text decoder as invalid data, and not as failed I/O.
pub(super) fn read_error(error: io::Error) -> Error {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    match error.kind() {
        InvalidData => Error::invalid_data(error),
        InvalidInput | UnexpectedEof => {
            Error::invalid_data(format!("the compressed data is damaged or cut short: {error}"))
        }
        _ => error.into(),
    }
}

fn unsupported_compression(name: &str) -> Error {
    Error::unsupported(format!("{name} compression is not supported; gzip and zip are"))
}

fn only_member(archive: &Object, storage: &Storage) -> Result<Object> {
    let mut archive = storage.open_zip(archive)?;
    let mut names = archive.names()?;
    names.retain(|name| !name.ends_with('/') && !name.starts_with("__MACOSX/"));
    match names.as_slice() {
        [only] => Ok(archive.open(only)?),
        all => Err(Error::invalid_data(format!("expected a zip of one file, not {}", all.len()))),
    }
}

impl Charset {
    /// A byte order mark wins over the name, since no text starts with those characters.
    fn choose(name: Option<&str>, start: &[u8]) -> Result<Self> {
        let named = name.map(Self::named).transpose()?;
        if start.starts_with(b"\xFF\xFE\0\0") || start.starts_with(b"\0\0\xFE\xFF") {
            return Err(Error::unsupported("the encoding UTF-32 is not supported"));
        }
        Ok(match (Encoding::for_bom(start), named, start) {
            (Some((marked, _)), ..) => Self::Other(marked),
            (_, Some(named), _) => named,
            (.., [1..=255, 0, 1..=255, 0, ..]) => Self::Other(UTF_16LE),
            (.., [0, 1..=255, 0, 1..=255, ..]) => Self::Other(UTF_16BE),
            _ => Self::Other(UTF_8),
        })
    }

    fn named(name: &str) -> Result<Self> {
        let plain = name.to_lowercase().replace(['-', '_', ' '], "");
        let found = match plain.as_str() {
            "latin" | "latin1" | "l1" | "iso88591" => return Ok(Self::Latin1),
            "utf8" | "utf8sig" | "ascii" | "usascii" => Some(UTF_8),
            "utf16" | "utf16le" => Some(UTF_16LE),
            "utf16be" => Some(UTF_16BE),
            "cp1252" => Some(WINDOWS_1252),
            "cp932" => Some(encoding_rs::SHIFT_JIS),
            "cp949" => Some(encoding_rs::EUC_KR),
            _ => [name, &name.replace('_', "-"), &plain]
                .iter()
                .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())),
        };
        let unknown = || Error::unsupported(format!("the encoding '{name}' is not supported"));
        found.map(Self::Other).ok_or_else(unknown)
    }
}

/// Turns another encoding into UTF-8, and fails on malformed bytes instead of replacing them.
struct Transcoder {
    bytes: BufReader<Reader>,
    /// `None` for Latin-1.
    decoder: Option<Decoder>,
    text: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Transcoder {
    fn new(bytes: Reader, charset: Charset) -> Self {
        let decoder = match charset {
            Charset::Latin1 => None,
            Charset::Other(encoding) => Some(encoding.new_decoder_without_bom_handling()),
        };
        let bytes = BufReader::with_capacity(BUFFER_BYTES, bytes);
        Self { bytes, decoder, text: io::Cursor::default(), has_ended: false }
    }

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

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() && !self.has_ended {
            self.text = io::Cursor::new(self.decode_more()?.into_bytes());
        }
        self.text.read(buffer)
    }
}
