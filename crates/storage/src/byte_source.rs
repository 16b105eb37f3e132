//! The trait behind an [`Object`](crate::Object), which each kind of open file implements.

use crate::Result;

/// The bytes of one version of one file.
pub(crate) trait ByteSource: Send + Sync {
    /// Fills each buffer from its offset. The ranges are known to lie within the file.
    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()>;

    fn is_remote(&self) -> bool {
        false
    }

    /// Whether a server would give the same version after a change to the file that is made now.
    fn has_weak_version(&self) -> bool {
        false
    }

    /// This is called before a header is read. A remote file fetches its first bytes and keeps
    /// them.
    fn load_start(&self) -> Result<()> {
        Ok(())
    }

    /// The current size, if a writer is appending to the file.
    fn grown_size(&self) -> Option<u64> {
        None
    }

    /// Fails if the file has changed. Every read checks that, even one of no bytes.
    fn require_unchanged(&self) -> Result<()> {
        self.read_ranges(&mut [])
    }

    fn set_recorded_end_at(&self, _offset: usize) {}

    fn require_no_overwrite(&self) -> Result<()> {
        Ok(())
    }

    /// The first bytes of the file, if they were read when it was opened.
    fn start(&self) -> &[u8] {
        &[]
    }

    /// A new handle on the local file that holds exactly these bytes, if there is one.
    fn local_file(&self) -> Option<std::fs::File> {
        None
    }
}
