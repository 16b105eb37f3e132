//! From the integers and strings that pandas stores to what they stand for.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};
use sourcebook_core::arrow_array::cast::AsArray;
use sourcebook_core::arrow_array::types::{Date32Type, Int8Type, Int16Type, Int32Type, Int64Type};
use sourcebook_core::arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, DictionaryArray, Int32Array, make_array,
};
use sourcebook_core::arrow_schema::DataType;
use sourcebook_core::{DType, Error, Result};
use sourcebook_hdf5_read::encoding::Encoding;
use sourcebook_hdf5_read::hints::Hints;
use sourcebook_hdf5_read::logical_type::{ColumnConversion, ElementType, LogicalType};
use sourcebook_hdf5_read::value::Value;

use super::store::damaged;
use super::time;

/// Python's ordinal of the first day of 1970.
const EPOCH_ORDINAL: i32 = 719_163;

pub(super) enum Conversion {
    /// Counts of a unit of time, or of periods. The smallest is missing.
    Counts(DataType),
    /// Days from the year 1.
    Ordinals,
    Text {
        encoding: Encoding,
        missing: Option<String>,
    },
    /// Positions among categories. A negative one is missing.
    Categories(ArrayRef),
    /// Positions among the values of a level of an index.
    Level(ArrayRef),
}

/// What pandas noted of some stored values.
#[derive(Default)]
pub(super) struct ColumnAttributes {
    /// NumPy's name of their type, or pandas' `date`, `string` or `period[…]`.
    pub(super) dtype: String,
    pub(super) zone: Value,
    /// The pickled step of an index.
    pub(super) freq: Value,
    /// The text that stands for a missing string.
    pub(super) missing: Option<String>,
    pub(super) categories: Option<ArrayRef>,
    pub(super) is_ordered: bool,
}

impl ColumnAttributes {
    /// Sets the logical type of the stored values, and gives the hints for their column.
    pub(super) fn apply(
        &self,
        mut kind: ElementType,
        encoding: Encoding,
    ) -> Result<(ElementType, Hints)> {
        let mut hints = Hints {
            is_ordered: self.is_ordered,
            freq: time::frequency(&self.freq),
            ..Hints::default()
        };
        let conversion = match (kind.stored.dtype(), self.dtype.as_str(), &self.categories) {
            (DType::Int8 | DType::Int16 | DType::Int32 | DType::Int64, _, Some(categories)) => {
                Conversion::Categories(categories.clone())
            }
            (DType::Bytes(_), ..) => Conversion::Text { encoding, missing: self.missing.clone() },
            (DType::Int32, "date", _) => {
                hints = Hints::of_dtype("object");
                Conversion::Ordinals
            }
            (DType::Int64, name, _)
                if name.starts_with("datetime64") || name.starts_with("timedelta64") =>
            {
                Conversion::Counts(time::data_type(name, &self.zone)?)
            }
            (DType::Int64, name, _) if name.starts_with("period") || self.freq != Value::None => {
                hints = Hints::of_dtype(&if name.starts_with("period[") {
                    name.to_owned()
                } else {
                    time::period(&self.freq)?
                });
                Conversion::Counts(DataType::Int64)
            }
            (_, name, None) if !name.contains("time") => return Ok((kind, hints)),
            _ => return Err(damaged("a column is not of the type that it is said to be")),
        };
        kind.logical = LogicalType::Converted(Arc::new(conversion));
        Ok((kind, hints))
    }
}

impl ColumnConversion for Conversion {
    fn categories(&self) -> Option<&ArrayRef> {
        match self {
            Self::Categories(categories) => Some(categories),
            Self::Level(values) => Some(values.as_any_dictionary_opt()?.values()),
            _ => None,
        }
    }

    fn keeps_order(&self) -> bool {
        match self {
            Self::Counts(_) | Self::Ordinals => true,
            Self::Text { encoding, .. } => encoding.keeps_order(),
            Self::Categories(_) | Self::Level(_) => false,
        }
    }

    fn apply(&self, stored: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::Counts(data_type) => {
                let counts = stored.as_primitive::<Int64Type>().values();
                let nulls = nulls(counts.len(), |row| counts[row] != i64::MIN);
                make_array(
                    stored
                        .to_data()
                        .into_builder()
                        .data_type(data_type.clone())
                        .nulls(nulls)
                        .build()?,
                )
            }
            Self::Ordinals => Arc::new(
                stored
                    .as_primitive::<Int32Type>()
                    .unary::<_, Date32Type>(|day| day.wrapping_sub(EPOCH_ORDINAL)),
            ),
            Self::Text { encoding, missing } => {
                let texts = encoding.column(stored.as_binary())?;
                let Some(missing) = missing else { return Ok(texts) };
                let bytes = texts.as_string_opt::<i32>().map_or_else(
                    || texts.as_binary().clone(),
                    |texts| BinaryArray::from(texts.clone()),
                );
                let nulls = nulls(bytes.len(), |row| bytes.value(row) != missing.as_bytes());
                arrow_select::nullif::nullif(
                    &texts,
                    &match nulls {
                        Some(nulls) => BooleanArray::new(!nulls.inner(), None),
                        None => return Ok(texts),
                    },
                )?
            }
            Self::Categories(categories) => {
                categorical(positions(stored, categories.len())?, categories)?
            }
            Self::Level(values) => {
                arrow_select::take::take(values, &positions(stored, values.len())?, None)?
            }
        })
    }
}

fn nulls(len: usize, is_valid: impl FnMut(usize) -> bool) -> Option<NullBuffer> {
    Some(NullBuffer::new(BooleanBuffer::collect_bool(len, is_valid)))
        .filter(|nulls| nulls.null_count() > 0)
}

fn positions(codes: &ArrayRef, count: usize) -> Result<Int32Array> {
    let codes: Int32Array = match codes.data_type() {
        DataType::Int8 => codes.as_primitive::<Int8Type>().unary(i32::from),
        DataType::Int16 => codes.as_primitive::<Int16Type>().unary(i32::from),
        DataType::Int32 => codes.as_primitive().clone(),
        DataType::Int64 => {
            codes.as_primitive::<Int64Type>().unary(|code| code.clamp(-1, i32::MAX.into()) as i32)
        }
        _ => return Err(Error::invalid_data("its codes are not integers")),
    };
    let codes = codes.values();
    if codes.iter().max().is_some_and(|most| usize::try_from(*most).is_ok_and(|most| most >= count))
    {
        return Err(Error::invalid_data("a code stands for no category"));
    }
    Ok(Int32Array::new(
        codes.iter().map(|code| *code.max(&0)).collect(),
        nulls(codes.len(), |row| codes[row] >= 0),
    ))
}

/// Older stores lose the category `nan`, and then its rows are missing.
fn categorical(mut keys: Int32Array, categories: &ArrayRef) -> Result<ArrayRef> {
    let mut categories = categories.clone();
    if let Some(nulls) = categories.nulls().filter(|nulls| nulls.null_count() > 0).cloned() {
        let mut next = 0..;
        let moved = Int32Array::from_iter(
            nulls.iter().map(|is_valid| is_valid.then(|| next.next()).flatten()),
        );
        keys = arrow_select::take::take(&moved, &keys, None)?.as_primitive().clone();
        categories = arrow_select::filter::filter(
            &categories,
            &BooleanArray::new(nulls.into_inner(), None),
        )?;
    }
    Ok(Arc::new(DictionaryArray::try_new(keys, categories)?))
}
