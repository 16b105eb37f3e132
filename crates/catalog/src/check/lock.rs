//! The lock file: each entry's files, their sizes and SHA-256, and its schema.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sourcebook_core::dataset::Dataset;
use sourcebook_core::plugin::storage::{Kind, Location, Object, Storage};
use sourcebook_core::plugin::{NewFile, parallel};
use sourcebook_core::{Catalog, Error, ErrorKind, Mapping, Result, Source, SourceConfig};

const VERSION: u64 = 1;
const HASH_STEP: u64 = 1 << 20;
/// A remote file is read in steps that are large enough to keep several requests in flight.
const REMOTE_HASH_STEP: u64 = 16 << 20;
/// How many drifted files an entry's message names.
const MAX_FILES_IN_MESSAGE: usize = 20;

pub(super) type Entries = BTreeMap<String, LockedEntry>;

/// What every version of the lock file has.
#[derive(Deserialize)]
struct Versioned {
    #[serde(default)]
    version: Value,
}

#[derive(Deserialize, Serialize)]
struct LockDocument {
    version: u64,
    entries: Entries,
}

#[derive(Deserialize, Serialize)]
pub(super) struct LockedEntry {
    driver: String,
    schema: serde_json::Map<String, Value>,
    files: Vec<LockedFile>,
}

#[derive(Clone, Deserialize, Serialize)]
struct LockedFile {
    /// Relative to the lock file's folder, if the file lies within that folder.
    path: String,
    size: u64,
    sha256: String,
}

pub(super) struct LockFile {
    pub(super) location: Location,
    storage: Storage,
    /// The files that have been hashed already, since several entries often share a file.
    hashed: Mutex<HashMap<Location, LockedFile>>,
}

impl LockFile {
    /// `catalog.yaml.lock` beside a file, and `sourcebook.lock` in a folder or beside a glob.
    pub(super) fn beside(catalog: &Catalog) -> Result<Self> {
        let args = catalog.registry().args(catalog.config())?;
        let named = catalog.config().args.get("path").or(catalog.config().args.get("urlpath"));
        let Some((text, is_list)) =
            named.and_then(|path| Some((path.as_str().or(path[0].as_str())?, path.is_array())))
        else {
            return Err(Error::unsupported(
                "this catalog lies in no folder that could hold its lock file",
            ));
        };
        let named = Location::parse(text)?.outermost().uncached();
        let storage = args.storage().clone();
        let has_kind = |location: &Location, kind| {
            storage.kind(location).is_ok_and(|found| found == Some(kind))
        };
        let location = match named.parent() {
            Some(folder) if !is_list && has_kind(&named, Kind::File) => {
                folder.join(&format!("{}.lock", named.name()))
            }
            _ => {
                let mut folders = std::iter::successors(Some(named.clone()), Location::parent);
                folders
                    .find(|folder| has_kind(folder, Kind::Folder))
                    .unwrap_or(named)
                    .join("sourcebook.lock")
            }
        };
        Ok(Self { location, storage, hashed: Mutex::default() })
    }

    /// The local path to write the lock file to.
    pub(super) fn path(&self) -> Result<&std::path::Path> {
        let cause =
            "a lock file is written only beside a local catalog; lock a copy, and upload both";
        self.location.as_path().ok_or_else(|| Error::unsupported(cause).in_file(&self.location))
    }

    pub(super) fn read(&self) -> Result<Entries> {
        let read = || -> Result<Entries> {
            let bytes =
                self.storage.open(&self.location).and_then(|file| file.read_start(u64::MAX));
            let bytes = bytes.map_err(|error| match Error::from(error) {
                missing if missing.kind() == ErrorKind::NotFound => Error::new(
                    ErrorKind::NotFound,
                    "there is no lock file; write one with `check --lock`",
                ),
                other => other,
            })?;
            let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes);
            let Versioned { version } =
                serde_json::from_slice(json).map_err(Error::invalid_data)?;
            if version != VERSION {
                return Err(Error::unsupported(format!(
                    "the lock file is of version {version}, and this Sourcebook reads {VERSION}"
                )));
            }
            Ok(serde_json::from_slice::<LockDocument>(json).map_err(Error::invalid_data)?.entries)
        };
        read().map_err(|error| error.in_file(&self.location))
    }

    pub(super) fn write(&self, entries: Entries) -> Result<()> {
        let write = || -> Result<()> {
            let text = serde_json::to_string_pretty(&LockDocument { version: VERSION, entries })
                .map_err(Error::invalid_data)?;
            let file = NewFile::create(self.path()?)?;
            file.file().write_all((text + "\n").as_bytes())?;
            file.commit()
        };
        write().map_err(|error| error.in_file(&self.location))
    }

    pub(super) fn pin(&self, source: &Source) -> Result<LockedEntry> {
        // Partitions and metadata are left out, since they may change while the data stays the same.
        let all = source.schema().to_json();
        let is_pinned = |key: &str| matches!(key, "container" | "dtype" | "shape" | "columns");
        let pinned = all.as_object().into_iter().flatten().filter(|(key, _)| is_pinned(key));
        let schema = pinned.map(|(key, value)| (key.clone(), value.clone())).collect();
        self.entry(source.config(), schema, &source.files()?)
    }

    /// Pins each variable's type and dimensions, and the files that describe them. The chunks of a Zarr
    /// store are not among those, since there may be millions.
    pub(super) fn pin_dataset(
        &self,
        config: &SourceConfig,
        dataset: &Dataset,
    ) -> Result<LockedEntry> {
        let mut schema = Mapping::from_iter([("container".to_owned(), "dataset".into())]);
        for variable in &dataset.variables {
            let dtype = variable.dtype.as_ref().map(|dtype| dtype.to_json());
            let form = json!({"dtype": dtype, "dims": variable.dims, "shape": variable.shape});
            schema.insert(format!("variable '{}'", variable.name), form);
        }
        self.entry(config, schema, &dataset.files)
    }

    fn entry(
        &self,
        config: &SourceConfig,
        schema: Mapping,
        files: &[Object],
    ) -> Result<LockedEntry> {
        let files = parallel::map(files, |file| self.pin_file(file.whole_file()))?;
        Ok(LockedEntry { driver: config.driver.clone().unwrap_or_default(), schema, files })
    }

    /// Hashes the whole file, even if the source reads only one member of it.
    fn pin_file(&self, file: &Object) -> Result<LockedFile> {
        let location = &file.location().stable();
        let hashed = || self.hashed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = hashed().get(location) {
            return Ok(known.clone());
        }
        let pinned =
            LockedFile { path: self.name_of(location), size: file.size(), sha256: sha256(file)? };
        hashed().insert(location.clone(), pinned.clone());
        Ok(pinned)
    }

    /// A file's name in the lock file. It is relative to the lock file's folder where possible, and holds
    /// no secrets, which may change while the file does not.
    fn name_of(&self, location: &Location) -> String {
        let file = location.outermost();
        let folder = self.location.anonymous().parent();
        let whole = location.to_string();
        let outermost = file.to_string();
        match folder.and_then(|folder| Some(file.unescape(&file.below(&folder)?).into_owned())) {
            Some(path) => format!("{}{path}", whole.strip_suffix(&outermost).unwrap_or_default()),
            None => whole,
        }
    }
}

fn sha256(file: &Object) -> Result<String> {
    let most = if file.is_remote() { REMOTE_HASH_STEP } else { HASH_STEP };
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; file.size().min(most) as usize];
    for start in (0..file.size()).step_by(most as usize) {
        let step = &mut buffer[..(file.size() - start).min(most) as usize];
        file.read_at(start, step)?;
        hasher.update(step);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

impl LockedEntry {
    /// Describes how `now` differs from this locked entry, if it does.
    pub(super) fn drift(&self, now: &Self) -> Option<String> {
        let by_path = |pinned: &Self| -> HashMap<String, LockedFile> {
            pinned.files.iter().map(|file| (file.path.clone(), file.clone())).collect()
        };
        let locked_files = by_path(self);
        let current_files = by_path(now);
        let changed = now.files.iter().filter_map(|file| match locked_files.get(&file.path) {
            None => Some(format!("{} is new", file.path)),
            Some(locked) if locked.size != file.size => Some(format!(
                "{} changed in size from {} to {} bytes",
                file.path, locked.size, file.size
            )),
            Some(locked) if locked.sha256 != file.sha256 => {
                Some(format!("{} changed in content (SHA-256)", file.path))
            }
            Some(_) => None,
        });
        let gone = self
            .files
            .iter()
            .filter(|file| !current_files.contains_key(&file.path))
            .map(|file| format!("{} is gone", file.path));
        let mut drifts = Vec::from_iter(changed.chain(gone));
        if drifts.len() > MAX_FILES_IN_MESSAGE {
            let more = drifts.split_off(MAX_FILES_IN_MESSAGE).len();
            drifts.push(format!("{more} more files differ"));
        }
        if drifts.is_empty()
            && !self.files.iter().map(|file| &file.path).eq(now.files.iter().map(|file| &file.path))
        {
            drifts.push("the order of its files changed".into());
        }
        if self.driver != now.driver {
            drifts.push(format!("the driver changed from {} to {}", self.driver, now.driver));
        }
        for (key, locked) in &self.schema {
            let now = now.schema.get(key).unwrap_or(&Value::Null);
            drifts.extend(
                (locked != now).then(|| format!("the {key} changed from {locked} to {now}")),
            );
        }
        (!drifts.is_empty()).then(|| drifts.join("; "))
    }
}
