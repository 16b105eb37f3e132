//! The values of attributes.

use bytemuck::pod_read_unaligned as read;
use sourcebook_core::plugin::unpadded;
use sourcebook_core::{DType, Error, Result};
use sourcebook_hdf5_format::cursor::damaged;
use sourcebook_hdf5_format::datatype::{Number, NumberFormat, time64_microseconds};
use sourcebook_hdf5_format::names::decode_name;
use sourcebook_hdf5_format::{Attribute, File};

use crate::logical_type::{ElementType, LogicalType, unsupported};
use crate::pickle::Pickle;
use crate::value::{Value, nested, scalar};

/// An attribute's value, or `None` if it cannot be read. `is_of_pytables` says who wrote its node.
pub fn value(file: &File, attribute: &Attribute, is_of_pytables: bool) -> Option<Value> {
    parse(file, attribute, is_of_pytables).ok()
}

/// As [`value`], but it fails for what cannot be read or is no plain data. It gives `None` for the
/// pickled objects that PyTables and pandas keep for themselves, which nobody misses.
pub fn try_value(
    file: &File,
    attribute: &Attribute,
    is_of_pytables: bool,
) -> Result<Option<Value>> {
    let value = parse(file, attribute, is_of_pytables)?;
    let Some(instance) = value.first_instance() else { return Ok(Some(value)) };
    let is_bookkeeping = match attribute.name.as_str() {
        "FILTERS_INDEX" | "tz" => true,
        "freq" => instance.class.starts_with("pandas."),
        // The labels of a block's columns.
        name => name.ends_with("_kind"),
    };
    if is_bookkeeping {
        return Ok(None);
    }
    Err(Error::unsupported(format!("it holds a pickled object ({})", instance.class)))
}

fn parse(file: &File, attribute: &Attribute, is_of_pytables: bool) -> Result<Value> {
    // PyTables' strings keep their zeros, which a pickle may hold. Text is cut at its first zero later on.
    let class = is_of_pytables.then_some("");
    let element = ElementType::parse(file, &attribute.datatype, class, None)?;
    let Some(shape) = &attribute.shape else {
        let is_text = matches!(element.stored.dtype(), DType::Bytes(_));
        return Ok(if is_text { Value::Text(String::new()) } else { Value::None });
    };
    let len = element
        .size()
        .and_then(|size| shape.iter().try_fold(size, |len, axis| len.checked_mul(*axis)));
    let bytes = len.and_then(|len| attribute.data.get(..len)).ok_or_else(|| damaged("value"))?;
    // PyTables stores lists, dictionaries and `None` as pickles in ASCII strings.
    if let (DType::Bytes(_), LogicalType::Plain, []) =
        (element.stored.dtype(), &element.logical, &shape[..])
        && is_of_pytables
        && unpadded(bytes).ends_with(b".")
        && attribute.name != "TITLE"
        && let Ok(pickle) = Pickle::parse(unpadded(bytes))
    {
        return pickle.value();
    }
    stored_values(file, &element, shape, bytes.to_vec())
}

fn stored_values(
    file: &File,
    element: &ElementType,
    shape: &[usize],
    mut bytes: Vec<u8>,
) -> Result<Value> {
    element.stored.make_native(&mut bytes);
    values(
        file,
        element.stored.dtype(),
        &element.logical,
        &[shape, &element.shape].concat(),
        &bytes,
    )
}

fn values(
    file: &File,
    dtype: &DType,
    logical: &LogicalType,
    shape: &[usize],
    bytes: &[u8],
) -> Result<Value> {
    let text = |bytes: &[u8]| {
        Value::Text(decode_name(bytes.split(|byte| *byte == 0).next().unwrap_or_default()))
    };
    let value = |cell: &[u8]| match (logical, dtype) {
        (LogicalType::Fields(field_types), DType::Record(record)) => {
            let pairs = record.fields().iter().zip(field_types).map(|(field, logical)| {
                let bytes = &cell[field.offset..][..field.size()];
                Ok((
                    Value::Text(field.name.clone()),
                    values(file, &field.dtype, logical, &field.shape, bytes)?,
                ))
            });
            pairs.collect::<Result<_>>().map(Value::Dict)
        }
        (LogicalType::Labels(labels), _) => Ok(Value::Text(labels.text(cell).into_owned())),
        (LogicalType::Time64, _) => Ok(Value::Float(time64_microseconds(read(cell)) as f64 / 1e6)),
        (LogicalType::HeapText(_), _) => Ok(text(&file.heap_values(cell, 1)?.bytes)),
        (LogicalType::Sequence(item), _) => {
            let found = file.heap_values(cell, item.size().ok_or_else(|| damaged("type"))?)?;
            stored_values(file, item, &found.lengths, found.bytes)
        }
        (LogicalType::Unusual(format), _) if cell.len() == format.size() => number(format, cell),
        (LogicalType::Unusual(format), _) => {
            let parts = cell.chunks_exact(format.size()).map(|part| number(format, part));
            parts.collect::<Result<_>>().map(Value::List)
        }
        (LogicalType::Reference(references), _) => Ok(references
            .targets(cell, cell.len())?
            .pop()
            .flatten()
            .map_or(Value::None, Value::Text)),
        (LogicalType::Unsupported(what), _) => Err(unsupported(what)),
        (_, DType::Bytes(_)) => Ok(text(cell)),
        _ => scalar(dtype, cell).ok_or_else(|| unsupported(&format!("values of {dtype}"))),
    };
    let all = bytes.chunks_exact(dtype.size()).map(value).collect::<Result<_>>()?;
    nested(all, shape).ok_or_else(|| damaged("shape"))
}

/// A long double becomes the nearest 64-bit float.
fn number(format: &NumberFormat, cell: &[u8]) -> Result<Value> {
    match format.value(cell).ok_or_else(|| unsupported("integers of more than 127 bits"))? {
        Number::Integer(value) => Ok(Value::Int(value)),
        Number::Float(value) => Ok(Value::Float(value)),
    }
}
