mod dataset;

use serde_json::{Value, json};
use sourcebook::plugin::{Opened, Shape};
use sourcebook::{
    Catalog, Error, ErrorKind, Mapping, Registry, Result, Schema, Source, SourceConfig,
};

use crate::args::Target;
use crate::datasets::driver_by_suffix;
use crate::fields::{Fields, kind, plain};
use crate::opener::Opener;
use crate::output::{Outcome, Output, note};
use crate::progress::Progress;
use crate::table;

/// How many runs of equal chunks are shown for an axis.
const MAX_RUNS: usize = 6;
/// How many classes are shown; `--json` has all.
const MAX_CLASSES: usize = 30;
/// The arguments that only say where a group lies. Any other asks for a table.
const GROUP_ARGUMENTS: [&str; 5] = ["path", "urlpath", "key", "storage_options", "metadata"];

pub(super) fn run(target: &Target, opener: &Opener<'_>, output: &mut Output) -> Outcome {
    let progress = Progress::start("Opening");
    let config = target.config(opener)?;
    let found = open(target, &config, opener.registry);
    drop(progress);
    match found {
        Ok(Opened::Source(source)) => print_schema(source.schema(), output),
        Ok(Opened::Dataset(catalog)) => match catalog.dataset() {
            Some(dataset) => dataset::print(dataset, output),
            None => print_group(&catalog, output),
        },
        Err(error) => {
            let Some(group) = as_group(&config, opener, &error) else { return Err(error.into()) };
            note(&format!("note: {error}"));
            print_group(&group, output)
        }
    }
}

fn open(
    target: &Target,
    config: &SourceConfig,
    registry: &Registry,
) -> Result<Opened<Source, Catalog>> {
    if let Some(opened) = registry.open_if_dataset(config)? {
        return Ok(opened);
    }
    let error = match registry.open(config) {
        Ok(source) => return Ok(Opened::Source(source)),
        Err(error) => error,
    };
    // The hdf5 driver has found no one array in a netCDF-4 file, so the user means the whole.
    let is_whole = config.driver.is_none() && target.args.is_empty();
    match driver_by_suffix(registry, &target.path) {
        Some(driver) if is_whole && error.kind() == ErrorKind::InvalidArgument => {
            registry.open_catalog(&config.clone().driver(driver)).map(Opened::Dataset)
        }
        _ => Err(error),
    }
}

/// The target as a catalog, if it is a group that failed to open only because it is no table.
fn as_group(config: &SourceConfig, opener: &Opener<'_>, error: &Error) -> Option<Catalog> {
    if error.kind() != ErrorKind::InvalidArgument {
        return None;
    }
    let detected = || opener.registry.detect(config).ok().map(|driver| driver.name());
    let names_a_group = config.args.contains_key("key")
        || matches!(config.driver.as_deref().or_else(detected), Some("hdf5" | "hdf5_cat"));
    let is_plain = config.args.keys().all(|name| GROUP_ARGUMENTS.contains(&name.as_str()));
    (names_a_group && is_plain).then(|| opener.registry.open_catalog(config).ok())?
}

fn print_group(group: &Catalog, output: &mut Output) -> Outcome {
    let metadata = Value::from(group.metadata());
    if output.wants_json {
        let entries =
            group.entries().iter().map(|entry| json!({"name": entry.name, "kind": kind(entry)}));
        let entries = Vec::from_iter(entries);
        return output
            .json(&json!({"container": "catalog", "entries": entries, "metadata": metadata}));
    }
    let mut fields = Fields::default();
    fields.push("container", "catalog");
    let entries = group.entries().iter().map(|entry| (entry.name.clone(), kind(entry).to_owned()));
    fields.push_section("entries", entries);
    fields.push_mapping("metadata", &metadata);
    let mut columns = fields.columns();
    table::fit(&mut columns);
    table::print(&columns, output)
}

fn print_schema(schema: &Schema, output: &mut Output) -> Outcome {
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
