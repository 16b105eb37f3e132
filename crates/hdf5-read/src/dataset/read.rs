//! Reads any elements of a dataset, by telling core's planner how they are stored.

use std::ops::Range;

use sourcebook_codecs::Workspace;
use sourcebook_core::plugin::{ArrayRequest, ChunkCache, ChunkedArray, StoredChunk, c_strides};
use sourcebook_core::{Array, Error, Result};
use sourcebook_hdf5_format::{Chunk, Chunking, DataLayout};

use super::{Dataset, Linked};

impl Dataset {
    /// Fills `out` with a range of elements in C order, in this machine's byte order.
    pub fn read(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.read_stored(elements, out).map_err(|error| self.locate(error))?;
        self.element.stored.make_native(out);
        Ok(())
    }

    /// Fills `out` with any elements, in this machine's byte order.
    pub fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        self.read_stored_slice(request, out).map_err(|error| self.locate(error))?;
        self.element.stored.make_native(out);
        Ok(())
    }

    /// All elements, as they are stored.
    pub fn read_all(&self) -> Result<Vec<u8>> {
        let mut all = Array::zeros(self.element.stored.dtype().clone(), &self.shape)?;
        if !all.as_bytes().is_empty() {
            self.read_stored(0..self.shape.iter().product(), all.as_bytes_mut())?;
        }
        Ok(all.as_bytes().to_vec())
    }

    /// Fills `out` with a range of elements as they are stored.
    pub fn read_stored(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        if let DataLayout::Contiguous { offset, .. } = self.layout {
            return self.file.read_at(offset + (elements.start * self.size()) as u64, out);
        }
        if let Some(Linked::External(data)) = &self.linked {
            return data.read(&self.place, elements.start * self.size(), out);
        }
        let read = |request: &ArrayRequest, out: &mut [u8]| self.read_stored_slice(request, out);
        ArrayRequest::read_range(&self.shape, elements, out, &read)
    }

    pub(super) fn read_stored_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        let strides = || c_strides(&self.shape, self.size());
        // These values come from the header, so no read would notice that the file has changed.
        if !matches!(self.layout, DataLayout::Contiguous { .. } | DataLayout::Chunked(_)) {
            self.file.object().require_unchanged()?;
        }
        match &self.layout {
            DataLayout::Unwritten => self.read_unwritten(request, out),
            DataLayout::Compact(data) => request.read_memory(data, &strides(), out),
            DataLayout::Contiguous { offset, .. } => {
                request.read_contiguous(self.file.object(), *offset, &strides(), out)?;
            }
            DataLayout::Virtual { .. } | DataLayout::External(_) => {
                if let Some(Linked::Virtual(data)) = &self.linked {
                    return data.read(self, request, out);
                }
                let piece_end = |start: usize, bytes| self.piece_end(start, bytes).max(start + 1);
                let read = |elements, out: &mut [u8]| self.read_stored(elements, out);
                request.read_ranges(&self.shape, &piece_end, &read, out)?;
            }
            DataLayout::Chunked(chunking) => {
                let read = request.read_chunked(&ChunkedDataset { dataset: self, chunking }, out);
                // A chunk that was overwritten during the read may seem damaged.
                self.require_no_overwrite().and(read)?;
                if let Some(padding) = &self.padding {
                    padding.apply(&self.shape, request, out)?;
                }
            }
        }
        Ok(())
    }

    /// Fills `out` with the fill value. That of an array type spans the last axes, and repeats along the
    /// others.
    pub(super) fn read_unwritten(&self, request: &ArrayRequest, out: &mut [u8]) {
        let Some(fill) = &self.fill else { return out.fill(0) };
        let within_fill = |stride: usize| if stride < fill.len() { stride } else { 0 };
        let strides = c_strides(&self.shape, self.size()).into_iter().map(within_fill);
        request.read_memory(fill, &Vec::from_iter(strides), out);
    }

    /// Sets whole elements to the fill value.
    pub(super) fn fill_elements(&self, out: &mut [u8]) {
        let Some(fill) = &self.fill else { return out.fill(0) };
        let mut done = fill.len().min(out.len());
        out[..done].copy_from_slice(&fill[..done]);
        while done < out.len() {
            let len = done.min(out.len() - done);
            out.copy_within(..len, done);
            done += len;
        }
    }

    pub(super) fn require_no_overwrite(&self) -> Result<()> {
        if self.takes_slices {
            self.file.object().require_no_overwrite()?;
        }
        Ok(())
    }

    pub fn locate(&self, error: Error) -> Error {
        self.file.explain(error).at(&self.place)
    }

    pub(super) fn locate_in_chunk(&self, error: Error, origin: &[usize]) -> Error {
        error.at(format!("{}, chunk at {origin:?}", self.place))
    }
}

struct ChunkedDataset<'a> {
    dataset: &'a Dataset,
    chunking: &'a Chunking,
}

impl ChunkedDataset<'_> {
    /// Where a chunk starts on each axis.
    fn origin(&self, mut number: usize) -> Vec<usize> {
        let mut origin = self.chunk_shape().to_vec();
        for (start, len) in origin.iter_mut().zip(self.shape()).rev() {
            let count = len.div_ceil(*start);
            *start *= number % count;
            number /= count;
        }
        origin
    }
}

impl ChunkedArray for ChunkedDataset<'_> {
    fn shape(&self) -> &[usize] {
        &self.dataset.shape
    }

    fn chunk_shape(&self) -> &[usize] {
        &self.dataset.chunk_shape
    }

    fn locate(&self, numbers: &[usize]) -> Result<Vec<Option<StoredChunk>>> {
        let Dataset { file, pipeline, lookup, .. } = self.dataset;
        let stored = |chunk: Chunk| {
            let range = chunk.offset..chunk.offset + chunk.size as u64;
            let mut stored = StoredChunk::new(file.object().clone(), range);
            stored.flags = chunk.skipped_filters;
            stored.is_raw = pipeline.is_idle(stored.flags) && chunk.size == self.chunking.bytes();
            stored
        };
        let chunks = lookup.find_all(file, self.chunking, numbers)?;
        // The index is kept in memory, and a missing chunk may have been written since.
        if chunks.iter().any(Option::is_none) {
            file.object().require_unchanged()?;
        }
        let usual_shuffle = || pipeline.shuffled_size(0).map(|_| self.dataset.size());
        let is_usual = |chunk: &Option<Chunk>| {
            chunk.is_some_and(|it| pipeline.shuffled_size(it.skipped_filters) == usual_shuffle())
        };
        if self.dataset.is_strict && !chunks.iter().all(is_usual) {
            return Err(Error::invalid_data("a chunk is missing, or its shuffle is damaged"));
        }
        Ok(chunks.into_iter().map(|chunk| chunk.map(stored)).collect())
    }

    fn decode(
        &self,
        number: usize,
        chunk: &StoredChunk,
        stored: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let pipeline = &self.dataset.pipeline;
        let size = self.chunking.bytes();
        Workspace::with(|space| space.decoder.decode_into(pipeline, stored, chunk.flags, size, out))
            .map_err(|error| self.dataset.locate_in_chunk(error, &self.origin(number)))
    }

    fn cache(&self) -> &ChunkCache {
        &self.dataset.cache
    }

    fn fill_value(&self) -> Option<&[u8]> {
        self.dataset.fill.as_deref()
    }
}
