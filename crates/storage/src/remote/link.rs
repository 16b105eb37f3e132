//! Requests that are retried until they succeed, and resumed where they broke.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::TryStreamExt;

use super::fault::{Fault, Retry};
use super::runtime::in_turn;
use super::spool::{self, Scratch, Spool};
use super::transport::{Ask, Entry, Reply, Stamp, Transport};
use crate::{Error, Location, Progress};

/// How long a server has to answer when a cached copy could stand in.
const SHORT_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Link {
    pub(super) transport: Box<dyn Transport>,
    pub(super) scratch: Arc<Scratch>,
    has_answered: AtomicBool,
}

/// How a file came when it was first asked for.
pub(super) enum First {
    /// Its first bytes, from a server that gives parts.
    Start(Stamp, Vec<u8>),
    Whole(Whole),
}

pub(super) struct Whole {
    pub(super) stamp: Stamp,
    pub(super) content: Spool,
    pub(super) checksum: u32,
}

impl Link {
    pub(super) fn new(transport: Box<dyn Transport>, scratch: Arc<Scratch>) -> Self {
        Self { transport, scratch, has_answered: false.into() }
    }

    pub(super) fn error(&self, location: &Location, fault: Fault) -> Error {
        fault.at(location, self.transport.hint())
    }

    async fn get(&self, key: &str, ask: Ask) -> Result<Reply, Fault> {
        let reply = self.transport.get(key, ask).await;
        self.has_answered.fetch_or(!reply.as_ref().is_err_and(Fault::may_pass), Relaxed);
        reply
    }

    pub(super) fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    /// Repeats `attempt`, which sets its argument when it has come further than before.
    async fn persist<T>(
        &self,
        mut attempt: impl AsyncFnMut(&mut bool) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut retry = Retry::new();
        loop {
            let mut has_advanced = false;
            match in_turn(attempt(&mut has_advanced)).await {
                Ok(done) => return Ok(done),
                Err(fault) if has_advanced && fault.may_pass() => retry = Retry::new(),
                Err(fault) => retry.after(fault, self.has_answered()).await?,
            }
        }
    }

    /// Asks for the first `len` bytes, and takes the whole file if that is all that can be had.
    pub(super) async fn first(&self, key: &str, len: u64) -> Result<First, Fault> {
        let mut furthest = 0;
        let attempt = async |has_advanced: &mut bool| {
            let mut reply = match self.get(key, Ask::Part(0..len)).await {
                // An empty file has no first byte, and some servers refuse any range.
                Err(fault) if matches!(fault.status(), Some(400 | 416 | 501)) => {
                    self.get(key, Ask::Whole).await?
                }
                Err(Fault::Unranged) => self.get(key, Ask::Whole).await?,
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
                    return Ok(First::Start(reply.stamp, start));
                }
                _ => reply = self.get(key, Ask::Whole).await?,
            }
            self.take_whole(reply, &mut furthest, has_advanced).await.map(First::Whole)
        };
        match self.persist(attempt).await? {
            First::Start(stamp, mut start) => {
                let missing = start.len() as u64..len.min(stamp.size.unwrap_or(0));
                match self
                    .part(key, &stamp, missing, |_, chunk| start.extend_from_slice(chunk))
                    .await
                {
                    Err(Fault::Unranged) => self.whole(key).await.map(First::Whole),
                    done => done.map(|()| First::Start(stamp, start)),
                }
            }
            whole => Ok(whole),
        }
    }

    /// Hands a range of one version to `take`, in order and with each chunk's offset.
    pub(super) async fn part(
        &self,
        key: &str,
        version: &Stamp,
        mut rest: Range<u64>,
        mut take: impl FnMut(u64, &[u8]),
    ) -> Result<(), Fault> {
        if rest.is_empty() {
            return Ok(());
        }
        self.persist(async |has_advanced: &mut bool| {
            let mut reply = self.get(key, Ask::Part(rest.clone())).await.map_err(|fault| {
                if fault.is_missing() || fault.status() == Some(416) {
                    Fault::Changed
                } else {
                    fault
                }
            })?;
            if version.contradicts(&reply.stamp) {
                return Err(Fault::Changed);
            }
            let is_all = rest.start == 0 && Some(rest.end) == reply.stamp.size;
            let start = reply.part_start.or(is_all.then_some(0));
            let start = start.filter(|start| *start <= rest.start && reply.encoding.is_none());
            let mut at = start.ok_or(Fault::Unranged)?;
            // Reading on to the body's end lets the connection serve again.
            while at <= rest.end {
                let chunk = match reply.body.try_next().await {
                    Ok(Some(chunk)) => chunk,
                    _ if rest.is_empty() => break,
                    Ok(None) => return Err(Fault::Broken("the reply is cut short".into())),
                    Err(fault) => return Err(fault),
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

    pub(super) async fn whole(&self, key: &str) -> Result<Whole, Fault> {
        let mut furthest = 0;
        self.persist(async |has_advanced: &mut bool| {
            self.take_whole(self.get(key, Ask::Whole).await?, &mut furthest, has_advanced).await
        })
        .await
    }

    /// Such a server cannot resume, so a broken download starts again.
    async fn take_whole(
        &self,
        mut reply: Reply,
        furthest: &mut u64,
        has_advanced: &mut bool,
    ) -> Result<Whole, Fault> {
        if reply.part_start.is_some_and(|start| start > 0 || reply.stamp.size.is_none()) {
            return Err(Fault::Unusable(
                "the server sends a part where the whole was asked for".into(),
            ));
        }
        let unwritten = |error| Fault::Unusable(spool::failed(error).to_string());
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
            return Err(Fault::Broken("the reply is cut short".into()));
        }
        if let Some(encoding) = &reply.encoding {
            let packed = SpoolReader(&content, 0);
            let mut plain = Spool::new(&self.scratch);
            let mut decoder: Box<dyn Read> = match encoding.as_str() {
                "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(packed)),
                "deflate" => Box::new(flate2::read::ZlibDecoder::new(packed)),
                "zstd" => Box::new(zstd::Decoder::new(packed).map_err(unwritten)?),
                _ => {
                    return Err(Fault::Unsupported(
                        "the reply's encoding is not gzip, deflate or zstd".into(),
                    ));
                }
            };
            io::copy(&mut decoder, &mut plain).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => Fault::Broken("the reply is cut short".into()),
                _ => Fault::Unusable(format!("the compressed reply cannot be unpacked: {error}")),
            })?;
            drop(decoder);
            content = plain;
        }
        Ok(Whole { stamp: reply.stamp, content, checksum: hasher.finalize() })
    }

    /// What the server says of a file now, with none of its bytes.
    pub(super) async fn stamp(&self, key: &str) -> Result<Stamp, Fault> {
        self.persist(async |_: &mut bool| {
            // A URL that is signed for GET refuses HEAD, as do some servers.
            match self.get(key, Ask::Head).await {
                Err(fault) if fault.status().is_some() && !fault.may_pass() => {
                    self.get(key, Ask::Part(0..1)).await.map(|reply| reply.stamp)
                }
                other => other.map(|reply| reply.stamp),
            }
        })
        .await
    }

    /// Everything that starts with `prefix`, or only the first page of it; and whether that was all.
    pub(super) async fn list(
        &self,
        prefix: &str,
        deep: bool,
        first_page_only: bool,
    ) -> Result<(Vec<Entry>, bool), Fault> {
        let mut entries = Vec::new();
        let mut token = None;
        loop {
            let ask = async |_: &mut bool| self.transport.list(prefix, deep, token.clone()).await;
            let page = self.persist(ask).await?;
            self.has_answered.store(true, Relaxed);
            let is_within = |entry: &Entry| entry.key.starts_with(prefix) && !entry.key.is_empty();
            entries.extend(page.entries.into_iter().filter(is_within));
            if page.next.is_none() || (first_page_only && !entries.is_empty()) {
                return Ok((entries, page.next.is_none()));
            } else if page.next == token {
                return Err(Fault::Unusable("the listing repeats a page".into()));
            }
            token = page.next;
        }
    }
}

/// Gives up early, for a request whose last answer is in the cache.
pub(super) async fn impatiently<T>(
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late =
        |_| Err(Fault::Connect(format!("no usable answer in {} s", SHORT_PATIENCE.as_secs())));
    tokio::time::timeout(SHORT_PATIENCE, work).await.unwrap_or_else(late)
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
