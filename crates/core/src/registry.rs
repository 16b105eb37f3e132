use std::fmt;
use std::sync::Arc;

use sourcebook_storage::{Kind, Stores};

use crate::plugin::{Args, Driver, Probe};
use crate::view::open_selected;
use crate::{Catalog, Error, ErrorKind, Result, Source, SourceConfig};

const PROBE_BYTES: u64 = 512;

/// The drivers that sources and catalogs are opened with. It is a value: clones are cheap, and
/// adding a driver to one leaves the others alone.
#[derive(Clone, Default)]
pub struct Registry {
    drivers: Vec<Arc<dyn Driver>>,
    stores: Stores,
}

impl Registry {
    /// A registry with no drivers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a driver, replacing any of the same name.
    #[must_use]
    pub fn with(mut self, driver: impl Driver + 'static) -> Self {
        self.drivers.retain(|other| other.name() != driver.name());
        self.drivers.push(Arc::new(driver));
        self
    }

    /// Serves the URLs below one scheme and bucket, such as `s3://lab` or `memory://test`, from a
    /// store of the caller's own.
    #[cfg(feature = "remote")]
    pub fn with_store(
        mut self,
        url: &str,
        store: Arc<dyn crate::object_store::ObjectStore>,
    ) -> Result<Self> {
        self.stores.insert(url, store)?;
        Ok(self)
    }

    /// A configuration's arguments and storage, as a driver would get them. Nothing is opened.
    pub fn args(&self, config: &SourceConfig) -> Result<Args> {
        Args::new(config.clone(), &self.stores)
    }

    /// The drivers, in the order in which they were added.
    pub fn drivers(&self) -> impl Iterator<Item = &dyn Driver> {
        self.drivers.iter().map(|driver| &**driver)
    }

    /// The driver with this name or alias.
    pub fn driver(&self, name: &str) -> Result<&dyn Driver> {
        let dotted = name.replace(':', ".");
        let found = self.drivers().find(|driver| driver.name() == name);
        let found =
            found.or_else(|| self.drivers().find(|d| d.aliases().contains(&dotted.as_str())));
        found.ok_or_else(|| {
            Error::unknown_name("driver", name, self.drivers().map(Driver::name))
                .with_kind(ErrorKind::Unsupported)
        })
    }

    /// Opens a source and discovers its schema.
    pub fn open(&self, config: &SourceConfig) -> Result<Source> {
        self.with_driver(config, false, |driver, args| {
            let plugin = open_selected(driver, args)?;
            Ok(Source::configured(plugin, args.absolute_config(), args.expanded_path()))
        })
    }

    /// Opens a catalog: a YAML file, or a data file that holds several sources.
    pub fn open_catalog(&self, config: &SourceConfig) -> Result<Catalog> {
        self.with_driver(config, true, |driver, args| {
            let provider = driver.open_catalog(args, self)?;
            let place = match &config.origin {
                Some(origin) => origin.clone(),
                None => format!("catalog {}", args.locations()?[0]),
            };
            Ok(Catalog::new(provider, self.clone(), args.absolute_config(), place))
        })
    }

    /// The driver that recognises a source's first file.
    pub fn detect(&self, config: &SourceConfig) -> Result<&dyn Driver> {
        self.recognize(&self.args(config)?, false)
    }

    fn with_driver<T>(
        &self,
        config: &SourceConfig,
        as_catalog: bool,
        open: impl FnOnce(&dyn Driver, &mut Args) -> Result<T>,
    ) -> Result<T> {
        let run = || {
            let mut args = self.args(config)?;
            let driver = match &config.driver {
                Some(name) => self.driver(name)?,
                None => self.recognize(&args, as_catalog)?,
            };
            args.set_driver(driver.name());
            open(driver, &mut args)
        };
        run().map_err(|error| error.at(config.place()))
    }

    fn recognize(&self, args: &Args, as_catalog: bool) -> Result<&dyn Driver> {
        let storage = args.storage();
        let location = &args.locations()?[0];
        let start = match storage.kind(location)? {
            Some(Kind::Folder) => None,
            _ => Some(storage.open(location)?.read_start(PROBE_BYTES)?),
        };
        let probe = Probe { location, start: start.as_deref(), as_catalog, storage };
        // The driver added last goes first, so that a caller's own can take over a format.
        // But a folder that some driver could read whole is still a catalog of what is in it.
        let mut willing = self.drivers.iter().filter(|driver| driver.recognizes(&probe));
        let found =
            if as_catalog && probe.start.is_none() { willing.next() } else { willing.next_back() };
        found.map(|driver| &**driver).ok_or_else(|| {
            let names = self.drivers().map(Driver::name).collect::<Vec<_>>().join(", ");
            Error::unsupported(format!("no driver recognises this; name one of: {names}"))
                .at(location)
        })
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.drivers().map(Driver::name)).finish()
    }
}
