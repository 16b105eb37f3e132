//! Finds a form for each Arrow column that PyTables can hold without losing a value.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, StringArray, StructArray, UInt8Array, make_array,
    new_null_array,
};
use arrow_schema::{DataType, Field as ArrowField, TimeUnit};
use sourcebook_core::plugin::records::{self, Cell};
use sourcebook_core::{DType, Field, Record, Result};
use sourcebook_hdf5_write::check_name;

use crate::text;

/// Longer strings would make every row of a table that wide.
const MAX_STRING_BYTES: usize = 4096;

pub(super) enum Form {
    /// A record of one field.
    Fixed(Record),
    String {
        is_text: bool,
        longest: usize,
        ends_in_zero: bool,
    },
    /// Lists of any length, of this type.
    List(DType),
    /// Anything else.
    Json,
}

pub(super) struct Column {
    field: ArrowField,
    pub(super) form: Form,
    /// Whether a value is missing where its type has no NaN or NaT.
    pub(super) has_missing: bool,
}

impl Column {
    pub(super) fn new(field: &ArrowField, empty: &ArrayRef) -> Result<Self> {
        let field = field.clone().with_nullable(true);
        let values = simplified(empty)?;
        let string = |is_text| Form::String { is_text, longest: 1, ends_in_zero: false };
        let form = match values.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => string(true),
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => string(false),
            DataType::List(item) | DataType::LargeList(item) if is_number(item.data_type()) => {
                let items = widen(item, &new_null_array(item.data_type(), 0), None)?;
                Form::List(items.fields()[0].dtype.clone())
            }
            _ => match widen(&field, &values, None) {
                Ok(record) if is_storable(&record.fields()[0]) => Form::Fixed(record),
                _ => Form::Json,
            },
        };
        Ok(Self { field, form, has_missing: false })
    }

    /// Whether its values can change its form.
    pub(super) fn needs_measuring(&self) -> bool {
        !matches!(self.form, Form::Json) && !has_nan_or_nat(self.field.data_type())
    }

    pub(super) fn measure(&mut self, values: &ArrayRef) -> Result<()> {
        let values = simplified(values)?;
        self.has_missing |= values.null_count() > 0 && !has_nan_or_nat(values.data_type());
        match &mut self.form {
            Form::Fixed(_) if values.data_type().is_nested() && loses_nulls(&values) => {
                self.form = Form::Json
            }
            Form::Fixed(record) => *record = widen(&self.field, &values, Some(record))?,
            Form::String { longest, ends_in_zero, .. } => {
                let values = without_nulls(&values)?;
                for bytes in (0..values.len()).map(|row| string_bytes(&values, row)) {
                    *longest = bytes.len().max(*longest);
                    *ends_in_zero |= bytes.ends_with(&[0]);
                }
            }
            Form::List(_)
                if (0..values.len()).any(|row| list_items(&values, row).null_count() > 0) =>
            {
                self.form = Form::Json;
            }
            Form::List(_) | Form::Json => {}
        }
        self.has_missing &= !matches!(self.form, Form::Json);
        Ok(())
    }

    /// Where the column goes: `Ok` is its field in the table, and `Err` the type of its VLArray.
    pub(super) fn place(&self, name: &str) -> Result<Field, DType> {
        match self.form {
            Form::Fixed(ref record) => {
                let mut field = record.fields()[0].clone();
                field.name = name.to_owned();
                Ok(field)
            }
            Form::String {
                is_text,
                longest: longest @ ..=MAX_STRING_BYTES,
                ends_in_zero: false,
            } => {
                // Text is stored as UTF-8, in four bytes for each character of its type.
                let dtype = if is_text {
                    DType::Unicode(longest.div_ceil(4))
                } else {
                    DType::Bytes(longest)
                };
                Ok(Field::new(name, dtype, 0))
            }
            Form::String { is_text: false, .. } => Err(DType::Bytes(0)),
            Form::String { .. } | Form::Json => Err(DType::Unicode(0)),
            Form::List(ref dtype) => Err(dtype.clone()),
        }
    }
}

fn widen(field: &ArrowField, values: &ArrayRef, so_far: Option<&Record>) -> Result<Record> {
    let field = field.clone().with_data_type(values.data_type().clone()).with_nullable(true);
    records::widen(&StructArray::from(vec![(Arc::new(field), values.clone())]), so_far)
}

fn is_number(data_type: &DataType) -> bool {
    data_type.is_integer() || data_type.is_floating() || *data_type == DataType::Boolean
}

fn is_storable(field: &Field) -> bool {
    let is_named = |field: &Field| check_name(&field.name).is_ok() && is_storable(field);
    field.size() > 0
        && match &field.dtype {
            DType::Record(record) => field.shape.is_empty() && record.fields().iter().all(is_named),
            other => !matches!(other, DType::Void(_)),
        }
}

fn has_nan_or_nat(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_floating() || matches!(data_type, Date32 | Date64 | Timestamp(..) | Duration(_))
}

fn loses_nulls(values: &dyn Array) -> bool {
    let within = match values.data_type() {
        DataType::Struct(_) => values.as_struct().columns(),
        DataType::FixedSizeList(..) => std::slice::from_ref(values.as_fixed_size_list().values()),
        _ => &[],
    };
    (values.logical_null_count() > 0 && !has_nan_or_nat(values.data_type()))
        || within.iter().any(|part| loses_nulls(part))
}

/// The same values in a type that NumPy has a match for.
pub(super) fn simplified(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(match values.data_type() {
        DataType::Null => new_null_array(&DataType::Float64, values.len()),
        DataType::Dictionary(..) => {
            let coded = values.as_any_dictionary();
            simplified(&arrow_select::take::take(coded.values(), coded.keys(), None)?)?
        }
        DataType::FixedSizeBinary(len) => {
            let bytes =
                UInt8Array::new(values.as_fixed_size_binary().values().clone().into(), None);
            let item = Arc::new(ArrowField::new_list_field(DataType::UInt8, true));
            let nulls = values.nulls().cloned();
            Arc::new(FixedSizeListArray::try_new_with_length(
                item,
                *len,
                Arc::new(bytes),
                nulls,
                values.len(),
            )?)
        }
        DataType::Decimal128(..) => {
            let numbers = values.as_primitive::<Decimal128Type>();
            let texts = (0..values.len())
                .map(|row| values.is_valid(row).then(|| numbers.value_as_string(row)));
            Arc::new(StringArray::from_iter(texts))
        }
        DataType::Time32(TimeUnit::Second) => {
            since_midnight::<Time32SecondType, DurationSecondType>(values)
        }
        DataType::Time32(_) => {
            since_midnight::<Time32MillisecondType, DurationMillisecondType>(values)
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            since_midnight::<Time64NanosecondType, DurationNanosecondType>(values)
        }
        DataType::Time64(_) => {
            since_midnight::<Time64MicrosecondType, DurationMicrosecondType>(values)
        }
        _ => values.clone(),
    })
}

fn since_midnight<T: ArrowPrimitiveType<Native: Into<i64>>, D: ArrowPrimitiveType<Native = i64>>(
    values: &ArrayRef,
) -> ArrayRef {
    Arc::new(values.as_primitive::<T>().unary::<_, D>(Into::into))
}

/// The same array without its null mask, so that each missing value is whatever its slot holds.
pub(super) fn without_nulls(values: &ArrayRef) -> Result<ArrayRef> {
    if values.null_count() == 0 {
        return Ok(values.clone());
    }
    Ok(make_array(values.to_data().into_builder().nulls(None).build()?))
}

pub(super) fn string_bytes(values: &dyn Array, row: usize) -> &[u8] {
    match Cell::of(values, row) {
        Cell::Text(text) => text.as_bytes(),
        Cell::Bytes(bytes) => bytes,
        _ => &[],
    }
}

/// The items of the list in one row. A missing list has none.
pub(super) fn list_items(values: &dyn Array, row: usize) -> ArrayRef {
    let items = values
        .as_list_opt::<i32>()
        .map_or_else(|| values.as_list::<i64>().value(row), |lists| lists.value(row));
    if values.is_null(row) { items.slice(0, 0) } else { items }
}

pub(super) fn json(values: &dyn Array, row: usize) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    text::write_cell(&text::Cell::of_column(values, row)?, true, &mut json);
    Ok(json)
}
