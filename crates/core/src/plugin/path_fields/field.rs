use serde::{Deserialize, Serialize};

/// A named value that is part of a file's path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathField {
    /// The name in the pattern.
    pub name: String,
    /// The value for one file.
    pub value: PathValue,
}

/// The value of a [`PathField`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PathValue {
    /// Text, or a missing value.
    Text(Option<String>),
    /// An integer, or a missing value.
    Integer(Option<i64>),
    /// A finite float.
    Float(f64),
    /// A time, counted from 1970.
    Microseconds(i64),
}
