//! A column's type, and its fields as an Arrow array.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::types::*;
use arrow_array::{ArrayRef, BooleanArray, PrimitiveArray};
use arrow_buffer::{NullBuffer, NullBufferBuilder};
use arrow_schema::{DataType, TimeUnit};
use serde::{Deserialize, Serialize};
use sourcebook_core::{Error, Result};

use super::dates::DateStyle;
use super::values::{MissingValues, NumberFormat, boolean};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum ColumnType {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    /// A 64-bit float that was inferred and not requested. It refuses an integer that it would round.
    InferredFloat,
    Text,
    Time(DateStyle),
}

/// A value that its column's type cannot hold.
#[derive(Debug)]
pub(super) struct InvalidValue {
    pub(super) row: usize,
    text: String,
}

impl ColumnType {
    /// The type that pandas knows by this name.
    pub(super) fn named(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().trim_end_matches("[pyarrow]") {
            "bool" | "boolean" => Self::Bool,
            "int8" | "i1" => Self::Int8,
            "int16" | "i2" => Self::Int16,
            "int32" | "i4" => Self::Int32,
            "int64" | "i8" | "int" => Self::Int64,
            "uint8" | "u1" => Self::UInt8,
            "uint16" | "u2" => Self::UInt16,
            "uint32" | "u4" => Self::UInt32,
            "uint64" | "u8" | "uint" => Self::UInt64,
            "float32" | "f4" => Self::Float32,
            "float64" | "f8" | "float" | "double" => Self::Float64,
            "str" | "string" | "object" | "o" | "category" => Self::Text,
            _ => {
                return Err(Error::unsupported(format!(
                    "the dtype '{name}' is not supported; give bool, int8 to int64, uint8 to \
                     uint64, float32, float64 or str, and name dates in `parse_dates`"
                )));
            }
        })
    }

    /// The narrowest type that holds all of these values, of which none is missing.
    pub(super) fn infer(values: &[&str], numbers: NumberFormat) -> Self {
        if values.iter().all(|value| numbers.integer::<i64>(value).is_some()) {
            Self::Int64
        } else if values.iter().all(|value| numbers.integer::<u64>(value).is_some()) {
            Self::UInt64
        } else if values.iter().all(|value| numbers.unrounded_float(value).is_some()) {
            Self::InferredFloat
        } else if values.iter().all(|value| boolean(value).is_some()) {
            Self::Bool
        } else {
            Self::Text
        }
    }

    pub(super) fn data_type(&self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt8 => DataType::UInt8,
            Self::UInt16 => DataType::UInt16,
            Self::UInt32 => DataType::UInt32,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 | Self::InferredFloat => DataType::Float64,
            Self::Text => DataType::Utf8,
            Self::Time(style) => DataType::Timestamp(
                if style.has_nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond },
                style.has_offset.then(|| "UTC".into()),
            ),
        }
    }
}

/// All that is needed to read one column's fields.
#[derive(Debug)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) column_type: ColumnType,
    pub(super) missing: MissingValues,
    pub(super) numbers: NumberFormat,
}

impl Column {
    pub(super) fn build<'a>(
        &self,
        fields: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
    ) -> Result<ArrayRef, InvalidValue> {
        let numbers = self.numbers;
        match &self.column_type {
            ColumnType::Int8 => self.primitive::<Int8Type>(fields, |text| numbers.whole(text)),
            ColumnType::Int16 => self.primitive::<Int16Type>(fields, |text| numbers.whole(text)),
            ColumnType::Int32 => self.primitive::<Int32Type>(fields, |text| numbers.whole(text)),
            ColumnType::Int64 => self.primitive::<Int64Type>(fields, |text| numbers.whole(text)),
            ColumnType::UInt8 => self.primitive::<UInt8Type>(fields, |text| numbers.whole(text)),
            ColumnType::UInt16 => self.primitive::<UInt16Type>(fields, |text| numbers.whole(text)),
            ColumnType::UInt32 => self.primitive::<UInt32Type>(fields, |text| numbers.whole(text)),
            ColumnType::UInt64 => self.primitive::<UInt64Type>(fields, |text| numbers.whole(text)),
            ColumnType::Float32 => self.primitive::<Float32Type>(fields, |text| {
                let wide = numbers.float(text)?;
                Some(wide as f32).filter(|narrow| narrow.is_finite() == wide.is_finite())
            }),
            ColumnType::Float64 => {
                self.primitive::<Float64Type>(fields, |text| numbers.float(text))
            }
            ColumnType::InferredFloat => {
                self.primitive::<Float64Type>(fields, |text| numbers.unrounded_float(text))
            }
            ColumnType::Time(style) if style.has_nanoseconds => {
                self.primitive::<TimestampNanosecondType>(fields, |text| style.parse(text))
            }
            ColumnType::Time(style) => {
                self.primitive::<TimestampMicrosecondType>(fields, |text| style.parse(text))
            }
            ColumnType::Bool => {
                let parse = |text: &str| match numbers.whole::<u8>(text) {
                    Some(number @ (0 | 1)) => Some(number == 1),
                    _ => boolean(text),
                };
                let (values, nulls) = self.parse_all(fields, parse)?;
                Ok(Arc::new(BooleanArray::new(values.into(), nulls)))
            }
            ColumnType::Text => {
                let mut texts = StringBuilder::with_capacity(fields.len(), 8 * fields.len());
                for field in fields {
                    texts.append_option(field.filter(|text| !self.missing.has_text(text)));
                }
                Ok(Arc::new(texts.finish()))
            }
        }
    }

    fn primitive<'a, T: ArrowPrimitiveType>(
        &self,
        fields: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
        parse: impl Fn(&str) -> Option<T::Native>,
    ) -> Result<ArrayRef, InvalidValue> {
        let (values, nulls) = self.parse_all(fields, parse)?;
        let array = PrimitiveArray::<T>::new(values.into(), nulls);
        Ok(Arc::new(array.with_data_type(self.column_type.data_type())))
    }

    fn parse_all<'a, V: Default>(
        &self,
        fields: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
        parse: impl Fn(&str) -> Option<V>,
    ) -> Result<(Vec<V>, Option<NullBuffer>), InvalidValue> {
        let mut values = Vec::with_capacity(fields.len());
        let mut nulls = NullBufferBuilder::new(fields.len());
        for (row, field) in fields.enumerate() {
            let is_missing = |text: &&str| {
                self.missing.has_text(text) || self.missing.has_number(text, self.numbers)
            };
            let text = field.as_deref().filter(|text| !is_missing(text));
            nulls.append(text.is_some());
            values.push(match text {
                Some(text) => {
                    parse(text).ok_or_else(|| InvalidValue { row, text: text.to_owned() })?
                }
                None => V::default(),
            });
        }
        Ok((values, nulls.finish()))
    }

    pub(super) fn explain(&self, invalid: &InvalidValue) -> Error {
        let name = &self.name;
        let shown = invalid.text.chars().take(80).collect::<String>();
        let start = format!("column '{name}': the value '{shown}'");
        if let ColumnType::Time(_) = self.column_type {
            return Error::invalid_data(format!(
                "{start} is not a date in the column's format; give `date_format`, \
                 add it to `na_values`, or take the column out of `parse_dates`"
            ));
        }
        let wider = match ColumnType::infer(&[&invalid.text], self.numbers) {
            ColumnType::Text | ColumnType::Bool => "str",
            _ if self.column_type == ColumnType::Bool => "str",
            ColumnType::Int64 if self.column_type != ColumnType::InferredFloat => "int64",
            ColumnType::InferredFloat => "float64",
            _ => "str",
        };
        let current = self.column_type.data_type().to_string().to_lowercase();
        Error::invalid_data(format!(
            "{start} does not fit the type {current}; set `dtype: {{\"{name}\": \"{wider}\"}}`, \
             or add it to `na_values`"
        ))
    }
}
