use pyo3::prelude::*;
use sourcebook::catalogs::{Check, Lock};

use crate::call::{call, from_json, to_json};

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Catalog(pub(crate) sourcebook::Catalog);

#[pymethods]
impl Catalog {
    #[getter]
    fn description(&self) -> &str {
        self.0.description()
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    fn walk(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let names = || {
            self.0
                .walk()?
                .into_iter()
                .map(|(entry, error)| error.map_or(Ok(entry.name), Err))
                .collect()
        };
        call(py, names)
    }

    fn check(&self, py: Python<'_>, write: bool, verify: bool) -> PyResult<String> {
        let lock = if write {
            Lock::Write
        } else if verify {
            Lock::Verify
        } else {
            Lock::Ignore
        };
        call(py, || to_json(&Check::run(&self.0, lock)?.outcomes))
    }

    fn config(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || to_json(self.0.config()))
    }

    fn metadata(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || to_json(&self.0.metadata()))
    }

    /// The names of all entries, or of those that match a search.
    #[pyo3(signature = (search=None))]
    fn names(&self, search: Option<&str>) -> Vec<&str> {
        let entries =
            self.0.entries().iter().filter(|entry| search.is_none_or(|text| entry.matches(text)));
        entries.map(|entry| entry.name.as_str()).collect()
    }

    fn catalog_names(&self) -> Vec<&str> {
        self.0
            .entries()
            .iter()
            .filter(|entry| entry.is_catalog)
            .map(|entry| entry.name.as_str())
            .collect()
    }

    /// An entry's driver, description and parameters' names, and whether it is a catalog.
    fn entry(&self, py: Python<'_>, name: &str) -> PyResult<(String, String, Vec<String>, bool)> {
        let entry = call(py, || self.0.entry(name))?;
        let parameters = entry.parameters.into_iter().map(|parameter| parameter.name).collect();
        Ok((entry.driver, entry.description, parameters, entry.is_catalog))
    }

    fn configure(&self, py: Python<'_>, name: &str, parameters: &str) -> PyResult<String> {
        call(py, || to_json(&self.0.configure(name, &from_json(parameters)?)?))
    }

    fn describe(&self, py: Python<'_>, name: &str, parameters: &str) -> PyResult<String> {
        call(py, || to_json(&self.0.describe(name, &from_json(parameters)?)?))
    }
}
