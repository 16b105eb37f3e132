//! One row of a table as plain Python values, which is much cheaper than a data frame of one row.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, types};
use arrow_schema::{DataType, TimeUnit};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// A 64-bit float holds every integer up to this size.
const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

/// The [`mark`] of each value of a row, and the values, unless one of them has no plain form.
pub(crate) type Row<'py> = (Vec<u8>, Option<Vec<Bound<'py, PyAny>>>);

/// A batch's first row. A time is a count and its unit, and a record is a dict.
pub(crate) fn first_row<'py>(py: Python<'py>, batch: &RecordBatch) -> Row<'py> {
    let marks = Vec::from_iter(batch.columns().iter().map(|column| mark(column, 0)));
    let value = |column: &ArrayRef| match column.is_null(0) {
        true => Some(py.None().into_bound(py)),
        false => cell(py, column, 0),
    };
    (marks, batch.columns().iter().map(value).collect())
}

/// What about a value changes the type of its row in pandas: 1 for a null, and 2 for an integer that a
/// float would round.
fn mark(column: &dyn Array, row: usize) -> u8 {
    let size = match column.data_type() {
        _ if column.is_null(row) => return 1,
        DataType::Int64 => column.as_primitive::<Int64Type>().value(row).unsigned_abs(),
        DataType::UInt64 => column.as_primitive::<types::UInt64Type>().value(row),
        DataType::Dictionary(_, values) if values.is_integer() => {
            let dictionary = column.as_any_dictionary();
            return mark(dictionary.values(), dictionary.normalized_keys()[row]);
        }
        _ => 0,
    };
    if size > MAX_EXACT_INTEGER { 2 } else { 0 }
}

/// A null within a value changes the types of its neighbours in pandas, so it has no plain form.
fn cell<'py>(py: Python<'py>, column: &dyn Array, row: usize) -> Option<Bound<'py, PyAny>> {
    if column.is_null(row) {
        return None;
    }
    macro_rules! number {
        ($type:ty) => {
            column.as_primitive::<$type>().value(row).into_bound_py_any(py)
        };
    }
    let items = |list: &dyn Array| {
        let items: Option<Vec<_>> = (0..list.len()).map(|item| cell(py, list, item)).collect();
        items.map(|items| items.into_bound_py_any(py))
    };
    match column.data_type() {
        DataType::Boolean => column.as_boolean().value(row).into_bound_py_any(py),
        DataType::Int8 => number!(types::Int8Type),
        DataType::Int16 => number!(types::Int16Type),
        DataType::Int32 => number!(Int32Type),
        DataType::Int64 => number!(Int64Type),
        DataType::UInt8 => number!(types::UInt8Type),
        DataType::UInt16 => number!(types::UInt16Type),
        DataType::UInt32 => number!(types::UInt32Type),
        DataType::UInt64 => number!(types::UInt64Type),
        DataType::Float16 => {
            column.as_primitive::<types::Float16Type>().value(row).to_f64().into_bound_py_any(py)
        }
        DataType::Float32 => number!(Float32Type),
        DataType::Float64 => number!(Float64Type),
        DataType::Timestamp(unit, _) | DataType::Duration(unit) => {
            let unit = match unit {
                TimeUnit::Second => "s",
                TimeUnit::Millisecond => "ms",
                TimeUnit::Microsecond => "us",
                TimeUnit::Nanosecond => "ns",
            };
            (column.to_data().buffer::<i64>(0)[row], unit).into_bound_py_any(py)
        }
        DataType::Date32 => {
            (column.as_primitive::<types::Date32Type>().value(row), "D").into_bound_py_any(py)
        }
        DataType::Struct(fields) => {
            let record = PyDict::new(py);
            for (field, member) in fields.iter().zip(column.as_struct().columns()) {
                record.set_item(field.name(), cell(py, member, row)?).ok()?;
            }
            Ok(record.into_any())
        }
        DataType::Utf8 => column.as_string::<i32>().value(row).into_bound_py_any(py),
        DataType::LargeUtf8 => column.as_string::<i64>().value(row).into_bound_py_any(py),
        DataType::Binary => column.as_binary::<i32>().value(row).into_bound_py_any(py),
        DataType::LargeBinary => column.as_binary::<i64>().value(row).into_bound_py_any(py),
        DataType::FixedSizeBinary(_) => {
            column.as_fixed_size_binary().value(row).into_bound_py_any(py)
        }
        DataType::FixedSizeList(..) => items(&column.as_fixed_size_list().value(row))?,
        DataType::List(_) => items(&column.as_list::<i32>().value(row))?,
        DataType::LargeList(_) => items(&column.as_list::<i64>().value(row))?,
        DataType::Dictionary(..) => {
            let dictionary = column.as_any_dictionary();
            let key = cell(py, dictionary.keys(), row)?.extract().ok()?;
            return cell(py, dictionary.values(), key);
        }
        _ => return None,
    }
    .ok()
}
