//! A store's keys: the files below a folder, or within a zip archive.

use serde_json::Value;
use sourcebook_core::plugin::storage::{Kind, Location, Object, Storage};
use sourcebook_core::plugin::{Probe, parallel};
use sourcebook_core::{Error, ErrorKind, Result};

use crate::json;

pub(crate) const NODE_3: &str = "zarr.json";
pub(crate) const ARRAY_2: &str = ".zarray";
pub(crate) const GROUP_2: &str = ".zgroup";
pub(crate) const ATTRIBUTES_2: &str = ".zattrs";
pub(crate) const CONSOLIDATED_2: &str = ".zmetadata";
/// A folder that holds one of these is a store.
pub(crate) const MARKERS: [&str; 4] = [NODE_3, GROUP_2, ARRAY_2, CONSOLIDATED_2];

const MAX_DOCUMENT_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) storage: Storage,
    pub(crate) root: Location,
}

/// A file of metadata.
pub(crate) struct Document {
    pub(crate) value: Value,
    pub(crate) file: Object,
}

impl Store {
    /// The store that is a folder, lies in a zip archive, or has this file of metadata at its top. A
    /// server is not asked what the location is, so there an archive must be named as one.
    pub(crate) fn at(storage: &Storage, location: &Location) -> Result<Self> {
        let mut store = Self { storage: storage.clone(), root: location.clone() };
        if MARKERS.contains(&&*location.name()) {
            store.root = location.parent().unwrap_or(store.root);
        } else if (!location.is_remote() || location.has_extension("zip"))
            && storage.kind(location)? == Some(Kind::File)
        {
            store.root = storage.inside(location)?;
            // Zipping a folder puts the folder itself into the archive.
            let mut folders = storage.folders_in(&store.root)?;
            folders.retain(|folder| folder.name() != "__MACOSX");
            if let [only] = &folders[..]
                && store.markers().is_empty()
            {
                store.root = only.clone();
            }
        }
        Ok(store)
    }

    pub(crate) fn location(&self, key: &str) -> Location {
        if key.is_empty() { self.root.clone() } else { self.root.child(key) }
    }

    /// Reads the document `name` of the node at `path`, if it has one.
    pub(crate) fn document(&self, path: &str, name: &str) -> Result<Option<Document>> {
        let location = self.location(&join(path, name));
        let file = match self.storage.open(&location) {
            Err(error) if error.is_missing(&location) => return Ok(None),
            file => file?,
        };
        if file.size() > MAX_DOCUMENT_BYTES {
            let cause = format!("metadata may have up to {} MiB", MAX_DOCUMENT_BYTES >> 20);
            return Err(Error::new(ErrorKind::TooLarge, cause).in_file(location));
        }
        match json::parse(&file.read_start(file.size())?).map_err(|error| error.in_file(&file))? {
            value @ Value::Object(_) => Ok(Some(Document { value, file })),
            _ => Err(Error::invalid_data("it is not a JSON object").in_file(location)),
        }
    }

    /// Reads several documents of one node, in one round trip. Each has its own outcome.
    pub(crate) fn documents(
        &self,
        path: &str,
        names: &[&str],
    ) -> Result<Vec<Result<Option<Document>>>> {
        self.each(names, |name| self.document(path, name))
    }

    /// The names of the folders directly below a node.
    pub(crate) fn folders(&self, path: &str) -> Result<Vec<String>> {
        let folder = self.location(path);
        let name = |child: &Location| child.unescape(&child.name()).into_owned();
        match self.storage.folders_and_links_in(&folder).map_err(Error::from) {
            Ok(children) => Ok(children.iter().map(name).collect()),
            // An index page that hides the metadata shows nothing of an empty group.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error)
                if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) =>
            {
                let cause = "this group cannot be listed, and no consolidated metadata is in use; run \
                             `zarr.consolidate_metadata` on the store, or set `key` to one array";
                Err(Error::new(error.kind(), cause).with_source(error).in_file(folder))
            }
            Err(error) => Err(error),
        }
    }

    fn markers(&self) -> Vec<&'static str> {
        let exists = |name: &&str| self.storage.open(&self.location(name)).is_ok();
        let found = self.each(&MARKERS, exists).unwrap_or_default();
        MARKERS.into_iter().zip(found).filter_map(|(name, found)| found.then_some(name)).collect()
    }

    /// Does a little work for each item. Only a server makes that worth a thread for each.
    fn each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Result<Vec<R>> {
        match self.root.is_remote() {
            true => parallel::map_io(true, items, |item| Ok(work(item))),
            false => Ok(items.iter().map(work).collect()),
        }
    }

    /// Whether a folder or a file is a store, and nothing that another driver reads.
    pub(crate) fn is_recognized(probe: &Probe<'_>) -> bool {
        let name = probe.location.name().to_lowercase();
        let is_candidate = match probe.start {
            Some(_) if MARKERS.contains(&&*name) || name.ends_with(".zarr.zip") => return true,
            Some(start) => {
                let is_table = name.ends_with(".csv.zip") || name.ends_with(".tsv.zip");
                start.starts_with(b"PK") && name.ends_with(".zip") && !is_table
            }
            None => true,
        };
        let Some(Ok(store)) = is_candidate.then(|| Self::at(probe.storage, probe.location)) else {
            return false;
        };
        match &store.markers()[..] {
            [] => false,
            _ if probe.start.is_some() => true,
            // Listing an array's folder would list its chunks.
            markers => store.is_array(markers) || !store.holds_other_data(probe.as_catalog),
        }
    }

    fn is_array(&self, markers: &[&str]) -> bool {
        let is_array = |node: Document| node.value["node_type"] == "array";
        markers.contains(&ARRAY_2)
            || self.document("", NODE_3).is_ok_and(|node| node.is_some_and(is_array))
    }

    /// Whether the folder is also one of catalogs, or of tar files.
    fn holds_other_data(&self, as_catalog: bool) -> bool {
        let endings: &[&str] =
            if as_catalog { &[".yaml", ".yml"] } else { &[".tar", ".tar.gz", ".tgz", ".parquet"] };
        let is_other =
            |file: &Location| endings.iter().any(|it| file.name().to_lowercase().ends_with(it));
        self.storage.files_in(&self.root).is_ok_and(|files| files.iter().any(is_other))
    }
}

/// The key of `name` below the node at `path`.
pub(crate) fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") }
}

/// A path's parent and its last name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Fails unless a path stays within its store.
pub(crate) fn require_plain(path: &str) -> Result<()> {
    if path.split('/').any(|name| matches!(name, "" | "." | "..")) {
        return Err(Error::invalid_data(format!("'{path}' is not the path of a node")));
    }
    Ok(())
}
