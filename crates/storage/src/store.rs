//! What a back end provides. Globs, archives and plugins are written against these two traits alone.

use std::fmt::Debug;

use crate::{Location, Object, Result};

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

pub(crate) trait Store: Debug + Send + Sync {
    fn kind(&self, location: &Location) -> Result<Option<Kind>>;

    /// The direct children of a folder, in no promised order.
    fn list(&self, folder: &Location) -> Result<Vec<Child>>;

    fn open(&self, location: &Location) -> Result<Object>;
}

/// One version of one file.
pub(crate) trait Bytes: Send + Sync {
    /// Fills each buffer from its offset. The ranges are known to lie within the file.
    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()>;

    /// Whatever first bytes came along when the file was opened.
    fn start(&self) -> &[u8] {
        &[]
    }
}
