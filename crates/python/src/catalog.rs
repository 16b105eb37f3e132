use std::collections::HashSet;

use pyo3::prelude::*;
use sourcebook::Error;
use sourcebook::catalogs::{Check, Lock};

use crate::call::{call, from_json, to_json};
use crate::dataset::{self, Dataset, dataset_of};
use crate::source::Source;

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

    /// The names of all entries, or of those at and below some paths.
    fn walk(&self, py: Python<'_>, within: Option<HashSet<String>>) -> PyResult<Vec<String>> {
        let is_wanted = |name: &str| {
            let mut paths = name.match_indices('/').map(|(at, _)| &name[..at]).chain([name]);
            within.as_ref().is_none_or(|within| paths.any(|path| within.contains(path)))
        };
        let names = || {
            let wanted = self.0.walk()?.into_iter().filter(|(entry, _)| is_wanted(&entry.name));
            wanted.map(|(entry, error)| error.map_or(Ok(entry.name), Err)).collect()
        };
        call(py, names)
    }

    /// For each hit, the names of the catalogs that lead to it, and then its own.
    fn search(&self, py: Python<'_>, text: &str, depth: usize) -> PyResult<Vec<Vec<String>>> {
        let hits = call(py, || self.0.search(text, depth))?;
        Ok(hits.into_iter().map(|hit| [hit.parents, vec![hit.entry.name]].concat()).collect())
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

    /// The metadata, and the pointers to its floats that JSON cannot hold.
    fn metadata(&self, py: Python<'_>) -> PyResult<(String, &[String])> {
        call(py, || Ok((to_json(&self.0.metadata())?, self.0.non_finite())))
    }

    fn names(&self) -> Vec<&str> {
        self.0.entries().iter().map(|entry| entry.name.as_str()).collect()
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

    fn with_args(&self, py: Python<'_>, args: &str) -> PyResult<Self> {
        call(py, || self.0.with_args(&from_json(args)?)).map(Self)
    }

    #[getter]
    fn is_dataset(&self) -> bool {
        self.0.dataset().is_some()
    }

    fn dataset(&self, py: Python<'_>) -> PyResult<Dataset<'_>> {
        call(py, || dataset::describe(&self.0))
    }

    /// A dataset as `inspect --json` prints it.
    fn schema(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || to_json(&dataset_of(&self.0)?.to_json()))
    }

    fn groups(&self) -> &[String] {
        self.0.dataset().map_or(&[], |dataset| &dataset.groups)
    }

    /// A dataset's variable, in the versions of its files that were described.
    fn open_variable(&self, py: Python<'_>, name: &str) -> PyResult<Source> {
        let open = || {
            let dataset = dataset_of(&self.0)?;
            let names = dataset.variables.iter().map(|variable| &variable.name);
            dataset
                .variable(name)
                .ok_or_else(|| Error::unknown_name("variable", name, names))?
                .source()
        };
        call(py, open).map(Source)
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || to_json(&self.0.snapshot()?))
    }
}
