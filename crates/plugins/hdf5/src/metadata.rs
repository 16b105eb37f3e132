//! A node's metadata: its attributes, without those that libraries keep for themselves.

use sourcebook_core::Mapping;
use sourcebook_hdf5_format::{Attribute, time_units};

use crate::tree::Node;
use crate::{attributes, pandas};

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
const OF_NETCDF: [&str; 4] =
    ["_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties", "_nc3_strict"];

impl Node {
    /// The title, and the attributes that the user set.
    pub(crate) fn metadata(&self) -> Mapping {
        let has_class = self.has_attribute("CLASS");
        let is_store = self.is_pandas_store();
        let entry = |attribute: &Attribute| {
            let name = attribute.name.as_str();
            let is_hidden =
                has_class && (OF_PYTABLES.contains(&name) || name.starts_with("FIELD_"));
            if is_hidden
                || OF_NETCDF.contains(&name)
                || name == time_units::ATTRIBUTE
                || (is_store && pandas::is_bookkeeping(name))
            {
                return None;
            }
            match (name, attributes::value(&self.file, attribute)?.to_json()?) {
                ("TITLE", title) if title.is_string() => {
                    (title != "").then(|| ("title".to_owned(), title))
                }
                (_, value) => Some((name.to_owned(), value)),
            }
        };
        self.attributes.iter().filter_map(entry).collect()
    }
}
