//! A zip archive's table of contents, apart from the open file.

use std::collections::HashMap;
use std::sync::Arc;

use zip::CompressionMethod;
use zip::result::{ZipError, ZipResult};

use crate::{Error, Object, ObjectReader, Result};

/// The members of a zip archive. It holds no handle on the file, so it can outlive one opening of it.
#[derive(Debug)]
pub struct ZipDirectory {
    members: Vec<Member>,
    positions: HashMap<Arc<str>, usize>,
}

#[derive(Debug)]
pub(super) struct Member {
    name: Arc<str>,
    pub(super) header_start: u64,
    pub(super) size: u64,
    pub(super) stored_size: u64,
    pub(super) checksum: u32,
    pub(super) method: CompressionMethod,
    pub(super) is_encrypted: bool,
}

impl ZipDirectory {
    /// Reads it from the end of an archive.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if it is no valid zip archive, and those of [`Object::read_ranges`].
    pub fn read(archive: &Object) -> Result<Self> {
        let read = || {
            let parsed = zip::ZipArchive::new(ObjectReader::new(archive.clone(), true))?;
            let member = |index| {
                let entry = parsed.by_index_data(index)?;
                Ok(Member {
                    name: entry.name()?.into(),
                    header_start: entry.header_start(),
                    size: entry.size(),
                    stored_size: entry.compressed_size(),
                    checksum: entry.crc32(),
                    method: entry.compression(),
                    is_encrypted: entry.encrypted(),
                })
            };
            (0..parsed.len()).map(member).collect::<ZipResult<Vec<_>>>()
        };
        let members = read().map_err(|error| match error {
            ZipError::Io(error) if error.get_ref().is_some_and(|inner| inner.is::<Error>()) => {
                Error::from_io(archive, error)
            }
            other => damaged(archive, other),
        })?;
        let positions = members.iter().map(|member| member.name.clone()).zip(0..).collect();
        Ok(Self { members, positions })
    }

    /// The names of the members, in the archive's order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.members.iter().map(|member| &*member.name)
    }

    /// Whether a member has this name.
    pub fn contains(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    pub(super) fn member(&self, name: &str) -> Option<&Member> {
        self.positions.get(name).map(|position| &self.members[*position])
    }
}

pub(super) fn damaged(place: impl ToString, cause: impl std::fmt::Display) -> Error {
    Error::damaged(place, format!("the zip archive is cut short or damaged ({cause})"))
}
