//! Splits the tags of a template into tokens, just far enough to rewrite them.

use std::ops::Range;

/// A part of a template, and the text that takes its place.
pub(super) type Edit = (Range<usize>, String);

/// Edits at the same place are made in their given order.
pub(super) fn edited(source: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut text = String::new();
    let mut copied = 0;
    for (range, replacement) in edits {
        text.extend([&source[copied..range.start], &replacement]);
        copied = range.end;
    }
    text + &source[copied..]
}

pub(super) fn count_tokens(source: &str) -> usize {
    tags(source).iter().map(|tag| tag.tokens.len()).sum()
}

pub(super) fn is_quoted(token: &str) -> bool {
    token.starts_with(['\'', '"'])
}

pub(super) fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| is_word_part(c) && !c.is_ascii_digit())
}

/// A `{{ }}` or a `{% %}`.
pub(super) struct Tag {
    /// Quoted texts, words, and single other characters.
    pub(super) tokens: Vec<Range<usize>>,
    pub(super) is_statement: bool,
}

pub(super) fn tags(source: &str) -> Vec<Tag> {
    let mut all = Vec::new();
    let mut at = 0;
    while let Some(found) = source[at..].find('{') {
        at += found + 1;
        let close = match source.as_bytes().get(at) {
            Some(b'{') => "}}",
            Some(b'%') => "%}",
            Some(b'#') => {
                at = source[at..].find("#}").map_or(source.len(), |end| at + end);
                continue;
            }
            _ => continue,
        };
        let mut tokens = Vec::new();
        let mut depth = 0usize;
        at += 1;
        while let Some(first) =
            source[at..].chars().next().filter(|_| depth > 0 || !source[at..].starts_with(close))
        {
            let len = token_len(&source[at..], first);
            depth = match first {
                '(' | '[' | '{' => depth + 1,
                ')' | ']' | '}' => depth.saturating_sub(1),
                _ => depth,
            };
            tokens.extend((!first.is_whitespace()).then_some(at..at + len));
            at += len;
        }
        let mut words = tokens
            .iter()
            .map(|token| &source[token.clone()])
            .filter(|token| !matches!(*token, "-" | "+"));
        if close == "%}" && words.next() == Some("raw") {
            at = end_of_raw(&source[at..]).map_or(source.len(), |end| at + end);
        }
        all.push(Tag { tokens, is_statement: close == "%}" });
    }
    all
}

/// Where the tag that ends a raw block starts.
fn end_of_raw(text: &str) -> Option<usize> {
    let signs = ['-', '+'];
    let ends_block = |at: &usize| {
        let inner = &text[at + 2..];
        let word = inner.strip_prefix(signs).unwrap_or(inner).trim_ascii_start();
        let after = word.strip_prefix("endraw").unwrap_or_default().trim_ascii_start();
        after.strip_prefix(signs).unwrap_or(after).starts_with("%}")
    };
    text.match_indices("{%").map(|(at, _)| at).find(ends_block)
}

fn token_len(rest: &str, first: char) -> usize {
    if is_word_part(first) {
        return rest.find(|c| !is_word_part(c)).unwrap_or(rest.len());
    } else if !is_quoted(rest) {
        return first.len_utf8();
    }
    let mut escaped = false;
    let closing = rest[1..].find(|c| {
        let closes = c == first && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    });
    closing.map_or(rest.len(), |at| at + 2)
}

/// For each opening bracket, the token that closes it.
pub(super) fn closers<'a>(count: usize, text: impl Fn(usize) -> &'a str) -> Vec<Option<usize>> {
    let mut closers = vec![None; count];
    let mut open = Vec::new();
    for at in 0..count {
        match text(at) {
            "(" | "[" | "{" => open.push(at),
            ")" | "]" | "}" => open.pop().into_iter().for_each(|opener| closers[opener] = Some(at)),
            _ => {}
        }
    }
    closers
}
