//! The cache, and storage's progress and notices as Python shows them.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use sourcebook::plugin::storage::PerProcess;
use sourcebook::{Progress, Result};

use crate::call::{call, to_json};

/// Any thread may leave one. The next call to return raises them as warnings.
static NOTICES: LazyLock<PerProcess<Vec<String>>> = LazyLock::new(PerProcess::default);
static HAS_NOTICES: AtomicBool = AtomicBool::new(false);

pub(crate) fn collect_notices() {
    sourcebook::on_notice(|text| {
        NOTICES.lock().push(text.to_owned());
        HAS_NOTICES.store(true, Ordering::Release);
    });
}

pub(crate) fn warn_of_notices(py: Python<'_>) -> PyResult<()> {
    if !HAS_NOTICES.swap(false, Ordering::Acquire) {
        return Ok(());
    }
    let notices = std::mem::take(&mut *NOTICES.lock());
    py.import("sourcebook._progress")?.call_method1("warn", (notices,)).map(drop)
}

/// Draws what storage is busy with, and says whether that is anything.
pub(crate) fn draw_progress(py: Python<'_>) -> PyResult<bool> {
    let Some(activity) = Progress::current() else { return Ok(false) };
    py.import("sourcebook._progress")?.call_method1("draw", (activity.to_string(),)).map(|_| true)
}

pub(crate) fn erase_progress(py: Python<'_>) -> PyResult<()> {
    py.import("sourcebook._progress")?.call_method0("erase").map(drop)
}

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
