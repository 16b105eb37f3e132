//! Python's values on their way to the HDF5 writer.

use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple};
use sourcebook::{DType, Record};

/// A C-contiguous array, which cannot move or be freed while this is held.
pub(crate) struct Memory<T>(PyBuffer<T>);

impl<T: Element> Memory<T> {
    pub(crate) fn of(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(array)?;
        if !buffer.is_c_contiguous() {
            return Err(PyValueError::new_err("expected an array in C order"));
        }
        Ok(Self(buffer))
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    #[allow(unsafe_code, reason = "a copy would cost as much as writing the array")]
    pub(crate) fn items(&self) -> &[T] {
        if self.0.item_count() == 0 {
            return &[];
        }
        // SAFETY: the buffer is contiguous, and `PyBuffer::get` checked its type and alignment. It stays
        // exported until `self` is dropped. As for NumPy's own functions, which release the GIL too, the
        // caller must not change the array meanwhile.
        unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), self.0.item_count()) }
    }
}

/// Packs a tuple, or a list of tuples, of plain Python values that fit their columns. Anything else
/// is left to NumPy, which also words the errors.
pub(crate) fn pack_rows(record: &Record, rows: &Bound<'_, PyAny>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    match rows.cast::<PyList>() {
        Ok(rows) => rows.iter().try_for_each(|row| pack_row(record, &row, &mut bytes))?,
        Err(_) => pack_row(record, rows, &mut bytes)?,
    }
    Some(bytes)
}

fn pack_row(record: &Record, row: &Bound<'_, PyAny>, bytes: &mut Vec<u8>) -> Option<()> {
    let row = row.cast::<PyTuple>().ok().filter(|row| row.len() == record.fields().len())?;
    let start = bytes.len();
    bytes.resize(start + record.size(), 0);
    record.fields().iter().zip(row).try_for_each(|(field, value)| {
        let cell = &mut bytes[start + field.offset..][..field.size()];
        field.shape.is_empty().then(|| pack(&field.dtype, &value, cell))?
    })
}

/// Packs a list or a tuple of plain Python values of one type.
pub(crate) fn pack_items(dtype: &DType, items: &Bound<'_, PyAny>) -> Option<Vec<u8>> {
    let is_plain =
        items.is_exact_instance_of::<PyList>() || items.is_exact_instance_of::<PyTuple>();
    let size = Some(dtype.size()).filter(|size| is_plain && *size > 0)?;
    let mut bytes = vec![0; items.len().ok()? * size];
    let mut pairs = items.try_iter().ok()?.zip(bytes.chunks_exact_mut(size));
    pairs.try_for_each(|(item, cell)| pack(dtype, &item.ok()?, cell))?;
    Some(bytes)
}

fn pack(dtype: &DType, value: &Bound<'_, PyAny>, cell: &mut [u8]) -> Option<()> {
    // NumPy's scalars count too, but no array of one element does.
    let is_scalar = || {
        value.is_instance_of::<PyFloat>()
            || value.is_instance_of::<PyInt>()
            || is_numpy_number(value)
    };
    macro_rules! number {
        ($from:ty as $to:ty) => {
            cell.copy_from_slice(
                &(is_scalar().then(|| value.extract::<$from>().ok())?? as $to).to_ne_bytes(),
            )
        };
        ($type:ty) => {
            cell.copy_from_slice(
                &is_scalar().then(|| value.extract::<$type>().ok())??.to_ne_bytes(),
            )
        };
    }
    match dtype {
        DType::Bool => cell[0] = value.cast::<PyBool>().ok()?.is_true().into(),
        DType::Int8 => number!(i8),
        DType::Int16 => number!(i16),
        DType::Int32 => number!(i32),
        DType::Int64 => number!(i64),
        DType::UInt8 => number!(u8),
        DType::UInt16 => number!(u16),
        DType::UInt32 => number!(u32),
        DType::UInt64 => number!(u64),
        DType::Float32 => number!(f64 as f32),
        DType::Float64 => number!(f64),
        DType::Bytes(_) => {
            let text = || value.cast::<PyString>().ok()?.to_str().ok().map(str::as_bytes);
            let bytes = value.cast::<PyBytes>().ok().map(|bytes| bytes.as_bytes()).or_else(text)?;
            cell.get_mut(..bytes.len())?.copy_from_slice(bytes);
        }
        _ => return None,
    }
    Some(())
}

pub(crate) fn is_numpy_number(value: &Bound<'_, PyAny>) -> bool {
    static TYPES: [pyo3::sync::PyOnceLock<Py<pyo3::types::PyType>>; 3] =
        [const { pyo3::sync::PyOnceLock::new() }; 3];
    let is = |at: usize, name| {
        TYPES[at]
            .import(value.py(), "numpy", name)
            .is_ok_and(|class| value.is_instance(class).unwrap_or(false))
    };
    is(0, "floating") || (is(1, "integer") && !is(2, "timedelta64"))
}
