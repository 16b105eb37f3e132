//! The trait that a back end implements: the local file system, a server or an archive.

use std::ffi::OsStr;
use std::ops::ControlFlow;

use crate::{Location, Object, Part, Result};

/// What lies at a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Something with bytes.
    File,
    /// Something with children.
    Folder,
}

pub(crate) struct Child {
    pub(crate) location: Location,
    pub(crate) kind: Kind,
    pub(crate) is_link: bool,
}

/// A file or folder in a [listing](crate::Storage::list_names).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ChildName<'a> {
    /// Its name as it is spelled where it lies, which [`Location::child`] takes.
    pub name: &'a OsStr,
    /// What it is, or what it links to. A link that leads nowhere is a file.
    pub kind: Kind,
    /// Whether it is a symbolic link.
    pub is_link: bool,
}

pub(crate) trait Store: Send + Sync {
    fn kind(&self, location: &Location) -> Result<Option<Kind>>;

    /// The direct children of a folder, in no promised order.
    fn list(&self, folder: &Location) -> Result<Vec<Child>>;

    /// As [`list`](Self::list), for a caller that wants only the names.
    fn list_names(
        &self,
        folder: &Location,
        visit: &mut dyn FnMut(ChildName<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        for Child { location, kind, is_link } in self.list(folder)? {
            let name = location.name();
            let name = location.unescape(&name);
            if visit(ChildName { name: OsStr::new(&*name), kind, is_link }).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn open(&self, location: &Location) -> Result<Object>;

    /// Opens a file, and replaces the content of `out` with a part of it.
    fn fetch(&self, location: &Location, part: Part, out: &mut Vec<u8>) -> Result<Object> {
        let file = self.open(location)?;
        part.read(&file, out)?;
        Ok(file)
    }

    /// Whether a location holds wildcards and is not the name of something that exists.
    fn is_glob(&self, location: &Location) -> Result<bool>;

    /// The matches of a pattern in text order. There may be none.
    fn glob(&self, pattern: &Location) -> Result<Vec<Location>>;

    /// As `has_version`, without relying on what the store has seen before.
    fn is_current(&self, location: &Location, version: &str) -> Result<bool> {
        self.has_version(location, version)
    }

    fn has_version(&self, location: &Location, version: &str) -> Result<bool> {
        Ok(self.open(location)?.version() == version)
    }
}
