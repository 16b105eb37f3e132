//! The pieces of a file that a walk over its structures has found in use.

use std::ops::Range;

use sourcebook_core::Result;

use crate::disk::Disk;
use crate::errors::damaged;

pub(crate) struct Extents {
    pieces: Vec<Range<u64>>,
    /// How many more structures the walk may read.
    reads_left: usize,
}

impl Extents {
    pub(crate) fn new(max_reads: usize) -> Self {
        Self { pieces: Vec::new(), reads_left: max_reads }
    }

    pub(crate) fn may_read_more(&self) -> bool {
        self.reads_left > 0
    }

    /// Adds a structure that the walk has read.
    pub(crate) fn add_structure(&mut self, piece: Range<u64>) {
        self.reads_left = self.reads_left.saturating_sub(1);
        self.add(piece);
    }

    /// Adds values, which the walk does not read. Fails unless they lie within the file.
    pub(crate) fn add_values(&mut self, disk: &Disk, address: u64, len: usize) -> Result<()> {
        disk.require(address, len)?;
        self.add(address..address + len as u64);
        Ok(())
    }

    pub(crate) fn add(&mut self, piece: Range<u64>) {
        match self.pieces.last_mut() {
            _ if piece.is_empty() => {}
            Some(last) if last.end == piece.start => last.end = piece.end,
            _ => self.pieces.push(piece),
        }
    }

    /// The pieces in order. Fails if two overlap, since a write to one would then ruin the other.
    pub(crate) fn into_disjoint(mut self) -> Result<Vec<Range<u64>>> {
        self.pieces.sort_unstable_by_key(|piece| piece.start);
        match self.pieces.windows(2).find(|pair| pair[0].end > pair[1].start) {
            Some(pair) => {
                Err(damaged(&format!("two parts that both claim byte {}", pair[1].start)))
            }
            None => Ok(self.pieces),
        }
    }
}
