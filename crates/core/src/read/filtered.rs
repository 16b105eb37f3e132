//! Reads the rows of a table that meet a condition.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::Block;
use super::pieces::{PIECE_BYTES, row_pieces, window_bytes};
use super::table::TablePlan;
use crate::data::memory;
use crate::plugin::{DataSource, Partitioning, Predicate, keep_matching, needed_columns, parallel};
use crate::{Error, Result, Schema, Table};

/// A whole read asks after this many pieces whether there is memory for as many again.
const PIECES_AT_A_TIME: usize = 256;
/// A stream looks through this many windows at a time while their matches fit in one, since the threads
/// wait for each other at the end of each step.
const SPARSE_WINDOWS: usize = 4;
/// Matches are joined into batches of about this size, since each batch costs its consumer a call.
const JOINED_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(crate) struct FilteredPlan {
    /// The rows to look through. Unless they are one known range, it also reads them.
    scan: TablePlan,
    predicate: Predicate,
    columns: Vec<usize>,
    output: SchemaRef,
    /// What is left of the rows that may match, once the plugin has been asked.
    candidates: Option<VecDeque<Range<usize>>>,
    limit: Option<usize>,
    /// A batch of no rows, which still has its dictionaries.
    empty: Option<RecordBatch>,
    /// How many windows a stream looks through next.
    windows: usize,
}

impl FilteredPlan {
    pub(super) fn new(
        mut scan: TablePlan,
        all: &SchemaRef,
        predicate: Predicate,
        limit: Option<usize>,
    ) -> Result<Self> {
        let columns = scan.columns.clone();
        let output = scan.output.clone();
        scan.columns = needed_columns(&columns, &predicate);
        scan.output = all.project(&scan.columns)?.into();
        Ok(Self {
            scan,
            predicate,
            columns,
            output,
            candidates: None,
            limit,
            empty: None,
            windows: 1,
        })
    }

    pub(super) fn schema(&self) -> Result<Schema> {
        Schema::table(self.output.clone(), Partitioning::uncounted(1))
    }

    pub(super) fn read(mut self, plugin: &dyn DataSource) -> Result<Table> {
        let mut batches = Vec::new();
        while let Some(more) = self.next_batches(plugin, PIECES_AT_A_TIME)? {
            memory::require(more.iter().map(least_bytes).sum::<usize>() as u64)?;
            batches.extend(more);
        }
        let empty = self.empty.filter(|_| batches.is_empty());
        Table::new(self.output, batches.into_iter().chain(empty).collect())
    }

    pub(super) fn next_blocks(&mut self, plugin: &dyn DataSource) -> Result<Vec<Block>> {
        let count = parallel::threads().max(window_bytes() / PIECE_BYTES);
        while let Some(batches) = self.next_batches(plugin, count * self.windows)? {
            let kept = batches.iter().map(least_bytes).sum::<usize>() / self.windows;
            let is_sparse = kept < window_bytes() / SPARSE_WINDOWS && !parallel::is_waiting();
            self.windows = if is_sparse { SPARSE_WINDOWS } else { 1 };
            if !batches.is_empty() {
                return Ok(self.scan.blocks(vec![Table::new(self.output.clone(), batches)?]));
            }
        }
        Ok(Vec::new())
    }

    /// The matches in up to `count` more pieces, or `None` at the end.
    fn next_batches(
        &mut self,
        plugin: &dyn DataSource,
        count: usize,
    ) -> Result<Option<Vec<RecordBatch>>> {
        let outcomes = match self.limit {
            Some(0) => None,
            _ if !self.scan.is_one_range() => self.next_scanned(plugin)?,
            Some(_) if !parallel::is_waiting() => self.next_counted(plugin, parallel::threads())?,
            Some(_) => self.next_counted(plugin, count.min(window_bytes() / PIECE_BYTES))?,
            None => self.next_counted(plugin, count)?,
        };
        let Some(outcomes) = outcomes else { return Ok(None) };
        let mut batches = Vec::new();
        for outcome in outcomes {
            // An error past the last wanted row must not depend on the number of threads.
            if self.limit == Some(0) {
                break;
            }
            for batch in outcome?.into_batches() {
                let kept = batch.num_rows().min(self.limit.unwrap_or(usize::MAX));
                self.limit = self.limit.map(|left| left - kept);
                match kept {
                    0 => self.empty = Some(batch.slice(0, 0)),
                    _ => batches.push(batch.slice(0, kept)),
                }
            }
        }
        self.joined(batches).map(Some)
    }

    fn next_counted(
        &mut self,
        plugin: &dyn DataSource,
        count: usize,
    ) -> Result<Option<Vec<Result<Table>>>> {
        let candidates = match &mut self.candidates {
            Some(known) => known,
            None if self.scan.rows.is_empty() => return Ok(None),
            None => self
                .candidates
                .insert(plugin.candidate_rows(self.scan.rows.clone(), &self.predicate)?.into()),
        };
        let mut work = Vec::new();
        while work.len() < count
            && let Some(rows) = candidates.pop_front()
        {
            let Some(piece) =
                row_pieces(plugin, rows.clone(), PIECE_BYTES, &self.scan.columns).next()
            else {
                continue;
            };
            candidates.push_front(piece.end..rows.end);
            work.push(piece);
        }
        let read = |rows: Range<usize>| {
            let table = plugin.read_matching(rows.clone(), &self.columns, &self.predicate)?;
            if table.num_rows() > rows.len() || table.schema().fields != self.output.fields {
                let count = table.num_rows();
                let columns = table.schema();
                return Err(Error::internal(format!(
                    "for rows {rows:?} the driver gave {count} matches of [{columns}]"
                )));
            }
            Ok(table)
        };
        let run = |rows| if self.limit.is_some() { Ok(read(rows)) } else { read(rows).map(Ok) };
        Ok(Some(parallel::map(work, run)?).filter(|outcomes| !outcomes.is_empty()))
    }

    fn next_scanned(&mut self, plugin: &dyn DataSource) -> Result<Option<Vec<Result<Table>>>> {
        let Some(tables) = self.scan.next_tables(plugin)? else { return Ok(None) };
        let keep =
            |table| Ok(keep_matching(&table, &self.scan.columns, &self.columns, &self.predicate));
        parallel::map(tables, keep).map(Some)
    }

    fn joined(&self, batches: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
        let mut groups = Vec::<Vec<RecordBatch>>::new();
        let mut room = 0;
        // Joining two dictionaries would reorder them.
        let has_dictionary =
            self.output.fields().iter().any(|field| field.dict_is_ordered().is_some());
        for batch in batches {
            let size = least_bytes(&batch);
            match groups.last_mut() {
                Some(group) if size <= room && !has_dictionary => {
                    group.push(batch);
                    room -= size;
                }
                _ => {
                    groups.push(vec![batch]);
                    room = JOINED_BYTES.saturating_sub(size);
                }
            }
        }
        groups.into_iter().map(|group| Table::new(self.output.clone(), group)?.to_batch()).collect()
    }
}

fn least_bytes(batch: &RecordBatch) -> usize {
    batch
        .columns()
        .iter()
        .map(|column| column.to_data().get_slice_memory_size().unwrap_or(usize::MAX >> 32))
        .sum()
}
