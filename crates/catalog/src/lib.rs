//! YAML catalogs, in Intake's format. A catalog is data: it runs no program and imports nothing.

mod document;
mod entry;
mod parameter;
mod template;
mod yaml;

use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver, Probe};
use sourcebook_core::{Error, Result};

const NAME: &str = "yaml_file_cat";
const ALIASES: [&str; 2] = ["intake.catalog.local.YAMLFileCatalog", "catalog"];

/// The `yaml_file_cat` driver, which opens one YAML file as a catalog.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct YamlCatalogDriver;

impl Driver for YamlCatalogDriver {
    fn name(&self) -> &str {
        NAME
    }

    fn description(&self) -> &str {
        "A catalog in a YAML file"
    }

    fn aliases(&self) -> &[&str] {
        &ALIASES
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        let is_named =
            ["yaml", "yml"].iter().any(|extension| probe.location.has_extension(extension));
        probe.start.is_some() && (is_named || probe.as_catalog)
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        let catalog = self.open_catalog(args)?;
        let names = catalog.entries().iter().map(|entry| entry.name.as_str());
        Err(Error::choice_needed("this is a catalog; name one of its entries", names)
            .at(args.location()?))
    }

    fn open_catalog(&self, args: &Args) -> Result<Box<dyn CatalogProvider>> {
        let file = args.storage().open(args.location()?)?;
        Ok(Box::new(document::Document::read(&file).map_err(|error| error.at(&file))?))
    }
}

fn is_catalog_driver(name: &str) -> bool {
    name == NAME || ALIASES.contains(&name.replace(':', ".").as_str())
}
