use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::de::DeserializeOwned;
use serde_json::Value;
use sourcebook_storage::{Location, Object, Storage, Stores};

use super::cache_block::CacheBlock;
use super::{Shared, braces, lenient, parallel};
use crate::{Error, ErrorKind, Mapping, Result, SourceConfig};

/// A source's arguments, and the way to its files.
///
/// ```
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
/// use sourcebook::SourceConfig;
///
/// #[derive(serde::Deserialize)]
/// struct Options {
///     skip: usize,
/// }
///
/// // A driver gets this value as the argument of `open`.
/// let config = SourceConfig::path("catalogs/data/scans/2025-*.npy").arg("skip", "128");
/// let args = sourcebook::registry().args(&config)?;
/// assert_eq!(args.parse::<Options>()?.skip, 128);
/// assert_eq!(args.open_each(|file| Ok(file.size()))?, [768, 768]);
/// # Ok::<(), sourcebook::Error>(())
/// ```
pub struct Args {
    config: SourceConfig,
    storage: Storage,
    /// What takes the place of `storage` once a driver has added an option.
    extended_storage: OnceLock<Storage>,
    options: Mapping,
    stores: Stores,
    /// It is `None` for a source that belongs to no catalog.
    shared: Option<Shared>,
    cache: Option<CacheBlock>,
    /// The absolute form of each text in the path.
    patterns: OnceLock<Vec<Location>>,
    /// What the path names, once it has been looked for.
    found: OnceLock<Found>,
    /// Where the files that other arguments name were found.
    resolved: Mutex<Mapping>,
}

#[derive(Debug, Default)]
struct Found {
    locations: Vec<Location>,
    is_collection: bool,
}

impl Args {
    pub(crate) fn new(
        config: SourceConfig,
        stores: &Stores,
        shared: Option<&Shared>,
    ) -> Result<Self> {
        let no_mapping =
            |name| Error::invalid_argument(format!("argument '{name}' must be a mapping"));
        let options = match config.args.get("storage_options") {
            None | Some(Value::Null) => Some(Mapping::new()),
            // A command line gives text.
            Some(Value::String(json)) => serde_json::from_str(json).ok(),
            Some(other) => other.as_object().cloned(),
        };
        let options = options.ok_or_else(|| no_mapping("storage_options"))?;
        if !matches!(config.args.get("metadata"), None | Some(Value::Null | Value::Object(_))) {
            return Err(no_mapping("metadata"));
        }
        let storage = match shared {
            Some(shared) => shared.storage(&config, &options, stores),
            None => Storage::new(options.clone(), config.access.clone(), stores),
        };
        Ok(Self {
            storage,
            shared: shared.cloned(),
            extended_storage: OnceLock::new(),
            options,
            stores: stores.clone(),
            cache: CacheBlock::for_path(&config.cache)?,
            config,
            patterns: OnceLock::new(),
            found: OnceLock::new(),
            resolved: Mutex::default(),
        })
    }

    pub(crate) fn set_driver(&mut self, name: &str) {
        self.config.driver = Some(name.to_owned());
    }

    pub(crate) fn values_mut(&mut self) -> &mut Mapping {
        &mut self.config.args
    }

    /// Forgets what the path was taken to name, so that it can be read another way.
    pub(crate) fn forget_locations(&mut self) {
        self.patterns.take();
        self.found.take();
    }

    /// Lets the path, which names a folder, stand for these files in it.
    pub(crate) fn set_files(&mut self, locations: Vec<Location>) {
        self.found = Found { locations, is_collection: true }.into();
    }

    /// The configuration that these arguments come from.
    pub fn config(&self) -> &SourceConfig {
        &self.config
    }

    /// The configuration with its path made absolute, so that it means the same in any working
    /// directory. Globs stay globs.
    pub fn absolute_config(&self) -> SourceConfig {
        let mut config = self.config.clone();
        let name = if config.args.get("path").is_some_and(|path| !path.is_null()) {
            "path"
        } else {
            "urlpath"
        };
        if let (Some(patterns), Some(path)) = (self.patterns.get(), config.args.get_mut(name)) {
            *path = as_path(patterns, path.is_array());
        }
        config.with_args(&self.resolved.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Puts the place where another argument's file was [found](Self::locate) into the
    /// [`absolute_config`](Self::absolute_config).
    pub fn resolve(&self, argument: &str, location: &Location) {
        let mut resolved = self.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        resolved.insert(argument.to_owned(), location.to_full_text().into());
    }

    /// A path that names the files that were found, and never any other.
    pub(crate) fn expanded_path(&self) -> Option<Value> {
        self.found.get().map(|found| as_path(&found.locations, found.is_collection))
    }

    /// The storage that holds the source's files.
    pub fn storage(&self) -> &Storage {
        self.extended_storage.get().unwrap_or(&self.storage)
    }

    /// Adds a storage option that the driver takes as an argument of its own, unless `storage_options` has
    /// it. Call it once, before anything that looks at the locations.
    #[doc(hidden)]
    pub fn add_storage_option(&self, name: &str, value: Value) {
        let mut options = self.options.clone();
        options.entry(name).or_insert(value);
        let storage = Storage::new(options, self.config.access.clone(), &self.stores);
        let _ = self.extended_storage.set(storage);
    }

    /// What `read` parses of a file that holds many sources, such as its table of contents. The entries of
    /// a catalog share it for as long as the file stays the same.
    ///
    /// `read` also gives about how many bytes its value takes. The value must not hold the file open.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    #[doc(hidden)]
    pub fn directory<T: Any + Send + Sync>(
        &self,
        file: &Object,
        read: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        match &self.shared {
            Some(shared) => shared.directory(file, &self.options, read),
            None => Ok(Arc::new(read()?.0)),
        }
    }

    /// Reads the driver's own arguments into a struct.
    ///
    /// A name that the struct lacks is an error that suggests the nearest one, and a null counts as
    /// left out. Templates and command lines give text, so text is read as the number, boolean or
    /// list that a field asks for.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if an argument is unknown, missing or of the
    /// wrong type.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        lenient::parse_arguments(self.config.args.clone())
    }

    /// Whether the location is a glob or a list, even one of a single file.
    ///
    /// # Errors
    ///
    /// Those of [`locations`](Self::locations).
    pub fn is_collection(&self) -> Result<bool> {
        Ok(self.found()?.is_collection)
    }

    /// The absolute locations that `path` or `urlpath` names, with globs expanded in text order.
    /// There is at least one.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the path is missing or malformed,
    /// [`NotFound`](ErrorKind::NotFound) if a glob matches nothing, and the errors of listing a folder.
    pub fn locations(&self) -> Result<&[Location]> {
        Ok(&self.found()?.locations)
    }

    /// The one location of a driver that takes no more.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the path names several files, and those of
    /// [`locations`](Self::locations).
    pub fn location(&self) -> Result<&Location> {
        match self.locations()? {
            [only] => Ok(only),
            all => Err(Error::invalid_argument(format!(
                "expected one file, but the path names {}: {}, …",
                all.len(),
                all[0]
            ))),
        }
    }

    /// Opens every location on all cores, and gives what `inspect` makes of each, in order.
    /// An error names its file.
    ///
    /// # Errors
    ///
    /// Those of [`locations`](Self::locations). Then the first error of opening a file or of `inspect`.
    pub fn open_each<T: Send>(
        &self,
        inspect: impl Fn(Object) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let locations = self.locations()?;
        let open =
            |location| inspect(self.storage().open(location)?).map_err(|e| e.in_file(location));
        parallel::map_io(locations.iter().any(Location::is_remote), locations, open)
    }

    /// Lets a driver expand a syntax of its own, such as `{field}`. Call it before anything that
    /// looks at the locations.
    ///
    /// If the path is one text that names nothing as it is written, `expand` gets its absolute form.
    /// It answers with the files, which become the [`locations`](Self::locations), and with whatever
    /// else it has learnt; or with `None` if the path does not use its syntax.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the path is missing or malformed, and those of
    /// `expand`. [`NotFound`](ErrorKind::NotFound) if it finds no file.
    pub fn expand_with<T>(
        &self,
        expand: impl Fn(&Location) -> Result<Option<(Vec<Location>, T)>>,
    ) -> Result<Option<T>> {
        let Some(text) = self.path()?.as_str() else { return Ok(None) };
        let mut pattern = self.locate(text)?;
        self.storage().check_options(&pattern)?;
        if self.exists(&pattern) {
            return Ok(None);
        }
        let mut expanded = expand(&pattern);
        if !pattern.is_remote() && expanded.as_ref().is_err_and(|e| e.kind() == ErrorKind::NotFound)
        {
            let here = Location::parse(text)?.absolute()?;
            if let found @ Ok(_) = expand(&here) {
                pattern = here;
                expanded = found;
            }
        }
        let Some((locations, learnt)) = expanded? else { return Ok(None) };
        if locations.is_empty() {
            return Err(
                Error::new(ErrorKind::NotFound, "no file matches this pattern").in_file(pattern)
            );
        }
        let _ = self.patterns.set(vec![pattern]);
        self.found
            .set(Found { locations, is_collection: true })
            .map_err(|_| Error::internal("the path was expanded twice"))?;
        Ok(Some(learnt))
    }

    fn found(&self) -> Result<&Found> {
        if let Some(found) = self.found.get() {
            return Ok(found);
        }
        let is_collection = self.path()?.is_array() || self.patterns()?.len() > 1;
        let mut found = Found { is_collection, ..Found::default() };
        for pattern in self.patterns()? {
            self.storage().check_options(pattern)?;
            if self.storage().is_glob(pattern)? {
                found.locations.extend(self.glob(pattern)?);
                found.is_collection = true;
            } else {
                found.locations.push(pattern.clone());
            }
        }
        if let Some(cache) = &self.cache {
            found.locations = cache.expand(self.storage(), found.locations)?;
            found.is_collection |= found.locations.len() > 1;
        }
        Ok(self.found.get_or_init(|| found))
    }

    /// The absolute form of each text in the path, with globs as they are written.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the path is missing or malformed.
    #[doc(hidden)]
    pub fn patterns(&self) -> Result<&[Location]> {
        if let Some(patterns) = self.patterns.get() {
            return Ok(patterns);
        }
        let mut patterns = Vec::new();
        for text in self.texts()? {
            // A local name that exists as it is written keeps its braces.
            let is_literal =
                || self.locate(text).is_ok_and(|it| !it.is_remote() && self.exists(&it));
            let expanded = braces::expand(text)?.filter(|_| !is_literal());
            for text in expanded.unwrap_or_else(|| vec![text.to_owned()]) {
                patterns.push(self.locate(&text)?);
            }
        }
        Ok(self.patterns.get_or_init(|| patterns))
    }

    pub(super) fn path(&self) -> Result<&Value> {
        let given = |name| self.config.args.get(name).filter(|value| !value.is_null());
        match (given("path"), given("urlpath")) {
            (Some(path), None) | (None, Some(path)) => Ok(path),
            (Some(_), Some(_)) => {
                Err(Error::invalid_argument("give 'path' or 'urlpath', not both"))
            }
            (None, None) => {
                Err(Error::invalid_argument("the argument 'path' (or 'urlpath') is missing"))
            }
        }
    }

    fn texts(&self) -> Result<Vec<&str>> {
        let path = self.path()?;
        let items = path.as_array().map_or(std::slice::from_ref(path), Vec::as_slice);
        let texts: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
        texts.filter(|texts| !texts.is_empty()).ok_or_else(|| {
            Error::invalid_argument(format!("the path must be text or a list of texts, not {path}"))
        })
    }

    /// The absolute form of a path, from `path` or from another argument. A relative one is tried in
    /// the configuration's base folder and, unless that is remote, then in the working directory.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the text is neither a path nor a URL.
    pub fn locate(&self, text: &str) -> Result<Location> {
        let given = Location::parse(text)?;
        let mut anchored = given.absolute()?;
        if let Some(base) = &self.config.base {
            let beside = given.relative_to(&Location::parse(base)?).absolute()?;
            if beside == anchored
                || beside.is_remote()
                || self.exists(&beside)
                || !self.exists(&anchored)
            {
                anchored = beside;
            }
        }
        Ok(if self.cache.is_some() { anchored.cached() } else { anchored })
    }

    fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        match &self.shared {
            Some(shared) => shared.glob(self.storage(), pattern),
            None => Ok(self.storage().glob(pattern)?),
        }
    }

    fn exists(&self, pattern: &Location) -> bool {
        match self.storage().is_glob(pattern) {
            Ok(true) => self.glob(pattern).is_ok(),
            _ => matches!(self.storage().kind(pattern), Ok(Some(_))),
        }
    }
}

impl std::fmt::Debug for Args {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Args").field(&self.config).finish()
    }
}

fn as_path(locations: &[Location], as_list: bool) -> Value {
    match locations {
        [only] if !as_list => only.to_full_text().into(),
        all => all.iter().map(Location::to_full_text).collect(),
    }
}

impl SourceConfig {
    /// The same source with its path made absolute, so that it means the same in any working
    /// directory. No file is opened, and a glob that matches nothing stays as it is.
    #[must_use]
    pub fn absolute(&self) -> Self {
        // What is wrong with the path is reported when the source is opened.
        let args = Args::new(self.clone(), &Stores::default(), None).ok();
        let args = args.filter(|args| args.patterns().is_ok());
        args.map_or_else(|| self.clone(), |args| args.absolute_config())
    }
}
