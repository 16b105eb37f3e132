//! What has been found so far, and the steps that every kind of source shares.

use sourcebook_core::plugin::storage::{Access, Location, Storage};
use sourcebook_core::{ErrorKind, Mapping, Registry, Result, Source, SourceConfig};

use super::dataset::with_urlpath;
use super::images::ImageCounts;
use super::names::identifier;
use super::passed_over::{Kind as Passed, PassedOver};
use crate::driver_names::is_catalog_driver;

/// What the entries are found for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A catalog's text. A file with many nodes is one nested catalog, which keeps the text short, and the
    /// members of an ensemble are kept apart.
    Writing,
    /// A folder that is opened directly. Programs rely on its names, so each node is an entry, and files
    /// that fit together are never split.
    Opening,
}

pub(crate) struct FoundSource {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) config: SourceConfig,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) found: Vec<FoundSource>,
    /// Why files that looked like data were left out.
    pub(crate) skipped: Vec<String>,
    pub(crate) passed_over: PassedOver,
}

pub(super) struct Survey<'a> {
    pub(super) root: &'a Location,
    pub(super) registry: &'a Registry,
    pub(super) purpose: Purpose,
    pub(super) storage: Storage,
    /// Carries the storage options to each source, so that they are not written into the entries.
    pub(super) access: Access,
    pub(super) findings: Findings,
    pub(super) images: ImageCounts,
}

impl Survey<'_> {
    pub(super) fn pass_over(&mut self, kind: Passed, location: &Location) {
        self.findings.passed_over.add(kind, self.relative(location));
    }

    pub(super) fn add_or_skip(&mut self, add: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match add(self) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => self.findings.skipped.push(error.to_string()),
            Ok(()) => {}
        }
        Ok(())
    }

    pub(super) fn config(&self) -> SourceConfig {
        let mut config = SourceConfig::default();
        config.access = self.access.clone();
        config
    }

    /// The driver that recognises a file or folder as data, if there is one.
    pub(super) fn driver_of(&self, location: &Location) -> Result<Option<String>> {
        match self.registry.detect(&self.config().arg("path", location.to_full_text())) {
            Ok(driver) => Ok((!is_catalog_driver(driver.name())).then(|| driver.name().to_owned())),
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn open(&self, driver: &str, path: &[String], args: &Mapping) -> Result<Source> {
        let config = self.config().driver(driver);
        let config = match (driver, path) {
            ("csv" | "parquet", _) => with_urlpath(config, path),
            (_, [only]) => config.arg("path", only.as_str()),
            _ => config.arg("path", path),
        };
        self.registry.open(&config.with_args(args))
    }

    pub(super) fn relative(&self, location: &Location) -> String {
        location.below(self.root).unwrap_or_default().into_owned()
    }

    pub(super) fn push(&mut self, name: &str, description: String, config: &SourceConfig) {
        let name =
            Some(identifier(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| "data".into());
        self.findings.found.push(FoundSource { name, description, config: config.clone() });
    }
}
