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

impl PathValue {
    /// The bytes that it takes in a column.
    pub(crate) fn width(&self) -> usize {
        match self {
            Self::Text(text) => size_of::<i32>() + text.as_ref().map_or(0, String::len),
            Self::Integer(_) | Self::Float(_) | Self::Microseconds(_) => size_of::<i64>(),
        }
    }
}
