//! Where Sourcebook's bytes come from: locations, globs, byte ranges and members of zip archives.
//!
//! A [`Storage`] turns a [`Location`] into an [`Object`], which reads byte ranges from any number of
//! threads. An object stands for one version of a file: once the file changes, reads fail.
//!
//! ```
//! use sourcebook_storage::{Location, Storage};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # std::fs::write(folder.path().join("a.txt"), "hello")?;
//! let storage = Storage::default();
//! let pattern = Location::from(folder.path()).join("*.txt");
//! let first = storage.open(&storage.glob(&pattern)?[0])?;
//! assert_eq!(first.read_range(1..4)?, b"ell");
//! # Ok(()) }
//! ```

mod error;
mod glob;
mod interrupt;
mod local;
mod location;
mod object;
mod per_process;
mod store;
mod zip;

use std::sync::Arc;

pub use crate::error::{Error, Result};
pub use crate::interrupt::Interrupt;
pub use crate::location::Location;
pub use crate::object::{Object, ObjectReader};
pub use crate::per_process::PerProcess;
pub use crate::store::Kind;
pub use crate::zip::ZipArchive;

/// Finds and opens files. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Storage {
    store: Arc<dyn store::Store>,
    spools: Arc<zip::Spools>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { store: Arc::new(local::LocalStore), spools: Arc::default() }
    }
}

impl Storage {
    /// What lies at a location, following links, or `None` if nothing does.
    pub fn kind(&self, location: &Location) -> Result<Option<Kind>> {
        self.store.kind(location)
    }

    /// Notes a file's size and version. It reads no more than the first 512 bytes.
    pub fn open(&self, location: &Location) -> Result<Object> {
        self.store.open(location)
    }

    /// Reads the table of contents of a zip archive.
    pub fn open_zip(&self, archive: &Object) -> Result<ZipArchive> {
        ZipArchive::new(archive.clone(), self.spools.clone())
    }

    /// Whether a location holds wildcards and is not simply the name of something that exists.
    pub fn is_glob(&self, location: &Location) -> Result<bool> {
        glob::is_glob(&*self.store, location)
    }

    /// The files that match a pattern, in text order. No match is an error.
    ///
    /// `*`, `?` and `[a-z]` match within a name, and `**` matches any depth of folders. None of them
    /// matches a leading dot. A part of the path that exists as written is taken as written.
    pub fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        glob::expand(&*self.store, pattern)
    }

    /// The files directly in a folder, in text order.
    pub fn files_in(&self, folder: &Location) -> Result<Vec<Location>> {
        self.children(folder, |child| child.kind == Kind::File)
    }

    /// The folders directly in a folder, in text order. Links are left out, so that a walk ends.
    pub fn folders_in(&self, folder: &Location) -> Result<Vec<Location>> {
        self.children(folder, |child| child.kind == Kind::Folder && !child.is_link)
    }

    fn children(
        &self,
        folder: &Location,
        wanted: fn(&store::Child) -> bool,
    ) -> Result<Vec<Location>> {
        let mut found = Vec::from_iter(
            self.store.list(folder)?.into_iter().filter(wanted).map(|child| child.location),
        );
        found.sort_unstable();
        Ok(found)
    }
}
