//! What a back end provides. Globs, archives and plugins are written against these two traits alone.

use crate::{Location, Object, Result, glob};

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

pub(crate) trait Store: Send + Sync {
    fn kind(&self, location: &Location) -> Result<Option<Kind>>;

    /// The direct children of a folder, in no promised order.
    fn list(&self, folder: &Location) -> Result<Vec<Child>>;

    fn open(&self, location: &Location) -> Result<Object>;

    fn is_glob(&self, location: &Location) -> Result<bool> {
        glob::is_glob(self, location)
    }

    /// The matches in text order, which may be none.
    fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        glob::expand(self, pattern)
    }

    fn has_version(&self, location: &Location, version: &str) -> Result<bool> {
        Ok(self.open(location)?.version() == version)
    }
}

/// One version of one file.
pub(crate) trait Bytes: Send + Sync {
    /// Fills each buffer from its offset. The ranges are known to lie within the file.
    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()>;

    fn is_remote(&self) -> bool {
        false
    }

    /// Called before a header is read. A remote file fetches some more, and keeps it.
    fn load_start(&self) -> Result<()> {
        Ok(())
    }

    /// The size by now, of a file that is being added to.
    fn grown_size(&self) -> Option<u64> {
        None
    }

    fn require_no_overwrite(&self) -> Result<()> {
        Ok(())
    }

    /// Whatever first bytes came along when the file was opened.
    fn start(&self) -> &[u8] {
        &[]
    }

    /// A new handle on the local file that holds exactly these bytes, if there is one.
    fn local_file(&self) -> Option<std::fs::File> {
        None
    }
}
