//! A chunk's rows of data, split into fields.

use std::borrow::Cow;

use sourcebook_core::{Error, ErrorKind, Result};

use super::chunks::{Chunk, Chunks};
use super::dialect::{Dialect, FieldForm, Span};
use super::grid::Grid;
use super::input::{Input, count_line_ends};
use super::options::Options;

/// Short rows under a very wide header could turn a small file into any number of nulls.
const MAX_PADDED_FIELDS: usize = 1 << 26;

pub(super) struct Rows<'a> {
    text: &'a str,
    offset: u64,
    dialect: &'a Dialect,
    layout: Layout,
    /// The number of fields in a full row.
    pub(super) width: usize,
}

enum Layout {
    Grid(Grid),
    Ragged {
        fields: Vec<Span>,
        /// Where each row starts in `fields`, and then where the last one ends.
        starts: Vec<u32>,
    },
}

/// The fields of one column.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub(super) text: &'a str,
    pub(super) dialect: &'a Dialect,
    pub(super) spans: &'a [Span],
}

impl<'a> Fields<'a> {
    /// `None` where the row is too short.
    #[inline]
    pub(super) fn value(&self, span: Span) -> Option<Cow<'a, str>> {
        (span.form() != FieldForm::Absent).then(|| self.dialect.value(self.text, span))
    }
}

/// Tells the records that are rows of data from blank lines and comments.
#[derive(Clone, Copy)]
struct BlankRows {
    keeps_lines: bool,
    keeps_separators: bool,
}

impl BlankRows {
    fn new(options: &Options) -> Self {
        Self { keeps_lines: options.keeps_blank_lines(), keeps_separators: options.keep_empty_rows }
    }

    /// Whether the record that starts at `start` and has these fields is left out.
    fn skips(self, dialect: &Dialect, text: &[u8], start: usize, fields: &[Span]) -> bool {
        let keeps_blank = self.keeps_lines || (self.keeps_separators && fields.len() > 1);
        fields.iter().all(|field| field.is_blank(text))
            && (!keeps_blank || dialect.starts_comment(text, start))
    }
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
        let syntax = dialect.syntax_of(text.as_bytes());
        let layout = match syntax.and_then(|syntax| Grid::split(text.as_bytes(), syntax, width)) {
            Some(grid) => Layout::Grid(grid),
            None => split_records(text.as_bytes(), dialect, options, width)
                .map_err(|(at, error)| input.at_line(chunk.offset + at as u64, error))?,
        };
        Ok(Self { text, offset: chunk.offset, dialect, layout, width })
    }

    pub(super) fn len(&self) -> usize {
        match &self.layout {
            Layout::Grid(grid) => grid.rows(),
            Layout::Ragged { starts, .. } => starts.len() - 1,
        }
    }

    /// How many fields a row has.
    pub(super) fn fields_in(&self, row: usize) -> usize {
        match &self.layout {
            Layout::Grid(_) => self.width,
            Layout::Ragged { starts, .. } => (starts[row + 1] - starts[row]) as usize,
        }
    }

    #[inline]
    fn span(&self, row: usize, position: usize) -> Span {
        match &self.layout {
            _ if position >= self.fields_in(row) => Span::ABSENT,
            Layout::Grid(grid) => grid.span(self.text.as_bytes(), row, position),
            Layout::Ragged { fields, starts } => fields[starts[row] as usize + position],
        }
    }

    /// The field at one position in every row. `spans` is room that the columns share.
    pub(super) fn fields<'s>(&'s self, position: usize, spans: &'s mut Vec<Span>) -> Fields<'s> {
        spans.clear();
        match &self.layout {
            Layout::Grid(grid) => grid.column(self.text.as_bytes(), position, spans),
            Layout::Ragged { .. } => {
                spans.extend((0..self.len()).map(|row| self.span(row, position)))
            }
        }
        Fields { text: self.text, dialect: self.dialect, spans }
    }

    /// One field; `None` where the row is too short.
    pub(super) fn value(&self, row: usize, position: usize) -> Option<Cow<'a, str>> {
        Fields { text: self.text, dialect: self.dialect, spans: &[] }
            .value(self.span(row, position))
    }

    /// The [value](Self::value) at one position in every row.
    pub(super) fn column(
        &self,
        position: usize,
    ) -> impl Iterator<Item = Option<Cow<'a, str>>> + Clone {
        (0..self.len()).map(move |row| self.value(row, position))
    }

    /// A field's offset in the file's decoded text.
    pub(super) fn offset_of(&self, row: usize, position: usize) -> u64 {
        self.offset + self.span(row, position).start() as u64
    }

    /// The number of lines from the start of a row to the end of the chunk.
    pub(super) fn lines_from(&self, row: usize) -> usize {
        let rest = &self.text[self.span(row, 0).start()..];
        count_line_ends(rest.as_bytes()) + usize::from(!rest.ends_with(['\n', '\r']))
    }
}

/// Splits any text, record by record. An error comes with the offset of its record.
fn split_records(
    text: &[u8],
    dialect: &Dialect,
    options: &Options,
    width: usize,
) -> Result<Layout, (usize, Error)> {
    let blank_rows = BlankRows::new(options);
    let mut fields = Vec::with_capacity(text.len() / 6);
    let mut starts = vec![0];
    let mut at = 0;
    while at < text.len() {
        let start = at;
        let first = fields.len();
        at = dialect.split(text, start, &mut fields).next(text.len()).map_err(|e| (start, e))?;
        let row = &fields[first..];
        if blank_rows.skips(dialect, text, start, row) {
            fields.truncate(first);
            continue;
        }
        if row.iter().skip(width).any(|field| !field.is_empty() && !field.is_blank(text)) {
            let cause = format!(
                "the row has {} fields, but there are {width} columns; \
                 check `sep`, `skiprows` and `names`, and the row's quotes",
                row.len()
            );
            return Err((start, Error::invalid_data(cause)));
        }
        starts.push(fields.len() as u32);
    }
    if (starts.len() - 1).saturating_mul(width).saturating_sub(fields.len()) > MAX_PADDED_FIELDS {
        let cause = format!("the rows have far fewer fields than the {width} columns");
        return Err((0, Error::new(ErrorKind::TooLarge, cause)));
    }
    Ok(Layout::Ragged { fields, starts })
}

/// The chunks that hold the first `nrows` rows, or all of them if that option is not given.
pub(super) fn first_rows(
    mut chunks: Chunks,
    dialect: &Dialect,
    options: &Options,
) -> impl Iterator<Item = Result<Chunk>> + Send + Sync + use<> {
    let dialect = dialect.clone();
    let blank_rows = BlankRows::new(options);
    let mut wanted = options.nrows;
    let mut has_ended = false;
    std::iter::from_fn(move || {
        let chunk = if has_ended { None } else { chunks.next() }?;
        let Some(wanted) = &mut wanted else { return Some(chunk) };
        Some(chunk.map(|mut chunk| {
            let text = &chunk.bytes;
            let mut fields = Vec::new();
            let mut end = 0;
            while *wanted > 0 && end < text.len() {
                let start = end;
                // Splitting the chunk reports a record that is not valid.
                end =
                    dialect.split(text, start, &mut fields).next(text.len()).unwrap_or(text.len());
                *wanted -= usize::from(!blank_rows.skips(&dialect, text, start, &fields));
                fields.clear();
            }
            chunk.bytes.truncate(end);
            has_ended = *wanted == 0;
            chunk.is_last |= has_ended;
            chunk
        }))
    })
}
