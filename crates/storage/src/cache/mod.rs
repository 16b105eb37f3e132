//! Files that can be made again: downloads, unpacked archives and indexes.
//!
//! An entry is `ID.json`, which describes it and whose time is that of its last use, and
//! `ID.VERSION.data`. Both are hashes, so no name from outside decides where a file is written.
//! Whoever holds `ID.lock` may change an entry. It writes `ID.HOLDER.part` and renames it, so a reader
//! needs no lock, and a killed writer leaves nothing that passes for whole.

mod cached_file;
mod lock;
mod trim;

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::lock::Lock;
use crate::{ByteSize, Error, Location, Result};

/// The layout's version is in the folder's name, so that releases can share a cache.
const ENTRIES: &str = "entries-v1";
const DEFAULT_LIMIT: u64 = 50 << 30;
/// Entries of this kind are bookkeeping. They are counted and cleared, but not listed.
pub(crate) const HIDDEN_KIND: &str = "listing";

/// A folder of files that Sourcebook keeps for later. Any number of processes may share one.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

/// Names an entry of the [`Cache`], and the version of it that is wanted.
#[derive(Clone, Debug)]
pub struct CacheKey {
    kind: &'static str,
    location: String,
    id: String,
    version: String,
}

/// What the [`Cache`] holds for one key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CacheEntry {
    /// What it is, such as `download`.
    pub kind: String,
    /// What it was made from, without secrets.
    pub location: String,
    /// The bytes that it takes.
    pub size: u64,
    /// The seconds from 1970 to its last use.
    pub last_used: u64,
    /// The file that holds it.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
}

fn lossy<S: serde::Serializer>(path: &Path, to: S) -> std::result::Result<S::Ok, S::Error> {
    to.collect_str(&path.display())
}

#[derive(Serialize, Deserialize)]
struct Record {
    kind: String,
    location: String,
    version: String,
    size: u64,
}

fn hash(parts: &[&str]) -> String {
    let add = |hasher: Sha256, part: &&str| {
        hasher.chain_update((part.len() as u64).to_le_bytes()).chain_update(part)
    };
    let digest = parts.iter().fold(Sha256::new(), add).finalize();
    digest[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl CacheKey {
    /// The entry of one kind, such as `index`, that is made from a location.
    pub fn new(kind: &'static str, location: &Location) -> Self {
        let location = location.stable();
        let id = hash(&[kind, &location.to_full_text()]);
        Self { kind, location: location.to_string(), id, version: String::new() }
    }

    /// The key of another entry for the same location, which `text` tells apart.
    #[must_use]
    pub fn and(self, text: &str) -> Self {
        Self { id: hash(&[&self.id, text]), ..self }
    }

    /// Asks for one version of the entry. Making it replaces any other.
    #[must_use]
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: version.into(), ..self }
    }
}

impl Cache {
    /// The cache in `SOURCEBOOK_CACHE_DIR` or else in the platform's folder for caches.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidOption`] if no folder is known, and those of [`at`](Self::at).
    pub fn from_env() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let platform = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let shared =
            variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let shared = shared.or_else(|| Some(std::env::home_dir()?.join(platform)));
        let folder = variable("SOURCEBOOK_CACHE_DIR").map(PathBuf::from);
        Self::at(folder.or(shared.map(|shared| shared.join("sourcebook"))).ok_or_else(|| {
            Error::option("there is no home folder for the cache; set SOURCEBOOK_CACHE_DIR")
        })?)
    }

    /// The cache in a folder, limited to `SOURCEBOOK_CACHE_LIMIT` or else to 50 GiB.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidOption`] if `SOURCEBOOK_CACHE_LIMIT` is not a size.
    pub fn at(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let limit = match std::env::var("SOURCEBOOK_CACHE_LIMIT")
            .ok()
            .filter(|text| !text.is_empty())
        {
            Some(text) => ByteSize::parse(&text).ok_or_else(|| {
                Error::option(format!("SOURCEBOOK_CACHE_LIMIT is '{text}', not a size like 20GiB"))
            })?,
            None => ByteSize(DEFAULT_LIMIT),
        };
        let folder =
            std::path::absolute(folder).map_err(|e| Error::from_io(folder.display(), e))?;
        Ok(Self { folder, limit: limit.0 })
    }

    /// The folder, which need not exist yet.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The bytes above which the entries used longest ago are removed.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The file of an entry, if it is there in the key's version. It counts as a use.
    ///
    /// Another process may remove the file at any time. On a local disk, one that is open stays readable.
    pub fn find(&self, key: &CacheKey) -> Option<PathBuf> {
        let record = self.record(&key.id).filter(|record| record.version == key.version)?;
        // The error is ignored so that a read-only cache still works.
        let _ = File::open(self.file(&key.id, "json"))
            .map(|record| record.set_modified(SystemTime::now()));
        Some(self.data_file(&key.id, &record.version))
    }

    /// The file of an entry. If there is none that `is_valid` accepts, one caller fills a new file
    /// with `make`, while all others, in any process, wait for it.
    ///
    /// # Errors
    ///
    /// Those of `make`, and [`Error::Io`] if the cache cannot be written.
    pub fn get_or_make<E: From<Error>>(
        &self,
        key: &CacheKey,
        mut is_valid: impl FnMut(&Path) -> bool,
        make: impl FnOnce(&File) -> std::result::Result<(), E>,
    ) -> std::result::Result<PathBuf, E> {
        if let Some(path) = self.find(key).filter(|path| is_valid(path)) {
            return Ok(path);
        }
        let lock = self.lock(key)?;
        match self.find(key).filter(|path| is_valid(path)) {
            Some(path) => Ok(path),
            None => self.make(key, &lock, make),
        }
    }

    /// Fails unless the cache's disk has room for `bytes` more.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if it has not.
    pub fn require_room(&self, bytes: u64) -> Result<()> {
        let disk = self.folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
        match disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) {
            Some(free) if free < bytes => Err(self.failed(io::Error::new(
                io::ErrorKind::StorageFull,
                format!("{} are needed, and {} are free", ByteSize(bytes), ByteSize(free)),
            ))),
            _ => Ok(()),
        }
    }

    /// The version of the entry that the cache holds, whichever version the key asks for.
    #[cfg(feature = "remote")]
    pub(crate) fn version_held(&self, key: &CacheKey) -> Option<String> {
        self.record(&key.id).map(|record| record.version)
    }

    pub(crate) fn lock(&self, key: &CacheKey) -> Result<Lock> {
        // The data may be private, as its source was.
        let made = DirBuilder::new().recursive(true).mode(0o700).create(self.folder.join(ENTRIES));
        let lock = made.and_then(|()| Lock::wait(self.file(&key.id, "lock")));
        lock.map_err(|error| self.failed(error))
    }

    /// Fills a new entry and commits it. The data is renamed into place before the record that
    /// points to it, so a reader never finds a record without its data.
    pub(crate) fn make<E: From<Error>>(
        &self,
        key: &CacheKey,
        lock: &Lock,
        make: impl FnOnce(&File) -> std::result::Result<(), E>,
    ) -> std::result::Result<PathBuf, E> {
        let part = tempfile::TempPath::try_from_path(lock.part_file());
        let part = part.map_err(|error| self.failed(error))?;
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&part);
        let file = file.map_err(|error| self.failed(error))?;
        make(&file)?;
        let data = self.data_file(&key.id, &key.version);
        let commit = || -> io::Result<u64> {
            file.sync_data()?;
            let kind = key.kind.into();
            let location = key.location.clone();
            let size = file.metadata()?.len();
            let record = Record { kind, location, version: key.version.clone(), size };
            let old = self.record(&key.id).filter(|old| old.version != key.version);
            fs::rename(&part, &data)?;
            fs::write(&part, serde_json::to_vec(&record)?)?;
            fs::rename(&part, self.file(&key.id, "json"))?;
            let _ = old.map(|old| fs::remove_file(self.data_file(&key.id, &old.version)));
            Ok(size)
        };
        self.trim(&key.id, commit().map_err(|error| self.failed(error))?);
        Ok(data)
    }

    /// An entry's description, if its data is there and whole.
    fn record(&self, id: &str) -> Option<Record> {
        let record: Record = serde_json::from_slice(&fs::read(self.file(id, "json")).ok()?).ok()?;
        (self.data_file(id, &record.version).metadata().ok()?.len() == record.size)
            .then_some(record)
    }

    fn file(&self, id: &str, extension: &str) -> PathBuf {
        self.folder.join(ENTRIES).join(format!("{id}.{extension}"))
    }

    fn data_file(&self, id: &str, version: &str) -> PathBuf {
        self.file(id, &format!("{}.data", hash(&[version])))
    }

    pub(crate) fn failed(&self, error: io::Error) -> Error {
        error.downcast::<Error>().unwrap_or_else(|error| {
            let location =
                format!("the cache in {} (SOURCEBOOK_CACHE_DIR moves it)", self.folder.display());
            Error::Io { location, error }
        })
    }
}
