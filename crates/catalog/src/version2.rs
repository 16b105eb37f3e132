//! Catalogs of version 2, whose entries name a Python reader for a piece of data.

use serde_json::{Value, json};
use sourcebook_core::{Entry, Error, Mapping, Result, SourceConfig};

use crate::driver_names::CATALOG_FILE;
use crate::scope::Scope;
use crate::{field, parameter, template};

/// The most that the placeholders of one entry may add to it.
const MAX_FILLED_BYTES: usize = 12 << 20;
/// The readers that only load data. Any other, such as a pipeline, needs Python to compute its result.
const PLAIN_READERS: [&str; 12] = [
    "PandasCSV",
    "DaskCSV",
    "DaskCSVPattern",
    "PandasParquet",
    "DaskParquet",
    "PolarsParquet",
    "NumpyReader",
    "PandasHDF5",
    "DaskHDF",
    "XArrayDatasetReader",
    "XArrayPatternReader",
    "YAMLCatalogReader",
];

pub(crate) struct Version2 {
    top: Value,
    /// One entry for each alias, followed by one for each id that no alias hides.
    entries: Vec<Entry>,
    alias_count: usize,
}

fn class_of(path: &Value) -> &str {
    path.as_str().and_then(|path| path.rsplit([':', '.']).next()).unwrap_or_default()
}

fn driver_for(reader: &Value, data: &Value) -> Option<&'static str> {
    let is_xarray = class_of(&reader["reader"]).starts_with("XArray");
    match class_of(&data["datatype"]) {
        "CSV" | "CSVPattern" => Some("csv"),
        "Parquet" => Some("parquet"),
        "NumpyFile" => Some("numpy"),
        "Zarr" if is_xarray || reader.is_null() => Some("zarr"),
        "HDF5" | "NetCDF3" if is_xarray && reader["kwargs"]["engine"] == "zarr" => Some("zarr"),
        "HDF5" if is_xarray => Some("netcdf"),
        "NetCDF3" if is_xarray || reader.is_null() => Some("netcdf"),
        "HDF5" => Some("hdf5"),
        "CatalogFile" | "YAMLFile" => Some(CATALOG_FILE[0]),
        _ => None,
    }
}

/// The parameters of a catalog, a reader or a piece of data, as version 1 would define them.
fn definitions(owner: &Value) -> Mapping {
    let define = |(name, written): (&String, &Value)| {
        let definition = match written.get("default") {
            Some(default) => json!({
                "default": default,
                "description": written["description"],
                "allowed": written["options"],
                "min": written["min_value"],
                "max": written["max_value"],
            }),
            None => json!({"default": written}),
        };
        (name.clone(), definition)
    };
    owner["user_parameters"].as_object().into_iter().flatten().map(define).collect()
}

/// The reader and the data behind an alias or an id; null where there is none.
fn reader_and_data<'a>(top: &'a Value, name: &str) -> (&'a Value, &'a Value) {
    let id = top["aliases"].get(name).map_or_else(|| name.to_owned(), |id| field::text(Some(id)));
    let reader = &top["entries"][&id];
    let references = [&reader["kwargs"]["data"], &reader["kwargs"]["args"][0]];
    let referenced = references
        .into_iter()
        .find_map(|reference| reference.as_str()?.strip_prefix("{data(")?.strip_suffix(")}"));
    (reader, &top["data"][if reader.is_null() { &id } else { referenced.unwrap_or_default() }])
}

fn summary(top: &Value, name: &str) -> Entry {
    let (reader, data) = reader_and_data(top, name);
    let target = if reader.is_null() { data } else { reader };
    let mut entry = Entry::new(name, field::text(target.get("reader").or(target.get("datatype"))));
    entry.metadata = field::section(target, "metadata").unwrap_or_default();
    entry.description = field::text(entry.metadata.get("description"));
    entry.parameters = definitions(target)
        .iter()
        .map(|(name, definition)| parameter::declared(name, definition))
        .collect();
    entry.is_catalog = driver_for(reader, data) == Some(CATALOG_FILE[0]);
    entry
}

impl Version2 {
    pub(crate) fn is_in(top: &Mapping) -> bool {
        let version = top.get("version").or_else(|| top.get("metadata")?.get("version"));
        field::text(version).parse::<f64>().is_ok_and(|version| version >= 2.0)
            && top.contains_key("entries")
    }

    pub(crate) fn new(top: Mapping) -> Self {
        let top = Value::from(top);
        let keys =
            |table| top.get(table).and_then(Value::as_object).into_iter().flat_map(Mapping::keys);
        let ids = keys("entries").chain(keys("data")).filter(|id| top["aliases"].get(id).is_none());
        let entries = keys("aliases").chain(ids).map(|name| summary(&top, name)).collect();
        Self { alias_count: keys("aliases").count(), entries, top }
    }

    pub(crate) fn parameters(&self) -> Mapping {
        definitions(&self.top)
    }

    pub(crate) fn listed(&self) -> &[Entry] {
        &self.entries[..self.alias_count]
    }

    pub(crate) fn unlisted(&self) -> &[Entry] {
        &self.entries[self.alias_count..]
    }

    pub(crate) fn configure(
        &self,
        index: usize,
        scope: &Scope,
        given: &Mapping,
    ) -> Result<SourceConfig> {
        let (reader, data) = reader_and_data(&self.top, &self.entries[index].name);
        if reader.is_null() && data.is_null() {
            return Err(Error::invalid_data("its alias names nothing in `entries` or `data`"));
        }
        let mut values = Mapping::new();
        let mut overrides = given.clone();
        let mut declared = scope.parameters.clone();
        declared.extend(definitions(data).into_iter().chain(definitions(reader)));
        for (name, definition) in &declared {
            let given = overrides
                .shift_remove(name)
                .or_else(|| parameter::value_set_by_caller(definition).cloned());
            values.insert(
                name.clone(),
                parameter::value(
                    &parameter::declared(name, definition),
                    given.as_ref(),
                    scope.may_read_env,
                )?,
            );
        }
        values.insert("CATALOG_DIR".into(), scope.folder.trim_end_matches('/').into());

        let is_plain = reader.is_null() || PLAIN_READERS.contains(&class_of(&reader["reader"]));
        let (driver, args) = match driver_for(reader, data).filter(|_| is_plain) {
            Some(driver) => (driver.to_owned(), arguments(driver, reader, data)?),
            None => {
                let target = if reader.is_null() { data } else { reader };
                (self.entries[index].driver.clone(), field::section(target, "kwargs")?)
            }
        };
        let mut config = scope.config(&driver, given);
        let mut room = MAX_FILLED_BYTES;
        for (name, written) in &args {
            let filled = fill_placeholders(written, &values, scope, &mut room)
                .map_err(|error| error.at(format!("argument '{name}'")))?;
            config.args.insert(name.clone(), filled);
        }
        config.metadata = field::section(data, "metadata")?;
        config.metadata.extend(field::section(reader, "metadata")?);
        Ok(scope.restrict(config.with_args(&overrides)))
    }
}

/// The data's and the reader's keywords as the arguments of one of our drivers.
fn arguments(driver: &str, reader: &Value, data: &Value) -> Result<Mapping> {
    let mut args = Mapping::new();
    for (name, value) in
        field::section(data, "kwargs")?.into_iter().chain(field::section(reader, "kwargs")?)
    {
        let name = match (name.as_str(), driver) {
            _ if value.is_null() && name == "storage_options" => continue,
            ("data" | "args", _) | ("engine", "hdf5") => continue,
            ("chunks", "hdf5") if !value.is_number() => continue,
            ("path", "hdf5") if value == "" => continue,
            ("path", "hdf5") => "key".to_owned(),
            ("path" | "root", "zarr" | "netcdf") if value == "" || value.is_null() => continue,
            ("path" | "root", "zarr" | "netcdf") => "group".to_owned(),
            ("pattern", "zarr" | "netcdf") => "path_as_pattern".to_owned(),
            ("url", _) => "urlpath".to_owned(),
            _ => name,
        };
        args.insert(name, value);
    }
    Ok(args)
}

/// Fills `{name}` and `{env(NAME)}`. A text that is one placeholder keeps the value's type, and an
/// unknown name stays, since it may be a field of a path pattern.
fn fill_placeholders(
    written: &Value,
    values: &Mapping,
    scope: &Scope,
    room: &mut usize,
) -> Result<Value> {
    let mut rest = match written {
        Value::String(text) => text.as_str(),
        Value::Array(items) => {
            return items.iter().map(|item| fill_placeholders(item, values, scope, room)).collect();
        }
        Value::Object(map) => {
            return map
                .iter()
                .map(|(key, item)| Ok((key.clone(), fill_placeholders(item, values, scope, room)?)))
                .collect::<Result<Mapping>>()
                .map(Value::from);
        }
        other => return Ok(other.clone()),
    };
    if let Some(value) =
        rest.strip_prefix('{').and_then(|inner| values.get(inner.strip_suffix('}')?))
    {
        take_room(room, value.to_string().len())?;
        return Ok(value.clone());
    }
    let mut filled = String::new();
    while let Some((before, (name, after))) =
        rest.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        filled += before;
        let text = match (
            values.get(name),
            name.strip_prefix("env(").and_then(|name| name.strip_suffix(')')),
        ) {
            (Some(value), _) => field::text(Some(value)),
            (_, Some(variable)) => template::env(variable, None, scope.may_read_env)?,
            _ => format!("{{{name}}}"),
        };
        take_room(room, text.len())?;
        filled += &text;
        rest = after;
    }
    Ok((filled + rest).into())
}

fn take_room(room: &mut usize, bytes: usize) -> Result<()> {
    *room = room.checked_sub(bytes).ok_or_else(|| {
        Error::invalid_data(format!(
            "its placeholders fill more than {} MiB",
            MAX_FILLED_BYTES >> 20
        ))
    })?;
    Ok(())
}
