use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use serde_json::Value;
use sourcebook_storage::{Location, Object};

use crate::plugin::{ChunkCache, DataSource, ListedFiles, Samples, parallel};
use crate::read::Plan;
use crate::{Data, Error, ErrorKind, Result, Schema, Selection, SourceConfig, trace};

/// An opened data set. Clones are cheap and share it, and any number of threads may read at once.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// use sourcebook::Selection;
///
/// let weather = catalog.open("weather")?;
/// assert_eq!(weather.len(), Some(6480));
/// let first_day = weather.read_selection(&Selection::all().filter("hour < 24"))?;
/// assert_eq!(first_day.num_rows(), 72);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone)]
pub struct Source(Arc<Inner>);

struct Inner {
    plugin: RwLock<Option<Arc<dyn DataSource>>>,
    schema: Schema,
    config: SourceConfig,
    /// The path with its globs expanded, if the driver looked at it.
    expanded_path: Option<Value>,
    has_samples: bool,
    is_sample_archive: bool,
    is_remote: bool,
    /// Whether it is a slice of another source, which is what `config` opens.
    is_view: bool,
    /// Blocks of a table's rows that small reads keep coming back to.
    row_cache: ChunkCache,
}

impl Source {
    /// Wraps a plugin's source directly, without a driver or a registry.
    pub fn new(plugin: impl DataSource + 'static) -> Self {
        Self::configured(Box::new(plugin), SourceConfig::default(), None)
    }

    pub(crate) fn configured(
        plugin: Box<dyn DataSource>,
        config: SourceConfig,
        expanded_path: Option<Value>,
    ) -> Self {
        let from_args = config.args.get("metadata").and_then(Value::as_object).cloned();
        let mut metadata = config.metadata.clone();
        metadata.extend(from_args.unwrap_or_default());
        sourcebook_storage::redact_arguments(&mut metadata);
        let schema = plugin.schema().clone().with_metadata(metadata);
        let has_samples = plugin.samples().is_some();
        let is_sample_archive = plugin.samples().is_some_and(Samples::is_archive);
        let is_remote = plugin.files().iter().any(Object::is_remote)
            || plugin.listed_files().is_some_and(ListedFiles::is_remote);
        let plugin = RwLock::new(Some(plugin.into()));
        Self(Arc::new(Inner {
            plugin,
            schema,
            config,
            expanded_path,
            has_samples,
            is_sample_archive,
            is_remote,
            is_view: false,
            row_cache: ChunkCache::default(),
        }))
    }

    /// A source that shows a part of this one.
    pub(crate) fn with_view(&self, view: Arc<dyn DataSource>) -> Self {
        Self(Arc::new(Inner {
            schema: view.schema().clone(),
            config: self.0.config.clone(),
            expanded_path: None,
            has_samples: view.samples().is_some(),
            is_sample_archive: self.0.is_sample_archive && view.samples().is_some(),
            is_remote: self.0.is_remote,
            is_view: true,
            row_cache: ChunkCache::default(),
            plugin: RwLock::new(Some(view)),
        }))
    }

    /// The container, types, shape, partitions and metadata.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// The number of a table's rows or samples, or the length of an array's first axis. It is `None`
    /// for a table whose length only reading tells, such as a CSV file.
    pub fn len(&self) -> Option<usize> {
        self.schema().num_rows()
    }

    /// Whether [`len`](Self::len) is zero, if it is known.
    pub fn is_empty(&self) -> Option<bool> {
        self.len().map(|len| len == 0)
    }

    /// The configuration that opens this source again, from any working directory.
    pub fn config(&self) -> &SourceConfig {
        &self.0.config
    }

    /// The files that the source reads. For a folder of images, this opens every one.
    ///
    /// # Errors
    ///
    /// [`Closed`](ErrorKind::Closed) after [`close`](Self::close), and the errors of opening a file.
    pub fn files(&self) -> Result<Vec<Object>> {
        self.with_plugin(|plugin| match plugin.listed_files() {
            Some(listed) => {
                parallel::map(listed.locations(), |at| Ok(listed.storage().open(&at)?))
            }
            None => Ok(plugin.files()),
        })
    }

    /// Where the source's [`files`](Self::files) lie. None is opened.
    ///
    /// # Errors
    ///
    /// [`Closed`](ErrorKind::Closed) after [`close`](Self::close).
    pub fn file_locations(&self) -> Result<Vec<Location>> {
        self.with_plugin(|plugin| match plugin.listed_files() {
            Some(listed) => Ok(listed.locations()),
            None => Ok(plugin.files().iter().map(|file| file.location().clone()).collect()),
        })
    }

    /// The files that the source's path names and its condition rules out, so that it does not read them.
    ///
    /// # Errors
    ///
    /// [`Closed`](ErrorKind::Closed) after [`close`](Self::close).
    #[doc(hidden)]
    pub fn skipped_files(&self) -> Result<Vec<Location>> {
        self.with_plugin(|plugin| Ok(plugin.skipped_files()))
    }

    /// Reads everything, on all cores.
    ///
    /// # Errors
    ///
    /// - [`OutOfMemory`](ErrorKind::OutOfMemory) if the result would not fit in memory.
    /// - [`InvalidData`](ErrorKind::InvalidData) if a file is damaged, and
    ///   [`Unsupported`](ErrorKind::Unsupported) if it uses a codec or a type that the driver lacks.
    /// - [`Changed`](ErrorKind::Changed) if a file has changed since the source was opened, and
    ///   [`NotFound`](ErrorKind::NotFound) or [`PermissionDenied`](ErrorKind::PermissionDenied) if it
    ///   can no longer be read.
    /// - [`Io`](ErrorKind::Io) if the disk or the network fails.
    /// - [`Interrupted`](ErrorKind::Interrupted) if the caller asks for a stop, and
    ///   [`Closed`](ErrorKind::Closed) after [`close`](Self::close).
    /// - [`Internal`](ErrorKind::Internal) if a plugin gives data that disagrees with its schema.
    pub fn read(&self) -> Result<Data> {
        self.read_selection(&Selection::all())
    }

    /// Reads one partition, on all cores.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](ErrorKind::OutOfRange) if there is no such partition, and those of
    /// [`read`](Self::read).
    pub fn read_partition(&self, index: usize) -> Result<Data> {
        self.read_selection(&Selection::all().partition(index))
    }

    /// Reads some rows and columns, or a slice, on all cores.
    ///
    /// # Errors
    ///
    /// Those of [`schema_of`](Self::schema_of) and of [`read`](Self::read).
    pub fn read_selection(&self, selection: &Selection) -> Result<Data> {
        self.read_with(|plugin| {
            Plan::new(plugin.schema(), selection)?.read_cached(plugin, &self.0.row_cache)
        })
    }

    /// The schema of what a selection gives, as one partition.
    ///
    /// # Errors
    ///
    /// - [`OutOfRange`](ErrorKind::OutOfRange) if the partition or an index of the slice is past the
    ///   end, or if the slice has too many axes.
    /// - [`UnknownName`](ErrorKind::UnknownName) if there is no such column.
    /// - [`InvalidArgument`](ErrorKind::InvalidArgument) if the slice or the condition is malformed, or
    ///   does not suit this kind of source.
    /// - [`Closed`](ErrorKind::Closed) after [`close`](Self::close).
    pub fn schema_of(&self, selection: &Selection) -> Result<Schema> {
        self.with_plugin(|plugin| Plan::new(plugin.schema(), selection)?.schema())
    }

    /// Whether the rows are labelled samples, as in an image archive.
    pub fn has_samples(&self) -> bool {
        self.0.has_samples
    }

    /// Whether the source is there for its samples, as an image archive or a folder of images is. A table
    /// with a column of images [has samples](Self::has_samples) too, but is a table first.
    pub fn is_sample_archive(&self) -> bool {
        self.0.is_sample_archive
    }

    /// Releases the source's files, for every clone. Reads in progress finish and later ones fail.
    /// Dropping the last clone releases them too.
    pub fn close(&self) {
        let plugin = self.0.plugin.write().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(plugin) = plugin {
            plugin.close();
        }
        self.0.row_cache.clear();
    }

    pub(crate) fn is_view(&self) -> bool {
        self.0.is_view
    }

    pub(crate) fn expanded_path(&self) -> Option<&Value> {
        self.0.expanded_path.as_ref()
    }

    /// Runs `work` on the open plugin, and names the catalog and entry in its error.
    pub(crate) fn with_plugin<T>(
        &self,
        work: impl FnOnce(&dyn DataSource) -> Result<T>,
    ) -> Result<T> {
        let plugin = self.0.plugin.read().unwrap_or_else(PoisonError::into_inner).clone();
        let plugin = plugin.ok_or_else(|| Error::new(ErrorKind::Closed, "the source is closed"));
        plugin
            .and_then(|plugin| parallel::waiting_if(self.0.is_remote, || work(&*plugin)))
            .map_err(|error| self.locate(error))
    }

    /// As [`with_plugin`](Self::with_plugin), for a read whose time is reported.
    pub(crate) fn read_with<T>(
        &self,
        work: impl FnOnce(&dyn DataSource) -> Result<T>,
    ) -> Result<T> {
        trace::timed("read", self.config().place_or_path(), || self.with_plugin(work))
    }

    /// Adds the catalog and entry to an error, or else the path.
    #[doc(hidden)]
    pub fn locate(&self, error: Error) -> Error {
        self.config().locate(error).at(self.config().place_or_path())
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut source = f.debug_struct("Source");
        source.field("driver", &self.config().driver).field("schema", self.schema());
        source.finish_non_exhaustive()
    }
}
