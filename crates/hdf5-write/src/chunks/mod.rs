//! Writes a box of elements into the chunks that it touches.
//!
//! A chunk that is stored uncompressed takes new elements in place. Any other is written anew, and then
//! takes the old one's place in the tree. So a chunk of a compressed node that is written bit by bit is
//! *opened*, which stores it uncompressed, and is later *sealed*, which compresses it.

mod open;
mod overlap;
mod rewrite;

use sourcebook_codecs::Decoder;
use sourcebook_core::{Interrupt, Result};
use sourcebook_hdf5_format::chunk_origins;

use self::rewrite::Rewrite;
use crate::disk::Disk;
use crate::errors::damaged;
use crate::filters::Filters;
use crate::structures::chunk_tree::{Chunk, ChunkTree};
use crate::structures::header::Header;
use crate::values::zeros;

pub(crate) struct Chunks {
    pub(crate) shape: Vec<usize>,
    pub(crate) element_size: usize,
    /// Of one chunk, unfiltered.
    pub(crate) bytes: usize,
    pub(crate) filters: Filters,
    /// An element that was never written; `None` means zeros.
    pub(crate) fill: Option<Vec<u8>>,
    /// Whether chunks may be opened. That is no use in a node that is only written in bulk.
    pub(crate) may_open: bool,
}

/// Stored elements, and where they go.
pub(crate) struct Region<'a> {
    pub(crate) origin: Vec<usize>,
    pub(crate) shape: Vec<usize>,
    pub(crate) bytes: &'a [u8],
}

/// A region of a dataset, or one that extends it along an axis.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// The dataset's shape before the write.
    pub(crate) whole: &'a [usize],
    pub(crate) region: &'a Region<'a>,
    pub(crate) growing: Option<usize>,
}

impl Chunks {
    /// Checks the chunks that a write would build on, and estimates how many bytes it would add to the
    /// file. The region's own bytes are not looked at.
    pub(crate) fn prepare(
        &self,
        disk: &Disk,
        header: &mut Header,
        target: Target<'_>,
    ) -> Result<usize> {
        let Target { region, growing, .. } = target;
        let is_of_use = disk.has_scratch() || disk.is_inherited(header.address);
        if region.shape.contains(&0) || !is_of_use {
            return Ok(0);
        }
        let tree = ChunkTree { header, chunk_shape: &self.shape };
        let is_plain = self.filters.is_empty();
        let new_bytes = region.shape.iter().product::<usize>() * self.element_size;
        let mut growth = if is_plain { 0 } else { new_bytes };
        let mut decoder = Decoder::default();
        let mut is_past_all = false;
        for origin in chunk_origins(&region.origin, &region.shape, &self.shape) {
            is_past_all = is_past_all || tree.ends_before(disk, &origin)?;
            let old = if is_past_all { None } else { tree.find(disk, &origin)? };
            let Some(old) = old else {
                growth = growth.saturating_add(if is_plain { self.bytes } else { 0 });
                continue;
            };
            let coverage = target.coverage(&origin, &self.shape);
            let is_open = self.elements_at(disk, &old)?.is_some();
            if is_plain && !is_open {
                return Err(damaged("a chunk of the wrong size"));
            }
            if !is_open && coverage.keeps_old && disk.is_inherited(old.address) {
                self.read(disk, Some(&old), &mut decoder)?;
            }
            let is_sealed = !is_plain && growing.is_some() && !coverage.is_unfinished;
            growth = growth.saturating_add(if !is_open || is_sealed { old.size } else { 0 });
        }
        Ok(growth)
    }

    /// Writes a region. If its last chunk can take more in place, gives that chunk's first position on
    /// the first axis, and the address of its elements.
    pub(crate) fn write(
        &self,
        disk: &mut Disk,
        header: &mut Header,
        target: Target<'_>,
    ) -> Result<Option<(usize, u64)>> {
        let Target { whole, region, growing } = target;
        if region.bytes.is_empty() {
            return Ok(None);
        }
        let mut tree = ChunkTree { header, chunk_shape: &self.shape };
        let is_plain = self.filters.is_empty();
        let allows_open = self.allows_open(disk, growing.is_some());
        let mut room = disk.open_chunks.room_for(self.bytes);
        let at_once = self.chunks_at_once();
        let mut jobs = Vec::new();
        let mut last = None;
        let mut is_past_all = false;
        for origin in chunk_origins(&region.origin, &region.shape, &self.shape) {
            let coverage = target.coverage(&origin, &self.shape);
            let is_partial = coverage.keeps_old || coverage.is_unfinished;
            is_past_all = is_past_all || tree.ends_before(disk, &origin)?;
            let old = if is_past_all { None } else { tree.find(disk, &origin)? };
            let elements =
                old.as_ref().map(|old| self.elements_at(disk, old)).transpose()?.flatten();
            // Much is written only once, so the first write compresses even a part of a chunk.
            let is_written_again =
                growing.map_or(old.is_some() && room > 0, |axis| whole[axis] > 0);
            let opens = !is_plain && allows_open && coverage.is_unfinished && is_written_again;
            let first = origin[0];
            last = match (old, elements) {
                (Some(old), Some(elements)) if is_plain || (allows_open && is_partial) => {
                    self.patch(disk, &origin, elements, region)?;
                    self.note_open(disk, tree.header, &old, growing.is_none());
                    if !is_plain && growing.is_some() && !coverage.is_unfinished {
                        self.seal_full(disk, &mut tree, old).map(|()| None)?
                    } else {
                        Some((first, elements))
                    }
                }
                // A new chunk that is only partly written starts as zeros, which cost no write.
                (None, _) if is_partial && (is_plain || opens) && self.fill.is_none() => {
                    self.rewrite(disk, &mut tree, target, &std::mem::take(&mut jobs))?;
                    let (new, elements) = self.start_open(disk, origin)?;
                    self.patch(disk, &new.origin, elements, region)?;
                    tree.put(disk, std::slice::from_ref(&new))?;
                    self.note_open(disk, tree.header, &new, growing.is_none());
                    Some((first, elements))
                }
                (old, _) => {
                    room = room.saturating_sub(opens.into());
                    jobs.push(Rewrite { origin, base: old.filter(|_| coverage.keeps_old), opens });
                    None
                }
            };
            if jobs.len() >= at_once {
                self.rewrite(disk, &mut tree, target, &std::mem::take(&mut jobs))?;
            }
        }
        self.rewrite(disk, &mut tree, target, &jobs).map(|()| last)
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

    /// Writes a region's part of a chunk into that chunk, whose plain elements lie at an address.
    fn patch(
        &self,
        disk: &mut Disk,
        origin: &[usize],
        elements: u64,
        region: &Region<'_>,
    ) -> Result<()> {
        Interrupt::check()?;
        let overlap = self.overlap(origin, region);
        let address = elements + overlap.in_chunk as u64;
        if let Some(bytes) = self.as_one_run(&overlap, region) {
            return disk.write(address, bytes);
        }
        let mut span = disk.read(address, self.span(&overlap, &self.shape))?;
        self.copy(&overlap, region, &mut span);
        disk.write(address, &span)
    }
}
