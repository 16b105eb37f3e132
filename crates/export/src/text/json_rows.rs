//! Whole arrays and tables as JSON, row by row.

use std::io::Write;

use sourcebook_core::{Data, Result};

use super::cell::Cell;
use super::grid::{Grid, row_bytes, row_shape};
use super::json::{write_cell, write_elements};

/// Writes a table as a list of objects, or an array as NumPy's `tolist()`, with a row on each line.
///
/// Floats are exact. NaN and NaT are `null`, and the infinities `"Infinity"` and `"-Infinity"`. A
/// complex number is `{"real", "imag"}`, a date is ISO 8601 text, and a duration is its count of
/// units. Bytes are text if they are UTF-8, and else `{"base64"}`.
///
/// # Errors
///
/// Those of `out`, and an error that names the column if a value has no form in JSON.
pub fn write_json(data: &Data, mut out: impl Write) -> Result<()> {
    let grid = Grid::new(data);
    let mut line = Vec::new();
    if matches!(data, Data::Array(array) if array.shape().is_empty()) {
        write_json_row(&grid, 0, false, &mut line)?;
        return Ok(out.write_all(&line)?);
    }
    out.write_all(b"[")?;
    for row in 0..grid.num_rows() {
        line.clear();
        line.extend(if row == 0 { "\n  " } else { ",\n  " }.as_bytes());
        write_json_row(&grid, row, matches!(data, Data::Table(_)), &mut line)?;
        out.write_all(&line)?;
    }
    Ok(out.write_all(if grid.num_rows() == 0 { b"]" } else { b"\n]" })?)
}

/// Writes each row as [`write_json`] does, on a line of its own and with no list around them.
///
/// # Errors
///
/// Those of [`write_json`].
pub fn write_json_lines(data: &Data, mut out: impl Write) -> Result<()> {
    let grid = Grid::new(data);
    let mut lines = Vec::new();
    for row in 0..grid.num_rows() {
        write_json_row(&grid, row, matches!(data, Data::Table(_)), &mut lines)?;
        lines.push(b'\n');
    }
    Ok(out.write_all(&lines)?)
}

/// Records are objects if `with_names`, and else lists.
pub(crate) fn write_json_row(
    grid: &Grid<'_>,
    row: usize,
    with_names: bool,
    out: &mut Vec<u8>,
) -> Result<()> {
    match grid.data {
        Data::Array(array) => {
            write_elements(array.dtype(), row_shape(array), row_bytes(array, row), with_names, out)
        }
        Data::Table(table) => {
            let fields = table.schema().fields().iter().enumerate();
            let cells =
                fields.map(|(column, field)| Ok((field.name().as_str(), grid.cell(row, column)?)));
            write_cell(&Cell::Record(cells.collect::<Result<_>>()?), with_names, out);
            Ok(())
        }
    }
}
