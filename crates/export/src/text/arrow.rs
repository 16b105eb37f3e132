//! Cells of Arrow columns.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, downcast_dictionary_array};
use arrow_schema::{DataType, TimeUnit as ArrowUnit};
use sourcebook_core::plugin::records::time_unit;
use sourcebook_core::{Error, Result, TimeBase};

use super::cell::{Cell, Float};
use super::time::iso_8601;

impl<'a> Cell<'a> {
    pub(crate) fn of_column(column: &'a dyn Array, row: usize) -> Result<Self> {
        macro_rules! value {
            ($type:ty) => {
                column.as_primitive::<$type>().value(row)
            };
        }
        let list = |values: &'a ArrayRef, rows: std::ops::Range<usize>| {
            rows.map(|row| Self::of_column(values, row)).collect::<Result<_>>().map(Self::List)
        };
        Ok(match column.data_type() {
            data_type if column.is_null(row) || data_type.is_null() => Self::Null,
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
            DataType::Decimal128(..) => {
                Self::Formatted(column.as_primitive::<Decimal128Type>().value_as_string(row))
            }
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
            DataType::Struct(fields) => {
                let fields = fields.iter().zip(column.as_struct().columns());
                let cells = fields.map(|(field, values)| {
                    Ok((field.name().as_str(), Self::of_column(values, row)?))
                });
                Self::Record(cells.collect::<Result<_>>()?)
            }
            _ => downcast_dictionary_array!(
                column => column.key(row).map_or(Ok(Self::Null), |key| Self::of_column(column.values(), key))?,
                other => return Err(Error::unsupported(format!("{other} cannot be shown as text"))),
            ),
        })
    }
}
