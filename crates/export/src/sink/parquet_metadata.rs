//! What a Parquet export keeps of a table's metadata.
//!
//! The metadata may come from a file with other columns and rows, and readers trust it over the data.

use arrow_schema::{Metadata, Schema};
use serde_json::Value;

/// Each of these lists the columns of the file that it was written to.
const SCHEMA_KEYS: [&str; 5] = [
    "avro.schema",
    "iceberg.schema",
    "org.apache.spark.sql.parquet.row.metadata",
    "pandas",
    "parquet.avro.schema",
];
const GEOPARQUET_KEY: &str = "geo";

/// The metadata that holds for any rows of these columns.
pub(super) fn still_true(table: &Schema) -> Metadata {
    let keep = |(key, value): (&String, &String)| {
        let value = match key.as_str() {
            key if SCHEMA_KEYS.contains(&key) => return None,
            GEOPARQUET_KEY => geometries_in(table, value)?,
            _ => value.clone(),
        };
        Some((key.clone(), value))
    };
    table.metadata().iter().filter_map(keep).collect()
}

/// GeoParquet's description of the geometries that the table has, or `None` if it has none of them.
fn geometries_in(table: &Schema, text: &str) -> Option<String> {
    let mut described: Value = serde_json::from_str(text).unwrap_or_default();
    let primary = described["primary_column"].as_str().unwrap_or_default().to_owned();
    let Some(columns) = described.get_mut("columns").and_then(Value::as_object_mut) else {
        return Some(text.to_owned());
    };
    let has_column = |name: &str| table.fields().find(name).is_some();
    columns.retain(|name, _| has_column(name));
    for column in columns.values_mut().filter_map(Value::as_object_mut) {
        column.retain(|key, value| match key.as_str() {
            // Of several files, these bounds are the first one's.
            "bbox" => false,
            "covering" => value["bbox"]["xmin"][0].as_str().is_some_and(has_column),
            _ => true,
        });
    }
    let first = columns.keys().next()?.clone();
    if !columns.contains_key(&primary) {
        described["primary_column"] = first.into();
    }
    Some(described.to_string())
}
