use serde_json::Value;

use crate::Array;

/// The attributes of a variable or a group, in the file's order.
pub type Attributes = Vec<(String, Attribute)>;

/// An attribute's value, with the type that the file gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Attribute {
    /// Values of a stated element type. A single one has no axes.
    Typed(Array),
    /// Text, a list of texts, or a value whose format states no element type.
    Json {
        /// The value, in which a float that JSON cannot hold is the text `NaN`, `inf` or `-inf`.
        value: Value,
        /// The JSON pointers to such floats. The empty pointer stands for the whole value.
        non_finite: Vec<String>,
    },
}

impl Attribute {
    /// An attribute that holds text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Json { value: text.into().into(), non_finite: Vec::new() }
    }
}
