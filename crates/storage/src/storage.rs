use std::collections::HashMap;
use std::sync::Arc;

use crate::archive::Archive;
use crate::local::LocalStore;
use crate::location::{Format, Root};
use crate::store::{Child, Store};
use crate::{Cache, Error, Kind, Location, Object, PerProcess, Result, ZipArchive, unpack, zip};

/// Finds and opens files. Clones are cheap.
///
/// It remembers what it has seen of servers and archives, so that asking twice costs nothing. Make
/// a new one to look again.
#[derive(Clone, Default)]
pub struct Storage(Arc<Inner>);

#[derive(Default)]
struct Inner {
    spools: Arc<zip::Spools>,
    /// By the location of their top folder.
    stores: PerProcess<HashMap<Location, Arc<dyn Store>>>,
}

impl Storage {
    /// What lies at a location, following links, or `None` if nothing does.
    pub fn kind(&self, location: &Location) -> Result<Option<Kind>> {
        self.with_store(location, |store| store.kind(location))
    }

    /// Notes a file's size and version, and reads its first bytes: 512 of a local file, and about
    /// 256 KiB of a remote one. A remote file that was just listed costs no request until it is read.
    pub fn open(&self, location: &Location) -> Result<Object> {
        self.with_store(location, |store| store.open(location))
    }

    /// The [version](Object::version) that opening a file would give, at the least cost.
    pub fn version(&self, location: &Location) -> Result<String> {
        let file = location.outermost();
        self.with_store(file, |store| store.version(file))
    }

    /// Reads the table of contents of a zip archive.
    pub fn open_zip(&self, archive: &Object) -> Result<ZipArchive> {
        ZipArchive::new(archive.clone(), self.0.spools.clone())
    }

    /// The content of a file that gzip, bzip2, xz or zstd compressed, unpacked once into the cache.
    /// Any other file comes back as it is.
    pub fn unpacked(&self, file: &Object) -> Result<Object> {
        unpack::unpacked(|| self.cache(), file)
    }

    /// The top folder within a zip or tar archive, or one that holds a compressed file's content.
    pub fn inside(&self, archive: &Location) -> Result<Location> {
        Ok(archive.inside(Format::of(self, &self.open(archive)?)?))
    }

    /// Where files that can be made again are kept.
    pub fn cache(&self) -> Result<Cache> {
        Cache::from_env()
    }

    /// Whether a location holds wildcards and is not simply the name of something that exists.
    pub fn is_glob(&self, location: &Location) -> Result<bool> {
        self.with_store(location, |store| store.is_glob(location))
    }

    /// The files that match a pattern, in text order. No match is an error.
    ///
    /// `*`, `?` and `[a-z]` match within a name, and `**` matches any depth of folders. None of them
    /// matches a leading dot. A part of the path that exists as written is taken as written.
    pub fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        let found = self.with_store(pattern, |store| store.glob(pattern))?;
        if found.is_empty() {
            return Err(Error::NoMatch { pattern: pattern.to_string() });
        }
        Ok(found)
    }

    /// The files directly in a folder, in text order.
    pub fn files_in(&self, folder: &Location) -> Result<Vec<Location>> {
        self.children(folder, |child| child.kind == Kind::File)
    }

    /// The folders directly in a folder, in text order. Links are left out, so that a walk ends.
    pub fn folders_in(&self, folder: &Location) -> Result<Vec<Location>> {
        self.children(folder, |child| child.kind == Kind::Folder && !child.is_link)
    }

    fn children(&self, folder: &Location, wanted: fn(&Child) -> bool) -> Result<Vec<Location>> {
        let all = self.with_store(folder, |store| store.list(folder))?;
        let mut found = Vec::from_iter(all.into_iter().filter(wanted).map(|child| child.location));
        found.sort_unstable();
        Ok(found)
    }

    fn with_store<T>(
        &self,
        location: &Location,
        work: impl FnOnce(&dyn Store) -> Result<T>,
    ) -> Result<T> {
        let Some(root) = location.root() else { return work(&LocalStore) };
        let top = location.with_path("");
        let known = self.0.stores.lock().get(&top).cloned();
        let store: Arc<dyn Store> = match (known, root) {
            (Some(store), _) => return work(&*store),
            (None, Root::Archive(format, archive)) => {
                Arc::new(Archive::open(self, *format, archive)?)
            }
            (None, Root::Server(_)) => {
                return Err(Error::unsupported(location, "only local paths can be read"));
            }
        };
        let store = self.0.stores.lock().entry(top).or_insert(store).clone();
        work(&*store)
    }
}

impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
