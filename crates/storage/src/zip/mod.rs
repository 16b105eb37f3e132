//! Members of zip archives as objects with random access.

mod checksum;
mod inflate;

use std::sync::Arc;

use zip::CompressionMethod;
use zip::result::ZipError;

use self::checksum::CheckedMember;
use self::inflate::Deflated;
pub(crate) use self::inflate::Spools;
use crate::byte_source::ByteSource;
use crate::object::Window;
use crate::{Error, Object, ObjectReader, Result};

/// Deflate cannot shrink data by more than this factor.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// A zip archive's table of contents.
#[derive(Clone, Debug)]
pub struct ZipArchive {
    object: Object,
    directory: zip::ZipArchive<ObjectReader>,
    spools: Arc<Spools>,
}

impl ZipArchive {
    pub(crate) fn new(object: Object, spools: Arc<Spools>) -> Result<Self> {
        let directory = zip::ZipArchive::new(ObjectReader::new(object.clone(), true));
        Ok(Self { directory: directory.map_err(|e| zip_error(&object, e))?, object, spools })
    }

    /// The names of the members, in the archive's order.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if a name cannot be decoded.
    pub fn names(&self) -> Result<Vec<String>> {
        let names = self.directory.file_names().map(|name| name.map(String::from));
        names.collect::<std::result::Result<_, _>>().map_err(|e| zip_error(&self.object, e))
    }

    /// Opens a stored or deflated member.
    ///
    /// Its checksum is verified by the read that completes it, in whatever order its parts are read.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`] if there is no such member, [`Error::Unsupported`] if it is encrypted or
    /// compressed in another way, and [`Error::Damaged`] if its header is.
    pub fn open(&mut self, name: &str) -> Result<Object> {
        let archive = &self.object;
        let place = format!("{archive}, member '{name}'");
        let Some(index) = self.directory.index_for_name(name) else {
            return Err(Error::NotFound { location: place });
        };
        let member = self.directory.by_index_raw(index).map_err(|e| zip_error(&place, e))?;
        if member.encrypted() {
            return Err(Error::unsupported(place, "the member is encrypted"));
        }
        let size = member.size();
        let stored_size = member.compressed_size();
        let start = member.data_start().ok_or_else(|| Error::damaged(&place, "no data offset"))?;
        archive.require(start.saturating_add(stored_size))?;

        let stored = Window { whole: archive.clone(), start };
        let method = member.compression();
        let content: Box<dyn ByteSource> = if method == CompressionMethod::STORE
            && size == stored_size
        {
            Box::new(stored)
        } else if method == CompressionMethod::DEFLATE && size / MAX_DEFLATE_RATIO <= stored_size {
            let packed = archive.member(name, stored_size, stored);
            Box::new(Deflated::new(packed, size, self.spools.clone()))
        } else if method == CompressionMethod::STORE || method == CompressionMethod::DEFLATE {
            let reason = format!("{stored_size} stored bytes cannot hold the {size} it declares");
            return Err(Error::damaged(place, reason));
        } else {
            let reason = "the member is neither stored nor deflated";
            return Err(Error::unsupported(place, reason));
        };
        Ok(archive.member(name, size, CheckedMember::new(content, size, member.crc32(), place)))
    }
}

fn zip_error(place: impl ToString, error: ZipError) -> Error {
    match error {
        ZipError::Io(error) if error.get_ref().is_some_and(|inner| inner.is::<Error>()) => {
            Error::from_io(place, error)
        }
        other => {
            Error::damaged(place, format!("the zip archive is cut short or damaged ({other})"))
        }
    }
}
