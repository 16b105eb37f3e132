//! Adds entries to a catalog's text, and leaves the rest of that text as it is.
//!
//! The parser's events say where `sources` lies. A place that looks right can still change a value, as a
//! blank line does after a block scalar. So each edit is loaded again, and the first one that gives
//! exactly the old document with the new entries is taken.

use std::ops::Range;

use granit_parser::{Event, Span, StructureStyle};
use serde_json::{Value, json};
use sourcebook_core::{Error, Mapping, Result};

use super::write::{ENTRY_INDENT, write, write_flow};
use super::{decode, load, parser};

/// A mapping must not keep this tag of the empty value that it replaces.
const NULL_TAG: &str = "!!null";

/// The file with `entries` added to its `sources`, in the file's own encoding and line ends. `document`
/// is what the file loads as, and is null if the file has only comments.
pub(crate) fn with_entries(file: &[u8], document: &Value, entries: &Mapping) -> Result<Vec<u8>> {
    let mut expected = document.clone();
    for (name, definition) in entries {
        expected["sources"][name] = definition.clone();
    }
    let text = decode::text(file)?;
    let line_end = line_end(&text);
    for Edit { replaced, new } in edits(&text, entries)? {
        let mut edited = text.clone();
        edited.replace_range(replaced, &new.replace('\n', line_end));
        let edited = decode::encode_like(file, &text, &edited);
        if load(&edited).is_ok_and(|loaded| loaded == expected) {
            return Ok(edited);
        }
    }
    Err(Error::unsupported(
        "an entry cannot be added without a change to other values; write `sources` as a mapping of its own, without an anchor or an alias",
    ))
}

struct Edit {
    replaced: Range<usize>,
    new: String,
}

impl Edit {
    fn at(offset: usize, new: String) -> Self {
        Self { replaced: offset..offset, new }
    }
}

/// Where the value of `sources` lies. Offsets count bytes.
struct Sources<'a> {
    key: Span,
    /// The value's events, from its start to its end.
    events: Vec<(Event<'a>, Span)>,
    /// Whether the document around it is written in braces, as JSON is.
    is_within_flow: bool,
}

/// The edits to try, the tidiest first.
fn edits(text: &str, entries: &Mapping) -> Result<Vec<Edit>> {
    let Some(Sources { key, events, is_within_flow }) = find_sources(text) else {
        return Ok(vec![lines_at(text, document_end(text), write(&json!({"sources": entries}))?)]);
    };
    let flow = || -> Result<Vec<String>> {
        let pair = |(name, definition): (&String, &Value)| {
            Ok(format!("{}: {}", write_flow(&json!(name))?, write_flow(definition)?))
        };
        entries.iter().map(pair).collect()
    };
    Ok(match &events[..] {
        [(Event::MappingStart { style, .. }, open), (_, first), .., (_, last), (_, close)] => {
            if *style == StructureStyle::Block {
                // An anchor, a tag or a `?` may stand before the first key.
                let line = &text[line_start(text, offsets(first).start)..];
                let indent = line.len() - line.trim_start_matches(' ').len();
                let block = block(entries, indent)?;
                let next_key = offsets(close).start;
                let end =
                    if next_key == text.len() { next_key } else { line_start(text, next_key) };
                let end_of_last = before_outer_comments(text, end, indent);
                vec![
                    lines_at(text, end_of_last, format!("\n{block}")),
                    lines_at(text, end_of_last, block.clone()),
                    lines_at(text, end, block.clone()),
                    lines_at(text, line_start(text, offsets(first).start), block),
                ]
            } else {
                let indent = first.start.col();
                let is_one_line = first.start.line() == open.start.line();
                let comma = if is_one_line { ", ".into() } else { format!(",\n{:indent$}", "") };
                let pairs = flow()?.join(&comma);
                vec![
                    Edit::at(token(text, last).end, format!("{comma}{pairs}")),
                    Edit::at(offsets(first).start, format!("{pairs}{comma}")),
                ]
            }
        }
        // What is left is null or `{}`, and gives way to the entries.
        [(_, first), ..] => {
            let last = events.last().map_or(first, |(_, last)| last);
            let mut value = offsets(first).start..token(text, last).end;
            let after_key = offsets(&key).end;
            let after_colon = after_key + text[after_key..].find(':').map_or(0, |at| at + 1);
            if text[value.clone()].trim_matches([':', ' ']).is_empty() {
                value = after_colon..after_colon;
            }
            let line = text[after_colon..].split(['\n', '\r', '#', ',']).next().unwrap_or_default();
            if let Some(tag) = line.find(NULL_TAG).map(|at| after_colon + at) {
                value = tag..value.end.max(tag + NULL_TAG.len());
            }
            value.start = text[..value.start].trim_end_matches(' ').len();
            let pairs = flow()?.join(", ");
            if is_within_flow {
                vec![Edit { replaced: value, new: format!(" {{{pairs}}}") }]
            } else if text[value.clone()].contains('#') {
                vec![Edit::at(offsets(first).start + 1, pairs)]
            } else {
                let rest = text[value.end..].split(['\n', '\r']).next().unwrap_or_default();
                let block = block(entries, key.start.col() + ENTRY_INDENT)?;
                let new = format!("{rest}\n{}", block.trim_end_matches('\n'));
                vec![Edit { replaced: value.start..value.end + rest.len(), new }]
            }
        }
        [] => Vec::new(),
    })
}

fn find_sources(text: &str) -> Option<Sources<'_>> {
    let is_node = |(event, _): &(Event<'_>, Span)| {
        matches!(event, Event::Scalar { .. } | Event::Alias { .. }) || depth_change(event) != 0
    };
    let mut events = parser(text).map_while(Result::ok).filter(is_node);
    let (Event::MappingStart { style, .. }, _) = events.next()? else { return None };
    let mut next_node = || {
        let mut node = vec![events.next()?];
        let mut depth = depth_change(&node[0].0);
        while depth > 0 {
            let (event, span) = events.next()?;
            depth += depth_change(&event);
            node.push((event, span));
        }
        Some(node)
    };
    loop {
        let key = next_node()?;
        let events = next_node()?;
        if let [(Event::Scalar { value, .. }, key)] = &key[..]
            && value == "sources"
        {
            let is_within_flow = style == StructureStyle::Flow;
            return Some(Sources { key: *key, events, is_within_flow });
        }
    }
}

/// Where the marker `...` ends the document, or else the end of the text.
fn document_end(text: &str) -> usize {
    let mut markers = text.match_indices("...").map(|(at, _)| at);
    markers.find(|at| line_start(text, *at) == *at).unwrap_or(text.len())
}

fn depth_change(event: &Event<'_>) -> isize {
    match event {
        Event::MappingStart { .. } | Event::SequenceStart { .. } => 1,
        Event::MappingEnd { .. } | Event::SequenceEnd { .. } => -1,
        _ => 0,
    }
}

fn offsets(span: &Span) -> Range<usize> {
    span.byte_range().unwrap_or_default()
}

/// A span without the spaces and the comment that the parser may add to a closing bracket.
fn token(text: &str, span: &Span) -> Range<usize> {
    let range = offsets(span);
    if text[range.clone()].starts_with(['}', ']']) { range.start..range.start + 1 } else { range }
}

/// The entries as lines, with their names at a column.
fn block(entries: &Mapping, indent: usize) -> Result<String> {
    let written = write(&json!({"sources": entries}))?;
    let moved = |line: &str| match line.get(ENTRY_INDENT..) {
        Some(content) => format!("{:indent$}{content}\n", ""),
        None => "\n".to_owned(),
    };
    Ok(written.lines().skip(1).map(moved).collect())
}

/// Inserts whole lines, after ending the line before them if the file has not.
fn lines_at(text: &str, offset: usize, lines: String) -> Edit {
    let is_line_start = line_start(text, offset) == offset;
    Edit::at(offset, if is_line_start { lines } else { format!("\n{lines}") })
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1)
}

/// Moves back over blank lines, and over the comments that are indented less than an entry. Those
/// belong to what follows the entries.
fn before_outer_comments(text: &str, mut end: usize, indent: usize) -> usize {
    while end > 0 {
        let before = &text[..end];
        let content = before.strip_suffix("\r\n").or(before.strip_suffix(['\n', '\r']));
        let start = line_start(text, content.map_or(end, str::len));
        let line = &text[start..end];
        let is_outer_comment =
            line.trim_start().starts_with('#') && line.len() - line.trim_start().len() < indent;
        if !is_outer_comment && !line.trim().is_empty() {
            break;
        }
        end = start;
    }
    end
}

/// The file's first line end.
fn line_end(text: &str) -> &'static str {
    let rest = &text[text.find(['\n', '\r']).unwrap_or(text.len())..];
    ["\r\n", "\r"].into_iter().find(|end| rest.starts_with(end)).unwrap_or("\n")
}
