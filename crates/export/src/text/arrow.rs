//! Cells of Arrow columns.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, downcast_dictionary_array, downcast_run_array};
use arrow_schema::{DataType, IntervalUnit, TimeUnit as ArrowUnit};
use sourcebook_core::plugin::records::time_unit;
use sourcebook_core::{Error, Result, TimeBase};

use super::cell::{Cell, Float};
use super::time::{interval, iso_8601, time_of_day};

impl<'a> Cell<'a> {
    pub(crate) fn of_column(column: &'a dyn Array, row: usize) -> Result<Self> {
        macro_rules! value {
            ($type:ty) => {
                column.as_primitive::<$type>().value(row)
            };
        }
        macro_rules! decimal {
            ($type:ty) => {
                Self::Formatted(column.as_primitive::<$type>().value_as_string(row))
            };
        }
        let list = |values: &'a ArrayRef, rows: std::ops::Range<usize>| {
            rows.map(|row| Self::of_column(values, row)).collect::<Result<_>>().map(Self::List)
        };
        Ok(match column.data_type() {
            DataType::Null => Self::Null,
            _ if column.is_null(row) => Self::Null,
            DataType::Boolean => Self::Bool(column.as_boolean().value(row)),
            DataType::Int8 => Self::Int(value!(Int8Type).into()),
            DataType::Int16 => Self::Int(value!(Int16Type).into()),
            DataType::Int32 => Self::Int(value!(Int32Type).into()),
            DataType::Int64 => Self::Int(value!(Int64Type)),
            DataType::UInt8 => Self::UInt(value!(UInt8Type).into()),
            DataType::UInt16 => Self::UInt(value!(UInt16Type).into()),
            DataType::UInt32 => Self::UInt(value!(UInt32Type).into()),
            DataType::UInt64 => Self::UInt(value!(UInt64Type)),
            DataType::Float16 => Self::Float(Float::Half(value!(Float16Type))),
            DataType::Float32 => Self::Float(Float::Single(value!(Float32Type))),
            DataType::Float64 => Self::Float(Float::Double(value!(Float64Type))),
            DataType::Decimal32(..) => decimal!(Decimal32Type),
            DataType::Decimal64(..) => decimal!(Decimal64Type),
            DataType::Decimal128(..) => decimal!(Decimal128Type),
            DataType::Decimal256(..) => decimal!(Decimal256Type),
            DataType::Utf8 => Self::Text(column.as_string::<i32>().value(row).into()),
            DataType::LargeUtf8 => Self::Text(column.as_string::<i64>().value(row).into()),
            DataType::Utf8View => Self::Text(column.as_string_view().value(row).into()),
            DataType::Binary => Self::Bytes(column.as_binary::<i32>().value(row)),
            DataType::LargeBinary => Self::Bytes(column.as_binary::<i64>().value(row)),
            DataType::BinaryView => Self::Bytes(column.as_binary_view().value(row)),
            DataType::FixedSizeBinary(_) => Self::Bytes(column.as_fixed_size_binary().value(row)),
            DataType::Date32 => {
                Self::Formatted(iso_8601(value!(Date32Type).into(), TimeBase::Day.into()))
            }
            DataType::Date64 => {
                Self::Formatted(iso_8601(value!(Date64Type), TimeBase::Millisecond.into()))
            }
            DataType::Timestamp(unit, zone) => {
                let count = match unit {
                    ArrowUnit::Second => value!(TimestampSecondType),
                    ArrowUnit::Millisecond => value!(TimestampMillisecondType),
                    ArrowUnit::Microsecond => value!(TimestampMicrosecondType),
                    ArrowUnit::Nanosecond => value!(TimestampNanosecondType),
                };
                Self::Formatted(
                    iso_8601(count, time_unit(*unit)) + if zone.is_some() { "Z" } else { "" },
                )
            }
            DataType::Duration(unit) => {
                let count = match unit {
                    ArrowUnit::Second => value!(DurationSecondType),
                    ArrowUnit::Millisecond => value!(DurationMillisecondType),
                    ArrowUnit::Microsecond => value!(DurationMicrosecondType),
                    ArrowUnit::Nanosecond => value!(DurationNanosecondType),
                };
                Self::Duration(count, time_unit(*unit))
            }
            DataType::Time32(unit) | DataType::Time64(unit) => {
                let count = match unit {
                    ArrowUnit::Second => value!(Time32SecondType).into(),
                    ArrowUnit::Millisecond => value!(Time32MillisecondType).into(),
                    ArrowUnit::Microsecond => value!(Time64MicrosecondType),
                    ArrowUnit::Nanosecond => value!(Time64NanosecondType),
                };
                Self::Formatted(time_of_day(count, *unit))
            }
            DataType::Interval(IntervalUnit::YearMonth) => {
                Self::Formatted(interval(value!(IntervalYearMonthType), 0, 0))
            }
            DataType::Interval(IntervalUnit::DayTime) => {
                let IntervalDayTime { days, milliseconds } = value!(IntervalDayTimeType);
                Self::Formatted(interval(0, days, i64::from(milliseconds) * 1_000_000))
            }
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                let parts = value!(IntervalMonthDayNanoType);
                Self::Formatted(interval(parts.months, parts.days, parts.nanoseconds))
            }
            DataType::FixedSizeList(_, len) => list(
                column.as_fixed_size_list().values(),
                row * *len as usize..(row + 1) * *len as usize,
            )?,
            DataType::List(_) => {
                let values = column.as_list::<i32>().values();
                let offsets = column.as_list::<i32>().offsets();
                list(values, offsets[row] as usize..offsets[row + 1] as usize)?
            }
            DataType::LargeList(_) => {
                let values = column.as_list::<i64>().values();
                let offsets = column.as_list::<i64>().offsets();
                list(values, offsets[row] as usize..offsets[row + 1] as usize)?
            }
            DataType::ListView(_) => {
                let lists = column.as_list_view::<i32>();
                let start = lists.value_offset(row) as usize;
                list(lists.values(), start..start + lists.value_size(row) as usize)?
            }
            DataType::LargeListView(_) => {
                let lists = column.as_list_view::<i64>();
                let start = lists.value_offset(row) as usize;
                list(lists.values(), start..start + lists.value_size(row) as usize)?
            }
            // Keys may repeat and need not be text, so a map is a list of pairs.
            DataType::Map(..) => {
                let map = column.as_map();
                let pair = |entry: i32| {
                    let key = Self::of_column(map.keys(), entry as usize)?;
                    let value = Self::of_column(map.values(), entry as usize)?;
                    Ok(Self::List(vec![key, value]))
                };
                let entries = map.offsets()[row]..map.offsets()[row + 1];
                Self::List(entries.map(pair).collect::<Result<_>>()?)
            }
            DataType::Union(..) => {
                let union = column.as_union();
                Self::of_column(union.child(union.type_id(row)), union.value_offset(row))?
            }
            DataType::RunEndEncoded(..) => downcast_run_array!(
                column => Self::of_column(column.values(), column.get_physical_index(row))?,
                other => return Err(malformed(other)),
            ),
            DataType::Struct(fields) => {
                let fields = fields.iter().zip(column.as_struct().columns());
                let cells = fields.map(|(field, values)| {
                    Ok((field.name().as_str(), Self::of_column(values, row)?))
                });
                Self::Record(cells.collect::<Result<_>>()?)
            }
            DataType::Dictionary(..) => downcast_dictionary_array!(
                column => column.key(row).map_or(Ok(Self::Null), |key| Self::of_column(column.values(), key))?,
                other => return Err(malformed(other)),
            ),
        })
    }
}

fn malformed(data_type: &DataType) -> Error {
    Error::invalid_data(format!("{data_type} is not a valid Arrow type"))
}
