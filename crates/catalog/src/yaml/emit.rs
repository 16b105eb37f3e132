//! Writes YAML that loads to the same values here and in PyYAML.

use std::fmt::Write;

use serde_json::Value;

use super::scalar;

/// A list of scalars stays on one line up to this length.
const MAX_FLOW_LENGTH: usize = 72;

/// A mapping as a document.
pub(crate) fn emit(top: &Value) -> String {
    let mut text = String::new();
    block(top, 0, &mut text);
    text
}

fn block(value: &Value, depth: usize, out: &mut String) {
    let items: Vec<(String, &Value)> = match value {
        Value::Object(pairs) => {
            pairs.iter().map(|(key, item)| (format!("{}:", text(key)), item)).collect()
        }
        Value::Array(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        _ => Vec::new(),
    };
    for (index, (label, item)) in items.into_iter().enumerate() {
        let inline = inline(item);
        // A blank line sets each entry apart.
        let gap = if depth == 1 && index > 0 && inline.is_none() { "\n" } else { "" };
        let _ = write!(out, "{gap}{}{label}", "  ".repeat(depth));
        match inline {
            Some(inline) => out.extend([" ", &inline, "\n"]),
            None => {
                out.push('\n');
                block(item, depth + 1, out);
            }
        }
    }
}

fn inline(value: &Value) -> Option<String> {
    match value {
        Value::String(own) => Some(text(own)),
        Value::Object(pairs) => pairs.is_empty().then(|| "{}".to_owned()),
        Value::Array(items) => {
            let items = items.iter().map(|item| if item.is_array() { None } else { inline(item) });
            let flow = format!("[{}]", items.collect::<Option<Vec<_>>>()?.join(", "));
            (flow.len() <= MAX_FLOW_LENGTH).then_some(flow)
        }
        // In YAML 1.1 a float has a dot, and its exponent a sign.
        Value::Number(number) if number.is_f64() => {
            Some(match format!("{:?}", number.as_f64()?).split_once('e') {
                Some((digits, exponent)) => {
                    let dot = if digits.contains('.') { "" } else { ".0" };
                    let sign = if exponent.starts_with('-') { "" } else { "+" };
                    format!("{digits}{dot}e{sign}{exponent}")
                }
                None => format!("{:?}", number.as_f64()?),
            })
        }
        other => Some(other.to_string()),
    }
}

fn text(own: &str) -> String {
    let is_plain = own.starts_with(|c: char| c.is_alphabetic() || "_/".contains(c))
        && !own.ends_with(' ')
        && own.chars().all(|c| c.is_alphanumeric() || " _-./*()".contains(c))
        && scalar::resolve(own, true, None).is_ok_and(|value| value.is_string());
    if is_plain {
        return own.to_owned();
    }
    let mut quoted = String::from('"');
    for c in own.chars() {
        let is_unseen = c.is_control()
            || (c.is_whitespace() && c != ' ')
            || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}');
        let _ = match c {
            '"' | '\\' => write!(quoted, "\\{c}"),
            _ if is_unseen => write!(quoted, "\\u{:04X}", u32::from(c)),
            _ => write!(quoted, "{c}"),
        };
    }
    quoted + "\""
}
