//! The top of a file: skipped rows, a title, the header, and where the data starts.

use std::collections::{HashMap, HashSet};

use sourcebook_core::{Error, ErrorKind, Result};

use super::chunks::{Chunk, Chunks, MAX_RECORD_BYTES};
use super::detect::{is_title_in_doubt, title_rows};
use super::dialect::{Dialect, Ending};
use super::input::Input;
use super::options::{Header, Options, SkipRows, whole_number};

const FIRST_READ_BYTES: usize = 64 << 10;
/// How many rows after the header tell what the table looks like.
const TELLING_ROWS: usize = 100;

/// A row that is no blank line, comment or skipped row.
#[derive(Debug)]
pub(super) struct Row {
    pub(super) fields: Vec<String>,
    pub(super) follows_gap: bool,
    /// Its number among all the file's rows.
    number: usize,
    start: usize,
    end: usize,
}

#[derive(Debug, Default)]
pub(super) struct Head {
    /// The name of each field in a row; none if the file is empty.
    pub(super) names: Vec<String>,
    pub(super) title: Vec<String>,
    pub(super) data_start: u64,
}

/// The first rows of a file.
#[derive(Debug)]
pub(super) struct Top {
    pub(super) rows: Vec<Row>,
    /// Where the first row that is not skipped starts, even a blank one.
    start: usize,
    /// Whether the file has more rows.
    is_partial: bool,
}

impl Top {
    pub(super) fn read(input: &Input, dialect: &Dialect, options: &Options) -> Result<Self> {
        let header_row = if let Header::Row(row) = options.header { row } else { 0 };
        let mut bytes = FIRST_READ_BYTES;
        loop {
            let chunks = Chunks::new(input, dialect, 0..u64::MAX)?;
            let chunk = chunks.of_about(bytes).without_footer(options.skipfooter).next();
            let chunk = chunk.transpose()?.unwrap_or_default();
            let top = Self::parse(&chunk, input, dialect, options, header_row)?;
            if chunk.is_last || top.rows.len() > header_row.saturating_add(2) {
                return Ok(top);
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
        let mut top = Self { rows: Vec::new(), start: at, is_partial: true };
        let mut spans = Vec::new();
        let mut follows_gap = false;
        for number in 0.. {
            if at == text.len() || top.rows.len() > header_row.saturating_add(TELLING_ROWS) {
                break;
            }
            spans.clear();
            let start = at;
            at = match dialect.split(text.as_bytes(), start, &mut spans) {
                Ending::Line(next) => next,
                Ending::EndOfText => text.len(),
                // Reading the data reports it.
                Ending::InsideQuotes if !top.rows.is_empty() => break,
                Ending::InsideQuotes => return Err(input.at_line(start as u64, open_quote())),
            };
            let is_skipped = match &options.skiprows {
                Some(SkipRows::First(count)) => number < *count,
                Some(SkipRows::Listed(rows)) => rows.binary_search(&number).is_ok(),
                None => false,
            };
            let is_blank = spans.iter().all(|span| span.is_blank(text));
            // A row's number in `header` counts what pandas counts.
            let is_counted = matches!(options.header, Header::Row(_))
                && (spans.len() > 1 || options.keeps_blank_lines());
            if is_skipped {
                top.start = if top.start == start { at } else { top.start };
            } else if dialect.starts_comment(text, start) || (is_blank && !is_counted) {
                follows_gap |= is_blank;
            } else {
                let fields = spans.iter().map(|span| dialect.value(text, *span).into()).collect();
                top.rows.push(Row { fields, follows_gap, number, start, end: at });
                follows_gap = false;
            }
        }
        top.is_partial = !chunk.is_last || at < text.len();
        Ok(top)
    }

    /// The place among the rows of the header or, without one, of the first data.
    pub(super) fn table_start(&self, options: &Options) -> usize {
        match options.header {
            Header::Row(row) => row,
            Header::Infer if options.names.is_none() && options.skiprows.is_none() => {
                title_rows(&self.rows)
            }
            _ => 0,
        }
    }
}

pub(super) fn open_quote() -> Error {
    Error::invalid_data("a quote is never closed; set `quoting: 3` if quotes are plain text")
}

impl Head {
    pub(super) fn read(input: &Input, dialect: &Dialect, options: &Options) -> Result<Self> {
        let top = Top::read(input, dialect, options)?;
        let start = top.table_start(options);
        let Some(first) = top.rows.get(start) else {
            if !top.rows.is_empty() {
                let cause = format!("`header` is {start}, but there are {} rows", top.rows.len());
                return Err(Error::invalid_argument(cause));
            }
            let names = options.names.clone().unwrap_or_default();
            return Ok(Self { names, title: Vec::new(), data_start: u64::MAX });
        };
        if options.header == Header::Infer && is_title_in_doubt(&top.rows, start) {
            return Err(Error::invalid_data(format!(
                "the first row, '{}', may be a title or the header; set `header: 1` for a title, \
                 or `header: 0`",
                top.rows[0].fields[0]
            )));
        }
        let has_header = match options.header {
            Header::Infer => options.names.is_none(),
            other => other != Header::Absent,
        };
        let mut data_start = if has_header { first.end } else { top.start };
        if let Some(SkipRows::Listed(listed)) = &options.skiprows {
            let data = &top.rows[start + usize::from(has_header)..];
            let is_late = |row: &Row| listed.last().is_some_and(|last| *last > row.number);
            if data.first().map_or(top.is_partial, is_late) {
                return Err(Error::unsupported("`skiprows` may list only rows above the data"));
            }
            data_start = data.first().map_or(usize::MAX, |row| row.start);
        }
        let names = match &options.names {
            Some(names) => given_names(names, first.fields.len(), options)?,
            None if has_header => unique_names(&first.fields),
            None => (0..first.fields.len()).map(|index| index.to_string()).collect(),
        };
        let above = top.rows[..start].iter().filter(|_| options.header == Header::Infer);
        let title = above.map(|row| row.fields.join(" ").trim().to_owned()).collect();
        Ok(Self { names, title, data_start: data_start as u64 })
    }
}

/// As in pandas, `names` may name just the columns that `usecols` picks by position.
fn given_names(names: &[String], width: usize, options: &Options) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        return Err(Error::invalid_argument(format!("`names` has '{name}' twice")));
    }
    let picked = options.usecols.iter().flatten().filter_map(whole_number);
    let mut picked: Vec<_> = picked.filter(|position| *position < width).collect();
    if names.len() >= width || picked.len() != names.len() {
        return Ok(names.to_vec());
    }
    picked.sort_unstable();
    let mut all = vec![String::new(); width];
    for (position, name) in picked.into_iter().zip(names) {
        all[position].clone_from(name);
    }
    Ok(unique_names(&all))
}

/// pandas' names for a header's empty and repeated fields.
fn unique_names(fields: &[String]) -> Vec<String> {
    let mut taken: HashSet<String> = fields.iter().cloned().collect();
    let mut repeats = HashMap::new();
    let name = |(index, field): (usize, &String)| {
        let base = if field.is_empty() { format!("Unnamed: {index}") } else { field.clone() };
        let count = repeats.entry(base.clone()).or_insert(0usize);
        let mut name = base.clone();
        while (*count > 0 || field.is_empty()) && !taken.insert(name.clone()) {
            name = format!("{base}.{}", (*count).max(1));
            *count = (*count).max(1) + 1;
        }
        *count = (*count).max(1);
        name
    };
    fields.iter().enumerate().map(name).collect()
}
