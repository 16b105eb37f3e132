use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Mapping;

/// What a catalog says about one of its sources. [`Catalog::configure`](crate::Catalog::configure) gives
/// the arguments that open it.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let entry = catalog.entry("scans")?;
/// assert_eq!(entry.driver, "numpy");
/// assert_eq!(entry.parameters[0].name, "year");
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Entry {
    /// The name within its catalog.
    pub name: String,
    /// The driver, spelled as in the catalog.
    pub driver: String,
    /// Free text.
    pub description: String,
    /// What a caller may set.
    pub parameters: Vec<Parameter>,
    /// The metadata as it is written, with its templates not rendered.
    pub metadata: Mapping,
    /// Whether the entry is itself a catalog.
    pub is_catalog: bool,
}

impl Entry {
    /// An entry with no description and no parameters.
    pub fn new(name: impl Into<String>, driver: impl Into<String>) -> Self {
        Self { name: name.into(), driver: driver.into(), ..Self::default() }
    }

    /// Whether any word of `text` occurs in the name, the description or the metadata, in any letter case.
    pub fn matches(&self, text: &str) -> bool {
        fn collect<'a>(value: &'a Value, texts: &mut Vec<Cow<'a, str>>) {
            match value {
                Value::Array(items) => items.iter().for_each(|item| collect(item, texts)),
                Value::Object(mapping) => collect_pairs(mapping, texts),
                Value::String(text) => texts.push(text.into()),
                other => texts.push(other.to_string().into()),
            }
        }
        fn collect_pairs<'a>(mapping: &'a Mapping, texts: &mut Vec<Cow<'a, str>>) {
            for (key, value) in mapping {
                texts.push(key.into());
                collect(value, texts);
            }
        }
        let mut texts = vec![Cow::from(&self.name), Cow::from(&self.description)];
        collect_pairs(&self.metadata, &mut texts);
        let all = texts.join(" ").to_lowercase();
        text.to_lowercase().split_whitespace().any(|word| all.contains(word))
    }
}

/// A value that a caller may set when opening an entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Parameter {
    /// The name that templates use.
    pub name: String,
    /// The type's name, such as `int`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Free text.
    pub description: String,
    /// The value when the caller gives none.
    pub default: Option<Value>,
    /// The smallest valid value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Value>,
    /// The largest valid value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Value>,
    /// The only valid values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Vec<Value>>,
}
