use std::ops::Range;

use arrow_schema::{Fields, SchemaRef};

use super::uncounted::Uncounted;
use super::{Block, PIECE_BYTES, pieces, window_bytes};
use crate::data::memory;
use crate::plugin::{DataSource, Partitioning, parallel};
use crate::{Error, Result, Schema, Selection, Table};

/// Pieces grow with the read up to this size, so that most of their columns lie in huge pages.
const MAX_PIECE_BYTES: usize = 16 << 20;
/// Enough pieces for each thread that they all end at about the same time.
const PIECES_PER_THREAD: usize = 16;

#[derive(Debug)]
pub(crate) struct TablePlan {
    pub(super) columns: Vec<usize>,
    pub(super) output: SchemaRef,
    /// The rows still to read: of the whole, or from the start of `uncounted` on.
    pub(super) rows: Range<usize>,
    /// The partitions still to read, if only reading them tells where their rows lie.
    pub(super) uncounted: Option<Uncounted>,
    streamed: usize,
}

impl TablePlan {
    pub(super) fn new(schema: &Schema, all: &SchemaRef, selection: &Selection) -> Result<Self> {
        let names: Vec<_> = all.fields().iter().map(|field| field.name().as_str()).collect();
        let columns =
            selection.column_positions(&names)?.unwrap_or_else(|| (0..names.len()).collect());
        let span = match selection.partition {
            Some(index) => schema.span(index),
            None => schema.num_rows().map(|count| 0..count),
        };
        let partitions =
            selection.partition.map_or(0..schema.num_partitions(), |index| index..index + 1);
        let uncounted = span.is_none().then(|| Uncounted::new(partitions));
        let span = span.unwrap_or(0..usize::MAX);
        let rows = selection.rows_within(span.len());
        let rows = span.start + rows.start..span.start + rows.end;
        Ok(Self { output: all.project(&columns)?.into(), columns, rows, uncounted, streamed: 0 })
    }

    pub(super) fn schema(&self) -> Result<Schema> {
        let partitioning = match self.uncounted {
            Some(_) => Partitioning::uncounted(1),
            None => Partitioning::parts([self.rows.len()]),
        };
        Schema::table(self.output.clone(), partitioning)
    }

    pub(super) fn read(mut self, plugin: &dyn DataSource) -> Result<Table> {
        let mut tables = Vec::new();
        if self.uncounted.is_none() {
            memory::require(plugin.estimate_bytes(self.rows.clone(), &self.columns))?;
            tables = self.read_rows(plugin, self.rows.clone())?;
        }
        if let Some(uncounted) = self.uncounted.take_if(|_| self.rows == (0..usize::MAX)) {
            tables = uncounted.read_all(plugin, &self.columns)?;
        }
        while let Some(more) = self.next_uncounted(plugin)? {
            tables.extend(more);
        }
        Table::new(self.output, tables.into_iter().flat_map(Table::into_batches).collect())
    }

    pub(super) fn next_blocks(&mut self, plugin: &dyn DataSource) -> Result<Vec<Block>> {
        let mut tables = Vec::new();
        if self.uncounted.is_none()
            && let Some(window) = pieces(plugin, self.rows.clone(), window_bytes()).next()
        {
            self.rows.start = window.end;
            tables = self.read_rows(plugin, window)?;
        }
        while tables.is_empty()
            && let Some(more) = self.next_uncounted(plugin)?
        {
            tables = more;
        }
        Ok(self.blocks(tables))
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
        parallel::map(pieces(plugin, rows, bytes), read)
    }

    /// Reads one more piece for each thread, and keeps the selected rows.
    pub(super) fn next_uncounted(&mut self, plugin: &dyn DataSource) -> Result<Option<Vec<Table>>> {
        let Some(uncounted) = self.uncounted.as_mut().filter(|_| !self.rows.is_empty()) else {
            return Ok(None);
        };
        let results = uncounted.read_next(plugin, &self.columns, parallel::threads())?;
        if results.is_empty() {
            return Ok(None);
        }
        let mut kept = Vec::new();
        let all = Vec::from_iter(0..self.columns.len());
        for result in results {
            // A fault past the selected rows must not depend on the number of threads.
            if self.rows.is_empty() {
                break;
            }
            let table = result?;
            kept.push(table.select(self.rows.clone(), &all)?);
            let after = |row: usize| row.saturating_sub(table.num_rows());
            self.rows = after(self.rows.start)..after(self.rows.end);
        }
        kept.retain(|table| table.num_rows() > 0);
        Ok(Some(kept))
    }
}

/// Reads rows, and fails unless the driver gives that many, with the `expected` columns.
pub(super) fn checked_rows<S: DataSource + ?Sized>(
    source: &S,
    rows: Range<usize>,
    columns: &[usize],
    expected: &Fields,
) -> Result<Table> {
    let table = source.read_rows(rows.clone(), columns)?;
    if table.num_rows() != rows.len() || table.schema().fields != *expected {
        let count = table.num_rows();
        let columns = table.schema();
        let cause = format!("for rows {rows:?} the driver gave {count} rows of [{columns}]");
        return Err(Error::internal(cause));
    }
    Ok(table)
}
