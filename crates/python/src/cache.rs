//! The cache of downloads, unpacked archives and indexes.

use std::path::PathBuf;

use pyo3::prelude::*;
use sourcebook::Result;

use crate::call::{call, to_json};

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Cache(sourcebook::Cache);

#[pymethods]
impl Cache {
    #[new]
    fn new(py: Python<'_>, folder: Option<PathBuf>) -> PyResult<Self> {
        let open = || folder.map_or_else(sourcebook::Cache::from_env, sourcebook::Cache::at);
        call(py, || -> Result<_> { Ok(Self(open()?)) })
    }

    #[getter]
    fn folder(&self) -> &std::path::Path {
        self.0.folder()
    }

    fn list(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || to_json(&self.0.list()?))
    }

    fn clear(&self, py: Python<'_>) -> PyResult<u64> {
        call(py, || Ok(self.0.clear()?))
    }
}
