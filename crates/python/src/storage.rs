//! Storage's progress and notices, as Python shows them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use sourcebook::Progress;
use sourcebook::plugin::storage::PerProcess;

/// Any thread may add a notice. A call raises them as warnings while it waits, or when it returns.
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
    erase_progress(py)?;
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
