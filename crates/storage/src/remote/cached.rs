//! The `simplecache` and `filecache` layers: each version of a file is downloaded once.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fault::Fault;
use super::file;
use super::link::{Link, impatiently};
use super::runtime::block_on;
use super::transport::Stamp;
use crate::cache::HIDDEN_KIND;
use crate::{Cache, CacheKey, Error, Location, Object, PerProcess, Progress, Result, notice};

/// Enough for a dozen requests at once.
const STEP: u64 = 48 << 20;

pub(super) struct Copies {
    cache: Cache,
    link: Arc<Link>,
    /// Why the server counts as unreachable, once it does. It is not asked again.
    outage: PerProcess<Option<Fault>>,
}

impl Copies {
    pub(super) fn new(cache: Cache, link: Arc<Link>) -> Self {
        Self { cache, link, outage: PerProcess::default() }
    }

    /// What the server says of a key, if it says so soon. Only for what the cache can answer too.
    fn ask(&self, location: &Location) -> Result<std::result::Result<Stamp, Fault>> {
        if let Some(fault) = self.outage.lock().clone() {
            return Ok(Err(fault));
        }
        let answer = block_on(impatiently(self.link.stamp(&location.key())))?;
        if let Some(fault) = answer.as_ref().err().filter(|fault| fault.may_pass())
            && self.outage.lock().replace(fault.clone()).is_none()
        {
            let location = location.uncached();
            notice(format!(
                "{location}: the server is unreachable, so a cached copy is used ({fault})"
            ));
        }
        Ok(answer)
    }

    /// The last answer to a question about a location, if there is one and the server is unreachable.
    /// One made up from the cached files could silently lack some.
    pub(super) fn recall<T: DeserializeOwned>(
        &self,
        question: &str,
        location: &Location,
    ) -> Result<Option<T>> {
        if self.link.has_answered() && self.outage.lock().is_none() {
            return Ok(None);
        }
        let kept = self.cache.find(&self.key(HIDDEN_KIND, location).and(question));
        let Some(json) = kept.and_then(|path| std::fs::read(path).ok()) else { return Ok(None) };
        let is_down = self.ask(location)?.is_err_and(|fault| fault.may_pass());
        Ok(serde_json::from_slice(&json).ok().filter(|_| is_down))
    }

    pub(super) fn note(&self, question: &str, location: &Location, answer: &impl Serialize) {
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
        CacheKey::new(kind, location).and(&self.link.transport.endpoint())
    }

    /// `listed` is what a listing has just said of the file.
    pub(super) fn open(
        &self,
        location: &Location,
        listed: Option<&Stamp>,
    ) -> Result<std::result::Result<Object, Fault>> {
        let key = self.key("download", location);
        loop {
            let held = self.cache.version_held(&key);
            if let Some(version) = &held
                && self.is_current(location, version, listed)?
            {
                return self.open_version(key, version, location).map(Ok);
            }
            if let Some(fault) = self.outage.lock().clone() {
                return Ok(Err(fault));
            }
            let lock = self.cache.lock(&key)?;
            // Another process has downloaded it meanwhile.
            if self.cache.version_held(&key) != held {
                continue;
            }
            let remote = match listed {
                Some(stamp) => file::listed(&self.link, location, stamp),
                None => match file::open(&self.link, location)? {
                    Ok(remote) => remote,
                    Err(fault) => return Ok(Err(fault)),
                },
            };
            if held.as_deref() != Some(remote.version()) {
                let key = key.clone().version(remote.version());
                self.cache.make(&key, &lock, |file| download(&remote, file, &self.cache))?;
            }
            drop(lock);
            return self.open_version(key, remote.version(), location).map(Ok);
        }
    }

    fn is_current(&self, location: &Location, held: &str, listed: Option<&Stamp>) -> Result<bool> {
        let stamp = match listed {
            Some(stamp) => Ok(stamp.clone()),
            None => self.ask(location)?,
        };
        // Any other fault comes again when the file is opened.
        Ok(stamp.map_or_else(|fault| fault.may_pass(), |stamp| is_version(held, &stamp.version())))
    }

    fn open_version(&self, key: CacheKey, version: &str, location: &Location) -> Result<Object> {
        let link = self.link.clone();
        let cache = self.cache.clone();
        let wanted = version.to_owned();
        let at = location.clone();
        self.cache.open(key.version(version), location, move |file| {
            let remote = file::open(&link, &at)?.map_err(|fault| link.error(&at, fault))?;
            if !is_version(remote.version(), &wanted) {
                return Err(Error::Changed { location: at.to_string() });
            }
            download(&remote, file, &cache)
        })
    }
}

/// Whether a version is `wanted`, perhaps with a checksum that only a download can tell.
fn is_version(version: &str, wanted: &str) -> bool {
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
