//! Safe calls into the OpenCL driver. All of the crate's `unsafe` is here.

#![allow(unsafe_code, reason = "OpenCL is a C interface")]

mod pinned;
mod queue;

use std::ops::Deref;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use opencl3::command_queue::{CL_QUEUE_DEVICE, CommandQueue, get_command_queue_info};
use opencl3::context::Context;
use opencl3::context::context::retain_context;
use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError,
};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::types::{cl_device_id, cl_mem_flags};
use sourcebook_core::{Error, ErrorKind, Result};

pub(crate) use self::pinned::Pinned;
pub(crate) use self::queue::{Done, Queue};

/// The process that first called the driver, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Whether the driver was started before a fork. Its threads are gone then, so a call would hang.
pub(crate) fn is_inherited() -> bool {
    let process = std::process::id();
    OWNER.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|owner| owner != process)
}

pub(crate) fn require_own_process() -> Result<()> {
    if is_inherited() {
        return Err(Error::unsupported(
            "OpenCL was started before this process forked, and cannot work in it; use the device \
             in the parent, or start workers with spawn",
        ));
    }
    Ok(())
}

/// An OpenCL object that a forked child leaves alone when it is dropped.
pub(crate) struct Owned<T>(Option<T>);

impl<T> From<T> for Owned<T> {
    fn from(object: T) -> Self {
        Self(Some(object))
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if is_inherited() {
            std::mem::forget(self.0.take());
        }
    }
}

pub(crate) type RawMemory = Owned<Buffer<u8>>;

/// Turns the driver's code into an error that says what was being done.
pub(crate) fn failed<E: Into<ClError>>(doing: &str) -> impl Fn(E) -> Error {
    move |error| {
        let error = error.into();
        let kind = match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_OUT_OF_RESOURCES => {
                ErrorKind::OutOfMemory
            }
            _ => ErrorKind::Io,
        };
        Error::new(kind, format!("OpenCL failed {doing}: {error} ({})", error.0))
    }
}

/// Memory whose content is undefined. A driver may put off finding room for it until its first use.
pub(crate) fn allocate(context: &Context, flags: cl_mem_flags, size: usize) -> Result<RawMemory> {
    // SAFETY: no flag of ours asks for a host pointer, and none is given.
    let memory =
        unsafe { Buffer::create(context, CL_MEM_READ_WRITE | flags, size, ptr::null_mut()) };
    Ok(memory.map_err(failed(&format!("to allocate {size} bytes")))?.into())
}

/// The device of a caller's queue, and a reference of our own to its context.
pub(crate) fn context_of(queue: &CommandQueue) -> Result<(cl_device_id, Context)> {
    let doing = "to describe the queue";
    let device = get_command_queue_info(queue.get(), CL_QUEUE_DEVICE).map_err(failed(doing))?;
    let device = isize::from(device) as cl_device_id;
    let context = queue.context().map_err(failed(doing))?;
    // SAFETY: the queue keeps its context alive, and `Context` releases this reference.
    unsafe { retain_context(context) }.map_err(failed(doing))?;
    Ok((device, Context::new(context, &[device])))
}
