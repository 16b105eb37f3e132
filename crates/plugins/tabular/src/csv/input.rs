//! A file as a stream of UTF-8, whatever its compression and encoding.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use sourcebook_core::plugin::guarded;
use sourcebook_core::plugin::storage::{self, Object, Storage};
use sourcebook_core::text::{Charset, utf16_without_mark};
use sourcebook_core::{Error, Result};

use super::container::{Content, check_compression_name, is_binary, is_compressed};
use super::options::Options;
use super::stored::{Purpose, Reader};

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(super) struct Input {
    /// The file as it is stored, which messages name.
    pub(super) file: Object,
    storage: Storage,
    /// The encoding that the options name.
    encoding: Option<Charset>,
    /// A compressed file is looked into only when it is first read, since that decodes a whole block.
    decoding: Arc<OnceLock<Decoding>>,
}

struct Decoding {
    content: Content,
    charset: Charset,
}

impl Input {
    pub(super) fn open(file: Object, storage: &Storage, options: &Options) -> Result<Self> {
        options.compression.as_deref().map(check_compression_name).transpose()?;
        let encoding = options.encoding.as_deref().map(named_charset).transpose()?;
        let input = Self { file, storage: storage.clone(), encoding, decoding: Arc::default() };
        if !is_compressed(&input.file)? {
            input.decoding()?;
        }
        Ok(input)
    }

    fn decoding(&self) -> Result<&Decoding> {
        if let Some(decoding) = self.decoding.get() {
            return Ok(decoding);
        }
        let (content, start) = Content::find(&self.file, &self.storage)?;
        // A byte order mark wins over the `encoding` option, since no text starts with its characters.
        let unmarked = start.get(..4).and_then(utf16_without_mark).map(Charset::Standard);
        let charset = Charset::of_mark(&start).or(self.encoding).or(unmarked);
        let charset = charset.unwrap_or(Charset::UTF_8);
        if charset.is_ascii_compatible() && is_binary(&start) {
            return Err(content.not_text("binary data of an unknown format"));
        }
        Ok(self.decoding.get_or_init(|| Decoding { content, charset }))
    }

    /// The text's length, if it is stored as it is, so that a read can start anywhere.
    pub(super) fn plain_size(&self) -> Option<u64> {
        let Decoding { content, charset } = self.decoding.get()?;
        (content.is_bare && *charset == Charset::UTF_8).then(|| self.file.size())
    }

    /// A range of the text. Bytes that should be UTF-8 already are not checked.
    pub(super) fn text(&self, range: Range<u64>, purpose: Purpose) -> Result<Reader> {
        let Decoding { content, charset } = self.decoding()?;
        if self.plain_size().is_some() {
            return content.stored.reader(range, purpose);
        }
        let mut reader = content.reader(purpose)?;
        if *charset != Charset::UTF_8 {
            reader = charset.decode_stream(reader);
        }
        let mut skipped = reader.by_ref().take(range.start);
        guarded(|| io::copy(&mut skipped, &mut io::sink()).map_err(read_error))?;
        Ok(Box::new(reader.take(range.end.saturating_sub(range.start))))
    }

    /// The number of the line that holds an offset. Lines are counted only here, so that a successful
    /// read does not pay for it.
    pub(super) fn line_of(&self, offset: u64, purpose: Purpose) -> Result<u64> {
        let mut text = self.text(0..offset, purpose)?;
        let mut buffer = vec![0; BUFFER_BYTES];
        let mut line = 1;
        let mut follows_return = false;
        loop {
            let len = read_into(&mut text, &mut buffer)?;
            let Some(last) = buffer[..len].last() else { return Ok(line) };
            line += count_line_ends(&buffer[..len]) as u64;
            line -= u64::from(follows_return && buffer[0] == b'\n');
            follows_return = *last == b'\r';
        }
    }

    /// Adds the line number of an offset to an error.
    pub(super) fn at_line(&self, offset: u64, error: Error) -> Error {
        match self.line_of(offset, Purpose::Read) {
            Ok(line) => error.at(format!("line {line}")),
            Err(other) => other,
        }
    }
}

/// How many line ends a text has. CR LF is one.
pub(super) fn count_line_ends(text: &[u8]) -> usize {
    let lone_returns =
        memchr::memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', text).count() + lone_returns.count()
}

/// Fills the buffer unless the stream ends first, and gives the number of bytes.
pub(super) fn read_into(reader: &mut Reader, buffer: &mut [u8]) -> Result<usize> {
    // A decompressor may panic on damaged data.
    guarded(|| {
        let mut filled = 0;
        while filled < buffer.len() {
            match reader.read(&mut buffer[filled..]).map_err(read_error)? {
                0 => break,
                count => filled += count,
            }
        }
        Ok(filled)
    })
}

/// Reports an error of a decompressor or of the text decoder as invalid data, and not as failed I/O.
pub(super) fn read_error(error: io::Error) -> Error {
    let is_ours = error.get_ref().is_some_and(|it| it.is::<storage::Error>() || it.is::<Error>());
    if is_ours {
        return error.into();
    }
    Error::invalid_data(format!("the compressed data is damaged or cut short: {error}"))
}

fn named_charset(name: &str) -> Result<Charset> {
    Charset::named(name).ok_or_else(|| {
        let advice = match name.to_lowercase().replace('-', "_").as_str() {
            "ansi" | "mbcs" | "dbcs" | "oem" => {
                "; it depends on the machine, so name the code page, such as cp1252"
            }
            "unicode_escape" | "raw_unicode_escape" => {
                "; latin-1 gives the same text, but leaves backslashes alone"
            }
            _ => "",
        };
        Error::unsupported(format!("the encoding '{name}' is not supported{advice}"))
    })
}
