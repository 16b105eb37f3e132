//! Values as text: for JSON, for CSV, and for people.

mod arrow;
mod cell;
mod csv;
mod grid;
mod json;
mod time;

pub(crate) use self::cell::Cell;
pub(crate) use self::csv::CsvLines;
pub use self::grid::Grid;
pub(crate) use self::json::{write_cell, write_json_row};
pub use self::json::{write_json, write_json_lines};
