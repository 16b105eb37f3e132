//! The values of attributes.

use bytemuck::pod_read_unaligned as read;
use sourcebook_core::DType;
use sourcebook_core::plugin::unpadded;
use sourcebook_hdf5_format::datatype::time64_microseconds;
use sourcebook_hdf5_format::names::decode_name;
use sourcebook_hdf5_format::{Attribute, File};

use crate::logical_type::{ElementType, LogicalType};
use crate::pickle::Pickle;
use crate::value::{Value, nested, scalar};

/// An attribute's value, or `None` if it is not plain data. `is_of_pytables` says who wrote its node.
pub(crate) fn value(file: &File, attribute: &Attribute, is_of_pytables: bool) -> Option<Value> {
    // PyTables' strings keep their zeros, which a pickle may hold. Text is cut at its first zero later on.
    let class = is_of_pytables.then_some("");
    let element = ElementType::parse(file, &attribute.datatype, class, None).ok()?;
    let Some(shape) = &attribute.shape else {
        let is_text = matches!(element.stored.dtype(), DType::Bytes(_));
        return Some(if is_text { Value::Text(String::new()) } else { Value::None });
    };
    let len = shape.iter().try_fold(element.size()?, |len, axis| len.checked_mul(*axis))?;
    let bytes = attribute.data.get(..len)?;
    // PyTables stores lists, dictionaries and `None` as pickles in ASCII strings.
    if let (DType::Bytes(_), LogicalType::Plain, []) =
        (element.stored.dtype(), &element.logical, &shape[..])
        && is_of_pytables
        && unpadded(bytes).ends_with(b".")
        && attribute.name != "TITLE"
        && let Ok(pickle) = Pickle::parse(unpadded(bytes))
    {
        return pickle.value().ok();
    }
    stored_values(file, &element, shape, bytes.to_vec())
}

fn stored_values(
    file: &File,
    element: &ElementType,
    shape: &[usize],
    mut bytes: Vec<u8>,
) -> Option<Value> {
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
) -> Option<Value> {
    let text = |bytes: &[u8]| {
        Value::Text(decode_name(bytes.split(|byte| *byte == 0).next().unwrap_or_default()))
    };
    let value = |cell: &[u8]| match (logical, dtype) {
        (LogicalType::Fields(field_types), DType::Record(record)) => {
            let pairs = record.fields().iter().zip(field_types).map(|(field, logical)| {
                let bytes = &cell[field.offset..][..field.size()];
                Some((
                    Value::Text(field.name.clone()),
                    values(file, &field.dtype, logical, &field.shape, bytes)?,
                ))
            });
            pairs.collect::<Option<_>>().map(Value::Dict)
        }
        (LogicalType::Labels(labels), _) => {
            labels.name(cell).ok().map(|name| Value::Text(name.to_owned()))
        }
        (LogicalType::Time64, _) => {
            Some(Value::Float(time64_microseconds(read(cell)) as f64 / 1e6))
        }
        (LogicalType::HeapText(_), _) => Some(text(&file.heap_values(cell, 1).ok()?.bytes)),
        (LogicalType::Sequence(item), _) => {
            let found = file.heap_values(cell, item.size()?).ok()?;
            stored_values(file, item, &found.lengths, found.bytes)
        }
        (LogicalType::Unsupported(_), _) => None,
        (_, DType::Bytes(_)) => Some(text(cell)),
        _ => scalar(dtype, cell),
    };
    nested(bytes.chunks_exact(dtype.size()).map(value).collect::<Option<_>>()?, shape)
}
