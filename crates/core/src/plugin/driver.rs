use sourcebook_storage::{Location, Storage};

use super::{Args, DataSource};
use crate::dataset::Dataset;
use crate::{Catalog, Entry, Error, Mapping, Parameter, Registry, Result, SourceConfig};

/// What was found at a path, which only opening it could tell.
#[derive(Debug)]
pub enum Opened<S, D> {
    /// One source.
    Source(S),
    /// A labelled dataset.
    Dataset(D),
}

/// What [`Driver::open_dataset`] has found.
pub type OpenedByDriver = Opened<Box<dyn DataSource>, Box<dyn CatalogProvider>>;

/// Opens sources of one format.
///
/// Only [`name`](Self::name) and [`open`](Self::open) are required. For an entry of a catalog, Sourcebook
/// first checks the names against [`arguments`](Self::arguments) and follows any
/// [`redirect`](Self::redirect). If no driver is named, it asks each whether it
/// [`recognizes`](Self::recognizes) the first file, starting with the one that was added last. It then
/// calls [`open`](Self::open) or [`open_catalog`](Self::open_catalog).
///
/// ```
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
/// use sourcebook::plugin::storage::Object;
/// use sourcebook::plugin::{Args, DataSource, Driver, Partitioning};
/// use sourcebook::{Array, DType, Data, Result, Schema, SourceConfig};
///
/// /// Opens any file as an array of its bytes.
/// struct BytesDriver;
///
/// impl Driver for BytesDriver {
///     fn name(&self) -> &str {
///         "bytes"
///     }
///
///     fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
///         let file = args.storage().open(args.location()?)?;
///         let len = file.size() as usize;
///         let schema = Schema::array(DType::UInt8, vec![len], Partitioning::parts([len]))?;
///         Ok(Box::new(Bytes { schema, file }))
///     }
/// }
///
/// struct Bytes {
///     schema: Schema,
///     file: Object,
/// }
///
/// impl DataSource for Bytes {
///     fn schema(&self) -> &Schema {
///         &self.schema
///     }
///
///     fn read_partition(&self, _index: usize) -> Result<Data> {
///         Ok(Array::try_from(self.file.read_range(0..self.file.size())?)?.into())
///     }
/// }
///
/// let registry = sourcebook::registry().with(BytesDriver);
/// let source = registry.open(&SourceConfig::path("catalogs/demo.yaml").driver("bytes"))?;
/// assert!(source.read()?.into_array()?.as_bytes().starts_with(b"description:"));
/// # Ok::<(), sourcebook::Error>(())
/// ```
pub trait Driver: Send + Sync {
    /// The name that catalogs use.
    fn name(&self) -> &str;

    /// Discovers a source's schema and partitions, reading as little as it can.
    ///
    /// # Errors
    ///
    /// Those that [`Registry::open`] lists. The registry adds the catalog and the entry.
    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>>;

    /// One line for `sourcebook drivers`. The default is empty.
    fn description(&self) -> &str {
        ""
    }

    /// Other names for the driver, such as Intake's class paths. The default is none.
    fn aliases(&self) -> &[&str] {
        &[]
    }

    /// The names of the driver's own arguments, if it tells them; see [`field_names`](super::field_names).
    /// A catalog can then refuse a mistyped one without opening the source, and a table gets the
    /// arguments `columns` and `where` without any work of the driver's. The default is `None`.
    fn arguments(&self) -> Option<Vec<&str>> {
        None
    }

    /// Whether a file or folder looks like this format, for sources that name no driver. The default
    /// recognises nothing.
    fn recognizes(&self, _probe: &Probe<'_>) -> bool {
        false
    }

    /// Whether the format's data sets are folders, as Zarr's are. A folder that the driver recognises is
    /// then its own catalog, and not a folder of catalogs. The default is `false`.
    fn is_folder_format(&self) -> bool {
        false
    }

    /// Lists the sources in a file that holds several.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open). The default is [`InvalidArgument`](crate::ErrorKind::InvalidArgument),
    /// for a format that holds one source.
    fn open_catalog(&self, args: &Args, _registry: &Registry) -> Result<Box<dyn CatalogProvider>> {
        let cause = format!("a source of the {} driver is not a catalog", self.name());
        Err(Error::invalid_argument(cause).in_file(&args.locations()?[0]))
    }

    /// Whether the [catalog](Self::open_catalog) of one file depends on nothing but that file's content and
    /// the arguments. A nested one is then listed again only when its file has changed. The default is
    /// `false`.
    #[doc(hidden)]
    fn lists_one_file(&self) -> bool {
        false
    }

    /// For a driver of labelled datasets: the [catalog](Self::open_catalog), or the [source](Self::open) if
    /// the path turns out to be one array. It is `None`, the default, if the arguments name an array.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    fn open_dataset(&self, _args: &Args) -> Result<Option<OpenedByDriver>> {
        Ok(None)
    }

    /// For a driver that stands for another entry, as `alias` does: that entry's configuration.
    /// `given` holds what the caller set. The default is `None`.
    ///
    /// # Errors
    ///
    /// Those of [`Catalog::configure`] for the other entry.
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
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if a parameter is wrong, or whatever else
    /// keeps the entry from being rendered.
    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig>;

    /// Opens the entry at a position from what the catalog has already read, if that is faster. The source
    /// must be the one that its configuration would open. With `None`, the default, the driver opens it.
    ///
    /// # Errors
    ///
    /// As [`Driver::open`].
    fn open(&self, _index: usize) -> Result<Option<Box<dyn DataSource>>> {
        Ok(None)
    }

    /// The catalog that its configuration would open with `args` added, if what this one has read is
    /// enough for that. With `None`, the default, the driver opens it.
    ///
    /// # Errors
    ///
    /// As [`Driver::open_catalog`].
    fn with_args(&self, _args: &Mapping) -> Result<Option<Box<dyn CatalogProvider>>> {
        Ok(None)
    }

    /// As [`DataSource::args_for_whole`], for the [snapshot](Catalog::snapshot) of a dataset.
    fn args_for_whole(&self) -> Mapping {
        Mapping::new()
    }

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

    /// The floats in that metadata which JSON cannot hold, as in
    /// [`Schema::non_finite`](crate::Schema::non_finite). The default is none.
    fn non_finite(&self) -> &[String] {
        &[]
    }

    /// The dimensions and variables, if the entries are the arrays of a labelled dataset. The default is
    /// `None`.
    fn dataset(&self) -> Option<&Dataset> {
        None
    }
}
