//! The description of a labelled dataset: variables that share named dimensions.

mod attribute;
mod coordinate;
mod variable;

use std::collections::HashSet;

use serde_json::{Value, json};
use sourcebook_storage::Object;

pub use self::attribute::{Attribute, Attributes, attributes_to_json};
pub use self::coordinate::Coordinate;
pub use self::variable::{OpenVariable, Variable};
use crate::Mapping;

/// One group of a Zarr store or a netCDF file, or of several that are joined. It holds no values.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dataset {
    /// The dimensions, in the file's order.
    pub dimensions: Vec<Dimension>,
    /// The variables, including the coordinates, in the file's order.
    pub variables: Vec<Variable>,
    /// The group's own attributes.
    pub attributes: Attributes,
    /// The names of the groups directly below this one.
    pub groups: Vec<String>,
    /// The files that the description was read from. Of a Zarr store, these are its metadata documents.
    pub files: Vec<Object>,
}

impl Dataset {
    /// The variable with this name.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// The names of the variables that are coordinates. As in xarray, such a variable is named like a
    /// dimension, or is listed in the attribute `coordinates` of a variable or of the group.
    pub fn coordinates(&self) -> HashSet<&str> {
        let of_variables = self.variables.iter().flat_map(|variable| &variable.attributes);
        let lists = of_variables.chain(&self.attributes).filter(|(name, _)| name == "coordinates");
        let listed = lists.filter_map(|(_, list)| list.as_text()).flat_map(str::split_whitespace);
        let dims = self.variables.iter().flat_map(|variable| &variable.dims);
        let named: HashSet<_> = listed.chain(dims.map(String::as_str)).collect();
        let names = self.variables.iter().map(|variable| variable.name.as_str());
        names.filter(|name| named.contains(name)).collect()
    }

    /// The description as `sourcebook inspect --json` prints it.
    pub fn to_json(&self) -> Value {
        let coordinates = self.coordinates();
        let variables = |are_coordinates: bool| -> Mapping {
            let all = self.variables.iter();
            let chosen = all.filter(|it| coordinates.contains(it.name.as_str()) == are_coordinates);
            chosen.map(|variable| (variable.name.clone(), variable.to_json())).collect()
        };
        let lengths = self.dimensions.iter().map(|it| (it.name.clone(), it.len.into()));
        let unlimited = self.dimensions.iter().filter(|it| it.is_unlimited).map(|it| &it.name);
        json!({
            "container": "dataset",
            "dimensions": Mapping::from_iter(lengths),
            "unlimited": Vec::from_iter(unlimited),
            "coordinates": variables(true),
            "variables": variables(false),
            "groups": self.groups,
            "metadata": attributes_to_json(&self.attributes).0,
        })
    }
}

/// A named axis that variables share.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dimension {
    /// The name.
    pub name: String,
    /// The number of positions.
    pub len: usize,
    /// Whether the file lets it grow.
    pub is_unlimited: bool,
}

impl Dimension {
    /// A dimension of a fixed length.
    pub fn new(name: impl Into<String>, len: usize) -> Self {
        Self { name: name.into(), len, is_unlimited: false }
    }
}
