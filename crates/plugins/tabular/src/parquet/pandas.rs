//! What pandas says of a frame in the footer, through pyarrow or fastparquet, and the hints from which the
//! Python package makes a frame again.

use arrow_schema::{DataType, Field, FieldRef};
use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::Mapping;
use sourcebook_core::plugin::PANDAS_HINTS_KEY;

use super::types::with_type;

pub(super) const FOOTER_KEY: &str = "pandas";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Frame {
    pub(super) index_columns: Vec<Level>,
    pub(super) columns: Vec<Column>,
}

/// A level of the index.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Level {
    /// The name of the column that holds it.
    Stored(String),
    Range(RangeIndex),
}

/// Evenly spaced integers, which only the footer holds.
#[derive(Clone, Deserialize)]
pub(super) struct RangeIndex {
    #[serde(default)]
    pub(super) name: Value,
    pub(super) start: i64,
    pub(super) stop: i64,
    pub(super) step: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Column {
    /// Its label in the frame.
    name: Value,
    field_name: Option<String>,
    numpy_type: Option<String>,
    metadata: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    timezone: Option<String>,
}

impl Frame {
    /// A column of times or durations that were in seconds, if there is one.
    pub(super) fn column_in_seconds(&self) -> Option<&str> {
        let is_in_seconds = |dtype: &str| dtype.contains("64[s]") || dtype.contains("64[s,");
        self.columns
            .iter()
            .find(|it| it.numpy_type.as_deref().is_some_and(is_in_seconds))?
            .stored_name()
    }

    /// Each stored level whose name in the file is not that in the frame, and the latter.
    pub(super) fn renamed_levels(&self) -> Vec<(String, Value)> {
        let renamed = |level: &Level| {
            let Level::Stored(stored) = level else { return None };
            let column = self.columns.iter().find(|it| it.stored_name() == Some(stored))?;
            (column.name != *stored).then(|| (stored.clone(), column.name.clone()))
        };
        self.index_columns.iter().filter_map(renamed).collect()
    }
}

impl RangeIndex {
    pub(super) fn has_len(&self, rows: u128) -> bool {
        let distance =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        let step = u128::from(self.step.unsigned_abs());
        step > 0 && (distance.max(0) as u128).div_ceil(step) == rows
    }

    /// The label of a row of the file. It lies between `start` and `stop`, whatever wraps on the way.
    pub(super) fn at(&self, row: usize) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(row as i64))
    }
}

impl Column {
    pub(super) fn stored_name(&self) -> Option<&str> {
        self.field_name.as_deref().or(self.name.as_str())
    }

    /// The field with what Parquet's own types leave out. `has_zones` says that Arrow's schema has told
    /// the time zones. It is the better witness, since pyarrow keeps pandas' metadata through a cast.
    pub(super) fn declare(&self, field: &FieldRef, has_zones: bool) -> FieldRef {
        let dtype = self.numpy_type.as_deref().unwrap_or_default();
        let zone = self.metadata.as_ref().and_then(|details| details.timezone.as_deref());
        match (field.data_type(), zone) {
            (DataType::Timestamp(unit, _), Some(zone)) if !has_zones => {
                // Python spells a fixed offset as `UTC+02:00`.
                let offset = zone.strip_prefix("UTC").filter(|offset| !offset.is_empty());
                with_type(field, DataType::Timestamp(*unit, Some(offset.unwrap_or(zone).into())))
            }
            // fastparquet stores a duration as a time of day.
            (DataType::Time64(unit), _) if dtype.starts_with("timedelta64") => {
                with_type(field, DataType::Duration(*unit))
            }
            (DataType::Int64, _) if dtype.starts_with("period[") => {
                with_hint(field, "dtype", dtype.into())
            }
            _ => field.clone(),
        }
    }
}

fn hints(field: &Field) -> Mapping {
    let json = field.metadata().get(PANDAS_HINTS_KEY);
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

pub(super) fn with_hint(field: &FieldRef, name: &str, value: Value) -> FieldRef {
    let mut all = hints(field);
    all.insert(name.to_owned(), value);
    with_hints(field, all)
}

/// The field as an ordinary column of its own name, if it was a level of the index.
pub(super) fn without_level(field: &FieldRef) -> FieldRef {
    let mut all = hints(field);
    if !all.contains_key("level") {
        return field.clone();
    }
    all.retain(|name, _| name != "level" && name != "label");
    with_hints(field, all)
}

fn with_hints(field: &FieldRef, all: Mapping) -> FieldRef {
    let mut field = field.as_ref().clone();
    field.metadata_mut().insert(PANDAS_HINTS_KEY, Value::from(all).to_string());
    field.into()
}

/// The type of a column of periods, such as `period[M]`, whose integers mean nothing without it.
pub(super) fn period_type(field: &Field) -> Option<String> {
    let hints = hints(field);
    hints.get("dtype")?.as_str().filter(|dtype| dtype.starts_with("period[")).map(str::to_owned)
}
