//! What the Python package needs to know of a column besides its Arrow type.

use serde::{Deserialize, Serialize};
use sourcebook_core::arrow_schema::{DataType, Field};

/// The key of the hints, as JSON, in the metadata of a field or a schema.
pub const HINTS_KEY: &str = sourcebook_core::plugin::PANDAS_HINTS_KEY;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hints {
    /// Which level of the index the column is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<usize>,
    /// Its label as a Python literal, where that is not its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// `period[…]`, `string`, `object`, or `literal` for objects that are written as Python literals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtype: Option<String>,
    /// The step of an index of times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freq: Option<String>,
    /// Arrow has its own flag for this.
    #[serde(skip)]
    pub is_ordered: bool,
}

impl Hints {
    pub fn of_dtype(dtype: &str) -> Self {
        Self { dtype: Some(dtype.to_owned()), ..Self::default() }
    }

    pub fn of_literals() -> Self {
        Self::of_dtype("literal")
    }

    pub fn of(field: &Field) -> Self {
        field
            .metadata()
            .get(HINTS_KEY)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    /// Whether two columns of one Arrow type also mean the same.
    pub fn agree(one: &Field, other: &Field) -> bool {
        let meaning = |field| Self::of(field).dtype.filter(|dtype| dtype != "string");
        meaning(one) == meaning(other)
    }

    pub fn attach(mut self, field: Field) -> Field {
        self.dtype = self.dtype.or(Self::of(&field).dtype);
        let is_ordered = self.is_ordered && matches!(field.data_type(), DataType::Dictionary(..));
        match serde_json::to_string(&self).ok().filter(|json| json != "{}") {
            Some(json) => field.with_metadata([(HINTS_KEY.to_owned(), json)]),
            None => field,
        }
        .with_dict_is_ordered(is_ordered)
    }
}

/// The hints of a whole frame: the names of the levels of its column labels, as a Python literal, and
/// the labels' type where the literals do not tell it.
pub fn of_frame(names: &str, dtype: Option<&str>) -> String {
    serde_json::json!({"names": names, "dtype": dtype}).to_string()
}
