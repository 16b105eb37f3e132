//! Opens and seals the chunks of a compressed node.
//!
//! When libhdf5 rewrites a chunk and it comes out at its old size, libhdf5 keeps the old mask of skipped
//! filters. That ruins an open chunk, which has skipped them all. It takes data that does not compress
//! and a coincidence in a large chunk, but not in a small one. So a small chunk is *at risk*, and is
//! compressed anew by each write if its old copies can be reused.

use sourcebook_codecs::Decoder;
use sourcebook_core::Result;
use sourcebook_core::plugin::parallel;

use super::Chunks;
use crate::disk::{Disk, OpenChunk};
use crate::filters::Encoder;
use crate::structures::chunk_tree::{Chunk, ChunkTree};
use crate::structures::header::Header;

const SMALL_CHUNK_BYTES: usize = 16 << 10;
/// With a reader there, sealing only adds to the file. So only this many full chunks wait for it.
const MAX_WAITING_CHUNKS: usize = 256;

impl Chunks {
    fn is_at_risk(&self) -> bool {
        self.bytes < SMALL_CHUNK_BYTES && self.filters.are_skipped_when_open()
    }

    /// Whether a write may change chunks in place.
    pub(crate) fn allows_open(&self, disk: &mut Disk, is_append: bool) -> bool {
        // With a reader there, each append would leave a copy of the chunk and of its tree behind.
        self.may_open && (!self.is_at_risk() || (is_append && !disk.is_alone()))
    }

    /// The address of a chunk's elements, if they are stored as they are.
    pub(super) fn elements_at(&self, disk: &Disk, chunk: &Chunk) -> Result<Option<u64>> {
        let all = self.filters.all_skipped();
        if chunk.skipped & all == all {
            return Ok((chunk.size == self.bytes).then_some(chunk.address));
        }
        let (prefix, mask) = self.filters.open_form(self.bytes);
        let is_open = chunk.skipped == mask
            && chunk.size == prefix.len() + self.bytes
            && disk.read(chunk.address, prefix.len())? == prefix;
        Ok(is_open.then_some(chunk.address + prefix.len() as u64))
    }

    /// A new chunk of zeros that can be changed in place, and the address of its elements.
    pub(super) fn start_open(&self, disk: &mut Disk, origin: Vec<usize>) -> Result<(Chunk, u64)> {
        let (prefix, skipped) = self.filters.open_form(self.bytes);
        let size = prefix.len() + self.bytes;
        let address = if self.filters.is_empty() {
            disk.allocate_zeros(size)?
        } else {
            let address = disk.allocate_scratch(size)?;
            disk.clear(address, size)?;
            disk.write(address, &prefix)?;
            address
        };
        Ok((Chunk { origin, address, size, skipped }, address + prefix.len() as u64))
    }

    /// Remembers to seal a chunk.
    pub(super) fn note_open(
        &self,
        disk: &mut Disk,
        header: &Header,
        chunk: &Chunk,
        is_of_fixed_array: bool,
    ) {
        if !self.filters.is_empty() {
            let open = OpenChunk {
                dataset: header.address,
                origin: chunk.origin.clone(),
                size: chunk.size,
                is_of_fixed_array,
                is_at_risk: self.is_at_risk(),
            };
            disk.open_chunks.insert(chunk.address, open);
        }
    }

    /// Seals a chunk that an append has filled. That only saves room if its space is reused, which
    /// would give a reader that knows it wrong values. So with a reader there, it stays as it is.
    pub(super) fn seal_full(
        &self,
        disk: &mut Disk,
        tree: &mut ChunkTree<'_>,
        old: Chunk,
    ) -> Result<()> {
        if disk.is_alone() {
            return self.seal(disk, tree.header, &[&old.origin]);
        }
        if !self.is_at_risk() || disk.open_chunks.len() > MAX_WAITING_CHUNKS {
            disk.open_chunks.remove(old.address);
        }
        Ok(())
    }

    /// Compresses the chunks at some origins on all cores, if they are open.
    pub(crate) fn seal(
        &self,
        disk: &mut Disk,
        header: &mut Header,
        origins: &[&[usize]],
    ) -> Result<()> {
        let mut tree = ChunkTree { header, chunk_shape: &self.shape };
        for origins in origins.chunks(self.chunks_at_once()) {
            let tasks = parallel::map(origins.chunks(self.chunks_in_task()), |origins| {
                self.compress(disk, &tree, origins)
            })?;
            // One at a time, so that each can take the place of those before it.
            for (mut chunk, stored) in tasks.into_iter().flatten() {
                chunk.address = disk.put(&stored)?;
                tree.put(disk, &[chunk])?;
            }
        }
        Ok(())
    }

    /// The open chunks among some, each with its compressed bytes and still at its old address.
    fn compress(
        &self,
        disk: &Disk,
        tree: &ChunkTree<'_>,
        origins: &[&[usize]],
    ) -> Result<Vec<(Chunk, Vec<u8>)>> {
        let mut encoder = Encoder::default();
        let mut decoder = Decoder::default();
        let mut compressed = Vec::new();
        for origin in origins {
            if let Some(old) = tree.find(disk, origin)?
                && self.elements_at(disk, &old)?.is_some()
            {
                let elements = self.read(disk, Some(&old), &mut decoder)?;
                let mut stored = Vec::new();
                let skipped = encoder.encode(&self.filters, &elements, &mut stored)?;
                compressed.push((Chunk { size: stored.len(), skipped, ..old }, stored));
            }
        }
        Ok(compressed)
    }
}
