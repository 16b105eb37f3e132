//! Gives decoded values the type that they have in the table. No value changes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BinaryViewArray, FixedSizeListArray, GenericListArray,
    LargeBinaryArray, LargeStringArray, MapArray, OffsetSizeTrait, StringArray, StringViewArray,
    StructArray, make_array, new_empty_array, new_null_array,
};
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef, TimeUnit};
use sourcebook_core::{Error, Result};

use super::types::{children, decimal_digits};

/// `target` is the array's type as the footer declares it, or a [common type](super::types::common_type).
pub(super) fn convert(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    Ok(match (array.data_type(), target) {
        (found, _) if found == target => array.clone(),
        (Null, _) => new_null_array(target, array.len()),
        (_, Utf8) => Arc::new(StringArray::from_iter(texts(array))),
        (_, LargeUtf8) => Arc::new(LargeStringArray::from_iter(texts(array))),
        (_, Utf8View) => Arc::new(StringViewArray::from_iter(texts(array))),
        (_, Binary) => Arc::new(BinaryArray::from_iter(bytes(array))),
        (_, LargeBinary) => Arc::new(LargeBinaryArray::from_iter(bytes(array))),
        (_, BinaryView) => Arc::new(BinaryViewArray::from_iter(bytes(array))),
        (Float16, Float32) => {
            Arc::new(array.as_primitive::<Float16Type>().unary::<_, Float32Type>(f32::from))
        }
        (Float16, Float64) => {
            Arc::new(array.as_primitive::<Float16Type>().unary::<_, Float64Type>(f64::from))
        }
        (Float32, Float64) => {
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from))
        }
        (_, Struct(fields)) => {
            let record = array.as_struct();
            let column = |field: &FieldRef| {
                let values = record.column_by_name(field.name());
                convert(values.ok_or_else(|| mismatch(array, target))?, field.data_type())
            };
            let columns = fields.iter().map(column).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(fields.clone(), columns, array.nulls().cloned())?)
        }
        (_, Map(entries, is_sorted)) => {
            let map = array.as_map();
            let fields = children(entries.data_type());
            let pairs = map.entries().columns().iter().zip(fields);
            let columns = pairs.map(|(values, field)| convert(values, field.data_type()));
            let pairs = StructArray::try_new(fields.into(), columns.collect::<Result<_>>()?, None)?;
            let nulls = array.nulls().cloned();
            Arc::new(MapArray::try_new(
                entries.clone(),
                map.offsets().clone(),
                pairs,
                nulls,
                *is_sorted,
            )?)
        }
        (_, FixedSizeList(item, len)) => {
            let values = convert(array.as_fixed_size_list().values(), item.data_type())?;
            Arc::new(FixedSizeListArray::try_new(
                item.clone(),
                *len,
                values,
                array.nulls().cloned(),
            )?)
        }
        (_, List(item)) => Arc::new(to_list::<i32>(array, item)?),
        (_, LargeList(item)) => Arc::new(to_list::<i64>(array, item)?),
        (_, ListView(item) | LargeListView(item)) => {
            let data = array.to_data();
            let values = convert(&make_array(data.child_data()[0].clone()), item.data_type())?;
            let builder = data.into_builder().data_type(target.clone());
            make_array(builder.child_data(vec![values.to_data()]).build()?)
        }
        _ => to_counts(array, target)?,
    })
}

fn mismatch(array: &dyn Array, target: &DataType) -> Error {
    Error::unsupported(format!("{} cannot be read as {target}", array.data_type()))
}

fn texts(array: &dyn Array) -> Box<dyn Iterator<Item = Option<&str>> + '_> {
    match array.data_type() {
        DataType::Utf8 => Box::new(array.as_string::<i32>().iter()),
        DataType::LargeUtf8 => Box::new(array.as_string::<i64>().iter()),
        _ => Box::new(array.as_string_view().iter()),
    }
}

fn bytes(array: &dyn Array) -> Box<dyn Iterator<Item = Option<&[u8]>> + '_> {
    match array.data_type() {
        DataType::Binary => Box::new(array.as_binary::<i32>().iter()),
        DataType::LargeBinary => Box::new(array.as_binary::<i64>().iter()),
        _ => Box::new(array.as_binary_view().iter()),
    }
}

fn to_list<O: OffsetSizeTrait>(array: &ArrayRef, item: &FieldRef) -> Result<GenericListArray<O>> {
    let (lengths, values) = match array.data_type() {
        DataType::List(_) => items_of(array.as_list::<i32>()),
        DataType::LargeList(_) => items_of(array.as_list::<i64>()),
        DataType::FixedSizeList(_, len) => {
            (vec![*len as usize; array.len()], array.as_fixed_size_list().values().clone())
        }
        DataType::ListView(_) => gathered(array.as_list_view::<i32>().iter(), item)?,
        _ => gathered(array.as_list_view::<i64>().iter(), item)?,
    };
    let offsets = OffsetBuffer::from_lengths(lengths);
    let values = convert(&values, item.data_type())?;
    Ok(GenericListArray::try_new(item.clone(), offsets, values, array.nulls().cloned())?)
}

/// The length of each list, and the items of all.
fn items_of<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> (Vec<usize>, ArrayRef) {
    let lengths = Vec::from_iter(lists.offsets().lengths());
    let values = lists.values().slice(lists.offsets()[0].as_usize(), lengths.iter().sum());
    (lengths, values)
}

/// As [`items_of`], for lists that may lie in any order.
fn gathered(
    lists: impl Iterator<Item = Option<ArrayRef>>,
    item: &FieldRef,
) -> Result<(Vec<usize>, ArrayRef)> {
    let lists = Vec::from_iter(lists);
    let lengths = lists.iter().map(|list| list.as_ref().map_or(0, |list| list.len())).collect();
    let present = Vec::from_iter(lists.iter().flatten().map(AsRef::as_ref));
    let values = match present.is_empty() {
        true => new_empty_array(item.data_type()),
        false => arrow_select::concat::concat(&present)?,
    };
    Ok((lengths, values))
}

/// Converts between types that count something: integers, times and decimals.
fn to_counts(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let found = array.data_type();
    let factor = counts_per_unit(target).zip(counts_per_unit(found)).map(|(to, from)| to / from);
    let factor = factor.filter(|factor| *factor > 0).ok_or_else(|| mismatch(array, target))?;
    let builder = array.to_data().into_builder().data_type(target.clone());
    if factor == 1 && found.primitive_width() == target.primitive_width() {
        return Ok(make_array(builder.build()?));
    }
    let mut counts = match (found.primitive_width(), found.is_unsigned_integer()) {
        (Some(1), true) => widened::<u8>(array),
        (Some(2), true) => widened::<u16>(array),
        (Some(4), true) => widened::<u32>(array),
        (Some(1), false) => widened::<i8>(array),
        (Some(2), false) => widened::<i16>(array),
        (Some(4), false) => widened::<i32>(array),
        (Some(8), false) => widened::<i64>(array),
        (Some(16), false) => widened::<i128>(array),
        _ => return Err(mismatch(array, target)),
    };
    for (row, count) in counts.iter_mut().enumerate() {
        *count = if array.is_valid(row) { count.saturating_mul(factor) } else { 0 };
    }
    let values = match (target.primitive_width(), target.is_unsigned_integer()) {
        (Some(2), true) => narrowed::<u16>(counts),
        (Some(4), true) => narrowed::<u32>(counts),
        (Some(8), true) => narrowed::<u64>(counts),
        (Some(2), false) => narrowed::<i16>(counts),
        (Some(4), false) => narrowed::<i32>(counts),
        (Some(8), false) => narrowed::<i64>(counts),
        _ => narrowed::<i128>(counts),
    };
    let values = values.ok_or_else(|| {
        Error::invalid_data(format!("a value does not fit in {target}, the type of another file"))
    })?;
    Ok(make_array(builder.offset(0).buffers(vec![values]).build()?))
}

/// The unit of a time is a day, and that of a number is one.
fn counts_per_unit(data_type: &DataType) -> Option<i128> {
    use DataType::*;
    let per_day = |unit: TimeUnit| 86_400 * 1000i128.pow(unit as u32);
    match data_type {
        Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit) => Some(per_day(*unit)),
        Date64 => Some(per_day(TimeUnit::Millisecond)),
        // Only those of one scale are joined.
        Decimal256(..) => Some(1),
        _ if data_type.is_integer() || *data_type == Date32 => Some(1),
        _ => 10i128.checked_pow(decimal_digits(data_type)?.1.try_into().ok()?),
    }
}

fn widened<T: ArrowNativeType + Into<i128>>(array: &dyn Array) -> Vec<i128> {
    array.to_data().buffer::<T>(0)[..array.len()].iter().map(|count| (*count).into()).collect()
}

fn narrowed<T: ArrowNativeType + TryFrom<i128>>(counts: Vec<i128>) -> Option<Buffer> {
    let values: Option<Vec<T>> = counts.into_iter().map(|count| count.try_into().ok()).collect();
    values.map(Buffer::from_vec)
}
