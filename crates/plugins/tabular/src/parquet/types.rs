//! Walks Arrow types, and finds the type that holds the values of two files.

use arrow_schema::{DataType, FieldRef, Fields};

const MAX_DECIMAL_DIGITS: i16 = 38;
const NAMES_OF_UTC: [&str; 6] = ["UTC", "utc", "Etc/UTC", "GMT", "Z", "+00:00"];

pub(super) fn with_type(field: &FieldRef, data_type: DataType) -> FieldRef {
    match *field.data_type() == data_type {
        true => field.clone(),
        false => field.as_ref().clone().with_data_type(data_type).into(),
    }
}

/// The fields directly within a type. One that has none is a *leaf*, which Parquet stores as a column chunk.
pub(super) fn children(data_type: &DataType) -> &[FieldRef] {
    use DataType::*;
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => std::slice::from_ref(item),
        Struct(fields) => fields,
        _ => &[],
    }
}

/// The types of the leaves, in the order in which they are stored.
pub(super) fn leaves(data_type: &DataType) -> Vec<&DataType> {
    match children(data_type) {
        [] => vec![data_type],
        fields => fields.iter().flat_map(|field| leaves(field.data_type())).collect(),
    }
}

/// The field with other types for its [`leaves`].
pub(super) fn map_leaves(
    field: &FieldRef,
    change: &mut dyn FnMut(&DataType) -> DataType,
) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        List(item) => List(map_leaves(item, change)),
        LargeList(item) => LargeList(map_leaves(item, change)),
        ListView(item) => ListView(map_leaves(item, change)),
        LargeListView(item) => LargeListView(map_leaves(item, change)),
        FixedSizeList(item, len) => FixedSizeList(map_leaves(item, change), *len),
        Map(entries, is_sorted) => Map(map_leaves(entries, change), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(|field| map_leaves(field, change)).collect()),
        leaf => change(leaf),
    };
    with_type(field, data_type)
}

/// The values of a dictionary. Each row group has its own, so their codes, and the categories that pandas
/// would make of them, differ from one partition to the next.
pub(super) fn without_dictionary(leaf: &DataType) -> &DataType {
    match leaf {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

/// The type that holds the values of both, if they differ only in spelling or in width. It is spelt as
/// `first` is.
pub(super) fn common_type(first: &DataType, other: &DataType) -> Option<DataType> {
    use DataType::*;
    let wider = || if other.primitive_width() > first.primitive_width() { other } else { first };
    Some(match (first, other) {
        _ if first == other => first.clone(),
        (Null, only) | (only, Null) => only.clone(),
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View)
        | (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => first.clone(),
        _ if first.is_integer() && other.is_integer() => common_integer(first, other)?,
        _ if first.is_floating() && other.is_floating() => wider().clone(),
        (Date32 | Date64, Date32 | Date64) => wider().clone(),
        (Timestamp(unit, zone), Timestamp(other_unit, other_zone)) => {
            let is_utc = |zone: Option<&str>| zone.is_some_and(|name| NAMES_OF_UTC.contains(&name));
            let agree =
                zone == other_zone || is_utc(zone.as_deref()) && is_utc(other_zone.as_deref());
            agree.then(|| Timestamp(*unit.max(other_unit), zone.clone()))?
        }
        (Duration(unit), Duration(other_unit)) => Duration(*unit.max(other_unit)),
        (Time32(unit) | Time64(unit), Time32(other_unit) | Time64(other_unit)) => {
            (if other_unit > unit { other } else { first }).clone()
        }
        (Decimal256(digits, scale), Decimal256(other_digits, other_scale))
            if scale == other_scale =>
        {
            Decimal256(*digits.max(other_digits), *scale)
        }
        (FixedSizeList(item, len), FixedSizeList(other_item, other_len)) if len == other_len => {
            FixedSizeList(common_field(item, other_item)?, *len)
        }
        (LargeList(item), _) => LargeList(common_field(item, list_item(other)?)?),
        (List(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item), _) => {
            List(common_field(item, list_item(other)?)?)
        }
        (Struct(fields), Struct(others)) if fields.len() == others.len() => {
            let common = |field: &FieldRef| common_field(field, others.find(field.name())?.1);
            Struct(fields.iter().map(common).collect::<Option<_>>()?)
        }
        // Writers name the key and the value as they like.
        (Map(entries, is_sorted), Map(other_entries, is_other_sorted)) => {
            let pairs =
                children(entries.data_type()).iter().zip(children(other_entries.data_type()));
            let fields: Option<Fields> =
                pairs.map(|(one, other)| common_field(one, other)).collect();
            Map(with_type(entries, Struct(fields?)), *is_sorted && *is_other_sorted)
        }
        _ => common_decimal(first, other)?,
    })
}

fn common_field(first: &FieldRef, other: &FieldRef) -> Option<FieldRef> {
    let data_type = common_type(first.data_type(), other.data_type())?;
    let is_nullable = first.is_nullable() || other.is_nullable();
    Some(first.as_ref().clone().with_data_type(data_type).with_nullable(is_nullable).into())
}

fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    children(data_type)
        .first()
        .filter(|_| !matches!(data_type, DataType::Struct(_) | DataType::Map(..)))
}

fn common_integer(first: &DataType, other: &DataType) -> Option<DataType> {
    use DataType::*;
    let is_signed = first.is_signed_integer() || other.is_signed_integer();
    // Beside a signed integer, an unsigned one needs one more bit.
    let needed = |integer: &DataType| {
        Some(integer.primitive_width()? << u8::from(is_signed && integer.is_unsigned_integer()))
    };
    let width = needed(first).max(needed(other));
    let types =
        if is_signed { [Int8, Int16, Int32, Int64] } else { [UInt8, UInt16, UInt32, UInt64] };
    types.into_iter().find(|integer| integer.primitive_width() == width)
}

/// The digits of a decimal of up to 128 bits, before and after its point.
pub(super) fn decimal_digits(data_type: &DataType) -> Option<(i16, i8)> {
    use DataType::{Decimal32, Decimal64, Decimal128};
    match *data_type {
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) => {
            Some((i16::from(digits) - i16::from(scale), scale))
        }
        _ => None,
    }
}

fn common_decimal(first: &DataType, other: &DataType) -> Option<DataType> {
    let (whole, scale) = decimal_digits(first)?;
    let (other_whole, other_scale) = decimal_digits(other)?;
    let scale = scale.max(other_scale);
    let digits = whole.max(other_whole) + i16::from(scale);
    (digits <= MAX_DECIMAL_DIGITS).then_some(DataType::Decimal128(digits as u8, scale))
}
