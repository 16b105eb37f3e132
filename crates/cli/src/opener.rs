//! Opens what a command names, with the storage options and trust that the flags give.

use serde_json::Value;
use sourcebook::{Catalog, Mapping, Registry, Result, SourceConfig};

use crate::args::RemoteOptions;
use crate::datasets::choose_driver;
use crate::progress::Progress;

pub(crate) struct Opener<'a> {
    pub(crate) registry: &'a Registry,
    options: Mapping,
    trust: bool,
}

impl<'a> Opener<'a> {
    /// Gives `None` if a storage option is not `NAME=VALUE`. It is checked here because clap's
    /// message would quote it, and it may be a secret.
    pub(crate) fn new(registry: &'a Registry, remote: &RemoteOptions) -> Option<Self> {
        let mut options = Value::Null;
        for option in &remote.storage_options {
            let (name, text) = option.split_once('=').filter(|(name, _)| !name.is_empty())?;
            let slot = name.split('.').fold(&mut options, |outer, part| {
                if !outer.is_object() {
                    *outer = Mapping::new().into();
                }
                &mut outer[part]
            });
            let nested = text.starts_with(['{', '[']).then(|| serde_json::from_str(text).ok());
            *slot = nested.flatten().unwrap_or(text.into());
        }
        Some(Self {
            registry,
            options: options.as_object().cloned().unwrap_or_default(),
            trust: remote.trust,
        })
    }

    pub(crate) fn config(&self, path: impl AsRef<std::path::Path>) -> SourceConfig {
        let mut config = SourceConfig::path(path);
        if !self.options.is_empty() {
            config = config.arg("storage_options", self.options.clone());
        }
        if self.trust { config.trusted() } else { config }
    }

    pub(crate) fn catalog(&self, path: &str) -> Result<Catalog> {
        let _progress = Progress::start("Opening");
        let mut config = self.config(path);
        let driver = choose_driver(self.registry, path, &config, &Mapping::new(), true);
        config.driver = driver.map(str::to_owned);
        self.registry.open_catalog(&config)
    }
}
