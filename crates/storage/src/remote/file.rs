//! One version of a remote file.

use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::request_error::RequestError;
use super::retry::{FirstReply, RetryingClient};
use super::runtime::block_on;
use super::spool::{self, Spool};
use super::transport::VersionStamp;
use crate::byte_source::ByteSource;
use crate::{Location, Object, PerProcess, Progress, Result, max_requests};

/// A file up to this size costs one request: 256 KiB of data, and a header.
const SMALL_FILE: u64 = 260 << 10;
/// What is fetched of a file that is known to be larger, when its header is wanted.
const START_BYTES: u64 = 32 << 10;
/// Fetching a gap this wide takes less time than another request would.
const MAX_GAP: u64 = 64 << 10;
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// A reply vouches for the file's version this long, so that a loop over cached chunks does not wait
/// for the server at every step.
const VERSION_LIFETIME: Duration = Duration::from_secs(1);

struct RemoteFile {
    client: Arc<RetryingClient>,
    location: Location,
    stamp: VersionStamp,
    size: u64,
    start: OnceLock<Spool>,
    /// The whole file, which is downloaded if the server stops honouring ranges.
    whole: OnceLock<Spool>,
    downloading: PerProcess<()>,
    /// When the server last confirmed the version.
    confirmed: PerProcess<Option<Instant>>,
}

/// Opens a file with one request. The inner error is the server's, and the outer one is ours.
pub(super) fn open(
    client: &Arc<RetryingClient>,
    location: &Location,
) -> Result<std::result::Result<Object, RequestError>> {
    open_with_start(client, location, SMALL_FILE)
}

fn open_with_start(
    client: &Arc<RetryingClient>,
    location: &Location,
    start_bytes: u64,
) -> Result<std::result::Result<Object, RequestError>> {
    // Without an ETag, a size and a time in seconds are weak evidence of a version, so a checksum
    // of the content is added.
    let version = |stamp: &VersionStamp, checksum: &dyn Fn() -> u32| match stamp.tag {
        Some(_) => stamp.version(),
        None => format!("{}#{:08x}", stamp.version(), checksum()),
    };
    Ok(Ok(match block_on(client.first(&location.key(), start_bytes))? {
        Err(error) => return Ok(Err(error)),
        Ok(FirstReply::Whole(whole)) => {
            let version = version(&whole.stamp, &|| whole.checksum);
            Object::new(location.clone(), whole.content.len(), version, whole.content)
        }
        Ok(FirstReply::Start(stamp, start)) => {
            let version = version(&stamp, &|| crc32fast::hash(&start));
            let file = RemoteFile::new(client, location, stamp);
            file.keep_start(&start, file.is_kept_whole())?;
            Object::new(location.clone(), file.size, version, file)
        }
    }))
}

/// Opens a file that a listing has described, with no request if the listed size can be relied on.
pub(super) fn listed(
    client: &Arc<RetryingClient>,
    location: &Location,
    stamp: &VersionStamp,
) -> Result<std::result::Result<Object, RequestError>> {
    if !client.transport.lists_true_sizes() {
        let is_large = stamp.size.is_some_and(|size| size > SMALL_FILE) && stamp.tag.is_some();
        return open_with_start(client, location, if is_large { START_BYTES } else { SMALL_FILE });
    }
    let file = RemoteFile::new(client, location, stamp.clone());
    Ok(Ok(Object::new(location.clone(), file.size, stamp.version(), file)))
}

/// Opens a file that a reply has just described, with no request.
pub(super) fn confirmed(
    client: &Arc<RetryingClient>,
    location: &Location,
    stamp: &VersionStamp,
) -> Object {
    let file = RemoteFile::new(client, location, stamp.clone());
    *file.confirmed.lock() = Some(Instant::now());
    Object::new(location.clone(), file.size, stamp.version(), file)
}

/// Some buffers that one request fills, in the order of their offsets.
struct Request<'a> {
    span: Range<u64>,
    targets: Vec<(u64, &'a mut [u8])>,
}

/// Plans the requests for some ranges: large ranges are split, and neighbours are merged.
fn plan(ranges: Vec<(u64, &mut [u8])>) -> Vec<Request<'_>> {
    let mut pieces = Vec::from_iter(ranges.into_iter().flat_map(|(offset, buffer)| {
        (offset..).step_by(MAX_REQUEST_BYTES).zip(buffer.chunks_mut(MAX_REQUEST_BYTES))
    }));
    pieces.sort_unstable_by_key(|(offset, _)| *offset);
    let mut requests: Vec<Request<'_>> = Vec::new();
    for (offset, buffer) in pieces {
        let end = offset + buffer.len() as u64;
        match requests.last_mut() {
            Some(last)
                if offset.saturating_sub(last.span.end) <= MAX_GAP
                    && end - last.span.start <= MAX_REQUEST_BYTES as u64 =>
            {
                last.span.end = last.span.end.max(end);
                last.targets.push((offset, buffer));
            }
            _ => requests.push(Request { span: offset..end, targets: vec![(offset, buffer)] }),
        }
    }
    requests
}

impl Request<'_> {
    fn fill(&mut self, at: u64, chunk: &[u8]) {
        let end = at + chunk.len() as u64;
        for (offset, buffer) in self.targets.iter_mut().take_while(|(offset, _)| *offset < end) {
            let from = at.max(*offset);
            let to = end.min(*offset + buffer.len() as u64);
            if from < to {
                buffer[(from - *offset) as usize..(to - *offset) as usize]
                    .copy_from_slice(&chunk[(from - at) as usize..(to - at) as usize]);
            }
        }
    }
}

impl RemoteFile {
    fn new(client: &Arc<RetryingClient>, location: &Location, stamp: VersionStamp) -> Self {
        let client = client.clone();
        let location = location.clone();
        let size = stamp.size.unwrap_or(0);
        Self {
            client,
            location,
            stamp,
            size,
            start: OnceLock::new(),
            whole: OnceLock::new(),
            downloading: PerProcess::default(),
            confirmed: PerProcess::default(),
        }
    }

    fn is_kept_whole(&self) -> bool {
        self.size <= SMALL_FILE && self.client.scratch.admits(self.size)
    }

    fn keep_start(&self, mut bytes: &[u8], is_whole: bool) -> Result<()> {
        // If memory is short, only a whole file is worth keeping on disk.
        if !is_whole && !spool::has_memory_for(bytes.len()) {
            bytes = &bytes[..bytes.len().min(4096)];
        }
        let mut start = Spool::new(&self.client.scratch);
        start.write_all(bytes).map_err(spool::failed)?;
        // Another thread may have been first.
        let _ = self.start.set(start);
        Ok(())
    }

    async fn fetch<'a>(&self, requests: Vec<Request<'a>>) -> std::result::Result<(), RequestError> {
        let total = requests.iter().map(|request| request.span.end - request.span.start).sum();
        let key = &self.location.key();
        let progress = &Progress::start("Downloading", total);
        let fetch = |mut request: Request<'a>| {
            let span = request.span.clone();
            let fill = move |at, chunk: &[u8]| {
                request.fill(at, chunk);
                progress.advance(chunk.len() as u64);
            };
            self.client.part(key, &self.stamp, span, Box::new(fill))
        };
        stream::iter(requests).map(fetch).buffer_unordered(max_requests()).try_collect().await
    }

    fn download_whole(&self) -> Result<&Spool> {
        let _one_at_a_time = self.downloading.lock();
        if let Some(whole) = self.whole.get() {
            return Ok(whole);
        }
        let whole = block_on(self.client.whole(&self.location.key()))?.and_then(|whole| {
            let is_same = !self.stamp.contradicts(&whole.stamp) && whole.content.len() == self.size;
            is_same.then_some(whole.content).ok_or(RequestError::Changed)
        });
        let whole = whole.map_err(|error| self.client.error(&self.location, error))?;
        Ok(self.whole.get_or_init(|| whole))
    }
}

impl ByteSource for RemoteFile {
    fn is_remote(&self) -> bool {
        true
    }

    fn has_weak_version(&self) -> bool {
        self.stamp.is_weak()
    }

    fn load_start(&self) -> Result<()> {
        if self.start.get().is_some() {
            return Ok(());
        }
        let is_whole = self.is_kept_whole();
        let mut start =
            vec![0; if is_whole { self.size } else { self.size.min(START_BYTES) } as usize];
        self.read_ranges(&mut [(0, &mut start)])?;
        self.keep_start(&start, is_whole)
    }

    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        let spool = self.whole.get().or(self.start.get());
        let mut wanted = Vec::new();
        for (offset, buffer) in ranges.iter_mut() {
            let known =
                spool.map_or(0, Spool::len).saturating_sub(*offset).min(buffer.len() as u64);
            let (from_spool, from_server) = buffer.split_at_mut(known as usize);
            spool
                .map_or(Ok(()), |spool| spool.read_at(*offset, from_spool))
                .map_err(spool::failed)?;
            wanted.extend((!from_server.is_empty()).then_some((*offset + known, from_server)));
        }
        if wanted.is_empty() {
            return Ok(());
        }
        match block_on(self.fetch(plan(wanted)))? {
            Err(RequestError::RangeIgnored) => self.download_whole()?.read_ranges(ranges),
            Err(error) => Err(self.client.error(&self.location, error)),
            Ok(()) => {
                *self.confirmed.lock() = Some(Instant::now());
                Ok(())
            }
        }
    }

    fn require_unchanged(&self) -> Result<()> {
        let is_recent = self.confirmed.lock().is_some_and(|time| time.elapsed() < VERSION_LIFETIME);
        match self.size.checked_sub(1) {
            Some(last_byte) if !is_recent => self.read_ranges(&mut [(last_byte, &mut [0])]),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_ranges_share_a_request_and_large_ones_do_not() {
        const MIB: u64 = 1 << 20;
        let spans = [(9 * MIB, 9 * MIB), (100, 50), (0, 120), (60_000, 10), (MIB, 1), (5, 0)];
        let mut buffers = spans.map(|(offset, len)| (offset, vec![0; len as usize]));
        let mut requests =
            plan(buffers.iter_mut().map(|(at, buffer)| (*at, &mut buffer[..])).collect());
        let large = [9 * MIB..13 * MIB, 13 * MIB..17 * MIB, 17 * MIB..18 * MIB];
        let expected = [0..60_010, MIB..MIB + 1].into_iter().chain(large);
        assert!(requests.iter().map(|request| request.span.clone()).eq(expected));

        let file = Vec::from_iter((0..60_010).map(|at| (at % 251) as u8));
        (0..).step_by(7).zip(file.chunks(7)).for_each(|(at, chunk)| requests[0].fill(at, chunk));
        for (offset, buffer) in &buffers[1..4] {
            assert_eq!(buffer[..], file[*offset as usize..][..buffer.len()]);
        }
    }
}
