//! The series. All kinds are one class here, and the caller's functions are called back.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};
use sourcebook::hdf5::Node;
use sourcebook::ndarray::{ArrayD, ArrayViewD};
use sourcebook::series::{
    self, Accumulator, DummySeries, Layout, ParamsStatistics, Series, SeriesArray, Statistics,
    StatisticsSeries, Value, Width, Writes,
};
use sourcebook::{Array, Data, Error, Result};

use crate::call::{call, from_python};
use crate::data;
use crate::hdf5::{Compress, Hdf5File, Hdf5Node, compression};
use crate::rows::{Memory, is_numpy_number};

/// A group, a title, the index's names, the bytes of an index and of a value, and the compression.
type Placement = (String, String, Vec<String>, usize, usize, Compress);
type Functions = [Option<Py<PyAny>>; 4];

fn layout(
    (group, title, index_names, index_bytes, value_bytes, compress): Placement,
) -> Result<Layout> {
    let width = |bytes| if bytes == 4 { Width::Bits32 } else { Width::Bits64 };
    let layout = Layout::new().group(group).title(title).index_names(index_names);
    Ok(layout
        .index_width(width(index_bytes))
        .value_width(width(value_bytes))
        .compression(compression(compress)?))
}

/// A Python value whose arrays cannot move or be freed while it is held.
enum BorrowedValue {
    Number(f64),
    Singles(Memory<f32>),
    Doubles(Memory<f64>),
    List(Vec<BorrowedValue>),
}

impl BorrowedValue {
    const MAX_DEPTH: usize = 32;

    /// `None` unless it is made of numbers, lists, tuples, and arrays of floats in C order.
    fn of(value: &Bound<'_, PyAny>, depth: usize) -> Option<Self> {
        if value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>() {
            value.extract().ok().map(Self::Number)
        } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            let parts = value.try_iter().ok().filter(|_| depth < Self::MAX_DEPTH)?;
            parts
                .map(|part| Self::of(&part.ok()?, depth + 1))
                .collect::<Option<_>>()
                .map(Self::List)
        } else if is_numpy_number(value) {
            value.extract().ok().map(Self::Number)
        } else if is_native_array(value) {
            Memory::of(value)
                .map(Self::Singles)
                .or_else(|_| Memory::of(value).map(Self::Doubles))
                .ok()
        } else {
            None
        }
    }

    fn value(&self) -> Result<Value<'_>> {
        fn view<T: pyo3::buffer::Element>(memory: &Memory<T>) -> Result<ArrayViewD<'_, T>> {
            ArrayViewD::from_shape(memory.shape(), memory.items()).map_err(Error::invalid_argument)
        }
        Ok(match self {
            Self::Number(number) => Value::Number(*number),
            Self::Singles(memory) => view(memory)?.into(),
            Self::Doubles(memory) => view(memory)?.into(),
            Self::List(parts) => Value::List(parts.iter().map(Self::value).collect::<Result<_>>()?),
        })
    }
}

/// A subclass may mask some of its memory, and PyO3 takes a foreign byte order for its own.
fn is_native_array(value: &Bound<'_, PyAny>) -> bool {
    let is_native = || value.getattr("dtype")?.getattr("isnative")?.is_truthy();
    value.get_type().name().is_ok_and(|name| name == "ndarray") && is_native().unwrap_or(false)
}

/// A copy that Python may keep.
fn to_python(value: &Value<'_>) -> Result<data::Values> {
    let array = match value {
        Value::Singles(array) => {
            Array::from_slice(array.shape(), &Vec::from_iter(array.iter().copied()))
        }
        other => other
            .to_array()
            .and_then(|all| Array::from_slice(all.shape(), &Vec::from_iter(all.iter().copied()))),
    };
    Ok(Data::Array(array?).into())
}

fn call_back<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(|py| work(py).map_err(|error| from_python(py, error)))
}

fn statistics(functions: Functions) -> Statistics {
    let mut statistics = Statistics::new();
    for (position, function) in functions.into_iter().enumerate() {
        let Some(function) = function else { continue };
        let of = move |value: &Value<'_>| {
            let array = to_python(value)?;
            call_back(|py| function.call1(py, (array,))?.extract(py))
        };
        statistics = [Statistics::mean, Statistics::min, Statistics::max, Statistics::std]
            [position](statistics, of);
    }
    statistics
}

/// A series that is written in Python, behind the package's adapter.
struct PythonRecorder {
    adapter: Py<PyAny>,
    keeps_rows: bool,
}

impl series::Recorder for PythonRecorder {
    fn check(&self, _: &[i64], _: Option<&Value<'_>>) -> Result<()> {
        Ok(())
    }

    fn prepare<'s>(
        &'s self,
        index: &[i64],
        value: &Value<'_>,
        writes: &mut Writes<'s>,
    ) -> Result<()> {
        let arguments = (index.to_vec(), to_python(value)?);
        writes.push(move || {
            call_back(|py| self.adapter.call_method1(py, "append", arguments).map(drop))
        });
        Ok(())
    }

    fn last_index(&self) -> Result<Option<Vec<i64>>> {
        call_back(|py| self.adapter.call_method0(py, "last_index")?.extract(py))
    }

    fn truncate_after(&self, index: &[i64]) -> Result<()> {
        call_back(|py| self.adapter.call_method1(py, "truncate_after", (index,)).map(drop))
    }

    fn flush(&self) -> Result<()> {
        call_back(|py| self.adapter.call_method0(py, "flush").map(drop))
    }

    fn keeps_rows(&self) -> bool {
        self.keeps_rows
    }
}

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Recorder(Arc<dyn series::Recorder>);

impl Recorder {
    fn with_node(node: &Node, series: impl series::Recorder + 'static) -> (Self, Hdf5Node) {
        (Self(Arc::new(series)), node.clone().into())
    }
}

#[pymethods]
impl Recorder {
    #[staticmethod]
    fn series(
        py: Python<'_>,
        file: &Hdf5File,
        name: &str,
        names: Vec<String>,
        at: Placement,
    ) -> PyResult<(Self, Hdf5Node)> {
        let series = call(py, || Series::new(&file.0, name, names, &layout(at)?))?;
        Ok(Self::with_node(&series.table().clone(), series))
    }

    #[staticmethod]
    fn statistics(
        py: Python<'_>,
        file: &Hdf5File,
        name: &str,
        functions: Functions,
        at: Placement,
    ) -> PyResult<(Self, Hdf5Node)> {
        let series =
            call(py, || StatisticsSeries::new(&file.0, name, statistics(functions), &layout(at)?))?;
        Ok(Self::with_node(&series.table().clone(), series))
    }

    #[staticmethod]
    fn parameters(
        py: Python<'_>,
        file: &Hdf5File,
        name: &str,
        names: Vec<String>,
        functions: Functions,
        at: Placement,
    ) -> PyResult<(Self, Hdf5Node)> {
        let series = call(py, || {
            ParamsStatistics::new(&file.0, name, names, statistics(functions), &layout(at)?)
        })?;
        Ok(Self::with_node(&series.group().clone(), series))
    }

    #[staticmethod]
    fn accumulator(
        py: Python<'_>,
        series: &Self,
        every: usize,
        reduce: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let accumulator = call(py, || Accumulator::new(series.0.clone(), every))?;
        let Some(function) = reduce else { return Ok(Self(Arc::new(accumulator))) };
        Ok(Self(Arc::new(accumulator.reduce(move |values| {
            let values = to_python(&values.into())?;
            let (shape, numbers): (Vec<usize>, _) =
                call_back(|py| function.call1(py, (values,))?.extract(py))?;
            ArrayD::from_shape_vec(shape, numbers).map_err(Error::invalid_argument)
        }))))
    }

    #[staticmethod]
    fn array(all: Vec<PyRef<'_, Self>>) -> Self {
        Self(Arc::new(SeriesArray::new(all.iter().map(|series| series.0.clone()))))
    }

    #[staticmethod]
    fn dummy() -> Self {
        Self(Arc::new(DummySeries::default()))
    }

    #[staticmethod]
    fn foreign(adapter: Py<PyAny>, keeps_rows: bool) -> Self {
        Self(Arc::new(PythonRecorder { adapter, keeps_rows }))
    }

    /// Says whether the index and the value were plain enough to be taken as they are.
    fn append(&self, index: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        let numbers = match index.cast::<PyTuple>() {
            Ok(numbers) => numbers.iter().map(|number| number.extract().ok()).collect(),
            Err(_) => index.extract().ok().map(|number| vec![number]),
        };
        let Some((numbers, borrowed)): Option<(Vec<i64>, _)> =
            numbers.zip(BorrowedValue::of(value, 0))
        else {
            return Ok(false);
        };
        call(index.py(), || self.0.append(&numbers, borrowed.value()?)).map(|()| true)
    }

    fn last_index(&self, py: Python<'_>) -> PyResult<Option<Vec<i64>>> {
        call(py, || self.0.last_index())
    }

    fn truncate_after(&self, py: Python<'_>, index: Vec<i64>) -> PyResult<()> {
        call(py, || self.0.truncate_after(&index))
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || self.0.flush())
    }
}
