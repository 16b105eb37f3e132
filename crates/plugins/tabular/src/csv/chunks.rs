//! Cuts a stream of text between records, so that each chunk can be parsed alone.

use std::io::Read;
use std::ops::Range;

use sourcebook_core::{Error, ErrorKind, Result};

use super::dialect::Dialect;
use super::input::{Input, Reader, read_error};

pub(super) const CHUNK_BYTES: usize = 1 << 20;
/// Bounds the memory that a quote which never closes can take.
pub(super) const MAX_RECORD_BYTES: usize = 256 << 20;

#[derive(Debug, Default)]
pub(super) struct Chunk {
    /// Its offset in the file's decoded text.
    pub(super) offset: u64,
    pub(super) bytes: Vec<u8>,
    pub(super) is_last: bool,
}

impl Chunk {
    pub(super) fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    pub(super) fn text(&self, input: &Input) -> Result<&str> {
        std::str::from_utf8(&self.bytes).map_err(|error| {
            let cause = "the text is not UTF-8; give its `encoding`, such as cp1252 or latin-1";
            input.at_line(self.offset + error.valid_up_to() as u64, Error::invalid_data(cause))
        })
    }
}

pub(super) struct Chunks {
    input: Input,
    dialect: Dialect,
    /// `None` after the last chunk or an error.
    reader: Option<Reader>,
    /// The text that has been read but is in no chunk yet. It starts at `offset`.
    pending: Vec<u8>,
    offset: u64,
    bytes: usize,
    footer_lines: usize,
}

impl Chunks {
    /// Chunks of a range that starts with a record. The last one holds whatever is left.
    pub(super) fn new(input: &Input, dialect: &Dialect, range: Range<u64>) -> Result<Self> {
        let len = range.end.min(input.plain_size().unwrap_or(u64::MAX)).saturating_sub(range.start);
        let reader = input.text_from(range.start)?.take(len);
        Ok(Self {
            input: input.clone(),
            dialect: dialect.clone(),
            reader: Some(Box::new(reader)),
            pending: Vec::new(),
            offset: range.start,
            // With one extra byte, the first read of a short range already finds its end.
            bytes: len.saturating_add(1).min(CHUNK_BYTES as u64) as usize,
            footer_lines: 0,
        })
    }

    pub(super) fn with_target_size(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    pub(super) fn without_footer(self, footer_lines: usize) -> Self {
        Self { footer_lines, ..self }
    }

    fn read(&mut self, mut reader: Reader) -> Result<Chunk> {
        loop {
            let wanted = self.bytes.max(self.pending.len());
            let mut filled = self.pending.len();
            self.pending.resize(filled + wanted, 0);
            while filled < self.pending.len() {
                match reader.read(&mut self.pending[filled..]).map_err(read_error)? {
                    0 => break,
                    count => filled += count,
                }
            }
            let is_last = filled < self.pending.len();
            let text = without_last_lines(&self.pending[..filled], self.footer_lines);
            let len = if is_last { text.len() } else { self.dialect.whole_records(text) };
            if len > 0 || is_last {
                let rest = self.pending[len..filled].to_vec();
                let mut bytes = std::mem::replace(&mut self.pending, rest);
                bytes.truncate(len);
                let chunk = Chunk { offset: self.offset, bytes, is_last };
                self.offset = chunk.end();
                self.reader = (!is_last).then_some(reader);
                return Ok(chunk);
            }
            if filled >= MAX_RECORD_BYTES {
                let limit = MAX_RECORD_BYTES >> 20;
                let cause = format!("a row is longer than {limit} MiB; is a quote left open?");
                return Err(self
                    .input
                    .at_line(self.offset, Error::new(ErrorKind::TooLarge, cause)));
            }
        }
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.reader.take().map(|reader| self.read(reader))
    }
}

fn without_last_lines(mut text: &[u8], count: usize) -> &[u8] {
    for _ in 0..count.min(text.len()) {
        text = text.strip_suffix(b"\n").unwrap_or(text);
        text = text.strip_suffix(b"\r").unwrap_or(text);
        text = &text[..memchr::memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1)];
    }
    text
}
