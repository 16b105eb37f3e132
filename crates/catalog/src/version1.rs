//! Catalogs of version 1, whose entries name a driver and give its arguments as Jinja templates.

use std::collections::HashSet;

use serde_json::Value;
use sourcebook_core::text::nearest_name;
use sourcebook_core::{Entry, Error, ErrorKind, Mapping, Registry, Result, SourceConfig};

use crate::driver_names::{is_alias_driver, opens_as_catalog};
use crate::field::{section, text};
use crate::parameter;
use crate::scope::Scope;
use crate::template::Renderer;

/// In a list of drivers these come after any other that is available. A release lacked them, and its
/// users rely on the driver that it chose.
const FALLBACK_DRIVERS: [&str; 3] = ["image_folder", "netcdf", "zarr"];

/// The drivers that an entry offers, each with its label and its own arguments.
fn drivers(definition: &Value) -> Vec<(&str, &str, Option<&Mapping>)> {
    let unlabelled = |name| Value::as_str(name).map(|name| (name, name, None));
    match &definition["driver"] {
        Value::Array(names) => names.iter().filter_map(unlabelled).collect(),
        Value::Object(labelled) => {
            let driver = |(label, spec)| {
                Some((
                    String::as_str(label),
                    Value::get(spec, "class")?.as_str()?,
                    spec["args"].as_object(),
                ))
            };
            labelled.iter().filter_map(driver).collect()
        }
        name => Vec::from_iter(unlabelled(name)),
    }
}

/// The entries that are not disabled by a null driver, and the definition of each.
pub(crate) fn entries(sources: Mapping) -> (Vec<Entry>, Vec<Value>) {
    let enabled = sources
        .into_iter()
        .filter(|(_, definition)| definition.get("driver") != Some(&Value::Null));
    let (mut entries, definitions): (Vec<_>, Vec<_>) =
        enabled.map(|(name, definition)| (summary(name, &definition), definition)).unzip();
    // An alias of a nested catalog is listed as a catalog too.
    let catalogs: HashSet<_> =
        entries.iter().filter(|entry| entry.is_catalog).map(|entry| entry.name.clone()).collect();
    for (entry, definition) in entries.iter_mut().zip(&definitions) {
        if is_alias_driver(&entry.driver) {
            let target = definition["args"]["target"].as_str();
            entry.is_catalog = target.is_some_and(|target| catalogs.contains(target));
        }
    }
    (entries, definitions)
}

/// What `list` shows. This never fails, so that a malformed entry still lists.
fn summary(name: String, definition: &Value) -> Entry {
    let mut entry =
        Entry::new(name, drivers(definition).first().map_or("", |(_, driver, _)| driver));
    entry.description = text(definition.get("description"));
    entry.metadata = section(definition, "metadata").unwrap_or_default();
    entry.is_catalog = opens_as_catalog(&entry.driver);
    let declared = definition["parameters"].as_object().into_iter().flatten();
    entry.parameters =
        declared.map(|(name, definition)| parameter::declared(name, definition)).collect();
    entry
}

/// Renders an entry's definition into the configuration of its source.
///
/// Each value in `given` sets a declared parameter, or else replaces the argument of that name, or
/// else fills a template's variable. One that does none of these is passed on to the driver.
pub(crate) fn configure(
    entry: &Entry,
    definition: &Value,
    scope: &Scope,
    given: &Mapping,
) -> Result<SourceConfig> {
    refuse_misspellings(definition, &["driver", "args", "parameters"])?;
    let args = section(definition, "args")?;
    let metadata = section(definition, "metadata")?;
    section(definition, "parameters")?;
    let mut given = given.clone();
    let label = definition["driver"].is_object().then(|| given.shift_remove("plugin")).flatten();
    let (driver, driver_args) = choose_driver(definition, label.as_ref(), &scope.registry)?;

    // Each later kind of variable hides an earlier one of the same name.
    let mut renderer = Renderer::new(scope.may_read_env);
    args.iter().for_each(|(name, value)| renderer.set(name, value));
    renderer.set("CATALOG_DIR", &scope.folder.as_str().into());
    given.iter().for_each(|(name, value)| renderer.set(name, value));
    let is_entry_parameter =
        |name: &str| entry.parameters.iter().any(|declared| declared.name == name);
    let mut declared = Vec::new();
    for (name, definition) in scope.parameters.iter().filter(|(name, _)| !is_entry_parameter(name))
    {
        let inherited = parameter::declared(name, definition);
        let value = parameter::value(
            &inherited,
            given.get(name).or(parameter::value_set_by_caller(definition)),
            scope.may_read_env,
        );
        // An invalid default is an error only if this entry uses it.
        renderer
            .set_parameter(&inherited, if given.contains_key(name) { Ok(value?) } else { value });
        declared.push(inherited);
    }
    for parameter in &entry.parameters {
        let written = &definition["parameters"][&parameter.name];
        refuse_misspellings(written, &["default", "allowed", "type"])
            .map_err(|e| e.at(format!("parameter '{}'", parameter.name)))?;
        renderer.set_parameter(
            parameter,
            Ok(parameter::value(parameter, given.get(&parameter.name), scope.may_read_env)?),
        );
        declared.push(parameter.clone());
    }
    let is_declared = |name: &str| declared.iter().any(|parameter| parameter.name == name);

    let mut config = scope.config(driver, &given);
    for (name, written) in &args {
        let value = match given.get(name) {
            Some(replacement) if !is_declared(name) => replacement.clone(),
            _ => {
                let rendered = renderer
                    .render(written)
                    .map_err(|error| error.at(format!("argument '{name}'")))?;
                parameter::retyped(&declared, name, written, rendered)
            }
        };
        config.args.insert(name.clone(), value);
    }
    let cache_blocks = match &definition["cache"] {
        Value::Null => &[],
        Value::Array(cache_blocks) => cache_blocks.as_slice(),
        block => std::slice::from_ref(block),
    };
    for block in cache_blocks {
        let mut block = block.clone();
        if let Some(filter) = block.get_mut("regex_filter") {
            *filter = renderer.render(filter).map_err(|error| error.at("`regex_filter`"))?;
        }
        config.cache.push(block);
    }
    for (name, written) in &metadata {
        let value =
            renderer.render(written).map_err(|error| error.at(format!("metadata '{name}'")))?;
        config.metadata.insert(name.clone(), value);
    }
    let extra = given.iter().filter(|(name, _)| !is_declared(name) && !renderer.has_used(name));
    let overrides = driver_args.into_iter().flatten().chain(extra);
    Ok(scope
        .restrict(overrides.fold(config, |config, (name, value)| config.arg(name, value.clone()))))
}

/// The driver that the caller's label names. Without a label it is the first one that is registered,
/// or else the first of all, so that the error names it.
fn choose_driver<'a>(
    definition: &'a Value,
    label: Option<&Value>,
    registry: &Registry,
) -> Result<(&'a str, Option<&'a Mapping>)> {
    let offered = drivers(definition);
    let chosen = match label.map(|label| text(Some(label))) {
        Some(label) => offered.iter().find(|(offered, ..)| *offered == label).ok_or_else(|| {
            let labels = offered.iter().map(|(label, ..)| label);
            Error::unknown_name("plugin", &label, labels).with_kind(ErrorKind::InvalidArgument)
        }),
        None => {
            let rank = |name: &str| match registry.driver(name) {
                Ok(driver) if FALLBACK_DRIVERS.contains(&driver.name()) => 1,
                Ok(_) => 0,
                Err(_) => 2,
            };
            offered.iter().min_by_key(|(_, name, _)| rank(name)).ok_or_else(|| {
                Error::invalid_data("an entry must be a mapping whose key `driver` names a driver")
            })
        }
    };
    chosen.map(|(_, name, args)| (*name, *args))
}

/// Fails on a key that looks like a misspelling of an important key that is missing, since ignoring
/// it would change what is read. Other unknown keys are ignored, as in Intake.
fn refuse_misspellings(definition: &Value, important: &[&str]) -> Result<()> {
    let missing =
        Vec::from_iter(important.iter().copied().filter(|key| definition.get(key).is_none()));
    let mut keys = definition.as_object().into_iter().flat_map(Mapping::keys);
    match keys.find_map(|key| Some((key, nearest_name(key, &missing)?))) {
        Some((key, meant)) => {
            Err(Error::invalid_data(format!("unknown key '{key}'; did you mean '{meant}'?")))
        }
        None => Ok(()),
    }
}
