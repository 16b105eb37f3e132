//! A chunk's rows of data, split into fields.

use std::borrow::Cow;

use sourcebook_core::{Error, ErrorKind, Result};

use super::chunks::Chunk;
use super::dialect::{Dialect, RecordEnd, Span, unclosed_quote};
use super::input::Input;
use super::options::Options;

/// Short rows under a very wide header could turn a small file into any number of nulls.
const MAX_PADDED_FIELDS: usize = 1 << 26;

pub(super) struct Rows<'a> {
    text: &'a str,
    offset: u64,
    dialect: &'a Dialect,
    fields: Vec<Span>,
    /// Where each row starts in `fields`, and then where the last one ends.
    starts: Vec<u32>,
}

impl<'a> Rows<'a> {
    /// Splits a chunk of a file whose rows have up to `width` fields.
    pub(super) fn split(
        chunk: &'a Chunk,
        input: &Input,
        dialect: &'a Dialect,
        options: &Options,
        width: usize,
    ) -> Result<Self> {
        let text = chunk.text(input)?;
        let mut fields = Vec::with_capacity(text.len() / 6);
        let mut starts = vec![0];
        let mut at = 0;
        while at < text.len() {
            let start = at;
            let first = fields.len();
            let fail = |error| Err(input.at_line(chunk.offset + start as u64, error));
            at = match dialect.split(text.as_bytes(), start, &mut fields) {
                RecordEnd::Line(next) => next,
                RecordEnd::EndOfText => text.len(),
                RecordEnd::InsideQuotes => return fail(unclosed_quote()),
            };
            let row = &fields[first..];
            let keeps_blank =
                options.keeps_blank_lines() || (options.keep_empty_rows && row.len() > 1);
            if row.iter().all(|field| field.is_blank(text))
                && (!keeps_blank || dialect.starts_comment(text, start))
            {
                fields.truncate(first);
                continue;
            }
            if row.iter().skip(width).any(|field| !field.is_empty() && !field.is_blank(text)) {
                return fail(Error::invalid_data(format!(
                    "the row has {} fields, but there are {width} columns; \
                     check `sep`, `skiprows` and `names`, and the row's quotes",
                    row.len()
                )));
            }
            starts.push(fields.len() as u32);
        }
        if (starts.len() - 1).saturating_mul(width).saturating_sub(fields.len()) > MAX_PADDED_FIELDS
        {
            let cause = format!("the rows have far fewer fields than the {width} columns");
            return Err(input.at_line(chunk.offset, Error::new(ErrorKind::TooLarge, cause)));
        }
        Ok(Self { text, offset: chunk.offset, dialect, fields, starts })
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The field at one position in every row; `None` where a row is too short.
    #[inline]
    pub(super) fn column(
        &self,
        position: usize,
    ) -> impl ExactSizeIterator<Item = Option<Cow<'a, str>>> {
        self.starts.windows(2).map(move |row| {
            let index = row[0] as usize + position;
            (index < row[1] as usize).then(|| self.dialect.value(self.text, self.fields[index]))
        })
    }

    /// A field's offset in the file's decoded text.
    pub(super) fn offset_of(&self, row: usize, position: usize) -> u64 {
        self.offset + self.fields[self.starts[row] as usize + position].start() as u64
    }
}
