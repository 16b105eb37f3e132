//! One catalog file.

use std::collections::HashSet;

use serde_json::Value;
use sourcebook_core::plugin::storage::{Location, Object};
use sourcebook_core::plugin::{Args, CatalogProvider};
use sourcebook_core::{
    Entry, Error, ErrorKind, Mapping, Parameter, Registry, Result, SourceConfig,
};

use crate::entry::{self, Scope};
use crate::version2::Version2;
use crate::{alias, parameter, yaml};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// What a catalog may be opened with, besides its own parameters. Intake's `ttl`, `getshell` and
/// `persist_mode` change nothing here.
const ARGUMENTS: [&str; 12] = [
    "path",
    "urlpath",
    "storage_options",
    "metadata",
    "name",
    "description",
    "user_parameters",
    "flatten",
    "getenv",
    "getshell",
    "ttl",
    "persist_mode",
];

pub(crate) struct Document {
    name: String,
    description: String,
    metadata: Mapping,
    entries: Vec<Entry>,
    parameters: Vec<Parameter>,
    scope: Scope,
    body: Body,
}

enum Body {
    /// Each entry as it is written. It is checked when it is used, so that one fault spoils no other.
    Version1(Vec<Value>),
    Version2(Version2),
}

impl Document {
    pub(crate) fn read(file: &Object, args: &Args, registry: &Registry) -> Result<Self> {
        Self::new(load(file)?, file.location(), args, registry).map_err(|error| error.at(file))
    }

    pub(crate) fn new(
        top: Value,
        file: &Location,
        args: &Args,
        registry: &Registry,
    ) -> Result<Self> {
        let config = args.config();
        let Value::Object(mut top) = top else {
            return Err(Error::invalid_data("a catalog must be a mapping with the key `sources`"));
        };
        let metadata = top.get("metadata").and_then(Value::as_object).cloned().unwrap_or_default();
        let given = |key: &str| {
            Some(entry::text(config.args.get(key).or(top.get(key)))).filter(|text| !text.is_empty())
        };
        let name = given("name").unwrap_or_else(|| default_name(file));
        let description = given("description").unwrap_or_default();

        let (entries, own_parameters, body) = match top.shift_remove("sources") {
            Some(Value::Object(sources)) => version_1(sources, &metadata),
            Some(Value::Null) => version_1(Mapping::new(), &metadata),
            Some(_) => {
                return Err(Error::invalid_data(
                    "`sources` must be a mapping from names to entries",
                ));
            }
            None if Version2::is_in(&top) => {
                let catalog = Version2::new(top);
                (catalog.listed().to_vec(), catalog.parameters(), Body::Version2(catalog))
            }
            None => {
                let keys = Vec::from_iter(top.keys().take(8).map(String::as_str)).join(", ");
                return Err(Error::invalid_data(format!(
                    "the key `sources` is missing (found: {keys})"
                )));
            }
        };
        let scope = Scope::new(file, own_parameters, args, registry)?;
        let parameters = scope
            .parameters
            .iter()
            .map(|(name, definition)| parameter::declared(name, definition))
            .collect();
        Ok(Self { name, description, metadata, entries, parameters, scope, body })
    }
}

pub(crate) fn load(file: &Object) -> Result<Value> {
    if file.size() > MAX_FILE_BYTES {
        let cause = format!(
            "a catalog may take {} MiB, and this takes {} bytes",
            MAX_FILE_BYTES >> 20,
            file.size()
        );
        return Err(Error::new(ErrorKind::TooLarge, cause).at(file));
    }
    yaml::load(&file.read_start(MAX_FILE_BYTES)?).map_err(|error| error.at(file))
}

pub(crate) fn is_catalog(top: &Value) -> bool {
    top.as_object().is_some_and(|top| top.contains_key("sources") || Version2::is_in(top))
}

pub(crate) fn check_arguments(config: &SourceConfig, parameters: &[Parameter]) -> Result<()> {
    let valid = || parameters.iter().map(|parameter| parameter.name.as_str()).chain(ARGUMENTS);
    if let Some(name) = config.args.keys().find(|name| valid().all(|known| known != *name)) {
        return Err(
            Error::unknown_name("parameter", name, valid()).with_kind(ErrorKind::InvalidArgument)
        );
    }
    let mut given =
        parameters.iter().filter_map(|declared| Some((declared, config.args.get(&declared.name)?)));
    given.try_for_each(|(declared, value)| match ARGUMENTS.contains(&declared.name.as_str()) {
        true => Ok(()),
        false => parameter::value(declared, Some(value), false).map(drop),
    })
}

/// Whether an argument of a catalog sets the parameter of that name.
pub(crate) fn sets_parameter(name: &str) -> bool {
    !ARGUMENTS.contains(&name)
}

fn version_1(sources: Mapping, metadata: &Mapping) -> (Vec<Entry>, Mapping, Body) {
    let enabled = sources
        .into_iter()
        .filter(|(_, definition)| definition.get("driver") != Some(&Value::Null));
    let (mut entries, definitions): (Vec<_>, Vec<_>) =
        enabled.map(|(name, definition)| (entry::summary(name, &definition), definition)).unzip();
    let catalogs: HashSet<_> =
        entries.iter().filter(|entry| entry.is_catalog).map(|entry| entry.name.clone()).collect();
    for (entry, definition) in
        entries.iter_mut().zip(&definitions).filter(|(entry, _)| alias::is_alias(&entry.driver))
    {
        entry.is_catalog =
            definition["args"]["target"].as_str().is_some_and(|target| catalogs.contains(target));
    }
    let parameters =
        metadata.get("parameters").and_then(Value::as_object).cloned().unwrap_or_default();
    (entries, parameters, Body::Version1(definitions))
}

/// As in Intake: the file's stem, or its folder's name if the stem is `catalog`.
fn default_name(file: &Location) -> String {
    match (file.stem(), file.parent()) {
        (stem, Some(folder)) if stem == "catalog" => folder.name().into_owned(),
        (stem, _) => stem.replace('.', "_"),
    }
}

impl CatalogProvider for Document {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        match &self.body {
            Body::Version1(definitions) => {
                entry::configure(&self.entries[index], &definitions[index], &self.scope, parameters)
            }
            Body::Version2(catalog) => catalog.configure(index, &self.scope, parameters),
        }
    }

    fn unlisted(&self) -> &[Entry] {
        if let Body::Version2(catalog) = &self.body { catalog.unlisted() } else { &[] }
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn metadata(&self) -> Mapping {
        self.metadata.clone()
    }

    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }
}
