use serde_json::Value;
use sourcebook::plugin::Shape;
use sourcebook::{Mapping, Schema};

use crate::fields::{Fields, plain};
use crate::output::{Outcome, Output};
use crate::table;

/// How many runs of equal chunks are shown for an axis.
const MAX_RUNS: usize = 6;
/// How many classes are shown; `--json` has all.
const MAX_CLASSES: usize = 30;

pub(super) fn run(schema: &Schema, output: &mut Output) -> Outcome {
    let json = schema.to_json();
    if output.wants_json {
        return output.json(&json);
    }
    let mut fields = Fields::default();
    fields.push("container", schema.container());
    match schema.dtype().zip(schema.shape()) {
        Some((dtype, shape)) => {
            fields.push("dtype", dtype);
            fields.push("shape", Shape(shape));
        }
        None => fields.push(
            "rows",
            schema.num_rows().map_or("unknown until read".into(), |rows| rows.to_string()),
        ),
    }
    if let Some(names) = schema.dims() {
        let shown = names.iter().map(|name| if name.is_empty() { "(unnamed)" } else { name });
        fields.push("dims", Vec::from_iter(shown).join(", "));
    }
    if let Some(shape) = schema.stored_chunks() {
        fields.push("stored chunks", Shape(shape));
    }
    if !schema.codecs().is_empty() {
        fields.push("codecs", schema.codecs().join(", "));
    }
    fields.push("partitions", schema.num_partitions());
    let axes = schema.chunks().into_iter().flatten().enumerate();
    fields.push_section("chunks", axes.map(|(axis, lens)| (format!("axis {axis}"), runs(&lens))));
    let columns = json["columns"].as_array().into_iter().flatten();
    fields.push_section(
        "columns",
        columns.map(|column| (plain(&column["name"]), plain(&column["type"]))),
    );
    let mut metadata = schema.metadata().clone();
    if let Some(counts) = schema.metadata().get("class_counts").and_then(Value::as_object) {
        metadata.retain(|key, _| !matches!(key.as_str(), "classes" | "class_counts"));
        fields.push_section("samples by class", class_counts(counts));
    }
    fields.push_mapping("metadata", &metadata.into());
    let mut columns = fields.columns();
    table::fit(&mut columns);
    table::print(&columns, output)
}

/// The first classes with their counts, and one line for the others.
fn class_counts(counts: &Mapping) -> impl Iterator<Item = (String, String)> {
    let others = || counts.values().skip(MAX_CLASSES).filter_map(Value::as_u64);
    let rest = others().min().zip(others().max()).map(|(least, most)| {
        (format!("… {} more", others().count()), format!("{least} to {most} each"))
    });
    counts.iter().take(MAX_CLASSES).map(|(name, count)| (name.clone(), plain(count))).chain(rest)
}

/// Lengths as `3 of 1000, 24`.
fn runs(lens: &[usize]) -> String {
    let shown =
        lens.chunk_by(usize::eq).take(MAX_RUNS + 1).enumerate().map(|(index, run)| match run {
            _ if index == MAX_RUNS => "…".to_owned(),
            [only] => only.to_string(),
            _ => format!("{} of {}", run.len(), run[0]),
        });
    Vec::from_iter(shown).join(", ")
}
