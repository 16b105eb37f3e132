use std::fmt;
use std::sync::Arc;

use sourcebook_storage::{Fingerprint, Kind, Recent, Stores};

use crate::catalog::Listing;
use crate::plugin::folder::Folder;
use crate::plugin::path_fields::pattern_columns;
use crate::plugin::{Args, DataSource, Driver, Opened, Probe, Shared};
use crate::view::{is_unmatched_pattern, open_selected};
use crate::{Catalog, Error, ErrorKind, MissingDriver, Result, Source, SourceConfig, trace};

const PROBE_BYTES: u64 = 512;
const LISTING_BUDGET: usize = 128 << 20;

/// The drivers that sources and catalogs are opened with. It is a value: clones are cheap, and
/// adding a driver to one leaves the others alone.
///
/// ```
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
/// use sourcebook::drivers::NumpyDriver;
/// use sourcebook::{Registry, SourceConfig};
///
/// let only_numpy = Registry::new().with(NumpyDriver::default());
/// assert!(only_numpy.open(&SourceConfig::path("catalogs/data/scans/*.npy")).is_ok());
/// assert!(only_numpy.open(&SourceConfig::path("catalogs/data/weather.h5")).is_err());
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Registry {
    drivers: Vec<Registered>,
    stores: Stores,
    /// Only the registry of a catalog has these, so they last as long as that catalog or one nested in it.
    caches: Option<Caches>,
}

#[derive(Clone)]
struct Caches {
    shared: Shared,
    listings: Arc<Recent<ListingKey, Arc<Listing>>>,
}

impl Caches {
    fn new(shared: Shared) -> Self {
        Self { shared, listings: Arc::new(Recent::new(LISTING_BUDGET)) }
    }
}

#[derive(PartialEq)]
struct ListingKey {
    /// Within a pass, a listing is kept whatever happens to its files.
    file: Option<Fingerprint>,
    config: SourceConfig,
    /// An entry may offer several drivers, of which the first that is registered is chosen.
    drivers: Vec<String>,
}

#[derive(Clone)]
enum Registered {
    Driver(Arc<dyn Driver>),
    Missing(&'static MissingDriver),
}

impl Registered {
    fn driver(&self) -> Result<&dyn Driver, &MissingDriver> {
        match self {
            Self::Driver(driver) => Ok(&**driver),
            Self::Missing(missing) => Err(missing),
        }
    }

    fn name(&self) -> &str {
        self.driver().map_or_else(|missing| missing.names[0], Driver::name)
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        self.driver().map_or_else(|it| it.recognizes(probe), |it| it.recognizes(probe))
    }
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
        self.drivers.push(Registered::Driver(Arc::new(driver)));
        self
    }

    /// Notes a driver whose Cargo feature is off, so that asking for it gives an error that says so.
    #[doc(hidden)]
    #[must_use]
    pub fn with_missing(mut self, missing: &'static MissingDriver) -> Self {
        self.drivers.push(Registered::Missing(missing));
        self
    }

    /// Serves the URLs below one scheme and bucket, such as `s3://lab` or `memory://test`, from a
    /// store of the caller's own.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the URL is malformed or has a path.
    #[cfg(feature = "remote")]
    pub fn with_store(
        mut self,
        url: &str,
        store: Arc<dyn crate::object_store::ObjectStore>,
    ) -> Result<Self> {
        self.stores.insert(url, store)?;
        Ok(self)
    }

    /// The same drivers, for one pass over many sources. A folder is listed once, a remote file is opened
    /// once, and so is a catalog, so what changes during the pass may go unnoticed.
    #[doc(hidden)]
    #[must_use]
    pub fn in_one_pass(&self) -> Self {
        let shared = self.caches.as_ref().map_or_else(Shared::new, |it| it.shared.clone());
        if shared.is_in_pass() {
            return self.clone();
        }
        Self { caches: Some(Caches::new(shared.in_one_pass())), ..self.clone() }
    }

    /// The same drivers, which share what has been read of the files of a catalog.
    #[doc(hidden)]
    #[must_use]
    pub fn for_entries_of(&self, catalog: &Catalog) -> Self {
        Self { caches: catalog.registry().caches.clone(), ..self.clone() }
    }

    pub(crate) fn is_in_pass(&self) -> bool {
        self.caches.as_ref().is_some_and(|caches| caches.shared.is_in_pass())
    }

    fn with_caches(&self) -> Self {
        let caches = self.caches.clone().unwrap_or_else(|| Caches::new(Shared::new()));
        Self { caches: Some(caches), ..self.clone() }
    }

    /// A configuration's arguments and storage, as a driver would get them. Nothing is opened.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if `storage_options`, `metadata` or a `cache`
    /// block is malformed.
    pub fn args(&self, config: &SourceConfig) -> Result<Args> {
        Args::new(config.clone(), &self.stores, self.caches.as_ref().map(|it| &it.shared))
    }

    /// The drivers, in the order in which they were added.
    pub fn drivers(&self) -> impl Iterator<Item = &dyn Driver> {
        self.drivers.iter().filter_map(|registered| registered.driver().ok())
    }

    /// The driver with this name or alias.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if there is no such driver. If it is a built-in one, the
    /// message names its Cargo feature.
    pub fn driver(&self, name: &str) -> Result<&dyn Driver> {
        let dotted = name.replace(':', ".");
        let found = self.drivers().find(|driver| driver.name() == name);
        let found =
            found.or_else(|| self.drivers().find(|d| d.aliases().contains(&dotted.as_str())));
        found.ok_or_else(|| {
            let mut missing = self.drivers.iter().filter_map(|it| it.driver().err());
            match missing.find(|missing| missing.names.contains(&dotted.as_str())) {
                Some(missing) => missing.error(),
                None => Error::unknown_name("driver", name, self.drivers().map(Driver::name))
                    .with_kind(ErrorKind::Unsupported),
            }
        })
    }

    /// Opens a source and discovers its schema.
    ///
    /// # Errors
    ///
    /// - [`NotFound`](ErrorKind::NotFound) if a file is missing or a glob matches nothing, and
    ///   [`PermissionDenied`](ErrorKind::PermissionDenied) if it may not be read.
    /// - [`InvalidArgument`](ErrorKind::InvalidArgument) if an argument is unknown or wrong, and
    ///   [`UnknownName`](ErrorKind::UnknownName) if it names a node or a column that is not there.
    /// - [`Unsupported`](ErrorKind::Unsupported) if there is no driver for the data, or it uses
    ///   something that the driver lacks.
    /// - [`InvalidData`](ErrorKind::InvalidData) if a file is damaged, and
    ///   [`TooLarge`](ErrorKind::TooLarge) if it is past a limit.
    /// - [`Io`](ErrorKind::Io) if the disk or the network fails, and
    ///   [`Interrupted`](ErrorKind::Interrupted) if the caller asks for a stop.
    pub fn open(&self, config: &SourceConfig) -> Result<Source> {
        self.with_driver(config, false, |driver, args| {
            Ok(source(open_selected(driver, args)?, args))
        })
    }

    /// Opens a catalog: a YAML file, or a data file that holds several sources.
    ///
    /// # Errors
    ///
    /// Those of [`open`](Self::open). A file that is no catalog is
    /// [`InvalidData`](ErrorKind::InvalidData), or [`InvalidArgument`](ErrorKind::InvalidArgument) if a
    /// driver takes it for a single source.
    pub fn open_catalog(&self, config: &SourceConfig) -> Result<Catalog> {
        let registry = self.with_caches();
        let listing = registry
            .with_driver(config, true, |driver, args| self.listing(config, driver, args))?;
        Ok(Catalog::new(listing, registry))
    }

    fn listing(
        &self,
        config: &SourceConfig,
        driver: &dyn Driver,
        args: &Args,
    ) -> Result<Arc<Listing>> {
        let list = || -> Result<_> {
            // A provider may keep its registry, which must not be the one that keeps the provider.
            let provider = driver.open_catalog(args, &Self { caches: None, ..self.clone() })?;
            let listing = Listing::new(provider, args)?;
            let bytes = listing.estimated_bytes();
            Ok((Arc::new(listing), bytes))
        };
        let Some(caches) = &self.caches else { return Ok(list()?.0) };
        let is_in_pass = caches.shared.is_in_pass();
        let file = (!is_in_pass && driver.lists_one_file()).then(|| fingerprint(args)).flatten();
        if file.is_none() && !is_in_pass {
            return Ok(list()?.0);
        }
        let drivers = self.drivers().map(|driver| driver.name().to_owned()).collect();
        caches.listings.get_or_make(ListingKey { file, config: config.clone(), drivers }, list)
    }

    /// Opens a labelled dataset, for a caller that takes either a dataset or a source. A store that turns
    /// out to be one array gives that. It gives `None` if the configuration itself shows that it names a
    /// source, which [`open`](Self::open) then opens.
    ///
    /// # Errors
    ///
    /// Those of [`open`](Self::open).
    pub fn open_if_dataset(
        &self,
        config: &SourceConfig,
    ) -> Result<Option<Opened<Source, Catalog>>> {
        self.with_driver(config, false, |driver, args| self.open_dataset(driver, args))
    }

    /// Opens a labelled dataset if the configuration names one, and otherwise a source.
    ///
    /// # Errors
    ///
    /// Those of [`open`](Self::open).
    pub fn open_either(&self, config: &SourceConfig) -> Result<Opened<Source, Catalog>> {
        self.with_driver(config, false, |driver, args| match self.open_dataset(driver, args)? {
            Some(opened) => Ok(opened),
            None => Ok(Opened::Source(source(open_selected(driver, args)?, args))),
        })
    }

    fn open_dataset(
        &self,
        driver: &dyn Driver,
        args: &Args,
    ) -> Result<Option<Opened<Source, Catalog>>> {
        Ok(match driver.open_dataset(args)? {
            Some(Opened::Source(plugin)) => Some(Opened::Source(source(plugin, args))),
            Some(Opened::Dataset(provider)) => {
                let listing = Arc::new(Listing::new(provider, args)?);
                Some(Opened::Dataset(Catalog::new(listing, self.with_caches())))
            }
            None => None,
        })
    }

    /// The driver that recognises a source's first file.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if no driver recognises it, and the errors of finding and
    /// reading the file.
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
                None if as_catalog => self.recognize(&args, true)?,
                None => self.recognize(&args, false).or_else(|error| {
                    self.recognize_files_behind(&mut args, &error)?.ok_or(error)
                })?,
            };
            args.set_driver(driver.name());
            open(driver, &mut args)
        };
        let action = if as_catalog { "open catalog" } else { "open" };
        trace::timed(action, config.place_or_path(), run).map_err(|error| config.locate(error))
    }

    /// The driver of the files that a path stands for, if it has `{field}`s or is a folder of one format.
    fn recognize_files_behind(
        &self,
        args: &mut Args,
        error: &Error,
    ) -> Result<Option<&dyn Driver>> {
        if is_unmatched_pattern(args, error) {
            args.forget_locations();
            pattern_columns(args, None)?;
            let driver = self.recognize(args, false)?;
            args.forget_locations();
            return Ok(Some(driver));
        }
        if error.kind() != ErrorKind::Unsupported {
            return Ok(None);
        }
        let Some(folder) = Folder::named_by(args)? else { return Ok(None) };
        let mut willing = self.drivers().filter(|it| folder.has_files_of(*it, args.storage()));
        Ok(willing.next().filter(|_| willing.next().is_none()))
    }

    fn recognize(&self, args: &Args, as_catalog: bool) -> Result<&dyn Driver> {
        let storage = args.storage();
        let location = &args.locations()?[0];
        let as_folder = Probe { location, start: None, as_catalog, storage };
        let mut folder_formats = self.drivers().filter(|driver| driver.is_folder_format());
        let read_start = || -> Result<_> {
            match storage.kind(location)? {
                Some(Kind::Folder) => Ok(None),
                _ => Ok(Some(storage.open(location)?.read_start(PROBE_BYTES)?)),
            }
        };
        let start = match read_start() {
            // A server without listings hides its folders, so only a name such as `x.zarr` suggests one.
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) =>
            {
                let mut named = folder_formats.filter(|it| location.has_extension(it.name()));
                return named.find(|driver| driver.recognizes(&as_folder)).ok_or(error);
            }
            start => start?,
        };
        if as_catalog
            && start.is_none()
            && let Some(driver) = folder_formats.find(|driver| driver.recognizes(&as_folder))
        {
            return Ok(driver);
        }
        let probe = Probe { start: start.as_deref(), ..as_folder };
        // The driver added last goes first, so that a caller's own can take over a format.
        // But a folder that some driver could read whole is still a catalog of what is in it.
        let mut willing = self.drivers.iter().filter(|driver| driver.recognizes(&probe));
        let found =
            if as_catalog && probe.start.is_none() { willing.next() } else { willing.next_back() };
        let Some(found) = found else {
            let names = self.drivers().map(Driver::name).collect::<Vec<_>>().join(", ");
            let cause = format!("no driver recognises this; name one of: {names}");
            return Err(Error::unsupported(cause).in_file(location));
        };
        found.driver().map_err(|missing| missing.error().in_file(location))
    }
}

/// The fingerprint of the one file that the path names. If it does not open, the driver will say why.
fn fingerprint(args: &Args) -> Option<Fingerprint> {
    let location = args.location().ok().filter(|_| matches!(args.is_collection(), Ok(false)))?;
    Fingerprint::of(&args.storage().open(location).ok()?)
}

fn source(plugin: Box<dyn DataSource>, args: &Args) -> Source {
    Source::configured(plugin, args.absolute_config(), args.expanded_path())
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.drivers().map(Driver::name)).finish()
    }
}
