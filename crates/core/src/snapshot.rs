//! Partitions that another process can read, exactly as they were when the source was opened.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sourcebook_storage::{Location, Object};

use crate::plugin::{DataSource, parallel};
use crate::{Catalog, Error, ErrorKind, Mapping, Registry, Result, Source, SourceConfig};

/// Some consecutive partitions of a source, pinned to the files and versions that it had when it was
/// opened. It serializes, so that a scheduler can send it to a worker; the form is not for storing,
/// and holds any secret that the configuration does.
///
/// A new file that matches the source's glob shifts nothing, and a file that has changed is an error.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let snapshots = catalog.open("scans")?.snapshots()?;
/// let sent = serde_json::to_string(&snapshots[0]).unwrap();
///
/// // A worker opens its part, and fails if the file has changed meanwhile.
/// let received: sourcebook::Snapshot = serde_json::from_str(&sent).unwrap();
/// let part = received.open(&sourcebook::registry())?;
/// assert_eq!(part.schema().num_partitions(), 3);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    config: SourceConfig,
    /// Each file's location and version.
    files: Vec<(String, String)>,
    partitions: usize,
}

impl Source {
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
            if self.is_view() {
                return Err(Error::unsupported(
                    "a sliced source cannot be sent to another process",
                ));
            }
            let path = self.expanded_path().cloned();
            Ok(Snapshot::of(plugin, args_by_file(plugin), self.config(), path))
        })
    }
}

impl Catalog {
    /// A labelled dataset as other processes can [open](Snapshot::open_catalog) it. It pins the
    /// [files that describe it](crate::dataset::Dataset::files).
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if this catalog is not a [dataset](Self::dataset).
    pub fn snapshot(&self) -> Result<Snapshot> {
        let dataset = self
            .dataset()
            .ok_or_else(|| Error::unsupported("only a dataset or a source has a snapshot"))?;
        let files = dataset.files.iter().map(pin).collect();
        Ok(Snapshot { config: self.expanded_config(), files, partitions: 0 })
    }
}

fn pin(file: &Object) -> (String, String) {
    (file.location().to_full_text(), file.version().to_owned())
}

impl Snapshot {
    /// `path` names what the source's own path did, with its globs expanded. With `args_by_file` there
    /// is a snapshot for each file, and otherwise one of the whole.
    fn of(
        plugin: &dyn DataSource,
        args_by_file: Option<Vec<Mapping>>,
        config: &SourceConfig,
        path: Option<Value>,
    ) -> Vec<Self> {
        let files = plugin.files();
        let schema = plugin.schema();
        let mut config = SourceConfig { metadata: Default::default(), ..config.clone() };
        // The expanded path has what they led to.
        config.cache.retain(|_| path.is_none());
        // Set first, so that a long list of files is not cloned for each one of them.
        config = path.iter().fold(config, |config, _| config.arg("path", Value::Null));
        if let Some(listed) = plugin.listed_files() {
            config = config.with_args(&listed.pinning_args());
        }
        let counts = schema.partitions_per_part();
        match args_by_file.filter(|all| all.len() == files.len() && all.len() == counts.len()) {
            Some(all) => {
                let alone = |((file, args), partitions): ((&Object, _), _)| {
                    let config =
                        config.clone().arg("path", file.location().to_full_text()).with_args(args);
                    Self { config, files: vec![pin(file)], partitions }
                };
                files.iter().zip(&all).zip(counts).map(alone).collect()
            }
            None => {
                let config = path.into_iter().fold(config, |config, path| config.arg("path", path));
                vec![Self {
                    config: config.with_args(&plugin.args_for_whole()),
                    files: files.iter().map(pin).collect(),
                    partitions: schema.num_partitions(),
                }]
            }
        }
    }

    /// How many of the source's partitions it holds.
    pub fn num_partitions(&self) -> usize {
        self.partitions
    }

    /// Opens a source of just these partitions.
    ///
    /// # Errors
    ///
    /// Those of [`verify`](Self::verify) and of [`Registry::open`].
    pub fn open(&self, registry: &Registry) -> Result<Source> {
        let opened = registry.open(&self.config);
        // Afterwards, so that no change slips in between; and a change is the better explanation.
        self.verify(registry)?;
        let source = opened?;
        if source.schema().num_partitions() != self.partitions {
            let cause = "the source's partitions have changed since it was opened";
            return Err(self.config.locate(Error::new(ErrorKind::Changed, cause)));
        }
        Ok(source)
    }

    /// Opens the dataset that [`Catalog::snapshot`] pinned.
    ///
    /// # Errors
    ///
    /// Those of [`verify`](Self::verify) and of [`Registry::open_catalog`].
    pub fn open_catalog(&self, registry: &Registry) -> Result<Catalog> {
        let opened = registry.open_catalog(&self.config);
        self.verify(registry)?;
        opened
    }

    /// Fails unless every file still is the version that was pinned.
    ///
    /// # Errors
    ///
    /// [`Changed`](ErrorKind::Changed) if a file has changed, and the errors of reaching it.
    pub fn verify(&self, registry: &Registry) -> Result<()> {
        let args = registry.args(&self.config)?;
        let check = |(location, version): &(String, String)| -> Result<()> {
            if args.storage().has_version(&Location::parse(location)?, version)? {
                return Ok(());
            }
            let cause = "the file has changed since the source was opened; open it again";
            Err(Error::new(ErrorKind::Changed, cause).in_file(location))
        };
        let is_remote = self.files.iter().any(|(location, _)| location.contains("://"));
        let checked = parallel::map_io(is_remote, &self.files, check);
        checked.map(drop).map_err(|error| self.config.locate(error))
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Snapshot({:?}, {} partitions)", self.config, self.partitions)
    }
}
