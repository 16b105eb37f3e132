//! A file's bytes for the decoder. Those that it is known to need are fetched ahead, in one call.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use sourcebook_core::plugin::storage::{self, Object};
use sourcebook_core::{Error, ErrorKind, Result};

/// Enough for most pages' headers; the pages themselves are read directly.
const PAGE_HEADER_BYTES: usize = 512;
/// On a disk, reading through a gap up to this size is cheaper than another system call.
const MAX_LOCAL_GAP: u64 = 4096;

pub(super) struct Fetched {
    object: Object,
    /// Each span with its offset, in order. Any other bytes are read when they are asked for.
    spans: Vec<(u64, Bytes)>,
}

impl Fetched {
    pub(super) fn new(object: &Object, mut wanted: Vec<Range<u64>>) -> Result<Self> {
        // A span past the end fails when it is read, where the error can name its column.
        wanted.retain(|span| !span.is_empty() && span.end <= object.size());
        wanted.sort_unstable_by_key(|span| span.start);
        // A remote store merges neighbours itself, and drops the gaps as they arrive.
        let max_gap = if object.is_remote() { 0 } else { MAX_LOCAL_GAP };
        wanted.dedup_by(|next, kept| {
            let is_near = next.start <= kept.end.saturating_add(max_gap);
            kept.end = if is_near { kept.end.max(next.end) } else { kept.end };
            is_near
        });
        let mut buffers = wanted.iter().map(zeroed).collect::<Result<Vec<_>>>()?;
        let offsets = || wanted.iter().map(|span| span.start);
        let mut targets = Vec::from_iter(offsets().zip(buffers.iter_mut().map(Vec::as_mut_slice)));
        if !targets.is_empty() {
            object.read_ranges(&mut targets)?;
        }
        let spans = offsets().zip(buffers.into_iter().map(Bytes::from)).collect();
        Ok(Self { object: object.clone(), spans })
    }

    /// The bytes of a span, if they were fetched ahead.
    pub(super) fn get(&self, span: &Range<u64>) -> Option<Bytes> {
        let len = usize::try_from(span.end.checked_sub(span.start)?).ok()?;
        let bytes = self.starting_at(span.start)?;
        (len <= bytes.len()).then(|| bytes.slice(..len))
    }

    fn starting_at(&self, start: u64) -> Option<Bytes> {
        let later = self.spans.partition_point(|(offset, _)| *offset <= start);
        let (offset, bytes) = self.spans[..later].last()?;
        let skipped = start - offset;
        (skipped < bytes.len() as u64).then(|| bytes.slice(skipped as usize..))
    }
}

fn zeroed(span: &Range<u64>) -> Result<Vec<u8>> {
    let len = usize::try_from(span.end - span.start).unwrap_or(usize::MAX);
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| {
        Error::new(ErrorKind::OutOfMemory, format!("there is no memory to read {len} bytes"))
    })?;
    bytes.resize(len, 0);
    Ok(bytes)
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.object.size()
    }
}

impl ChunkReader for Fetched {
    type T = Box<dyn Read + Send>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        if let Some(bytes) = self.starting_at(start) {
            return Ok(Box::new(bytes.reader()));
        }
        let mut reader = self.object.reader();
        reader.seek(SeekFrom::Start(start))?;
        Ok(Box::new(BufReader::with_capacity(PAGE_HEADER_BYTES, reader)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let span = start..start.saturating_add(length as u64);
        if let Some(bytes) = self.get(&span) {
            return Ok(bytes);
        }
        let bytes = self.object.read_range(span);
        bytes.map(Bytes::from).map_err(|error| ParquetError::External(error.into()))
    }
}

pub(super) fn from_parquet_error(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<storage::Error>() {
            Ok(cause) => (*cause).into(),
            Err(cause) => Error::caused_by(ErrorKind::InvalidData, cause),
        },
        ParquetError::NYI(cause) => Error::unsupported(cause),
        other => Error::caused_by(ErrorKind::InvalidData, other),
    }
}
