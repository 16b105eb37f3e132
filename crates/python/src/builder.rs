use std::path::PathBuf;

use pyo3::prelude::*;
use sourcebook::catalogs::CatalogBuilder;

use crate::call::{call, from_json};
use crate::registry::Registry;

#[pyclass(module = "sourcebook._native")]
pub(crate) struct Builder(CatalogBuilder);

#[pymethods]
impl Builder {
    #[new]
    fn new() -> Self {
        Self(CatalogBuilder::new())
    }

    #[staticmethod]
    fn from_folder(py: Python<'_>, config: &str, registry: &Registry) -> PyResult<Self> {
        call(py, || CatalogBuilder::from_config(&from_json(config)?, &registry.0)).map(Self)
    }

    fn skipped(&self) -> Vec<String> {
        self.0.skipped().to_vec()
    }

    fn passed_over(&self) -> Vec<String> {
        self.0.passed_over().to_vec()
    }

    fn describe(&mut self, py: Python<'_>, description: &str, metadata: &str) -> PyResult<()> {
        call(py, || {
            from_json(metadata)
                .map(|metadata| _ = self.0.set_description(description).set_metadata(metadata))
        })
    }

    fn add_source(
        &mut self,
        py: Python<'_>,
        name: &str,
        config: &str,
        description: &str,
    ) -> PyResult<()> {
        call(py, || self.0.add_source(name, &from_json(config)?, description).map(drop))
    }

    fn add_entry(&mut self, py: Python<'_>, name: &str, definition: &str) -> PyResult<()> {
        call(py, || self.0.add_entry(name, from_json(definition)?).map(drop))
    }

    fn to_yaml(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || self.0.to_yaml(None))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        call(py, || self.0.save(path))
    }

    fn add_to(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        call(py, || self.0.add_to(path))
    }
}
