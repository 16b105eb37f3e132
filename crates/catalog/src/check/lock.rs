//! The lock file: each entry's files, their sizes and SHA-256, and its schema.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use sourcebook_core::plugin::storage::{Location, Object, Storage};
use sourcebook_core::plugin::{NewFile, parallel};
use sourcebook_core::{Catalog, Error, ErrorKind, Result, Source};

const VERSION: u64 = 1;
const HASH_STEP: u64 = 1 << 20;
/// How many drifted files an entry's message names.
const MAX_NAMED: usize = 20;

type Entries = BTreeMap<String, Pinned>;

#[derive(Deserialize, Serialize)]
struct Content {
    version: u64,
    entries: Entries,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Pinned {
    driver: String,
    schema: serde_json::Map<String, Value>,
    files: Vec<PinnedFile>,
}

#[derive(Clone, Deserialize, Serialize)]
struct PinnedFile {
    /// From the lock file's folder, if it lies within that.
    path: String,
    size: u64,
    sha256: String,
}

pub(super) struct LockFile {
    pub(super) path: PathBuf,
    /// Several entries often share a file.
    hashed: Mutex<HashMap<Location, PinnedFile>>,
}

impl LockFile {
    /// `catalog.yaml.lock` beside a file, and `sourcebook.lock` in a folder or beside a glob.
    pub(super) fn beside(catalog: &Catalog) -> Result<Self> {
        let named = catalog.config().args.get("path").or(catalog.config().args.get("urlpath"));
        let named = named.and_then(|path| {
            path.as_str().or(path[0].as_str()).map(|text| (Path::new(text), path.is_array()))
        });
        let path = match named {
            Some((file, false)) if file.is_file() => {
                PathBuf::from(format!("{}.lock", file.display()))
            }
            Some((path, _)) => path
                .ancestors()
                .find(|folder| folder.is_dir())
                .unwrap_or(path)
                .join("sourcebook.lock"),
            None => {
                return Err(Error::unsupported(
                    "this catalog lies in no folder that could hold its lock file",
                ));
            }
        };
        Ok(Self { path, hashed: Mutex::default() })
    }

    pub(super) fn read(&self) -> Result<Entries> {
        let read = || -> Result<Entries> {
            let bytes = std::fs::read(&self.path).map_err(|error| match Error::from(error) {
                missing if missing.kind() == ErrorKind::NotFound => Error::new(
                    ErrorKind::NotFound,
                    "there is no lock file; write one with `check --lock`",
                ),
                other => other,
            })?;
            let json: Value =
                serde_json::from_slice(bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes))
                    .map_err(Error::invalid_data)?;
            if json["version"] != VERSION {
                return Err(Error::unsupported(format!(
                    "the lock file is of version {}, and this Sourcebook reads {VERSION}",
                    json["version"]
                )));
            }
            Ok(Content::deserialize(json).map_err(Error::invalid_data)?.entries)
        };
        read().map_err(|error| error.at(self.path.display()))
    }

    pub(super) fn write(&self, entries: Entries) -> Result<()> {
        let write = || -> Result<()> {
            let text = serde_json::to_string_pretty(&Content { version: VERSION, entries })
                .map_err(Error::invalid_data)?;
            let file = NewFile::create(&self.path)?;
            file.file().write_all((text + "\n").as_bytes())?;
            file.commit()
        };
        write().map_err(|error| error.at(self.path.display()))
    }

    pub(super) fn pin(&self, source: &Source) -> Result<Pinned> {
        // Partitions and metadata may change with a release or a comment, and the data stay the same.
        let mut schema = source.schema().to_json().as_object().cloned().unwrap_or_default();
        schema.retain(|key, _| matches!(key.as_str(), "container" | "dtype" | "shape" | "columns"));
        let files = parallel::map(source.files()?, |file| self.pin_file(file.location()))?;
        Ok(Pinned { driver: source.config().driver.clone().unwrap_or_default(), schema, files })
    }

    /// The whole file, also where the source reads one member of it.
    fn pin_file(&self, location: &Location) -> Result<PinnedFile> {
        let hashed = || self.hashed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = hashed().get(location) {
            return Ok(known.clone());
        }
        let file = Storage::default().open(location)?;
        let within = location
            .as_path()
            .zip(self.path.parent())
            .and_then(|(path, folder)| path.strip_prefix(folder).ok());
        let path = within.map_or_else(|| location.to_string(), |path| path.display().to_string());
        let pinned = PinnedFile { path, size: file.size(), sha256: sha256(&file)? };
        hashed().insert(location.clone(), pinned.clone());
        Ok(pinned)
    }
}

fn sha256(file: &Object) -> Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; file.size().min(HASH_STEP) as usize]);
    for start in (0..file.size()).step_by(HASH_STEP as usize) {
        let step = &mut buffer[..(file.size() - start).min(HASH_STEP) as usize];
        file.read_at(start, step)?;
        hasher.update(step);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

impl Pinned {
    /// How `now` differs from this, if it does.
    pub(super) fn drift(&self, now: &Self) -> Option<String> {
        let by_path = |pinned: &Self| -> HashMap<String, PinnedFile> {
            pinned.files.iter().map(|file| (file.path.clone(), file.clone())).collect()
        };
        let (then_files, now_files) = (by_path(self), by_path(now));
        let changed = now.files.iter().filter_map(|file| match then_files.get(&file.path) {
            None => Some(format!("{} is new", file.path)),
            Some(then) if then.size != file.size => Some(format!(
                "{} changed in size from {} to {} bytes",
                file.path, then.size, file.size
            )),
            Some(then) if then.sha256 != file.sha256 => {
                Some(format!("{} changed in content (SHA-256)", file.path))
            }
            Some(_) => None,
        });
        let gone = self
            .files
            .iter()
            .filter(|file| !now_files.contains_key(&file.path))
            .map(|file| format!("{} is gone", file.path));
        let mut drifts = Vec::from_iter(changed.chain(gone));
        if drifts.len() > MAX_NAMED {
            let more = drifts.split_off(MAX_NAMED).len();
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
        for (key, then) in &self.schema {
            let now = now.schema.get(key).unwrap_or(&Value::Null);
            drifts.extend((then != now).then(|| format!("the {key} changed from {then} to {now}")));
        }
        (!drifts.is_empty()).then(|| drifts.join("; "))
    }
}
