//! Object stores and web servers.

mod cached;
mod client;
mod cloud;
mod fault;
mod file;
mod index_page;
mod link;
mod listing;
mod mounted;
mod runtime;
mod settings;
mod spool;
mod transport;
mod web;

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use self::cached::Copies;
use self::fault::Fault;
use self::link::Link;
use self::listing::{as_prefix, literal_start};
pub(crate) use self::spool::Scratch;
use self::transport::{Entry, Stamp, Transport};
use crate::access::Settings;
use crate::location::Server;
use crate::options::Layer;
use crate::store::{Child, Store};
use crate::{Cache, Error, Kind, Location, Object, PerProcess, Result, glob};

/// One bucket, or one web server.
pub(crate) struct Remote {
    link: Arc<Link>,
    copies: Option<Copies>,
    is_web: bool,
    seen: PerProcess<Seen>,
}

#[derive(Default)]
struct Seen {
    opened: HashMap<String, std::result::Result<Object, Fault>>,
    listed: HashMap<String, Stamp>,
    /// By prefix, and by whether they go to any depth.
    listings: HashMap<(String, bool), Arc<[Entry]>>,
}

impl Remote {
    /// Sends nothing yet. `at` is what an error names.
    pub(crate) fn new(
        at: &Location,
        server: &Server,
        settings: &Settings,
        mounted: Option<Arc<dyn object_store::ObjectStore>>,
        cache: Option<Cache>,
        scratch: Arc<Scratch>,
    ) -> Result<Self> {
        let is_web = mounted.is_none() && server.is_http();
        let transport: Box<dyn Transport> = match (mounted, Layer::of(server)) {
            (Some(store), _) => Box::new(mounted::Mounted(store)),
            (None, Layer::Http) => Box::new(web::Web::new(server, settings)?),
            (None, Layer::S3 | Layer::Gcs | Layer::Azure) => {
                Box::new(cloud::Cloud::new(at, server, settings)?)
            }
            (None, _) => {
                let reason =
                    "unknown kind of URL (valid: s3, gs, gcs, az, abfs, http, https, file)";
                return Err(Error::unsupported(at, reason));
            }
        };
        let link = Arc::new(Link::new(transport, scratch));
        let copies = cache.map(|cache| Copies::new(cache, link.clone()));
        Ok(Self { link, copies, is_web, seen: PerProcess::default() })
    }

    fn try_open(&self, location: &Location) -> Result<std::result::Result<Object, Fault>> {
        let key = location.key();
        let (known, listed) = {
            let seen = self.seen.lock();
            (seen.opened.get(&*key).cloned(), seen.listed.get(&*key).cloned())
        };
        let opened = match (known, &self.copies, listed) {
            (Some(known), ..) => return Ok(known),
            (None, Some(copies), listed) => copies.open(location, listed.as_ref())?,
            (None, None, Some(stamp)) => Ok(file::listed(&self.link, location, &stamp)),
            (None, None, None) => file::open(&self.link, location)?,
        };
        Ok(self.seen.lock().opened.entry(key.into_owned()).or_insert(opened).clone())
    }

    fn names_folder(&self, location: &Location) -> bool {
        !self.is_web && (location.key().is_empty() || location.key().ends_with('/'))
    }

    fn recall<T: DeserializeOwned>(
        &self,
        question: &str,
        location: &Location,
    ) -> Result<Option<T>> {
        self.copies.as_ref().map_or(Ok(None), |copies| copies.recall(question, location))
    }

    fn find_kind(&self, location: &Location) -> Result<Option<Kind>> {
        if self.names_folder(location) {
            return Ok(
                (self.is_folder(location)? || location.key().is_empty()).then_some(Kind::Folder)
            );
        }
        let fault = match self.try_open(location)? {
            Ok(_) => return Ok(Some(Kind::File)),
            Err(Fault::Page { is_index: true }) => return Ok(Some(Kind::Folder)),
            Err(fault) => fault,
        };
        // A policy may allow `folder/*` and deny `folder`.
        let may_be_folder = !self.is_web && (fault.is_missing() || fault.status() == Some(403));
        match may_be_folder.then(|| self.is_folder(location)) {
            Some(Ok(true)) => Ok(Some(Kind::Folder)),
            Some(Err(error @ (Error::Interrupted | Error::Network { .. }))) => Err(error),
            _ if fault.is_missing() => Ok(None),
            _ => Err(self.link.error(location, fault)),
        }
    }
}

impl Store for Remote {
    fn kind(&self, location: &Location) -> Result<Option<Kind>> {
        const QUESTION: &str = "is it a folder, if it is no file";
        let Some(copies) = self.copies.as_ref().filter(|copies| !copies.holds(location)) else {
            return self.find_kind(location);
        };
        if let Some(is_folder) = copies.recall::<bool>(QUESTION, location)? {
            return Ok(is_folder.then_some(Kind::Folder));
        }
        let kind = self.find_kind(location)?;
        if kind != Some(Kind::File) {
            copies.note(QUESTION, location, &kind.is_some());
        }
        Ok(kind)
    }

    fn list(&self, folder: &Location) -> Result<Vec<Child>> {
        let listings = self.list_all(folder, &[as_prefix(folder)], false)?;
        let child = |entry: &Entry| Child {
            location: folder.with_path(&entry.key),
            kind: entry.kind(),
            is_link: false,
        };
        let children =
            Vec::from_iter(listings.iter().flat_map(|entries| entries.iter()).map(child));
        if children.is_empty() && !folder.key().is_empty() {
            return Err(Error::NotFound { location: folder.to_string() });
        }
        Ok(children)
    }

    fn open(&self, location: &Location) -> Result<Object> {
        if self.names_folder(location) {
            return Err(match self.kind(location)? {
                Some(_) => Error::invalid(location, "expected a file, found a folder"),
                None => Error::NotFound { location: location.to_string() },
            });
        }
        self.try_open(location)?.map_err(|fault| self.link.error(location, fault))
    }

    fn is_glob(&self, location: &Location) -> Result<bool> {
        let Some(wild) = glob::deepest_wildcard(location) else { return Ok(false) };
        if self.is_web {
            return match self.kind(location) {
                Err(_) if location.key().contains('*') => Ok(true),
                kind => Ok(kind?.is_none()),
            };
        }
        // Where one part has wildcards, this is the listing that expanding it needs anyway.
        let key = wild.key();
        match self.list_all(location, &[literal_start(&key).to_owned()], wild.name() == "**") {
            Ok(lists) => Ok(lists.iter().flat_map(|it| it.iter()).all(|entry| entry.key != key)),
            Err(Error::Denied { .. }) if self.try_open(location)?.is_ok() => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        self.expand(pattern)
    }

    fn has_version(&self, location: &Location, version: &str) -> Result<bool> {
        let stamp = || runtime::block_on(self.link.stamp(&location.key()));
        if self.copies.is_none() && stamp()?.is_ok_and(|stamp| stamp.version() == version) {
            return Ok(true);
        }
        Ok(self.open(location)?.version() == version)
    }
}
