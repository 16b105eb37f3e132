//! The files of a source that has too many to keep open.

use sourcebook_storage::{Location, Storage};

use crate::Mapping;

/// Files that a source has only listed, and opens as it reads them. See
/// [`DataSource::listed_files`](super::DataSource::listed_files).
pub trait ListedFiles: Send + Sync {
    /// The storage that holds them.
    fn storage(&self) -> &Storage;

    /// Whether reading them takes the network.
    fn is_remote(&self) -> bool;

    /// Where each of them lies.
    fn locations(&self) -> Vec<Location>;

    /// Arguments to add for a worker, so that opening the source fails unless the worker lists the same
    /// files. Their names start with `_`.
    fn pinning_args(&self) -> Mapping;
}
