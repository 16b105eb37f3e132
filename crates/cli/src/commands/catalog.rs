//! `list` and `describe`.

use serde_json::json;
use sourcebook::{Catalog, Entry, Mapping, Parameter};

use super::{Fields, plain};
use crate::output::{Outcome, Output};
use crate::table::{self, Column};

pub(super) fn list(
    catalog: &Catalog,
    recursive: bool,
    search: Option<&str>,
    output: &mut Output,
) -> Outcome {
    let nested = recursive.then(|| catalog.entries_recursive()).transpose()?;
    let entries = nested.as_deref().unwrap_or(catalog.entries()).iter();
    let entries =
        Vec::from_iter(entries.filter(|entry| search.is_none_or(|text| entry.matches(text))));
    let parameters = |entry: &Entry| {
        Vec::from_iter(entry.parameters.iter().map(|parameter| parameter.name.clone()))
    };
    if output.wants_json {
        let row = |entry: &Entry| json!({"name": entry.name, "driver": entry.driver, "description": entry.description, "parameters": parameters(entry)});
        return output.json(&entries.into_iter().map(row).collect());
    }
    let columns = [
        Column::titled("name", entries.iter().map(|entry| &entry.name)),
        Column::titled("driver", entries.iter().map(|entry| &entry.driver)),
        Column::titled("parameters", entries.iter().map(|entry| parameters(entry).join(", "))),
        Column::titled("description", entries.iter().map(|entry| one_line(&entry.description))),
    ];
    table::print(&columns, output)
}

pub(super) fn describe(
    catalog: &Catalog,
    name: &str,
    parameters: &Mapping,
    output: &mut Output,
) -> Outcome {
    let described = catalog.describe(name, parameters)?;
    if output.wants_json {
        return output.json(&described);
    }
    let (entry, mut fields) = (catalog.entry(name)?, Fields::default());
    fields.push("name", &entry.name);
    fields.push("driver", &entry.driver);
    fields.push("description", one_line(&entry.description));
    fields.push_mapping("args", &described["args"]);
    fields.push_mapping("metadata", &described["metadata"]);
    fields.push_section(
        "parameters",
        entry.parameters.iter().map(|parameter| (parameter.name.clone(), summary(parameter))),
    );
    table::print(&fields.columns(), output)
}

fn summary(parameter: &Parameter) -> String {
    let allowed = parameter.allowed.clone().map(Into::into);
    let facts = [
        ("default", &parameter.default),
        ("min", &parameter.min),
        ("max", &parameter.max),
        ("one of", &allowed),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some(format!(", {name} {}", plain(value.as_ref()?))));
    let separator = if parameter.description.is_empty() { "" } else { ": " };
    format!(
        "{}{}{separator}{}",
        parameter.type_name,
        String::from_iter(facts),
        one_line(&parameter.description)
    )
}

/// Descriptions are prose, wrapped to suit the catalog's file.
fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_ascii_whitespace()).join(" ")
}
