//! Writes YAML with `serde-saphyr`, which quotes every text that YAML 1.1 would read as another type.

use serde_json::Value;
use sourcebook_core::{Error, Result};

/// A character that `serde-saphyr` always writes as [`ESCAPED_MARK`], within double quotes.
const MARK: char = '\u{FFFF}';
const ESCAPED_MARK: &str = "\\uFFFF";
pub(super) const ENTRY_INDENT: usize = 2;

/// A document that loads to the same values here and in PyYAML.
pub(crate) fn write(document: &Value) -> Result<String> {
    // Block scalars are off, because trimming the end of the document would change the last one.
    let options =
        serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    let marked = serde_saphyr::to_string_with_options(&mark_invisible(document), options)
        .map_err(Error::invalid_argument)?;
    let mut text = String::with_capacity(marked.len());
    for c in marked.chars() {
        if is_invisible(c) && text.ends_with(ESCAPED_MARK) {
            text.truncate(text.len() - ESCAPED_MARK.len());
            text += &format!("\\u{:04X}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    Ok(separate_entries(&text))
}

/// A value on one line, in the form that is both JSON and YAML 1.1.
pub(super) fn write_flow(value: &Value) -> Result<String> {
    let joined = |parts: Result<Vec<String>>| parts.map(|parts| parts.join(", "));
    Ok(match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(write_flow).collect())?),
        Value::Object(pairs) => {
            let pair = |(key, item): (&String, &Value)| {
                Ok(format!("{}: {}", quoted(key), write_flow(item)?))
            };
            format!("{{{}}}", joined(pairs.iter().map(pair).collect())?)
        }
        Value::String(text) => quoted(text),
        // YAML 1.1 would take JSON's `1e-9` for text.
        other => write(other)?.trim_end().to_owned(),
    })
}

/// JSON's string, with the further escapes that YAML needs.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | MARK => {
            format!("\\u{:04X}", u32::from(c))
        }
        _ if c.is_control() || is_invisible(c) => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}

/// Puts a blank line between the nested blocks of the second level, which are a catalog's entries.
/// No scalar spans lines, so this cannot change a value.
fn separate_entries(text: &str) -> String {
    let mut separated = String::with_capacity(text.len());
    let mut previous_indent = 0;
    for line in text.split_inclusive('\n') {
        let indent = line.len() - line.trim_start_matches(' ').len();
        if indent == ENTRY_INDENT && previous_indent > ENTRY_INDENT {
            separated.push('\n');
        }
        separated.push_str(line);
        previous_indent = indent;
    }
    separated
}

/// The characters that `serde-saphyr` does not escape, although a reader cannot see them: the unusual
/// spaces, and the marks that reverse the direction of text in a terminal.
fn is_invisible(c: char) -> bool {
    let is_escaped = c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    (c.is_whitespace() && c != ' ' && !is_escaped)
        || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Puts a [`MARK`] in front of each invisible character. That forces double quotes around its text, and
/// [`write`] then replaces the pair with the character's own escape.
fn mark_invisible(value: &Value) -> Value {
    let marked = |text: &str| {
        String::from_iter(
            text.chars().flat_map(|c| [is_invisible(c).then_some(MARK), Some(c)]).flatten(),
        )
    };
    match value {
        Value::String(text) => marked(text).into(),
        Value::Array(items) => items.iter().map(mark_invisible).collect(),
        Value::Object(pairs) => {
            pairs.iter().map(|(key, item)| (marked(key), mark_invisible(item))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::write;

    #[test]
    fn what_yaml_1_1_would_retype_is_quoted() {
        let document = json!({"no": ["on", "010", "1:30", "2020-01-02", 1e-9, "plain"]});
        let expected = "\"no\":\n  - \"on\"\n  - \"010\"\n  - \"1:30\"\n  - \"2020-01-02\"\n  - 1.0e-9\n  - plain\n";
        assert_eq!(write(&document).unwrap(), expected);
    }

    #[test]
    fn a_blank_line_separates_entries() {
        let document = json!({"sources": {"a": {"driver": "csv"}, "b": {"driver": "hdf5"}}});
        let expected = "sources:\n  a:\n    driver: csv\n\n  b:\n    driver: hdf5\n";
        assert_eq!(write(&document).unwrap(), expected);
    }

    #[test]
    fn invisible_characters_are_escaped() {
        let document = json!({"a\u{202E}": "\u{FFFF}b\u{A0}"});
        assert_eq!(write(&document).unwrap(), "\"a\\u202E\": \"\\uFFFFb\\u00A0\"\n");
    }
}
