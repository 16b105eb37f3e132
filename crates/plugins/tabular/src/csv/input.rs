//! A file as a stream of UTF-8, whatever its compression and encoding.

use std::io::{self, BufReader, Read, Seek};

use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;
use sourcebook_core::plugin::storage::{Location, Object, Storage};
use sourcebook_core::text::{Charset, utf16_without_mark};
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
        let input = Self { file, content, is_gzip, is_member, charset: Charset::UTF_8 };
        if is_gzip {
            start.clear();
            input.text_from(0)?.take(MAGIC_BYTES).read_to_end(&mut start).map_err(read_error)?;
        }
        Ok(Self { charset: charset(options.encoding.as_deref(), &start)?, ..input })
    }

    /// The text's length, if it is stored as it is, so that a read can start anywhere.
    pub(super) fn plain_size(&self) -> Option<u64> {
        let is_plain = !self.is_gzip && !self.is_member && self.charset == Charset::UTF_8;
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
        if self.charset != Charset::UTF_8 {
            reader = self.charset.decode_stream(reader);
        }
        io::copy(&mut reader.by_ref().take(offset), &mut io::sink()).map_err(read_error)?;
        Ok(reader)
    }

    /// Adds the line number of an offset to an error. Lines are counted only here, so that a
    /// successful read does not pay for it.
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

/// A byte order mark wins over the `encoding` option, since no text starts with its characters.
fn charset(option: Option<&str>, start: &[u8]) -> Result<Charset> {
    let unsupported = |name| Error::unsupported(format!("the encoding '{name}' is not supported"));
    let named = option.map(|name| Charset::named(name).ok_or_else(|| unsupported(name)));
    let named = named.transpose()?;
    // `encoding_rs` has no UTF-32. It would take the mark for UTF-16's, and give wrong text.
    if start.starts_with(b"\xFF\xFE\0\0") || start.starts_with(b"\0\0\xFE\xFF") {
        return Err(Error::unsupported("the encoding UTF-32 is not supported"));
    }
    let marked = Encoding::for_bom(start).map(|(encoding, _)| Charset::Standard(encoding));
    let unmarked = start.get(..4).and_then(utf16_without_mark).map(Charset::Standard);
    Ok(marked.or(named).or(unmarked).unwrap_or(Charset::UTF_8))
}
