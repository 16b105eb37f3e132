//! Aligned tables for people.

use std::io::IsTerminal;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::output::{Outcome, Output, escape};

const GAP: &str = "  ";
/// At a terminal, a cell is cut at this width, unless it is in the last column.
const MAX_CELL_WIDTH: usize = 48;

pub(crate) struct Column {
    cells: Vec<String>,
    is_numeric: bool,
}

impl Column {
    pub(crate) fn text<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Self {
        Self {
            cells: cells.into_iter().map(|cell| escape(cell.as_ref())).collect(),
            is_numeric: false,
        }
    }

    pub(crate) fn titled<S: AsRef<str>>(title: &str, cells: impl IntoIterator<Item = S>) -> Self {
        let mut column = Self::text(cells);
        column.cells.insert(0, escape(title));
        column
    }

    /// A column with a number in it is aligned to the right.
    pub(crate) fn push(&mut self, cell: &str, is_number: bool) {
        self.cells.push(escape(cell));
        self.is_numeric |= is_number;
    }

    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
    }
}

/// The width of the terminal that stdout is, if it is one.
pub(crate) fn terminal_width() -> Option<usize> {
    let stdout = std::io::stdout();
    stdout
        .is_terminal()
        .then(|| terminal_size::terminal_size_of(&stdout).map_or(80, |(width, _)| width.0.into()))
}

/// The width that the columns take when they are printed in full.
pub(crate) fn width(columns: &[Column]) -> usize {
    columns.iter().map(|column| column.width() + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
}

/// Prints every column in full.
pub(crate) fn print(columns: &[Column], output: &mut Output) -> Outcome {
    print_at_least(columns, &mut Vec::new(), output)
}

/// As [`print`], in columns that are at least as wide as those printed before.
pub(crate) fn print_at_least(
    columns: &[Column],
    widths: &mut Vec<usize>,
    output: &mut Output,
) -> Outcome {
    widths.resize(columns.len(), 0);
    widths.iter_mut().zip(columns).for_each(|(width, column)| *width = column.width().max(*width));
    for row in 0..columns.first().map_or(0, |column| column.cells.len()) {
        let padded = columns.iter().zip(&*widths).map(|(column, width)| {
            let cell = &column.cells[row];
            let padding = " ".repeat(width - column.cells[row].width());
            if column.is_numeric { padding + cell } else { format!("{cell}{padding}") }
        });
        output.line(&Vec::from_iter(padded).join(GAP))?;
    }
    Ok(())
}

/// Cuts long cells and drops the columns that do not fit the terminal. Anything else gets it all.
pub(crate) fn fit(columns: &mut Vec<Column>) {
    let Some(mut room) = terminal_width() else { return };
    let last = columns.len().saturating_sub(1);
    for index in 0..columns.len() {
        let column = &mut columns[index];
        // A number that is cut would read as another.
        if !column.is_numeric {
            let limit = if index == last { room.max(MAX_CELL_WIDTH / 4) } else { MAX_CELL_WIDTH };
            column.cells.iter_mut().for_each(|cell| shorten(cell, limit));
        }
        if index > 0 && column.width() > room {
            return columns.truncate(index);
        }
        room = room.saturating_sub(column.width() + GAP.len());
    }
}

fn shorten(cell: &mut String, limit: usize) {
    if cell.width() > limit {
        let mut used = 0;
        let fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used < limit
        };
        *cell = cell.chars().take_while(fits).chain(['…']).collect();
    }
}
