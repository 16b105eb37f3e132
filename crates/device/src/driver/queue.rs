use std::ptr::null;
use std::sync::Arc;

use opencl3::command_queue::{self as cl, CommandQueue};
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::memory::ClMem;
use opencl3::types::{CL_BLOCKING, cl_command_queue, cl_event, cl_int};
use sourcebook_core::Result;

use super::{Owned, RawMemory, failed};

/// The most that one command clears. NVIDIA's driver hangs or fails on a fill of 2 GiB or more.
const MAX_FILL_BYTES: usize = 256 << 20;

/// The end of a command.
#[derive(Clone)]
pub(crate) struct Done(Arc<Owned<Event>>);

impl Done {
    pub(super) fn new(event: Event) -> Self {
        Self(Arc::new(event.into()))
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.0.wait().map_err(failed("to complete a command"))
    }
}

/// A queue whose transfers run after all that was enqueued before them, and are complete on return.
/// The driver checks each range against the memory's size.
pub(crate) struct Queue {
    pub(crate) raw: Owned<CommandQueue>,
    is_out_of_order: bool,
}

impl Queue {
    pub(crate) fn new(context: &Context) -> Result<Self> {
        let raw = CommandQueue::create_default(context, 0).map_err(failed("to make a queue"))?;
        Ok(Self { raw: raw.into(), is_out_of_order: false })
    }

    /// A reference of our own to a caller's queue.
    pub(crate) fn retain(queue: &CommandQueue) -> Result<Self> {
        let properties = queue.properties().map_err(failed("to describe the queue"))?;
        // SAFETY: the queue is alive, and `CommandQueue` releases this reference.
        unsafe { cl::retain_command_queue(queue.get()) }.map_err(failed("to keep the queue"))?;
        Ok(Self {
            raw: CommandQueue::new(queue.get(), queue.max_work_item_dimensions()).into(),
            is_out_of_order: properties & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
        })
    }

    pub(crate) fn write(&self, to: &RawMemory, bytes: &[u8]) -> Result<()> {
        let len = bytes.len();
        let from = bytes.as_ptr().cast();
        // SAFETY: the call blocks, so `bytes` is borrowed for as long as the driver reads it.
        self.run("to write to the device", |queue| unsafe {
            cl::enqueue_write_buffer(queue, to.get(), CL_BLOCKING, 0, len, from, 0, null())
        })
    }

    pub(crate) fn read(&self, from: &RawMemory, offset: usize, out: &mut [u8]) -> Result<()> {
        let len = out.len();
        let to = out.as_mut_ptr().cast();
        // SAFETY: the call blocks, so `out` is borrowed for as long as the driver writes it.
        self.run("to read from the device", |queue| unsafe {
            cl::enqueue_read_buffer(queue, from.get(), CL_BLOCKING, offset, len, to, 0, null())
        })
    }

    pub(crate) fn copy(&self, from: &RawMemory, to: &RawMemory, len: usize) -> Result<()> {
        // SAFETY: both objects are alive, and no host memory is involved.
        self.run("to copy on the device", |queue| unsafe {
            cl::enqueue_copy_buffer(queue, from.get(), to.get(), 0, 0, len, 0, null())
        })
    }

    pub(crate) fn zero(&self, memory: &RawMemory, offset: usize, len: usize) -> Result<()> {
        let end = offset + len;
        let mut starts = (offset..end).step_by(MAX_FILL_BYTES);
        starts
            .try_for_each(|start| self.zero_at_once(memory, start, MAX_FILL_BYTES.min(end - start)))
    }

    fn zero_at_once(&self, memory: &RawMemory, offset: usize, len: usize) -> Result<()> {
        static ZEROS: [u8; 128] = [0; 128];
        // A pattern must divide the offset and the length, and drivers fill faster with a wide one.
        let width = 1 << (offset | len | ZEROS.len()).trailing_zeros();
        let pattern = ZEROS.as_ptr().cast();
        // SAFETY: the pattern is static, and at least `width` bytes long.
        self.run("to clear memory", |queue| unsafe {
            cl::enqueue_fill_buffer(queue, memory.get(), pattern, width, offset, len, 0, null())
        })
    }

    /// The end of all that has been enqueued so far.
    pub(crate) fn mark(&self) -> Result<Done> {
        // SAFETY: there is no event to wait for, so none can be invalid.
        let event = unsafe { self.raw.enqueue_marker_with_wait_list(&[]) };
        let done = Done::new(event.map_err(failed("to mark the queue"))?);
        self.flush().map(|()| done)
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.raw.flush().map_err(failed("to start the queue's commands"))
    }

    pub(crate) fn finish(&self) -> Result<()> {
        self.raw.finish().map_err(failed("to finish the queue's commands"))
    }

    fn run(
        &self,
        doing: &str,
        enqueue: impl FnOnce(cl_command_queue) -> Result<cl_event, cl_int>,
    ) -> Result<()> {
        if self.is_out_of_order {
            self.finish()?;
        }
        Event::new(enqueue(self.raw.get()).map_err(failed(doing))?).wait().map_err(failed(doing))
    }
}
