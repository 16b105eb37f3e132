//! Builds catalogs in code, and writes them as YAML.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Value, json};
use sourcebook_core::plugin::Args;
use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Error, Mapping, Registry, Result, SourceConfig};

use crate::infer::{self, Findings, Purpose};
use crate::{save, template, yaml};

/// Writing and checking the text takes several copies of the entries, so it is done in batches.
const ENTRIES_PER_BATCH: usize = 1000;

/// An entry's name and definition, and whether its texts are meant literally and not as templates.
type Added = (String, Value, bool);

/// Builds a catalog of version 1, and saves it as YAML.
///
/// ```
/// use sourcebook_catalog::CatalogBuilder;
/// use sourcebook_core::SourceConfig;
///
/// let scans = SourceConfig::path("/lab/scans/*.npy").driver("numpy").arg("chunks", 1000);
/// let mut builder = CatalogBuilder::new();
/// builder.add_source("scans", &scans, "One array a day")?;
/// assert!(builder.to_yaml(Some("/lab".as_ref()))?.contains("{{ CATALOG_DIR }}/scans/*.npy"));
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CatalogBuilder {
    description: String,
    metadata: Mapping,
    entries: Vec<Added>,
    names: HashSet<String>,
    skipped: Vec<String>,
    passed_over: Vec<String>,
}

impl CatalogBuilder {
    /// A catalog with no entries.
    pub fn new() -> Self {
        Self::default()
    }

    /// A catalog of the data in a folder and below it. Numbered files that fit together are one entry.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the path is a file, and the
    /// errors of listing the folder.
    pub fn from_folder(folder: impl AsRef<Path>, registry: &Registry) -> Result<Self> {
        Self::from_config(&SourceConfig::path(folder), registry)
    }

    /// As [`from_folder`](Self::from_folder), for a folder that needs `storage_options`. They are
    /// not written into the catalog.
    ///
    /// # Errors
    ///
    /// Those of [`from_folder`](Self::from_folder).
    pub fn from_config(folder: &SourceConfig, registry: &Registry) -> Result<Self> {
        Self::survey(&registry.args(folder)?, registry, Purpose::Writing)
    }

    pub(crate) fn survey(folder: &Args, registry: &Registry, purpose: Purpose) -> Result<Self> {
        let Findings { found, skipped, passed_over } = infer::survey(folder, registry, purpose)?;
        let mut builder = Self { skipped, passed_over: passed_over.lines(), ..Self::default() };
        let mut last_numbers = HashMap::new();
        for source in found {
            let mut name = source.name.clone();
            while builder.names.contains(&name) {
                let number = last_numbers.entry(source.name.clone()).or_insert(1);
                *number += 1;
                name = format!("{}_{number}", source.name);
            }
            builder.add_source(&name, &source.config, &source.description)?;
        }
        Ok(builder)
    }

    /// Why [`from_folder`](Self::from_folder) left out files that looked like data.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// A line for each kind of file that [`from_folder`](Self::from_folder) did not take for data.
    pub fn passed_over(&self) -> &[String] {
        &self.passed_over
    }

    /// Sets what the catalog says about itself.
    pub fn set_description(&mut self, description: impl Into<String>) -> &mut Self {
        self.description = description.into();
        self
    }

    /// Sets the catalog's metadata. Its key `parameters` declares parameters for all entries.
    pub fn set_metadata(&mut self, metadata: Mapping) -> &mut Self {
        self.metadata = metadata;
        self
    }

    /// Adds a source exactly as it is configured: no text in it is taken for a template.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the name is taken, or if the
    /// configuration names no driver.
    pub fn add_source(
        &mut self,
        name: &str,
        config: &SourceConfig,
        description: &str,
    ) -> Result<&mut Self> {
        let config = config.absolute();
        let mut definition = json!({
            "description": description,
            "driver": config.driver,
            "args": config.args,
            "metadata": config.metadata,
            "cache": config.cache,
        });
        if let Some(keys) = definition.as_object_mut() {
            keys.retain(|_, value| ![json!(""), json!({}), json!([])].contains(value));
        }
        self.add(name, definition, true)
    }

    /// Adds an entry as a catalog writes it, with `driver`, `args`, `parameters` and templates.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the name is taken, or if the
    /// definition names no driver.
    pub fn add_entry(&mut self, name: &str, definition: Value) -> Result<&mut Self> {
        self.add(name, definition, false)
    }

    fn add(&mut self, name: &str, definition: Value, is_literal: bool) -> Result<&mut Self> {
        if definition["driver"].is_null() {
            return Err(Error::invalid_argument(format!("the entry '{name}' names no driver")));
        } else if !self.names.insert(name.to_owned()) {
            return Err(Error::invalid_argument(format!(
                "the catalog already has an entry '{name}'"
            )));
        }
        self.entries.push((name.to_owned(), definition, is_literal));
        Ok(self)
    }

    /// The catalog's text. If it is to lie in `folder`, the paths within that folder start with
    /// `CATALOG_DIR`, so that the folder can move.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if a value cannot be written as
    /// YAML without a change.
    pub fn to_yaml(&self, folder: Option<&Path>) -> Result<String> {
        let folder = folder.map(|folder| Location::from(folder).absolute()).transpose()?;
        let mut batches = self.entries.chunks(ENTRIES_PER_BATCH);
        let first = sources(batches.next().unwrap_or_default(), folder.as_ref());
        let mut text = checked_text(&self.with_sources(first))?;
        for batch in batches {
            let more = checked_text(&json!({"sources": sources(batch, folder.as_ref())}))?;
            text += more.trim_start_matches("sources:");
        }
        Ok(text)
    }

    /// Writes the catalog to a file, whole or not at all.
    ///
    /// If the file exists and holds anything that the new one lacks, such as an entry or a comment, it is
    /// kept beside the new one as `NAME.bak`, with a [notice](sourcebook_core::on_notice). An earlier copy
    /// is never replaced.
    ///
    /// # Errors
    ///
    /// Those of [`to_yaml`](Self::to_yaml). [`NotFound`](sourcebook_core::ErrorKind::NotFound),
    /// [`PermissionDenied`](sourcebook_core::ErrorKind::PermissionDenied) or
    /// [`Io`](sourcebook_core::ErrorKind::Io) if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_with(path.as_ref(), save::replace)
    }

    /// Adds the entries to a catalog's file, and leaves the rest of its text as it is. If there is no such
    /// file, this is [`save`](Self::save).
    ///
    /// ```
    /// use sourcebook_catalog::CatalogBuilder;
    /// use sourcebook_core::SourceConfig;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("catalog.yaml");
    /// let written = "sources:\n  old: {driver: csv}  # Ask before you change this.\n";
    /// std::fs::write(&path, written)?;
    /// let scans = SourceConfig::path("/lab/scans/*.npy").driver("numpy");
    /// CatalogBuilder::new().add_source("scans", &scans, "")?.add_to(&path)?;
    /// assert!(std::fs::read_to_string(&path)?.starts_with(written));
    /// assert_eq!(sourcebook::open_catalog(&path)?.entries()[1].name, "scans");
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`save`](Self::save). [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if
    /// a name is taken or the file is no catalog of version 1,
    /// [`InvalidData`](sourcebook_core::ErrorKind::InvalidData) if it is not valid YAML, and
    /// [`Unsupported`](sourcebook_core::ErrorKind::Unsupported) if it shares its `sources` through an
    /// alias. The file is then left as it was.
    pub fn add_to(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_with(path.as_ref(), save::extend)
    }

    fn write_with(&self, path: &Path, write: fn(&Path, &str) -> Result<()>) -> Result<()> {
        let path = std::path::absolute(path)?;
        // A file with a link in another folder has two values of `CATALOG_DIR`.
        let has_one_folder = |folder: &&Path| {
            let target = path.canonicalize().ok();
            !path.is_symlink()
                || target.as_deref().and_then(Path::parent) == folder.canonicalize().ok().as_deref()
        };
        self.to_yaml(path.parent().filter(has_one_folder))
            .and_then(|text| write(&path, &text))
            .map_err(|error| error.in_file(path.display()))
    }

    pub(crate) fn document(&self, folder: Option<&Location>) -> Value {
        self.with_sources(sources(&self.entries, folder))
    }

    fn with_sources(&self, sources: Mapping) -> Value {
        let mut top = Mapping::new();
        if !self.description.is_empty() {
            top.insert("description".into(), self.description.as_str().into());
        }
        if !self.metadata.is_empty() {
            top.insert("metadata".into(), self.metadata.clone().into());
        }
        top.insert("sources".into(), sources.into());
        top.into()
    }
}

/// The entries as they are written in a catalog that lies in `folder`.
fn sources(entries: &[Added], folder: Option<&Location>) -> Mapping {
    let prefix = folder.map(|folder| format!("{}/", folder.to_string().trim_end_matches('/')));
    let path = |text: &str| match prefix
        .as_ref()
        .and_then(|prefix| format!("{text}/").strip_prefix(prefix).map(str::to_owned))
    {
        Some(rest) => format!("{{{{ CATALOG_DIR }}}}/{}", escaped(rest.trim_end_matches('/'))),
        None => literal(text),
    };
    let written = |(name, definition, is_literal): &Added| {
        let mut definition = definition.clone();
        for section in ["args", "metadata"].into_iter().filter(|_| *is_literal) {
            for (key, value) in
                definition.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten()
            {
                let is_path = section == "args" && matches!(key.as_str(), "path" | "urlpath");
                rewrite_texts(value, if is_path { &path } else { &literal });
            }
        }
        (name.clone(), definition)
    };
    entries.iter().map(written).collect()
}

fn checked_text(document: &Value) -> Result<String> {
    let text = yaml::write(document)?;
    if yaml::load(text.as_bytes())? != *document {
        return Err(Error::invalid_argument("the catalog holds a value that YAML would change"));
    }
    Ok(text)
}

/// A template that renders as exactly this text.
pub(crate) fn literal(text: &str) -> String {
    if template::is_template(text) || text.ends_with('\n') {
        escaped(text)
    } else {
        text.to_owned()
    }
}

/// Text as it must stand within a template. Jinja drops a last newline, and rewrites the others.
fn escaped(text: &str) -> String {
    // A lone brace would join the braces that stand for a newline.
    let has_braces_to_hide = template::is_template(text) || text.contains(['\n', '\r']);
    let text = if has_braces_to_hide { text.replace('{', "{{ '{' }}") } else { text.to_owned() };
    text.replace('\n', "{{ '\\n' }}").replace('\r', "{{ '\\r' }}")
}

fn rewrite_texts(value: &mut Value, rewrite: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_texts(item, rewrite)),
        Value::Object(pairs) => pairs.values_mut().for_each(|item| rewrite_texts(item, rewrite)),
        _ => {}
    }
}
