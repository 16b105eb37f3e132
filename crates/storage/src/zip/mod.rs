//! Members of zip archives as objects with random access.

mod checksum;
mod directory;
mod inflate;

use std::sync::Arc;

use zip::CompressionMethod;

use self::checksum::CheckedMember;
pub use self::directory::ZipDirectory;
use self::directory::damaged;
use self::inflate::Deflated;
pub(crate) use self::inflate::Spools;
use crate::byte_source::ByteSource;
use crate::object::Window;
use crate::{Error, Object, Result};

/// Deflate cannot shrink data by more than this factor.
const MAX_DEFLATE_RATIO: u64 = 1032;
/// The header before a member's data, without its name and its extra field.
const HEADER_BYTES: usize = 30;

/// A zip archive's table of contents.
#[derive(Clone, Debug)]
pub struct ZipArchive {
    object: Object,
    directory: Arc<ZipDirectory>,
    spools: Arc<Spools>,
}

impl ZipArchive {
    pub(crate) fn new(object: Object, spools: Arc<Spools>) -> Result<Self> {
        let directory = Arc::new(ZipDirectory::read(&object)?);
        Ok(Self::with_directory(object, directory, spools))
    }

    pub(crate) fn with_directory(
        object: Object,
        directory: Arc<ZipDirectory>,
        spools: Arc<Spools>,
    ) -> Self {
        Self { object, directory, spools }
    }

    /// The names of the members, in the archive's order.
    ///
    /// # Errors
    ///
    /// None: a name that cannot be decoded is an error when the archive is opened.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.directory.names().map(String::from).collect())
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
        let Some(member) = self.directory.member(name) else {
            return Err(Error::NotFound { location: place });
        };
        if member.is_encrypted {
            return Err(Error::unsupported(place, "the member is encrypted"));
        }
        let size = member.size;
        let stored_size = member.stored_size;
        let start = data_start(archive, member.header_start, &place)?;
        archive.require(start.saturating_add(stored_size))?;

        let stored = Window { whole: archive.clone(), start };
        let method = member.method;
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
        Ok(archive.member(name, size, CheckedMember::new(content, size, member.checksum, place)))
    }
}

/// Where a member's data starts. Only its own header tells, whose extra field may differ from the directory's.
fn data_start(archive: &Object, header_start: u64, place: &str) -> Result<u64> {
    let mut header = [0; HEADER_BYTES];
    archive.read_at(header_start, &mut header)?;
    let [b'P', b'K', 3, 4, .., name_low, name_high, extra_low, extra_high] = header else {
        return Err(damaged(place, "the member's header is missing"));
    };
    let name = u16::from_le_bytes([name_low, name_high]);
    let extra = u16::from_le_bytes([extra_low, extra_high]);
    Ok(header_start + HEADER_BYTES as u64 + u64::from(name) + u64::from(extra))
}
