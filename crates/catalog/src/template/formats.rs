//! Looks through a format before the engine does, which allocates whatever width it finds there.

use minijinja::{Error, ErrorKind};

/// Rust's own formatting panics above 65,535.
const MAX_WIDTH: usize = 65_000;

#[derive(Clone, Copy)]
pub(super) enum Style {
    /// `%(key)-8.3f`
    Percent,
    /// `{name[key]:>8.3f}`
    Braces,
}

/// The fields of a format.
#[derive(Default)]
pub(super) struct Fields {
    pub(super) count: usize,
    /// The sum of their widths and precisions.
    pub(super) padding: usize,
}

/// What is malformed in other ways is left for the engine to report.
pub(super) fn fields(format: &str, style: Style) -> Result<Fields, Error> {
    let opening = match style {
        Style::Percent => '%',
        Style::Braces => '{',
    };
    let mut fields = Fields::default();
    let mut rest = format;
    while let Some((_, field)) = rest.split_once(opening) {
        if let Some(after) = field.strip_prefix(opening) {
            rest = after;
            continue;
        }
        let options = match style {
            Style::Percent => after_key(field, '(', ')')?,
            Style::Braces => after_name_and_fill(field)?,
        };
        let numbers;
        (numbers, rest) = split_while(options, |c| c.is_ascii_digit() || "#+- .,_".contains(c));
        for digits in numbers.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()) {
            let width = digits.parse::<usize>().ok().filter(|width| *width <= MAX_WIDTH);
            fields.padding += width.ok_or_else(|| {
                refused(format!("a width or precision in a format may be {MAX_WIDTH} at most"))
            })?;
        }
        fields.count += 1;
    }
    Ok(fields)
}

fn after_name_and_fill(field: &str) -> Result<&str, Error> {
    let mut rest = field;
    loop {
        rest = split_while(rest, |c| c.is_ascii_alphanumeric() || "._".contains(c)).1;
        if !rest.starts_with('[') {
            break;
        }
        rest = after_key(rest, '[', ']')?;
    }
    let Some(options) = rest.strip_prefix(':') else { return Ok(rest) };
    let alignments = ['<', '>', '^'];
    let after_fill = options.strip_prefix(|_| true).and_then(|it| it.strip_prefix(alignments));
    Ok(after_fill.or(options.strip_prefix(alignments)).unwrap_or(options))
}

/// Skips a key in brackets, if the text starts with one.
fn after_key(text: &str, open: char, close: char) -> Result<&str, Error> {
    let Some(inner) = text.strip_prefix(open) else { return Ok(text) };
    let (key, rest) = inner.split_once(close).unwrap_or((inner, ""));
    // The engine steps through a key by bytes, and panics within a character.
    if key.is_ascii() { Ok(rest) } else { Err(refused("a key in a format must be ASCII".into())) }
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

fn refused(cause: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause)
}
