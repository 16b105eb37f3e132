//! The columns that every source of this crate has.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};

const FIXED_COLUMNS: [(&str, DataType); FIRST_FIELD] = [
    ("key", DataType::Utf8),
    ("class", DataType::Utf8),
    ("label", DataType::Int64),
    ("image", DataType::LargeBinary),
];
pub(crate) const KEY: usize = 0;
pub(crate) const CLASS: usize = 1;
pub(crate) const LABEL: usize = 2;
/// This column and all later ones hold the content of files.
pub(crate) const IMAGE: usize = 3;
pub(crate) const FIRST_FIELD: usize = 4;

/// An estimate of a row's bytes in memory, without the content of its files.
pub(crate) const ROW_BYTES: u64 = 64;
/// The label of a sample that has no class.
pub(crate) const NO_LABEL: i64 = -1;

/// The fixed columns, and then one for each of the shards' fields. A field that is named like a
/// fixed column gets a leading dot, as in `.label`.
pub(crate) fn schema(fields: &[String]) -> SchemaRef {
    let fixed = FIXED_COLUMNS.map(|(name, data_type)| Field::new(name, data_type, true));
    let fields = fields.iter().map(|field| {
        let dot = if FIXED_COLUMNS.iter().any(|(name, _)| name == field) { "." } else { "" };
        Field::new(format!("{dot}{field}"), DataType::LargeBinary, true)
    });
    Arc::new(Schema::new(Vec::from_iter(fixed.into_iter().chain(fields))))
}
