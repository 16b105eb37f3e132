use std::fmt;

use sourcebook_core::Result;

use crate::staging::Staging;
use crate::{Buffer, Device};

/// Sends bytes to a device through pinned staging memory, without waiting for them to arrive.
///
/// The first use of each buffer waits for its bytes, and dropping the uploader waits for all.
pub struct Uploader {
    pub(crate) staging: Staging,
}

impl Uploader {
    /// An uploader, which takes its 32 MiB of staging memory as it needs them.
    pub fn new(device: &Device) -> Self {
        Self { staging: Staging::new(device) }
    }

    /// A buffer from the pool with these bytes. They have been copied when this returns.
    ///
    /// # Errors
    ///
    /// [`TooLarge`](sourcebook_core::ErrorKind::TooLarge) if the bytes are past the device's limit for
    /// one buffer. [`OutOfMemory`](sourcebook_core::ErrorKind::OutOfMemory) or
    /// [`Io`](sourcebook_core::ErrorKind::Io) if OpenCL fails.
    pub fn send(&mut self, bytes: &[u8]) -> Result<Buffer> {
        let (buffer, lease) = Buffer::for_upload(self.device(), bytes.len())?;
        lease.map_or(Ok(()), |lease| self.staging.write(&lease, 0, bytes))?;
        Ok(buffer)
    }

    pub(crate) fn device(&self) -> &Device {
        self.staging.device()
    }
}

impl fmt::Debug for Uploader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Uploader").field("device", self.device()).finish_non_exhaustive()
    }
}
