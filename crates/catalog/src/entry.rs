//! From an entry as it is written to the configuration of its source.

use serde_json::Value;
use sourcebook_core::plugin::nearest_name;
use sourcebook_core::{Entry, Error, Mapping, Result, SourceConfig};

use crate::template::Renderer;
use crate::{is_catalog_driver, parameter};

/// Free text, whatever type YAML gave it.
pub(crate) fn text(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// Of a list of drivers, or of a mapping of labels to classes, the first.
fn first_driver(definition: &Value) -> Option<&Value> {
    match definition.get("driver")? {
        Value::Array(names) => names.first(),
        Value::Object(labelled) => labelled.values().next()?.get("class"),
        name => Some(name),
    }
}

/// What `list` shows. This never fails, so that a malformed entry still lists.
pub(crate) fn summary(name: String, definition: &Value) -> Entry {
    let mut entry = Entry::new(name, text(first_driver(definition)));
    entry.description = text(definition.get("description"));
    entry.metadata = section(definition, "metadata").unwrap_or_default();
    entry.is_catalog = is_catalog_driver(&entry.driver);
    let declared = definition.get("parameters").and_then(Value::as_object).into_iter().flatten();
    entry.parameters =
        declared.map(|(name, definition)| parameter::declared(name, definition)).collect();
    entry
}

pub(crate) fn configure(
    entry: &Entry,
    definition: &Value,
    folder: &str,
    given: &Mapping,
) -> Result<SourceConfig> {
    refuse_slips(definition, &["driver", "args", "parameters"])?;
    if !definition.get("driver").is_some_and(Value::is_string) {
        return Err(Error::invalid_data("an entry must be a mapping whose key `driver` is a name"));
    }
    let (args, metadata) = (section(definition, "args")?, section(definition, "metadata")?);
    section(definition, "parameters")?;

    // Templates see the sibling arguments, which all else hides.
    let mut variables = args.clone();
    variables.insert("CATALOG_DIR".into(), folder.into());
    variables.extend(given.clone());
    for declared in &entry.parameters {
        let value = refuse_slips(
            &definition["parameters"][&declared.name],
            &["default", "allowed", "type"],
        )
        .and_then(|()| parameter::value(declared, given.get(&declared.name)));
        variables.insert(
            declared.name.clone(),
            value.map_err(|error| error.at(format!("parameter '{}'", declared.name)))?,
        );
    }
    let is_declared = |name: &str| entry.parameters.iter().any(|declared| declared.name == name);
    let mut renderer = Renderer::new(&variables);

    let mut config = SourceConfig::default().driver(&entry.driver);
    config.base = Some(folder.to_owned());
    for (name, written) in &args {
        let value = match given.get(name) {
            Some(replacement) if !is_declared(name) => Ok(replacement.clone()),
            _ => renderer
                .render(written)
                .and_then(|value| parameter::retyped(&entry.parameters, name, written, value)),
        };
        config
            .args
            .insert(name.clone(), value.map_err(|error| error.at(format!("argument '{name}'")))?);
    }
    for (name, written) in &metadata {
        let value =
            renderer.render(written).map_err(|error| error.at(format!("metadata '{name}'")))?;
        config.metadata.insert(name.clone(), value);
    }
    let extra = given.iter().filter(|(name, _)| !is_declared(name) && !renderer.has_used(name));
    Ok(extra.fold(config, |config, (name, value)| config.arg(name, value.clone())))
}

/// Other keys are ignored, as in Intake; but a slip for one that is missing would change what is read.
fn refuse_slips(definition: &Value, important: &[&str]) -> Result<()> {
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

/// An optional mapping; a key with nothing after it counts as left out.
fn section(definition: &Value, key: &str) -> Result<Mapping> {
    match definition.get(key) {
        None | Some(Value::Null) => Ok(Mapping::new()),
        Some(Value::Object(mapping)) => Ok(mapping.clone()),
        Some(_) => Err(Error::invalid_data(format!("`{key}` must be a mapping"))),
    }
}
