//! Logical types in a table: from a column of stored values to the Arrow type that they stand for.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_buffer::OffsetBuffer;
use sourcebook_core::arrow_array::cast::AsArray;
use sourcebook_core::arrow_array::types::{
    Float64Type, Int32Type, Int64Type, TimestampMicrosecondType, TimestampSecondType,
};
use sourcebook_core::arrow_array::{
    Array, ArrayRef, BinaryArray, DictionaryArray, FixedSizeListArray, Int32Array, ListArray,
    StringArray, StructArray,
};
use sourcebook_core::arrow_schema::FieldRef;
use sourcebook_core::plugin::{ColumnBuffers, ENUM_VALUES_KEY, decode_utf32};
use sourcebook_core::{DType, Error, Field, Result};
use sourcebook_hdf5_format::File;
use sourcebook_hdf5_format::datatype::{NumberFormat, time64_microseconds};
use sourcebook_hdf5_format::enumeration::Enumeration;

use super::{ElementType, LogicalType, unsupported};
use crate::encoding::{offset, texts};
use crate::hints::Hints;
use crate::pickle::Pickle;
use crate::value::literal;

impl ElementType {
    /// A column of `count` stored values, which `fill` packs into the room that it is given.
    pub fn column(
        &self,
        file: &File,
        name: &str,
        count: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<(FieldRef, ArrayRef)> {
        let mut buffers = ColumnBuffers::new(vec![self.as_field(name)], count)?;
        fill(buffers.column_mut(0))?;
        self.stored.make_native(buffers.column_mut(0));
        let (field, stored) = buffers.finish()?.swap_remove(0);
        self.logical.apply(file, field, stored)
    }
}

impl LogicalType {
    /// Turns a column of stored values into what they stand for.
    pub fn apply(
        &self,
        file: &File,
        field: FieldRef,
        column: ArrayRef,
    ) -> Result<(FieldRef, ArrayRef)> {
        if matches!(self, Self::Plain) {
            return Ok((field, column));
        }
        let mut field = Arc::unwrap_or_clone(field);
        let converted: ArrayRef =
            match (self, column.as_fixed_size_list_opt(), column.as_struct_opt()) {
                (_, Some(list), _) => {
                    let (item, len, values, _) = list.clone().into_parts();
                    let (item, values) = self.apply(file, item, values)?;
                    Arc::new(FixedSizeListArray::try_new_with_length(
                        item,
                        len,
                        values,
                        None,
                        list.len(),
                    )?)
                }
                (Self::Fields(field_types), _, Some(record)) => {
                    let parts =
                        field_types.iter().zip(record.fields().iter().zip(record.columns()));
                    let parts = parts.map(|(logical, (field, column))| {
                        logical.apply(file, field.clone(), column.clone())
                    });
                    let (fields, columns): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
                    Arc::new(StructArray::try_new_with_length(
                        fields.into(),
                        columns,
                        None,
                        record.len(),
                    )?)
                }
                _ => {
                    match self {
                        Self::Labels(labels) => {
                            field = field.with_metadata([(
                                ENUM_VALUES_KEY.to_owned(),
                                format!("{:?}", labels.numbers()),
                            )])
                        }
                        Self::Pickled => field = Hints::of_literals().attach(field),
                        Self::Converted(_) | Self::Unusual(_) | Self::Reference(_) => {
                            field = field.with_metadata(HashMap::new())
                        }
                        _ => {}
                    }
                    self.convert(file, &column)
                        .map_err(|error| error.at(format!("column '{}'", field.name())))?
                }
            };
        Ok((Arc::new(field.with_data_type(converted.data_type().clone())), converted))
    }

    fn convert(&self, file: &File, column: &ArrayRef) -> Result<ArrayRef> {
        let heap = |item_bytes| {
            let found = file.heap_values(column.as_fixed_size_binary().value_data(), item_bytes)?;
            offset(found.lengths.iter().sum())?;
            Ok::<_, Error>((OffsetBuffer::<i32>::from_lengths(found.lengths), found.bytes))
        };
        let strings =
            || heap(1).map(|(offsets, bytes)| BinaryArray::new(offsets, bytes.into(), None));
        Ok(match self {
            Self::Plain | Self::Fields(_) => column.clone(),
            Self::Text(encoding) => encoding.column(column.as_binary())?,
            Self::Time32 => Arc::new(
                column.as_primitive::<Int32Type>().unary::<_, TimestampSecondType>(i64::from),
            ),
            Self::Time64 => Arc::new(
                column
                    .as_primitive::<Int64Type>()
                    .unary::<_, TimestampMicrosecondType>(time64_microseconds),
            ),
            Self::Seconds => {
                let rounded = |seconds: f64| (seconds * 1e6).round() as i64;
                Arc::new(
                    column
                        .as_primitive::<Float64Type>()
                        .unary::<_, TimestampMicrosecondType>(rounded),
                )
            }
            Self::Labels(labels) => labelled(labels, column)?,
            Self::Unusual(format) => widened_column(format, column)?,
            Self::Reference(references) => {
                let stored = column.as_fixed_size_binary();
                let targets =
                    references.targets(stored.value_data(), stored.value_length() as usize)?;
                offset(targets.iter().flatten().map(String::len).sum())?;
                Arc::new(StringArray::from(targets))
            }
            Self::Sequence(item) => {
                let size = item.size().unwrap_or(usize::MAX);
                let (offsets, bytes) = heap(size)?;
                let (field, items) = item.column(file, "item", bytes.len() / size, |out| {
                    out.copy_from_slice(&bytes);
                    Ok(())
                })?;
                Arc::new(ListArray::try_new(field, offsets, items, None)?)
            }
            Self::HeapText(encoding) => encoding.column(&strings()?)?,
            Self::CodePoints(item) => {
                let (offsets, mut bytes) = heap(4)?;
                item.stored.make_native(&mut bytes);
                texts(offsets.windows(2).map(|ends| {
                    let codes = &bytes[4 * ends[0] as usize..4 * ends[1] as usize];
                    let mut text = String::new();
                    decode_utf32(codes, &mut text)?;
                    // What looks like padding is part of the value here.
                    text.extend(std::iter::repeat_n('\0', codes.len() / 4 - text.chars().count()));
                    Ok(text)
                }))?
            }
            Self::Pickled => texts(
                strings()?.iter().flatten().map(|bytes| literal(&Pickle::parse(bytes)?.value()?)),
            )?,
            Self::Converted(conversion) => conversion.apply(column)?,
            Self::Unsupported(what) => return Err(unsupported(what)),
        })
    }
}

fn widened_column(format: &NumberFormat, column: &ArrayRef) -> Result<ArrayRef> {
    let dtype = format.widened().filter(|dtype| *dtype != DType::Float128);
    let dtype = dtype.ok_or_else(|| Error::unsupported("long doubles have no type in a table"))?;
    let mut buffers = ColumnBuffers::new(vec![Field::new("", dtype, 0)], column.len())?;
    format.widen(column.as_fixed_size_binary().value_data(), buffers.column_mut(0))?;
    Ok(buffers.finish()?.swap_remove(0).1)
}

/// Values that have no label follow the labels in the dictionary, as their numbers.
fn labelled(labels: &Enumeration, column: &ArrayRef) -> Result<ArrayRef> {
    let data = column.to_data();
    let cells = data.buffers()[0].chunks_exact(labels.value_bytes()).take(data.len());
    // A look-up by the first byte spares nearly every value its hash.
    let mut known: [(&[u8], i32); 256] = [(&[], 0); 256];
    let mut keys = Vec::with_capacity(data.len());
    let mut unlabelled = HashMap::new();
    let mut numbers = Vec::new();
    for cell in cells {
        let slot = &mut known[usize::from(cell[0])];
        if slot.0.len() != cell.len() || (cell.len() > 1 && slot.0 != cell) {
            let add = || {
                numbers.push(labels.text(cell));
                (labels.names().len() + numbers.len() - 1) as i32
            };
            let key = labels
                .position(cell)
                .unwrap_or_else(|| *unlabelled.entry(cell).or_insert_with(add));
            *slot = (cell, key);
        }
        keys.push(slot.1);
    }
    let values = match numbers.is_empty() {
        true => Arc::new(labels.names().clone()),
        false => texts(labels.names().iter().flatten().map(Into::into).chain(numbers).map(Ok))?,
    };
    Ok(Arc::new(DictionaryArray::try_new(Int32Array::from(keys), values)?))
}
