//! `list` and `describe`.

use serde_json::{Value, json};
use sourcebook::{Catalog, Entry, Mapping};

use crate::fields::{Fields, plain};
use crate::output::{Outcome, Output, note};
use crate::table::{self, Column};

pub(super) fn list(
    catalog: &Catalog,
    recursive: bool,
    search: Option<&str>,
    output: &mut Output,
) -> Outcome {
    let (nested, errors): (Vec<_>, Vec<_>) =
        if recursive { catalog.walk()?.into_iter().unzip() } else { Default::default() };
    let entries = if recursive { &nested } else { catalog.entries() }.iter();
    print_entries(
        Vec::from_iter(entries.filter(|entry| search.is_none_or(|text| entry.matches(text)))),
        output,
    )?;
    output.finish()?;
    // These nested catalogs failed to open, so their entries are missing from the listing.
    let mut errors = Vec::from_iter(errors.into_iter().flatten());
    let last = errors.pop();
    errors.iter().for_each(|error| note(&format!("error: {error}")));
    last.map_or(Ok(()), |error| Err(error.into()))
}

fn print_entries(entries: Vec<&Entry>, output: &mut Output) -> Outcome {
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
    let mut fields = Fields::default();
    for key in ["name", "driver", "description"] {
        fields.push(key, one_line(&plain(&described[key])));
    }
    fields.push_mapping("args", &described["args"]);
    fields.push_mapping("metadata", &described["metadata"]);
    let parameters = described["parameters"].as_array().into_iter().flatten();
    fields.push_section(
        "parameters",
        parameters.map(|parameter| (plain(&parameter["name"]), summary(parameter))),
    );
    table::print(&fields.columns(), output)
}

fn summary(parameter: &Value) -> String {
    let facts =
        ["default", "min", "max", "allowed"].into_iter().filter(|key| !parameter[key].is_null());
    let facts = String::from_iter(facts.map(|key| format!(", {key} {}", plain(&parameter[key]))));
    let description = one_line(&plain(&parameter["description"]));
    let separator = if description.is_empty() { "" } else { ": " };
    format!("{}{facts}{separator}{description}", plain(&parameter["type"]))
}

/// Descriptions are prose, wrapped to suit the catalog's file.
fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_ascii_whitespace()).join(" ")
}
