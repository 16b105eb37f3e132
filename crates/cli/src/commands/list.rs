//! `list`.

use serde_json::{Value, json};
use sourcebook::dataset::Dimension;
use sourcebook::plugin::{self, Shape, parallel};
use sourcebook::{Catalog, Entry, ErrorKind, Mapping, Result, Schema};

use crate::args::ListOptions;
use crate::datasets::is_dataset_driver;
use crate::fields::{kind, one_line};
use crate::output::{Outcome, Output, note};
use crate::progress::Progress;
use crate::table::{self, Column};

/// What `--long` finds: the form of the data or the reason why it does not open, and nothing for a group.
type Opened = Option<Result<Form>>;

enum Form {
    Source(Box<Schema>),
    /// The dimensions of a labelled dataset.
    Dataset(Vec<Dimension>),
}

pub(super) fn run(catalog: &Catalog, options: &ListOptions, output: &mut Output) -> Outcome {
    let catalog = &catalog.in_one_pass();
    let (nested, errors): (Vec<_>, Vec<_>) =
        if options.recursive { catalog.walk()?.into_iter().unzip() } else { Default::default() };
    let all = if options.recursive { &nested } else { catalog.entries() };
    let search = options.search.as_deref();
    let entries =
        Vec::from_iter(all.iter().filter(|entry| search.is_none_or(|text| entry.matches(text))));
    let opened = options.long.then(|| open_all(catalog, &entries)).transpose()?;
    if output.wants_json {
        output.json(&as_json(&entries, opened.as_deref()))?;
    } else {
        table::print(&columns(&entries, opened.as_deref()), output)?;
    }
    output.finish()?;

    for error in opened.into_iter().flatten().flatten().filter_map(Result::err) {
        note(&format!("note: {error}"));
    }
    let groups = all.iter().filter(|entry| entry.is_catalog).count();
    if search.is_some() && !options.recursive && groups > 0 {
        note(&format!("note: the search did not look into {groups} group(s); --recursive does"));
    }
    // These nested catalogs failed to open, so their entries are missing from the listing.
    let mut errors = Vec::from_iter(errors.into_iter().flatten());
    let last = errors.pop();
    errors.iter().for_each(|error| note(&format!("error: {error}")));
    last.map_or(Ok(()), |error| Err(error.into()))
}

fn open_all(catalog: &Catalog, entries: &[&Entry]) -> Result<Vec<Opened>> {
    let _progress = Progress::start("Opening");
    parallel::map(entries, |entry| match (!entry.is_catalog).then(|| form(catalog, entry)) {
        Some(Err(error)) if error.kind() == ErrorKind::Interrupted => Err(error),
        opened => Ok(opened),
    })
}

fn form(catalog: &Catalog, entry: &Entry) -> Result<Form> {
    let driver = catalog.registry().driver(&entry.driver).map(|driver| driver.name());
    if catalog.dataset().is_none()
        && driver.is_ok_and(|name| name == "alias" || is_dataset_driver(name))
    {
        let config = catalog.configure(&entry.name, &Mapping::new())?;
        if let Some(plugin::Opened::Dataset(opened)) =
            catalog.registry().open_if_dataset(&config)?
            && let Some(dataset) = opened.dataset()
        {
            return Ok(Form::Dataset(dataset.dimensions.clone()));
        }
    }
    Ok(Form::Source(Box::new(catalog.open(&entry.name)?.schema().clone())))
}

fn parameters(entry: &Entry) -> Vec<&str> {
    entry.parameters.iter().map(|parameter| parameter.name.as_str()).collect()
}

fn as_json(entries: &[&Entry], opened: Option<&[Opened]>) -> Value {
    let row = |(position, entry): (usize, &&Entry)| {
        let mut row = json!({
            "name": entry.name,
            "driver": entry.driver,
            "description": entry.description,
            "parameters": parameters(entry),
        });
        let Some(opened) = opened else { return row };
        row["kind"] = kind(entry).into();
        match &opened[position] {
            Some(Ok(Form::Dataset(dimensions))) => {
                row["container"] = "dataset".into();
                row["dimensions"] =
                    dimensions.iter().map(|it| (it.name.as_str(), it.len)).collect();
            }
            Some(Ok(Form::Source(schema))) => {
                let mut inspected = schema.to_json();
                for key in ["container", "shape", "dtype", "columns"] {
                    if let Some(value) = inspected.get_mut(key) {
                        row[key] = value.take();
                    }
                }
            }
            Some(Err(error)) => row["error"] = error.to_string().into(),
            None => {}
        }
        row
    };
    entries.iter().enumerate().map(row).collect()
}

fn columns(entries: &[&Entry], opened: Option<&[Opened]>) -> Vec<Column> {
    let entries = || entries.iter().copied();
    let mut columns = vec![Column::titled("name", entries().map(|entry| &entry.name))];
    if entries().any(|entry| entry.is_catalog) {
        columns.push(Column::titled("kind", entries().map(kind)));
    }
    if let Some(opened) = opened {
        let (shapes, types): (Vec<_>, Vec<_>) = opened.iter().map(shape_and_type).unzip();
        columns.extend([Column::titled("shape", shapes), Column::titled("type", types)]);
    }
    columns.extend([
        Column::titled("driver", entries().map(|entry| &entry.driver)),
        Column::titled("parameters", entries().map(|entry| parameters(entry).join(", "))),
        Column::titled("description", entries().map(|entry| one_line(&entry.description))),
    ]);
    columns
}

/// The fields of a table or a record would not fit in a cell, so only `inspect` and `--json` show them.
fn shape_and_type(opened: &Opened) -> (String, String) {
    let schema = match opened {
        Some(Ok(Form::Source(schema))) => schema,
        Some(Ok(Form::Dataset(dimensions))) => {
            let lengths = Vec::from_iter(dimensions.iter().map(|dimension| dimension.len));
            return (Shape(&lengths).to_string(), "dataset".into());
        }
        Some(Err(_)) => return ("?".into(), "?".into()),
        None => return Default::default(),
    };
    if let Some((dtype, shape)) = schema.dtype().zip(schema.shape()) {
        let name = dtype.as_record().map_or_else(|| dtype.to_string(), |_| "records".into());
        return (Shape(shape).to_string(), name);
    }
    let rows = schema.num_rows().map_or("?".into(), |rows| rows.to_string());
    let columns = schema.columns().map_or(0, |columns| columns.fields().len());
    (format!("({rows}, {columns})"), "table".into())
}
