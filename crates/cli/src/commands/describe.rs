//! `describe`.

use serde_json::Value;
use sourcebook::{Catalog, Mapping};

use crate::fields::{Fields, one_line, plain};
use crate::output::{Outcome, Output};
use crate::table;

pub(super) fn run(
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
