//! CSV as RFC 4180 has it, with lines that end in `\n`.

use sourcebook_core::Result;

use super::cell::Cell;
use super::grid::Grid;
use super::value::write_value;

pub(crate) struct CsvLines {
    guard: bool,
    pub(crate) text: String,
    pub(crate) guarded_cells: usize,
}

impl CsvLines {
    pub(crate) fn new(guard: bool) -> Self {
        Self { guard, text: String::new(), guarded_cells: 0 }
    }

    pub(crate) fn push_header(&mut self, grid: &Grid<'_>) {
        for column in 0..grid.num_columns() {
            self.push_cell(column, &Cell::Text(grid.name(column).into()));
        }
        self.text.push('\n');
    }

    pub(crate) fn push_row(&mut self, grid: &Grid<'_>, row: usize) -> Result<()> {
        let start = self.text.len();
        for column in 0..grid.num_columns() {
            self.push_cell(column, &grid.cell(row, column)?);
        }
        // Readers skip a blank line, which would lose the row.
        self.text.push_str(if self.text.len() == start { "\"\"\n" } else { "\n" });
        Ok(())
    }

    fn push_cell(&mut self, column: usize, cell: &Cell<'_>) {
        self.text.extend((column > 0).then_some(','));
        let start = self.text.len();
        write_value(cell, &mut self.text);
        if !matches!(cell, Cell::Text(_) | Cell::Bytes(_) | Cell::List(_) | Cell::Record(_)) {
            return;
        }
        if self.guard && is_formula(&self.text[start..]) {
            self.text.insert(start, '\'');
            self.guarded_cells += 1;
        }
        // Spreadsheets of some locales also split at a semicolon or a tab.
        let value = &self.text[start..];
        if value.trim().is_empty() || value.contains([',', '"', '\n', '\r', ';', '\t']) {
            let quoted = format!("\"{}\"", value.replace('"', "\"\""));
            self.text.replace_range(start.., &quoted);
        }
    }
}

/// A signed number starts like a formula, but a spreadsheet takes it for the number that it is.
fn is_formula(text: &str) -> bool {
    let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
    text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number())
}
