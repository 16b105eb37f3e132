//! JSON as Python writes it, which may hold the bare words `NaN`, `Infinity` and `-Infinity`.

use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::dataset::Attribute;
use sourcebook_core::{Error, Result};

/// Such a word is parsed as a string that starts with this, and goes on with Rust's spelling of it.
const MARK: &str = "\0non-finite ";
const WORDS: [(&str, &str); 3] = [("NaN", "NaN"), ("Infinity", "inf"), ("-Infinity", "-inf")];

pub(crate) fn parse(bytes: &[u8]) -> Result<Value> {
    let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes)
        .or_else(|_| serde_json::from_slice(&quote_words(bytes)))
        .map_err(|error| Error::invalid_data(format!("it is not valid JSON: {error}")))
}

fn quote_words(mut rest: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(rest.len());
    let mut is_in_string = false;
    while let Some(&byte) = rest.first() {
        let mut words = WORDS.iter().filter(|_| !is_in_string);
        if let Some((word, float)) = words.find(|(word, _)| rest.starts_with(word.as_bytes())) {
            quoted.extend(Value::from(format!("{MARK}{float}")).to_string().bytes());
            rest = &rest[word.len()..];
            continue;
        }
        is_in_string ^= byte == b'"';
        let len = if byte == b'\\' { rest.len().min(2) } else { 1 };
        quoted.extend(rest.split_off(..len).unwrap_or_default());
    }
    quoted
}

/// The value of a number, or of one of the bare words.
pub(crate) fn as_float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.strip_prefix(MARK)?.parse().ok())
}

pub(crate) fn to_attribute(mut value: Value) -> Attribute {
    let mut non_finite = Vec::new();
    unmark(&mut value, &mut String::new(), &mut non_finite);
    Attribute::Json { value, non_finite }
}

fn unmark(value: &mut Value, pointer: &mut String, non_finite: &mut Vec<String>) {
    let mut descend = |step: String, child: &mut Value| {
        let len = pointer.len();
        pointer.extend(["/", &step]);
        unmark(child, pointer, non_finite);
        pointer.truncate(len);
    };
    match value {
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| descend(index.to_string(), item));
        }
        Value::Object(members) => {
            for (name, member) in members {
                descend(name.replace('~', "~0").replace('/', "~1"), member);
            }
        }
        Value::String(text) if text.starts_with(MARK) => {
            text.replace_range(..MARK.len(), "");
            non_finite.push(pointer.clone());
        }
        _ => {}
    }
}

/// Reads one member of an object. A missing one counts as null.
pub(crate) fn member<'a, T: Deserialize<'a>>(object: &'a Value, name: &str) -> Result<T> {
    T::deserialize(&object[name]).map_err(|error| match object.get(name) {
        Some(_) => Error::invalid_data(format!("its `{name}` is wrong: {error}")),
        None => Error::invalid_data(format!("its `{name}` is missing")),
    })
}

/// The name and the configuration of one of version 3's extensions, such as a codec or a data type.
pub(crate) fn extension(value: &Value) -> Result<(&str, &Value)> {
    let name = value.as_str().map_or_else(|| member(value, "name"), Ok)?;
    Ok((name, &value["configuration"]))
}
