//! The `simplecache` and `filecache` layers: each version of a file is downloaded once.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use super::fault::Fault;
use super::file;
use super::link::{Link, impatiently};
use super::runtime::block_on;
use super::transport::{Entry, Stamp};
use crate::cache::HIDDEN_KIND;
use crate::{Cache, CacheKey, Error, Location, Object, Progress, Result, notice};

/// Enough for a dozen requests at once.
const STEP: u64 = 48 << 20;

pub(super) struct Copies {
    pub(super) cache: Cache,
    pub(super) link: Arc<Link>,
}

impl Copies {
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
            None => block_on(impatiently(self.link.stamp(&location.key())))?,
        };
        Ok(match stamp {
            Ok(stamp) => is_version(held, &stamp.version()),
            Err(fault) if fault.may_pass() => {
                notice(format!(
                    "{}: the server is unreachable, so the cached copy is used ({fault})",
                    location.uncached()
                ));
                true
            }
            // Opening it will say what is wrong.
            Err(_) => false,
        })
    }

    fn open_version(&self, key: CacheKey, version: &str, location: &Location) -> Result<Object> {
        let (link, cache) = (self.link.clone(), self.cache.clone());
        let (wanted, at) = (version.to_owned(), location.clone());
        self.cache.open(key.version(version), location, move |file| {
            let remote = file::open(&link, &at)?.map_err(|fault| link.error(&at, fault))?;
            if !is_version(remote.version(), &wanted) {
                return Err(Error::Changed { location: at.to_string() });
            }
            download(&remote, file, &cache)
        })
    }

    /// Keeps a listing that came, and stands in for one that did not. A listing made up from the
    /// cached files could silently lack some.
    pub(super) fn listing(
        &self,
        prefix: &Location,
        deep: bool,
        listed: std::result::Result<Vec<Entry>, Fault>,
    ) -> std::result::Result<Vec<Entry>, Fault> {
        let key = self.key(HIDDEN_KIND, prefix).and(&deep.to_string());
        match listed {
            Ok(entries) => {
                let json = serde_json::to_vec(&entries).unwrap_or_default();
                let is_same =
                    |path: &std::path::Path| std::fs::read(path).is_ok_and(|it| it == json);
                let write =
                    |mut file: &File| file.write_all(&json).map_err(|e| self.cache.failed(e));
                // The downloads will report a cache that cannot be written to.
                let _ = self.cache.get_or_make(&key, is_same, write);
                Ok(entries)
            }
            Err(fault) if fault.may_pass() => {
                let kept = self.cache.find(&key).and_then(|path| std::fs::read(path).ok());
                let entries = kept.and_then(|json| serde_json::from_slice(&json).ok());
                let entries = entries.ok_or(fault.clone())?;
                notice(format!(
                    "{}: the server is unreachable, so the cached listing and copies are used ({fault})",
                    prefix.uncached()
                ));
                Ok(entries)
            }
            other => other,
        }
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
