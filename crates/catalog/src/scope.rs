//! What every entry inherits from its catalog file: a folder, parameters and access rights.

use serde_json::Value;
use sourcebook_core::plugin::Args;
use sourcebook_core::plugin::storage::{Access, Location};
use sourcebook_core::{Mapping, Registry, Result, SourceConfig};

use crate::driver_names::is_catalog_driver;
use crate::{arguments, parameter};

/// What the entries of one file share.
pub(crate) struct Scope {
    /// `CATALOG_DIR`: absolute, and ending in a slash as in Intake.
    pub(crate) folder: String,
    base: String,
    access: Access,
    /// The definitions of the catalog's parameters and its parents', with any value that a caller set.
    pub(crate) parameters: Mapping,
    pub(crate) may_read_env: bool,
    pub(crate) registry: Registry,
}

impl Scope {
    pub(crate) fn new(
        file: &Location,
        declared: Mapping,
        args: &Args,
        registry: &Registry,
    ) -> Result<Self> {
        let config = args.config();
        let access = args.storage().access_for_entries(file)?;
        // As in Intake, a parent's definition wins over the catalog's own.
        let mut parameters = declared;
        parameters.extend(
            config
                .args
                .get("user_parameters")
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default(),
        );
        parameters.extend(config.inherited.clone());
        parameter::set_values(
            &mut parameters,
            config.args.iter().filter(|(name, _)| arguments::sets_parameter(name)),
        );
        // The base has no secrets: a URL's signature is valid for one file only, and a password
        // reaches the entries through the storage options.
        let base = file.parent().unwrap_or(file.clone()).anonymous().uncached().to_full_text();
        // A chained URL ends with the archive, so no name can be appended to it. Paths in a catalog
        // that lies in an archive therefore stay relative.
        let folder = if file.is_member() { "." } else { base.trim_end_matches('/') };
        Ok(Self {
            folder: format!("{folder}/"),
            base,
            parameters,
            may_read_env: config.args.get("getenv") != Some(&Value::Bool(false))
                && !access.is_restricted(),
            access,
            registry: registry.clone(),
        })
    }

    /// A configuration whose relative paths, parameters and rights come from this catalog.
    pub(crate) fn config(&self, driver: &str, given: &Mapping) -> SourceConfig {
        let mut config = SourceConfig::default().driver(driver);
        config.base = Some(self.base.clone());
        config.access = self.access.clone();
        if is_catalog_driver(driver) {
            config.inherited = self.parameters.clone();
            parameter::set_values(&mut config.inherited, given);
        }
        config
    }

    /// Denies the environment to a nested catalog if it is denied to this one.
    pub(crate) fn restrict(&self, config: SourceConfig) -> SourceConfig {
        let is_catalog = config.driver.as_deref().is_some_and(is_catalog_driver);
        if is_catalog && !self.may_read_env { config.arg("getenv", false) } else { config }
    }
}
