//! Reads a selection of a table that has no condition.

use std::ops::Range;

use arrow_schema::SchemaRef;

use super::pieces::{PIECE_BYTES, row_pieces, window_bytes};
use super::take::take_rows;
use super::uncounted::Uncounted;
use super::{Block, column_positions};
use crate::data::memory;
use crate::planner::Positions;
use crate::plugin::{DataSource, Partitioning, checked_rows, parallel};
use crate::slice::Window;
use crate::{Error, Index, Result, Schema, Selection, Table};

/// Pieces grow with the read up to this size, so that most of their columns lie in huge pages.
const MAX_PIECE_BYTES: usize = 16 << 20;
/// Enough pieces for each thread that they all end at about the same time.
const PIECES_PER_THREAD: usize = 16;

#[derive(Debug)]
pub(crate) struct TablePlan {
    pub(super) columns: Vec<usize>,
    pub(super) output: SchemaRef,
    /// The rows still to read, counted as `order` says.
    pub(super) rows: Range<usize>,
    order: Order,
    streamed: usize,
}

#[derive(Debug)]
enum Order {
    /// The rows are those of the whole.
    Consecutive,
    /// They are indices into these rows of the whole.
    Picked(Positions),
    /// Only reading tells where they lie. They count from the start of the partitions that are still to
    /// be read, and every `step`th is kept.
    Uncounted { partitions: Uncounted, step: usize },
}

impl TablePlan {
    pub(super) fn new(schema: &Schema, all: &SchemaRef, selection: &Selection) -> Result<Self> {
        let (columns, output) = match selection.column_names() {
            None => (Vec::from_iter(0..all.fields().len()), all.clone()),
            Some(wanted) => {
                let names = Vec::from_iter(all.fields().iter().map(|field| field.name().as_str()));
                let columns = column_positions(wanted, &names)?;
                let output = all.project(&columns)?.into();
                (columns, output)
            }
        };
        let span = match selection.partition {
            Some(index) => schema.span(index),
            None => schema.num_rows().map(|count| 0..count),
        };
        let (rows, order) = match span {
            Some(span) => counted_rows(span, selection)?,
            None => {
                let all = 0..schema.num_partitions();
                let partitions = Uncounted::new(selection.partition.map_or(all, |at| at..at + 1));
                let (rows, step) = uncounted_rows(selection)?;
                (rows, Order::Uncounted { partitions, step })
            }
        };
        Ok(Self { output, columns, rows, order, streamed: 0 })
    }

    /// Whether `rows` are simply those of the whole.
    pub(super) fn is_one_range(&self) -> bool {
        matches!(self.order, Order::Consecutive)
    }

    pub(super) fn schema(&self) -> Result<Schema> {
        let partitioning = match self.order {
            Order::Uncounted { .. } => Partitioning::uncounted(1),
            _ => Partitioning::parts([self.rows.len()]),
        };
        Schema::table(self.output.clone(), partitioning)
    }

    pub(super) fn read(mut self, plugin: &dyn DataSource) -> Result<Table> {
        let rows = self.rows.clone();
        let tables = match self.order {
            Order::Consecutive => {
                memory::require(plugin.estimate_bytes(rows.clone(), &self.columns))?;
                self.read_rows(plugin, rows)?
            }
            Order::Picked(ref picked) => {
                memory::require(self.row_bytes(plugin).saturating_mul(rows.len()) as u64)?;
                vec![self.read_picked(plugin, picked, rows)?]
            }
            Order::Uncounted { partitions, step: 1 } if rows == (0..usize::MAX) => {
                partitions.read_all(plugin, &self.columns)?
            }
            Order::Uncounted { .. } => {
                let windows = std::iter::from_fn(|| self.next_tables(plugin).transpose());
                windows.collect::<Result<Vec<_>>>()?.concat()
            }
        };
        Table::new(self.output, tables.into_iter().flat_map(Table::into_batches).collect())
    }

    pub(super) fn next_blocks(&mut self, plugin: &dyn DataSource) -> Result<Vec<Block>> {
        while let Some(tables) = self.next_tables(plugin)? {
            if !tables.is_empty() {
                return Ok(self.blocks(tables));
            }
        }
        Ok(Vec::new())
    }

    /// Reads the next window of rows, or gives `None` at the end.
    pub(super) fn next_tables(&mut self, plugin: &dyn DataSource) -> Result<Option<Vec<Table>>> {
        match &self.order {
            _ if self.rows.is_empty() => Ok(None),
            Order::Consecutive => {
                let window =
                    row_pieces(plugin, self.rows.clone(), window_bytes(), &self.columns).next();
                let window = window.unwrap_or_default();
                self.rows.start = window.end;
                self.read_rows(plugin, window).map(Some)
            }
            Order::Picked(picked) => {
                let count = (window_bytes() / self.row_bytes(plugin)).clamp(1, self.rows.len());
                let window = self.rows.start..self.rows.start + count;
                self.rows.start = window.end;
                Ok(Some(vec![self.read_picked(plugin, picked, window)?]))
            }
            Order::Uncounted { .. } => self.next_uncounted(plugin),
        }
    }

    /// Tables as the next blocks of the stream.
    pub(super) fn blocks(&mut self, tables: Vec<Table>) -> Vec<Block> {
        let block = |table: Table| {
            let origin = vec![self.streamed];
            self.streamed += table.num_rows();
            Block { origin, data: table.into() }
        };
        tables.into_iter().map(block).collect()
    }

    fn read_rows(&self, plugin: &dyn DataSource, rows: Range<usize>) -> Result<Vec<Table>> {
        let row_bytes = plugin.schema().position_bytes(None);
        let share = rows.len().saturating_mul(row_bytes) / parallel::threads() / PIECES_PER_THREAD;
        let bytes = if parallel::is_waiting() {
            PIECE_BYTES
        } else {
            share.clamp(PIECE_BYTES, MAX_PIECE_BYTES)
        };
        let read = |rows| checked_rows(plugin, rows, &self.columns, &self.output.fields);
        parallel::map(row_pieces(plugin, rows, bytes, &self.columns), read)
    }

    fn read_picked(
        &self,
        plugin: &dyn DataSource,
        picked: &Positions,
        indices: Range<usize>,
    ) -> Result<Table> {
        let rows = Vec::from_iter(indices.map(|index| picked.get(index)));
        take_rows(plugin, &rows, &self.columns, &self.output)
    }

    /// About the memory of an average row, which is at least one byte.
    fn row_bytes(&self, plugin: &dyn DataSource) -> usize {
        let count = plugin.schema().num_rows().unwrap_or(0);
        (plugin.estimate_bytes(0..count, &self.columns) / count.max(1) as u64).max(1) as usize
    }

    /// Reads one more piece for each thread, and keeps the selected rows.
    fn next_uncounted(&mut self, plugin: &dyn DataSource) -> Result<Option<Vec<Table>>> {
        let Order::Uncounted { partitions, step } = &mut self.order else { return Ok(None) };
        let results = partitions.read_next(plugin, &self.columns, parallel::threads())?;
        if results.is_empty() {
            return Ok(None);
        }
        let mut kept = Vec::new();
        let all = Vec::from_iter(0..self.columns.len());
        for result in results {
            // An error past the selected rows must not depend on the number of threads.
            if self.rows.is_empty() {
                break;
            }
            let table = result?;
            let mut selected = table.select(self.rows.clone(), &all)?;
            if *step > 1 {
                selected =
                    selected.take(&Vec::from_iter((0..selected.num_rows()).step_by(*step)))?;
            }
            let next = self.rows.start.saturating_add(selected.num_rows().saturating_mul(*step));
            let after = |row: usize| row.saturating_sub(table.num_rows());
            self.rows = after(next)..after(self.rows.end);
            kept.push(selected);
        }
        kept.retain(|table| table.num_rows() > 0);
        Ok(Some(kept))
    }
}

/// What a selection takes of the rows in `span`.
fn counted_rows(span: Range<usize>, selection: &Selection) -> Result<(Range<usize>, Order)> {
    let rows = selection.rows_within(span.len());
    let rows = span.start + rows.start..span.start + rows.end;
    let Some(slice) = &selection.slice else { return Ok((rows, Order::Consecutive)) };
    let taken = Window::of_rows(slice, rows.len())?;
    let picked = Positions::consecutive(rows).pick(&taken.request.axes[0]);
    let count = picked.len().min(selection.read_limit());
    Ok(match picked.as_range() {
        Some(range) => (range.start..range.start + count, Order::Consecutive),
        None => (0..count, Order::Picked(picked)),
    })
}

/// The range and the step that a selection takes of an unknown number of rows.
fn uncounted_rows(selection: &Selection) -> Result<(Range<usize>, usize)> {
    let rows = selection.rows_within(usize::MAX);
    let Some(slice) = &selection.slice else { return Ok((rows, 1)) };
    let counts_from_start = |index: &Index| match *index {
        Index::Range { start, stop, step } => {
            [start, stop, Some(step)].iter().flatten().all(|n| *n >= 0)
        }
        Index::Ellipsis | Index::NewAxis => true,
        _ => false,
    };
    if !slice.indices().iter().all(counts_from_start) {
        return Err(Error::invalid_argument(
            "only reading tells the length of this table, so its rows can only be selected as a range \
             that counts up from its start, such as 10:20 or ::5",
        ));
    }
    let taken = Window::of_rows(slice, rows.len().min(isize::MAX as usize))?;
    let positions = &taken.request.axes[0];
    let Some(last) = positions.len().min(selection.read_limit()).checked_sub(1) else {
        return Ok((0..0, 1));
    };
    let step = positions.get(last.min(1)) - positions.get(0);
    Ok((rows.start + positions.get(0)..rows.start + positions.get(last) + 1, step.max(1)))
}
