use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use opencl3::memory::ClMem;
use parking_lot::ReentrantMutex;
use sourcebook_core::ndarray::{ArrayRef, Dimension};
use sourcebook_core::plugin::Shape;
use sourcebook_core::{Array, DType, Element, Error, ErrorKind, Result};

use crate::Device;
use crate::driver::{self, Queue};
use crate::lease::Lease;
use crate::staging::Staging;

static LIVE: AtomicUsize = AtomicUsize::new(0);

type Callback = Box<dyn Fn(&Buffer) -> Result<()> + Send + Sync>;

/// A number of bytes on a device.
///
/// It takes memory from the device's pool on first use, and reads as zeros until it is set. Transfers
/// run after all that is on the device's queue, and are complete when they return.
///
/// ```no_run
/// use sourcebook_core::DType;
/// use sourcebook_device::{Buffer, devices};
///
/// for device in devices() {
///     let buffer = Buffer::new(&device, 4)?;
///     buffer.set_bytes(&[1, 2, 3, 4])?;
///     assert_eq!(buffer.read(&[4], DType::UInt8)?.as_bytes(), [1, 2, 3, 4]);
/// }
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
pub struct Buffer {
    device: Device,
    size: usize,
    on_initialize: Option<Callback>,
    /// Locked while the callback runs: it may use the buffer, but other threads must wait for it.
    lease: ReentrantMutex<RefCell<Option<Arc<Lease>>>>,
    /// The lease's handle or 0, which can be shown without waiting.
    handle: AtomicUsize,
}

/// A [`Buffer`]'s OpenCL memory object, which stays out of the pool while this exists. It may be up
/// to an eighth larger than the buffer.
pub struct Memory(Arc<Lease>);

impl Deref for Memory {
    type Target = opencl3::memory::Buffer<u8>;

    fn deref(&self) -> &Self::Target {
        self.0.memory()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory({:p})", self.get())
    }
}

impl Buffer {
    /// A buffer that has no memory yet.
    ///
    /// # Errors
    ///
    /// [`TooLarge`](ErrorKind::TooLarge) if the size is past the device's limit for one buffer.
    pub fn new(device: &Device, size: usize) -> Result<Self> {
        let limit = device.max_buffer_size();
        if size as u64 > limit {
            let cause =
                format!("{size} bytes are past the device's limit of {limit} for one buffer");
            return Err(Error::new(ErrorKind::TooLarge, cause).at(device));
        }
        LIVE.fetch_add(1, Relaxed);
        let (on_initialize, lease, handle) = Default::default();
        Ok(Self { device: device.clone(), size, on_initialize, lease, handle })
    }

    /// Runs `callback` each time the buffer takes memory, when it is zeroed and before the use that
    /// needed it. If the callback fails, that use fails and the memory is freed.
    #[must_use]
    pub fn on_initialize(
        mut self,
        callback: impl Fn(&Self) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.on_initialize = Some(Box::new(callback));
        self
    }

    /// How many buffers exist in this process, with or without memory.
    pub fn live_count() -> usize {
        LIVE.load(Relaxed)
    }

    /// The device, which has the buffer's context and queue.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether it holds memory now.
    pub fn is_allocated(&self) -> bool {
        self.handle.load(Relaxed) != 0
    }

    /// Returns the memory to the pool, as dropping does. A later use takes memory anew.
    pub fn free(&self) {
        if !driver::is_inherited() {
            self.install(None);
        }
    }

    /// The memory, for kernels of your own. Enqueue them on [`Device::queue`], or else finish them
    /// before the buffer is next read, set or freed.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Io`](ErrorKind::Io) if OpenCL fails. The error of an
    /// initializing callback is passed on.
    pub fn memory(&self) -> Result<Memory> {
        let lease = self.lease()?;
        lease.expose();
        Ok(Memory(lease))
    }

    /// Replaces the content. If the sizes differ, it is kept.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the sizes differ.
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Io`](ErrorKind::Io) if OpenCL fails.
    pub fn set_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.require_size("the data", bytes.len() as u128)?;
        self.overwrite(|queue, lease| queue.write(lease.memory(), bytes))
    }

    /// Replaces the content with an array's elements in logical order, whatever its strides.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the sizes differ.
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Io`](ErrorKind::Io) if OpenCL fails.
    pub fn set<T: Element, D: Dimension>(&self, array: &ArrayRef<T, D>) -> Result<()> {
        self.require_size("the array", array.len() as u128 * size_of::<T>() as u128)?;
        let packed = array.as_standard_layout();
        self.set_bytes(bytemuck::cast_slice(packed.as_slice().unwrap_or_default()))
    }

    /// Replaces the content with another buffer's. On one device the host is not involved, and
    /// between two the bytes pass through it. With itself, nothing happens.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the sizes differ.
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Io`](ErrorKind::Io) if OpenCL fails.
    pub fn set_from(&self, source: &Self) -> Result<()> {
        self.require_size("the source buffer", source.size as u128)?;
        if std::ptr::eq(self, source) || self.size == 0 {
            return Ok(());
        }
        let from = source.lease()?;
        let source_queue = source.device.work_queue()?;
        self.overwrite(|queue, to| {
            if self.device == source.device {
                source_queue.finish()?;
                return queue.copy(from.memory(), to.memory(), self.size);
            }
            queue.finish()?;
            let read = |offset, out: &mut [u8]| source_queue.read(from.memory(), offset, out);
            let sent = Staging::new(&self.device).write_with(to, 0, self.size, read);
            sent.and(to.settle())
        })
    }

    /// Reads the content as an array of this shape and type.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the sizes differ.
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Io`](ErrorKind::Io) if OpenCL fails.
    pub fn read(&self, shape: &[usize], dtype: DType) -> Result<Array> {
        let size = shape.iter().fold(dtype.size() as u128, |n, len| n.saturating_mul(*len as u128));
        self.require_size(
            format_args!("an array of shape {} and type {dtype}", Shape(shape)),
            size,
        )?;
        let mut array = Array::zeros(dtype, shape)?;
        self.read_bytes(array.as_bytes_mut())?;
        Ok(array)
    }

    /// Reads the content into an array of yours, in logical order, whatever its strides.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the sizes differ.
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Io`](ErrorKind::Io) if OpenCL fails.
    pub fn read_into<T: Element + bytemuck::Pod, D: Dimension>(
        &self,
        out: &mut ArrayRef<T, D>,
    ) -> Result<()> {
        if let Some(packed) = out.as_slice_mut() {
            return self.read_bytes(bytemuck::cast_slice_mut(packed));
        }
        out.assign(&self.read(out.shape(), T::DTYPE)?.view::<T>()?);
        Ok(())
    }

    /// Reads the content into bytes of yours.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the sizes differ.
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Io`](ErrorKind::Io) if OpenCL fails.
    pub fn read_bytes(&self, out: &mut [u8]) -> Result<()> {
        self.require_size("the destination", out.len() as u128)?;
        if self.size == 0 {
            return Ok(());
        }
        let lease = self.lease()?;
        self.device.work_queue()?.read(lease.memory(), 0, out).map_err(|e| e.at(&self.device))
    }

    /// A buffer with memory that the caller must overwrite whole before anyone else sees it.
    pub(crate) fn for_upload(device: &Device, size: usize) -> Result<(Self, Option<Arc<Lease>>)> {
        let buffer = Self::new(device, size)?;
        let lease = (size > 0).then(|| Lease::dirty(device, size).map(Arc::new)).transpose()?;
        buffer.install(lease.clone());
        Ok((buffer, lease))
    }

    fn require_size(&self, what: impl fmt::Display, size: u128) -> Result<()> {
        if size == self.size as u128 {
            return Ok(());
        }
        let capacity = self.size;
        Err(Error::invalid_argument(format!(
            "{what} has {size} bytes, but the buffer has {capacity}"
        )))
    }

    fn install(&self, lease: Option<Arc<Lease>>) {
        let held = self.lease.lock();
        self.handle.store(lease.as_ref().map_or(0, |lease| lease.memory().get().addr()), Relaxed);
        held.replace(lease);
    }

    /// The memory, ready to use.
    fn lease(&self) -> Result<Arc<Lease>> {
        driver::require_own_process()?;
        let held = self.lease.lock();
        if let Some(lease) = held.borrow().clone() {
            return lease.settle().map(|()| lease).map_err(|error| error.at(&self.device));
        }
        let lease = Arc::new(Lease::dirty(&self.device, self.size)?);
        let zeroed = self.device.transfer_queue()?.zero(lease.memory(), 0, self.size.max(1));
        zeroed.map_err(|error| error.at(&self.device))?;
        self.install(Some(lease.clone()));
        if let Some(callback) = &self.on_initialize {
            callback(self).inspect_err(|_| self.free())?;
            if !held.borrow().as_ref().is_some_and(|now| Arc::ptr_eq(now, &lease)) {
                return Err(Error::invalid_argument("on_initialize freed its buffer"));
            }
        }
        Ok(lease)
    }

    /// Runs a write of every byte. New memory is not zeroed first, unless a callback would see it.
    fn overwrite(&self, write: impl FnOnce(&Queue, &Lease) -> Result<()>) -> Result<()> {
        if self.size == 0 {
            return Ok(());
        }
        let queue = self.device.work_queue()?;
        let _held = self.lease.lock();
        let lease = match self.is_allocated() || self.on_initialize.is_some() {
            true => self.lease()?,
            false => Arc::new(Lease::dirty(&self.device, self.size)?),
        };
        write(queue, &lease).map_err(|error| error.at(&self.device))?;
        self.install(Some(lease));
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, Relaxed);
    }
}

/// Shows the size, the memory's handle or `unallocated`, and the device.
impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.handle.load(Relaxed) {
            0 => write!(f, "{} bytes, unallocated, on {}", self.size, self.device),
            handle => write!(f, "{} bytes, {handle:#x}, on {}", self.size, self.device),
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({self})")
    }
}
