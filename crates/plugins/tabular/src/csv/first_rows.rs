//! Reads the first rows of a file, from which its separator, title and header are found.

use sourcebook_core::{Error, ErrorKind, Result};

use super::chunks::{Chunk, Chunks, MAX_RECORD_BYTES};
use super::dialect::{Dialect, FieldForm, RecordEnd, Span};
use super::input::Input;
use super::options::{Header, Options, SkipRows};

const FIRST_READ_BYTES: usize = 64 << 10;
/// How many rows after the header are read to detect the form of the table.
const SAMPLED_ROWS: usize = 100;

/// A row that is not blank, not a comment and not skipped.
#[derive(Debug)]
pub(super) struct Row {
    pub(super) fields: Vec<String>,
    /// Whether a blank line comes before it.
    pub(super) follows_gap: bool,
    /// Whether a field starts with a space that is not within quotes.
    pub(super) has_initial_space: bool,
    pub(super) starts_with_quote: bool,
    /// Its number among all the file's rows.
    pub(super) number: usize,
    pub(super) start: usize,
    pub(super) end: usize,
}

/// The first rows of a file.
#[derive(Debug)]
pub(super) struct FirstRows {
    pub(super) rows: Vec<Row>,
    /// Where the first row that is not skipped starts, even a blank one.
    pub(super) start: usize,
    /// Whether the file has more rows.
    pub(super) is_partial: bool,
}

impl FirstRows {
    pub(super) fn read(input: &Input, dialect: &Dialect, options: &Options) -> Result<Self> {
        let header_row = if let Header::Row(row) = options.header { row } else { 0 };
        let mut bytes = FIRST_READ_BYTES;
        loop {
            let chunks = Chunks::preview(input, dialect, 0)?;
            let chunk = chunks.with_target_size(bytes).without_footer(options.skipfooter).next();
            let chunk = chunk.transpose()?.unwrap_or_default();
            let first_rows = Self::parse(&chunk, input, dialect, options, header_row)?;
            if chunk.is_last || first_rows.rows.len() > header_row.saturating_add(2) {
                return Ok(first_rows);
            }
            bytes *= 4;
            if bytes > MAX_RECORD_BYTES {
                let cause = format!("no data in the first {} MiB", MAX_RECORD_BYTES >> 20);
                return Err(Error::new(ErrorKind::TooLarge, cause));
            }
        }
    }

    fn parse(
        chunk: &Chunk,
        input: &Input,
        dialect: &Dialect,
        options: &Options,
        header_row: usize,
    ) -> Result<Self> {
        let text = chunk.text(input)?;
        let mut at = text.len() - text.trim_start_matches('\u{FEFF}').len();
        let mut first_rows = Self { rows: Vec::new(), start: at, is_partial: true };
        let mut spans = Vec::new();
        let mut follows_gap = false;
        for number in 0.. {
            if at == text.len() || first_rows.rows.len() > header_row.saturating_add(SAMPLED_ROWS) {
                break;
            }
            spans.clear();
            let start = at;
            at = match dialect.split(text.as_bytes(), start, &mut spans) {
                // Reading the data reports it.
                RecordEnd::InsideQuotes if !first_rows.rows.is_empty() => break,
                end => end.next(text.len()).map_err(|error| input.at_line(start as u64, error))?,
            };
            let is_skipped = match &options.skiprows {
                Some(SkipRows::First(count)) => number < *count,
                Some(SkipRows::Listed(rows)) => rows.binary_search(&number).is_ok(),
                None => false,
            };
            let is_blank = spans.iter().all(|span| span.is_blank(text.as_bytes()));
            // A row's number in `header` counts what pandas counts.
            let is_counted = matches!(options.header, Header::Row(_))
                && (spans.len() > 1 || options.keeps_blank_lines());
            if is_skipped {
                first_rows.start = if first_rows.start == start { at } else { first_rows.start };
            } else if dialect.starts_comment(text.as_bytes(), start) || (is_blank && !is_counted) {
                follows_gap |= is_blank;
            } else {
                let fields = spans.iter().map(|span| dialect.value(text, *span).into()).collect();
                let starts_with_space = |span: &Span| {
                    span.form() != FieldForm::Quoted && text[span.range()].starts_with(' ')
                };
                first_rows.rows.push(Row {
                    fields,
                    follows_gap,
                    has_initial_space: spans.iter().any(starts_with_space),
                    starts_with_quote: spans[0].form() == FieldForm::Quoted,
                    number,
                    start,
                    end: at,
                });
                follows_gap = false;
            }
        }
        first_rows.is_partial = !chunk.is_last || at < text.len();
        Ok(first_rows)
    }
}
