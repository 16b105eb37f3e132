use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use sourcebook_core::Result;

use crate::Device;
use crate::driver::{self, Done, RawMemory};
use crate::pool::Block;

/// Memory from a device's pool, which gets it back when this is dropped.
pub(crate) struct Lease {
    block: Option<Block>,
    device: Device,
    upload: Mutex<Option<Done>>,
    is_exposed: AtomicBool,
}

impl Lease {
    /// Takes memory from the pool. Its first `size` bytes still hold an earlier buffer's data, so
    /// the caller must overwrite them all.
    pub(crate) fn dirty(device: &Device, size: usize) -> Result<Self> {
        driver::require_own_process()?;
        // OpenCL has no empty memory objects.
        let block = device.pool().take(device, size.max(1)).map_err(|error| error.at(device))?;
        Ok(Self {
            block: Some(block),
            device: device.clone(),
            upload: Mutex::default(),
            is_exposed: AtomicBool::new(false),
        })
    }

    pub(crate) fn memory(&self) -> &RawMemory {
        &self.block.as_ref().expect("it is taken only when dropped").memory
    }

    /// Notes the latest write on the transfer queue.
    pub(crate) fn set_upload(&self, write: Done) {
        *self.upload.lock() = Some(write);
    }

    /// Waits for the upload. One that failed is an error each time.
    pub(crate) fn settle(&self) -> Result<()> {
        let mut upload = self.upload.lock();
        upload.as_ref().map_or(Ok(()), Done::wait)?;
        *upload = None;
        Ok(())
    }

    /// Notes that the caller may enqueue commands on the memory.
    pub(crate) fn expose(&self) {
        self.is_exposed.store(true, Relaxed);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(block) = self.block.take().filter(|_| !driver::is_inherited()) else { return };
        let was_exposed = *self.is_exposed.get_mut();
        // The caller's kernels may still be running, and the next user must wait for them.
        let busy = match was_exposed {
            true => self.device.work_queue().and_then(|queue| queue.mark()).map(Some),
            false => Ok(self.upload.get_mut().take()),
        };
        let is_reusable = busy.is_ok();
        let block = Block { busy: busy.unwrap_or_default(), was_exposed, ..block };
        self.device.pool().give_back(block, is_reusable);
    }
}
