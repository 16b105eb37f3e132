//! A dataset as a catalog of its variables and groups.

use serde_json::Value;
use sourcebook_core::dataset::{Attribute, Dataset, Variable, attributes_to_json};
use sourcebook_core::plugin::storage::{Object, redact_arguments};
use sourcebook_core::plugin::{CatalogProvider, DataSource, parallel};
use sourcebook_core::{Entry, ErrorKind, Mapping, Result, SourceConfig};

use crate::files::join_path;

pub(crate) struct DatasetCatalog {
    dataset: Dataset,
    /// The variables, and then the groups.
    entries: Vec<Entry>,
    metadata: Mapping,
    non_finite: Vec<String>,
    /// The dataset's configuration, without what describes only the dataset itself.
    config: SourceConfig,
    path: String,
    args_for_whole: Mapping,
}

impl DatasetCatalog {
    pub(crate) fn new(
        dataset: Dataset,
        mut config: SourceConfig,
        path: String,
        args_for_whole: Mapping,
    ) -> Self {
        let driver = config.driver.clone().unwrap_or_default();
        let variables = dataset.variables.iter().map(|variable| entry_of(variable, &driver));
        let groups = dataset.groups.iter().map(|name| {
            let mut entry = Entry::new(name, &driver);
            entry.is_catalog = true;
            entry
        });
        let entries = variables.chain(groups).collect();

        let mut given = std::mem::take(&mut config.metadata);
        if let Some(Value::Object(more)) = config.args.shift_remove("metadata") {
            given.extend(more);
        }
        redact_arguments(&mut given);
        let mut attributes = dataset.attributes.clone();
        attributes.retain(|(name, _)| !given.contains_key(name));
        let (mut metadata, non_finite) = attributes_to_json(&attributes);
        metadata.extend(given);

        config.args.shift_remove("key");
        Self { dataset, entries, metadata, non_finite, config, path, args_for_whole }
    }

    fn is_current(&self) -> Result<bool> {
        let files = &self.dataset.files;
        let check = |file: &Object| Ok(file.require_unchanged()?);
        match parallel::map_io(files.iter().any(Object::is_remote), files, check) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
            checked => Ok(checked.is_ok()),
        }
    }
}

fn entry_of(variable: &Variable, driver: &str) -> Entry {
    let text = |name: &str| variable.attribute(name).and_then(Attribute::as_text);
    let mut entry = Entry::new(&variable.name, driver);
    let description = ["long_name", "description", "standard_name"].into_iter().find_map(text);
    entry.description = description.unwrap_or_default().to_owned();
    entry.metadata = attributes_to_json(&variable.attributes).0;
    entry
}

impl CatalogProvider for DatasetCatalog {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        let Entry { name, is_catalog, .. } = &self.entries[index];
        let config = match (is_catalog, self.config.clone()) {
            (true, config) => config.arg("group", join_path(&self.path, name)),
            (false, config) if self.path.is_empty() => config.arg("key", name.as_str()),
            (false, config) => config.arg("group", self.path.as_str()).arg("key", name.as_str()),
        };
        Ok(config.with_args(parameters))
    }

    fn open(&self, index: usize) -> Result<Option<Box<dyn DataSource>>> {
        match self.dataset.variables.get(index) {
            Some(variable) if self.is_current()? => variable.open().map(Some),
            _ => Ok(None),
        }
    }

    fn args_for_whole(&self) -> Mapping {
        self.args_for_whole.clone()
    }

    fn description(&self) -> &str {
        let text = |name: &str| self.metadata.get(name)?.as_str();
        ["title", "description"].into_iter().find_map(text).unwrap_or_default()
    }

    fn metadata(&self) -> Mapping {
        self.metadata.clone()
    }

    fn non_finite(&self) -> &[String] {
        &self.non_finite
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.dataset)
    }
}
