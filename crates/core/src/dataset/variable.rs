use std::fmt;
use std::sync::Arc;

use super::Attributes;
use crate::plugin::DataSource;
use crate::{DType, Mapping, Result};

/// Opens a variable's values as an array.
pub type OpenVariable = Arc<dyn Fn() -> Result<Box<dyn DataSource>> + Send + Sync>;

/// An array of a [`Dataset`](super::Dataset).
#[derive(Clone)]
#[non_exhaustive]
pub struct Variable {
    /// The name within its group.
    pub name: String,
    /// The name of each axis. An axis that the file does not name has an empty one.
    pub dims: Vec<String>,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The type of the stored values. It is `None` for text of variable length, whose width only reading
    /// tells, and for a variable that is [`unreadable`](Self::unreadable).
    pub dtype: Option<DType>,
    /// The attributes, as they are stored.
    pub attributes: Attributes,
    /// The shape of a chunk in the file.
    pub stored_chunks: Option<Vec<usize>>,
    /// What else the format says about how the values are stored, under the names of xarray's `encoding`.
    pub encoding: Mapping,
    /// Why the values cannot be read, if the metadata already tells. Opening them gives the same cause.
    pub unreadable: Option<String>,
    open: OpenVariable,
}

impl Variable {
    /// A variable that has no axes until they are set.
    pub fn new(name: impl Into<String>, open: OpenVariable) -> Self {
        Self {
            name: name.into(),
            dims: Vec::new(),
            shape: Vec::new(),
            dtype: None,
            attributes: Attributes::new(),
            stored_chunks: None,
            encoding: Mapping::new(),
            unreadable: None,
            open,
        }
    }

    /// Opens the values, without reading the file's metadata again.
    ///
    /// # Errors
    ///
    /// Those of [`Registry::open`](crate::Registry::open).
    pub fn open(&self) -> Result<Box<dyn DataSource>> {
        (self.open)()
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Variable({}, {:?}, {:?})", self.name, self.dims, self.shape)
    }
}
