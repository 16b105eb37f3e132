//! The description of an entry that was found.

use sourcebook_core::dataset::{Dataset, attributes_to_json};
use sourcebook_core::plugin::Shape;
use sourcebook_core::{Mapping, Source};

/// Some files keep whole paragraphs in these attributes.
const MAX_LETTERS: usize = 200;
/// Up to this many variables and dimensions are named.
const MAX_NAMES: usize = 6;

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

/// The title, if there is one, and then the variables and the dimensions.
pub(super) fn of_dataset(dataset: &Dataset) -> String {
    let coordinates = dataset.coordinates();
    let names = dataset.variables.iter().map(|variable| variable.name.as_str());
    let variables = Vec::from_iter(names.filter(|name| !coordinates.contains(name)));
    let mut form = match (variables.len(), dataset.groups.len()) {
        (1..=MAX_NAMES, _) => format!("Dataset of {}", variables.join(", ")),
        (0, 1) => "Dataset of 1 group".to_owned(),
        (0, groups @ 2..) => format!("Dataset of {groups} groups"),
        (count, _) => format!("Dataset of {count} variables"),
    };
    if (1..=MAX_NAMES).contains(&dataset.dimensions.len()) {
        let lengths = dataset.dimensions.iter().map(|it| format!("{} {}", it.name, it.len));
        form += &format!(" ({})", Vec::from_iter(lengths).join(", "));
    }
    match attribute(&attributes_to_json(&dataset.attributes).0, &["title"]) {
        Some(title) => format!("{}. {form}", title.trim_end_matches('.')),
        None => form,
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
