//! What stored values stand for where their element type does not say: times, labels and UTF-8 text.

use std::collections::HashMap;
use std::sync::Arc;

use sourcebook_core::arrow_array::cast::AsArray;
use sourcebook_core::arrow_array::types::{
    Int32Type, Int64Type, TimestampMicrosecondType, TimestampSecondType,
};
use sourcebook_core::arrow_array::{
    Array, ArrayRef, DictionaryArray, FixedSizeListArray, Int32Array, StringArray, StructArray,
};
use sourcebook_core::arrow_schema::FieldRef;
use sourcebook_core::{Error, Result};

pub(crate) enum Meaning {
    Plain,
    /// Fixed strings that the file marks as UTF-8.
    Utf8,
    /// Seconds since 1970.
    Time32,
    /// Seconds since 1970 in the high half, and microseconds in the low half.
    Time64,
    /// An enumeration: its labels, and the position of each value's label by the value's bytes.
    Labels {
        labels: ArrayRef,
        positions: HashMap<Vec<u8>, i32>,
    },
    /// A record, field by field.
    Fields(Vec<Meaning>),
    /// Values of the kind that the text names cannot be read.
    Unsupported(&'static str),
}

impl Meaning {
    pub(crate) fn labels(names: Vec<String>, values: &[u8], size: usize) -> Self {
        let positions = values.chunks_exact(size).map(<[u8]>::to_vec).zip(0..).collect();
        Self::Labels { labels: Arc::new(StringArray::from(names)), positions }
    }

    /// Fails unless an array of the stored elements would mean what the file does.
    pub(crate) fn require_plain(&self) -> Result<()> {
        match self {
            Self::Plain | Self::Utf8 => Ok(()),
            Self::Fields(fields) => fields.iter().try_for_each(Self::require_plain),
            Self::Time32 | Self::Time64 => Err(unsupported("times outside a table")),
            Self::Labels { .. } => Err(unsupported("enumerations outside a table")),
            Self::Unsupported(what) => Err(unsupported(what)),
        }
    }

    /// Turns a column of stored values into what they stand for.
    pub(crate) fn apply(
        &self,
        field: &FieldRef,
        column: &ArrayRef,
    ) -> Result<(FieldRef, ArrayRef)> {
        let converted: ArrayRef =
            match (self, column.as_fixed_size_list_opt(), column.as_struct_opt()) {
                (Self::Plain, ..) => return Ok((field.clone(), column.clone())),
                (_, Some(list), _) => {
                    let (item, len, values, _) = list.clone().into_parts();
                    let (item, values) = self.apply(&item, &values)?;
                    Arc::new(FixedSizeListArray::try_new_with_length(
                        item,
                        len,
                        values,
                        None,
                        list.len(),
                    )?)
                }
                (Self::Fields(meanings), _, Some(record)) => {
                    let parts = meanings.iter().zip(record.fields().iter().zip(record.columns()));
                    let parts =
                        parts.map(|(meaning, (field, column))| meaning.apply(field, column));
                    let (fields, columns): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
                    Arc::new(StructArray::try_new_with_length(
                        fields.into(),
                        columns,
                        None,
                        record.len(),
                    )?)
                }
                _ => self
                    .convert(column)
                    .map_err(|error| error.at(format!("column '{}'", field.name())))?,
            };
        Ok((
            Arc::new(field.as_ref().clone().with_data_type(converted.data_type().clone())),
            converted,
        ))
    }

    fn convert(&self, column: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::Plain | Self::Fields(_) => column.clone(),
            Self::Utf8 => {
                Arc::new(StringArray::try_from_binary(column.as_binary::<i32>().clone())?)
            }
            Self::Time32 => Arc::new(
                column.as_primitive::<Int32Type>().unary::<_, TimestampSecondType>(i64::from),
            ),
            Self::Time64 => {
                let microseconds =
                    |halves: i64| (halves >> 32) * 1_000_000 + i64::from(halves as i32);
                Arc::new(
                    column
                        .as_primitive::<Int64Type>()
                        .unary::<_, TimestampMicrosecondType>(microseconds),
                )
            }
            Self::Labels { labels, positions } => {
                let (data, size) = (column.to_data(), column.data_type().primitive_width());
                let size = size.ok_or_else(|| unsupported("enumerations of an unusual type"))?;
                let keys = data.buffers()[0]
                    .chunks_exact(size)
                    .take(data.len())
                    .map(|value| positions.get(value).copied());
                let keys: Option<Vec<i32>> = keys.collect();
                let keys = keys.ok_or_else(|| {
                    Error::invalid_data("a value is not one of its enumeration's")
                })?;
                Arc::new(DictionaryArray::try_new(Int32Array::from(keys), labels.clone())?)
            }
            Self::Unsupported(what) => return Err(unsupported(what)),
        })
    }
}

fn unsupported(what: &str) -> Error {
    Error::unsupported(format!("{what} cannot be read"))
}
