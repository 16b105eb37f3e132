//! From an entry of version 1, as it is written, to the configuration of its source.

use serde_json::Value;
use sourcebook_core::plugin::Args;
use sourcebook_core::plugin::storage::{Access, Location};
use sourcebook_core::text::nearest_name;
use sourcebook_core::{Entry, Error, ErrorKind, Mapping, Registry, Result, SourceConfig};

use crate::template::Renderer;
use crate::{document, is_catalog_driver, parameter};

/// What the entries of one file share.
pub(crate) struct Scope {
    /// `CATALOG_DIR`: absolute, and ending in a slash as in Intake.
    pub(crate) folder: String,
    base: String,
    access: Access,
    /// The definitions of the catalog's parameters and its parents', with any value that a caller set.
    pub(crate) parameters: Mapping,
    pub(crate) may_read_env: bool,
    registry: Registry,
}

impl Scope {
    pub(crate) fn new(
        file: &Location,
        own: Mapping,
        args: &Args,
        registry: &Registry,
    ) -> Result<Self> {
        let config = args.config();
        let access = args.storage().access_for_entries(file)?;
        // As in Intake, a parent's definition wins over the catalog's own.
        let mut parameters = own;
        parameters.extend(
            config
                .args
                .get("user_parameters")
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default(),
        );
        parameters.extend(config.inherited.clone());
        parameter::set_values(
            &mut parameters,
            config.args.iter().filter(|(name, _)| document::sets_parameter(name)),
        );
        // A signature is for one file, and a password is handed down with the storage options.
        let base = file.parent().unwrap_or(file.clone()).anonymous().uncached().to_full_text();
        // Nothing can be appended to a chain, so paths in an archive stay relative.
        let folder = if file.is_member() { "." } else { base.trim_end_matches('/') };
        Ok(Self {
            folder: format!("{folder}/"),
            base,
            parameters,
            may_read_env: config.args.get("getenv") != Some(&Value::Bool(false))
                && !access.is_restricted(),
            access,
            registry: registry.clone(),
        })
    }

    /// A configuration whose relative paths, parameters and rights come from this catalog.
    pub(crate) fn config(&self, driver: &str, given: &Mapping) -> SourceConfig {
        let mut config = SourceConfig::default().driver(driver);
        config.base = Some(self.base.clone());
        config.access = self.access.clone();
        if is_catalog_driver(driver) {
            config.inherited = self.parameters.clone();
            parameter::set_values(&mut config.inherited, given);
        }
        config
    }

    /// A catalog that may not read the environment includes none that may.
    pub(crate) fn restrict(&self, config: SourceConfig) -> SourceConfig {
        let is_catalog = config.driver.as_deref().is_some_and(is_catalog_driver);
        if is_catalog && !self.may_read_env { config.arg("getenv", false) } else { config }
    }
}

/// Free text, whatever type YAML gave it.
pub(crate) fn text(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// The drivers that an entry offers, each with its label and its own arguments.
fn drivers(definition: &Value) -> Vec<(&str, &str, Option<&Mapping>)> {
    let plain = |name| Value::as_str(name).map(|name| (name, name, None));
    match &definition["driver"] {
        Value::Array(names) => names.iter().filter_map(plain).collect(),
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
        name => Vec::from_iter(plain(name)),
    }
}

/// What `list` shows. This never fails, so that a malformed entry still lists.
pub(crate) fn summary(name: String, definition: &Value) -> Entry {
    let mut entry =
        Entry::new(name, drivers(definition).first().map_or("", |(_, driver, _)| driver));
    entry.description = text(definition.get("description"));
    entry.metadata = section(definition, "metadata").unwrap_or_default();
    entry.is_catalog = is_catalog_driver(&entry.driver);
    let declared = definition["parameters"].as_object().into_iter().flatten();
    entry.parameters =
        declared.map(|(name, definition)| parameter::declared(name, definition)).collect();
    entry
}

pub(crate) fn configure(
    entry: &Entry,
    definition: &Value,
    scope: &Scope,
    given: &Mapping,
) -> Result<SourceConfig> {
    refuse_slips(definition, &["driver", "args", "parameters"])?;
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
    let is_own = |name: &str| entry.parameters.iter().any(|declared| declared.name == name);
    let mut declared = Vec::new();
    for (name, definition) in scope.parameters.iter().filter(|(name, _)| !is_own(name)) {
        let inherited = parameter::declared(name, definition);
        let value = parameter::value(
            &inherited,
            given.get(name).or(parameter::set_value(definition)),
            scope.may_read_env,
        );
        // A default that this entry does not use cannot fail it.
        renderer
            .set_parameter(&inherited, if given.contains_key(name) { Ok(value?) } else { value });
        declared.push(inherited);
    }
    for own in &entry.parameters {
        let written = &definition["parameters"][&own.name];
        refuse_slips(written, &["default", "allowed", "type"])
            .map_err(|e| e.at(format!("parameter '{}'", own.name)))?;
        renderer.set_parameter(
            own,
            Ok(parameter::value(own, given.get(&own.name), scope.may_read_env)?),
        );
        declared.push(own.clone());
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
    let blocks = match &definition["cache"] {
        Value::Null => &[],
        Value::Array(blocks) => blocks.as_slice(),
        block => std::slice::from_ref(block),
    };
    for block in blocks {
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

/// The driver that the caller's label names, or else the first that there is, or else the first.
fn choose_driver<'a>(
    definition: &'a Value,
    label: Option<&Value>,
    registry: &Registry,
) -> Result<(&'a str, Option<&'a Mapping>)> {
    let offered = drivers(definition);
    let chosen = match label.map(|label| text(Some(label))) {
        Some(label) => offered.iter().find(|(own, ..)| *own == label).ok_or_else(|| {
            let labels = offered.iter().map(|(label, ..)| label);
            Error::unknown_name("plugin", &label, labels).with_kind(ErrorKind::InvalidArgument)
        }),
        None => (offered
            .iter()
            .find(|(_, name, _)| registry.driver(name).is_ok())
            .or(offered.first()))
        .ok_or_else(|| {
            Error::invalid_data("an entry must be a mapping whose key `driver` names a driver")
        }),
    };
    chosen.map(|(_, name, args)| (*name, *args))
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
pub(crate) fn section(definition: &Value, key: &str) -> Result<Mapping> {
    match definition.get(key) {
        None | Some(Value::Null) => Ok(Mapping::new()),
        Some(Value::Object(mapping)) => Ok(mapping.clone()),
        Some(_) => Err(Error::invalid_data(format!("`{key}` must be a mapping"))),
    }
}
