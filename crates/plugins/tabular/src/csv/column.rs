//! A column's type, and its fields as an Arrow array.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, BooleanArray, Float64Array, PrimitiveArray, StringArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};
use serde::{Deserialize, Serialize};
use sourcebook_core::{Error, Result};

use super::dates::DateStyle;
use super::dialect::{FieldForm, Span};
use super::digits;
use super::rows::Fields;
use super::values::{Booleans, MissingValues, NumberFormat, is_grouped, with_ascii_minus};

/// A text up to this long is copied with a move of fixed size, which is faster than a call.
const SHORT_TEXT_BYTES: usize = 32;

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
    pub(super) fn infer(values: &[&str], numbers: NumberFormat, booleans: &Booleans) -> Self {
        if values.iter().all(|value| numbers.integer::<i64>(value).is_some()) {
            Self::Int64
        } else if values.iter().all(|value| numbers.integer::<u64>(value).is_some()) {
            Self::UInt64
        } else if values.iter().all(|value| numbers.unrounded_float(value).is_some()) {
            Self::InferredFloat
        } else if values.iter().all(|value| booleans.parse(value).is_some()) {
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
    /// Whether `dtype` gave the type. Only then is a value read that would not have led to that type.
    pub(super) is_requested: bool,
    pub(super) missing: MissingValues,
    pub(super) numbers: NumberFormat,
    pub(super) booleans: Arc<Booleans>,
}

/// The rows that are null. It takes no memory until there is one.
struct Nulls {
    rows: usize,
    validity: Option<BooleanBufferBuilder>,
}

impl Nulls {
    fn new(rows: usize) -> Self {
        Self { rows, validity: None }
    }

    fn insert(&mut self, row: usize) {
        let all_valid = || {
            let mut validity = BooleanBufferBuilder::new(self.rows);
            validity.append_n(self.rows, true);
            validity
        };
        self.validity.get_or_insert_with(all_valid).set_bit(row, false);
    }

    fn finish(self) -> Option<NullBuffer> {
        self.validity.map(|mut validity| validity.finish().into())
    }
}

impl Column {
    pub(super) fn build(&self, fields: Fields<'_>) -> Result<ArrayRef, InvalidValue> {
        match &self.column_type {
            ColumnType::Int8 => self.integers::<Int8Type>(fields),
            ColumnType::Int16 => self.integers::<Int16Type>(fields),
            ColumnType::Int32 => self.integers::<Int32Type>(fields),
            ColumnType::Int64 => self.integers::<Int64Type>(fields),
            ColumnType::UInt8 => self.integers::<UInt8Type>(fields),
            ColumnType::UInt16 => self.integers::<UInt16Type>(fields),
            ColumnType::UInt32 => self.integers::<UInt32Type>(fields),
            ColumnType::UInt64 => self.integers::<UInt64Type>(fields),
            ColumnType::Float32 => {
                let wide = self.floats(fields, NumberFormat::float)?;
                Ok(Arc::new(wide.unary::<_, Float32Type>(|wide| wide as f32)))
            }
            ColumnType::Float64 => Ok(Arc::new(self.floats(fields, NumberFormat::float)?)),
            ColumnType::InferredFloat => {
                Ok(Arc::new(self.floats(fields, NumberFormat::unrounded_float)?))
            }
            ColumnType::Time(style) if style.has_nanoseconds => {
                self.primitive::<TimestampNanosecondType>(fields, |_| None, &|t| style.parse(t))
            }
            ColumnType::Time(style) => {
                self.primitive::<TimestampMicrosecondType>(fields, |_| None, &|t| style.parse(t))
            }
            ColumnType::Bool => self.flags(fields),
            ColumnType::Text => Ok(self.texts(fields)),
        }
    }

    fn integers<T>(&self, fields: Fields<'_>) -> Result<ArrayRef, InvalidValue>
    where
        T: ArrowPrimitiveType<Native: TryFrom<i64> + std::str::FromStr>,
    {
        let quick = |range| digits::integer(fields.text, range)?.try_into().ok();
        self.primitive::<T>(fields, quick, &|text| self.numbers.whole(text))
    }

    fn floats(
        &self,
        fields: Fields<'_>,
        parse: fn(NumberFormat, &str) -> Option<f64>,
    ) -> Result<Float64Array, InvalidValue> {
        let decimal = self.numbers.decimal;
        let quick = move |range| digits::float(fields.text, range, decimal);
        let (values, nulls) = self.parse_all(fields, quick, &|text| parse(self.numbers, text))?;
        Ok(Float64Array::new(values.into(), nulls))
    }

    fn flags(&self, fields: Fields<'_>) -> Result<ArrayRef, InvalidValue> {
        let has_words = self.booleans.has_given();
        let quick = |range| digits::boolean(fields.text, range).filter(|_| !has_words);
        let parse = |text: &str| {
            let as_number =
                || self.numbers.whole::<u8>(text).filter(|n| self.is_requested && *n < 2);
            self.booleans.parse(text).or_else(|| Some(as_number()? == 1))
        };
        let (values, nulls) = self.parse_all(fields, quick, &parse)?;
        let bits = BooleanBuffer::collect_bool(values.len(), |row| values[row]);
        Ok(Arc::new(BooleanArray::new(bits, nulls)))
    }

    fn texts(&self, fields: Fields<'_>) -> ArrayRef {
        let text = fields.text.as_bytes();
        let most: usize = fields.spans.iter().map(|span| span.range().len()).sum();
        let mut values = Vec::with_capacity(most + SHORT_TEXT_BYTES);
        let mut offsets = vec![0; fields.spans.len() + 1];
        let mut nulls = Nulls::new(fields.spans.len());
        for (row, (span, offset)) in fields.spans.iter().zip(&mut offsets[1..]).enumerate() {
            let start = values.len();
            let range = span.range();
            let stored = fields.text[range.clone()].as_bytes();
            let is_raw = span.form() == FieldForm::Raw;
            match text[range.start..].first_chunk::<SHORT_TEXT_BYTES>() {
                _ if is_raw => {
                    let append = |part: &str| values.extend_from_slice(part.as_bytes());
                    fields.dialect.unescape_into(&fields.text[range], append);
                }
                Some(window) if stored.len() <= SHORT_TEXT_BYTES => {
                    values.extend_from_slice(window);
                    values.truncate(start + stored.len());
                }
                _ => values.extend_from_slice(stored),
            }
            if self.missing.may_have_text(if is_raw { &values[start..] } else { stored })
                && fields.value(*span).is_none_or(|text| self.missing.has_text(&text))
            {
                values.truncate(start);
                nulls.insert(row);
            }
            // A chunk is far shorter than 2 GiB.
            *offset = values.len() as i32;
        }
        let offsets = OffsetBuffer::new(offsets.into());
        #[allow(unsafe_code, reason = "checking the text again takes a fifth of a read of prose")]
        // SAFETY: `values` keeps only whole slices of a `str`, and each offset is its length after one
        // of them. So the offsets lie within it, and valid UTF-8 lies between them. There is an offset
        // for each row and one more, and `nulls` has a bit for each row.
        let array = unsafe { StringArray::new_unchecked(offsets, values.into(), nulls.finish()) };
        Arc::new(array)
    }

    fn primitive<T: ArrowPrimitiveType>(
        &self,
        fields: Fields<'_>,
        quick: impl Fn(Range<usize>) -> Option<T::Native>,
        parse: &dyn Fn(&str) -> Option<T::Native>,
    ) -> Result<ArrayRef, InvalidValue> {
        let (values, nulls) = self.parse_all(fields, quick, parse)?;
        let array = PrimitiveArray::<T>::new(values.into(), nulls);
        Ok(Arc::new(array.with_data_type(self.column_type.data_type())))
    }

    /// `quick` is a shortcut for the usual fields. Where it gives a value, `parse` would give the same.
    #[inline(never)]
    fn parse_all<V: Copy + Default>(
        &self,
        fields: Fields<'_>,
        quick: impl Fn(Range<usize>) -> Option<V>,
        parse: &dyn Fn(&str) -> Option<V>,
    ) -> Result<(Vec<V>, Option<NullBuffer>), InvalidValue> {
        let mut values = vec![V::default(); fields.spans.len()];
        let mut nulls = Nulls::new(values.len());
        let may_be_quick = !self.missing.has_given();
        for (row, (span, value)) in fields.spans.iter().zip(&mut values).enumerate() {
            if may_be_quick && let Some(found) = quick(span.range()) {
                *value = found;
                continue;
            }
            match self.parse_one(fields, *span, parse) {
                Ok(Some(found)) => *value = found,
                Ok(None) => nulls.insert(row),
                Err(text) => return Err(InvalidValue { row, text }),
            }
        }
        Ok((values, nulls.finish()))
    }

    /// The value, `None` if it is missing, or the text if it does not fit.
    #[inline(never)]
    fn parse_one<V>(
        &self,
        fields: Fields<'_>,
        span: Span,
        parse: &dyn Fn(&str) -> Option<V>,
    ) -> Result<Option<V>, String> {
        let Some(text) = fields.value(span) else { return Ok(None) };
        if self.missing.has_text(&text) || self.missing.has_number(&text, self.numbers) {
            return Ok(None);
        }
        if let Some(value) = parse(&text) {
            return Ok(Some(value));
        }
        match with_ascii_minus(&text).filter(|_| self.is_requested) {
            Some(signed) if self.missing.has_number(&signed, self.numbers) => Ok(None),
            signed => signed.and_then(|text| parse(&text)).map(Some).ok_or_else(|| text.into()),
        }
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
        let is_for_numbers =
            self.column_type != ColumnType::Bool && self.numbers.thousands.is_none();
        if is_for_numbers
            && self.numbers.decimal == b'.'
            && invalid.text.contains(',')
            && is_grouped(&invalid.text, ',', '.')
        {
            return Error::invalid_data(format!(
                "{start} has a thousands mark; set `thousands: \",\"`"
            ));
        }
        let signed = with_ascii_minus(&invalid.text);
        let value = signed.as_ref().unwrap_or(&invalid.text);
        let is_float = self.column_type == ColumnType::InferredFloat;
        let wider = match ColumnType::infer(&[value], self.numbers, &self.booleans) {
            ColumnType::Text | ColumnType::Bool => "str",
            _ if self.column_type == ColumnType::Bool => "str",
            ColumnType::Int64 if !is_float => "int64",
            ColumnType::InferredFloat => "float64",
            _ if signed.is_some() => "float64",
            _ => "str",
        };
        let words = match self.column_type {
            ColumnType::Bool => "`true_values`, `false_values` or ",
            _ => "",
        };
        let current = self.column_type.data_type().to_string().to_lowercase();
        Error::invalid_data(format!(
            "{start} does not fit the type {current}; set `dtype: {{\"{name}\": \"{wider}\"}}`, \
             or add it to {words}`na_values`"
        ))
    }
}
