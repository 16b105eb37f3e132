use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

use opencl3::command_queue::enqueue_write_buffer;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use sourcebook_core::Result;

use super::{Done, Queue, RawMemory, allocate, failed, is_inherited};

/// This alignment is enough for any element type.
const ALIGNMENT: usize = 64;

/// Host memory that the driver allocated, which is how OpenCL offers pinned pages. It is filled from
/// the front, and sent from while the rest is filled.
pub(crate) struct Pinned {
    memory: RawMemory,
    /// The queue is in order, so when the last write has ended, all have.
    queue: Arc<Queue>,
    /// The pointer is atomic only so that the struct may move between threads.
    start: AtomicPtr<u8>,
    len: usize,
    /// Writes may still be reading the bytes before this.
    used: usize,
    last_write: Option<Done>,
}

impl Pinned {
    pub(crate) fn new(context: &Context, queue: Arc<Queue>, len: usize) -> Result<Self> {
        let memory = allocate(context, CL_MEM_ALLOC_HOST_PTR, len)?;
        queue.zero(&memory, 0, len)?;
        let mut start = null_mut();
        let flags = CL_MAP_READ | CL_MAP_WRITE;
        // SAFETY: the range is the whole object, which no command names until it is unmapped.
        unsafe {
            queue.raw.enqueue_map_buffer(&memory, CL_BLOCKING, flags, 0, len, &mut start, &[])
        }
        .map_err(failed("to map staging memory"))?;
        let start = AtomicPtr::new(start.cast());
        Ok(Self { memory, queue, start, len, used: 0, last_write: None })
    }

    pub(crate) fn room(&self) -> usize {
        self.len - self.used
    }

    /// The bytes that no write is reading.
    pub(crate) fn unused(&mut self) -> &mut [u8] {
        // SAFETY: the mapping has `len` initialised bytes and lasts as long as `self`, and the driver
        // reads only those before `used`.
        unsafe { std::slice::from_raw_parts_mut(self.start.get_mut().add(self.used), self.room()) }
    }

    /// Starts to write the first `len` unused bytes into `to`.
    pub(crate) fn send(&mut self, len: usize, to: &RawMemory, offset: usize) -> Result<Done> {
        let from = self.unused()[..len].as_ptr().cast();
        let queue = self.queue.raw.get();
        self.used += len;
        // SAFETY: these bytes are neither lent nor unmapped until `last_write` has ended.
        let event = unsafe {
            enqueue_write_buffer(queue, to.get(), CL_NON_BLOCKING, offset, len, from, 0, null())
        };
        let done = Done::new(Event::new(event.map_err(failed("to write to the device"))?));
        Ok(self.last_write.insert(done).clone())
    }

    pub(crate) fn align(&mut self) {
        self.used = self.used.next_multiple_of(ALIGNMENT).min(self.len);
    }

    /// Waits for the writes, after which all is unused.
    pub(crate) fn reclaim(&mut self) -> Result<()> {
        if let Some(write) = self.last_write.take() {
            write.wait()?;
        }
        self.used = 0;
        Ok(())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if !is_inherited() {
            let memory = self.memory.get();
            let start = self.start.get_mut().cast();
            // SAFETY: this is the mapping that `new` made, and the queue ends the writes from it first.
            let _ = unsafe { self.queue.raw.enqueue_unmap_mem_object(memory, start, &[]) };
            let _ = self.queue.finish();
        }
    }
}
