use std::ffi::OsString;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use sourcebook::Snapshot;
use sourcebook::plugin::Opened;

use crate::call::{call, from_json};
use crate::catalog::Catalog;
use crate::driver::PythonDriver;
use crate::filesystem::FileSystem;
use crate::source::Source;

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Registry(pub(crate) sourcebook::Registry);

#[pymethods]
impl Registry {
    /// The built-in drivers.
    #[new]
    fn new() -> Self {
        Self(sourcebook::registry())
    }

    fn with_driver(&self, name: String, description: String, opener: Py<PyAny>) -> Self {
        Self(self.0.clone().with(PythonDriver { name, description, opener }))
    }

    fn with_store(
        &self,
        py: Python<'_>,
        url: &str,
        name: String,
        adapter: Py<PyAny>,
    ) -> PyResult<Self> {
        let store = Arc::new(FileSystem { name, adapter: adapter.into() });
        call(py, || self.0.clone().with_store(url, store)).map(Self)
    }

    fn for_entries_of(&self, catalog: &Catalog) -> Self {
        Self(self.0.for_entries_of(&catalog.0))
    }

    fn has(&self, name: &str) -> bool {
        self.0.driver(name).is_ok()
    }

    /// The name of the driver that has this name or alias.
    fn own_name(&self, name: &str) -> Option<&str> {
        self.0.driver(name).ok().map(|driver| driver.name())
    }

    /// Each driver's name and description.
    fn drivers(&self) -> Vec<(&str, &str)> {
        self.0.drivers().map(|driver| (driver.name(), driver.description())).collect()
    }

    fn open(&self, py: Python<'_>, config: &str) -> PyResult<Source> {
        call(py, || self.0.open(&from_json(config)?)).map(Source)
    }

    /// Opens a catalog's entry, if this registry has its driver and that is not one of `replaced`.
    fn open_entry(
        &self,
        py: Python<'_>,
        catalog: &Catalog,
        name: &str,
        parameters: &str,
        replaced: Vec<String>,
    ) -> PyResult<Option<Source>> {
        call(py, || {
            let config = catalog.0.configure(name, &from_json(parameters)?)?;
            let is_kept = |name: &str| replaced.iter().all(|replaced| replaced != name);
            let is_known = |name: &String| {
                is_kept(name) && self.0.driver(name).is_ok_and(|driver| is_kept(driver.name()))
            };
            if !config.driver.as_ref().is_some_and(is_known) {
                return Ok(None);
            }
            // A dataset opens its variables without reading the files' headers again.
            let is_variable = catalog.0.dataset().is_some() && parameters == "{}";
            let source = match is_variable {
                true => catalog.0.open(name),
                false => self.0.for_entries_of(&catalog.0).open(&config),
            };
            Ok(Some(Source(source?)))
        })
    }

    fn open_catalog(&self, py: Python<'_>, config: &str) -> PyResult<Catalog> {
        call(py, || self.0.open_catalog(&from_json(config)?)).map(Catalog)
    }

    fn open_dataset(&self, py: Python<'_>, config: &str) -> PyResult<Catalog> {
        call(py, || sourcebook::open_dataset_with(&self.0, &from_json(config)?)).map(Catalog)
    }

    /// A catalog, the source of a store that is one array, or `None`.
    fn open_if_dataset(&self, py: Python<'_>, config: &str) -> PyResult<Py<PyAny>> {
        let opened = call(py, || self.0.open_if_dataset(&from_json(config)?))?;
        opened.map_or_else(|| Ok(py.None()), |opened| to_python(py, opened))
    }

    /// A dataset's catalog, or a source.
    fn open_either(&self, py: Python<'_>, config: &str) -> PyResult<Py<PyAny>> {
        to_python(py, call(py, || self.0.open_either(&from_json(config)?))?)
    }

    fn open_dataset_snapshot(&self, py: Python<'_>, snapshot: &str) -> PyResult<Catalog> {
        call(py, || from_json::<Snapshot>(snapshot)?.open_catalog(&self.0)).map(Catalog)
    }

    fn open_snapshot(&self, py: Python<'_>, snapshot: &str) -> PyResult<Source> {
        call(py, || from_json::<Snapshot>(snapshot)?.open(&self.0)).map(Source)
    }

    fn verify_snapshot(&self, py: Python<'_>, snapshot: &str) -> PyResult<()> {
        call(py, || from_json::<Snapshot>(snapshot)?.verify(&self.0))
    }

    fn run_command(&self, py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
        call(py, || Ok(sourcebook_cli::run(arguments, &self.0)))
    }
}

fn to_python(
    py: Python<'_>,
    opened: Opened<sourcebook::Source, sourcebook::Catalog>,
) -> PyResult<Py<PyAny>> {
    match opened {
        Opened::Dataset(catalog) => Catalog(catalog).into_py_any(py),
        Opened::Source(source) => Source(source).into_py_any(py),
    }
}
