use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::plugin::{COMMON_ARGUMENTS, CatalogProvider};
use crate::{Error, ErrorKind, Mapping, Registry, Result, Source, SourceConfig};

/// How deep catalogs may nest when they are listed.
const MAX_DEPTH: usize = 32;

/// What a catalog says about one of its sources.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// The name within its catalog.
    pub name: String,
    /// The driver, spelled as in the catalog.
    pub driver: String,
    /// Free text.
    pub description: String,
    /// What a caller may set.
    pub parameters: Vec<Parameter>,
    /// The metadata as it is written, with its templates not rendered.
    pub metadata: Mapping,
    /// Whether the entry is itself a catalog.
    pub is_catalog: bool,
}

impl Entry {
    /// An entry with no description and no parameters.
    pub fn new(name: impl Into<String>, driver: impl Into<String>) -> Self {
        Self { name: name.into(), driver: driver.into(), ..Self::default() }
    }

    /// Whether any word of `text` occurs in the name, the description or the metadata, in any letter case.
    pub fn matches(&self, text: &str) -> bool {
        fn collect<'a>(value: &'a Value, texts: &mut Vec<Cow<'a, str>>) {
            match value {
                Value::Array(items) => items.iter().for_each(|item| collect(item, texts)),
                Value::Object(mapping) => collect_pairs(mapping, texts),
                Value::String(text) => texts.push(text.into()),
                other => texts.push(other.to_string().into()),
            }
        }
        fn collect_pairs<'a>(mapping: &'a Mapping, texts: &mut Vec<Cow<'a, str>>) {
            for (key, value) in mapping {
                texts.push(key.into());
                collect(value, texts);
            }
        }
        let mut texts = vec![Cow::from(&self.name), Cow::from(&self.description)];
        collect_pairs(&self.metadata, &mut texts);
        let all = texts.join(" ").to_lowercase();
        text.to_lowercase().split_whitespace().any(|word| all.contains(word))
    }
}

/// A value that a caller may set when opening an entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Parameter {
    /// The name that templates use.
    pub name: String,
    /// The type's name, such as `int`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Free text.
    pub description: String,
    /// The value when the caller gives none.
    pub default: Option<Value>,
    /// The smallest valid value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Value>,
    /// The largest valid value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Value>,
    /// The only valid values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Vec<Value>>,
}

/// Named sources. Opening a catalog touches none of their data, and clones are cheap.
///
/// In a name, `/` or `.` descends into a nested catalog, unless an entry has exactly that name.
#[derive(Clone)]
pub struct Catalog(Arc<Inner>);

struct Inner {
    provider: Box<dyn CatalogProvider>,
    positions: HashMap<String, usize>,
    registry: Registry,
    config: SourceConfig,
    place: String,
}

impl Catalog {
    pub(crate) fn new(
        provider: Box<dyn CatalogProvider>,
        registry: Registry,
        config: SourceConfig,
        place: String,
    ) -> Self {
        let names = provider.entries().iter().map(|entry| entry.name.clone());
        let positions = names.zip(0..).collect();
        Self(Arc::new(Inner { provider, positions, registry, config, place }))
    }

    /// The configuration that opens this catalog again.
    pub fn config(&self) -> &SourceConfig {
        &self.0.config
    }

    /// What the catalog says about itself.
    pub fn description(&self) -> &str {
        self.0.provider.description()
    }

    /// The catalog's own metadata.
    pub fn metadata(&self) -> Mapping {
        self.0.provider.metadata()
    }

    /// The entries, in the catalog's order.
    pub fn entries(&self) -> &[Entry] {
        self.0.provider.entries()
    }

    /// The entries, each nested catalog followed by its own under names such as `outer/inner`.
    pub fn entries_recursive(&self) -> Result<Vec<Entry>> {
        let mut all = Vec::new();
        self.collect_entries(&mut vec![self.clone()], "", &mut all)?;
        Ok(all)
    }

    /// The entry with this name.
    pub fn entry(&self, name: &str) -> Result<Entry> {
        let (catalog, index) = self.find(name)?;
        Ok(catalog.entries()[index].clone())
    }

    /// An entry's configuration, with its templates rendered. A value in `parameters` sets the
    /// parameter of that name, or else the argument.
    pub fn configure(&self, name: &str, parameters: &Mapping) -> Result<SourceConfig> {
        let (catalog, index) = self.find(name)?;
        catalog.configure_at(index, parameters)
    }

    /// An entry as `sourcebook describe --json` prints it.
    pub fn describe(&self, name: &str, parameters: &Mapping) -> Result<Value> {
        let (catalog, index) = self.find(name)?;
        let (entry, config) = (&catalog.entries()[index], catalog.configure_at(index, parameters)?);
        Ok(json!({
            "name": entry.name,
            "driver": entry.driver,
            "description": entry.description,
            "args": config.args,
            "metadata": config.metadata,
            "parameters": entry.parameters,
        }))
    }

    /// Opens an entry with its parameters' defaults.
    pub fn open(&self, name: &str) -> Result<Source> {
        self.0.registry.open(&self.configure(name, &Mapping::new())?)
    }

    /// Opens an entry with some parameters set, as in `open_with("scans", [("year", 2020)])`.
    pub fn open_with<K: Into<String>, V: Into<Value>>(
        &self,
        name: &str,
        parameters: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Source> {
        let parameters = parameters.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        self.0.registry.open(&self.configure(name, &parameters)?)
    }

    /// Opens an entry that is itself a catalog.
    pub fn open_catalog(&self, name: &str) -> Result<Self> {
        let (catalog, index) = self.find(name)?;
        catalog.child(index)
    }

    fn configure_at(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        let origin = format!("{}, entry '{}'", self.0.place, self.entries()[index].name);
        let config = self.0.provider.configure(index, parameters).map_err(|e| e.at(&origin))?;
        self.check_names(&self.entries()[index], parameters, &config).map_err(|e| e.at(&origin))?;
        Ok(SourceConfig { origin: Some(origin), ..config })
    }

    /// A mistyped parameter passes for an extra argument, so only the driver can tell.
    fn check_names(
        &self,
        entry: &Entry,
        parameters: &Mapping,
        config: &SourceConfig,
    ) -> Result<()> {
        let Some(own) =
            self.0.registry.driver(&entry.driver).ok().and_then(|driver| driver.arguments())
        else {
            return Ok(());
        };
        let declared = entry.parameters.iter().map(|parameter| parameter.name.as_str());
        let valid: Vec<_> = declared.chain(own).chain(COMMON_ARGUMENTS).collect();
        match parameters
            .keys()
            .find(|name| config.args.contains_key(*name) && !valid.contains(&name.as_str()))
        {
            Some(name) => {
                Err(Error::unknown_name("parameter", name, valid)
                    .with_kind(ErrorKind::InvalidArgument))
            }
            None => Ok(()),
        }
    }

    fn child(&self, index: usize) -> Result<Self> {
        self.0.registry.open_catalog(&self.configure_at(index, &Mapping::new())?)
    }

    fn find(&self, name: &str) -> Result<(Self, usize)> {
        let (mut catalog, mut rest) = (self.clone(), name);
        loop {
            let entries = catalog.entries();
            if let Some(&index) = catalog.0.positions.get(rest) {
                return Ok((catalog, index));
            }
            if let Some(relative) = rest.strip_prefix('/') {
                rest = relative;
                continue;
            }
            let below = entries.iter().enumerate().filter_map(|(index, entry)| {
                Some((index, rest.strip_prefix(&entry.name)?.strip_prefix(['/', '.'])?))
            });
            // The longest name wins, and a catalog wins over a source that may turn out to be one.
            let best = below.min_by_key(|(index, rest)| (!entries[*index].is_catalog, rest.len()));
            let Some((index, remainder)) = best else {
                let names = entries.iter().map(|entry| &entry.name);
                return Err(Error::unknown_name("entry", rest, names).at(&catalog.0.place));
            };
            (catalog, rest) = (catalog.child(index)?, remainder);
        }
    }

    fn collect_entries(
        &self,
        parents: &mut Vec<Self>,
        prefix: &str,
        all: &mut Vec<Entry>,
    ) -> Result<()> {
        for (index, entry) in self.entries().iter().enumerate() {
            let name = format!("{prefix}{}", entry.name);
            all.push(Entry { name: name.clone(), ..entry.clone() });
            if !entry.is_catalog {
                continue;
            }
            let child = self.child(index)?;
            let is_child = |parent: &Self| parent.config().args == child.config().args;
            if parents.len() >= MAX_DEPTH || parents.iter().skip(1).any(is_child) {
                let cause =
                    format!("'{name}' includes itself, or nests more than {MAX_DEPTH} deep");
                return Err(Error::new(ErrorKind::TooLarge, cause).at(&parents[0].0.place));
            }
            parents.push(child.clone());
            child.collect_entries(parents, &format!("{name}/"), all)?;
            parents.pop();
        }
        Ok(())
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Catalog({}, {} entries)", self.0.place, self.entries().len())
    }
}
