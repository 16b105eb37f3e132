//! `head`: the first rows of a source.

mod planes;

use sourcebook::{Data, Error, ErrorKind, Result, Schema, Source};
use sourcebook_export::{Grid, write_json};

use self::planes::Planes;
use crate::args::SelectionArgs;
use crate::output::{Outcome, Output, note};
use crate::table::{self, Column};

const DEFAULT_ROWS: usize = 10;
/// All text is built before any is printed, so that an error leaves none behind.
const MAX_VALUES: usize = 1 << 24;
/// People are shown no more of an array's row than this many values.
pub(super) const MAX_ROW_VALUES: usize = 256;
/// Rows larger than this are not read whole just to show their first values.
const LARGE_ROW_BYTES: usize = 1 << 20;

/// How many rows to print: as many as `-n` says, or all of `--rows`, or else a few.
pub(super) fn row_count(asked: Option<usize>, part: &SelectionArgs) -> usize {
    asked.unwrap_or(if part.rows.is_some() { usize::MAX } else { DEFAULT_ROWS })
}

pub(super) fn run(
    source: &Source,
    count: usize,
    part: &SelectionArgs,
    output: &mut Output,
) -> Outcome {
    let all = part.all_rows();
    let rows = part.row_range(source)?;
    let schema = source.schema_of(&all)?;
    let end =
        rows.end.min(rows.start.saturating_add(count)).min(schema.num_rows().unwrap_or(usize::MAX));
    let rows = rows.start..end;
    let has_no_axes = schema.shape().is_some_and(<[_]>::is_empty);
    let selection = match part.condition {
        Some(_) => part.selection(source)?.limit(count),
        None if has_no_axes => part.selection(source)?,
        None => all.clone().rows(rows.clone()),
    };

    let columns = Grid::new(&schema.empty_data()?).num_columns();
    let shown = if output.wants_json { columns } else { columns.min(MAX_ROW_VALUES) };
    if schema.num_rows().is_some() && rows.len().saturating_mul(shown.max(1)) > MAX_VALUES {
        let cause = format!(
            "{} rows of {columns} values are too large to print from memory (the limit is {MAX_VALUES} values); \
             use export, or take fewer rows or one partition at a time",
            rows.len()
        );
        return Err(Error::new(ErrorKind::TooLarge, cause).into());
    }
    if output.wants_json {
        let mut text = Vec::new();
        write_json(&source.read_selection(&selection)?, &mut text)?;
        return output.json_text(&String::from_utf8_lossy(&text));
    }
    let at_terminal = schema.shape().zip(table::terminal_width());
    if let Some(planes) =
        at_terminal.and_then(|(shape, width)| Planes::new(shape, rows.clone(), width))
    {
        return planes.read(source, &all)?.print(output);
    }
    let mut preview = Preview::new(&schema);
    if has_large_rows(&schema) && !rows.is_empty() {
        preview.total_columns = columns;
        for row in rows {
            let first_block = source.stream(&all.clone().rows(row..=row))?.next().transpose()?;
            first_block.iter().try_for_each(|block| preview.push(&block.data))?;
        }
    } else {
        preview.push(&source.read_selection(&selection)?)?;
    }
    preview.print(output)
}

fn has_large_rows(schema: &Schema) -> bool {
    let (Some(dtype), Some([_, row @ ..])) = (schema.dtype(), schema.shape()) else { return false };
    row.iter().product::<usize>() * dtype.size() > LARGE_ROW_BYTES
}

struct Preview {
    columns: Vec<Column>,
    max_columns: usize,
    total_columns: usize,
}

impl Preview {
    fn new(schema: &Schema) -> Self {
        let has_wide_rows = schema.shape().is_some_and(|shape| shape.len() > 1);
        let max_columns = if has_wide_rows { MAX_ROW_VALUES } else { usize::MAX };
        Self { columns: Vec::new(), max_columns, total_columns: 0 }
    }

    fn push(&mut self, data: &Data) -> Result<()> {
        let grid = Grid::new(data);
        self.total_columns = self.total_columns.max(grid.num_columns());
        self.max_columns = self.max_columns.min(grid.num_columns());
        let new =
            (self.columns.len()..self.max_columns).map(|index| Column::text([grid.name(index)]));
        self.columns.extend(new);
        self.columns.truncate(self.max_columns);
        for (index, column) in self.columns.iter_mut().enumerate() {
            for row in 0..grid.num_rows() {
                let (text, is_number) = grid.display(row, index)?;
                column.push(&text, is_number);
            }
        }
        Ok(())
    }

    fn print(mut self, output: &mut Output) -> Outcome {
        table::fit(&mut self.columns);
        table::print(&self.columns, output)?;
        let hidden = self.total_columns - self.columns.len();
        if hidden > 0 {
            output.finish()?;
            note(&format!("… and {hidden} more columns; --json shows them all"));
        }
        Ok(())
    }
}
