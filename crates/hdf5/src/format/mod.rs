//! The file's metadata, through `hdf5-reader`. No other module knows that crate.

mod attributes;
mod node;

use std::sync::Arc;

use hdf5_reader::error::Error as H5Error;
use hdf5_reader::storage::{BlockCacheStorage, Storage, StorageBuffer};
use hdf5_reader::{Hdf5File, OpenOptions};
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::{Error, ErrorKind, Mapping, Result};

pub(crate) use self::node::{Chunk, ChunkIndex, Filter, Layout};

/// Metadata comes in small reads that lie close together.
const CACHE_BLOCK_BYTES: usize = 4096;
const CACHE_BLOCKS: usize = 64;

pub(crate) struct File {
    object: Object,
    parsed: Hdf5File,
}

/// A group's links, by what they lead to.
pub(crate) struct Children {
    /// Tells two paths to one group apart from two groups.
    pub(crate) address: u64,
    pub(crate) groups: Vec<String>,
    pub(crate) datasets: Vec<String>,
}

impl File {
    pub(crate) fn open(object: Object) -> Result<Self> {
        let bytes = BlockCacheStorage::new(
            Arc::new(Bytes { object: object.clone(), base: 0 }),
            CACHE_BLOCK_BYTES,
            CACHE_BLOCKS,
        );
        let parsed = guarded(|| {
            Hdf5File::from_storage_with_options(Arc::new(bytes), OpenOptions::default())
        });
        let parsed = parsed.map_err(|error| error.at(&object))?;
        object.require(parsed.superblock().eof_address)?;
        Ok(Self { object, parsed })
    }

    pub(crate) fn object(&self) -> &Object {
        &self.object
    }

    pub(crate) fn children(&self, path: &str) -> Result<Children> {
        guarded(|| {
            let group = self.parsed.group(path)?;
            let (groups, datasets) = group.member_names()?;
            Ok(Children { address: group.address(), groups, datasets })
        })
    }

    pub(crate) fn is_dataset(&self, path: &str) -> Result<bool> {
        match guarded(|| self.parsed.dataset(path)) {
            Err(error) if error.kind() == ErrorKind::UnknownName => Ok(false),
            other => other.map(|_| true),
        }
    }

    pub(crate) fn group_metadata(&self, path: &str) -> Result<Mapping> {
        guarded(|| Ok(attributes::metadata(&self.parsed.group(path)?.attributes()?)))
    }

    pub(crate) fn dataset_metadata(&self, path: &str) -> Result<Mapping> {
        guarded(|| Ok(attributes::metadata(&self.parsed.dataset(path)?.attributes())))
    }
}

/// Whether a chunk matches the Fletcher-32 checksum in its last four bytes.
pub(crate) fn checksum_matches(chunk: &[u8]) -> bool {
    chunk.split_last_chunk().is_some_and(|(data, stored)| {
        hdf5_reader::checksum::fletcher32(data) == u32::from_le_bytes(*stored)
    })
}

/// Runs the parser, and turns its errors and any panic on a damaged file into ours.
fn guarded<T>(parse: impl FnOnce() -> Result<T, H5Error>) -> Result<T> {
    sourcebook_core::plugin::guarded(|| parse().map_err(convert))
}

fn convert(error: H5Error) -> Error {
    match error {
        H5Error::Context { source, .. } => convert(*source),
        H5Error::Io(error) => error.into(),
        H5Error::InvalidMagic => Error::invalid_data("not an HDF5 file: its signature is missing"),
        H5Error::GroupNotFound(_) | H5Error::DatasetNotFound(_) => {
            Error::new(ErrorKind::UnknownName, error)
        }
        H5Error::ResourceLimit(_) => Error::new(ErrorKind::TooLarge, error),
        H5Error::UnsupportedEncoding(_) | H5Error::UnsupportedLayoutClass(_) => {
            Error::unsupported(error)
        }
        other => Error::invalid_data(format!("the HDF5 metadata is cut short or damaged: {other}")),
    }
}

/// The file from `base` on.
struct Bytes {
    object: Object,
    base: u64,
}

impl Storage for Bytes {
    fn len(&self) -> u64 {
        self.object.size().saturating_sub(self.base)
    }

    fn read_range(&self, offset: u64, len: usize) -> Result<StorageBuffer, H5Error> {
        let start = offset.saturating_add(self.base);
        let bytes = self.object.read_range(start..start.saturating_add(len as u64));
        Ok(StorageBuffer::from_vec(bytes.map_err(std::io::Error::other)?))
    }
}
