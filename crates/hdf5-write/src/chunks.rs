//! Writes a box of elements into the chunks that it touches.
//!
//! A chunk that is stored as it is takes new elements in place. Any other is written anew, and then
//! takes the old one's place in the tree. So a growing dataset's last chunk stays unfiltered until it
//! is full.

use sourcebook_codecs::Decoder;
use sourcebook_core::plugin::{c_strides, copy_strided, parallel};
use sourcebook_core::{Interrupt, Result};
use sourcebook_hdf5_format::chunk_origins;

use crate::disk::Disk;
use crate::filters::{Encoder, Filters};
use crate::structures::chunk_tree::{Chunk, ChunkTree};
use crate::structures::header::Header;
use crate::values::zeros;

/// One thread encodes this much at a time, and one write stores it.
const TASK_BYTES: usize = 512 << 10;
const TASK_CHUNKS: usize = 512;
/// How many tasks each thread gets before their results are written.
const TASKS_AT_ONCE: usize = 16;
const MAX_BYTES_AT_ONCE: usize = 128 << 20;

pub(crate) struct Chunks {
    pub(crate) shape: Vec<usize>,
    pub(crate) element_size: usize,
    /// Of one chunk, unfiltered.
    pub(crate) bytes: usize,
    pub(crate) filters: Filters,
    /// An element that was never written; `None` means zeros.
    pub(crate) fill: Option<Vec<u8>>,
}

/// Stored elements, and where they go.
pub(crate) struct Region<'a> {
    pub(crate) origin: Vec<usize>,
    pub(crate) shape: Vec<usize>,
    pub(crate) bytes: &'a [u8],
}

/// What a region and a chunk have in common.
struct Overlap {
    shape: Vec<usize>,
    /// Where it starts in the bytes of each.
    in_region: usize,
    in_chunk: usize,
}

/// A chunk to write anew.
struct Rewrite {
    origin: Vec<usize>,
    /// The old chunk, if some of it stays.
    base: Option<Chunk>,
    is_filtered: bool,
}

impl Chunks {
    /// Writes a region of a dataset of shape `whole`, or one that extends it along an axis. Gives the
    /// last chunk if that is stored as it is.
    pub(crate) fn write(
        &self,
        disk: &mut Disk,
        header: &mut Header,
        whole: &[usize],
        region: &Region<'_>,
        growing: Option<usize>,
    ) -> Result<Option<Chunk>> {
        if region.bytes.is_empty() {
            return Ok(None);
        }
        let mut tree = ChunkTree { header, chunk_shape: &self.shape };
        let task = (TASK_BYTES / self.bytes).clamp(1, TASK_CHUNKS);
        let at_once =
            (task * TASKS_AT_ONCE * parallel::threads()).min(MAX_BYTES_AT_ONCE / self.bytes);
        let mut jobs = Vec::new();
        let mut last = None;
        let mut is_past_all = false;
        for origin in chunk_origins(&region.origin, &region.shape, &self.shape) {
            let axes = || 0..origin.len();
            let end = |at: usize| origin[at] + self.shape[at];
            let reaches_end = |at: usize| {
                let end = if growing == Some(at) { end(at) } else { end(at).min(whole[at]) };
                region.origin[at] + region.shape[at] >= end
            };
            let starts_within = axes().any(|at| region.origin[at] > origin[at]);
            let keeps_old = starts_within || (growing.is_none() && !axes().all(reaches_end));
            let stays_open = growing.is_some_and(|axis| !reaches_end(axis));
            // Many datasets are written only once, so the first write compresses even a partial chunk.
            let is_first_write = growing.is_some_and(|axis| whole[axis] == 0);
            let is_filtered = !self.filters.is_empty() && (!stays_open || is_first_write);

            is_past_all = is_past_all || tree.ends_before(disk, &origin)?;
            let old = if is_past_all { None } else { tree.find(disk, &origin)? };
            let is_partial = keeps_old || stays_open;
            last = match old {
                // An unfiltered chunk takes the elements in place, and is compressed once it is full.
                Some(old)
                    if self.is_raw(&old) && (!is_filtered || (growing.is_some() && keeps_old)) =>
                {
                    self.patch(disk, &old, region)?;
                    if is_filtered {
                        self.seal(disk, &mut tree, old).map(|()| None)?
                    } else {
                        Some(old)
                    }
                }
                // A new chunk that is only partly written starts as zeros, which cost no write.
                None if is_partial && !is_filtered && self.fill.is_none() => {
                    self.rewrite(disk, &mut tree, region, std::mem::take(&mut jobs), task)?;
                    let address = disk.allocate_zeros(self.bytes)?;
                    let skipped = self.filters.all_skipped();
                    let new = [Chunk { origin, address, size: self.bytes, skipped }];
                    self.patch(disk, &new[0], region)?;
                    tree.put(disk, &new)?;
                    new.into_iter().next()
                }
                old => {
                    jobs.push(Rewrite { origin, base: old.filter(|_| keeps_old), is_filtered });
                    None
                }
            };
            if jobs.len() >= at_once {
                self.rewrite(disk, &mut tree, region, std::mem::take(&mut jobs), task)?;
            }
        }
        self.rewrite(disk, &mut tree, region, jobs, task).map(|()| last)
    }

    /// A chunk's elements, or those of one that was never written.
    pub(crate) fn read(
        &self,
        disk: &Disk,
        chunk: Option<&Chunk>,
        decoder: &mut Decoder,
    ) -> Result<Vec<u8>> {
        if let Some(chunk) = chunk {
            let stored = disk.read(chunk.address, chunk.size)?;
            let decoded = decoder.decode(&self.filters.inverse, &stored, chunk.skipped, self.bytes);
            return decoded
                .map(<[u8]>::to_vec)
                .map_err(|error| error.at(format!("chunk at {:?}", chunk.origin)));
        }
        let mut bytes = zeros(1, self.bytes)?;
        if let Some(fill) = &self.fill {
            bytes.chunks_exact_mut(fill.len()).for_each(|element| element.copy_from_slice(fill));
        }
        Ok(bytes)
    }

    fn is_raw(&self, chunk: &Chunk) -> bool {
        let all = self.filters.all_skipped();
        chunk.skipped & all == all && chunk.size == self.bytes
    }

    /// Writes a region's part of a chunk into that chunk, which must be stored unfiltered.
    fn patch(&self, disk: &mut Disk, chunk: &Chunk, region: &Region<'_>) -> Result<()> {
        Interrupt::check()?;
        let overlap = self.overlap(&chunk.origin, region);
        let address = chunk.address + overlap.in_chunk as u64;
        if let Some(bytes) = self.as_one_run(&overlap, region) {
            return disk.write(address, bytes);
        }
        let mut span = disk.read(address, self.span(&overlap, &self.shape))?;
        self.copy(&overlap, region, &mut span);
        disk.write(address, &span)
    }

    /// Compresses a chunk that was filled in place. That only saves room if its space is reused, which
    /// would give a reader that knows it wrong values. So with a reader there, it stays as it is.
    fn seal(&self, disk: &mut Disk, tree: &mut ChunkTree<'_>, old: Chunk) -> Result<()> {
        if !disk.when_alone(|_, is_alone| Ok(is_alone))? {
            return Ok(());
        }
        let new = self.compressed(disk, old)?;
        disk.when_alone(|disk, is_alone| {
            if is_alone {
                return tree.replace(disk, &new);
            }
            disk.retire(new.address, new.size);
            Ok(())
        })
    }

    /// Compresses the chunks of a box that are stored as they are, whether or not that saves room.
    pub(crate) fn seal_all(
        &self,
        disk: &mut Disk,
        header: &mut Header,
        corner: &[usize],
        shape: &[usize],
    ) -> Result<()> {
        let mut tree = ChunkTree { header, chunk_shape: &self.shape };
        for origin in chunk_origins(corner, shape, &self.shape) {
            if let Some(old) = tree.find(disk, &origin)?.filter(|old| self.is_raw(old)) {
                let new = self.compressed(disk, old)?;
                tree.put(disk, &[new])?;
            }
        }
        Ok(())
    }

    fn compressed(&self, disk: &mut Disk, raw: Chunk) -> Result<Chunk> {
        let elements = disk.read(raw.address, raw.size)?;
        let mut stored = Vec::new();
        let skipped = Encoder::default().encode(&self.filters, &elements, &mut stored)?;
        Ok(Chunk { address: disk.put(&stored)?, size: stored.len(), skipped, ..raw })
    }

    /// Encodes chunks on all cores, `task` of them at a time, then stores them and adds them to the tree.
    fn rewrite(
        &self,
        disk: &mut Disk,
        tree: &mut ChunkTree<'_>,
        region: &Region<'_>,
        jobs: Vec<Rewrite>,
        task: usize,
    ) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        let tasks = parallel::map(jobs.chunks(task), |jobs| self.encode(disk, region, jobs))?;
        tasks.into_iter().try_for_each(|(bytes, mut chunks)| {
            let address = disk.put(&bytes)?;
            chunks.iter_mut().for_each(|chunk| chunk.address += address);
            tree.put(disk, &chunks)
        })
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
            let skipped = if job.is_filtered {
                encoder.encode(&self.filters, elements, &mut stored)?
            } else {
                stored.extend_from_slice(elements);
                self.filters.all_skipped()
            };
            let origin = job.origin.clone();
            let size = stored.len() - start;
            chunks.push(Chunk { origin, address: start as u64, size, skipped });
        }
        Ok((stored, chunks))
    }

    fn overlap(&self, origin: &[usize], region: &Region<'_>) -> Overlap {
        let mut overlap =
            Overlap { shape: Vec::with_capacity(origin.len()), in_region: 0, in_chunk: 0 };
        for (axis, &first) in origin.iter().enumerate() {
            let from = region.origin[axis];
            let len = region.shape[axis];
            let start = first.max(from);
            overlap.shape.push((first + self.shape[axis]).min(from + len) - start);
            overlap.in_region = overlap.in_region * len + (start - from) * self.element_size;
            overlap.in_chunk =
                overlap.in_chunk * self.shape[axis] + (start - first) * self.element_size;
        }
        overlap
    }

    /// The bytes from an overlap's first element to its last, within an array of a shape.
    fn span(&self, overlap: &Overlap, shape: &[usize]) -> usize {
        let last = overlap.shape.iter().zip(shape).fold(0, |at, (used, len)| at * len + used - 1);
        (last + 1) * self.element_size
    }

    /// An overlap's bytes, if they are consecutive in both the region and the chunk.
    fn as_one_run<'r>(&self, overlap: &Overlap, region: &Region<'r>) -> Option<&'r [u8]> {
        let len = overlap.shape.iter().product::<usize>() * self.element_size;
        (self.span(overlap, &self.shape) == len && self.span(overlap, &region.shape) == len)
            .then(|| &region.bytes[overlap.in_region..][..len])
    }

    /// `out` is the chunk from the overlap's first element on.
    fn copy(&self, overlap: &Overlap, region: &Region<'_>, out: &mut [u8]) {
        let size = self.element_size;
        let from = (&region.bytes[overlap.in_region..], &*c_strides(&region.shape, size));
        copy_strided(&overlap.shape, size, from, (out, &c_strides(&self.shape, size)));
    }
}
