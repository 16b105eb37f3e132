//! `head`: the first rows of a source.

mod planes;

use sourcebook::{Data, Error, ErrorKind, Index, Schema, Source};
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
/// About the most that is read of such a row, however large its elements are.
const MAX_SHOWN_BYTES: usize = 16 << 20;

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
    let selection = match start_of_large_rows(&schema, columns) {
        Some(start) => selection.slice(start),
        None => selection,
    };
    let has_wide_rows = schema.shape().is_some_and(|shape| shape.len() > 1);
    let max_columns = if has_wide_rows { MAX_ROW_VALUES } else { usize::MAX };
    print_rows(&source.read_selection(&selection)?, max_columns, columns, output)
}

/// If an array's rows are large, the smallest box of each that holds the values that are shown.
/// `columns` is the number of values in a row, of which a record has several.
fn start_of_large_rows(schema: &Schema, columns: usize) -> Option<Vec<Index>> {
    let (Some(dtype), Some([_, row @ ..])) = (schema.dtype(), schema.shape()) else { return None };
    let elements: usize = row.iter().product();
    if elements * dtype.size() <= LARGE_ROW_BYTES {
        return None;
    }
    let shown = MAX_ROW_VALUES.div_ceil((columns / elements).max(1));
    let mut wanted = shown.min(MAX_SHOWN_BYTES.div_ceil(dtype.size()));
    let mut indices = Vec::new();
    for len in row.iter().rev() {
        indices.push(Index::from(0..wanted as i64));
        wanted = wanted.div_ceil(*len);
    }
    indices.push(Index::ALL);
    indices.reverse();
    Some(indices)
}

/// Prints up to `max_columns` of the data, and says how many of the source's are left out.
fn print_rows(
    data: &Data,
    max_columns: usize,
    total_columns: usize,
    output: &mut Output,
) -> Outcome {
    let grid = Grid::new(data);
    let mut columns = Vec::new();
    for index in 0..grid.num_columns().min(max_columns) {
        let mut column = Column::text([grid.name(index)]);
        for row in 0..grid.num_rows() {
            let (text, is_number) = grid.display(row, index)?;
            column.push(&text, is_number);
        }
        columns.push(column);
    }
    table::fit(&mut columns);
    table::print(&columns, output)?;
    let hidden = total_columns.saturating_sub(columns.len());
    if hidden > 0 {
        output.finish()?;
        note(&format!("… and {hidden} more columns; --json shows them all"));
    }
    Ok(())
}
