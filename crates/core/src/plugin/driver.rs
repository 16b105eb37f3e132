use sourcebook_storage::{Location, Storage};

use super::{Args, DataSource};
use crate::{Catalog, Entry, Error, Mapping, Parameter, Registry, Result, SourceConfig};

/// Opens sources of one format.
pub trait Driver: Send + Sync {
    /// The name that catalogs use.
    fn name(&self) -> &str;

    /// Discovers a source's schema and partitions, reading as little as it can.
    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>>;

    /// One line for `sourcebook drivers`.
    fn description(&self) -> &str {
        ""
    }

    /// Other names for the driver, such as Intake's class paths.
    fn aliases(&self) -> &[&str] {
        &[]
    }

    /// The names of the driver's own arguments, if it tells them; see [`field_names`](super::field_names).
    /// A catalog can then refuse a mistyped one without opening the source, and a table gets the
    /// arguments `columns` and `where` without any work of the driver's.
    fn arguments(&self) -> Option<Vec<&str>> {
        None
    }

    /// Whether a file or folder looks like this format, for sources that name no driver.
    fn recognizes(&self, _probe: &Probe<'_>) -> bool {
        false
    }

    /// Lists the sources in a file that holds several.
    fn open_catalog(&self, args: &Args, _registry: &Registry) -> Result<Box<dyn CatalogProvider>> {
        let cause = format!("a source of the {} driver is not a catalog", self.name());
        Err(Error::invalid_argument(cause).in_file(&args.locations()?[0]))
    }

    /// For a driver that stands for another entry, as `alias` does: that entry's configuration.
    /// `given` holds what the caller set.
    fn redirect(
        &self,
        _config: &SourceConfig,
        _catalog: &Catalog,
        _given: &Mapping,
    ) -> Result<Option<SourceConfig>> {
        Ok(None)
    }
}

/// What a [`Driver`] is shown of a file or folder that it may recognise.
#[derive(Debug)]
#[non_exhaustive]
pub struct Probe<'a> {
    /// Where it lies.
    pub location: &'a Location,
    /// A file's first bytes, at least 512 if it has them; `None` for a folder.
    pub start: Option<&'a [u8]>,
    /// Whether it is being opened as a catalog.
    pub as_catalog: bool,
    /// For a closer look.
    pub storage: &'a Storage,
}

/// Anything that holds named sources: a YAML file, an `.npz`, an HDF5 group.
pub trait CatalogProvider: Send + Sync {
    /// The entries, in their own order. Listing them opens no data.
    fn entries(&self) -> &[Entry];

    /// Entries that are not listed, but open by name. Their positions follow those of the listed ones.
    fn unlisted(&self) -> &[Entry] {
        &[]
    }

    /// The configuration of the entry at a position, with the caller's parameters applied.
    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig>;

    /// The catalog's own name.
    fn name(&self) -> &str {
        ""
    }

    /// The parameters that all entries share.
    fn parameters(&self) -> &[Parameter] {
        &[]
    }

    /// What the catalog says about itself.
    fn description(&self) -> &str {
        ""
    }

    /// The catalog's own metadata.
    fn metadata(&self) -> Mapping {
        Mapping::new()
    }
}
