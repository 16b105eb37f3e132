//! `head --follow`: the first rows, and then whatever is appended.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use sourcebook::plugin::storage::Location;
use sourcebook::{Data, Error, ErrorKind, Index, Registry, Result, Selection, Slice, Source};
use sourcebook_export::{Grid, write_json_lines};

use super::head::{MAX_ROW_VALUES, row_count};
use crate::args::{SelectionArgs, Target};
use crate::opener::Opener;
use crate::output::{Failure, Outcome, Output, note};
use crate::table::{self, Column};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// A remote file always gets this pause, since each look at it is a download.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long errors are tolerated. A run that restarts replaces the file, and makes its nodes a
/// moment later.
const MAX_TIME_FAILING: Duration = Duration::from_secs(10);
const MAX_LAST_ROWS: usize = 4096;
const VALUES_AT_ONCE: usize = 1 << 16;

/// Opens the source as soon as its file and its entry exist.
pub(super) fn wait_for(target: &Target, opener: &Opener<'_>) -> Result<Source> {
    let is_remote = Location::parse(&target.path).is_ok_and(|location| location.is_remote());
    let pause = if is_remote { LONGEST_PAUSE } else { SHORTEST_PAUSE };
    let mut last_missing = Instant::now();
    let mut reported = None;
    loop {
        match target.config(opener).and_then(|config| opener.registry.open(&config)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnknownName) => {
                last_missing = Instant::now();
                // A mistyped name would be awaited for ever, so the cause is shown.
                if reported.replace(error.kind()) != Some(error.kind()) {
                    note(&format!("note: waiting: {error}"));
                }
            }
            // A file that was just created may still be empty.
            Err(error) if is_transient(&error) && last_missing.elapsed() < MAX_TIME_FAILING => {}
            opened => return opened,
        }
        std::thread::sleep(pause);
    }
}

pub(super) fn run(
    first: Source,
    registry: &Registry,
    count: Option<usize>,
    part: &SelectionArgs,
    output: &mut Output,
) -> Outcome {
    let first = sliced(first, part.slice.as_ref())?;
    let length = length(&first)?;
    let rows = part.row_range(&first)?;
    let count = row_count(count, part);
    let mut follower = Follower {
        selection: part.all_rows(),
        next: rows.start,
        first_row: rows.start,
        last_rows: VecDeque::new(),
        names: Vec::new(),
        widths: Vec::new(),
    };
    let last_row = last_row(&first, length)?;
    let present = rows.start..rows.end.min(length);
    let head = present.start..present.end.min(present.start.saturating_add(count));
    if head.is_empty() || part.condition.is_some() {
        let matches = follower.selection.clone().rows(present).limit(count);
        follower.print_block(&first.read_selection(&matches)?, output)?;
        output.finish()?;
    } else {
        follower.print(&first, head.clone(), output)?;
        if head.end < present.end {
            note(&format!("… {} rows left out; new ones follow", present.end - head.end));
        }
    }
    follower.advance_to(length.max(rows.start), last_row);

    let is_remote = first.files()?.iter().any(|file| file.location().is_remote());
    let shortest = if is_remote { LONGEST_PAUSE } else { SHORTEST_PAUSE };
    let config = first.config().clone();
    let mut pause = shortest;
    let mut last_success = Instant::now();
    // An open reader keeps the writer from compressing.
    drop(first);
    let has_end = part.rows.is_some_and(|(_, end)| end.is_some_and(|end| end >= 0));
    let end = if has_end { rows.end } else { usize::MAX };
    while follower.next < end {
        std::thread::sleep(pause);
        let started = Instant::now();
        let source = registry.open(&config).and_then(|source| sliced(source, part.slice.as_ref()));
        pause = (10 * started.elapsed()).clamp(shortest, LONGEST_PAUSE);
        match source
            .map_err(Failure::from)
            .and_then(|source| follower.catch_up(&source, end, output))
        {
            Ok(()) => last_success = Instant::now(),
            Err(Failure::Error(error))
                if is_transient(&error) && last_success.elapsed() < MAX_TIME_FAILING => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok(())
}

/// The slice must take every row, so that a row keeps its number while the source grows.
fn sliced(source: Source, slice: Option<&Slice>) -> Result<Source> {
    let Some(slice) = slice else { return Ok(source) };
    let axes = source.schema().shape().map_or(1, <[_]>::len);
    match slice.indices() {
        [Index::Ellipsis, later @ ..] if later.len() < axes => source.sliced(slice),
        [first, ..] if *first == Index::ALL => source.sliced(slice),
        _ => Err(Error::invalid_argument(
            "with --follow, --slice must take the whole first axis, as ':,5' does; --rows chooses rows",
        )),
    }
}

fn is_transient(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), Changed | NotFound | UnknownName | InvalidArgument | InvalidData | Io)
}

fn length(source: &Source) -> Result<usize> {
    let has_axes = source.schema().shape().is_none_or(|shape| !shape.is_empty());
    let length = source.schema().num_rows().filter(|_| has_axes);
    length.ok_or_else(|| {
        Error::invalid_argument("--follow needs a source that knows its number of rows")
    })
}

struct Follower {
    selection: Selection,
    next: usize,
    first_row: usize,
    /// The last row at each poll, with its number. If one changes, the run went back to a
    /// checkpoint.
    last_rows: VecDeque<(usize, Data)>,
    names: Vec<String>,
    widths: Vec<usize>,
}

fn read_row(source: &Source, row: usize) -> Result<Data> {
    source.read_selection(&Selection::all().rows(row..=row))
}

/// The last of the rows before `end`.
fn last_row(source: &Source, end: usize) -> Result<Option<(usize, Data)>> {
    end.checked_sub(1).map(|row| Ok((row, read_row(source, row)?))).transpose()
}

impl Follower {
    fn catch_up(&mut self, source: &Source, end: usize, output: &mut Output) -> Outcome {
        let length = length(source)?;
        let mut kept = self.last_rows.len();
        while let Some((row, seen)) = kept.checked_sub(1).map(|last| &self.last_rows[last])
            && (*row >= length || read_row(source, *row)? != *seen)
        {
            kept -= 1;
        }
        if kept < self.last_rows.len() {
            self.last_rows.truncate(kept);
            // The rows after the last unchanged one may have been rewritten, so they are printed
            // again.
            self.next =
                self.last_rows.back().map_or(self.first_row.min(length), |(row, _)| row + 1);
            note(&format!("note: rows were taken back; going on from row {}", self.next));
        }
        self.print(source, self.next..end.min(length), output)
    }

    fn advance_to(&mut self, end: usize, last_row: Option<(usize, Data)>) {
        self.next = end;
        self.last_rows.extend(
            last_row.filter(|(row, _)| self.last_rows.back().is_none_or(|(last, _)| last < row)),
        );
        self.last_rows.drain(..self.last_rows.len().saturating_sub(MAX_LAST_ROWS));
    }

    /// Reads before it prints, so that no row is printed twice or lost if the file changes meanwhile.
    fn print(&mut self, source: &Source, rows: Range<usize>, output: &mut Output) -> Outcome {
        let row_values: usize =
            source.schema().shape().unwrap_or_default().iter().skip(1).product();
        let step = (VALUES_AT_ONCE / row_values.max(1)).max(1);
        for start in rows.clone().step_by(step) {
            let end = rows.end.min(start + step);
            let data = source.read_selection(&self.selection.clone().rows(start..end))?;
            let last_row = last_row(source, end)?;
            self.print_block(&data, output)?;
            self.advance_to(end, last_row);
        }
        output.finish()
    }

    fn print_block(&mut self, data: &Data, output: &mut Output) -> Outcome {
        if output.wants_json {
            let mut lines = Vec::new();
            write_json_lines(data, &mut lines)?;
            return if lines.is_empty() {
                Ok(())
            } else {
                output.json_text(&String::from_utf8_lossy(&lines))
            };
        }
        let grid = Grid::new(data);
        let max_columns = if let Data::Array(_) = data { MAX_ROW_VALUES } else { usize::MAX };
        let names =
            Vec::from_iter((0..grid.num_columns().min(max_columns)).map(|index| grid.name(index)));
        let mut columns = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let mut column = Column::text(Some(name).filter(|_| names != self.names));
            for row in 0..grid.num_rows() {
                let (text, is_number) = grid.display(row, index)?;
                column.push(&text, is_number);
            }
            columns.push(column);
        }
        self.names = names;
        table::print_at_least(&columns, &mut self.widths, output)
    }
}
