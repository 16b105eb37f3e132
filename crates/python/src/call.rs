//! The one way from Python into the engine: without the GIL, stoppable by Ctrl-C, and never a panic.

use std::error::Error as _;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::{
    PyException, PyFileNotFoundError, PyIndexError, PyKeyError, PyMemoryError, PyOSError,
    PyPermissionError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sourcebook::{Error, ErrorKind, Interrupt, Result};

use crate::storage;

/// Runs `work`, and raises its error as the package's own.
pub(crate) fn call<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    let (result, signal) = run(py, work);
    match signal {
        Some(raised) => Err(raised),
        None => result.map_err(|error| to_python(py, &error)),
    }
}

/// The result of `work`, and the exception of any signal handler that stopped it.
pub(crate) fn run<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> (Result<T>, Option<PyErr>) {
    let shared = Arc::new((OnceLock::new(), AtomicBool::new(false)));
    let slots = shared.clone();
    let (raised, has_drawn) = &*shared;
    let should_stop = move || {
        let poll = |py: Python<'_>| {
            py.check_signals()?;
            // A notice may explain a wait of minutes, so it is not kept until the work ends.
            storage::warn_of_notices(py)?;
            Ok(slots.1.fetch_or(storage::draw_progress(py)?, Ordering::Relaxed))
        };
        Python::try_attach(poll).and_then(PyResult::err).is_some_and(|e| slots.0.set(e).is_ok())
    };
    let result = py.detach(|| {
        catch_unwind(AssertUnwindSafe(|| Interrupt::when(should_stop).run(work))).unwrap_or_else(
            |panic| {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref().copied());
                Err(Error::new(
                    ErrorKind::Internal,
                    format!("a bug in Sourcebook: {}", text.unwrap_or("a panic")),
                ))
            },
        )
    });
    let erased = has_drawn.load(Ordering::Relaxed).then(|| storage::erase_progress(py).err());
    // A warning is an exception too, if the user's filters say so.
    let warned = storage::warn_of_notices(py).err();
    (result, raised.get().map(|error: &PyErr| error.clone_ref(py)).or(erased.flatten()).or(warned))
}

fn to_python(py: Python<'_>, error: &Error) -> PyErr {
    let cause = error
        .source()
        .and_then(|source| source.downcast_ref::<PyErr>())
        .map(|cause| cause.clone_ref(py));
    let cause = match cause {
        // KeyboardInterrupt and SystemExit pass through a Python driver as they are.
        Some(exit) if !exit.is_instance_of::<PyException>(py) => return exit,
        cause => cause,
    };
    let class = match error.kind() {
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::AlreadyExists => "AlreadyExistsError",
        ErrorKind::PermissionDenied => "PermissionDeniedError",
        ErrorKind::UnknownName => "UnknownNameError",
        ErrorKind::InvalidArgument | ErrorKind::Closed => "InvalidArgumentError",
        ErrorKind::InvalidData | ErrorKind::TooLarge => "InvalidDataError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::OutOfRange => "OutOfRangeError",
        ErrorKind::OutOfMemory => "OutOfMemoryError",
        ErrorKind::Changed => "ChangedError",
        ErrorKind::Io => "StorageError",
        _ => "InternalError",
    };
    let built = py.import("sourcebook._errors").and_then(|errors| {
        let built = errors.getattr(class)?.call1((error.to_string(),))?;
        built.setattr("catalog", error.catalog())?;
        built.setattr("entry", error.entry())?;
        built.setattr("file", error.file())?;
        built.setattr("is_network", error.is_network())?;
        Ok(built)
    });
    let raised = built.map_or_else(|failure| failure, PyErr::from_value);
    raised.set_cause(py, cause);
    raised
}

/// A Python driver's exception, under the kind that turns back into its built-in class.
pub(crate) fn from_python(py: Python<'_>, error: PyErr) -> Error {
    let kinds = [
        (error.is_instance_of::<PyFileNotFoundError>(py), ErrorKind::NotFound),
        (error.is_instance_of::<PyPermissionError>(py), ErrorKind::PermissionDenied),
        (error.is_instance_of::<PyOSError>(py), ErrorKind::Io),
        (error.is_instance_of::<PyKeyError>(py), ErrorKind::UnknownName),
        (error.is_instance_of::<PyIndexError>(py), ErrorKind::OutOfRange),
        (error.is_instance_of::<PyMemoryError>(py), ErrorKind::OutOfMemory),
        (error.is_instance_of::<PyTypeError>(py), ErrorKind::InvalidArgument),
        (error.is_instance_of::<PyValueError>(py), ErrorKind::InvalidData),
    ];
    let kind = kinds.into_iter().find_map(|(is, kind)| is.then_some(kind));
    Error::new(kind.unwrap_or(ErrorKind::Internal), &error).with_source(error)
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(Error::invalid_argument)
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::Internal, error))
}
