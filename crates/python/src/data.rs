//! What a read gives, as objects that NumPy and pyarrow take over without a copy.

use std::ffi::c_int;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use sourcebook::Data;

use crate::arrow::export_table;

#[derive(IntoPyObject)]
pub(crate) enum Values {
    Array(Array),
    Table(Table),
}

impl From<Data> for Values {
    fn from(data: Data) -> Self {
        match data {
            Data::Array(array) => Self::Array(array.into()),
            Data::Table(table) => Self::Table(Table(table)),
        }
    }
}

/// Owns the memory of a NumPy array, which keeps it as its base. Rust never touches the bytes again.
#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Array {
    array: sourcebook::Array,
    address: usize,
    len: usize,
}

impl From<sourcebook::Array> for Array {
    fn from(mut array: sourcebook::Array) -> Self {
        let bytes = array.as_bytes_mut();
        let len = bytes.len();
        let address = bytes.as_mut_ptr().expose_provenance();
        Self { array, address, len }
    }
}

#[pymethods]
impl Array {
    #[getter]
    fn dtype(&self) -> String {
        self.array.dtype().to_json().to_string()
    }

    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.array.shape().to_vec()
    }

    /// Lends the elements as writable bytes.
    #[allow(unsafe_code, reason = "the buffer protocol is a C interface")]
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let Self { address, len, .. } = *this.get();
        let start = std::ptr::with_exposed_provenance_mut(address);
        // SAFETY: Python passes a view to fill. The call makes it hold a reference to `this`, which
        // owns these bytes and never moves or touches them.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len as isize, 0, flags) }
        {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Table(sourcebook::Table);

#[pymethods]
impl Table {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer ignore the request; the consumer then casts.
        drop(requested_schema);
        export_table(py, self.0.clone())
    }
}
