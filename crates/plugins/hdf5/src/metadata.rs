//! A node's metadata: its attributes, without those that libraries keep for themselves.

use serde_json::Value as Json;
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Mapping, Schema};
use sourcebook_hdf5_format::{flat_columns, time_units};
use sourcebook_hdf5_read::attributes;
use sourcebook_hdf5_read::tree::{NETCDF_ATTRIBUTES, Node};
use sourcebook_hdf5_read::value::Value;

use crate::pandas;

/// The key that marks a dataset which has no shape and no elements, and so is no empty array.
pub(crate) const NULL_DATASPACE: &str = "null_dataspace";

/// PyTables' own bookkeeping, besides the `FIELD_n_*` attributes of tables.
const OF_PYTABLES: [&str; 9] = [
    "CLASS",
    "VERSION",
    "NROWS",
    "EXTDIM",
    "FLAVOR",
    "FILTERS",
    "PSEUDOATOM",
    "AUTO_INDEX",
    "PYTABLES_FORMAT_VERSION",
];

/// The references between variables and their dimensions, which netCDF hides too.
const DIMENSION_LINKS: [&str; 2] = ["DIMENSION_LIST", "REFERENCE_LIST"];

#[derive(Default)]
pub(crate) struct Metadata {
    pub(crate) values: Mapping,
    /// The JSON pointers of the floats that `values` can only hold as text.
    pub(crate) non_finite: Vec<String>,
    /// The attributes that cannot be read, each with the cause.
    unread: Vec<(String, String)>,
}

impl Metadata {
    /// Adds a fact of our own. If an attribute has its name, underscores are put after it.
    pub(crate) fn note(&mut self, name: &str, value: impl Into<Json>) {
        self.values.insert(self.unused(name), value.into());
    }

    /// Adds the metadata of other nodes as one fact, which maps their names to their attributes.
    pub(crate) fn note_nested(&mut self, name: &str, nodes: Vec<(String, Self)>) {
        let name = self.unused(name);
        let mut all = Mapping::new();
        for (node, metadata) in nodes.into_iter().filter(|(_, it)| !it.values.is_empty()) {
            let parent = format!("/{}/{}", escaped(&name), escaped(&node));
            self.non_finite.extend(metadata.non_finite.iter().map(|it| format!("{parent}{it}")));
            all.insert(node, metadata.values.into());
        }
        if !all.is_empty() {
            self.values.insert(name, all.into());
        }
    }

    pub(crate) fn remove(&mut self, names: &[String]) {
        for name in names {
            self.values.shift_remove(name);
            let key = escaped(name);
            self.non_finite.retain(|pointer| pointer.split('/').nth(1) != Some(&key));
        }
    }

    /// Gives a notice for each attribute that cannot be read. `place` names the file and the node.
    pub(crate) fn report_unread(&self, place: &str) {
        for (attribute, cause) in &self.unread {
            notice(format!("{place}: the attribute '{attribute}' is left out: {cause}"));
        }
    }

    fn unused(&self, name: &str) -> String {
        let mut name = name.to_owned();
        while self.values.contains_key(&name) {
            name.push('_');
        }
        name
    }

    pub(crate) fn attach(self, schema: Schema) -> Schema {
        schema.with_metadata(self.values).with_non_finite(self.non_finite)
    }

    fn insert(&mut self, name: &str, value: &Value) {
        let Some(json) = value.to_json() else { return };
        self.values.insert(name.to_owned(), json);
        self.find_non_finite("", &|| name.to_owned(), value);
    }

    /// `key` is only called if it is needed, since most values are finite numbers in long lists.
    fn find_non_finite(&mut self, parent: &str, key: &dyn Fn() -> String, value: &Value) {
        let pointer = || format!("{parent}/{}", escaped(&key()));
        match value {
            Value::Float(number) if !number.is_finite() => self.non_finite.push(pointer()),
            Value::List(items) | Value::Tuple(items) => {
                let pointer = pointer();
                for (index, item) in items.iter().enumerate() {
                    self.find_non_finite(&pointer, &|| index.to_string(), item);
                }
            }
            Value::Dict(pairs) => {
                let pointer = pointer();
                for (key, item) in pairs {
                    self.find_non_finite(&pointer, &|| key.to_name(), item);
                }
            }
            _ => {}
        }
    }

    /// The title, and the attributes that the user set.
    pub(crate) fn of(node: &Node) -> Self {
        Self::of_some(node, |_| true)
    }

    /// The metadata from those attributes whose names are wanted.
    pub(crate) fn of_some(node: &Node, is_wanted: impl Fn(&str) -> bool) -> Self {
        let is_of_pytables = node.pytables_class().is_some();
        let is_store = pandas::is_pandas_store(node);
        let is_hidden = |name: &str| {
            (is_of_pytables && (OF_PYTABLES.contains(&name) || describes_a_field(name)))
                || (is_store && pandas::is_bookkeeping(name))
                || (name == "CLASS" && node.is_dimension_scale())
                || NETCDF_ATTRIBUTES.contains(&name)
                || (DIMENSION_LINKS.contains(&name) && node.has_netcdf_attribute())
                || name == time_units::ATTRIBUTE
                || name == flat_columns::ATTRIBUTE
        };
        let mut metadata = Self::default();
        for attribute in node.attributes.iter() {
            let name = attribute.name.as_str();
            if !is_wanted(name) || is_hidden(name) {
                continue;
            }
            let value = attributes::try_value(&node.file, attribute, is_of_pytables);
            if let Err(error) = &value {
                metadata.unread.push((name.to_owned(), error.to_string()));
            }
            match value.ok().flatten() {
                Some(Value::Text(title)) if is_of_pytables && name == "TITLE" => {
                    let name = if node.has_attribute("title") { name } else { "title" };
                    metadata
                        .values
                        .extend((!title.is_empty()).then(|| (name.into(), title.into())));
                }
                Some(value) => metadata.insert(name, &value),
                None => {}
            }
        }
        if node.has_null_dataspace() {
            metadata.note(NULL_DATASPACE, true);
        }
        metadata
    }
}

/// A key as it stands in a JSON pointer.
fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// Whether a name is of the form `FIELD_3_NAME`.
fn describes_a_field(name: &str) -> bool {
    let numbered = name.strip_prefix("FIELD_").and_then(|rest| rest.split_once('_'));
    numbered.is_some_and(|(number, _)| number.parse::<usize>().is_ok())
}
