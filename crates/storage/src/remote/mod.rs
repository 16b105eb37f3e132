//! Object stores and web servers.
//!
//! A read passes through these layers, from the top: [`Remote`] is the store for one bucket or
//! host, `file` plans the range requests for one file, `retry` repeats and resumes them, and a
//! `transport` (`web`, `cloud` or `mounted`) makes one attempt at one request.

mod backoff;
mod cached;
mod cloud;
mod cookies;
mod fetch;
mod file;
mod http_client;
mod index_page;
mod listing;
mod mounted;
mod rate_limit;
mod request_error;
mod retry;
mod runtime;
mod settings;
mod spool;
mod tls;
mod transport;
mod web;

use std::collections::HashMap;
use std::sync::Arc;

use self::cached::CacheLayer;
use self::listing::{Listings, as_prefix, literal_start};
use self::request_error::RequestError;
use self::retry::RetryingClient;
pub(crate) use self::spool::Scratch;
use self::transport::{Entry, Transport};
use crate::access::Settings;
use crate::location::Server;
use crate::options::Layer;
use crate::store::{Child, Store};
use crate::{Cache, Error, Kind, Location, Object, Part, PerProcess, Result, glob};

/// One bucket, or one web server.
pub(crate) struct Remote {
    client: Arc<RetryingClient>,
    cache_layer: Option<Arc<CacheLayer>>,
    listings: Listings,
    is_web: bool,
    /// The outcome of opening each key, so that asking twice costs one request.
    opened: PerProcess<HashMap<String, std::result::Result<Object, RequestError>>>,
}

impl Remote {
    /// Prepares the connection without sending a request. Errors name the location `at`.
    pub(crate) fn new(
        at: &Location,
        server: &Server,
        settings: &Settings,
        mounted: Option<Arc<dyn object_store::ObjectStore>>,
        cache: Option<Cache>,
        scratch: Arc<Scratch>,
    ) -> Result<Self> {
        // A proxy could answer in any server's name, and the answer would reach the cache.
        if !settings.has_users_address && settings.options.contains_key("proxies") {
            let reason = "a remote catalog cannot choose a proxy unless you trust it (--trust, trust=True or SOURCEBOOK_TRUST)";
            return Err(Error::Denied { location: at.to_string(), reason: reason.into() });
        }
        let is_web = mounted.is_none() && server.is_http();
        let transport: Box<dyn Transport> = match (mounted, Layer::of(&server.scheme)) {
            (Some(_), _) if server.object_version().is_some() => {
                let reason = "a store that was handed in cannot be asked for a version";
                return Err(Error::unsupported(at, reason));
            }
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
        let client = Arc::new(RetryingClient::new(transport, scratch, settings.max_wait()?));
        let cache_layer = cache.map(|cache| Arc::new(CacheLayer::new(cache, client.clone())));
        let listings = Listings::new(client.clone(), cache_layer.clone());
        Ok(Self { client, cache_layer, listings, is_web, opened: PerProcess::default() })
    }

    fn try_open(&self, location: &Location) -> Result<std::result::Result<Object, RequestError>> {
        let key = location.key();
        let known = self.opened.lock().get(&*key).cloned();
        let listed = self.listings.listed_version(&key);
        let opened = match (known, &self.cache_layer, listed) {
            (Some(known), ..) => return Ok(known),
            (None, Some(cache_layer), listed) => cache_layer.open(location, listed.as_ref())?,
            (None, None, Some(stamp)) => file::listed(&self.client, location, &stamp)?,
            (None, None, None) => file::open(&self.client, location)?,
        };
        Ok(self.opened.lock().entry(key.into_owned()).or_insert(opened).clone())
    }

    fn names_folder(&self, location: &Location) -> bool {
        !self.is_web && (location.key().is_empty() || location.key().ends_with('/'))
    }

    fn find_kind(&self, location: &Location) -> Result<Option<Kind>> {
        if self.names_folder(location) {
            return Ok((self.listings.is_folder(location)? || location.key().is_empty())
                .then_some(Kind::Folder));
        }
        let error = match self.try_open(location)? {
            Ok(_) => return Ok(Some(Kind::File)),
            Err(RequestError::Page { is_index: true } | RequestError::Folder) => {
                return Ok(Some(Kind::Folder));
            }
            Err(error) => error,
        };
        // A policy may allow `folder/*` and deny `folder`.
        let may_be_folder = !self.is_web && (error.is_missing() || error.status() == Some(403));
        match may_be_folder.then(|| self.listings.is_folder(location)) {
            Some(Ok(true)) => Ok(Some(Kind::Folder)),
            Some(Err(error @ (Error::Interrupted | Error::Network { .. }))) => Err(error),
            _ if error.is_missing() => Ok(None),
            _ => Err(self.client.error(location, error)),
        }
    }
}

impl Store for Remote {
    fn kind(&self, location: &Location) -> Result<Option<Kind>> {
        // This text is part of a cache key, so changing it would orphan stored entries.
        const QUESTION: &str = "is it a folder, if it is no file";
        let Some(cache_layer) =
            self.cache_layer.as_ref().filter(|cache_layer| !cache_layer.holds(location))
        else {
            return self.find_kind(location);
        };
        if let Some(is_folder) = cache_layer.saved_answer::<bool>(QUESTION, location)? {
            return Ok(is_folder.then_some(Kind::Folder));
        }
        let kind = self.find_kind(location)?;
        if kind != Some(Kind::File) {
            cache_layer.save_answer(QUESTION, location, &kind.is_some());
        }
        Ok(kind)
    }

    fn list(&self, folder: &Location) -> Result<Vec<Child>> {
        let listings = self.listings.list_all(folder, &[as_prefix(folder)], false)?;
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
        self.try_open(location)?.map_err(|error| self.client.error(location, error))
    }

    fn fetch(&self, location: &Location, part: Part, out: &mut Vec<u8>) -> Result<Object> {
        let failed = |error| self.client.error(location, error);
        let Some(cache_layer) = &self.cache_layer else {
            return fetch::fetch(&self.client, location, part, out)?.map_err(failed);
        };
        let listed = self.listings.listed_version(&location.key());
        let file = cache_layer.open(location, listed.as_ref())?.map_err(failed)?;
        part.read(&file, out)?;
        Ok(file)
    }

    fn is_glob(&self, location: &Location) -> Result<bool> {
        let Some(wild) = glob::deepest_wildcard(location) else { return Ok(false) };
        // A version belongs to one key.
        if location.server().is_some_and(|server| server.object_version().is_some()) {
            return Ok(false);
        }
        if self.is_web {
            return match self.kind(location) {
                Err(_) if location.key().contains('*') => Ok(true),
                kind => Ok(kind?.is_none()),
            };
        }
        // If only one component has wildcards, expanding the glob needs this same listing.
        let key = wild.key();
        match self.listings.list_all(
            location,
            &[literal_start(&key).to_owned()],
            wild.name() == "**",
        ) {
            Ok(lists) => {
                Ok(lists.iter().flat_map(|list| list.iter()).all(|entry| entry.key != key))
            }
            Err(Error::Denied { .. }) if self.try_open(location)?.is_ok() => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        self.listings.expand(pattern)
    }

    fn is_current(&self, location: &Location, version: &str) -> Result<bool> {
        if self.cache_layer.is_some() {
            return Ok(true);
        }
        let stamp = runtime::block_on(self.client.stamp(&location.key()))?;
        if stamp.is_ok_and(|stamp| cached::is_version(version, &stamp.version())) {
            return Ok(true);
        }
        // Some servers describe a file differently when they do not send it.
        match file::open(&self.client, location)? {
            Ok(file) => Ok(file.version() == version),
            Err(error) if error.is_missing() => Ok(false),
            Err(error) => Err(self.client.error(location, error)),
        }
    }

    fn has_version(&self, location: &Location, version: &str) -> Result<bool> {
        let stamp = || runtime::block_on(self.client.stamp(&location.key()));
        if self.cache_layer.is_none() && stamp()?.is_ok_and(|stamp| stamp.version() == version) {
            return Ok(true);
        }
        Ok(self.open(location)?.version() == version)
    }
}
