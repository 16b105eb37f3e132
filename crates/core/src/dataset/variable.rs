use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Attribute, Attributes, attributes_to_json};
use crate::plugin::DataSource;
use crate::{DType, Mapping, Result, Source, SourceConfig};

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

    /// Opens the values as a source. It has no configuration, so use
    /// [`Catalog::open`](crate::Catalog::open) for one that is to be sent to another process.
    ///
    /// # Errors
    ///
    /// Those of [`Registry::open`](crate::Registry::open).
    pub fn source(&self) -> Result<Source> {
        Ok(Source::configured(self.open()?, SourceConfig::default(), None))
    }

    /// The function behind [`open`](Self::open), which can be kept without the rest.
    pub fn opener(&self) -> OpenVariable {
        self.open.clone()
    }

    /// The attribute with this name.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, attribute)| attribute)
    }

    pub(super) fn to_json(&self) -> Value {
        let mut json = json!({
            "dims": self.dims,
            "shape": self.shape,
            "dtype": self.dtype.as_ref().map(DType::to_json),
            "stored_chunks": self.stored_chunks,
            "metadata": attributes_to_json(&self.attributes).0,
        });
        if let Some(cause) = &self.unreadable {
            json["unreadable"] = cause.as_str().into();
        }
        json
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Variable({}, {:?}, {:?})", self.name, self.dims, self.shape)
    }
}
