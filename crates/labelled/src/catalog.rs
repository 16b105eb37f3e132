//! A dataset as a catalog of its variables and groups.

use sourcebook_core::dataset::Dataset;
use sourcebook_core::plugin::CatalogProvider;
use sourcebook_core::{Entry, Mapping, Result, SourceConfig};

pub(crate) struct DatasetCatalog {
    dataset: Dataset,
    entries: Vec<Entry>,
    config: SourceConfig,
    path: String,
}

impl DatasetCatalog {
    pub(crate) fn new(dataset: Dataset, config: SourceConfig, path: String) -> Self {
        let driver = config.driver.clone().unwrap_or_default();
        let variables = dataset.variables.iter().map(|it| Entry::new(&it.name, &driver));
        let groups = dataset.groups.iter().map(|name| {
            let mut entry = Entry::new(name, &driver);
            entry.is_catalog = true;
            entry
        });
        Self { entries: variables.chain(groups).collect(), dataset, config, path }
    }
}

impl CatalogProvider for DatasetCatalog {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        let mut config = self.config.clone();
        config.args.shift_remove("group");
        let key = format!("{}/{}", self.path, self.entries[index].name);
        Ok(config.arg("key", key).with_args(parameters))
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.dataset)
    }
}
