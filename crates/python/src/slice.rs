//! Python's keys as slices.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PyList, PySlice, PyTuple};
use pyo3::{Borrowed, intern};
use sourcebook::{Index, Slice};

use crate::call::call;

/// The slice of a key that holds only plain integers, slices, `...` and `None`. Any other key, right or
/// wrong, is left to the package's Python half.
pub(crate) fn basic_slice(key: &Bound<'_, PyAny>) -> Option<Slice> {
    match key.cast_exact::<PyTuple>() {
        Ok(parts) => parts.iter().map(|part| basic_index(&part)).collect(),
        Err(_) => Some(Slice::from([basic_index(key)?])),
    }
}

fn basic_index(part: &Bound<'_, PyAny>) -> Option<Index> {
    let py = part.py();
    if part.is_exact_instance_of::<PyInt>() {
        return part.extract().ok().map(Index::At);
    }
    if part.is_instance_of::<PySlice>() {
        let bound = |name| part.getattr(name).ok()?.extract::<Option<i64>>().ok();
        let step = Some(bound(intern!(py, "step"))?.unwrap_or(1)).filter(|step| *step != 0)?;
        let start = bound(intern!(py, "start"))?;
        return Some(Index::Range { start, stop: bound(intern!(py, "stop"))?, step });
    }
    if part.is_none() {
        return Some(Index::NewAxis);
    }
    if part.is_instance_of::<PyEllipsis>() {
        return Some(Index::Ellipsis);
    }
    // One of NumPy's integers has `__index__` and no length. A Boolean is a mask.
    let is_integer =
        !part.is_instance_of::<PyBool>() && !part.hasattr(intern!(py, "__len__")).ok()?;
    is_integer.then(|| part.extract().ok().map(Index::At)).flatten()
}

/// A slice that was given as text, as the command line takes it.
#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct ParsedSlice(Slice);

#[pymethods]
impl ParsedSlice {
    #[new]
    fn new(py: Python<'_>, text: &str) -> PyResult<Self> {
        call(py, || text.parse()).map(Self)
    }
}

/// A list of indices that the Python half has checked. Besides the basic ones, it may hold pairs of
/// whether some positions are coordinates of points, and their bytes as 64-bit integers.
/// A [`ParsedSlice`] can stand for the list.
pub(crate) struct Indices(pub(crate) Slice);

impl FromPyObject<'_, '_> for Indices {
    type Error = PyErr;

    fn extract(list: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(parsed) = list.cast::<ParsedSlice>() {
            return Ok(Self(parsed.get().0.clone()));
        }
        let index = |part: Bound<'_, PyAny>| {
            if !part.is_instance_of::<PyTuple>() {
                return basic_index(&part).ok_or_else(|| PyTypeError::new_err("not an index"));
            }
            let (are_points, bytes): (bool, &[u8]) = part.extract()?;
            let numbers = bytes.as_chunks().0.iter().copied().map(i64::from_ne_bytes).collect();
            Ok(if are_points { Index::Points(numbers) } else { Index::List(numbers) })
        };
        list.cast::<PyList>()?.iter().map(index).collect::<PyResult<_>>().map(Self)
    }
}
