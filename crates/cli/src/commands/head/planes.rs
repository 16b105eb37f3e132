//! An array of three or more axes for a person at a terminal: a small table for each plane of its
//! last two axes, as NumPy prints it. Long axes are shown by their ends, and only those are read.

use std::ops::Range;

use sourcebook::plugin::{Shape, c_strides};
use sourcebook::{Index, Result, Selection, Slice, Source};
use sourcebook_export::Grid;

use crate::output::{Outcome, Output, note};
use crate::table::{self, Column};

/// The most planes for each row of an array of four or more axes.
const MAX_PLANES: usize = 4;
const MAX_LINES: usize = 8;
/// No column is narrower than one character and its gap.
const LEAST_COLUMN_WIDTH: usize = 3;

/// Which positions of an axis are shown: all, or else some at each end.
#[derive(Clone, Copy)]
struct Ends {
    len: usize,
    shown: usize,
}

impl Ends {
    fn new(len: usize, most: usize) -> Self {
        Self { len, shown: len.min(most) }
    }

    fn is_cut(self) -> bool {
        self.shown < self.len
    }

    /// The positions, with `None` for the gap between the ends.
    fn with_gap(self) -> impl Iterator<Item = Option<usize>> {
        let first = 0..self.shown.div_ceil(2);
        let last = self.len - self.shown / 2..self.len;
        first.map(Some).chain(self.is_cut().then_some(None)).chain(last.map(Some))
    }

    fn positions(self) -> impl Iterator<Item = usize> {
        self.with_gap().flatten()
    }

    fn index(self) -> Index {
        Index::List(self.positions().map(|position| position as i64).collect())
    }

    /// Where a position that is shown comes among those that are.
    fn rank(self, position: usize) -> usize {
        if position < self.shown.div_ceil(2) { position } else { position + self.shown - self.len }
    }
}

/// The text of one plane's values that were read, in C order, and whether each is a number.
type Cells = Vec<(String, bool)>;

pub(super) struct Planes {
    shape: Vec<usize>,
    rows: Range<usize>,
    /// The planes of one row, counted in C order over the axes between the first and the last two.
    planes: Ends,
    lines: Ends,
    columns: Ends,
    /// For each plane that is shown, its cells in each row.
    cells: Vec<Vec<Cells>>,
    terminal_width: usize,
}

impl Planes {
    /// Plans to show these rows, unless the array has fewer than three axes or no values.
    pub(super) fn new(shape: &[usize], rows: Range<usize>, terminal_width: usize) -> Option<Self> {
        let [_, between @ .., lines, columns] = shape else { return None };
        (!rows.is_empty() && !shape.contains(&0)).then(|| Self {
            shape: shape.to_vec(),
            rows,
            planes: Ends::new(between.iter().product(), MAX_PLANES),
            lines: Ends::new(*lines, MAX_LINES),
            columns: Ends::new(*columns, (terminal_width / LEAST_COLUMN_WIDTH).max(1)),
            cells: Vec::new(),
            terminal_width,
        })
    }

    /// Reads the ends of the planes from a selection that has the planned shape.
    pub(super) fn read(mut self, source: &Source, selection: &Selection) -> Result<Self> {
        for plane in self.planes.positions() {
            let mut slice = vec![Index::from(self.rows.start as i64..self.rows.end as i64)];
            slice.extend(self.indices_of(plane).map(|index| Index::At(index as i64)));
            slice.extend([self.lines.index(), self.columns.index()]);
            let data = source.read_selection(&selection.clone().slice(Slice::from(slice)))?;
            let grid = Grid::new(&data);
            let rows = (0..grid.num_rows()).map(|row| self.cells_of(&grid, row));
            self.cells.push(rows.collect::<Result<_>>()?);
        }
        Ok(self)
    }

    /// A grid has a column for each field of a record, and here a record is one cell.
    fn cells_of(&self, grid: &Grid<'_>, row: usize) -> Result<Cells> {
        let count = self.lines.shown * self.columns.shown;
        let fields = grid.num_columns() / count;
        let cell = |element: usize| {
            if fields == 1 {
                return grid.display(row, element);
            }
            let field = |field| Ok(grid.display(row, element * fields + field)?.0);
            let texts = (0..fields).map(field).collect::<Result<Vec<_>>>()?;
            Ok((format!("({})", texts.join(", ")), false))
        };
        (0..count).map(cell).collect()
    }

    /// A plane's indices on the axes between the first and the last two.
    fn indices_of(&self, plane: usize) -> impl Iterator<Item = usize> {
        let between = &self.shape[1..self.shape.len() - 2];
        c_strides(between, 1).into_iter().zip(between).map(move |(step, len)| plane / step % len)
    }

    pub(super) fn print(&self, output: &mut Output) -> Outcome {
        output.line(&format!("shape {}", Shape(&self.shape)))?;
        let mut is_cut = self.planes.is_cut() || self.lines.is_cut();
        for (number, row) in self.rows.clone().enumerate() {
            for plane in self.planes.with_gap() {
                output.line("")?;
                let Some(plane) = plane else {
                    output.line("…")?;
                    continue;
                };
                let indices = self.indices_of(plane).map(|index| format!("{index}, "));
                output.line(&format!("[{row}, {}:, :]", String::from_iter(indices)))?;
                let cells = &self.cells[self.planes.rank(plane)][number];
                let (columns, mut table) = self.widest_table(cells);
                is_cut |= columns.is_cut();
                table::fit(&mut table);
                table::print(&table, output)?;
            }
        }
        if is_cut {
            output.finish()?;
            note("… marks values that are left out; --slice chooses others, and --json shows all");
        }
        Ok(())
    }

    /// The table with the most columns that fit the terminal, and at least one.
    fn widest_table(&self, cells: &Cells) -> (Ends, Vec<Column>) {
        let mut columns = self.columns;
        loop {
            let table = self.table(cells, columns);
            if columns.shown == 1 || table::width(&table) <= self.terminal_width {
                return (columns, table);
            }
            columns.shown -= 1;
        }
    }

    fn table(&self, cells: &Cells, columns: Ends) -> Vec<Column> {
        let label =
            |position: Option<usize>| position.map_or("…".to_owned(), |at| at.to_string());
        let mut labels = Column::text([""]);
        self.lines.with_gap().for_each(|line| labels.push(&label(line), true));
        let values = columns.with_gap().map(|position| {
            let mut column = Column::text([label(position)]);
            for line in self.lines.with_gap() {
                let cell = line.zip(position).map(|(line, position)| {
                    &cells[self.lines.rank(line) * self.columns.shown + self.columns.rank(position)]
                });
                match cell {
                    Some((text, is_number)) => column.push(text, *is_number),
                    None => column.push("…", false),
                }
            }
            column
        });
        [labels].into_iter().chain(values).collect()
    }
}
