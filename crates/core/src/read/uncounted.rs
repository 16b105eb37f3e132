//! Reads partitions whose lengths only reading tells.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;

use crate::data::memory;
use crate::plugin::{DataSource, Piece, Scan, checked_partition, parallel};
use crate::{Result, Schema, Table};

/// How much a whole read may grow before it asks again whether there is memory left.
const MEMORY_STEP: u64 = 256 << 20;
/// How many pieces a whole read takes at a time for each thread, so that the threads seldom wait.
const PIECES_PER_THREAD: usize = 32;

/// The partitions that are still to be read.
pub(super) struct Uncounted {
    partitions: Range<usize>,
    /// The rest of the partition before those.
    scan: Option<Scan>,
}

enum Work {
    Piece(Piece),
    Partition(usize),
}

impl Uncounted {
    pub(super) fn new(partitions: Range<usize>) -> Self {
        Self { partitions, scan: None }
    }

    /// Reads up to `count` more pieces, each with its own outcome. Nothing means the end.
    pub(super) fn read_next(
        &mut self,
        plugin: &dyn DataSource,
        columns: &[usize],
        count: usize,
    ) -> Result<Vec<Result<Table>>> {
        let pieces = self.read_pieces(plugin, columns, count)?;
        Ok(pieces.into_iter().map(|(_, outcome)| outcome).collect())
    }

    /// As [`read_next`](Self::read_next), with the partition of each piece.
    fn read_pieces(
        &mut self,
        plugin: &dyn DataSource,
        columns: &[usize],
        count: usize,
    ) -> Result<Vec<(usize, Result<Table>)>> {
        let next = || {
            let work = self.next_work(plugin, columns).transpose()?;
            if work.is_err() {
                // The partitions that follow would most likely fail too, and each only after its retries.
                self.partitions.end = self.partitions.start;
            }
            Some((self.partitions.start - 1, work))
        };
        let mut rest = std::iter::from_fn(next).take(count).fuse();
        let run = |work: Result<Work>| match work? {
            Work::Piece(piece) => piece(),
            Work::Partition(index) => {
                checked_partition(plugin, index)?.into_table()?.select(0..usize::MAX, columns)
            }
        };
        // Only this thread notices signals, so it does all the cutting that waits for a network.
        let cut_here = if parallel::is_waiting() { count } else { 2 };
        let first = Vec::from_iter(rest.by_ref().take(cut_here));
        let turns = if first.len() < cut_here { first.len() } else { count };
        // Each thread cuts the piece that it decodes, while the others decode theirs.
        let queue = Mutex::new(first.into_iter().chain(rest).enumerate());
        let take_turn = |_| {
            let next = queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            Ok(next.map(|(order, (partition, work))| (order, (partition, run(work)))))
        };
        let mut done = Vec::from_iter(parallel::map(0..turns, take_turn)?.into_iter().flatten());
        done.sort_unstable_by_key(|(order, _)| *order);
        Ok(done.into_iter().map(|(_, piece)| piece).collect())
    }

    pub(super) fn read_all(self, plugin: &dyn DataSource, columns: &[usize]) -> Result<Vec<Table>> {
        Ok(self.read_by_partition(plugin, columns)?.into_iter().flatten().collect())
    }

    /// The tables of each partition. Files are read side by side, since cutting one is sequential. The
    /// partitions of one file are cut in order, since the end of one may tell where the next starts.
    pub(super) fn read_by_partition(
        self,
        plugin: &dyn DataSource,
        columns: &[usize],
    ) -> Result<Vec<Vec<Table>>> {
        let held = AtomicU64::new(0);
        let count = (parallel::threads() * PIECES_PER_THREAD).max(parallel::workers());
        let read = |partitions: Range<usize>| {
            let mut tables = vec![Vec::new(); partitions.len()];
            let mut rest = Self::new(partitions.clone());
            loop {
                let pieces = rest.read_pieces(plugin, columns, count)?;
                if pieces.is_empty() {
                    return Ok(tables);
                }
                for (partition, outcome) in pieces {
                    let table = outcome?;
                    let sizes = table.batches().iter().map(RecordBatch::get_array_memory_size);
                    let size = sizes.sum::<usize>() as u64;
                    if held.fetch_add(size, Relaxed) % MEMORY_STEP + size >= MEMORY_STEP {
                        memory::require(MEMORY_STEP)?;
                    }
                    tables[partition - partitions.start].push(table);
                }
            }
        };
        let files = split_by_file(plugin.schema(), self.partitions);
        Ok(parallel::map(files, read)?.into_iter().flatten().collect())
    }

    fn next_work(&mut self, plugin: &dyn DataSource, columns: &[usize]) -> Result<Option<Work>> {
        loop {
            if let Some(mut scan) = self.scan.take()
                && let Some(piece) = scan.next().transpose()?
            {
                self.scan = Some(scan);
                return Ok(Some(Work::Piece(piece)));
            }
            let Some(index) = self.partitions.next() else { return Ok(None) };
            self.scan = plugin.scan_partition(index, columns)?;
            if self.scan.is_none() {
                return Ok(Some(Work::Partition(index)));
            }
        }
    }
}

/// The runs of partitions that share a file. If the files are unknown, each partition is alone.
fn split_by_file(schema: &Schema, partitions: Range<usize>) -> Vec<Range<usize>> {
    let counts = if partitions.len() > 1 { schema.partitions_per_part() } else { Vec::new() };
    if counts.is_empty() {
        return partitions.map(|index| index..index + 1).collect();
    }
    let mut end = 0;
    let within_file = |count: usize| {
        let start = end;
        end += count;
        start.max(partitions.start)..end.min(partitions.end)
    };
    counts.into_iter().map(within_file).filter(|run| !run.is_empty()).collect()
}

impl fmt::Debug for Uncounted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Uncounted").field("partitions", &self.partitions).finish_non_exhaustive()
    }
}
