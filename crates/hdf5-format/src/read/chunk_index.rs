//! Lists a dataset's chunks, whichever of the six indexes it has.
//!
//! Older files always use a version 1 B-tree. Newer ones choose by the dataset's maximum shape: no index
//! for a single chunk, an implicit one for unfiltered chunks that lie in a row, a fixed array if no axis
//! is unlimited, an extensible array if one is, and a version 2 B-tree if several are. The B-trees give
//! a chunk's coordinates and the others its number. Either becomes a number in today's grid of chunks.

use sourcebook_core::Result;

use super::btree1::Tree;
use super::chunk_search::Wanted;
use super::file::File;
use crate::btree_node::{ChunkKey, NodeForm};
use crate::cursor::{Cursor, damaged};
use crate::layout::{ChunkIndex, Chunking};

const WHAT: &str = "chunk index";

/// A chunk that has been written.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Chunk {
    /// Its place in the grid of chunks, counted in C order.
    pub number: usize,
    /// Where it starts in the file.
    pub offset: u64,
    /// Its stored size in bytes.
    pub size: usize,
    /// A set bit means that the filter at that position was not applied.
    pub skipped_filters: u32,
}

/// A chunk's address, stored size and skipped filters.
type Stored = (u64, usize, u32);

struct Listing<'a> {
    file: &'a File,
    chunking: &'a Chunking,
    chunks: Vec<Chunk>,
    /// The place in the grid of the chunk that is added next.
    place: Vec<usize>,
}

impl File {
    /// The chunks that have been written, in the order of their numbers.
    pub fn chunks(&self, chunking: &Chunking) -> Result<Vec<Chunk>> {
        self.list_chunks(chunking, &Wanted::All)
    }

    /// As [`File::chunks`], but it reads only those parts of the index that may hold one of `numbers`.
    pub fn chunks_around(&self, chunking: &Chunking, numbers: &[usize]) -> Result<Vec<Chunk>> {
        self.list_chunks(chunking, &Wanted::among(chunking, numbers))
    }

    fn list_chunks(&self, chunking: &Chunking, wanted: &Wanted) -> Result<Vec<Chunk>> {
        let Some(address) = chunking.address else { return Ok(Vec::new()) };
        let rank = chunking.shape.len();
        let mut listing =
            Listing { file: self, chunking, chunks: Vec::new(), place: vec![0; rank] };
        let bytes = chunking.bytes();
        match chunking.index {
            ChunkIndex::BTree1 => {
                let form = NodeForm::of_chunks(self.widths(), rank);
                let tree = Tree { form, fanout: self.shared.chunk_fanout };
                let origin = |key: &[u8]| ChunkKey::parse(key).offsets().take(rank).collect();
                let descends = |low: Option<&[u8]>, high: Option<&[u8]>| {
                    wanted.any_between(low.map(origin), high.map(origin))
                };
                let mut leaf = |key: &[u8], address| listing.add_key(key, address);
                tree.visit_some(self, address, &descends, &mut leaf)?;
            }
            ChunkIndex::Single(filtered) => {
                let (size, skipped) = filtered.unwrap_or((bytes, 0));
                listing.add((address, size, skipped))?;
            }
            ChunkIndex::Implicit => {
                let count =
                    (0..rank).fold(1usize, |n, axis| n.saturating_mul(chunking.most_chunks(axis)));
                self.object().require(count.saturating_mul(bytes) as u64)?;
                for number in (0..count).filter(|number| wanted.any_among(*number..number + 1)) {
                    listing.add_nth(
                        number,
                        (address.saturating_add((number * bytes) as u64), bytes, 0),
                    )?;
                }
            }
            ChunkIndex::FixedArray => {
                self.visit_fixed_array(address, wanted, &mut |n, entry| {
                    listing.add_entry(n, entry)
                })?
            }
            ChunkIndex::ExtensibleArray => {
                self.visit_extensible_array(address, wanted, &mut |n, entry| {
                    listing.add_entry(n, entry)
                })?
            }
            ChunkIndex::BTree2 => {
                // A record ends with its chunk's place in the grid.
                let origin = |record: &[u8]| {
                    let place = record[record.len().saturating_sub(8 * rank)..].as_chunks().0;
                    let place = place.iter().map(|bytes| u64::from_le_bytes(*bytes));
                    place
                        .zip(&chunking.shape)
                        .map(|(at, len)| at.saturating_mul(*len as u64))
                        .collect()
                };
                let descends = |low: Option<&[u8]>, high: Option<&[u8]>| {
                    wanted.any_between(low.map(origin), high.map(origin))
                };
                let mut visit = |record: &[u8]| listing.add_record(record);
                self.visit_some_records(address, WHAT, &descends, &mut visit)?;
            }
        }
        let mut chunks = listing.chunks;
        chunks.sort_unstable_by_key(|chunk| chunk.number);
        if chunks.windows(2).any(|pair| pair[0].number == pair[1].number) {
            return Err(damaged(WHAT));
        }
        Ok(chunks)
    }
}

impl Chunking {
    /// The size of one decoded chunk.
    pub fn bytes(&self) -> usize {
        self.shape.iter().fold(self.element_size, |bytes, len| bytes.saturating_mul(*len))
    }

    /// The number of chunks in today's grid, written or not.
    pub fn count(&self) -> usize {
        let counts = self.whole.iter().zip(&self.shape).map(|(whole, len)| whole.div_ceil(*len));
        counts.fold(1, usize::saturating_mul)
    }

    /// The axis along which an array counts its entries last: the unlimited one, or else the first.
    pub(super) fn slowest_axis(&self) -> usize {
        self.limits.iter().position(Option::is_none).unwrap_or(0)
    }

    pub(super) fn most_chunks(&self, axis: usize) -> usize {
        self.limits[axis].unwrap_or(usize::MAX).div_ceil(self.shape[axis])
    }
}

impl Listing<'_> {
    fn add(&mut self, (address, size, mut skipped_filters): Stored) -> Result<()> {
        let mut number = 0;
        for ((at, len), whole) in
            self.place.iter().zip(&self.chunking.shape).zip(&self.chunking.whole)
        {
            let count = whole.div_ceil(*len);
            // A dataset that has shrunk, or that is about to grow, has chunks outside its shape.
            if *at >= count {
                return Ok(());
            }
            if self.chunking.has_raw_edges && *at >= whole / len {
                skipped_filters = u32::MAX;
            }
            number = number * count + at;
        }
        let offset = self.file.offset(address);
        self.file.object().require(offset.saturating_add(size as u64))?;
        self.chunks.push(Chunk { number, offset, size, skipped_filters });
        Ok(())
    }

    /// Adds a chunk by its number in an array. An array counts in the largest grid that the dataset may
    /// have, with the unlimited axis as the slowest, so that growing renumbers nothing.
    fn add_nth(&mut self, mut number: usize, stored: Stored) -> Result<()> {
        let slowest = self.chunking.slowest_axis();
        for axis in (0..self.place.len()).rev().filter(|axis| *axis != slowest) {
            let count = self.chunking.most_chunks(axis).max(1);
            self.place[axis] = number % count;
            number /= count;
        }
        self.place[slowest] = number;
        self.add(stored)
    }

    fn add_key(&mut self, key: &[u8], address: u64) -> Result<()> {
        let key = ChunkKey::parse(key);
        for ((at, len), first) in self.place.iter_mut().zip(&self.chunking.shape).zip(key.offsets())
        {
            let first = usize::try_from(first).ok().filter(|first| first % len == 0);
            *at = first.ok_or_else(|| damaged(WHAT))? / len;
        }
        self.add((address, key.size, key.skipped_filters))
    }

    fn add_entry(&mut self, number: usize, entry: &[u8]) -> Result<()> {
        self.stored(&mut self.file.cursor(entry, WHAT), 0)?
            .map_or(Ok(()), |stored| self.add_nth(number, stored))
    }

    fn add_record(&mut self, record: &[u8]) -> Result<()> {
        let mut cursor = self.file.cursor(record, WHAT);
        let stored = self.stored(&mut cursor, 8 * self.place.len())?;
        for at in &mut self.place {
            *at = cursor.size(8)?;
        }
        stored.map_or(Ok(()), |stored| self.add(stored))
    }

    /// Parses an address, and for filtered chunks a size and a mask. `after` bytes follow those.
    fn stored(&self, cursor: &mut Cursor<'_>, after: usize) -> Result<Option<Stored>> {
        let address = cursor.optional_address()?;
        let (size, skipped) = match cursor.rest().len().checked_sub(after) {
            Some(0) => (self.chunking.bytes(), 0),
            Some(len @ 5..=12) => (cursor.size(len - 4)?, cursor.number(4)? as u32),
            _ => return Err(cursor.damaged()),
        };
        Ok(address.map(|address| (address, size, skipped)))
    }
}
