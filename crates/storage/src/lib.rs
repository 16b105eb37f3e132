//! Where Sourcebook's bytes come from: local files, object stores, web servers, members of archives,
//! and the cache.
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

mod access;
mod archive;
mod burst;
mod byte_size;
mod byte_source;
mod cache;
mod error;
mod file_system;
mod fingerprint;
mod folder_index;
mod glob;
#[doc(hidden)]
pub mod growing;
mod interrupt;
mod limits;
mod local;
mod location;
mod object;
mod options;
mod part;
mod per_process;
mod progress;
mod reader;
mod recent;
#[cfg(feature = "remote")]
mod remote;
mod secrets;
mod storage;
mod store;
mod unpack;
mod zip;

#[cfg(feature = "remote")]
pub use object_store;

pub use crate::access::Access;
pub use crate::burst::Burst;
pub use crate::byte_size::ByteSize;
pub use crate::cache::{Cache, CacheEntry, CacheKey};
pub use crate::error::{Error, Result};
#[doc(hidden)]
pub use crate::file_system::is_on_local_disk;
pub use crate::interrupt::Interrupt;
pub use crate::limits::max_requests;
pub use crate::location::Location;
pub use crate::object::Object;
pub use crate::part::Part;
pub use crate::per_process::PerProcess;
pub use crate::progress::{Activity, Progress, notice, on_notice};
pub use crate::reader::ObjectReader;
pub use crate::secrets::{redact, redact_arguments};
pub use crate::storage::{Storage, Stores};
pub use crate::store::{ChildName, Kind};
#[doc(hidden)]
pub use crate::unpack::Compression;
pub use crate::zip::ZipArchive;
// Core shares what it has read of a file among the entries of a catalog with these.
#[doc(hidden)]
pub use crate::{
    fingerprint::Fingerprint, folder_index::FolderIndexes, recent::Recent, zip::ZipDirectory,
};
