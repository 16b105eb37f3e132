//! Reads any range of a dataset's elements or rows, whatever its layout.

use std::ops::Range;

use sourcebook_codecs::{Decoder, Scratch, Workspace};
use sourcebook_core::plugin::{Region, c_strides, copy_strided};
use sourcebook_core::{Error, Result};
use sourcebook_hdf5_format::{Chunk, Chunking, DataLayout, chunk_origins};

use super::Dataset;
use crate::rows::Rows;

/// From a disk, this much is fetched at a time: the cache still holds it when it is decoded.
const LOCAL_FETCH_BYTES: usize = 256 << 10;
const REMOTE_FETCH_BYTES: usize = 32 << 20;

type Visit<'a> = &'a mut dyn FnMut(Rows<'_>) -> Result<()>;

/// A part of the file, and what the one who asked for it has to remember.
type Request<T> = (u64, usize, T);

impl Dataset {
    /// Fills `out` with a range of elements in C order, in this machine's byte order.
    pub(crate) fn read(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.read_stored(elements, out).map_err(|error| self.locate(error))?;
        self.element.stored.make_native(out);
        Ok(())
    }

    /// Hands over a range of stored rows in order, in runs that fit the processor's cache.
    pub(crate) fn visit_rows(&self, rows: Range<usize>, visit: Visit<'_>) -> Result<()> {
        match &self.layout {
            _ if rows.is_empty() => Ok(()),
            _ if self.row_bytes() == 0 => visit(Rows::new(&[], 0, rows.len())),
            DataLayout::Chunked(chunking) if self.chunk_shape[1..] == self.shape[1..] => {
                self.visit_chunks(chunking, rows, visit)
            }
            _ => self.visit_copies(rows, visit),
        }
        .map_err(|error| self.locate(error))
    }

    /// All elements, as they are stored.
    pub(crate) fn read_all(&self) -> Result<Vec<u8>> {
        let mut all =
            sourcebook_core::Array::zeros(self.element.stored.dtype().clone(), &self.shape)?;
        if !all.as_bytes().is_empty() {
            self.read_stored(0..self.shape.iter().product(), all.as_bytes_mut())?;
        }
        Ok(all.as_bytes().to_vec())
    }

    /// Fills `out` with elements as they are stored.
    pub(crate) fn read_stored(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let first_byte = elements.start * self.size();
        let mut rest = out;
        match &self.layout {
            DataLayout::Unwritten => self.fill(elements.start, rest),
            DataLayout::Compact(data) => rest.copy_from_slice(&data[first_byte..][..rest.len()]),
            DataLayout::Contiguous { offset, .. } => {
                self.file.read_at(offset + first_byte as u64, rest)?
            }
            DataLayout::Chunked(chunking) if self.shape.len() == 1 => {
                self.visit_chunks(chunking, elements, &mut |rows| {
                    let own;
                    (own, rest) = std::mem::take(&mut rest).split_at_mut(rows.len() * self.size());
                    rows.copy(0..self.size(), own);
                    Ok(())
                })?
            }
            DataLayout::Chunked(chunking) => {
                let mut first = elements.start;
                for region in Region::cover(&self.shape, elements) {
                    let own;
                    (own, rest) = rest.split_at_mut(region.count() * self.size());
                    self.read_region(chunking, &region, first, own)?;
                    first += region.count();
                }
            }
        }
        Ok(())
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        self.file.explain(error).at(&self.place)
    }

    fn locate_in_chunk(&self, error: Error, origin: &[usize]) -> Error {
        error.at(format!("{}, chunk at {origin:?}", self.place))
    }

    fn fetch_bytes(&self) -> usize {
        if self.file.object().is_remote() { REMOTE_FETCH_BYTES } else { LOCAL_FETCH_BYTES }
    }

    fn fill(&self, first_element: usize, out: &mut [u8]) {
        match &self.fill {
            Some(fill) => {
                let pattern = fill.iter().cycle().skip(first_element * self.size() % fill.len());
                out.iter_mut().zip(pattern).for_each(|(byte, value)| *byte = *value);
            }
            None => out.fill(0),
        }
    }

    /// For rows that lie in no chunk, or each in several.
    fn visit_copies(&self, mut rows: Range<usize>, visit: Visit<'_>) -> Result<()> {
        let row_elements = self.row_elements();
        let row_bytes = self.row_bytes();
        let mut scratch = Scratch::default();
        while !rows.is_empty() {
            let end = (rows.start + (self.fetch_bytes() / row_bytes).max(1))
                .next_multiple_of(self.chunk_rows())
                .min(rows.end);
            let bytes = scratch.take((end - rows.start) * row_bytes)?;
            self.read_stored(rows.start * row_elements..end * row_elements, bytes)?;
            visit(Rows::new(bytes, row_bytes, end - rows.start))?;
            rows.start = end;
        }
        Ok(())
    }

    /// For chunks that hold whole rows.
    fn visit_chunks(
        &self,
        chunking: &Chunking,
        rows: Range<usize>,
        visit: Visit<'_>,
    ) -> Result<()> {
        let chunks = self.chunks(chunking)?;
        let len = self.chunk_rows();
        let row_bytes = self.row_bytes();
        let request = |number: usize| {
            let within = rows.start.max(number * len) - number * len
                ..rows.end.min((number + 1) * len) - number * len;
            match find(&chunks, number) {
                Some(chunk)
                    if self.pipeline.is_idle(chunk.skipped_filters)
                        && chunk.size == chunking.bytes() =>
                {
                    (
                        chunk.offset + (within.start * row_bytes) as u64,
                        within.len() * row_bytes,
                        (within, None),
                    )
                }
                Some(chunk) => (chunk.offset, chunk.size, (within, Some(chunk))),
                None => (0, 0, (within, None)),
            }
        };
        let requests = (rows.start / len..rows.end.div_ceil(len)).map(request);
        self.fetch(requests, |decoder, stored, (within, encoded)| match encoded {
            Some(chunk) => {
                let all = Rows::decode(
                    decoder,
                    &self.pipeline,
                    stored,
                    chunk.skipped_filters,
                    (len, row_bytes),
                );
                visit(
                    all.map_err(|error| self.locate_in_chunk(error, &[chunk.number * len]))?
                        .slice(within),
                )
            }
            None if stored.is_empty() => {
                let mut scratch = Scratch::default();
                let bytes = scratch.take(within.len() * row_bytes)?;
                self.fill(0, bytes);
                visit(Rows::new(bytes, row_bytes, within.len()))
            }
            None => visit(Rows::new(stored, row_bytes, within.len())),
        })
    }

    fn read_region(
        &self,
        chunking: &Chunking,
        region: &Region,
        first: usize,
        out: &mut [u8],
    ) -> Result<()> {
        let chunks = self.chunks(chunking)?;
        let size = self.size();
        let chunk_shape = &self.chunk_shape;
        let mut written = Vec::new();
        let mut has_holes = false;
        for origin in chunk_origins(&region.origin, &region.shape, chunk_shape) {
            let axes = origin.iter().zip(chunk_shape).zip(&self.shape);
            let number =
                axes.fold(0, |number, ((at, len), whole)| number * whole.div_ceil(*len) + at / len);
            match find(&chunks, number) {
                Some(chunk) => written.push((chunk.offset, chunk.size, (origin, chunk))),
                None => has_holes = true,
            }
        }
        if has_holes {
            self.fill(first, out);
        }

        let chunk_strides = c_strides(chunk_shape, size);
        let out_strides = c_strides(&region.shape, size);
        self.fetch(written.into_iter(), |decoder, stored, (origin, chunk)| {
            let decoded =
                decoder.decode(&self.pipeline, stored, chunk.skipped_filters, chunking.bytes());
            let decoded = decoded.map_err(|error| self.locate_in_chunk(error, &origin))?;
            let axes = || 0..origin.len();
            let start = |axis: usize| origin[axis].max(region.origin[axis]);
            let end = |axis: usize| {
                (origin[axis] + chunk_shape[axis]).min(region.origin[axis] + region.shape[axis])
            };
            let from: usize =
                axes().map(|axis| (start(axis) - origin[axis]) * chunk_strides[axis]).sum();
            let to: usize =
                axes().map(|axis| (start(axis) - region.origin[axis]) * out_strides[axis]).sum();
            let shared = Vec::from_iter(axes().map(|axis| end(axis) - start(axis)));
            copy_strided(
                &shared,
                size,
                (&decoded[from..], &chunk_strides),
                (&mut out[to..], &out_strides),
            );
            Ok(())
        })
    }

    /// Hands over the bytes of each request in order, and asks the store for many at once.
    fn fetch<T>(
        &self,
        requests: impl Iterator<Item = Request<T>>,
        mut take: impl FnMut(&mut Decoder, &[u8], T) -> Result<()>,
    ) -> Result<()> {
        const MAX_REQUESTS: usize = 1 << 14;
        let mut requests = requests.peekable();
        let limit = self.fetch_bytes();
        Workspace::with(|Workspace { stored, decoder }| {
            while requests.peek().is_some() {
                let mut batch = Vec::new();
                let mut total = 0;
                while let Some(request) = requests.next_if(|(_, len, _)| {
                    batch.is_empty() || (total + len <= limit && batch.len() < MAX_REQUESTS)
                }) {
                    total += request.1;
                    batch.push(request);
                }
                let buffer = stored.take(total)?;
                self.read_batch(&batch, buffer)?;
                let mut rest = &*buffer;
                for (_, len, remembered) in batch {
                    let own;
                    (own, rest) = rest.split_at(len);
                    take(decoder, own, remembered)?;
                }
            }
            Ok(())
        })
    }

    fn read_batch<T>(&self, batch: &[Request<T>], mut buffer: &mut [u8]) -> Result<()> {
        let mut ranges = Vec::new();
        for run in batch.chunk_by(|(offset, len, _), (next, ..)| offset + *len as u64 == *next) {
            let own;
            (own, buffer) = buffer.split_at_mut(run.iter().map(|(_, len, _)| len).sum());
            ranges.extend((!own.is_empty()).then_some((run[0].0, own)));
        }
        self.file.object().read_ranges(&mut ranges)?;
        if self.takes_slices {
            self.file.object().require_no_overwrite()?;
        }
        Ok(())
    }
}

fn find(chunks: &[Chunk], number: usize) -> Option<&Chunk> {
    // With no chunk missing, each lies at its own number.
    let search =
        || chunks.binary_search_by_key(&number, |chunk| chunk.number).ok().map(|at| &chunks[at]);
    chunks.get(number).filter(|chunk| chunk.number == number).or_else(search)
}
