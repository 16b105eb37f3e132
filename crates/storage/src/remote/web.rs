//! Web servers. `object_store`'s own client cannot read a reply without a length, and takes a whole
//! reply to a ranged request for an error.

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use base64::Engine;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::Method;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::http_client::{self, Network, Request};
use super::index_page;
use super::request_error::RequestError;
use super::settings::wrong_type;
use super::transport::{Entry, Fetch, Page, Reply, Transport, VersionStamp};
use crate::access::Settings;
use crate::location::Server;
use crate::options::is_header;
use crate::{PerProcess, Result};

/// A signed URL can take a few kilobytes.
const MAX_KEPT_TARGETS: usize = 4096;

pub(super) struct Web {
    origin: String,
    query: String,
    headers: HeaderMap,
    network: Network,
    /// For each key that redirects, the request that the redirects last ended in. It holds only
    /// the headers and cookies that its own host may see.
    targets: PerProcess<HashMap<String, Request>>,
}

impl Web {
    pub(super) fn new(server: &Server, settings: &Settings) -> Result<Self> {
        let mut headers = HeaderMap::new();
        let wrong = || wrong_type("auth", "a list of a user's name and a password");
        // aiohttp's `BasicAuth` has an encoding after them.
        let auth = settings.options.get("auth").map(|auth| {
            auth[0]
                .as_str()
                .zip(auth[1].as_str())
                .map(|(user, password)| format!("{user}:{password}"))
                .ok_or_else(wrong)
        });
        let password = settings.text("password")?.unwrap_or_default();
        let named = settings.text("username")?.map(|user| format!("{user}:{password}"));
        if let Some(auth) = auth.transpose()?.or(named) {
            let value = secret(&format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(auth)));
            headers.extend(value.map(|value| (header::AUTHORIZATION, value)));
        }
        let wrong = || wrong_type("headers", "a mapping of headers' names to lines of text");
        let given =
            settings.options.get("headers").map(|headers| headers.as_object().ok_or_else(wrong));
        let flat = settings.options.iter().filter(|(name, _)| is_header(name));
        for (name, value) in given.transpose()?.into_iter().flatten().chain(flat) {
            let value = match value {
                Value::String(text) => secret(text),
                Value::Number(number) => secret(&number.to_string()),
                _ => None,
            };
            headers
                .insert(HeaderName::try_from(name).map_err(|_| wrong())?, value.ok_or_else(wrong)?);
        }
        headers.remove(header::RANGE);
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let network = settings.network(None)?;
        let query = server.query.clone();
        Ok(Self {
            origin: server.origin(),
            query,
            headers,
            network,
            targets: PerProcess::default(),
        })
    }
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

impl Web {
    fn request(&self, key: &str) -> std::result::Result<Request, RequestError> {
        let url = format!("{}/{key}{}", self.origin, self.query).parse();
        let url = url
            .map_err(|error| RequestError::Unsupported(format!("the URL is malformed: {error}")))?;
        Ok(Request { method: Method::GET, url, headers: self.headers.clone(), body: Bytes::new() })
    }

    /// The reply, and whether it is labelled as HTML. `request` is left at the end of the redirects.
    async fn send(
        &self,
        request: &mut Request,
        fetch: &Fetch,
    ) -> std::result::Result<(Reply, bool), RequestError> {
        if let Some(Ok(range)) = fetch.range().map(|range| HeaderValue::try_from(range.to_string()))
        {
            request.headers.insert(header::RANGE, range);
        }
        request.method = if matches!(fetch, Fetch::Head) { Method::HEAD } else { Method::GET };
        let response = self.network.follow(request).await?;
        let label = response.headers().get(header::CONTENT_TYPE);
        let is_html = label.is_some_and(|label| label.as_bytes().starts_with(b"text/html"));
        Ok((http_client::reply(response)?, is_html))
    }

    /// As [`send`](Self::send), and fails if a web page comes in place of the data.
    async fn send_for_data(
        &self,
        key: &str,
        request: &mut Request,
        fetch: &Fetch,
    ) -> std::result::Result<Reply, RequestError> {
        let (mut reply, is_html) = self.send(request, fetch).await?;
        // Some servers label everything as HTML, so the bytes decide.
        if is_html && reply.part_start.unwrap_or(0) == 0 && !key.ends_with(".html") {
            let start = read_up_to(&mut reply, index_page::START_BYTES).await?;
            if index_page::is_page(&start) {
                return Err(RequestError::Page { is_index: index_page::is_index(&start) });
            }
            reply.body = stream::iter([Ok(start.into())]).chain(reply.body).boxed();
        }
        Ok(reply)
    }

    /// Asks the target of an earlier redirect. It gives `None` if the key's own URL must be asked.
    async fn get_from_target(
        &self,
        key: &str,
        fetch: &Fetch,
    ) -> Option<std::result::Result<Reply, RequestError>> {
        // Any other request may be opening the file, whose URL can lead elsewhere by now.
        let start = match fetch {
            Fetch::Part(range) if range.start > 0 => range.start,
            _ => return None,
        };
        let mut target = self.targets.lock().get(key).cloned()?;
        match self.send_for_data(key, &mut target, fetch).await {
            // A target may have been made for the one range that was redirected.
            Ok(reply) if reply.part_start == Some(start) => Some(Ok(reply)),
            Err(error) if error.is_rate_limit() => Some(Err(error)),
            _ => {
                self.targets.lock().remove(key);
                None
            }
        }
    }

    fn keep_target(&self, key: &str, target: Option<Request>) {
        let mut targets = self.targets.lock();
        if targets.len() >= MAX_KEPT_TARGETS {
            targets.clear();
        }
        match target {
            Some(target) => targets.insert(key.to_owned(), target),
            None => targets.remove(key),
        };
    }
}

#[async_trait]
impl Transport for Web {
    async fn get(&self, key: &str, fetch: Fetch) -> std::result::Result<Reply, RequestError> {
        if let Some(outcome) = self.get_from_target(key, &fetch).await {
            return outcome;
        }
        let mut request = self.request(key)?;
        let asked = request.url.clone();
        let reply = self.send_for_data(key, &mut request, &fetch).await?;
        // A URL that is signed for HEAD would refuse GET.
        if request.method == Method::GET {
            let was_redirected = request.url != asked
                || request.headers.get(header::COOKIE) != self.headers.get(header::COOKIE);
            self.keep_target(key, was_redirected.then_some(request));
        }
        Ok(reply)
    }

    async fn list(
        &self,
        prefix: &str,
        deep: bool,
        _: Option<String>,
    ) -> std::result::Result<Page, RequestError> {
        let mut page = Page::default();
        let mut folders = vec![prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)].to_owned()];
        while let Some(folder) = folders.pop() {
            let html = match self.send(&mut self.request(&folder)?, &Fetch::Whole).await {
                Ok((mut reply, _)) => read_up_to(&mut reply, index_page::MAX_BYTES).await?,
                Err(error) if error.is_transient() || error.status() == Some(401) => {
                    return Err(error);
                }
                Err(_) => Vec::new(),
            };
            if folder.matches('/').count() > index_page::MAX_DEPTH {
                return Err(RequestError::Unusable("its folders lead into themselves".into()));
            }
            for (name, is_folder) in index_page::children(&html).ok_or_else(|| {
                RequestError::Unsupported("this web server cannot be listed, since it has no plain index page here; name its files in a list".into())
            })? {
                let key = format!("{folder}{name}");
                match is_folder && deep {
                    true => folders.push(key + "/"),
                    false => page.entries.push(Entry { key, stamp: (!is_folder).then(VersionStamp::default) }),
                }
            }
        }
        Ok(page)
    }

    /// The headers count as part of the endpoint, since they may change what a URL gives.
    fn endpoint(&self) -> String {
        let lines =
            self.headers.iter().map(|(name, value)| format!("{name}: {:?}\n", value.as_bytes()));
        BTreeSet::from_iter(lines).into_iter().chain([self.network.proxies.cache_key()]).collect()
    }

    fn hint(&self) -> &str {
        "a signed URL may have expired, and the storage option `headers` can carry a token"
    }
}

/// At least `len` bytes, or all of a shorter body.
async fn read_up_to(reply: &mut Reply, len: usize) -> std::result::Result<Vec<u8>, RequestError> {
    let mut bytes = Vec::new();
    while bytes.len() < len
        && let Some(chunk) = reply.body.try_next().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
