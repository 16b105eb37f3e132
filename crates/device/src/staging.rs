use std::collections::VecDeque;

use sourcebook_core::{Array, DType, Interrupt, Result};

use crate::Device;
use crate::driver::{self, Pinned};
use crate::lease::Lease;

pub(crate) const SLOT_BYTES: usize = 16 << 20;
/// One slot is filled while the other is sent.
const SLOTS: usize = 2;
/// Long copies go in steps, so that sending starts early and finds the bytes still in the cache.
pub(crate) const STEP_BYTES: usize = 2 << 20;

/// Pinned host memory in two slots, through which bytes reach a device. Dropping it waits for them.
pub(crate) struct Staging {
    device: Device,
    /// The last slot is the one being filled.
    slots: VecDeque<Pinned>,
}

/// Where a run of staged bytes goes.
pub(crate) struct Target<'a> {
    pub(crate) lease: &'a Lease,
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

impl Staging {
    pub(crate) fn new(device: &Device) -> Self {
        Self { device: device.clone(), slots: VecDeque::new() }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn write(&mut self, lease: &Lease, offset: usize, bytes: &[u8]) -> Result<()> {
        self.write_with(lease, offset, bytes.len(), |at, out| {
            Interrupt::check()?;
            out.copy_from_slice(&bytes[at..][..out.len()]);
            Ok(())
        })
    }

    /// Sends `len` bytes in steps. `fill` is told how far into them each step lies.
    pub(crate) fn write_with(
        &mut self,
        lease: &Lease,
        offset: usize,
        len: usize,
        mut fill: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        (0..len).step_by(STEP_BYTES).try_for_each(|at| {
            let target = Target { lease, offset: offset + at, len: STEP_BYTES.min(len - at) };
            self.stage(&[target], |out| fill(at, out))
        })
    }

    /// Sends what one call of `fill` gives to the targets, one after another.
    pub(crate) fn scatter(
        &mut self,
        targets: &[Target<'_>],
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let len = targets.iter().map(|target| target.len).sum();
        if len <= SLOT_BYTES {
            return self.stage(targets, fill);
        }
        let mut whole = Array::zeros(DType::UInt8, &[len])?;
        fill(whole.as_bytes_mut())?;
        let mut rest = whole.as_bytes();
        targets.iter().try_for_each(|target| {
            let part;
            (part, rest) = rest.split_at(target.len);
            self.write(target.lease, target.offset, part)
        })
    }

    fn stage(
        &mut self,
        targets: &[Target<'_>],
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let len = targets.iter().map(|target| target.len).sum();
        let queue = self.device.transfer_queue()?.clone();
        let slot = self.slot_with_room(len)?;
        fill(&mut slot.unused()[..len])?;
        for Target { lease, offset, len } in targets {
            lease.set_upload(slot.send(*len, lease.memory(), *offset)?);
        }
        slot.align();
        queue.flush()
    }

    fn slot_with_room(&mut self, len: usize) -> Result<&mut Pinned> {
        // Changing slots early uses only the start of each, which stays in the processor cache.
        let is_spent = |slot: &Pinned| slot.room() < len.max(SLOT_BYTES - STEP_BYTES / 2);
        if self.slots.back().is_none_or(is_spent) {
            let device = &self.device;
            let pool = self.device.pool();
            let new =
                || Pinned::new(device.context()?, device.transfer_queue()?.clone(), SLOT_BYTES);
            let oldest = (self.slots.len() == SLOTS).then(|| self.slots.pop_front()).flatten();
            let slot = oldest.or_else(|| pool.take_staging());
            let mut slot = slot.map_or_else(|| pool.retrying(new), Ok).map_err(|e| e.at(device))?;
            slot.reclaim().map_err(|error| error.at(device))?;
            self.slots.push_back(slot);
        }
        Ok(self.slots.back_mut().expect("one was just added"))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // A write that failed is reported by its buffer.
        for mut slot in self.slots.drain(..).filter(|_| !driver::is_inherited()) {
            if slot.reclaim().is_ok() {
                self.device.pool().keep_staging(slot, SLOTS);
            }
        }
    }
}
