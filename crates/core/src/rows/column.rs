//! Arrow columns with their types resolved once, so that reading a cell needs no downcast.

use std::cell::OnceCell;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, ArrayRef, OffsetSizeTrait, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Fields, TimeUnit};
use half::f16;

use super::time::Clock;
use crate::data::element::sealed::Plain;
use crate::data::number::Number;

/// Gives the value in a row.
type ByRow<'a, T> = Box<dyn Fn(usize) -> T + 'a>;

pub(super) struct Column<'a> {
    pub(super) name: &'a str,
    pub(super) data_type: &'a DataType,
    pub(super) values: Values<'a>,
    nulls: Option<NullBuffer>,
}

pub(super) enum Values<'a> {
    Bool(&'a BooleanBuffer),
    Int8(&'a [i8]),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    UInt8(&'a [u8]),
    UInt16(&'a [u16]),
    UInt32(&'a [u32]),
    UInt64(&'a [u64]),
    Float16(&'a [f16]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(ByRow<'a, String>),
    Text(ByRow<'a, &'a str>),
    Bytes(ByRow<'a, &'a [u8]>),
    List {
        ranges: ByRow<'a, Range<usize>>,
        items: Box<Column<'a>>,
    },
    Map {
        ranges: ByRow<'a, Range<usize>>,
        keys: Box<Column<'a>>,
        values: Box<Column<'a>>,
    },
    Record(Members<'a>),
    Dictionary {
        keys: Box<Column<'a>>,
        labels: Box<Column<'a>>,
    },
    /// It is an error only if a field asks for it.
    Unsupported,
}

/// The columns of a table or of a nested record.
pub(super) struct Members<'a> {
    pub(super) columns: Vec<Column<'a>>,
    /// Whether a struct whose fields all have columns may get their values in order, without names.
    pub(super) may_skip_names: bool,
    binding: OnceCell<Binding>,
}

/// Which columns a struct names.
pub(super) struct Binding {
    fields: &'static [&'static str],
    /// The position of each field's column, in the order of the fields that have one.
    pub(super) positions: Vec<usize>,
}

impl<'a> Column<'a> {
    fn new(name: &'a str, array: &'a dyn Array) -> Self {
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Self { name, data_type: array.data_type(), values: Values::new(array), nulls }
    }

    fn inner(array: &'a dyn Array) -> Box<Self> {
        Box::new(Self::new("", array))
    }

    /// The rows of a batch, as one column of records.
    pub(super) fn of_batch(batch: &'a RecordBatch) -> Self {
        let members = Members::new(batch.schema_ref().fields(), batch.columns());
        // No message names the type of a whole row.
        Self { name: "", data_type: &DataType::Null, values: Values::Record(members), nulls: None }
    }

    /// Has every record within this column give its values with their names.
    pub(super) fn insist_on_names(&mut self) {
        match &mut self.values {
            Values::Record(members) => {
                members.may_skip_names = false;
                members.columns.iter_mut().for_each(Self::insist_on_names);
            }
            Values::List { items: inner, .. } | Values::Dictionary { labels: inner, .. } => {
                inner.insist_on_names();
            }
            Values::Map { keys, values, .. } => {
                keys.insist_on_names();
                values.insist_on_names();
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub(super) fn clock(&self) -> Option<Clock> {
        Clock::of_column(self.data_type)
    }

    /// The number in a row, if this is a column of numbers or of times.
    pub(super) fn number(&self, row: usize) -> Option<Number> {
        Some(match &self.values {
            Values::Bool(values) => values.value(row).to_number(),
            Values::Int8(values) => values[row].to_number(),
            Values::Int16(values) => values[row].to_number(),
            Values::Int32(values) => values[row].to_number(),
            Values::Int64(values) => values[row].to_number(),
            Values::UInt8(values) => values[row].to_number(),
            Values::UInt16(values) => values[row].to_number(),
            Values::UInt32(values) => values[row].to_number(),
            Values::UInt64(values) => values[row].to_number(),
            Values::Float16(values) => values[row].to_number(),
            Values::Float32(values) => values[row].to_number(),
            Values::Float64(values) => values[row].to_number(),
            _ => return None,
        })
    }
}

impl<'a> Values<'a> {
    fn new(array: &'a dyn Array) -> Self {
        use DataType as D;
        use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
        macro_rules! plain {
            ($variant:ident, $type:ty) => {
                Self::$variant(array.as_primitive::<$type>().values())
            };
        }
        match array.data_type() {
            D::Boolean => Self::Bool(array.as_boolean().values()),
            D::Int8 => plain!(Int8, Int8Type),
            D::Int16 => plain!(Int16, Int16Type),
            D::Int32 => plain!(Int32, Int32Type),
            D::Int64 => plain!(Int64, Int64Type),
            D::UInt8 => plain!(UInt8, UInt8Type),
            D::UInt16 => plain!(UInt16, UInt16Type),
            D::UInt32 => plain!(UInt32, UInt32Type),
            D::UInt64 => plain!(UInt64, UInt64Type),
            D::Float16 => plain!(Float16, Float16Type),
            D::Float32 => plain!(Float32, Float32Type),
            D::Float64 => plain!(Float64, Float64Type),
            D::Date32 => plain!(Int32, Date32Type),
            D::Date64 => plain!(Int64, Date64Type),
            D::Time32(Second) => plain!(Int32, Time32SecondType),
            D::Time32(Millisecond) => plain!(Int32, Time32MillisecondType),
            D::Time64(Microsecond) => plain!(Int64, Time64MicrosecondType),
            D::Time64(Nanosecond) => plain!(Int64, Time64NanosecondType),
            D::Timestamp(Second, _) => plain!(Int64, TimestampSecondType),
            D::Timestamp(Millisecond, _) => plain!(Int64, TimestampMillisecondType),
            D::Timestamp(Microsecond, _) => plain!(Int64, TimestampMicrosecondType),
            D::Timestamp(Nanosecond, _) => plain!(Int64, TimestampNanosecondType),
            D::Duration(Second) => plain!(Int64, DurationSecondType),
            D::Duration(Millisecond) => plain!(Int64, DurationMillisecondType),
            D::Duration(Microsecond) => plain!(Int64, DurationMicrosecondType),
            D::Duration(Nanosecond) => plain!(Int64, DurationNanosecondType),
            D::Decimal32(..) => Self::decimal::<Decimal32Type>(array),
            D::Decimal64(..) => Self::decimal::<Decimal64Type>(array),
            D::Decimal128(..) => Self::decimal::<Decimal128Type>(array),
            D::Decimal256(..) => Self::decimal::<Decimal256Type>(array),
            D::Utf8 => Self::Text(by_row(array.as_string::<i32>())),
            D::LargeUtf8 => Self::Text(by_row(array.as_string::<i64>())),
            D::Utf8View => Self::Text(by_row(array.as_string_view())),
            D::Binary => Self::Bytes(by_row(array.as_binary::<i32>())),
            D::LargeBinary => Self::Bytes(by_row(array.as_binary::<i64>())),
            D::BinaryView => Self::Bytes(by_row(array.as_binary_view())),
            D::FixedSizeBinary(_) => Self::Bytes(by_row(array.as_fixed_size_binary())),
            D::List(_) => Self::list::<i32>(array),
            D::LargeList(_) => Self::list::<i64>(array),
            D::FixedSizeList(_, len) => {
                let len = *len as usize;
                let items = Column::inner(array.as_fixed_size_list().values());
                Self::List { ranges: Box::new(move |row| row * len..(row + 1) * len), items }
            }
            D::Map(..) => {
                let map = array.as_map();
                let keys = Column::inner(map.keys());
                let values = Column::inner(map.values());
                Self::Map { ranges: ranges(map.value_offsets()), keys, values }
            }
            D::Struct(fields) => Self::Record(Members::new(fields, array.as_struct().columns())),
            D::Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                let keys = Column::inner(dictionary.keys());
                Self::Dictionary { keys, labels: Column::inner(dictionary.values()) }
            }
            _ => Self::Unsupported,
        }
    }

    fn decimal<T: DecimalType>(array: &'a dyn Array) -> Self {
        let decimals = array.as_primitive::<T>();
        Self::Decimal(Box::new(|row| decimals.value_as_string(row)))
    }

    fn list<O: OffsetSizeTrait>(array: &'a dyn Array) -> Self {
        let list = array.as_list::<O>();
        Self::List { ranges: ranges(list.value_offsets()), items: Column::inner(list.values()) }
    }
}

fn by_row<'a, A: ArrayAccessor + 'a>(array: A) -> ByRow<'a, A::Item> {
    Box::new(move |row| array.value(row))
}

fn ranges<O: OffsetSizeTrait>(offsets: &[O]) -> ByRow<'_, Range<usize>> {
    Box::new(|row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

impl<'a> Members<'a> {
    fn new(fields: &'a Fields, arrays: &'a [ArrayRef]) -> Self {
        let columns =
            fields.iter().zip(arrays).map(|(field, array)| Column::new(field.name(), array));
        Self { columns: columns.collect(), may_skip_names: true, binding: OnceCell::new() }
    }

    /// The columns of a struct's fields. They are looked up once, for the first struct that asks, and
    /// any other struct gets `None`.
    #[inline]
    pub(super) fn binding(&self, fields: &'static [&'static str]) -> Option<&Binding> {
        let binding = self.binding.get_or_init(|| {
            let position = |field| self.columns.iter().position(|column| column.name == field);
            Binding { fields, positions: fields.iter().copied().filter_map(position).collect() }
        });
        (std::ptr::eq(binding.fields, fields) || binding.fields == fields).then_some(binding)
    }
}
