//! The description of an entry that was found.

use sourcebook_core::plugin::Shape;
use sourcebook_core::{Mapping, Source};

/// Some files keep whole paragraphs in these attributes.
const MAX_LETTERS: usize = 200;

/// What the values are, if the metadata says so, and then their type and shape.
pub(super) fn of_source(source: &Source) -> String {
    let schema = source.schema();
    let form = match (schema.dtype().zip(schema.shape()), schema.num_rows()) {
        (Some((dtype, shape)), _) if dtype.as_record().is_some() => {
            format!("Records of shape {}", Shape(shape))
        }
        (Some((dtype, shape)), _) => format!("Array of {dtype} and shape {}", Shape(shape)),
        (_, Some(rows)) if source.is_sample_archive() => format!("{rows} images"),
        (_, Some(rows)) => format!("Table of {rows} rows"),
        _ => "Table".to_owned(),
    };
    let metadata = schema.metadata();
    match (attribute(metadata, &["long_name", "longname"]), units(metadata)) {
        (Some(name), Some(units)) => format!("{name} ({units}). {form}"),
        (Some(name), None) => format!("{}. {form}", name.trim_end_matches('.')),
        (None, Some(units)) => format!("Units: {units}. {form}"),
        (None, None) => form,
    }
}

/// The file's title, if it has one, and the number of its datasets, if that is known.
pub(super) fn of_file(metadata: &Mapping, datasets: Option<usize>) -> String {
    let size = datasets.map_or("many".to_owned(), |count| count.to_string());
    match attribute(metadata, &["title", "long_name", "longname"]) {
        Some(title) => format!("{}. File of {size} datasets", title.trim_end_matches('.')),
        None => format!("File of {size} datasets"),
    }
}

pub(super) fn units(metadata: &Mapping) -> Option<String> {
    attribute(metadata, &["units", "unit"])
}

/// The text of the first of these attributes, in any letter case, on one line.
fn attribute(metadata: &Mapping, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| {
        let (_, value) = metadata.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        // Some libraries store a string as an array of one.
        let only = value.as_array().filter(|all| all.len() == 1).map_or(value, |all| &all[0]);
        let mut line = Vec::from_iter(only.as_str()?.split_whitespace()).join(" ");
        if let Some((at, _)) = line.char_indices().nth(MAX_LETTERS) {
            line.replace_range(at.., "…");
        }
        Some(line).filter(|line| !line.is_empty())
    })
}
