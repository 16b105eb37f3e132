//! A source's metadata as the attributes of the exported node.

use serde_json::Value;
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Array, DType, Element, Error, ErrorKind, Result, Schema};
use sourcebook_hdf5_write::{Attribute, Node};

/// These tie a dataset to the dimension scales of its own file, and libhdf5 expects references or
/// variable-length strings in them.
const OF_DIMENSIONS: [&str; 3] = ["DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST"];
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
    for (name, value) in source.metadata() {
        if name == "class_counts" && exported.num_rows() != source.num_rows() {
            notice(format!(
                "attribute '{name}' is left out: it counts the rows of the whole source"
            ));
            continue;
        }
        if OF_DIMENSIONS.contains(&name.as_str()) {
            notice(format!("attribute '{name}' is left out: it describes the source's own file"));
            continue;
        }
        let dtype = exported.dtype().filter(|_| IN_TYPE_OF_VALUES.contains(&name.as_str()));
        let plain = plain_attribute(value, dtype, has_non_finite(source, name));
        let is_json = plain.is_none();
        let stored_name = if name == "title" && value.is_string() { "TITLE" } else { name };
        match node.set_attribute(stored_name, plain.unwrap_or_else(|| value.to_string().into())) {
            Ok(()) if is_json => {
                notice(format!("attribute '{name}' has no type in HDF5, and is JSON text"));
            }
            Ok(()) => {}
            Err(error) if is_refusal(&error) => {
                notice(format!("attribute '{name}' is left out: {error}"));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Whether the strings in an item of the metadata stand for NaN or an infinity.
fn has_non_finite(schema: &Schema, name: &str) -> bool {
    let key = name.replace('~', "~0").replace('/', "~1");
    schema.non_finite().iter().any(|pointer| pointer.split('/').nth(1) == Some(&key))
}

/// Whether the writer refused the name or the size, and the file is still in order.
fn is_refusal(error: &Error) -> bool {
    use ErrorKind::{InvalidArgument, TooLarge, Unsupported};
    matches!(error.kind(), InvalidArgument | TooLarge | Unsupported)
}

/// Text, a number, a boolean, or a regular array of one of them. Numbers get `dtype` if it holds them.
fn plain_attribute(
    value: &Value,
    dtype: Option<&DType>,
    has_non_finite: bool,
) -> Option<Attribute> {
    let (shape, items) = flattened(value)?;
    let numbers = || {
        if !has_non_finite && items.iter().any(|item| item.is_string()) {
            return None;
        }
        let in_type = dtype.and_then(|dtype| numbers_as(dtype, &shape, &items));
        let widest = [DType::Int64, DType::UInt64, DType::Float64];
        in_type.or_else(|| widest.iter().find_map(|dtype| numbers_as(dtype, &shape, &items)))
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
