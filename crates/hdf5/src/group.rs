//! Groups: finding the node that a key names, and listing a group as a catalog.

use std::collections::HashSet;

use sourcebook_core::plugin::CatalogProvider;
use sourcebook_core::{Entry, Error, ErrorKind, Mapping, Result, SourceConfig};

use crate::format::{Children, File};

/// Enough paths to suggest from, however large the file.
const MAX_LISTED: usize = 1000;

fn normalize(key: &str) -> String {
    let parts: Vec<_> = key.split('/').filter(|part| !part.is_empty()).collect();
    format!("/{}", parts.join("/"))
}

fn join(group: &str, name: &str) -> String {
    normalize(&format!("{group}/{name}"))
}

/// A group's children, without those that PyTables hides: indexes and undo logs.
fn visible_children(file: &File, path: &str) -> Result<Children> {
    let mut children = file.children(path)?;
    for names in [&mut children.groups, &mut children.datasets] {
        names.retain(|name| !name.starts_with("_i_") && !name.starts_with("_p_"));
    }
    Ok(children)
}

/// pandas spreads a frame over several nodes, so a store counts as one.
fn is_pandas_store(file: &File, path: &str) -> bool {
    file.group_metadata(path).is_ok_and(|metadata| metadata.contains_key("pandas_type"))
}

fn data_nodes(file: &File) -> Result<Vec<String>> {
    let (mut found, mut pending, mut visited) = (Vec::new(), vec!["/".to_owned()], HashSet::new());
    while let Some(path) = pending.pop().filter(|_| found.len() < MAX_LISTED) {
        let children = visible_children(file, &path)?;
        if !visited.insert(children.address) {
            continue;
        } else if is_pandas_store(file, &path) {
            found.push(path);
        } else {
            found.extend(children.datasets.iter().map(|name| join(&path, name)));
            pending.extend(children.groups.iter().rev().map(|name| join(&path, name)));
        }
    }
    Ok(found)
}

/// The path of the dataset that `key` names, or else of the file's only one.
pub(crate) fn find_dataset(file: &File, key: Option<&str>) -> Result<String> {
    let path = match key {
        Some(key) => normalize(key),
        None => match data_nodes(file)?.as_slice() {
            [] => return Err(Error::invalid_data("the file holds no table or array")),
            [only] => only.clone(),
            all => {
                return Err(Error::choice_needed(
                    "the file holds several nodes; set `key` to one of",
                    all.iter().map(String::as_str),
                ));
            }
        },
    };
    if file.is_dataset(&path).map_err(|error| error.at(format!("node {path}")))? {
        return Ok(path);
    }
    let Ok(children) = visible_children(file, &path) else {
        return Err(Error::unknown_name("key", &path, data_nodes(file)?));
    };
    let inner = children.datasets.iter().chain(&children.groups).map(|name| join(&path, name));
    let inner = Vec::from_iter(inner);
    let inner = inner.iter().map(String::as_str);
    if is_pandas_store(file, &path) {
        let request =
            format!("{path} is a pandas store, which cannot be read as a frame; its raw nodes can");
        return Err(Error::choice_needed(&request, inner).with_kind(ErrorKind::Unsupported));
    }
    Err(Error::choice_needed(
        &format!("{path} is a group, not a table or an array; it holds"),
        inner,
    ))
}

/// A group as a catalog of its children.
pub(crate) struct Group {
    config: SourceConfig,
    path: String,
    entries: Vec<Entry>,
    metadata: Mapping,
}

impl Group {
    pub(crate) fn list(file: &File, key: Option<&str>, config: SourceConfig) -> Result<Self> {
        let path = normalize(key.unwrap_or_default());
        let children = visible_children(file, &path)?;
        let groups = children.groups.into_iter().map(|name| (name, true));
        let datasets = children.datasets.into_iter().map(|name| (name, false));
        let entry = |(name, is_group): (String, bool)| {
            let path = join(&path, &name);
            // A node that cannot be read still lists, and fails when it is opened.
            let metadata =
                if is_group { file.group_metadata(&path) } else { file.dataset_metadata(&path) };
            let mut entry = Entry::new(name, "hdf5");
            entry.metadata = metadata.unwrap_or_default();
            entry.description = title(&entry.metadata).to_owned();
            entry.is_catalog = is_group;
            entry
        };
        let mut entries: Vec<_> = groups.chain(datasets).map(entry).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { metadata: file.group_metadata(&path)?, config, path, entries })
    }
}

fn title(metadata: &Mapping) -> &str {
    metadata.get("title").and_then(|title| title.as_str()).unwrap_or_default()
}

impl CatalogProvider for Group {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        Ok(self
            .config
            .clone()
            .arg("key", join(&self.path, &self.entries[index].name))
            .with_args(parameters))
    }

    fn description(&self) -> &str {
        title(&self.metadata)
    }

    fn metadata(&self) -> Mapping {
        self.metadata.clone()
    }
}
