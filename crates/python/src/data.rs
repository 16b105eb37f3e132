//! What a read gives, as objects that NumPy and pyarrow take over without a copy.

use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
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
            Data::Array(mut array) => {
                let bytes = array.as_bytes_mut();
                let len = bytes.len();
                let address = bytes.as_mut_ptr().expose_provenance();
                Self::Array(Array { array, address, len })
            }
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

    /// The elements as writable bytes.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (self.len,))?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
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
