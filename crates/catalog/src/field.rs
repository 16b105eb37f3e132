//! Reads the optional fields of a definition, whatever type YAML gave them.

use serde_json::Value;
use sourcebook_core::{Error, Mapping, Result};

/// A value as text. A missing value and null are the empty text.
pub(crate) fn text(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// The mapping under a key. It is empty if the key is missing or has nothing after it.
pub(crate) fn section(definition: &Value, key: &str) -> Result<Mapping> {
    match definition.get(key) {
        None | Some(Value::Null) => Ok(Mapping::new()),
        Some(Value::Object(mapping)) => Ok(mapping.clone()),
        Some(_) => Err(Error::invalid_data(format!("`{key}` must be a mapping"))),
    }
}
