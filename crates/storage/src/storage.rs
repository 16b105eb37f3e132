use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::archive::Archive;
use crate::local::LocalStore;
use crate::location::{Format, Root, Server};
use crate::options::{Layer, Options};
use crate::store::{Child, ChildName, Store};
use crate::{
    Access, Cache, Error, Interrupt, Kind, Location, Object, Part, PerProcess, Result, ZipArchive,
    unpack, zip,
};

/// Finds and opens files. Clones are cheap.
///
/// It remembers what it has seen of servers and archives, so that asking twice costs nothing. Make
/// a new one to look again.
///
/// # Errors
///
/// Any access to a location can fail with [`Error::Io`] if the operating system refuses, with
/// [`Error::Network`] or [`Error::Denied`] for a server, and with [`Error::Damaged`] within an archive. It
/// gives [`Error::InvalidOption`] for a wrong storage option, [`Error::Unsupported`] if the location needs
/// a Cargo feature that is off, and [`Error::Interrupted`] if the caller asks for a stop.
#[derive(Clone, Default)]
pub struct Storage(Arc<Inner>);

#[derive(Default)]
struct Inner {
    options: Options,
    access: Access,
    #[cfg(feature = "remote")]
    mounted: Stores,
    #[cfg(feature = "remote")]
    scratch: Arc<crate::remote::Scratch>,
    spools: Arc<zip::Spools>,
    /// The servers and archives that are open, by the location of their top folder.
    stores: PerProcess<HashMap<Location, Arc<dyn Store>>>,
}

/// An embedder's own stores, each of which serves the URLs that start with one scheme and bucket.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stores {
    #[cfg(feature = "remote")]
    by_origin: HashMap<String, Arc<dyn object_store::ObjectStore>>,
}

impl Stores {
    /// Adds a store for a URL without a path, such as `s3://lab` or `memory://test`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidLocation`] if the URL is malformed or has a path.
    #[cfg(feature = "remote")]
    pub fn insert(&mut self, url: &str, store: Arc<dyn object_store::ObjectStore>) -> Result<()> {
        let location = Location::parse(url)?;
        match location.root() {
            Some(Root::Server(server)) if location.key().is_empty() => {
                self.by_origin.insert(server.origin(), store);
                Ok(())
            }
            _ => Err(Error::invalid(location, "expected a URL without a path, such as s3://lab")),
        }
    }
}

impl Storage {
    /// A storage with fsspec's `storage_options`.
    pub fn new(options: Options, access: Access, stores: &Stores) -> Self {
        #[cfg(not(feature = "remote"))]
        let _ = stores;
        Self(Arc::new(Inner {
            options,
            access,
            #[cfg(feature = "remote")]
            mounted: stores.clone(),
            ..Inner::default()
        }))
    }

    /// The access of the entries of a catalog that is opened through this storage.
    #[doc(hidden)]
    pub fn access_for_entries(&self, catalog: &Location) -> Result<Access> {
        self.0.access.for_entries(catalog, &self.0.options)
    }

    /// Checks the options against the layers that a location uses, without sending a request. It
    /// fails if an option is unknown, or is given to a layer that does not take it.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidOption`] with the option's name.
    pub fn check_options(&self, location: &Location) -> Result<()> {
        match location.server() {
            Some(server) => self.0.access.settings(server, &self.0.options).map(drop),
            None => Layer::Plain.select(&self.0.options, "file").map(drop),
        }
    }

    /// What lies at a location, following links, or `None` if nothing does.
    ///
    /// # Errors
    ///
    /// The [errors of any access](Storage#errors).
    pub fn kind(&self, location: &Location) -> Result<Option<Kind>> {
        self.store(location)?.kind(location)
    }

    /// Notes a file's size and version, and reads its first bytes: 512 of a local file, and about
    /// 256 KiB of a remote one. A remote file that was just listed costs no request until it is read.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`] or [`Error::Absent`] if there is no such file. Also the [errors of any
    /// access](Storage#errors).
    pub fn open(&self, location: &Location) -> Result<Object> {
        self.store(location)?.open(location)
    }

    /// Replaces the content of `out` with a part of a file, and gives the version that it came from. It
    /// gives `None` if there is no such file.
    ///
    /// This suits the many small files of one data set. A remote file costs one request, and unlike with
    /// [`open`](Self::open), nothing of it is remembered.
    ///
    /// # Errors
    ///
    /// The [errors of any access](Storage#errors). A file that may not be read is an error, and does
    /// not count as missing.
    pub fn fetch(
        &self,
        location: &Location,
        part: Part,
        out: &mut Vec<u8>,
    ) -> Result<Option<Object>> {
        Interrupt::check()?;
        match self.store(location)?.fetch(location, part, out) {
            Err(error) if error.is_missing(location) => Ok(None),
            fetched => fetched.map(Some),
        }
    }

    /// Whether a file still has this [version](Object::version). It uses the cheapest request that
    /// can tell.
    ///
    /// # Errors
    ///
    /// The [errors of any access](Storage#errors).
    pub fn has_version(&self, location: &Location, version: &str) -> Result<bool> {
        let file = location.outermost();
        self.store(file)?.has_version(file, version)
    }

    /// Whether an opened file is still the current version. Unlike [`Object::require_unchanged`], this asks
    /// a server even if the file is held in memory, unless a cache layer stands in for the server.
    ///
    /// # Errors
    ///
    /// The [errors of any access](Storage#errors).
    pub fn is_current(&self, file: &Object) -> Result<bool> {
        let location = file.location().outermost();
        self.store(location)?.is_current(location, file.version())
    }

    /// Reads the table of contents of a zip archive.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if it is no valid zip archive, and those of [`Object::read_ranges`].
    pub fn open_zip(&self, archive: &Object) -> Result<ZipArchive> {
        ZipArchive::new(archive.clone(), self.0.spools.clone())
    }

    /// As [`open_zip`](Self::open_zip), with the table of contents that was read of the same content.
    #[doc(hidden)]
    pub fn reopen_zip(&self, archive: &Object, directory: Arc<zip::ZipDirectory>) -> ZipArchive {
        ZipArchive::with_directory(archive.clone(), directory, self.0.spools.clone())
    }

    /// The content of a file that gzip, bzip2, xz or zstd compressed, unpacked once into the cache.
    /// Any other file comes back as it is.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if the compressed data is, and those of [`Cache::get_or_make`] and of
    /// [`Object::read_ranges`].
    pub fn unpacked(&self, file: &Object) -> Result<Object> {
        unpack::unpacked(|| self.cache(), file)
    }

    /// The top folder within a zip or tar archive, or one that holds a compressed file's content.
    ///
    /// # Errors
    ///
    /// Those of [`open`](Self::open) and of [`unpacked`](Self::unpacked). It is also an error if the
    /// file is neither an archive nor compressed.
    pub fn inside(&self, archive: &Location) -> Result<Location> {
        let file = self.open(archive)?;
        Ok(archive.inside(Format::of(&file, &self.unpacked(&file)?)?))
    }

    /// Where files that can be made again are kept.
    ///
    /// # Errors
    ///
    /// Those of [`Cache::from_env`].
    pub fn cache(&self) -> Result<Cache> {
        Cache::from_env()
    }

    /// Whether a location holds wildcards and is not simply the name of something that exists.
    ///
    /// # Errors
    ///
    /// The [errors of any access](Storage#errors).
    pub fn is_glob(&self, location: &Location) -> Result<bool> {
        self.store(location)?.is_glob(location)
    }

    /// The files that match a pattern, in text order. No match is an error.
    ///
    /// `*`, `?` and `[a-z]` match within a name, and `**` matches any depth of folders. None of them
    /// matches a leading dot. A part of the path that exists as written is taken as written.
    ///
    /// # Errors
    ///
    /// [`Error::NoMatch`] if nothing matches. Also the [errors of any access](Storage#errors).
    pub fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        let found = self.store(pattern)?.glob(pattern)?;
        if found.is_empty() {
            return Err(Error::NoMatch { pattern: pattern.to_string() });
        }
        Ok(found)
    }

    /// The files directly in a folder, in text order.
    ///
    /// # Errors
    ///
    /// An error if there is no such folder. Also the [errors of any access](Storage#errors).
    pub fn files_in(&self, folder: &Location) -> Result<Vec<Location>> {
        self.children(folder, |child| child.kind == Kind::File)
    }

    /// The folders directly in a folder, in text order. Links are left out, so that a walk ends.
    ///
    /// # Errors
    ///
    /// Those of [`files_in`](Self::files_in).
    pub fn folders_in(&self, folder: &Location) -> Result<Vec<Location>> {
        self.children(folder, |child| child.kind == Kind::Folder && !child.is_link)
    }

    /// As [`folders_in`](Self::folders_in), including the links to folders.
    ///
    /// # Errors
    ///
    /// Those of [`files_in`](Self::files_in).
    pub fn folders_and_links_in(&self, folder: &Location) -> Result<Vec<Location>> {
        self.children(folder, |child| child.kind == Kind::Folder)
    }

    /// Shows `visit` every file and folder directly in a folder, in no promised order, until it breaks.
    /// On a local disk, only links cost a system call of their own.
    ///
    /// # Errors
    ///
    /// Those of [`files_in`](Self::files_in).
    pub fn list_names(
        &self,
        folder: &Location,
        visit: &mut dyn FnMut(ChildName<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        self.store(folder)?.list_names(folder, visit)
    }

    fn children(&self, folder: &Location, wanted: fn(&Child) -> bool) -> Result<Vec<Location>> {
        let all = self.store(folder)?.list(folder)?;
        let mut found = Vec::from_iter(all.into_iter().filter(wanted).map(|child| child.location));
        found.sort_unstable();
        Ok(found)
    }

    /// The store that holds a location. Servers and archives are opened once and then kept.
    fn store(&self, location: &Location) -> Result<Arc<dyn Store>> {
        let Some(root) = location.root() else { return Ok(Arc::new(LocalStore)) };
        let top = location.with_path("");
        if let Some(known) = self.0.stores.lock().get(&top) {
            return Ok(known.clone());
        }
        let store: Arc<dyn Store> = match root {
            Root::Archive(format, archive) => {
                let file = self.unpacked(&self.open(archive)?)?;
                Arc::new(Archive::open(*format, archive, file, &self.0.spools)?)
            }
            Root::Server(server) => self.connect(location, server)?,
        };
        Ok(self.0.stores.lock().entry(top).or_insert(store).clone())
    }

    #[cfg(not(feature = "remote"))]
    fn connect(&self, at: &Location, _: &Server) -> Result<Arc<dyn Store>> {
        Err(Error::unsupported(at, "reading a URL needs the Cargo feature `remote`"))
    }

    #[cfg(feature = "remote")]
    fn connect(&self, at: &Location, server: &Server) -> Result<Arc<dyn Store>> {
        let Inner { options, access, mounted, scratch, .. } = &*self.0;
        let settings = access.settings(server, options)?;
        let store = mounted.by_origin.get(&server.origin()).cloned();
        let cache = server.cache.map(|layer| self.cache_of(layer)).transpose()?;
        Ok(Arc::new(crate::remote::Remote::new(
            at,
            server,
            &settings,
            store,
            cache,
            scratch.clone(),
        )?))
    }

    /// The cache that a layer's option `cache_storage` names, or else the usual one.
    #[cfg(feature = "remote")]
    fn cache_of(&self, layer: &str) -> Result<Cache> {
        let options = Layer::Cache.select(&self.0.options, layer)?;
        // If the option lists several folders, fsspec writes to the last one.
        let folder = options
            .get("cache_storage")
            .map(|folders| folders.as_array().and_then(|all| all.last()).unwrap_or(folders));
        match folder.map(serde_json::Value::as_str) {
            None | Some(Some("TMP")) => self.cache(),
            Some(_) if self.0.access.is_restricted() => {
                crate::notice(
                    "`cache_storage` is ignored, since the catalog is remote and not trusted",
                );
                self.cache()
            }
            Some(text) => {
                let folder = text.map(Location::parse).transpose()?;
                Cache::at(folder.as_ref().and_then(Location::as_path).ok_or_else(|| {
                    Error::option(
                        "the storage option 'cache_storage' must be a folder on this machine",
                    )
                })?)
            }
        }
    }
}

impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
