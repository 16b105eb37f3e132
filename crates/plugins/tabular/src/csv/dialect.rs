//! Splits text into records and fields, as pandas does.

use std::borrow::Cow;

use memchr::{memchr_iter, memchr2, memrchr2};
use sourcebook_core::{Error, Result};

use super::options::{Options, ascii_character};

/// Python's `csv.QUOTE_NONNUMERIC` and `csv.QUOTE_NONE`.
const QUOTE_NONNUMERIC: u8 = 2;
const QUOTE_NONE: u8 = 3;
const SHORT_FIELD_BYTES: usize = 16;
const ANY_WHITESPACE: &str = r"\s+";

#[derive(Clone, Debug)]
pub(super) struct Dialect {
    separator: Separator,
    quote: Option<u8>,
    escape: Option<u8>,
    comment: Option<u8>,
    skips_initial_space: bool,
    /// The bytes that may end a field outside quotes.
    is_special: [bool; 256],
}

#[derive(Clone, Debug, PartialEq)]
enum Separator {
    Byte(u8),
    Whitespace,
    Text(String),
}

/// Where a field lies in a text of less than 4 GiB.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    start: u32,
    end: u32,
    form: FieldForm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FieldForm {
    Plain,
    /// The span is what lies between the quotes.
    Quoted,
    /// The span holds quotes or escapes that are not part of the value.
    Raw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RecordEnd {
    /// The next record starts here.
    Line(usize),
    EndOfText,
    InsideQuotes,
}

impl Span {
    pub(super) fn start(self) -> usize {
        self.start as usize
    }

    pub(super) fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Whether it is unquoted, and holds spaces at most.
    pub(super) fn is_blank(self, text: &str) -> bool {
        let bytes = &text.as_bytes()[self.start()..self.end as usize];
        self.form == FieldForm::Plain && bytes.iter().copied().all(is_space)
    }
}

/// The error for [`RecordEnd::InsideQuotes`].
pub(super) fn unclosed_quote() -> Error {
    Error::invalid_data("a quote is never closed; set `quoting: 3` if quotes are plain text")
}

fn is_space(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// The separator that the options name, if they do.
pub(super) fn given_separator(options: &Options) -> Result<Option<&str>> {
    let whitespace = options.delim_whitespace.then_some(ANY_WHITESPACE);
    let mut given =
        [options.sep.as_deref(), options.delimiter.as_deref(), whitespace].into_iter().flatten();
    match (given.next(), given.next()) {
        (_, Some(_)) => {
            Err(Error::invalid_argument("give one of 'sep', 'delimiter' and 'delim_whitespace'"))
        }
        (separator, None) => Ok(separator),
    }
}

impl Dialect {
    pub(super) fn new(separator: &str, options: &Options) -> Result<Self> {
        let separator = match (separator, separator.as_bytes()) {
            (ANY_WHITESPACE, _) => Separator::Whitespace,
            (r"\t", _) => Separator::Byte(b'\t'),
            (_, &[byte] | &[b'\\', byte @ (b'|' | b'.' | b'^' | b'$')])
                if !b"\r\n".contains(&byte) =>
            {
                Separator::Byte(byte)
            }
            (text, _)
                if text.is_empty() || text.contains(|c| "\\.^$*+?()[]{}|\r\n".contains(c)) =>
            {
                return Err(Error::unsupported(format!(
                    r"the separator '{text}' is not supported; give plain text or '\s+'"
                )));
            }
            (text, _) => Separator::Text(text.to_owned()),
        };
        if options.quoting == QUOTE_NONNUMERIC || options.quoting > QUOTE_NONE {
            return Err(Error::unsupported("'quoting' must be 0, 1 or 3"));
        }
        let quote = ascii_character("quotechar", options.quotechar.as_deref())?.unwrap_or(b'"');
        let quote = (options.quoting != QUOTE_NONE).then_some(quote);
        let escape = ascii_character("escapechar", options.escapechar.as_deref())?;
        let comment = ascii_character("comment", options.comment.as_deref())?;
        let starts: &[u8] = match &separator {
            Separator::Byte(byte) => std::slice::from_ref(byte),
            Separator::Whitespace => b" \t",
            Separator::Text(text) => &text.as_bytes()[..1],
        };
        let mut is_special = [false; 256];
        for &byte in starts.iter().chain(b"\r\n").chain(&escape).chain(&comment) {
            if std::mem::replace(&mut is_special[usize::from(byte)], true) || Some(byte) == quote {
                return Err(Error::invalid_argument(
                    "'sep', 'quotechar', 'escapechar' and 'comment' must all differ",
                ));
            }
        }
        let skips_initial_space = options.skipinitialspace;
        Ok(Self { separator, quote, escape, comment, skips_initial_space, is_special })
    }

    pub(super) fn starts_comment(&self, text: &str, at: usize) -> bool {
        self.comment.is_some() && text.as_bytes().get(at) == self.comment.as_ref()
    }

    /// Appends the fields of the record that starts at `at`; there is at least one.
    pub(super) fn split(&self, text: &[u8], mut at: usize, fields: &mut Vec<Span>) -> RecordEnd {
        let skip = |at: usize, is_skipped: fn(u8) -> bool| {
            at + text[at..].iter().take_while(|byte| is_skipped(**byte)).count()
        };
        if !matches!(self.separator, Separator::Byte(_)) {
            at = skip(at, is_space);
        }
        loop {
            if self.skips_initial_space {
                at = skip(at, |byte| byte == b' ');
            }
            let Some((span, end)) = self.field(text, at) else { return RecordEnd::InsideQuotes };
            fields.push(span);
            let Some(&stop) = text.get(end) else { return RecordEnd::EndOfText };
            if self.ends_record(stop) {
                return line_ending(text, end);
            }
            at = match &self.separator {
                Separator::Byte(_) => end + 1,
                Separator::Text(separator) => end + separator.len(),
                Separator::Whitespace => match skip(end, is_space) {
                    next if text.get(next).is_some_and(|byte| !self.ends_record(*byte)) => next,
                    next => return line_ending(text, next),
                },
            };
        }
    }

    fn ends_record(&self, byte: u8) -> bool {
        byte == b'\n' || byte == b'\r' || Some(byte) == self.comment
    }

    /// The field at `start` and the offset of the byte that ends it, or `None` if a quote is not
    /// closed.
    #[inline(always)]
    fn field(&self, text: &[u8], start: usize) -> Option<(Span, usize)> {
        let mut at = start;
        let mut form = FieldForm::Plain;
        if let Some(quote) = self.quote.filter(|quote| text.get(start) == Some(quote)) {
            (at, form) = self.after_quotes(text, start, quote)?;
        }
        let after_quotes = at;
        loop {
            let rest = &text[at..];
            at += rest.iter().position(|&b| self.is_special[usize::from(b)]).unwrap_or(rest.len());
            match (text.get(at), &self.separator) {
                (Some(&byte), _) if Some(byte) == self.escape => {
                    at = text.len().min(at + 2);
                    form = FieldForm::Raw;
                }
                (Some(&byte), Separator::Text(separator))
                    if !self.ends_record(byte) && !text[at..].starts_with(separator.as_bytes()) =>
                {
                    at += 1;
                }
                _ => break,
            }
        }
        let (first, last, form) = match form {
            FieldForm::Quoted if at == after_quotes => (start + 1, at - 1, form),
            FieldForm::Quoted => (start, at, FieldForm::Raw),
            _ => (start, at, form),
        };
        Some((Span { start: first as u32, end: last as u32, form }, at))
    }

    /// The offset after the quote that closes the one at `opening`.
    #[inline]
    fn after_quotes(&self, text: &[u8], opening: usize, quote: u8) -> Option<(usize, FieldForm)> {
        let mut at = opening + 1;
        let mut form = FieldForm::Quoted;
        loop {
            let rest = text.get(at..)?;
            let escape = self.escape.unwrap_or(quote);
            // Most fields are so short that a simple loop is faster than a vectorised search.
            let near = rest.iter().take(SHORT_FIELD_BYTES).position(|&b| b == quote || b == escape);
            at += near.or_else(|| memchr2(quote, escape, rest))?;
            if text[at] == quote && text.get(at + 1) != Some(&quote) {
                return Some((at + 1, form));
            }
            at += 2;
            form = FieldForm::Raw;
        }
    }

    #[inline(always)]
    pub(super) fn value<'a>(&self, text: &'a str, span: Span) -> Cow<'a, str> {
        let raw = &text[span.start()..span.end as usize];
        if span.form == FieldForm::Raw { self.unescape(raw).into() } else { raw.into() }
    }

    #[cold]
    fn unescape(&self, raw: &str) -> String {
        let quote = self.quote.map(char::from);
        let escape = self.escape.map(char::from);
        let mut value = String::with_capacity(raw.len());
        let mut chars = raw.chars().peekable();
        let mut is_quoted = chars.next_if(|first| Some(*first) == quote).is_some();
        while let Some(next) = chars.next() {
            if Some(next) == escape {
                value.push(chars.next().unwrap_or(next));
            } else if is_quoted && Some(next) == quote && chars.next_if_eq(&next).is_none() {
                is_quoted = false;
            } else {
                value.push(next);
            }
        }
        value
    }

    /// The length of the whole records in a text that starts with one, and may be cut anywhere.
    pub(super) fn whole_records(&self, text: &[u8]) -> usize {
        // A final carriage return may be the first half of CR LF, so it does not end a record yet.
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        match (&self.separator, self.quote, self.escape, self.comment, self.skips_initial_space) {
            (Separator::Byte(separator), Some(quote), None, None, false) => {
                whole_records_by_quotes(text, *separator, quote)
            }
            _ => self.whole_records_by_fields(text),
        }
    }

    fn whole_records_by_fields(&self, text: &[u8]) -> usize {
        let mut end = 0;
        let mut fields = Vec::new();
        while let RecordEnd::Line(next) = self.split(text, end, &mut fields) {
            end = next;
            fields.clear();
        }
        end
    }
}

/// As [`Dialect::whole_records`], for the usual dialects. This step of a read runs on one thread, so it
/// avoids splitting fields: it finds the quoted stretches, and then the last line end outside them.
/// A quote opens a stretch only at the start of a field.
fn whole_records_by_quotes(text: &[u8], separator: u8, quote: u8) -> usize {
    // Where each quoted stretch starts and ends. A doubled quote ends one and starts the next.
    let mut borders = vec![0];
    for at in memchr_iter(quote, text) {
        if borders.len() % 2 == 0 {
            borders.push(at + 1);
        } else if borders.last() == Some(&at) || [separator, b'\n', b'\r'].contains(&text[at - 1]) {
            borders.push(at);
        }
    }
    borders.push(text.len());
    let last_line_end =
        |gap: &[usize]| Some(gap[0] + memrchr2(b'\n', b'\r', &text[gap[0]..gap[1]])? + 1);
    borders.chunks_exact(2).rev().find_map(last_line_end).unwrap_or(0)
}

/// Where the line that holds `at` ends.
fn line_ending(text: &[u8], at: usize) -> RecordEnd {
    match text[at..].iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
        Some(found) if text[at + found..].starts_with(b"\r\n") => RecordEnd::Line(at + found + 2),
        Some(found) => RecordEnd::Line(at + found + 1),
        None => RecordEnd::EndOfText,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn both_ways_find_the_same_end_of_records(text in "[a,\"\r\n]{0,24}") {
            let dialect = Dialect::new(",", &Options::default()).unwrap();
            let text = text.as_bytes();
            let by_quotes = whole_records_by_quotes(text, b',', b'"');
            prop_assert_eq!(by_quotes, dialect.whole_records_by_fields(text));
        }

        #[test]
        fn fields_start_and_end_between_characters(
            text in r#"[aéç§,"\\# \r\n]{0,16}"#,
            separator in r",|§|, |\\s\+",
        ) {
            let escapechar = Some("\\".into());
            let comment = Some("#".into());
            let options = Options { escapechar, comment, ..Options::default() };
            let dialect = Dialect::new(&separator, &options).unwrap();
            let mut fields = Vec::new();
            dialect.split(text.as_bytes(), 0, &mut fields);
            let lengths = fields.into_iter().map(|span| dialect.value(&text, span).len());
            prop_assert!(lengths.sum::<usize>() <= text.len());
        }
    }
}
