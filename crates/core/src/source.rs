use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use serde_json::Value;
use sourcebook_storage::Object;

use crate::plugin::{ChunkCache, DataSource, Samples, parallel};
use crate::read::Plan;
use crate::{
    Blocks, Data, Error, ErrorKind, Mapping, Result, Schema, Selection, Snapshot, SourceConfig,
    trace,
};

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
    is_remote: bool,
    /// Whether it is a slice of another source, which is what `config` opens.
    is_view: bool,
    /// Blocks of a table's rows that small reads keep coming back to.
    row_cache: ChunkCache,
}

/// One labelled sample, such as an encoded image.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let shapes = catalog.open("shapes")?;
/// let sample = shapes.sample(0)?;
/// assert_eq!(shapes.classes()?[sample.label as usize], "circle");
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// The bytes as they are stored.
    pub bytes: Vec<u8>,
    /// The position of its class in [`Source::classes`].
    pub label: i64,
}

impl Sample {
    /// A sample of these bytes and this label.
    pub fn new(bytes: Vec<u8>, label: i64) -> Self {
        Self { bytes, label }
    }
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
        let is_remote = plugin.files().iter().any(Object::is_remote);
        let plugin = RwLock::new(Some(plugin.into()));
        Self(Arc::new(Inner {
            plugin,
            schema,
            config,
            expanded_path,
            has_samples,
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

    /// The source as parts that other processes can open. Their partitions, one part after another,
    /// are the source's own. Where the driver can, each part is one file.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if this source is a [slice](Self::sliced) of another, and
    /// [`Closed`](ErrorKind::Closed) after [`close`](Self::close).
    pub fn snapshots(&self) -> Result<Vec<Snapshot>> {
        self.snapshots_with(|plugin| plugin.args_by_file())
    }

    /// The whole source as one part that other processes can open.
    ///
    /// # Errors
    ///
    /// Those of [`snapshots`](Self::snapshots).
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.snapshots_with(|_| None)?.pop().ok_or_else(|| Error::internal("there is no snapshot"))
    }

    fn snapshots_with(
        &self,
        args_by_file: fn(&dyn DataSource) -> Option<Vec<Mapping>>,
    ) -> Result<Vec<Snapshot>> {
        self.with_plugin(|plugin| {
            if self.0.is_view {
                return Err(Error::unsupported(
                    "a sliced source cannot be sent to another process",
                ));
            }
            let path = self.0.expanded_path.clone();
            Ok(Snapshot::of(plugin, args_by_file(plugin), self.config(), path))
        })
    }

    /// The files that the source reads.
    ///
    /// # Errors
    ///
    /// [`Closed`](ErrorKind::Closed) after [`close`](Self::close).
    pub fn files(&self) -> Result<Vec<Object>> {
        self.with_plugin(|plugin| Ok(plugin.files()))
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

    /// Streams the partitions in order. Small ones are read together, 16 MiB at a time.
    pub fn partitions(&self) -> Blocks {
        Blocks::partitions(self.clone())
    }

    /// Streams a selection in blocks of about 16 MiB, or 64 MiB of remote data, however large its
    /// partitions are.
    ///
    /// An array's blocks have all its axes and follow each other in C order. They hold whole rows,
    /// unless one row is larger than a block. Where chunks are taller than a block, the stream holds up
    /// to 320 MiB of rows that it has read ahead.
    ///
    /// # Errors
    ///
    /// Those of [`schema_of`](Self::schema_of). The iterator gives those of [`read`](Self::read).
    pub fn stream(&self, selection: &Selection) -> Result<Blocks> {
        let plan = self.with_plugin(|plugin| Plan::new(plugin.schema(), selection))?;
        Ok(Blocks::of_plan(self.clone(), plan))
    }

    /// As [`Source::stream`], but a block always holds whole rows, however large one is.
    ///
    /// # Errors
    ///
    /// Those of [`stream`](Self::stream).
    pub fn stream_rows(&self, selection: &Selection) -> Result<Blocks> {
        let plan = self.with_plugin(|plugin| Plan::new(plugin.schema(), selection))?;
        Ok(Blocks::of_plan(self.clone(), plan.in_whole_rows()))
    }

    /// Whether the rows are labelled samples, as in an image archive.
    pub fn has_samples(&self) -> bool {
        self.0.has_samples
    }

    /// Reads the sample in one row of an image archive.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](ErrorKind::OutOfRange) if there is no such sample, and those of
    /// [`classes`](Self::classes) and of [`read`](Self::read).
    pub fn sample(&self, index: usize) -> Result<Sample> {
        self.with_samples(|samples| self.require_sample(index).and_then(|()| samples.sample(index)))
    }

    /// An image archive's class names, in the order of their labels.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if the source has no labelled samples, and
    /// [`Closed`](ErrorKind::Closed) after [`close`](Self::close).
    pub fn classes(&self) -> Result<Vec<String>> {
        self.with_samples(|samples| Ok(samples.classes().to_vec()))
    }

    /// The label of every sample in an image archive. No image is read.
    ///
    /// # Errors
    ///
    /// Those of [`classes`](Self::classes).
    pub fn labels(&self) -> Result<Vec<i64>> {
        self.with_samples(|samples| Ok(samples.labels()))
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
    pub(crate) fn locate(&self, error: Error) -> Error {
        self.config().locate(error).at(self.config().place_or_path())
    }

    pub(crate) fn with_samples<T>(
        &self,
        work: impl FnOnce(&dyn Samples) -> Result<T>,
    ) -> Result<T> {
        let none = || Error::unsupported("this source has no labelled samples");
        self.with_plugin(|plugin| work(plugin.samples().ok_or_else(none)?))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut source = f.debug_struct("Source");
        source.field("driver", &self.config().driver).field("schema", self.schema());
        source.finish_non_exhaustive()
    }
}
