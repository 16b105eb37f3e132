//! Values as text: for JSON, for CSV, and for people.

mod arrow;
mod cell;
mod csv;
mod grid;
mod json;
mod time;

pub(crate) use self::arrow::time_unit;
pub(crate) use self::cell::Cell;
pub(crate) use self::csv::CsvLines;
pub use self::grid::Grid;
pub use self::json::write_json;
pub(crate) use self::json::write_json_row;
