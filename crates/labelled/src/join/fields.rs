//! Makes a dimension of each `{field}` in a path pattern.

use std::collections::HashMap;

use sourcebook_core::plugin::path_fields::{PathField, PathValue};
use sourcebook_core::{Array, DType, Error, Result, TimeBase};

use super::grid::Grid;
use crate::member::Member;

/// `renamed` gives the first fields other names, as `concat_dim` does in intake-xarray.
pub(super) fn arrange<'a>(
    members: &'a [Member],
    fields: &[Vec<PathField>],
    renamed: &[String],
) -> Result<Grid<'a>> {
    let count = fields[0].len();
    if fields.len() != members.len() || fields.iter().any(|of_file| of_file.len() != count) {
        return Err(Error::invalid_argument("the pattern's fields do not fit the files"));
    }
    let name_of = |axis: usize| renamed.get(axis).unwrap_or(&fields[0][axis].name).as_str();
    let names = Vec::from_iter((0..count).map(name_of));
    if renamed.len() > count || (1..count).any(|axis| names[..axis].contains(&names[axis])) {
        return Err(Error::invalid_argument(
            "`concat_dim` must give each of the pattern's fields one name",
        ));
    }
    let mut placed = Vec::from_iter(members.iter().map(|member| (Vec::new(), member)));
    let mut all_labels = Vec::new();
    for axis in 0..count {
        let mut labels = Vec::new();
        let mut parts = HashMap::new();
        for (file, ((place, _), of_file)) in placed.iter_mut().zip(fields).enumerate() {
            let value = &of_file[axis].value;
            // With one field, each file is a position, even if a wildcard makes its value repeat.
            let key = (bytes_of(value), if count == 1 { file } else { 0 });
            let part = *parts.entry(key).or_insert(labels.len());
            if part == labels.len() {
                labels.push(value);
            }
            place.push(part);
        }
        all_labels.push(index_of(&labels)?);
    }

    let mut grid = Grid::fill(&names, placed, "fields")?;
    for (axis, labels) in grid.axes.iter_mut().zip(all_labels) {
        if labels.num_rows() != axis.len
            || axis.starts.iter().enumerate().any(|(part, start)| part != *start)
        {
            return Err(Error::invalid_argument(format!(
                "the field '{}' cannot label the dimension of that name, of which a file has several \
                 positions; rename the field, or set `combine: by_coords`",
                axis.name
            )));
        }
        axis.labels = Some(labels);
    }
    Ok(grid)
}

fn index_of(labels: &[&PathValue]) -> Result<Array> {
    let mut elements = Vec::from_iter(labels.iter().map(|value| bytes_of(value)));
    let size = elements.iter().map(Vec::len).max().unwrap_or(0).max(size_of::<char>());
    elements.iter_mut().for_each(|element| element.resize(size, 0));
    let dtype = match labels[0] {
        PathValue::Text(_) => DType::Unicode(size / size_of::<char>()),
        PathValue::Integer(_) => DType::Int64,
        PathValue::Float(_) => DType::Float64,
        PathValue::Microseconds(_) => DType::DateTime(TimeBase::Microsecond.into()),
    };
    Array::from_bytes(dtype, &[labels.len()], &elements.concat())
}

/// A value as NumPy stores it.
fn bytes_of(value: &PathValue) -> Vec<u8> {
    match value {
        PathValue::Text(text) => text
            .iter()
            .flat_map(|text| text.chars())
            .flat_map(|it| u32::from(it).to_ne_bytes())
            .collect(),
        PathValue::Integer(number) => number.unwrap_or_default().to_ne_bytes().into(),
        PathValue::Float(number) => number.to_ne_bytes().into(),
        PathValue::Microseconds(count) => count.to_ne_bytes().into(),
    }
}
