//! The `simplecache` and `filecache` layers: each version of a file is downloaded once.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file;
use super::request_error::RequestError;
use super::retry::{RetryingClient, with_short_timeout};
use super::runtime::block_on;
use super::transport::VersionStamp;
use crate::cache::HIDDEN_KIND;
use crate::{Cache, CacheKey, Error, Location, Object, PerProcess, Progress, Result, notice};

/// How much is downloaded at a time, which is enough for a dozen requests at once.
const STEP: u64 = 48 << 20;

pub(super) struct CacheLayer {
    cache: Cache,
    client: Arc<RetryingClient>,
    /// The error that made the server count as unreachable. After it, cached copies are used
    /// without asking.
    outage: PerProcess<Option<RequestError>>,
}

impl CacheLayer {
    pub(super) fn new(cache: Cache, client: Arc<RetryingClient>) -> Self {
        Self { cache, client, outage: PerProcess::default() }
    }

    /// Asks for a file's version with a short timeout. Use it only if the cache can stand in for
    /// the server.
    fn probe(
        &self,
        location: &Location,
    ) -> Result<std::result::Result<VersionStamp, RequestError>> {
        if let Some(error) = self.outage.lock().clone() {
            return Ok(Err(error));
        }
        let answer = block_on(with_short_timeout(self.client.stamp(&location.key())))?;
        if let Some(error) = answer.as_ref().err().filter(|error| error.is_transient())
            && self.outage.lock().replace(error.clone()).is_none()
        {
            let location = location.uncached();
            notice(format!(
                "{location}: the server is unreachable, so a cached copy is used ({error})"
            ));
        }
        Ok(answer)
    }

    /// The saved answer to a question about a location, such as its listing, if the server is
    /// unreachable. A listing is never rebuilt from the cached files, since it could silently lack
    /// some.
    pub(super) fn saved_answer<T: DeserializeOwned>(
        &self,
        question: &str,
        location: &Location,
    ) -> Result<Option<T>> {
        if self.client.has_answered() && self.outage.lock().is_none() {
            return Ok(None);
        }
        let kept = self.cache.find(&self.key(HIDDEN_KIND, location).and(question));
        let Some(json) = kept.and_then(|path| std::fs::read(path).ok()) else { return Ok(None) };
        let is_down = self.probe(location)?.is_err_and(|error| error.is_transient());
        Ok(serde_json::from_slice(&json).ok().filter(|_| is_down))
    }

    pub(super) fn save_answer(&self, question: &str, location: &Location, answer: &impl Serialize) {
        let json = serde_json::to_vec(answer).unwrap_or_default();
        let is_same = |path: &std::path::Path| std::fs::read(path).is_ok_and(|kept| kept == json);
        let write = |mut file: &File| file.write_all(&json).map_err(|e| self.cache.failed(e));
        // The downloads will report a cache that cannot be written to.
        let _ =
            self.cache.get_or_make(&self.key(HIDDEN_KIND, location).and(question), is_same, write);
    }

    pub(super) fn holds(&self, location: &Location) -> bool {
        self.cache.version_held(&self.key("download", location)).is_some()
    }

    fn key(&self, kind: &'static str, location: &Location) -> CacheKey {
        CacheKey::new(kind, location).and(&self.client.transport.endpoint())
    }

    /// Opens the cached copy of a file, after downloading it if it is missing or stale. `listed` is
    /// the version that a listing has just given.
    pub(super) fn open(
        &self,
        location: &Location,
        listed: Option<&VersionStamp>,
    ) -> Result<std::result::Result<Object, RequestError>> {
        let key = self.key("download", location);
        loop {
            let held = self.cache.version_held(&key);
            if let Some(version) = &held
                && self.is_current(location, version, listed)?
            {
                return self.open_version(key, version, location).map(Ok);
            }
            // A busy server recovers, so a file that has no copy is worth waiting for.
            if let Some(error) = self.outage.lock().clone()
                && !self.client.is_busy()
            {
                return Ok(Err(error));
            }
            let lock = self.cache.lock(&key)?;
            // Another process has downloaded it meanwhile.
            if self.cache.version_held(&key) != held {
                continue;
            }
            let opened = match listed {
                Some(stamp) => file::listed(&self.client, location, stamp)?,
                None => file::open(&self.client, location)?,
            };
            let remote = match opened {
                Ok(remote) => remote,
                Err(error) => return Ok(Err(error)),
            };
            if held.as_deref() != Some(remote.version()) {
                let key = key.clone().version(remote.version());
                self.cache.make(&key, &lock, |file| download(&remote, file, &self.cache))?;
            }
            drop(lock);
            return self.open_version(key, remote.version(), location).map(Ok);
        }
    }

    fn is_current(
        &self,
        location: &Location,
        held: &str,
        listed: Option<&VersionStamp>,
    ) -> Result<bool> {
        let stamp = match listed {
            Some(stamp) => Ok(stamp.clone()),
            None => self.probe(location)?,
        };
        // A lasting error is not reported here, since it comes again when the file is opened.
        Ok(stamp
            .map_or_else(|error| error.is_transient(), |stamp| is_version(held, &stamp.version())))
    }

    fn open_version(&self, key: CacheKey, version: &str, location: &Location) -> Result<Object> {
        let client = self.client.clone();
        let cache = self.cache.clone();
        let wanted = version.to_owned();
        let at = location.clone();
        self.cache.open(key.version(version), location, move |file| {
            let remote = file::open(&client, &at)?.map_err(|error| client.error(&at, error))?;
            if !is_version(remote.version(), &wanted) {
                return Err(Error::Changed { location: at.to_string() });
            }
            download(&remote, file, &cache)
        })
    }
}

/// Whether a version equals `wanted`, apart from a checksum that only a download can give.
pub(super) fn is_version(version: &str, wanted: &str) -> bool {
    version.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
}

fn download(remote: &Object, mut file: &File, cache: &Cache) -> Result<()> {
    cache.require_room(remote.size())?;
    let progress = Progress::start("Downloading to the cache", remote.size());
    // Many files at once share the requests in flight, and so the memory.
    let step = || (STEP / progress.sharers() as u64).max(2 << 20);
    let mut done = 0;
    while done < remote.size() {
        let bytes = remote.read_range(done..remote.size().min(done + step()))?;
        file.write_all(&bytes).map_err(|error| cache.failed(error))?;
        progress.advance(bytes.len() as u64);
        done += bytes.len() as u64;
    }
    Ok(())
}
