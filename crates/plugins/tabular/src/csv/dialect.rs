//! Splits text into records and fields, as pandas does.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2};
use sourcebook_core::{Error, ErrorKind, Result};

use super::marks::Syntax;
use super::options::{Options, ascii_character};

/// Python's `csv.QUOTE_NONNUMERIC` and `csv.QUOTE_NONE`.
const QUOTE_NONNUMERIC: u8 = 2;
const QUOTE_NONE: u8 = 3;
pub(super) const MAX_COLUMNS: usize = 1_000_000;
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
pub(super) enum FieldForm {
    Plain,
    /// The span is what lies between the quotes.
    Quoted,
    /// The span holds quotes or escapes that are not part of the value.
    Raw,
    /// The row ends before this field.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RecordEnd {
    /// The next record starts here.
    Line(usize),
    EndOfText,
    InsideQuotes,
    TooManyFields,
}

impl RecordEnd {
    /// Where the next record starts in a text of this length, or why this one is no record.
    pub(super) fn next(self, len: usize) -> Result<usize> {
        match self {
            Self::Line(next) => Ok(next),
            Self::EndOfText => Ok(len),
            Self::InsideQuotes => Err(Error::invalid_data(
                "a quote is never closed; set `quoting: 3` if quotes are plain text",
            )),
            Self::TooManyFields => Err(Error::new(
                ErrorKind::TooLarge,
                format!("the row has more than {MAX_COLUMNS} fields, which is the limit"),
            )),
        }
    }
}

impl Span {
    pub(super) const ABSENT: Self = Self { start: 0, end: 0, form: FieldForm::Absent };

    #[inline(always)]
    pub(super) fn new(range: Range<usize>, form: FieldForm) -> Self {
        Self { start: range.start as u32, end: range.end as u32, form }
    }

    #[inline(always)]
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub(super) fn form(self) -> FieldForm {
        self.form
    }

    pub(super) fn start(self) -> usize {
        self.start as usize
    }

    pub(super) fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Whether it is unquoted, and holds spaces at most.
    pub(super) fn is_blank(self, text: &[u8]) -> bool {
        self.form == FieldForm::Plain && text[self.range()].iter().copied().all(is_space)
    }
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

    /// The separator and the quote, if nothing else of this dialect bears on the text.
    pub(super) fn syntax_of(&self, text: &[u8]) -> Option<Syntax> {
        let Separator::Byte(separator) = self.separator else { return None };
        let mut others = self.escape.into_iter().chain(self.comment);
        let is_simple = !self.skips_initial_space && others.all(|it| memchr(it, text).is_none());
        is_simple.then_some(Syntax { separator, quote: self.quote })
    }

    pub(super) fn is_comma_separated(&self) -> bool {
        self.separator == Separator::Byte(b',')
    }

    pub(super) fn starts_comment(&self, text: &[u8], at: usize) -> bool {
        self.comment.is_some() && text.get(at) == self.comment.as_ref()
    }

    /// Appends the fields of the record that starts at `at`; there is at least one.
    pub(super) fn split(&self, text: &[u8], mut at: usize, fields: &mut Vec<Span>) -> RecordEnd {
        let skip = |at: usize, is_skipped: fn(u8) -> bool| {
            at + text[at..].iter().take_while(|byte| is_skipped(**byte)).count()
        };
        if !matches!(self.separator, Separator::Byte(_)) {
            at = skip(at, is_space);
        }
        for _ in 0..MAX_COLUMNS {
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
        RecordEnd::TooManyFields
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
        let (range, form) = match form {
            FieldForm::Quoted if at == after_quotes => (start + 1..at - 1, form),
            FieldForm::Quoted => (start..at, FieldForm::Raw),
            _ => (start..at, form),
        };
        Some((Span::new(range, form), at))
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
        let raw = &text[span.range()];
        if span.form == FieldForm::Raw { self.unescape(raw).into() } else { raw.into() }
    }

    fn unescape(&self, raw: &str) -> String {
        let mut value = String::with_capacity(raw.len());
        self.unescape_into(raw, |part| value.push_str(part));
        value
    }

    /// Gives the value of a [raw](FieldForm::Raw) field to `append`, part by part.
    pub(super) fn unescape_into(&self, raw: &str, mut append: impl FnMut(&str)) {
        // The quote, as long as it is open.
        let mut quote = self.quote.filter(|quote| raw.as_bytes().first() == Some(quote));
        let mut rest = &raw[usize::from(quote.is_some())..];
        while let Some(special) = quote.or(self.escape)
            && let Some(at) = memchr2(special, self.escape.unwrap_or(special), rest.as_bytes())
        {
            let (before, marked) = rest.split_at(at);
            append(before);
            let mark = marked.as_bytes()[0];
            rest = &marked[1..];
            match rest.chars().next() {
                Some(next) if Some(mark) == self.escape || next == char::from(mark) => {
                    let literal;
                    (literal, rest) = rest.split_at(next.len_utf8());
                    append(literal);
                }
                None if Some(mark) == self.escape => append(marked),
                _ => quote = None,
            }
        }
        append(rest);
    }

    /// The length of the whole records in a text that starts with one, and may be cut anywhere.
    pub(super) fn whole_records(&self, text: &[u8]) -> usize {
        // A final carriage return may be the first half of CR LF, so it does not end a record yet.
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        match self.syntax_of(text) {
            Some(syntax) => syntax.whole_records(text),
            None => self.whole_records_by_fields(text),
        }
    }

    fn whole_records_by_fields(&self, text: &[u8]) -> usize {
        let mut end = 0;
        let mut fields = Vec::new();
        loop {
            match self.split(text, end, &mut fields) {
                RecordEnd::Line(next) => end = next,
                _ => return end,
            }
            fields.clear();
        }
    }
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
        fn both_ways_find_the_same_end_of_records(text in "[a,\"\r\n]{0,200}") {
            let dialect = Dialect::new(",", &Options::default()).unwrap();
            let text = text.as_bytes();
            let by_quotes = dialect.syntax_of(text).unwrap().whole_records(text);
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
