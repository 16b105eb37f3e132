//! The `class_map` argument: a text file, a list or a mapping.

use std::collections::HashMap;

use encoding_rs::{UTF_8, WINDOWS_1252};
use serde_json::Value;
use sourcebook_core::plugin::storage::{Object, notice};
use sourcebook_core::{Error, ErrorKind, Result};
use unicode_normalization::UnicodeNormalization;

/// Labels must be less than this, because the list of class names has an item for every label.
pub(crate) const MAX_CLASSES: i64 = 1 << 22;
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub(crate) struct ClassMap {
    /// Each name and its label, as written.
    pub(crate) entries: Vec<(String, i64)>,
    positions: HashMap<String, usize>,
}

impl ClassMap {
    /// Reads the argument. If it is a path, `open` is called to find the file.
    pub(crate) fn from_argument(
        argument: &Value,
        open: impl Fn(&str) -> Result<Object>,
    ) -> Result<Self> {
        let map = match argument {
            // A command line can give a list or a mapping only as text.
            Value::String(text) => match as_json(text) {
                Some(value) => Self::from_value(&value),
                None => open(text)
                    .and_then(|file| Self::from_file(&file).map_err(|error| error.in_file(&file))),
            },
            value => Self::from_value(value),
        };
        map.map_err(|error| error.at("argument 'class_map'"))
    }

    /// The position of a class among the entries. macOS and editors compose accents differently.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.positions.get(&composed(name)).copied()
    }

    fn from_file(file: &Object) -> Result<Self> {
        if file.size() > MAX_FILE_BYTES {
            return Err(Error::new(ErrorKind::TooLarge, "a class map is limited to 256 MiB"));
        }
        let bytes = file.read_range(0..file.size())?;
        // A class map has no `encoding` argument, and Windows editors save it as Windows-1252. The
        // detectors among libraries guess from statistics, which a few short names would mislead. So
        // text that is not UTF-8 is Windows-1252, unless a byte order mark says otherwise.
        let (text, encoding, is_malformed) = match UTF_8.decode(&bytes) {
            (.., true) => WINDOWS_1252.decode(&bytes),
            well_formed => well_formed,
        };
        if is_malformed {
            let name = encoding.name();
            let cause =
                format!("it starts with the byte order mark of {name}, but is not valid {name}");
            return Err(Error::invalid_data(cause));
        }
        if text.contains('\0') {
            return Err(Error::invalid_data(
                "it is not text with one name a line; save it as UTF-8 (a pickle cannot be read)",
            ));
        }
        if file.location().has_extension("json") {
            let not_json = |error| Error::invalid_data(format!("it is not valid JSON: {error}"));
            return Self::from_value(&serde_json::from_str(&text).map_err(not_json)?);
        }
        // Old DOS editors end a file with Ctrl-Z, and concatenating files leaves byte order marks
        // inside the text.
        let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{1A}');
        let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n");
        let lines = text.trim_end_matches(is_blank).split(['\n', '\r']);
        let lines = Vec::from_iter(lines.map(|line| line.trim_matches(is_blank)));
        let map = Self::numbered(lines.iter().map(|line| Ok(line.to_string())))?;
        if let Some(blank) = lines.iter().position(|line| line.is_empty()) {
            notice(format!(
                "{file}: line {} is blank and, as in timm, uses up the label {blank}",
                blank + 1
            ));
        }
        Ok(map)
    }

    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Array(names) => Self::numbered(names.iter().map(|name| match name {
                Value::String(name) => Ok(name.clone()),
                Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
                other => {
                    Err(Error::invalid_argument(format!("{other} is no name; put it in quotes")))
                }
            })),
            Value::Object(labels) => Self::labelled(labels.iter().map(|(name, label)| {
                let text = label.as_str().map_or_else(|| label.to_string(), str::to_owned);
                let number = number_in(text.trim());
                let number = number.ok_or_else(|| {
                    let cause = format!("it maps names to whole numbers, not '{name}' to {label}");
                    Error::invalid_argument(cause)
                })?;
                Ok((name.clone(), number))
            })),
            other => Err(Error::invalid_argument(format!(
                "expected a file's path, a list of names, or a mapping of names to labels, not {other}"
            ))),
        }
    }

    /// Labels each name with its position. An empty name is counted, but names no class.
    fn numbered(names: impl Iterator<Item = Result<String>>) -> Result<Self> {
        let entries = names.zip(0..).map(|(name, label)| Ok((name?, label)));
        Self::labelled(entries.filter(|entry| !matches!(entry, Ok((name, _)) if name.is_empty())))
    }

    fn labelled(entries: impl Iterator<Item = Result<(String, i64)>>) -> Result<Self> {
        let mut map = Self::default();
        for entry in entries {
            let (name, label) = entry?;
            if !(0..MAX_CLASSES).contains(&label) {
                return Err(Error::invalid_argument(format!(
                    "'{name}' has the label {label}, but labels go from 0 to {}",
                    MAX_CLASSES - 1
                )));
            }
            if let Some(earlier) = map.positions.insert(composed(&name), map.entries.len()) {
                return Err(Error::invalid_argument(format!(
                    "'{name}' is listed twice, for the labels {} and {label}",
                    map.entries[earlier].1
                )));
            }
            map.entries.push((name, label));
        }
        if map.entries.is_empty() {
            return Err(Error::invalid_argument("it lists no class"));
        }
        Ok(map)
    }
}

fn as_json(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|value: &Value| value.is_array() || value.is_object())
}

fn composed(name: &str) -> String {
    if name.is_ascii() { name.to_owned() } else { name.nfc().collect() }
}

/// A whole number, also as Python writes one that has become a float.
pub(crate) fn number_in(text: &str) -> Option<i64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}
