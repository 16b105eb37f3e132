//! Reads partitions whose lengths only reading tells.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::RecordBatch;

use crate::data::memory;
use crate::plugin::{DataSource, Piece, Scan, checked_partition, parallel};
use crate::{Result, Table};

/// How much a whole read may grow before it asks again whether there is memory left.
const MEMORY_STEP: u64 = 256 << 20;
/// How many pieces a whole read cuts ahead for each thread, so that the threads finish together.
const PIECES_AHEAD: usize = 4;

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
        let work = std::iter::from_fn(|| self.next_work(plugin, columns).transpose());
        let run = |work: Result<Work>| match work? {
            Work::Piece(piece) => piece(),
            Work::Partition(index) => {
                checked_partition(plugin, index)?.into_table()?.select(0..usize::MAX, columns)
            }
        };
        parallel::map(work.take(count), |work| Ok(run(work)))
    }

    /// Reads the partitions side by side, since cutting one, as in a compressed file, is sequential.
    pub(super) fn read_all(self, plugin: &dyn DataSource, columns: &[usize]) -> Result<Vec<Table>> {
        let held = AtomicU64::new(0);
        let count = parallel::threads() * PIECES_AHEAD;
        let read = |index| {
            let mut rest = Self::new(index..index + 1);
            let mut tables = Vec::new();
            loop {
                let results = rest.read_next(plugin, columns, count)?;
                if results.is_empty() {
                    return Ok(tables);
                }
                for result in results {
                    let table = result?;
                    let sizes = table.batches().iter().map(RecordBatch::get_array_memory_size);
                    let size = sizes.sum::<usize>() as u64;
                    if held.fetch_add(size, Relaxed) % MEMORY_STEP + size >= MEMORY_STEP {
                        memory::require(MEMORY_STEP)?;
                    }
                    tables.push(table);
                }
            }
        };
        Ok(parallel::map(self.partitions, read)?.into_iter().flatten().collect())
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

impl fmt::Debug for Uncounted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Uncounted").field("partitions", &self.partitions).finish_non_exhaustive()
    }
}
