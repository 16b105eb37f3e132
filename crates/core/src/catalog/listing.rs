//! What opening a catalog has found, apart from the drivers that its entries are opened with.

use std::collections::HashMap;

use serde_json::Value;
use sourcebook_storage::redact;

use crate::plugin::{Args, CatalogProvider};
use crate::{Result, SourceConfig};

/// About what an entry with a few arguments or attributes takes in memory.
const ENTRY_BYTES: usize = 1 << 10;

pub(crate) struct Listing {
    pub(super) provider: Box<dyn CatalogProvider>,
    pub(super) positions: HashMap<String, usize>,
    pub(super) config: SourceConfig,
    /// The path with its globs expanded, if the driver looked at it.
    pub(super) expanded_path: Option<Value>,
    /// How messages name it.
    pub(super) place: String,
    /// The path or URL of the outermost catalog, with its secrets masked.
    pub(super) location: String,
}

impl Listing {
    pub(crate) fn new(provider: Box<dyn CatalogProvider>, args: &Args) -> Result<Self> {
        // A driver may list its entries without a look at the path, if a catalog names it.
        let first_file = args.config().origin.is_none().then(|| args.locations()).transpose()?;
        let first_file = first_file.map(|all| all[0].to_string()).unwrap_or_default();
        let config = args.absolute_config();
        // A dataset is all the files that its glob matches.
        let whole = provider.dataset().and(config.path_text());
        let first_file = whole.map_or(first_file, |path| redact(path).into());
        let expanded_path = provider.dataset().and_then(|_| args.expanded_path());
        let place = config.origin.clone().unwrap_or_else(|| format!("catalog {first_file}"));
        let location = config.catalog.clone().unwrap_or_else(|| {
            config.path_text().map_or_else(|| first_file.to_owned(), |path| redact(path).into())
        });
        let positions = positions(&*provider);
        Ok(Self { provider, positions, config, expanded_path, place, location })
    }

    /// Another view of the same files.
    pub(super) fn with_provider(
        &self,
        provider: Box<dyn CatalogProvider>,
        config: SourceConfig,
    ) -> Self {
        Self {
            positions: positions(&*provider),
            provider,
            config,
            expanded_path: self.expanded_path.clone(),
            place: self.place.clone(),
            location: self.location.clone(),
        }
    }

    pub(crate) fn estimated_bytes(&self) -> usize {
        let files = self.provider.dataset().map_or(0, |dataset| dataset.files.len());
        (self.positions.len() + files) * ENTRY_BYTES
    }
}

fn positions(provider: &dyn CatalogProvider) -> HashMap<String, usize> {
    let entries = provider.entries().iter().chain(provider.unlisted());
    entries.map(|entry| entry.name.clone()).zip(0..).collect()
}
