use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use opencl3::memory::CL_MEM_ALLOC_HOST_PTR;
use opencl3::platform::Platform;
use opencl3::types::cl_device_id;
use sourcebook_core::Result;
use sourcebook_core::plugin::storage::PerProcess;

use crate::driver::{self, Owned, Queue, RawMemory, failed};
use crate::pool::{Allocator, Pool};

/// What sort of processor a [`Device`] is. It displays in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A graphics processor.
    Gpu,
    /// A dedicated accelerator, such as an FPGA.
    Accelerator,
    /// The host's own processor.
    Cpu,
    /// Anything else.
    Other,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gpu => "gpu",
            Self::Accelerator => "accelerator",
            Self::Cpu => "cpu",
            Self::Other => "other",
        })
    }
}

/// An OpenCL device with a context, a queue and a [`Pool`], which are made on first use.
///
/// Clones share all three. Two devices are equal if they share a pool.
#[derive(Clone)]
pub struct Device {
    shared: Arc<Shared>,
    queue: Arc<OnceLock<Queue>>,
}

/// One device in one context.
struct Shared {
    id: opencl3::device::Device,
    name: String,
    platform: String,
    kind: Kind,
    memory: u64,
    max_buffer_size: u64,
    pool: Pool,
    transfer_queue: OnceLock<Arc<Queue>>,
    context: OnceLock<Owned<Context>>,
}

/// Every device in use, so that all queues of one context find the same pool.
static KNOWN: LazyLock<PerProcess<Vec<Weak<Shared>>>> = LazyLock::new(PerProcess::default);

impl Device {
    pub(crate) fn describe(id: cl_device_id) -> Result<Self> {
        let id = opencl3::device::Device::new(id);
        let shared = || -> opencl3::Result<Shared> {
            let types = id.dev_type()?;
            let memory = id.global_mem_size()?;
            let kinds = [
                (CL_DEVICE_TYPE_GPU, Kind::Gpu),
                (CL_DEVICE_TYPE_ACCELERATOR, Kind::Accelerator),
                (CL_DEVICE_TYPE_CPU, Kind::Cpu),
            ];
            Ok(Shared {
                id,
                name: id.name()?.trim().to_owned(),
                platform: Platform::new(id.platform()?).name()?.trim().to_owned(),
                kind: kinds.iter().find(|(bit, _)| types & bit != 0).map_or(Kind::Other, |k| k.1),
                memory,
                max_buffer_size: id.max_mem_alloc_size()?,
                pool: Pool::new(memory as usize),
                transfer_queue: OnceLock::new(),
                context: OnceLock::new(),
            })
        };
        let shared = Arc::new(shared().map_err(failed("to describe a device"))?);
        KNOWN.lock().push(Arc::downgrade(&shared));
        Ok(Self { shared, queue: Arc::default() })
    }

    /// The device of a queue of your own. Its buffers are made in that queue's context, and their
    /// transfers run after whatever you have enqueued there, even if the queue is out of order.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](sourcebook_core::ErrorKind::OutOfMemory) or
    /// [`Io`](sourcebook_core::ErrorKind::Io) if OpenCL fails. It is also an error to call this in a
    /// forked child of a process that has used OpenCL.
    pub fn from_queue(queue: &CommandQueue) -> Result<Self> {
        driver::require_own_process()?;
        let (id, context) = driver::context_of(queue)?;
        let known = {
            let mut known = KNOWN.lock();
            known.retain(|shared| shared.strong_count() > 0);
            known.iter().filter_map(Weak::upgrade).find(|shared| {
                shared.id.id() == id
                    && shared.context.get().is_some_and(|existing| existing.get() == context.get())
            })
        };
        let shared = known.map_or_else(|| Self::describe(id).map(|new| new.shared), Ok)?;
        shared.context.get_or_init(|| context.into());
        Ok(Self { shared, queue: Arc::new(Queue::retain(queue)?.into()) })
    }

    /// The name that the driver gives it.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// The name of its driver's platform.
    pub fn platform(&self) -> &str {
        &self.shared.platform
    }

    /// What sort of processor it is.
    pub fn kind(&self) -> Kind {
        self.shared.kind
    }

    /// Its global memory, in bytes.
    pub fn memory(&self) -> u64 {
        self.shared.memory
    }

    /// The size of the largest buffer that it can make, in bytes.
    pub fn max_buffer_size(&self) -> u64 {
        self.shared.max_buffer_size
    }

    /// Where its buffers take their memory from.
    pub fn pool(&self) -> &Pool {
        &self.shared.pool
    }

    /// The context of its buffers, to build programs in.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](sourcebook_core::ErrorKind::OutOfMemory) or
    /// [`Io`](sourcebook_core::ErrorKind::Io) if OpenCL fails. It is also an error to call this in a
    /// forked child of a process that has used OpenCL.
    pub fn context(&self) -> Result<&Context> {
        let make = || Context::from_device(&self.shared.id).map_err(failed("to make a context"));
        self.once(&self.shared.context, || Ok(make()?.into())).map(|context| &**context)
    }

    /// The queue of its buffers. Kernels enqueued here are in order with their transfers and freeing.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](sourcebook_core::ErrorKind::OutOfMemory) or
    /// [`Io`](sourcebook_core::ErrorKind::Io) if OpenCL fails. It is also an error to call this in a
    /// forked child of a process that has used OpenCL.
    pub fn queue(&self) -> Result<&CommandQueue> {
        Ok(&self.work_queue()?.raw)
    }

    pub(crate) fn work_queue(&self) -> Result<&Queue> {
        self.once(&self.queue, || Queue::new(self.context()?))
    }

    /// A queue of our own, so that uploads do not wait behind the caller's kernels.
    pub(crate) fn transfer_queue(&self) -> Result<&Arc<Queue>> {
        self.once(&self.shared.transfer_queue, || Queue::new(self.context()?).map(Arc::new))
    }

    fn once<'a, T>(
        &self,
        cell: &'a OnceLock<T>,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<&'a T> {
        driver::require_own_process()?;
        match cell.get() {
            Some(made) => Ok(made),
            None => make().map(|made| cell.get_or_init(|| made)).map_err(|error| error.at(self)),
        }
    }
}

impl Allocator for Device {
    fn max_size(&self) -> usize {
        self.max_buffer_size() as usize
    }

    fn allocate(&self, size: usize) -> Result<RawMemory> {
        // A CPU's memory is the host's. If it is requested as such it is allocated at once, whereas
        // PoCL ends the process when a deferred allocation fails.
        let flags = if self.kind() == Kind::Cpu { CL_MEM_ALLOC_HOST_PTR } else { 0 };
        let memory = driver::allocate(self.context()?, flags, size)?;
        // The first use makes the driver find the room, so that a failure shows here.
        self.zero(&memory, 0, 1)?;
        Ok(memory)
    }

    fn zero(&self, memory: &RawMemory, offset: usize, len: usize) -> Result<()> {
        self.transfer_queue()?.zero(memory, offset, len)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.shared).hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({}, {}, {} bytes)", self.name(), self.kind(), self.memory())
    }
}
