//! Reads one catalog file, of either version, and offers its entries.

use serde_json::Value;
use sourcebook_core::plugin::storage::{Location, Object};
use sourcebook_core::plugin::{Args, CatalogProvider};
use sourcebook_core::{
    Entry, Error, ErrorKind, Mapping, Parameter, Registry, Result, SourceConfig,
};

use crate::scope::Scope;
use crate::version2::Version2;
use crate::{field, parameter, version1, yaml};

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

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
    /// Each entry as it is written. It is checked when it is used, so that a malformed entry does
    /// not keep the others from opening.
    Version1(Vec<Value>),
    Version2(Version2),
}

impl Document {
    pub(crate) fn read(file: &Object, args: &Args, registry: &Registry) -> Result<Self> {
        Self::new(load(file)?, file.location(), args, registry).map_err(|error| error.in_file(file))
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
            Some(field::text(config.args.get(key).or(top.get(key)))).filter(|text| !text.is_empty())
        };
        let name = given("name").unwrap_or_else(|| default_name(file));
        let description = given("description").unwrap_or_default();

        let (entries, declared, body) = match top.shift_remove("sources") {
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
        let scope = Scope::new(file, declared, args, registry)?;
        let parameters = scope
            .parameters
            .iter()
            .map(|(name, definition)| parameter::declared(name, definition))
            .collect();
        Ok(Self { name, description, metadata, entries, parameters, scope, body })
    }
}

pub(crate) fn load(file: &Object) -> Result<Value> {
    parse(file).map_err(|error| match error.kind() {
        ErrorKind::InvalidData | ErrorKind::TooLarge => {
            yaml::binary::error_if_binary(file).unwrap_or(error).in_file(file)
        }
        _ => error,
    })
}

fn parse(file: &Object) -> Result<Value> {
    check_size(file.size()).map_err(|error| error.in_file(file))?;
    yaml::load(&file.read_start(MAX_FILE_BYTES)?).map_err(|error| error.in_file(file))
}

pub(crate) fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_FILE_BYTES {
        let cause = format!("a catalog may take {} MiB, and this takes more", MAX_FILE_BYTES >> 20);
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    Ok(())
}

pub(crate) fn is_catalog(top: &Value) -> bool {
    top.as_object().is_some_and(|top| top.contains_key("sources") || Version2::is_in(top))
}

/// The entries, the catalog's own parameters and the body of a catalog of version 1.
fn version_1(sources: Mapping, metadata: &Mapping) -> (Vec<Entry>, Mapping, Body) {
    let (entries, definitions) = version1::entries(sources);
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
            Body::Version1(definitions) => version1::configure(
                &self.entries[index],
                &definitions[index],
                &self.scope,
                parameters,
            ),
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
