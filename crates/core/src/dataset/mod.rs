//! The description of a labelled dataset: variables that share named dimensions.

mod attribute;
mod variable;

pub use self::attribute::{Attribute, Attributes};
pub use self::variable::{OpenVariable, Variable};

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
