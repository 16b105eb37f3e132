//! NumPy's times are stored as 64-bit counts, which every reader takes, and an attribute names their
//! units. HDF5's own time type has no fixed unit, and h5py cannot read it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sourcebook_core::{DType, Error, Field, Record, Result};

/// The name of the attribute.
pub const ATTRIBUTE: &str = "SOURCEBOOK_TIMES";

#[derive(Serialize, Deserialize)]
struct Times {
    version: u32,
    /// By the column's path. That of an array's elements is empty.
    types: BTreeMap<String, String>,
}

/// The text of the attribute for a type, if it holds times.
pub fn describe(dtype: &DType) -> Result<Option<String>> {
    let mut types = BTreeMap::new();
    map_leaves(dtype, "", &mut |path, leaf| {
        if let DType::DateTime(_) | DType::TimeDelta(_) = leaf {
            types.insert(path.to_owned(), leaf.to_string());
        }
        leaf.clone()
    })?;
    if types.is_empty() {
        return Ok(None);
    }
    serde_json::to_string(&Times { version: 1, types }).map(Some).map_err(Error::invalid_data)
}

/// A stored type, with the times that the attribute's text names.
pub fn restore(dtype: &DType, attribute: &str) -> Result<DType> {
    let times = serde_json::from_str(attribute).ok().filter(|times: &Times| times.version == 1);
    let times = times.ok_or_else(|| {
        Error::unsupported(format!("its attribute {ATTRIBUTE} is damaged, or of a later release"))
    })?;
    map_leaves(dtype, "", &mut |path, leaf| match (
        leaf,
        times.types.get(path).and_then(|name| name.parse().ok()),
    ) {
        (DType::Int64, Some(time @ (DType::DateTime(_) | DType::TimeDelta(_)))) => time,
        _ => leaf.clone(),
    })
}

fn map_leaves(
    dtype: &DType,
    path: &str,
    map: &mut impl FnMut(&str, &DType) -> DType,
) -> Result<DType> {
    let Some(record) = dtype.as_record() else { return Ok(map(path, dtype)) };
    let mapped = |field: &Field| {
        let separator = if path.is_empty() { "" } else { "/" };
        let mut field = field.clone();
        field.dtype = map_leaves(&field.dtype, &format!("{path}{separator}{}", field.name), map)?;
        Ok(field)
    };
    let fields = record.fields().iter().map(mapped).collect::<Result<_>>()?;
    Record::new(fields, record.size()).map(DType::Record)
}
