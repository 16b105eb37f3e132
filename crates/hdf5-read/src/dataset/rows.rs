//! Hands a table's stored rows over in runs, so that columns are copied out while they are in the
//! processor's cache.

use std::ops::Range;

use sourcebook_codecs::{Decoder, Scratch, Workspace};
use sourcebook_core::Result;
use sourcebook_hdf5_format::{Chunking, DataLayout};

use super::Dataset;
use super::chunks::find;
use crate::rows::Rows;

/// From a disk, this much is fetched at a time: the cache still holds it when it is decoded.
const LOCAL_FETCH_BYTES: usize = 256 << 10;
const REMOTE_FETCH_BYTES: usize = 32 << 20;

type Visit<'a> = &'a mut dyn FnMut(Rows<'_>) -> Result<()>;

/// A part of the file, and what the one who asked for it has to remember.
type Request<T> = (u64, usize, T);

impl Dataset {
    /// Hands over a range of stored rows in order, in runs that fit the processor's cache.
    pub fn visit_rows(&self, rows: Range<usize>, visit: Visit<'_>) -> Result<()> {
        match &self.layout {
            _ if rows.is_empty() => Ok(()),
            _ if self.row_bytes() == 0 => visit(Rows::new(&[], 0, rows.len())),
            _ if self.padding.is_some() => self.visit_copies(rows, visit),
            DataLayout::Chunked(chunking) if self.chunk_shape[1..] == self.shape[1..] => {
                self.visit_chunks(chunking, rows, visit)
            }
            _ => self.visit_copies(rows, visit),
        }
        .map_err(|error| self.locate(error))
    }

    fn fetch_bytes(&self) -> usize {
        if self.file.object().is_remote() { REMOTE_FETCH_BYTES } else { LOCAL_FETCH_BYTES }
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
        let chunks = self.lookup.all(&self.file, chunking)?;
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
                self.fill_elements(bytes);
                visit(Rows::new(bytes, row_bytes, within.len()))
            }
            None => visit(Rows::new(stored, row_bytes, within.len())),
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
                    let bytes;
                    (bytes, rest) = rest.split_at(len);
                    take(decoder, bytes, remembered)?;
                }
            }
            Ok(())
        })
    }

    fn read_batch<T>(&self, batch: &[Request<T>], mut buffer: &mut [u8]) -> Result<()> {
        let mut ranges = Vec::new();
        for run in batch.chunk_by(|(offset, len, _), (next, ..)| offset + *len as u64 == *next) {
            let target;
            (target, buffer) = buffer.split_at_mut(run.iter().map(|(_, len, _)| len).sum());
            ranges.extend((!target.is_empty()).then_some((run[0].0, target)));
        }
        self.file.object().read_ranges(&mut ranges)?;
        self.require_no_overwrite()
    }
}
