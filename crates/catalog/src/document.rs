//! One catalog file.

use serde_json::Value;
use sourcebook_core::plugin::CatalogProvider;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::{Entry, Error, ErrorKind, Mapping, Result, SourceConfig};

use crate::{entry, yaml};

const MAX_FILE_BYTES: u64 = 64 << 20;

pub(crate) struct Document {
    /// `CATALOG_DIR`: absolute, and ending in a slash as in Intake.
    folder: String,
    description: String,
    metadata: Mapping,
    entries: Vec<Entry>,
    /// Each entry as it is written. It is checked when it is used, so that one fault spoils no other.
    definitions: Vec<Value>,
}

impl Document {
    pub(crate) fn read(file: &Object) -> Result<Self> {
        if file.size() > MAX_FILE_BYTES {
            let cause = format!(
                "a catalog may take {} MiB, and this takes {} bytes",
                MAX_FILE_BYTES >> 20,
                file.size()
            );
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        let Value::Object(mut top) = yaml::load(&file.read_start(MAX_FILE_BYTES)?)? else {
            return Err(Error::invalid_data("a catalog must be a mapping with the key `sources`"));
        };
        let sources = match top.shift_remove("sources") {
            Some(Value::Object(sources)) => sources,
            Some(Value::Null) => Mapping::new(),
            Some(_) => {
                return Err(Error::invalid_data(
                    "`sources` must be a mapping from names to entries",
                ));
            }
            None if top.contains_key("entries") => {
                return Err(Error::unsupported(
                    "this is a catalog of version 2; only version 1 can be read",
                ));
            }
            None => {
                let keys = Vec::from_iter(top.keys().take(8).map(String::as_str)).join(", ");
                return Err(Error::invalid_data(format!(
                    "the key `sources` is missing (found: {keys})"
                )));
            }
        };
        let enabled = sources
            .into_iter()
            .filter(|(_, definition)| definition.get("driver") != Some(&Value::Null));
        let (entries, definitions) = enabled
            .map(|(name, definition)| (entry::summary(name, &definition), definition))
            .unzip();
        let folder = file.location().parent().map(|folder| folder.to_string()).unwrap_or_default();
        Ok(Self {
            folder: format!("{}/", folder.trim_end_matches('/')),
            description: entry::text(top.get("description")),
            metadata: top.get("metadata").and_then(Value::as_object).cloned().unwrap_or_default(),
            entries,
            definitions,
        })
    }
}

impl CatalogProvider for Document {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        entry::configure(&self.entries[index], &self.definitions[index], &self.folder, parameters)
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn metadata(&self) -> Mapping {
        self.metadata.clone()
    }
}
