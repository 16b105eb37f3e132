//! A dataset as a catalog of its variables and groups.

use std::sync::Arc;

use serde_json::Value;
use sourcebook_core::dataset::{Attribute, Dataset, Variable, attributes_to_json};
use sourcebook_core::plugin::storage::{Object, redact_arguments};
use sourcebook_core::plugin::{CatalogProvider, DataSource, parallel};
use sourcebook_core::{Entry, ErrorKind, Mapping, Result, SourceConfig};

use crate::array::Context;
use crate::files::join_path;
use crate::join::Joined;
use crate::options::{OF_GOAL, Options};
use crate::variable;

/// What has been read of a dataset, whatever its variables are to give.
pub(crate) struct Group {
    pub(crate) joined: Joined,
    pub(crate) files: Vec<Object>,
    /// Its path within each file.
    pub(crate) path: String,
}

pub(crate) struct DatasetCatalog {
    group: Arc<Group>,
    context: Arc<Context>,
    config: SourceConfig,
    dataset: Dataset,
    /// The variables, and then the groups.
    entries: Vec<Entry>,
    metadata: Mapping,
    non_finite: Vec<String>,
}

impl DatasetCatalog {
    pub(crate) fn new(group: Arc<Group>, context: Arc<Context>, config: SourceConfig) -> Self {
        let joined = &group.joined;
        let mut dataset = Dataset::default();
        dataset.variables =
            joined.tilings.iter().map(|it| variable::describe(it, &context)).collect();
        dataset.dimensions = joined.dimensions.clone();
        dataset.attributes = joined.attributes.clone();
        dataset.groups = joined.groups.clone();
        dataset.files = group.files.clone();

        let driver = config.driver.clone().unwrap_or_default();
        let variables = dataset.variables.iter().map(|variable| entry_of(variable, &driver));
        let groups = dataset.groups.iter().map(|name| {
            let mut entry = Entry::new(name, &driver);
            entry.is_catalog = true;
            entry
        });
        let entries = variables.chain(groups).collect();

        let mut given = config.metadata.clone();
        if let Some(Value::Object(more)) = config.args.get("metadata") {
            given.extend(more.clone());
        }
        redact_arguments(&mut given);
        let mut attributes = dataset.attributes.clone();
        attributes.retain(|(name, _)| !given.contains_key(name));
        let (mut metadata, non_finite) = attributes_to_json(&attributes);
        metadata.extend(given);
        Self { group, context, config, dataset, entries, metadata, non_finite }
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
        // These describe only the dataset itself.
        let mut config = self.config.clone();
        config.metadata.clear();
        config.args.retain(|name, _| name != "metadata" && name != "key");
        let path = self.group.path.as_str();
        let config = match is_catalog {
            true => config.arg("group", join_path(path, name)),
            false if path.is_empty() => config.arg("key", name.as_str()),
            false => config.arg("group", path).arg("key", name.as_str()),
        };
        Ok(config.with_args(parameters))
    }

    fn open(&self, index: usize) -> Result<Option<Box<dyn DataSource>>> {
        match self.dataset.variables.get(index) {
            Some(variable) if self.is_current()? => variable.open().map(Some),
            _ => Ok(None),
        }
    }

    fn with_args(&self, args: &Mapping) -> Result<Option<Box<dyn CatalogProvider>>> {
        if !args.keys().all(|name| OF_GOAL.contains(&name.as_str())) || !self.is_current()? {
            return Ok(None);
        }
        let config = self.config.clone().with_args(args);
        let goal = Options::of(config.args.clone())?.goal();
        let context = Arc::new(Context { goal, ..Context::clone(&self.context) });
        Ok(Some(Box::new(Self::new(self.group.clone(), context, config))))
    }

    fn args_for_whole(&self) -> Mapping {
        self.context.args_for_whole.clone()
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
