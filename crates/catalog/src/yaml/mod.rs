//! Loads YAML as PyYAML does, within limits: version 1.1 scalars, anchors and merge keys.

pub(crate) mod binary;
mod decode;
mod insert;
mod scalar;
mod write;

use std::collections::HashMap;

use granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span, Tag};
use serde_json::Value;
use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Error, ErrorKind, Mapping, Result};

pub(crate) use self::insert::with_entries;
pub(crate) use self::write::write;

const MAX_DEPTH: usize = 64;
/// The most memory that a document may take once its aliases are expanded.
const MAX_EXPANDED_BYTES: usize = 512 << 20;
/// The most that aliases may add to it.
const MAX_ALIASED_BYTES: usize = 128 << 20;

/// Whether a file is named like a YAML file, and is not hidden.
pub(crate) fn has_yaml_name(location: &Location) -> bool {
    !location.name().starts_with('.')
        && (location.has_extension("yaml") || location.has_extension("yml"))
}

pub(crate) fn load(bytes: &[u8]) -> Result<Value> {
    let text = decode::text(bytes)?;
    let mut loader = Loader::default();
    for event in parser(&text) {
        let (event, span) =
            event.map_err(|error| at_marker(syntax_error(&text, &error), error.marker()))?;
        loader.handle(event).map_err(|error| at_marker(error, &span.start))?;
    }
    Ok(loader.document.unwrap_or_default())
}

fn parser(text: &str) -> impl Iterator<Item = Result<(Event<'_>, Span), ScanError>> {
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    Parser::new_from_str_with_options(text, options)
}

/// Whether a document has a `#` that is not part of a scalar.
pub(crate) fn has_comments(bytes: &[u8]) -> bool {
    let Ok(text) = decode::text(bytes) else { return false };
    let count = |text: &str| text.matches('#').count();
    let in_scalars = parser(&text).map_while(Result::ok).map(|(event, span)| match event {
        // A value can have a `#` from an escape, and a block scalar's span a comment on its first line.
        Event::Scalar { value, .. } => count(&value).min(span.slice(&text).map_or(0, count)),
        _ => 0,
    });
    count(&text) > in_scalars.sum()
}

/// Shows the line with its tabs and no-break spaces made visible, since they often are the cause.
fn syntax_error(text: &str, error: &ScanError) -> Error {
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    // A value may be a secret, so the line is shown only up to its key.
    let shown = line.split_once(':').map(|(key, _)| String::from_iter(key.chars().take(80)) + ":");
    let shown = shown.map(|key| format!(", in the line that starts {key:?}")).unwrap_or_default();
    let has_nbsp = text
        .lines()
        .take(error.marker().line())
        .any(|line| line.contains(":\u{A0}") || line.trim_start_matches(' ').starts_with('\u{A0}'));
    let hint =
        if has_nbsp { "; YAML does not take a no-break space (U+00A0) for a space" } else { "" };
    Error::invalid_data(format!("{}{shown}{hint}", error.info()))
}

fn at_marker(error: Error, marker: &Marker) -> Error {
    error.at(format!("line {}, column {}", marker.line(), marker.col() + 1))
}

/// A finished value, with the memory and the levels of nesting that a copy of it adds.
#[derive(Clone)]
struct Node {
    value: Value,
    bytes: usize,
    height: usize,
}

/// A list or mapping whose end has not come yet.
struct OpenCollection {
    collection: Collection,
    anchor: usize,
    bytes_before: usize,
    height: usize,
}

enum Collection {
    List(Vec<Value>),
    Map { explicit: Mapping, merged: Mapping, key: Option<Key> },
}

enum Key {
    Name(String),
    Merge,
}

/// Builds a value from the parser's events, with a stack of the collections that are still open.
///
/// An alias copies the value of its anchor, so a small file can expand enormously. The loader therefore
/// counts the bytes and the depth of every value, and checks the limits before it copies one.
#[derive(Default)]
struct Loader {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Node>,
    document: Option<Value>,
    bytes: usize,
    aliased_bytes: usize,
}

impl Loader {
    fn handle(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Scalar { value: text, style, anchor_id, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let value = scalar::resolve(&text, is_plain, core_tag(tag.as_deref())?)?;
                let node = Node { value, bytes: size_of::<Value>() + text.len(), height: 0 };
                self.charge(node.bytes, false)?;
                self.record_anchor(anchor_id, &node)?;
                // A key is a name, so `2020` and `no` stay as they are written.
                match self.open.last_mut() {
                    Some(OpenCollection {
                        collection: Collection::Map { explicit, key: key @ None, .. },
                        ..
                    }) => {
                        *key = Some(if is_plain && text == "<<" {
                            Key::Merge
                        } else {
                            new_key(explicit, text.into_owned())?
                        });
                        Ok(())
                    }
                    _ => self.add_to_parent(node),
                }
            }
            Event::Alias { anchor_id, .. } => {
                let unfinished = || Error::invalid_data("an alias stands within its own anchor");
                self.charge(self.anchors.get(&anchor_id).ok_or_else(unfinished)?.bytes, true)?;
                self.add_to_parent(self.anchors[&anchor_id].clone())
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                self.start(Collection::List(Vec::new()), anchor_id, tag.as_deref())
            }
            Event::MappingStart { anchor_id, tag, .. } => {
                let map =
                    Collection::Map { explicit: Mapping::new(), merged: Mapping::new(), key: None };
                self.start(map, anchor_id, tag.as_deref())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            _ => Ok(()),
        }
    }

    fn start(&mut self, collection: Collection, anchor: usize, tag: Option<&Tag>) -> Result<()> {
        core_tag(tag)?;
        self.check_depth(1)?;
        self.open.push(OpenCollection { collection, anchor, bytes_before: self.bytes, height: 1 });
        self.charge(size_of::<Value>(), false)
    }

    fn end(&mut self) -> Result<()> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let value = match open.collection {
            Collection::List(items) => Value::Array(items),
            Collection::Map { explicit, merged, .. } if merged.is_empty() => {
                Value::Object(explicit)
            }
            Collection::Map { explicit, merged, .. } => {
                Value::Object(merged.into_iter().chain(explicit).collect())
            }
        };
        let node = Node { value, bytes: self.bytes - open.bytes_before, height: open.height };
        self.record_anchor(open.anchor, &node)?;
        self.add_to_parent(node)
    }

    fn add_to_parent(&mut self, node: Node) -> Result<()> {
        self.check_depth(node.height)?;
        let Some(open) = self.open.last_mut() else {
            if self.document.is_some() && !node.value.is_null() {
                return Err(Error::invalid_data(
                    "a catalog is one YAML document, but here is a second",
                ));
            }
            self.document =
                self.document.take().or(Some(node.value)).filter(|value| !value.is_null());
            return Ok(());
        };
        open.height = open.height.max(node.height + 1);
        match &mut open.collection {
            Collection::List(items) => items.push(node.value),
            Collection::Map { explicit, merged, key } => match (key.take(), node.value) {
                (Some(Key::Name(name)), value) => drop(explicit.insert(name, value)),
                (Some(Key::Merge), value) => merge(merged, value)?,
                (None, Value::String(name)) => *key = Some(new_key(explicit, name)?),
                (None, Value::Object(_)) => {
                    return Err(Error::invalid_data(
                        "a key cannot be a mapping; put a value that starts with {{ in quotes",
                    ));
                }
                (None, other) => *key = Some(new_key(explicit, other.to_string())?),
            },
        }
        Ok(())
    }

    fn record_anchor(&mut self, anchor: usize, node: &Node) -> Result<()> {
        if anchor != 0 {
            self.aliased_bytes += node.bytes;
            self.charge(0, true)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(())
    }

    fn charge(&mut self, bytes: usize, is_alias: bool) -> Result<()> {
        self.bytes += bytes;
        self.aliased_bytes += if is_alias { bytes } else { 0 };
        let (cause, limit) =
            match (self.aliased_bytes > MAX_ALIASED_BYTES, self.bytes > MAX_EXPANDED_BYTES) {
                (true, _) => ("aliases expand", MAX_ALIASED_BYTES),
                (_, true) => ("values expand", MAX_EXPANDED_BYTES),
                _ => return Ok(()),
            };
        Err(Error::new(
            ErrorKind::TooLarge,
            format!("the catalog's {cause} to more than {} MiB", limit >> 20),
        ))
    }

    fn check_depth(&self, height: usize) -> Result<()> {
        if self.open.len() + height > MAX_DEPTH {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("values nest more than {MAX_DEPTH} deep"),
            ));
        }
        Ok(())
    }
}

fn new_key(explicit: &Mapping, name: String) -> Result<Key> {
    if explicit.contains_key(&name) {
        return Err(Error::invalid_data(format!("the key '{name}' occurs twice")));
    }
    Ok(Key::Name(name))
}

/// Of several merged mappings, the first to give a key wins.
fn merge(merged: &mut Mapping, value: Value) -> Result<()> {
    for source in if let Value::Array(sources) = value { sources } else { vec![value] } {
        let Value::Object(source) = source else {
            return Err(Error::invalid_data("`<<` takes a mapping or a list of mappings"));
        };
        for (key, value) in source {
            merged.entry(key).or_insert(value);
        }
    }
    Ok(())
}

/// The standard type that a tag names. The other tags that Intake accepts are ignored.
fn core_tag(tag: Option<&Tag>) -> Result<Option<&str>> {
    let Some(tag) = tag else { return Ok(None) };
    match (tag.core_suffix(), tag.suffix()) {
        (Some(core), _) => Ok(Some(core)),
        (None, "python/tuple" | "template" | "timestamp") => Ok(None),
        _ => Err(Error::invalid_data(format!(
            "the tag {} is not allowed in a catalog",
            tag.original()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failure(text: &str) -> String {
        load(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn explicit_keys_override_merged_ones() {
        let loaded =
            load(b"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}").unwrap();
        assert_eq!(loaded["c"], json!({"x": 3, "y": 1, "z": 2}));
    }

    #[test]
    fn keys_stay_as_written() {
        assert_eq!(load(b"{2020: 010, no: no}").unwrap(), json!({"2020": 8, "no": false}));
    }

    #[test]
    fn errors_name_their_line_and_column() {
        assert_eq!(failure("a: 1\nb: 2\na: 3"), "line 3, column 1: the key 'a' occurs twice");
        assert!(failure("a: [1\nb: 2").starts_with("line 2, column "));
        assert!(failure("a: {{ x }}").contains("in quotes"));
        assert!(failure("a: !!python/object/apply:os.system [ls]").contains("not allowed"));
    }

    #[test]
    fn bombs_are_refused() {
        let level = |n: usize| format!("k{n}: &k{n} [{}]\n", format!("*k{},", n - 1).repeat(9));
        let wide =
            format!("k0: &k0 {}\n{}", "x".repeat(10_000), String::from_iter((1..12).map(level)));
        assert!(failure(&wide).contains("aliases expand"));
        let deep = format!(
            "k0: &k0 x\n{}",
            String::from_iter((1..99).map(|n| format!("k{n}: &k{n} [*k{}]\n", n - 1)))
        );
        assert!(failure(&deep).contains("nest more than"));
        assert!(failure(&"[".repeat(100)).contains("line 1"));
        assert!(failure("a: &a [*a]").contains("own anchor"));
    }
}
