//! Writes chunks anew, and encodes them on all cores.

use sourcebook_codecs::Decoder;
use sourcebook_core::Result;
use sourcebook_core::plugin::parallel;

use super::{Chunks, Region, Target};
use crate::disk::Disk;
use crate::filters::Encoder;
use crate::structures::chunk_tree::{Chunk, ChunkTree};

/// One thread encodes this much at a time, and one write stores it.
const TASK_BYTES: usize = 512 << 10;
const TASK_CHUNKS: usize = 512;
/// How many tasks each thread gets before their results are written.
const TASKS_AT_ONCE: usize = 16;
const MAX_BYTES_AT_ONCE: usize = 128 << 20;
/// A smaller hole is not worth a write of its own.
const MIN_HOLE_BYTES: usize = 1024;

/// A chunk to write anew.
pub(super) struct Rewrite {
    pub(super) origin: Vec<usize>,
    /// The old chunk, if some of it stays.
    pub(super) base: Option<Chunk>,
    pub(super) opens: bool,
}

impl Chunks {
    pub(super) fn chunks_in_task(&self) -> usize {
        (TASK_BYTES / self.bytes).clamp(1, TASK_CHUNKS)
    }

    /// How many chunks are held in memory.
    pub(super) fn chunks_at_once(&self) -> usize {
        let for_all_threads = self.chunks_in_task() * TASKS_AT_ONCE * parallel::threads();
        for_all_threads.min(MAX_BYTES_AT_ONCE / self.bytes).max(1)
    }

    /// Encodes chunks, then stores them and adds them to the tree.
    pub(super) fn rewrite(
        &self,
        disk: &mut Disk,
        tree: &mut ChunkTree<'_>,
        target: Target<'_>,
        jobs: &[Rewrite],
    ) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        let runs = jobs.chunk_by(|one, next| one.opens == next.opens);
        let tasks = runs.flat_map(|run| run.chunks(self.chunks_in_task()));
        let encoded = parallel::map(tasks, |jobs| {
            Ok((jobs[0].opens, self.encode(disk, target.region, jobs)?))
        })?;
        for (opens, (bytes, mut chunks)) in encoded {
            if opens {
                let address = disk.allocate_scratch(bytes.len())?;
                disk.write(address, &bytes)?;
                chunks.iter_mut().for_each(|chunk| chunk.address += address);
            } else {
                store(disk, &bytes, &mut chunks)?;
            }
            tree.put(disk, &chunks)?;
            for chunk in chunks.iter().filter(|_| opens) {
                self.note_open(disk, tree.header, chunk, target.growing.is_none());
            }
        }
        Ok(())
    }

    /// The stored bytes of some chunks, and where each lies within them.
    fn encode(
        &self,
        disk: &Disk,
        region: &Region<'_>,
        jobs: &[Rewrite],
    ) -> Result<(Vec<u8>, Vec<Chunk>)> {
        let mut encoder = Encoder::default();
        let mut decoder = Decoder::default();
        let mut stored = Vec::new();
        let mut chunks = Vec::with_capacity(jobs.len());
        let (open_prefix, open_mask) = self.filters.open_form(self.bytes);
        for job in jobs {
            let overlap = self.overlap(&job.origin, region);
            let mut merged = Vec::new();
            let whole = self.as_one_run(&overlap, region).filter(|bytes| bytes.len() == self.bytes);
            if whole.is_none() {
                merged = self.read(disk, job.base.as_ref(), &mut decoder)?;
                self.copy(&overlap, region, &mut merged[overlap.in_chunk..]);
            }
            let elements = whole.unwrap_or(&merged);
            let start = stored.len();
            let skipped = if job.opens {
                stored.extend_from_slice(&open_prefix);
                stored.extend_from_slice(elements);
                open_mask
            } else {
                encoder.encode(&self.filters, elements, &mut stored)?
            };
            let origin = job.origin.clone();
            let size = stored.len() - start;
            chunks.push(Chunk { origin, address: start as u64, size, skipped });
        }
        Ok((stored, chunks))
    }
}

/// Writes chunks that follow each other in `bytes`, and gives them their addresses in the file. They
/// fill its holes first, since one hole seldom has room for all of them.
fn store(disk: &mut Disk, bytes: &[u8], mut chunks: &mut [Chunk]) -> Result<()> {
    let end = |chunk: &Chunk| chunk.address as usize + chunk.size;
    while let [first, ..] = &*chunks {
        let start = first.address as usize;
        let hole = disk.largest_hole();
        let fitting = chunks.partition_point(|chunk| end(chunk) - start <= hole);
        let count = if fitting > 0 && hole >= MIN_HOLE_BYTES { fitting } else { chunks.len() };
        let (these, rest) = chunks.split_at_mut(count);
        let address = disk.put(&bytes[start..end(&these[count - 1])])?;
        these.iter_mut().for_each(|chunk| chunk.address = chunk.address - start as u64 + address);
        chunks = rest;
    }
    Ok(())
}
