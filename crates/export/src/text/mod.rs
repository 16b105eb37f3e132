//! Values as text: for JSON, for CSV, and for people.

mod arrow;
mod cell;
mod csv;
mod grid;
mod json;
mod json_rows;
mod time;
mod value;

pub(crate) use self::csv::CsvLines;
pub use self::grid::Grid;
pub(crate) use self::json_rows::write_json_row;
pub use self::json_rows::{write_json, write_json_lines};
#[cfg(feature = "hdf5")]
pub(crate) use self::{cell::Cell, json::write_cell};
