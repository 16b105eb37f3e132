//! Sends every HTTP request: those to web servers, and those that `object_store` has signed.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use http::header::{self, HeaderMap, HeaderName};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use reqwest::{Client, NoProxy, Proxy, Response};
use url::Url;

use super::cookies::{Cookies, is_same_server};
use super::rate_limit;
use super::request_error::{Cause, Refusal, RequestError};
use super::tls::{self, Verify};
use super::transport::{Reply, VersionStamp};
use crate::PerProcess;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
/// A proxy would reach its own machine's metadata service, or none.
const METADATA_HOSTS: &str = "169.254.0.0/16,metadata.google.internal";
const AZURE_CODE_HEADER: HeaderName = HeaderName::from_static("x-ms-error-code");
const REGION_HEADER: HeaderName = HeaderName::from_static("x-amz-bucket-region");

/// There is one client for each combination of settings and use of TLS, so that all sources share
/// their connections.
static CLIENTS: LazyLock<PerProcess<HashMap<(Network, bool), Client>>> =
    LazyLock::new(PerProcess::default);

/// The settings that decide which HTTP client sends a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Network {
    pub(super) verify: Verify,
    /// How long a server may stay silent. A request as a whole has no limit.
    pub(super) read_timeout: Duration,
    pub(super) proxies: Proxies,
}

/// The proxies that the options name. For a scheme without one, the environment decides.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Proxies {
    pub(super) http: Option<Url>,
    pub(super) https: Option<Url>,
    /// Whether the environment's proxies are ignored.
    pub(super) is_direct: bool,
}

impl Proxies {
    /// A part of cache keys, since a proxy can change what a URL gives. It is empty without a proxy.
    pub(super) fn cache_key(&self) -> String {
        let named = [&self.http, &self.https].into_iter().flatten();
        named.flat_map(|proxy| [" via ", proxy.as_str()]).collect()
    }
}

#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: bytes::Bytes,
}

impl Network {
    /// Sends a request and follows redirects. A status other than success is an error.
    pub(super) async fn send(&self, mut request: Request) -> Result<Response, RequestError> {
        self.follow(&mut request).await
    }

    /// As [`send`](Self::send), and leaves `request` as it was sent to the end of the redirects.
    pub(super) async fn follow(&self, request: &mut Request) -> Result<Response, RequestError> {
        let mut cookies = Cookies::default();
        for _ in 0..=MAX_REDIRECTS {
            let Request { method, url, headers, body } = &*request;
            let origin = url.origin().ascii_serialization();
            // The caller waits, so that a paused host does not use up the requests in flight.
            if let Some(refusal) = rate_limit::standing_refusal(&origin) {
                return Err(RequestError::Refused(refusal.into()));
            }
            let built = self.client(url.scheme() == "https")?.request(method.clone(), url.clone());
            let sent = built.headers(headers.clone()).body(body.clone()).send();
            let response = sent.await.map_err(convert_error)?;
            if response.status().is_success() {
                return Ok(response);
            }
            let Some(next) = redirect(url, &response) else {
                return Err(refusal(origin, response).await);
            };
            let next = next.ok().filter(|next| matches!(next.scheme(), "http" | "https"));
            let next =
                next.ok_or(RequestError::Unusable("a redirect leads to no web address".into()))?;
            cookies.store(url, response.headers());
            if !is_same_server(url, &next) {
                // Any other header may be a secret, and was meant for the first host alone.
                let kept = [header::RANGE, header::ACCEPT_ENCODING].into_iter();
                request.headers = kept
                    .filter_map(|name| Some((name.clone(), headers.get(name)?.clone())))
                    .collect();
                request.body.clear();
            }
            cookies.add_to(&next, &mut request.headers);
            request.url = next;
        }
        Err(RequestError::Unusable(format!("more than {MAX_REDIRECTS} redirects")))
    }

    fn client(&self, is_tls: bool) -> Result<Client, RequestError> {
        let mut clients = CLIENTS.lock();
        let key = (self.clone(), is_tls);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let proxy = if is_tls { &self.proxies.https } else { &self.proxies.http };
        // Plain HTTP need not load the system's certificates, nor have any.
        let needs_tls = is_tls || proxy.as_ref().is_some_and(|url| url.scheme() == "https");
        let tls = tls::client_config(needs_tls.then_some(&self.verify))?;
        let mut builder = Client::builder()
            .user_agent(concat!("sourcebook/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(self.read_timeout))
            .read_timeout(self.read_timeout)
            .tls_backend_preconfigured(tls);
        let unusable = |error: reqwest::Error| RequestError::Unusable(cause(&error.without_url()));
        if let Some(url) = proxy {
            let proxy = Proxy::all(url.clone()).map_err(unusable)?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(METADATA_HOSTS)));
        } else if self.proxies.is_direct {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(unusable)?;
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok().map(str::trim).filter(|text| !text.is_empty())
}

fn redirect(from: &Url, response: &Response) -> Option<Result<Url, url::ParseError>> {
    let is_plain =
        response.status().is_redirection() && !response.headers().contains_key(REGION_HEADER);
    let target = response.headers().get(header::LOCATION).filter(|_| is_plain)?;
    Some(from.join(&String::from_utf8_lossy(target.as_bytes())))
}

async fn refusal(origin: String, mut response: Response) -> RequestError {
    let body = response.chunk().await.ok().flatten().unwrap_or_default();
    let body = String::from_utf8_lossy(&body);
    let headers = response.headers();
    let element = |name: &str| Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let word = |text: Option<&str>| text.filter(|text| is_word(text)).map(str::to_owned);
    let refusal = Refusal {
        status: response.status(),
        code: word(element("Code").or(text(headers, AZURE_CODE_HEADER))),
        region: word(text(headers, REGION_HEADER).or(element("Region"))),
        retry_after: rate_limit::requested_wait(response.status(), headers),
        origin,
        exceeded_wait: None,
    };
    RequestError::Refused(refusal.into())
}

/// Whether a name can go into a host's name or a message as it is.
pub(super) fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
}

pub(super) fn convert_error(error: reqwest::Error) -> RequestError {
    let error = error.without_url();
    let cause = if error.is_timeout() { "timed out".to_owned() } else { cause(&error) };
    if error.is_builder() || cause.contains("certificate") {
        RequestError::Unusable(cause)
    } else if cause.contains("InvalidContentType") {
        RequestError::Unusable("the server does not speak TLS on this port; try http://".into())
    } else if error.is_connect() {
        RequestError::Connect(Cause { text: cause, source: Some(Arc::new(error)) })
    } else {
        RequestError::Broken(Cause { text: cause, source: Some(Arc::new(error)) })
    }
}

/// The innermost error, which names the cause and no URL.
pub(super) fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}

pub(super) fn reply(response: Response) -> Result<Reply, RequestError> {
    let headers = response.headers();
    let encoding = text(headers, header::CONTENT_ENCODING).map(str::to_ascii_lowercase);
    // Misconfigured servers put a charset in this header, which is ignored.
    let is_compression = |name: &str| {
        ["gzip", "deflate", "zstd", "br", "compress"]
            .iter()
            .any(|compression| name.contains(compression))
    };
    let encoding = encoding.filter(|name| is_compression(name));
    // Some servers send a part under status 200.
    let is_part = response.status() == StatusCode::PARTIAL_CONTENT
        || headers.contains_key(header::CONTENT_RANGE);
    let (part_start, size) = if is_part {
        let parse = |text: &str| {
            let (start, rest) = text.strip_prefix("bytes")?.split_once('-')?;
            Some((Some(start.trim().parse().ok()?), rest.split_once('/')?.1.parse().ok()))
        };
        let range = text(headers, header::CONTENT_RANGE).and_then(parse);
        range.ok_or(RequestError::RangeIgnored)?
    } else {
        let length = text(headers, header::CONTENT_LENGTH).and_then(|text| text.parse().ok());
        (None, length.filter(|_| encoding.is_none()))
    };
    let tag = text(headers, header::ETAG).map(VersionStamp::plain_tag);
    let modified = text(headers, header::LAST_MODIFIED).map(str::to_owned);
    let body = http::Response::from(response)
        .into_body()
        .into_data_stream()
        .map_err(convert_error)
        .fuse()
        .boxed();
    Ok(Reply { stamp: VersionStamp { tag, modified, size }, part_start, encoding, body })
}
