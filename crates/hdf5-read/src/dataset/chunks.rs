//! Finds where a dataset's chunks lie. Opening it looks up none.
//!
//! A few chunks of a large index are searched for. Once such searches have cost about as much as listing
//! the whole index would, it is listed and kept.

use std::sync::Arc;

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::PerProcess;
use sourcebook_hdf5_format::{Chunk, Chunking, File};

/// The cost of a search, in entries of a listing: for each chunk, and for the way down from the root.
const COST_PER_CHUNK: usize = 16;
const COST_PER_SEARCH: usize = 1024;

#[derive(Default)]
pub(super) struct ChunkLookup(PerProcess<State>);

#[derive(Default)]
struct State {
    listed: Option<Arc<Vec<Chunk>>>,
    search_cost: usize,
}

impl ChunkLookup {
    /// All chunks that have been written, in the order of their numbers.
    pub(super) fn all(&self, file: &File, chunking: &Chunking) -> Result<Arc<Vec<Chunk>>> {
        let mut state = self.0.lock();
        match &state.listed {
            Some(chunks) => Ok(chunks.clone()),
            None => Ok(state.listed.insert(Arc::new(file.chunks(chunking)?)).clone()),
        }
    }

    /// The chunk with each number, if it has been written.
    pub(super) fn find_all(
        &self,
        file: &File,
        chunking: &Chunking,
        numbers: &[usize],
    ) -> Result<Vec<Option<Chunk>>> {
        // The index of a growing file moves on, so all reads must share one listing of it.
        let chunks = if !file.object().is_growing() && self.should_search(chunking, numbers.len()) {
            Arc::new(file.chunks_around(chunking, numbers)?)
        } else {
            self.all(file, chunking)?
        };
        Ok(numbers.iter().map(|number| find(&chunks, *number).copied()).collect())
    }

    fn should_search(&self, chunking: &Chunking, count: usize) -> bool {
        let mut state = self.0.lock();
        let cost = count.saturating_mul(COST_PER_CHUNK).saturating_add(COST_PER_SEARCH);
        state.search_cost = state.search_cost.saturating_add(cost);
        state.listed.is_none() && state.search_cost < chunking.count()
    }
}

pub(super) fn find(chunks: &[Chunk], number: usize) -> Option<&Chunk> {
    // With no chunk missing, each lies at its own number.
    let search =
        || chunks.binary_search_by_key(&number, |chunk| chunk.number).ok().map(|at| &chunks[at]);
    chunks.get(number).filter(|chunk| chunk.number == number).or_else(search)
}
