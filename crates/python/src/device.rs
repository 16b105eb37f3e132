//! OpenCL buffers. Handles cross to and from pyopencl as integers, and arrays as plain bytes.

use std::error::Error as _;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, PoisonError};

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use sourcebook::device::opencl3::command_queue::CommandQueue;
use sourcebook::device::opencl3::memory::ClMem;
use sourcebook::device::{self, DeviceArray, Parts};
use sourcebook::{Error, Result};

use crate::call::{call, from_python};
use crate::source::Source;

#[pyclass(frozen, eq, hash, module = "sourcebook._native")]
#[derive(PartialEq, Hash)]
pub(crate) struct Device(device::Device);

#[pymethods]
impl Device {
    /// The devices, and the hint if there is one.
    #[staticmethod]
    fn all(py: Python<'_>) -> PyResult<(Vec<Self>, Option<&'static str>)> {
        call(py, || Ok((device::devices().into_iter().map(Self).collect(), device::hint())))
    }

    /// `queue` is a `pyopencl.CommandQueue`, which keeps its handle alive meanwhile.
    #[staticmethod]
    fn from_queue(queue: &Bound<'_, PyAny>) -> PyResult<Self> {
        let handle: isize = queue.getattr("int_ptr")?.extract()?;
        let dimensions = queue.getattr("device")?.getattr("max_work_item_dimensions")?.extract()?;
        let borrowed = ManuallyDrop::new(CommandQueue::new(handle as _, dimensions));
        call(queue.py(), || device::Device::from_queue(&borrowed)).map(Self)
    }

    /// The name, kind, memory, largest buffer and platform.
    fn facts(&self) -> (&str, String, u64, u64, &str) {
        let device = &self.0;
        (
            device.name(),
            device.kind().to_string(),
            device.memory(),
            device.max_buffer_size(),
            device.platform(),
        )
    }

    fn queue(&self, py: Python<'_>) -> PyResult<isize> {
        call(py, || Ok(self.0.queue()?.get() as isize))
    }

    /// The pool's bytes in use, idle bytes, allocations, reuses and cap.
    fn usage(&self) -> (usize, usize, u64, u64, usize) {
        let usage = self.0.pool().usage();
        (usage.in_use, usage.idle, usage.allocations, usage.reuses, self.0.pool().cap())
    }

    fn set_cap(&self, py: Python<'_>, cap: usize) {
        py.detach(|| self.0.pool().set_cap(cap));
    }

    fn clear(&self, py: Python<'_>) {
        py.detach(|| self.0.pool().clear());
    }

    fn stream(
        &self,
        py: Python<'_>,
        source: &Source,
        columns: Option<Vec<String>>,
    ) -> PyResult<DeviceParts> {
        let parts = call(py, || match columns {
            Some(columns) => device::columns_to_device(&source.0, columns, &self.0),
            None => device::to_device(&source.0, &self.0),
        })?;
        Ok(DeviceParts(Mutex::new(parts)))
    }
}

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Buffer(device::Buffer);

#[pymethods]
impl Buffer {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        size: usize,
        on_initialize: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let buffer = call(py, || device::Buffer::new(&device.0, size))?;
        let Some(callback) = on_initialize else { return Ok(Self(buffer)) };
        Ok(Self(buffer.on_initialize(move |_| {
            Python::attach(|py| {
                callback.call0(py).map(drop).map_err(|error| from_python(py, error))
            })
        })))
    }

    #[staticmethod]
    fn live_count() -> usize {
        device::Buffer::live_count()
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    #[getter]
    fn allocated(&self) -> bool {
        self.0.is_allocated()
    }

    fn free(&self, py: Python<'_>) {
        py.detach(|| self.0.free());
    }

    fn handle(&self, py: Python<'_>) -> PyResult<isize> {
        using(py, || Ok(self.0.memory()?.get() as isize))
    }

    fn write(&self, py: Python<'_>, bytes: PyBuffer<u8>) -> PyResult<()> {
        using(py, || self.0.set_bytes(borrow(&bytes)?))
    }

    fn copy(&self, py: Python<'_>, source: &Self) -> PyResult<()> {
        using(py, || self.0.set_from(&source.0))
    }

    fn read(&self, py: Python<'_>, mut out: PyBuffer<u8>) -> PyResult<()> {
        using(py, || self.0.read_bytes(borrow_mut(&mut out)?))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

/// As [`call`], but an exception of the caller's own `on_initialize` is raised as it is.
fn using<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    call(py, || match work() {
        Err(error) => match error.source().and_then(|source| source.downcast_ref::<PyErr>()) {
            Some(raised) => Ok(Err(Python::attach(|py| raised.clone_ref(py)))),
            None => Err(error),
        },
        Ok(value) => Ok(Ok(value)),
    })?
}

#[allow(unsafe_code, reason = "a copy would halve the speed of a transfer")]
fn borrow(bytes: &PyBuffer<u8>) -> Result<&[u8]> {
    match bytes.len_bytes() {
        0 => Ok(&[]),
        _ if !bytes.is_c_contiguous() => {
            Err(Error::invalid_argument("the bytes must be contiguous"))
        }
        // SAFETY: the exporter keeps these `len` bytes in place until the view is released. As with
        // NumPy's own functions, the caller must not change them from another thread meanwhile.
        len => Ok(unsafe { std::slice::from_raw_parts(bytes.buf_ptr().cast(), len) }),
    }
}

#[allow(unsafe_code, reason = "a copy would halve the speed of a transfer")]
fn borrow_mut(bytes: &mut PyBuffer<u8>) -> Result<&mut [u8]> {
    match borrow(bytes)?.len() {
        0 => Ok(&mut []),
        _ if bytes.readonly() => Err(Error::invalid_argument("the destination is read-only")),
        // SAFETY: as in `borrow`, and the exporter allows writing.
        len => Ok(unsafe { std::slice::from_raw_parts_mut(bytes.buf_ptr().cast(), len) }),
    }
}

/// A buffer, its type as JSON, and its shape.
type Typed = (Buffer, String, Vec<usize>);

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct DeviceParts(Mutex<Parts<'static>>);

#[pymethods]
impl DeviceParts {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    /// A part's arrays, and their names if they are columns.
    fn __next__(&self, py: Python<'_>) -> PyResult<Option<(Vec<Typed>, Vec<String>)>> {
        let part =
            call(py, || self.0.lock().unwrap_or_else(PoisonError::into_inner).next().transpose())?;
        let typed = |array: DeviceArray| {
            let dtype = array.dtype().to_json().to_string();
            let shape = array.shape().to_vec();
            (Buffer(array.into_buffer()), dtype, shape)
        };
        Ok(part.map(|part| {
            let names = part.column_names().to_vec();
            (part.into_arrays().into_iter().map(typed).collect(), names)
        }))
    }
}

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Uploader(Mutex<device::Uploader>);

#[pymethods]
impl Uploader {
    #[new]
    fn new(device: &Device) -> Self {
        Self(Mutex::new(device::Uploader::new(&device.0)))
    }

    fn send(&self, py: Python<'_>, bytes: PyBuffer<u8>) -> PyResult<Buffer> {
        call(py, || self.0.lock().unwrap_or_else(PoisonError::into_inner).send(borrow(&bytes)?))
            .map(Buffer)
    }
}
