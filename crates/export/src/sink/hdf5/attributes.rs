//! A source's metadata as the attributes of the exported node.

use serde_json::Value;
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Array, DType, Element, Error, ErrorKind, Mapping, Result, Schema};
use sourcebook_hdf5_write::{Attribute, Node, NodeKind};

/// These tie a dataset to the dimension scales of its own file, and libhdf5 expects references in them.
const OF_SCALES: [&str; 2] = ["DIMENSION_LIST", "REFERENCE_LIST"];
/// The CF conventions unpack values to the type of these.
const PACKING: [&str; 2] = ["scale_factor", "add_offset"];
const WIDE_TYPES: [DType; 3] = [DType::Int64, DType::UInt64, DType::Float64];
const NARROW_INTEGERS: [DType; 6] =
    [DType::UInt8, DType::Int8, DType::UInt16, DType::Int16, DType::UInt32, DType::Int32];
/// netCDF and the CF conventions require these to have the type of the values.
const IN_TYPE_OF_VALUES: [&str; 7] = [
    "_FillValue",
    "missing_value",
    "valid_min",
    "valid_max",
    "valid_range",
    "flag_values",
    "flag_masks",
];
/// A `float64` holds every integer up to this one.
const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;
/// More than an attribute can hold, so that a long list of text is refused before it is padded.
const MAX_LETTERS: usize = 1 << 20;

/// Writes each item of the source's metadata, or gives a notice that says why it is changed or left out.
/// `exported` is the schema of the part that is written.
pub(super) fn write(node: &Node, source: &Schema, exported: &Schema) -> Result<()> {
    let has_labels = write_labels(node, source, exported)?;
    let metadata = source.metadata();
    for (name, value) in metadata {
        // The reader of a group puts underscores after its own keys if attributes have their names.
        match (name.trim_end_matches('_'), value) {
            ("left_out", Value::Object(members)) => {
                let names = Vec::from_iter(members.keys().map(String::as_str)).join(", ");
                notice(format!(
                    "these members of the group are no columns, and are not exported: {names}"
                ));
            }
            ("column_attributes", Value::Object(columns))
                if columns.values().all(Value::is_object) =>
            {
                write_of_columns(node, name, columns, source, exported)?;
            }
            ("class_counts", _) if exported.num_rows() != source.num_rows() => {
                leave_out(name, "it counts the rows of the whole source");
            }
            ("DIMENSION_LABELS", _) if has_labels => {}
            ("DIMENSION_LABELS", _) => leave_out(name, "it labels no axis of what is exported"),
            _ if OF_SCALES.contains(&name.as_str()) => {
                leave_out(name, "it refers to other nodes of the source's file");
            }
            _ => {
                let is_title =
                    name == "title" && value.is_string() && !metadata.contains_key("TITLE");
                let dtype = preferred_type(name, metadata, exported.dtype());
                let stored_name = if is_title { "TITLE" } else { name };
                write_one(node, stored_name, value, dtype, has_non_finite(source, &[name]))?;
            }
        }
    }
    Ok(())
}

/// Writes the names of the axes, and says whether there were any.
fn write_labels(node: &Node, source: &Schema, exported: &Schema) -> Result<bool> {
    let axes = exported.shape().map_or(1, <[usize]>::len);
    let are_wanted = |dims: &&[String]| dims.len() == axes && dims.iter().any(|it| !it.is_empty());
    let Some(dims) = source.dims().filter(are_wanted) else {
        return Ok(false);
    };
    if node.kind() == NodeKind::Group || node.shape()?.len() < dims.len() {
        return Ok(false);
    }
    let mut labels = dims.to_vec();
    labels.resize(node.shape()?.len(), String::new());
    node.set_axis_labels(&labels).map(|()| true)
}

/// A PyTables column has no attributes, so the table gets them as `COLUMN.NAME`.
fn write_of_columns(
    node: &Node,
    key: &str,
    columns: &Mapping,
    source: &Schema,
    exported: &Schema,
) -> Result<()> {
    for field in exported.columns().iter().flat_map(|columns| columns.fields()) {
        let column = field.name();
        let Some(Value::Object(attributes)) = columns.get(column) else { continue };
        for (name, value) in attributes {
            let stored_name = format!("{column}.{name}");
            if source.metadata().contains_key(&stored_name) {
                leave_out(name, &format!("the group has its own '{stored_name}'"));
                continue;
            }
            let dtype = preferred_type(name, attributes, None);
            let has_non_finite = has_non_finite(source, &[key, column, name]);
            write_one(node, &stored_name, value, dtype, has_non_finite)?;
        }
    }
    Ok(())
}

fn write_one(
    node: &Node,
    name: &str,
    value: &Value,
    dtype: Option<DType>,
    has_non_finite: bool,
) -> Result<()> {
    let plain = plain_attribute(value, dtype.as_slice(), has_non_finite);
    let is_json = plain.is_none();
    let has_floats = matches!(&plain, Some(Attribute::Array(it)) if *it.dtype() == DType::Float64);
    let mut written = node.set_attribute(name, plain.unwrap_or_else(|| value.to_string().into()));
    if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::TooLarge) {
        let narrow: &[DType] = if has_floats { &[DType::Float32] } else { &NARROW_INTEGERS };
        if let Some(narrowest) = plain_attribute(value, narrow, has_non_finite) {
            written = node.set_attribute(name, narrowest);
        }
    }
    match written {
        Ok(()) if is_json => {
            notice(format!("attribute '{name}' has no type in HDF5, and is JSON text"));
        }
        Ok(()) => {}
        Err(error) if is_refusal(&error) => leave_out(name, &error.to_string()),
        Err(error) => return Err(error),
    }
    Ok(())
}

fn leave_out(name: &str, reason: &str) {
    notice(format!("attribute '{name}' is left out: {reason}"));
}

/// The type that an attribute gets if that holds it exactly. `all` are the attributes beside it.
fn preferred_type(name: &str, all: &Mapping, of_values: Option<&DType>) -> Option<DType> {
    if IN_TYPE_OF_VALUES.contains(&name) {
        return of_values.cloned();
    }
    let packing = PACKING.iter().filter_map(|name| flattened(all.get(*name)?));
    let mut numbers = packing.flat_map(|(_, items)| items).filter_map(Value::as_f64);
    (PACKING.contains(&name) && numbers.any(is_widened)).then_some(DType::Float32)
}

/// Metadata keeps no types, but a number such as 0.10000000149011612 can only have been a `float32`.
/// One with few binary digits, such as 2 to the power of -20, may have been either.
fn is_widened(wide: f64) -> bool {
    let narrow = wide as f32;
    f64::from(narrow) == wide
        && narrow.to_string() != wide.to_string()
        && narrow.to_bits().trailing_zeros() < f32::MANTISSA_DIGITS / 2
}

/// Whether the strings in the item at these keys of the metadata stand for NaN or an infinity.
fn has_non_finite(schema: &Schema, keys: &[&str]) -> bool {
    let escaped = keys.iter().map(|key| key.replace('~', "~0").replace('/', "~1"));
    let is_below =
        |pointer: &String| pointer.split('/').skip(1).take(keys.len()).eq(escaped.clone());
    schema.non_finite().iter().any(is_below)
}

/// Whether the writer refused the name or the size, and the file is still in order.
fn is_refusal(error: &Error) -> bool {
    use ErrorKind::{InvalidArgument, TooLarge, Unsupported};
    matches!(error.kind(), InvalidArgument | TooLarge | Unsupported)
}

/// Text, a number, a boolean, or a regular array of one of them. Numbers get the first of the
/// `preferred` types that holds them, or else 64 bits.
fn plain_attribute(value: &Value, preferred: &[DType], has_non_finite: bool) -> Option<Attribute> {
    let (shape, items) = flattened(value)?;
    let numbers = || {
        if !has_non_finite && items.iter().any(|item| item.is_string()) {
            return None;
        }
        preferred.iter().chain(&WIDE_TYPES).find_map(|dtype| numbers_as(dtype, &shape, &items))
    };
    if let Some(array) = numbers().or_else(|| array_of(&shape, &items, Value::as_bool)) {
        return Some(array.into());
    }
    // Readers end a string at its first zero.
    let texts = items.iter().map(|item| item.as_str().filter(|text| !text.contains('\0')));
    match (&shape[..], &texts.collect::<Option<Vec<_>>>()?[..]) {
        ([], [text]) => Some((*text).into()),
        (_, texts) => text_array(&shape, texts).map(Attribute::from),
    }
}

/// The shape of lists within lists and their items in C order, unless they are ragged.
fn flattened(value: &Value) -> Option<(Vec<usize>, Vec<&Value>)> {
    let mut shape = Vec::new();
    let mut items = vec![value];
    while let Some(len) = items.first().and_then(|first| first.as_array()).map(Vec::len) {
        let lists = items.iter().map(|item| item.as_array().filter(|list| list.len() == len));
        items = lists.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
        shape.push(len);
    }
    Some((shape, items))
}

/// The items as an array of `dtype`, if it holds each of them exactly.
fn numbers_as(dtype: &DType, shape: &[usize], items: &[&Value]) -> Option<Array> {
    match dtype {
        DType::Int8 => array_of(shape, items, integer::<i8>),
        DType::Int16 => array_of(shape, items, integer::<i16>),
        DType::Int32 => array_of(shape, items, integer::<i32>),
        DType::Int64 => array_of(shape, items, integer::<i64>),
        DType::UInt8 => array_of(shape, items, integer::<u8>),
        DType::UInt16 => array_of(shape, items, integer::<u16>),
        DType::UInt32 => array_of(shape, items, integer::<u32>),
        DType::UInt64 => array_of(shape, items, integer::<u64>),
        DType::Float32 => array_of(shape, items, |item| {
            let wide = float(item)?;
            let narrow = wide as f32;
            (f64::from(narrow) == wide || wide.is_nan()).then_some(narrow)
        }),
        DType::Float64 => array_of(shape, items, float),
        _ => None,
    }
}

fn array_of<T: Element>(
    shape: &[usize],
    items: &[&Value],
    convert: impl Fn(&Value) -> Option<T>,
) -> Option<Array> {
    let values = items.iter().map(|item| convert(item)).collect::<Option<Vec<_>>>()?;
    Array::from_slice(shape, &values).ok()
}

fn integer<T: TryFrom<i128>>(item: &Value) -> Option<T> {
    T::try_from(item.as_number()?.as_i128()?).ok()
}

fn float(item: &Value) -> Option<f64> {
    match item {
        // JSON has no such numbers, so metadata spells them.
        Value::String(text) if matches!(text.as_str(), "NaN" | "inf" | "-inf") => text.parse().ok(),
        _ if integer::<i128>(item).is_some_and(|n| n.unsigned_abs() > MAX_EXACT_INTEGER.into()) => {
            None
        }
        _ => item.as_f64(),
    }
}

fn text_array(shape: &[usize], texts: &[&str]) -> Option<Array> {
    let width = texts.iter().map(|text| text.chars().count()).max()?.max(1);
    width.checked_mul(texts.len()).filter(|letters| *letters <= MAX_LETTERS)?;
    let padded =
        texts.iter().flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
    let bytes = Vec::from_iter(padded.flat_map(|letter| u32::from(letter).to_ne_bytes()));
    Array::from_bytes(DType::Unicode(width), shape, &bytes).ok()
}
