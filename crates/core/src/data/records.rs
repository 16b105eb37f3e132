//! Turns Arrow columns into NumPy records.

use arrow_array::cast::AsArray;
use arrow_array::types::Date32Type;
use arrow_array::{Array, RecordBatch, StructArray, downcast_dictionary_array};
use arrow_schema::{DataType, Field as Column, Fields, TimeUnit as ArrowUnit};

use crate::plugin::{NUMPY_TYPE_KEY, copy_strided};
use crate::{DType, Error, Field, Interrupt, Record, Result, Table, TimeBase, TimeUnit};

const NOT_A_TIME: i64 = i64::MIN;

/// A table as a one-dimensional array of records, as an export to `.npy` writes it.
///
/// # Errors
///
/// Those of [`widen`], of [`store`] and of [`Array::zeros`](crate::Array::zeros).
pub fn to_records(table: &Table) -> Result<crate::Array> {
    let batches = Vec::from_iter(table.batches().iter().cloned().map(StructArray::from));
    let narrowest = widen(&RecordBatch::new_empty(table.schema().clone()).into(), None)?;
    let dtype = DType::Record(
        batches.iter().try_fold(narrowest, |record, rows| widen(rows, Some(&record)))?,
    );
    let mut records = crate::Array::zeros(dtype.clone(), &[table.num_rows()])?;
    let mut filled = 0;
    for rows in &batches {
        Interrupt::check()?;
        store(rows, &dtype, &mut records.as_bytes_mut()[filled..], dtype.size())?;
        filled += rows.len() * dtype.size();
    }
    Ok(records)
}

/// NumPy's unit for one of Arrow's.
pub fn time_unit(unit: ArrowUnit) -> TimeUnit {
    TimeUnit::from(match unit {
        ArrowUnit::Second => TimeBase::Second,
        ArrowUnit::Millisecond => TimeBase::Millisecond,
        ArrowUnit::Microsecond => TimeBase::Microsecond,
        ArrowUnit::Nanosecond => TimeBase::Nanosecond,
    })
}

/// A value that is no fixed number of bytes in Arrow.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the kinds are what their names say")]
pub enum Cell<'a> {
    Bool(bool),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// A missing value, or one of another type.
    Other,
}

impl<'a> Cell<'a> {
    /// The value in a row, through any dictionary.
    pub fn of(column: &'a dyn Array, row: usize) -> Self {
        match column.data_type() {
            _ if column.is_null(row) => Self::Other,
            DataType::Boolean => Self::Bool(column.as_boolean().value(row)),
            DataType::Utf8 => Self::Text(column.as_string::<i32>().value(row)),
            DataType::LargeUtf8 => Self::Text(column.as_string::<i64>().value(row)),
            DataType::Utf8View => Self::Text(column.as_string_view().value(row)),
            DataType::Binary => Self::Bytes(column.as_binary::<i32>().value(row)),
            DataType::LargeBinary => Self::Bytes(column.as_binary::<i64>().value(row)),
            DataType::BinaryView => Self::Bytes(column.as_binary_view().value(row)),
            DataType::FixedSizeBinary(_) => Self::Bytes(column.as_fixed_size_binary().value(row)),
            _ => downcast_dictionary_array! {
                column => column.key(row).map_or(Self::Other, |key| Self::of(column.values(), key)),
                _ => Self::Other
            },
        }
    }
}

/// The text, bytes or complex type that a column was made from, if it says so.
fn declared(column: &Column) -> Option<DType> {
    let dtype = column.metadata().get(NUMPY_TYPE_KEY)?.parse().ok()?;
    match (dtype, column.data_type()) {
        (DType::Bytes(len) | DType::Unicode(len), DataType::Utf8) => Some(DType::Unicode(len)),
        (dtype @ DType::Bytes(_), DataType::Binary) => Some(dtype),
        (dtype @ (DType::Complex64 | DType::Complex128), DataType::Struct(_)) => Some(dtype),
        _ => None,
    }
}

/// Whether the columns' types alone tell how wide a record is.
pub fn has_fixed_width(columns: &Fields) -> bool {
    columns.iter().all(|column| match column.data_type() {
        DataType::Struct(fields) => has_fixed_width(fields),
        DataType::FixedSizeList(item, _) => has_fixed_width(&Fields::from([item.clone()])),
        other => other.is_primitive() || *other == DataType::Boolean || declared(column).is_some(),
    })
}

/// The record type that holds these rows, and all that `so_far` holds.
///
/// # Errors
///
/// [`Unsupported`](crate::ErrorKind::Unsupported) if a column's type has no form in a record.
pub fn widen(rows: &StructArray, so_far: Option<&Record>) -> Result<Record> {
    let fields =
        rows.fields().iter().zip(rows.columns()).enumerate().map(|(index, (column, values))| {
            let mut item = column;
            let mut values = values;
            let mut shape = Vec::new();
            while let DataType::FixedSizeList(inner, len) = item.data_type() {
                shape.push(*len as usize);
                item = inner;
                values = values.as_fixed_size_list().values();
            }
            let before = so_far
                .and_then(|record| record.fields().get(index))
                .map(|field| field.dtype.clone());
            let dtype = element_type(values, before.or_else(|| declared(item)));
            let mut field = Field::new(
                column.name(),
                dtype.map_err(|e| e.at(format!("column '{}'", column.name())))?,
                0,
            );
            field.shape = shape;
            Ok(field)
        });
    Record::packed(fields.collect::<Result<Vec<_>>>()?)
}

fn element_type(values: &dyn Array, so_far: Option<DType>) -> Result<DType> {
    let longest = |least: usize| {
        (0..values.len()).fold(least, |longest, row| {
            longest.max(match Cell::of(values, row) {
                Cell::Text(text) => text.chars().count(),
                Cell::Bytes(bytes) => bytes.len(),
                _ => 0,
            })
        })
    };
    let least = if let Some(DType::Bytes(len) | DType::Unicode(len)) = so_far { len } else { 1 };
    let data_type = if let DataType::Dictionary(_, labels) = values.data_type() {
        labels
    } else {
        values.data_type()
    };
    Ok(match (data_type, so_far) {
        (DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View, _) => {
            DType::Unicode(longest(least))
        }
        (DataType::Binary | DataType::LargeBinary | DataType::BinaryView, _) => {
            DType::Bytes(longest(least))
        }
        (other, _) if other != values.data_type() => return Err(no_numpy_type(values)),
        (DataType::FixedSizeBinary(len), _) => DType::Void(*len as usize),
        (DataType::Struct(_), Some(complex @ (DType::Complex64 | DType::Complex128))) => complex,
        (DataType::Struct(_), so_far) => {
            DType::Record(widen(values.as_struct(), so_far.as_ref().and_then(DType::as_record))?)
        }
        (DataType::Boolean, _) => DType::Bool,
        (DataType::Date32, _) => DType::DateTime(TimeBase::Day.into()),
        (DataType::Date64, _) => DType::DateTime(TimeBase::Millisecond.into()),
        (DataType::Timestamp(unit, _), _) => DType::DateTime(time_unit(*unit)),
        (DataType::Duration(unit), _) => DType::TimeDelta(time_unit(*unit)),
        // Arrow and NumPy name their numbers alike.
        (number, _) if number.is_integer() || number.is_floating() => {
            number.to_string().to_lowercase().parse()?
        }
        _ => return Err(no_numpy_type(values)),
    })
}

fn no_numpy_type(values: &dyn Array) -> Error {
    Error::unsupported(format!(
        "{} has no NumPy type; export to .arrow or .parquet",
        values.data_type()
    ))
}

/// Writes each value into zeroed memory, `stride` bytes after the last. `dtype` must be what [`widen`]
/// gives, though fields may lie anywhere, and text may be stored as UTF-8 bytes.
///
/// # Errors
///
/// [`Unsupported`](crate::ErrorKind::Unsupported) for a value that the type cannot hold, such as a
/// missing integer, and [`InvalidData`](crate::ErrorKind::InvalidData) for text that is too long.
pub fn store(values: &dyn Array, dtype: &DType, out: &mut [u8], stride: usize) -> Result<()> {
    let rows = values.len();
    let size = dtype.size();
    if rows == 0 || size == 0 {
        return Ok(());
    }
    let null = null_bytes(dtype);
    if null.is_none() && values.logical_null_count() > 0 {
        return Err(Error::unsupported(format!(
            "{dtype} cannot hold a missing value; export to .arrow or .parquet"
        )));
    }
    match (values.data_type(), dtype) {
        (DataType::FixedSizeList(..), _) => {
            let mut items = values;
            while let Some(list) = items.as_fixed_size_list_opt() {
                items = list.values();
            }
            let mut packed = vec![0; items.len() * size];
            let row_bytes = items.len() / rows * size;
            store(items, dtype, &mut packed, size)?;
            copy_strided(&[rows], row_bytes, (&packed, &[row_bytes]), (out, &[stride]));
            return if values.null_count() == 0 {
                Ok(())
            } else {
                Err(Error::unsupported("a sub-array cannot be missing"))
            };
        }
        (DataType::Struct(_), DType::Record(record)) => {
            for (at, field) in record.fields().iter().enumerate() {
                let record = values.as_struct();
                let is_in_order =
                    record.fields().get(at).is_some_and(|stored| *stored.name() == field.name);
                let column = if is_in_order {
                    record.columns().get(at)
                } else {
                    record.column_by_name(&field.name)
                };
                let column = column.ok_or_else(|| {
                    Error::unknown_name("column", &field.name, record.column_names())
                })?;
                let stored = store(column, &field.dtype, &mut out[field.offset..], stride);
                stored.map_err(|error| error.at(format!("column '{}'", field.name)))?;
            }
        }
        (DataType::Struct(_), _) => {
            let part = if *dtype == DType::Complex64 { DType::Float32 } else { DType::Float64 };
            for (column, offset) in values.as_struct().columns().iter().zip([0, size / 2]) {
                store(column, &part, &mut out[offset..], stride)?;
            }
        }
        (DataType::Date32, _) => {
            store(
                &values
                    .as_primitive::<Date32Type>()
                    .unary::<_, arrow_array::types::Int64Type>(i64::from),
                dtype,
                out,
                stride,
            )?;
        }
        (primitive, _) if primitive.primitive_width() == Some(size) => {
            let data = values.to_data();
            copy_strided(
                &[rows],
                size,
                (&data.buffers()[0][data.offset() * size..], &[size]),
                (out, &[stride]),
            );
        }
        _ => (0..rows).try_for_each(|row| {
            store_cell(Cell::of(values, row), dtype, &mut out[row * stride..][..size])
        })?,
    }
    if let Some(null) = null.filter(|_| values.null_count() > 0) {
        (0..rows)
            .filter(|row| values.is_null(*row))
            .for_each(|row| out[row * stride..][..size].copy_from_slice(&null));
    }
    Ok(())
}

/// What NumPy users write for a missing value, where a type has anything.
fn null_bytes(dtype: &DType) -> Option<Vec<u8>> {
    match dtype {
        DType::Float16 => Some(half::f16::NAN.to_ne_bytes().into()),
        DType::Float32 => Some(f32::NAN.to_ne_bytes().into()),
        DType::Float64 => Some(f64::NAN.to_ne_bytes().into()),
        DType::DateTime(_) | DType::TimeDelta(_) => Some(NOT_A_TIME.to_ne_bytes().into()),
        _ => None,
    }
}

fn store_cell(cell: Cell<'_>, dtype: &DType, out: &mut [u8]) -> Result<()> {
    let (bytes, ends_in_zero): (Vec<u8>, _) = match cell {
        Cell::Bool(flag) => (vec![u8::from(flag)], false),
        Cell::Text(text) if matches!(dtype, DType::Bytes(_)) => (text.into(), text.ends_with('\0')),
        Cell::Text(text) => {
            (text.chars().flat_map(|c| u32::from(c).to_ne_bytes()).collect(), text.ends_with('\0'))
        }
        Cell::Bytes(bytes) => {
            (bytes.to_vec(), bytes.ends_with(&[0]) && matches!(dtype, DType::Bytes(_)))
        }
        _ => return Err(Error::unsupported(format!("a value does not fit {dtype}"))),
    };
    if ends_in_zero {
        return Err(Error::unsupported(
            "a value ends in a zero byte, which NumPy would drop; export to .arrow or .parquet",
        ));
    }
    let room = out
        .get_mut(..bytes.len())
        .ok_or_else(|| Error::invalid_data(format!("a value is too long for {dtype}")))?;
    room.copy_from_slice(&bytes);
    Ok(())
}
