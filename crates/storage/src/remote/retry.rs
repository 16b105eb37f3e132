//! Requests that are retried after a transient error, and resumed where they broke off.
//!
//! Every request runs in one retry loop. An attempt that received new bytes before it failed is
//! repeated at once with a fresh backoff, so a long download survives any number of breaks. A range
//! resumes at its first missing byte. Each reply's version is compared with the version that was
//! opened, so the bytes of two versions are never mixed.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::TryStreamExt;

use super::backoff::Backoff;
use super::request_error::RequestError;
use super::runtime::request_permit;
use super::spool::{self, Scratch, Spool};
use super::transport::{Entry, Fetch, Reply, Transport, VersionStamp};
use crate::{Error, Location, Progress};

/// How long a server has to answer when a cached copy could stand in.
const SHORT_TIMEOUT: Duration = Duration::from_secs(5);

/// Takes a chunk and its offset. It is boxed so that the retry loop is compiled only once.
type ChunkSink<'a> = Box<dyn FnMut(u64, &[u8]) + 'a>;

/// A transport with retries on top.
pub(super) struct RetryingClient {
    pub(super) transport: Box<dyn Transport>,
    pub(super) scratch: Arc<Scratch>,
    /// How long a rate limit may hold a request back.
    max_wait: Duration,
    has_answered: AtomicBool,
    /// Whether the last transient error was a rate limit or status 503.
    is_busy: AtomicBool,
    /// How many requests have succeeded.
    completed: AtomicU64,
}

/// What the first request for a file brought.
pub(super) enum FirstReply {
    /// The first bytes, from a server that honours ranges.
    Start(VersionStamp, Vec<u8>),
    Whole(WholeFile),
}

pub(super) struct WholeFile {
    pub(super) stamp: VersionStamp,
    pub(super) content: Spool,
    pub(super) checksum: u32,
}

impl RetryingClient {
    pub(super) fn new(
        transport: Box<dyn Transport>,
        scratch: Arc<Scratch>,
        max_wait: Duration,
    ) -> Self {
        Self {
            transport,
            scratch,
            max_wait,
            has_answered: false.into(),
            is_busy: false.into(),
            completed: 0.into(),
        }
    }

    pub(super) fn error(&self, location: &Location, error: RequestError) -> Error {
        error.at(location, self.transport.hint())
    }

    pub(super) async fn get(&self, key: &str, fetch: Fetch) -> Result<Reply, RequestError> {
        let reply = self.transport.get(key, fetch).await;
        self.has_answered.fetch_or(!reply.as_ref().is_err_and(RequestError::is_transient), Relaxed);
        reply
    }

    pub(super) fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.is_busy.load(Relaxed)
    }

    /// Repeats `attempt` until it succeeds or the backoff gives up. The attempt sets its argument
    /// to true if it received bytes that no earlier attempt did.
    pub(super) async fn with_retries<T>(
        &self,
        mut attempt: impl AsyncFnMut(&mut bool) -> Result<T, RequestError>,
    ) -> Result<T, RequestError> {
        let mut backoff = Backoff::new(self.max_wait);
        let mut completed = self.completed.load(Relaxed);
        loop {
            let mut has_advanced = false;
            let permit = request_permit().await;
            let outcome = attempt(&mut has_advanced).await;
            drop(permit);
            if self.completed.load(Relaxed) > completed {
                completed = self.completed.load(Relaxed);
                backoff.note_progress();
            }
            match outcome {
                Ok(done) => {
                    self.completed.fetch_add(1, Relaxed);
                    return Ok(done);
                }
                Err(error) if has_advanced && error.is_transient() => {
                    backoff = Backoff::new(self.max_wait);
                }
                Err(error) => {
                    if error.is_transient() {
                        let is_busy = error.is_rate_limit() || error.status() == Some(503);
                        self.is_busy.store(is_busy, Relaxed);
                    }
                    backoff.wait(error, self.has_answered()).await?;
                }
            }
        }
    }

    /// Asks for the first `len` bytes, and takes the whole file if that is all that can be had.
    pub(super) async fn first(&self, key: &str, len: u64) -> Result<FirstReply, RequestError> {
        let mut furthest = 0;
        let attempt = async |has_advanced: &mut bool| {
            let mut reply = match self.get(key, Fetch::Part(0..len)).await {
                // An empty file has no first byte, and some servers refuse any range.
                Err(error) if error.is_about_range() => self.get(key, Fetch::Whole).await?,
                other => other?,
            };
            match (reply.part_start, reply.stamp.size, &reply.encoding) {
                (None, ..) => {}
                (Some(0), Some(size), None) => {
                    let mut start = Vec::new();
                    let wanted = len.min(size) as usize;
                    start.reserve_exact(wanted);
                    // Whatever is missing after a break is fetched as a part of this version.
                    while let Ok(Some(chunk)) = reply.body.try_next().await
                        && start.len() < wanted
                    {
                        start.extend_from_slice(&chunk[..chunk.len().min(wanted - start.len())]);
                    }
                    return Ok(FirstReply::Start(reply.stamp, start));
                }
                _ => reply = self.get(key, Fetch::Whole).await?,
            }
            self.take_whole(reply, &mut furthest, has_advanced).await.map(FirstReply::Whole)
        };
        match self.with_retries(attempt).await? {
            FirstReply::Start(stamp, mut start) => {
                let missing = start.len() as u64..len.min(stamp.size.unwrap_or(0));
                let append = Box::new(|_, chunk: &[u8]| start.extend_from_slice(chunk));
                match self.part(key, &stamp, missing, append).await {
                    Err(RequestError::RangeIgnored) => self.whole(key).await.map(FirstReply::Whole),
                    done => done.map(|()| FirstReply::Start(stamp, start)),
                }
            }
            whole => Ok(whole),
        }
    }

    /// Fetches a range of one version. `take` gets the chunks in order, each with its offset.
    pub(super) async fn part(
        &self,
        key: &str,
        version: &VersionStamp,
        mut rest: Range<u64>,
        mut take: ChunkSink<'_>,
    ) -> Result<(), RequestError> {
        if rest.is_empty() {
            return Ok(());
        }
        self.with_retries(async |has_advanced: &mut bool| {
            let mut reply = self.get(key, Fetch::Part(rest.clone())).await.map_err(|error| {
                if error.is_missing() || error.status() == Some(416) {
                    RequestError::Changed
                } else {
                    error
                }
            })?;
            if version.contradicts(&reply.stamp) {
                return Err(RequestError::Changed);
            }
            let is_all = rest.start == 0 && Some(rest.end) == reply.stamp.size;
            let start = reply.part_start.or(is_all.then_some(0));
            let start = start.filter(|start| *start <= rest.start && reply.encoding.is_none());
            let mut at = start.ok_or(RequestError::RangeIgnored)?;
            // Reading to the end of the body lets the connection be reused.
            while at <= rest.end {
                let chunk = match reply.body.try_next().await {
                    Ok(Some(chunk)) => chunk,
                    _ if rest.is_empty() => break,
                    Ok(None) => return Err(RequestError::Broken("the reply is cut short".into())),
                    Err(error) => return Err(error),
                };
                let end = rest.end.min(at + chunk.len() as u64);
                if end > rest.start {
                    take(rest.start, &chunk[(rest.start - at) as usize..(end - at) as usize]);
                    rest.start = end;
                    *has_advanced = true;
                }
                at += chunk.len() as u64;
            }
            Ok(())
        })
        .await
    }

    pub(super) async fn whole(&self, key: &str) -> Result<WholeFile, RequestError> {
        let mut furthest = 0;
        self.with_retries(async |has_advanced: &mut bool| {
            self.take_whole(self.get(key, Fetch::Whole).await?, &mut furthest, has_advanced).await
        })
        .await
    }

    /// Downloads a whole reply. A server without ranges cannot resume, so a broken download starts
    /// again. `furthest` is the most bytes that any attempt has received.
    pub(super) async fn take_whole(
        &self,
        mut reply: Reply,
        furthest: &mut u64,
        has_advanced: &mut bool,
    ) -> Result<WholeFile, RequestError> {
        if reply.part_start.is_some_and(|start| start > 0 || reply.stamp.size.is_none()) {
            return Err(RequestError::Unusable(
                "the server sends a part where the whole was asked for".into(),
            ));
        }
        let unwritten = |error| RequestError::Local(spool::failed(error).to_string());
        let progress = Progress::start("Downloading", reply.stamp.size.unwrap_or(0));
        let mut content = Spool::new(&self.scratch);
        let mut hasher = crc32fast::Hasher::new();
        while let Some(chunk) = reply.body.try_next().await? {
            content.write_all(&chunk).map_err(unwritten)?;
            hasher.update(&chunk);
            progress.advance(chunk.len() as u64);
            *has_advanced |= content.len() > *furthest;
            *furthest = content.len().max(*furthest);
        }
        if reply.stamp.size.is_some_and(|size| size != content.len()) {
            return Err(RequestError::Broken("the reply is cut short".into()));
        }
        if let Some(encoding) = &reply.encoding {
            let packed = SpoolReader(&content, 0);
            let mut plain = Spool::new(&self.scratch);
            let mut decoder: Box<dyn Read> = match encoding.as_str() {
                "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(packed)),
                "deflate" => Box::new(flate2::read::ZlibDecoder::new(packed)),
                "zstd" => Box::new(zstd::Decoder::new(packed).map_err(unwritten)?),
                _ => {
                    return Err(RequestError::Unsupported(
                        "the reply's encoding is not gzip, deflate or zstd".into(),
                    ));
                }
            };
            io::copy(&mut decoder, &mut plain).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => {
                    RequestError::Broken("the reply is cut short".into())
                }
                _ => RequestError::Unusable(format!(
                    "the compressed reply cannot be unpacked: {error}"
                )),
            })?;
            drop(decoder);
            content = plain;
        }
        Ok(WholeFile { stamp: reply.stamp, content, checksum: hasher.finalize() })
    }

    /// Asks for a file's current version, without fetching its content.
    pub(super) async fn stamp(&self, key: &str) -> Result<VersionStamp, RequestError> {
        self.with_retries(async |_: &mut bool| {
            // A URL that is signed for GET refuses HEAD, as do some servers.
            match self.get(key, Fetch::Head).await {
                Err(error) if error.status().is_some() && !error.is_transient() => {
                    self.get(key, Fetch::Part(0..1)).await.map(|reply| reply.stamp)
                }
                other => other.map(|reply| reply.stamp),
            }
        })
        .await
    }

    /// Lists the keys that start with `prefix`, and says whether the listing is complete.
    pub(super) async fn list(
        &self,
        prefix: &str,
        deep: bool,
        first_page_only: bool,
    ) -> Result<(Vec<Entry>, bool), RequestError> {
        let mut entries = Vec::new();
        let mut token = None;
        loop {
            let fetch = async |_: &mut bool| self.transport.list(prefix, deep, token.clone()).await;
            let page = self.with_retries(fetch).await?;
            self.has_answered.store(true, Relaxed);
            let is_within = |entry: &Entry| entry.key.starts_with(prefix) && !entry.key.is_empty();
            entries.extend(page.entries.into_iter().filter(is_within));
            if page.next.is_none() || (first_page_only && !entries.is_empty()) {
                return Ok((entries, page.next.is_none()));
            } else if page.next == token {
                return Err(RequestError::Unusable("the listing repeats a page".into()));
            }
            token = page.next;
        }
    }
}

/// Gives up early, for a request whose last answer is in the cache.
pub(super) async fn with_short_timeout<T>(
    work: impl Future<Output = Result<T, RequestError>>,
) -> Result<T, RequestError> {
    let late = |_| {
        let cause = format!("no usable answer in {} s", SHORT_TIMEOUT.as_secs());
        Err(RequestError::Connect(cause.as_str().into()))
    };
    tokio::time::timeout(SHORT_TIMEOUT, work).await.unwrap_or_else(late)
}

struct SpoolReader<'a>(&'a Spool, u64);

impl Read for SpoolReader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = (self.0.len() - self.1).min(out.len() as u64);
        self.0.read_at(self.1, &mut out[..len as usize])?;
        self.1 += len;
        Ok(len as usize)
    }
}
