//! Turns array elements and records into Arrow columns, for every driver and every export.

use std::sync::Arc;

use arrow_array::builder::{BinaryBuilder, StringBuilder};
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeBinaryArray, FixedSizeListArray, PrimitiveArray, RecordBatch,
    RecordBatchOptions, StructArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow_schema::{Field as Column, Schema};
use bytemuck::{Pod, pod_read_unaligned};

use super::{decode_utf32, unpadded};
use crate::{Array, DType, Error, ErrorKind, Field, Record, Result, TimeBase, TimeUnit};

/// The key in an Arrow field's metadata that names the NumPy type it was made from, wherever the
/// Arrow type alone does not say it: text and bytes (their width), complex numbers and times.
pub const NUMPY_TYPE_KEY: &str = "sourcebook.dtype";
/// The key, in the metadata of a field or a schema, of what the Python package needs to make a frame.
pub const PANDAS_HINTS_KEY: &str = "sourcebook.pandas";

/// Whether a column is a level of pandas' index.
pub fn is_pandas_index(column: &Column) -> bool {
    let hints = column.metadata().get(PANDAS_HINTS_KEY);
    let hints = hints.and_then(|json| serde_json::from_str::<crate::Mapping>(json).ok());
    hints.is_some_and(|hints| hints.contains_key("level"))
}

/// The key in the metadata of a dictionary column that was an enumeration: the number of each label,
/// as a JSON list. A condition may then compare the column with those numbers too.
pub const ENUM_VALUES_KEY: &str = "sourcebook.enum_values";

/// `count` values in `bytes`: the first at `offset`, and each `stride` after the last.
#[derive(Clone, Copy)]
struct Strided<'a> {
    bytes: &'a [u8],
    offset: usize,
    stride: usize,
    count: usize,
    /// The same bytes, if the column may keep them and the values are packed and aligned.
    shared: Option<&'a Buffer>,
}

impl<'a> Strided<'a> {
    fn shifted(self, by: usize) -> Self {
        Self { offset: self.offset + by, shared: self.shared.filter(|_| by == 0), ..self }
    }

    fn cells(self, size: usize) -> impl ExactSizeIterator<Item = &'a [u8]> {
        (0..self.count).map(move |index| &self.bytes[self.offset + index * self.stride..][..size])
    }

    fn values<T: Pod>(self) -> Vec<T> {
        self.cells(size_of::<T>()).map(pod_read_unaligned).collect()
    }

    fn packed(self, size: usize) -> Vec<u8> {
        let mut packed = Vec::with_capacity(self.count * size);
        self.cells(size).for_each(|cell| packed.extend_from_slice(cell));
        packed
    }
}

pub(super) fn batch(array: &Array, wanted: Option<&[usize]>) -> Result<RecordBatch> {
    let single = [Field::new("value", array.dtype().clone(), 0)];
    let fields = array.dtype().as_record().map_or(&single[..], Record::fields);
    let wanted = wanted.map_or_else(|| (0..fields.len()).collect(), <[usize]>::to_vec);
    let rows = array.num_rows();
    let inner = array.shape().get(1..).unwrap_or_default();
    let count = array.shape().iter().product();
    let values = Strided {
        bytes: array.as_bytes(),
        offset: 0,
        stride: array.dtype().size(),
        count,
        shared: None,
    };

    let columns = wanted.into_iter().map(|index| {
        let field =
            fields.get(index).ok_or_else(|| Error::out_of_range("column", index, fields.len()))?;
        nest(field_column(field, values)?, inner, rows)
    });
    let (schema, columns): (Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(schema)), columns, &options)?)
}

fn field_column(field: &Field, records: Strided<'_>) -> Result<(Column, ArrayRef)> {
    let mut values = records.shifted(field.offset);
    let packed;
    if !field.shape.is_empty() {
        let count = fit(values.count.saturating_mul(field.count()))? as usize;
        if values.offset != 0 || values.stride != field.size() {
            packed = values.packed(field.size());
            values = Strided { bytes: &packed, offset: 0, shared: None, ..values };
        }
        values = Strided { stride: field.dtype.size(), count, ..values };
    }
    let place = || format!("column '{}'", field.name);
    let array = column(&field.dtype, values).map_err(|error| error.at(place()))?;
    described(field, array, records.count)
}

/// The column of a field whose values lie one after another, without a copy where Arrow allows.
pub(super) fn packed_column(
    field: &Field,
    values: &Buffer,
    count: usize,
) -> Result<(Column, ArrayRef)> {
    field_column(
        field,
        Strided { bytes: values, offset: 0, stride: field.size(), count, shared: Some(values) },
    )
}

/// Names a field's values, and gives them their shape.
pub(super) fn described(field: &Field, array: ArrayRef, rows: usize) -> Result<(Column, ArrayRef)> {
    let mut column = Column::new(&field.name, array.data_type().clone(), true);
    use DType::*;
    if let Bytes(_) | Unicode(_) | Complex64 | Complex128 | DateTime(_) | TimeDelta(_) = field.dtype
    {
        column = column.with_metadata([(NUMPY_TYPE_KEY.to_owned(), field.dtype.to_string())]);
    }
    nest((column, array), &field.shape, rows)
}

/// Wraps `rows * shape.product()` values in one fixed-size list for each axis of `shape`.
fn nest(inner: (Column, ArrayRef), shape: &[usize], rows: usize) -> Result<(Column, ArrayRef)> {
    let Some((&len, rest)) = shape.split_first() else {
        return Ok(inner);
    };
    let (item, values) = nest(inner, rest, rows.saturating_mul(len))?;
    let name = item.name().clone();
    let item = Arc::new(item.with_name("item"));
    let list = FixedSizeListArray::try_new_with_length(item, fit(len)?, values, None, rows)?;
    let list: ArrayRef = Arc::new(list);
    Ok((Column::new(name, list.data_type().clone(), true), list))
}

fn column(dtype: &DType, values: Strided<'_>) -> Result<ArrayRef> {
    Ok(match dtype {
        DType::Bool => {
            let is_set = |index| values.bytes[values.offset + index * values.stride] != 0;
            let bits = BooleanBuffer::collect_bool(values.count, is_set);
            Arc::new(BooleanArray::new(bits, None))
        }
        DType::Int8 => primitive::<Int8Type>(values),
        DType::Int16 => primitive::<Int16Type>(values),
        DType::Int32 => primitive::<Int32Type>(values),
        DType::Int64 => primitive::<Int64Type>(values),
        DType::UInt8 => primitive::<UInt8Type>(values),
        DType::UInt16 => primitive::<UInt16Type>(values),
        DType::UInt32 => primitive::<UInt32Type>(values),
        DType::UInt64 => primitive::<UInt64Type>(values),
        DType::Float16 => primitive::<Float16Type>(values),
        DType::Float32 => primitive::<Float32Type>(values),
        DType::Float64 => primitive::<Float64Type>(values),
        DType::Complex64 => complex(DType::Float32, values)?,
        DType::Complex128 => complex(DType::Float64, values)?,
        DType::Float128 | DType::Complex256 => {
            return Err(Error::unsupported(format!("{dtype} has no Arrow type; keep it as .npy")));
        }
        DType::DateTime(unit) => datetimes(*unit, values)?,
        DType::TimeDelta(unit) => timedeltas(*unit, values)?,
        DType::Bytes(size) => bytes(*size, values)?,
        DType::Unicode(len) => text(*len, values)?,
        DType::Void(size) => {
            let packed = values.packed(*size).into();
            Arc::new(FixedSizeBinaryArray::try_new_with_len(
                fit(*size)?,
                packed,
                None,
                values.count,
            )?)
        }
        DType::Record(record) => structs(record.fields(), values)?,
    })
}

fn primitive<T: ArrowPrimitiveType<Native: Pod>>(values: Strided<'_>) -> ArrayRef {
    let values = match values.shared.filter(|_| values.stride == size_of::<T::Native>()) {
        Some(shared) => ScalarBuffer::new(shared.clone(), 0, values.count),
        None => values.values::<T::Native>().into(),
    };
    Arc::new(PrimitiveArray::<T>::new(values, None))
}

fn structs(fields: &[Field], values: Strided<'_>) -> Result<ArrayRef> {
    let columns = fields.iter().map(|field| field_column(field, values));
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields.into(), arrays, None, values.count)?))
}

fn complex(part: DType, values: Strided<'_>) -> Result<ArrayRef> {
    structs(
        &[Field::new("real", part.clone(), 0), Field::new("imag", part.clone(), part.size())],
        values,
    )
}

fn bytes(size: usize, values: Strided<'_>) -> Result<ArrayRef> {
    let capacity = fit(values.count.saturating_mul(size))?;
    let mut builder = BinaryBuilder::with_capacity(values.count, capacity as usize);
    values.cells(size).for_each(|cell| builder.append_value(unpadded(cell)));
    Ok(Arc::new(builder.finish()))
}

fn text(len: usize, values: Strided<'_>) -> Result<ArrayRef> {
    let mut builder = StringBuilder::with_capacity(values.count, 0);
    let mut text = String::new();
    for cell in values.cells(len * 4) {
        text.clear();
        decode_utf32(cell, &mut text)?;
        fit(builder.values_slice().len() + text.len())?;
        builder.append_value(&text);
    }
    Ok(Arc::new(builder.finish()))
}

fn seconds_in(base: TimeBase) -> Option<i64> {
    match base {
        TimeBase::Week => Some(7 * 86_400),
        TimeBase::Day => Some(86_400),
        TimeBase::Hour => Some(3_600),
        TimeBase::Minute => Some(60),
        TimeBase::Second => Some(1),
        _ => None,
    }
}

fn datetimes(unit: TimeUnit, values: Strided<'_>) -> Result<ArrayRef> {
    let day = |days: i64| i32::try_from(days).ok();
    match (unit.base(), seconds_in(unit.base())) {
        (TimeBase::Year, _) => times::<Date32Type>(unit, values, |n| first_day(n.checked_mul(12)?)),
        (TimeBase::Month, _) => times::<Date32Type>(unit, values, first_day),
        (TimeBase::Week, _) => times::<Date32Type>(unit, values, |n| day(n.checked_mul(7)?)),
        (TimeBase::Day, _) => times::<Date32Type>(unit, values, day),
        (_, Some(step)) => times::<TimestampSecondType>(unit, values, |n| n.checked_mul(step)),
        (TimeBase::Millisecond, _) => times::<TimestampMillisecondType>(unit, values, Some),
        (TimeBase::Microsecond, _) => times::<TimestampMicrosecondType>(unit, values, Some),
        (TimeBase::Nanosecond, _) => times::<TimestampNanosecondType>(unit, values, Some),
        _ => counts(values),
    }
}

fn timedeltas(unit: TimeUnit, values: Strided<'_>) -> Result<ArrayRef> {
    match (unit.base(), seconds_in(unit.base())) {
        (_, Some(step)) => times::<DurationSecondType>(unit, values, |n| n.checked_mul(step)),
        (TimeBase::Millisecond, _) => times::<DurationMillisecondType>(unit, values, Some),
        (TimeBase::Microsecond, _) => times::<DurationMicrosecondType>(unit, values, Some),
        (TimeBase::Nanosecond, _) => times::<DurationNanosecondType>(unit, values, Some),
        _ => counts(values),
    }
}

/// Units that Arrow lacks stay counts, and the column's metadata names the unit.
fn counts(values: Strided<'_>) -> Result<ArrayRef> {
    times::<Int64Type>(TimeBase::Generic.into(), values, Some)
}

/// Converts counts of `unit`'s base, with NaT as null.
fn times<T: ArrowPrimitiveType>(
    unit: TimeUnit,
    values: Strided<'_>,
    convert: impl Fn(i64) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let counts = values.values::<i64>();
    let nulls = NullBuffer::from_iter(counts.iter().map(|&count| count != i64::MIN));
    let converted = counts.iter().map(|&count| match count {
        i64::MIN => Ok(T::default_value()),
        _ => count.checked_mul(unit.multiple().into()).and_then(&convert).ok_or_else(|| {
            let target = T::DATA_TYPE;
            Error::unsupported(format!("the time {count} {unit} does not fit Arrow's {target}"))
        }),
    });
    let converted = converted.collect::<Result<Vec<_>>>()?;
    let nulls = (nulls.null_count() > 0).then_some(nulls);
    Ok(Arc::new(PrimitiveArray::<T>::new(converted.into(), nulls)))
}

/// Days from 1970 to the start of the month that lies `months` after January 1970.
fn first_day(months: i64) -> Option<i32> {
    // Counting years from March puts the leap day last.
    let since_march_of_year_0 = i128::from(months) + 1970 * 12 - 2;
    let year = since_march_of_year_0.div_euclid(12);
    let month = since_march_of_year_0.rem_euclid(12);
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    i32::try_from(year * 365 + leap_days + (153 * month + 2) / 5 - 719_468).ok()
}

pub(super) fn fit(len: usize) -> Result<i32> {
    i32::try_from(len).map_err(|_| {
        let message =
            format!("{len} values or bytes are too many for one Arrow column; take fewer rows");
        Error::new(ErrorKind::TooLarge, message)
    })
}

impl Array {
    /// The rows as a table: one column for each field of a record type, or else one named `value`.
    /// Further axes become nested fixed-size lists.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if a type or a time has no Arrow form,
    /// [`InvalidData`](ErrorKind::InvalidData) if text is not valid Unicode, and
    /// [`TooLarge`](ErrorKind::TooLarge) if a column would have more than 2³¹ values or bytes.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        batch(self, None)
    }

    /// As [`Array::to_batch`], converting only the columns at these positions.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](ErrorKind::OutOfRange) if there is no column at a position, and those of
    /// [`to_batch`](Self::to_batch).
    pub fn to_batch_of(&self, columns: &[usize]) -> Result<RecordBatch> {
        batch(self, Some(columns))
    }
}
