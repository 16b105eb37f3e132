//! Cuts a stream of text between records, so that each chunk can be parsed alone.

use std::borrow::Cow;
use std::ops::Range;

use sourcebook_core::text::Charset;
use sourcebook_core::{Error, ErrorKind, Result};

use super::dialect::Dialect;
use super::input::{Input, read_into};
use super::stored::{Purpose, Reader};

pub(super) const CHUNK_BYTES: usize = 1 << 20;
/// Each column of a chunk becomes an array, so a wide table gets larger chunks, up to a limit.
const CHUNK_BYTES_PER_COLUMN: usize = 4 << 10;
const MAX_CHUNK_BYTES: usize = 32 << 20;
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
        // This check is vectorised, which that of the standard library is only for ASCII.
        if let Some(Cow::Borrowed(text)) = Charset::UTF_8.decode(&self.bytes) {
            return Ok(text);
        }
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
    /// The most bytes that are still to be read.
    unread: u64,
    ends_with_whole_record: bool,
}

impl Chunks {
    /// Chunks of a range that starts with a record. The last one holds whatever is left.
    pub(super) fn new(input: &Input, dialect: &Dialect, range: Range<u64>) -> Result<Self> {
        Self::with_purpose(input, dialect, range, Purpose::Read)
    }

    /// Chunks from an offset on, of which only the first will be taken.
    pub(super) fn preview(input: &Input, dialect: &Dialect, start: u64) -> Result<Self> {
        Self::with_purpose(input, dialect, start..u64::MAX, Purpose::Preview)
    }

    fn with_purpose(
        input: &Input,
        dialect: &Dialect,
        range: Range<u64>,
        purpose: Purpose,
    ) -> Result<Self> {
        let end = range.end.min(input.plain_size().unwrap_or(u64::MAX));
        Ok(Self {
            input: input.clone(),
            dialect: dialect.clone(),
            reader: Some(input.text(range.clone(), purpose)?),
            pending: Vec::new(),
            offset: range.start,
            bytes: CHUNK_BYTES,
            footer_lines: 0,
            unread: end.saturating_sub(range.start),
            ends_with_whole_record: false,
        })
    }

    pub(super) fn with_target_size(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    pub(super) fn sized_for_columns(self, columns: usize) -> Self {
        let bytes = columns.saturating_mul(CHUNK_BYTES_PER_COLUMN);
        self.with_target_size(bytes.clamp(CHUNK_BYTES, MAX_CHUNK_BYTES))
    }

    /// Leaves out a record that the end of the range cuts, so that the last chunk ends where it starts.
    pub(super) fn in_whole_records(self) -> Self {
        Self { ends_with_whole_record: true, ..self }
    }

    pub(super) fn without_footer(self, footer_lines: usize) -> Self {
        Self { footer_lines, ..self }
    }

    fn read(&mut self, mut reader: Reader) -> Result<Chunk> {
        loop {
            // With one extra byte, the read that reaches the end of the range also finds that end.
            let wanted = self.bytes.max(self.pending.len()) as u64;
            let wanted = wanted.min(self.unread.saturating_add(1)) as usize;
            let before = self.pending.len();
            self.pending.resize(before + wanted, 0);
            let count = read_into(&mut reader, &mut self.pending[before..])?;
            self.unread = self.unread.saturating_sub(count as u64);
            let filled = before + count;
            let is_last = count < wanted;
            let text = without_last_lines(&self.pending[..filled], self.footer_lines);
            let takes_rest = is_last && !self.ends_with_whole_record;
            let len = if takes_rest { text.len() } else { self.dialect.whole_records(text) };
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
