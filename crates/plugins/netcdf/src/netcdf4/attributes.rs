//! The attributes of a group or a variable, as netCDF shows them.

use serde_json::Value;
use sourcebook_core::dataset::{Attribute, Attributes};
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{DType, Result};
use sourcebook_hdf5_format::cursor::damaged;
use sourcebook_hdf5_format::{Attribute as StoredAttribute, File};
use sourcebook_hdf5_read::tree::{NETCDF_ATTRIBUTES, Node, is_transient};

use super::types::{ValueType, visit_strings};
use crate::values::{attribute_text, characters, typed};

/// The attributes of dimension scales, whose names netCDF reserves on every node.
const OF_SCALES: [&str; 4] = ["CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"];

/// The attributes in the order of their creation. `place` names the node in a notice.
pub(super) fn read(node: &Node, place: &dyn Fn() -> String) -> Result<Attributes> {
    let is_hidden = |name: &str| OF_SCALES.contains(&name) || NETCDF_ATTRIBUTES.contains(&name);
    let mut stored = Vec::from_iter(node.attributes.iter().filter(|it| !is_hidden(&it.name)));
    stored.sort_by_key(|attribute| attribute.creation_order);
    let mut attributes = Attributes::with_capacity(stored.len());
    for attribute in stored {
        match value(&node.file, attribute) {
            Ok(value) => attributes.push((attribute.name.clone(), value)),
            Err(error) if is_transient(&error) => return Err(error),
            Err(error) => notice(format!(
                "{}: the attribute '{}' is left out: {error}",
                place(),
                attribute.name
            )),
        }
    }
    Ok(attributes)
}

fn value(file: &File, attribute: &StoredAttribute) -> Result<Attribute> {
    let (value_type, datatype) = ValueType::parse(file, &attribute.datatype)?;
    let width = datatype.stored.dtype().size();
    let shape = attribute.shape.as_deref().unwrap_or(&[0]);
    let len = shape.iter().try_fold(width, |len, axis| len.checked_mul(*axis));
    let mut bytes =
        len.and_then(|len| attribute.data.get(..len)).ok_or_else(|| damaged("value"))?.to_vec();

    // netCDF stores `char` text as one string of a fixed width, or as no value if it is empty.
    let is_one_string = attribute.shape.as_ref().is_none_or(Vec::is_empty);
    if is_one_string && matches!(datatype.stored.dtype(), DType::Bytes(_)) {
        return characters(&attribute.name, &bytes);
    }
    datatype.stored.make_native(&mut bytes);
    match value_type {
        ValueType::Fixed(dtype) if dtype != DType::Bytes(1) => typed(dtype, &bytes),
        _ => {
            let mut texts = Vec::new();
            visit_strings(file, &value_type, &bytes, width, |text| {
                texts.push(Value::from(attribute_text(text)));
                Ok(())
            })?;
            let value = if texts.len() == 1 { texts.swap_remove(0) } else { texts.into() };
            Ok(Attribute::Json { value, non_finite: Vec::new() })
        }
    }
}
