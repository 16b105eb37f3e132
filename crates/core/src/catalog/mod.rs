mod descent;
mod entry;
mod listing;
mod search;
mod walk;

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

pub use self::entry::{Entry, Parameter};
pub(crate) use self::listing::Listing;
pub use self::search::Hit;
use crate::dataset::Dataset;
use crate::plugin::{COMMON_ARGUMENTS, DataSource, Driver};
use crate::view::TABLE_ARGUMENTS;
use crate::{Error, ErrorKind, Mapping, Registry, Result, Source, SourceConfig};

/// How deep catalogs may nest when they are listed.
const MAX_DEPTH: usize = 32;

/// Named sources. Opening a catalog touches none of their data, and clones are cheap.
///
/// In a name, `/` or `.` descends into a nested catalog, unless an entry has exactly that name.
///
/// ```
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
/// let catalog = sourcebook::open_catalog("catalogs/demo.yaml")?;
/// let names = Vec::from_iter(catalog.entries().iter().map(|entry| entry.name.as_str()));
/// assert_eq!(names, ["weather", "scans", "shapes", "climate"]);
/// assert_eq!(catalog.open_with("scans", [("year", 2025)])?.len(), Some(2));
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone)]
pub struct Catalog {
    listing: Arc<Listing>,
    registry: Arc<Registry>,
}

impl Catalog {
    pub(crate) fn new(listing: Arc<Listing>, registry: Registry) -> Self {
        Self { listing, registry: Arc::new(registry) }
    }

    /// The same catalog, for [one pass](Registry::in_one_pass) over its entries.
    #[doc(hidden)]
    #[must_use]
    pub fn in_one_pass(&self) -> Self {
        Self::new(self.listing.clone(), self.registry.in_one_pass())
    }

    /// The same catalog with further arguments. If they only say how a dataset is decoded, as `decode`
    /// does, and none of its files has changed, their headers are not read again.
    ///
    /// # Errors
    ///
    /// Those of [`Registry::open_catalog`].
    pub fn with_args(&self, args: &Mapping) -> Result<Self> {
        let config = self.config().clone().with_args(args);
        let Some(provider) =
            self.listing.provider.with_args(args).map_err(|it| config.locate(it))?
        else {
            return self.registry.open_catalog(&config);
        };
        let listing = Arc::new(self.listing.with_provider(provider, config));
        Ok(Self { listing, registry: self.registry.clone() })
    }

    /// The configuration that opens this catalog again.
    pub fn config(&self) -> &SourceConfig {
        &self.listing.config
    }

    /// The drivers that entries are opened with.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The catalog's own name.
    pub fn name(&self) -> &str {
        self.listing.provider.name()
    }

    /// The parameters that all entries share. A value for one is given with the entry's own, or as
    /// an argument when the catalog is opened.
    pub fn parameters(&self) -> &[Parameter] {
        self.listing.provider.parameters()
    }

    /// What the catalog says about itself.
    pub fn description(&self) -> &str {
        self.listing.provider.description()
    }

    /// The catalog's own metadata.
    pub fn metadata(&self) -> Mapping {
        self.listing.provider.metadata()
    }

    /// The floats in the catalog's own metadata which JSON cannot hold, as in
    /// [`Schema::non_finite`](crate::Schema::non_finite).
    pub fn non_finite(&self) -> &[String] {
        self.listing.provider.non_finite()
    }

    /// The dimensions and variables, if this is a labelled dataset such as a Zarr group or a netCDF file.
    pub fn dataset(&self) -> Option<&Dataset> {
        self.listing.provider.dataset()
    }

    /// The entries, in the catalog's order.
    pub fn entries(&self) -> &[Entry] {
        self.listing.provider.entries()
    }

    /// The entry with this name.
    ///
    /// # Errors
    ///
    /// [`UnknownName`](ErrorKind::UnknownName) if there is no such entry, and those of
    /// [`open_catalog`](Self::open_catalog) for a nested catalog on the way to it.
    pub fn entry(&self, name: &str) -> Result<Entry> {
        let (catalog, index, _) = self.find(name, &Mapping::new())?;
        Ok(catalog.entry_at(index).clone())
    }

    /// An entry's configuration, with its templates rendered and any alias followed. A value in
    /// `parameters` sets the parameter of that name, or else the argument.
    ///
    /// # Errors
    ///
    /// Those of [`entry`](Self::entry). [`InvalidArgument`](ErrorKind::InvalidArgument) if a parameter
    /// is unknown or its value is not valid, and an error that names the argument if a template fails.
    pub fn configure(&self, name: &str, parameters: &Mapping) -> Result<SourceConfig> {
        let (catalog, index, parameters) = self.find(name, parameters)?;
        catalog.follow(index, &parameters)
    }

    /// An entry as `sourcebook describe --json` prints it, with its secrets masked.
    ///
    /// # Errors
    ///
    /// Those of [`configure`](Self::configure).
    pub fn describe(&self, name: &str, parameters: &Mapping) -> Result<Value> {
        let (catalog, index, parameters) = self.find(name, parameters)?;
        let entry = catalog.entry_at(index);
        let config = catalog.render(index, &parameters)?;
        let is_declared = |shared: &&Parameter| {
            entry.parameters.iter().any(|declared| declared.name == shared.name)
        };
        let shared = catalog.parameters().iter().filter(|shared| !is_declared(shared));
        let args = json!(config.args).to_string();
        let shown = json!(config.shown_args());
        // A parameter's default may be what was just masked.
        let mask = |parameter: &Parameter| {
            let text = parameter.default.as_ref().and_then(Value::as_str).unwrap_or_default();
            let is_masked = args.contains(text) && !shown.to_string().contains(text);
            let masked = is_masked.then(|| "***".into());
            Parameter { default: masked.or(parameter.default.clone()), ..parameter.clone() }
        };
        let mut described = json!({
            "name": entry.name,
            "driver": entry.driver,
            "description": entry.description,
            "args": shown,
            "metadata": config.metadata,
            "parameters": Vec::from_iter(entry.parameters.iter().chain(shared).map(mask)),
        });
        described.as_object_mut().into_iter().for_each(sourcebook_storage::redact_arguments);
        Ok(described)
    }

    /// Opens an entry with its parameters' defaults.
    ///
    /// # Errors
    ///
    /// Those of [`configure`](Self::configure) and of [`Registry::open`].
    pub fn open(&self, name: &str) -> Result<Source> {
        self.open_entry(name, &Mapping::new())
    }

    /// Opens an entry with some parameters set, as in `open_with("scans", [("year", 2020)])`.
    ///
    /// # Errors
    ///
    /// Those of [`configure`](Self::configure) and of [`Registry::open`].
    pub fn open_with<K: Into<String>, V: Into<Value>>(
        &self,
        name: &str,
        parameters: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Source> {
        let parameters = parameters.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        self.open_entry(name, &parameters)
    }

    /// Opens an entry that is itself a catalog.
    ///
    /// # Errors
    ///
    /// Those of [`configure`](Self::configure) and of [`Registry::open_catalog`].
    pub fn open_catalog(&self, name: &str) -> Result<Self> {
        self.registry.open_catalog(&self.configure(name, &Mapping::new())?)
    }

    /// The configuration that opens the same files again, whatever a glob matches by then.
    pub(crate) fn expanded_config(&self) -> SourceConfig {
        let mut config = self.config().clone().with_args(&self.listing.provider.args_for_whole());
        if let Some(path) = &self.listing.expanded_path {
            config.cache.clear();
            config = config.arg("path", path.clone());
        }
        config
    }

    fn open_entry(&self, name: &str, parameters: &Mapping) -> Result<Source> {
        let (catalog, index, parameters) = self.find(name, parameters)?;
        let config = catalog.follow(index, &parameters)?;
        let opened = if parameters.is_empty() { catalog.open_listed(index) } else { Ok(None) };
        match opened.map_err(|error| config.locate(error))? {
            Some(plugin) => {
                Ok(Source::configured(plugin, config, catalog.listing.expanded_path.clone()))
            }
            None => self.registry.open(&config),
        }
    }

    /// Opens an entry from what has been read already, if that is possible.
    fn open_listed(&self, index: usize) -> Result<Option<Box<dyn DataSource>>> {
        let variable = self.dataset().and_then(|dataset| dataset.variables.get(index));
        match variable.filter(|variable| variable.name == self.entry_at(index).name) {
            // The provider would ask about all of the dataset's files again for each variable.
            Some(variable) if self.registry.is_in_pass() => variable.open().map(Some),
            _ => self.listing.provider.open(index),
        }
    }

    fn entry_at(&self, index: usize) -> &Entry {
        let listed = self.entries();
        listed.get(index).unwrap_or_else(|| &self.listing.provider.unlisted()[index - listed.len()])
    }

    /// Adds this catalog to an error that is about none of its entries.
    fn locate(&self, error: Error) -> Error {
        error
            .with_entry(Some(&self.listing.location), self.config().entry.as_deref())
            .at(&self.listing.place)
    }

    /// An entry's name in the outermost catalog.
    fn full_name(&self, name: &str) -> String {
        self.config()
            .entry
            .as_ref()
            .map_or_else(|| name.to_owned(), |parent| format!("{parent}/{name}"))
    }

    fn render(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        let entry = self.entry_at(index);
        let within = |config| SourceConfig {
            origin: Some(format!("{}, entry '{}'", self.listing.place, entry.name)),
            catalog: Some(self.listing.location.clone()),
            entry: Some(self.full_name(&entry.name)),
            ..config
        };
        let locate = |error| within(SourceConfig::default()).locate(error);
        let config = self.listing.provider.configure(index, parameters).map_err(locate)?;
        self.check_names(entry, parameters, &config).map_err(locate)?;
        Ok(within(config))
    }

    fn follow(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        let config = self.render(index, parameters)?;
        let Some(driver) = self.driver_of(&config) else { return Ok(config) };
        let target =
            driver.redirect(&config, self, parameters).map_err(|error| config.locate(error))?;
        Ok(target.unwrap_or(config))
    }

    fn driver_of(&self, config: &SourceConfig) -> Option<&dyn Driver> {
        self.registry.driver(config.driver.as_deref()?).ok()
    }

    /// A mistyped parameter passes for an extra argument, so only the driver can tell.
    fn check_names(
        &self,
        entry: &Entry,
        parameters: &Mapping,
        config: &SourceConfig,
    ) -> Result<()> {
        let Some(arguments) = self.driver_of(config).and_then(Driver::arguments) else {
            return Ok(());
        };
        let declared = entry
            .parameters
            .iter()
            .chain(self.parameters())
            .map(|parameter| parameter.name.as_str());
        let valid: Vec<_> = declared.chain(arguments).chain(COMMON_ARGUMENTS).collect();
        let is_valid = |name: &str| valid.contains(&name) || TABLE_ARGUMENTS.contains(&name);
        match parameters.keys().find(|name| config.args.contains_key(*name) && !is_valid(name)) {
            Some(name) => {
                Err(Error::unknown_name("parameter", name, valid)
                    .with_kind(ErrorKind::InvalidArgument))
            }
            None => Ok(()),
        }
    }

    /// The catalog that holds an entry, its position there, and the parameters that are left for it.
    /// Each entry on the way down takes those that it declares.
    fn find(&self, name: &str, parameters: &Mapping) -> Result<(Self, usize, Mapping)> {
        let mut catalog = self.clone();
        let mut rest = name;
        let mut taken = Mapping::new();
        let declares =
            |all: &[Parameter], name: &str| all.iter().any(|parameter| parameter.name == name);
        for _ in 0..=MAX_DEPTH {
            let relative = rest.trim_start_matches('/');
            if let Some(&index) =
                catalog.listing.positions.get(rest).or(catalog.listing.positions.get(relative))
            {
                let mut left = parameters.clone();
                left.retain(|name, _| {
                    !taken.contains_key(name)
                        || declares(&catalog.entry_at(index).parameters, name)
                        || declares(catalog.parameters(), name)
                });
                return Ok((catalog, index, left));
            }
            let below = relative.match_indices(['/', '.']).filter_map(|(at, _)| {
                Some((*catalog.listing.positions.get(&relative[..at])?, &relative[at + 1..]))
            });
            // The longest name wins, and a catalog wins over a source that may turn out to be one.
            let Some((index, remainder)) = below
                .min_by_key(|(index, rest)| (!catalog.entry_at(*index).is_catalog, rest.len()))
            else {
                let names = catalog.entries().iter().map(|entry| &entry.name);
                let error = Error::unknown_name("entry", relative, names);
                let entry = catalog.full_name(relative);
                return Err(
                    catalog.locate(error.with_entry(Some(&catalog.listing.location), Some(&entry)))
                );
            };
            let mut declared_here = parameters.clone();
            declared_here.retain(|name, _| {
                declares(&catalog.entry_at(index).parameters, name)
                    || declares(catalog.parameters(), name)
            });
            catalog = catalog.registry.open_catalog(&catalog.follow(index, &declared_here)?)?;
            rest = remainder;
            taken.extend(declared_here);
        }
        Err(self.locate(too_deep()))
    }

    /// The same for two ways of opening one catalog, whatever links or `..` their paths hold.
    fn identity(&self) -> Mapping {
        let mut args = self.config().args.clone();
        let path = args.shift_remove("path").or(args.shift_remove("urlpath")).unwrap_or_default();
        let real = path.as_str().and_then(|path| std::fs::canonicalize(path).ok());
        args.insert("path".into(), real.map_or(path, |real| real.to_string_lossy().into()));
        args
    }
}

fn too_deep() -> Error {
    Error::new(
        ErrorKind::TooLarge,
        format!("catalogs nest more than {MAX_DEPTH} deep; one probably includes itself"),
    )
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Catalog({}, {} entries)", self.listing.place, self.entries().len())
    }
}
