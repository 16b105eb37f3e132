//! Short-lived credentials that `object_store` cannot fetch itself: those of a container on AWS, and
//! those for a refresh token of Google's.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use http::Method;
use http::header::{self, HeaderMap, HeaderValue};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::gcp::GcpCredential;
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use super::bridge::read_body;
use crate::remote::http_client::{Network, Proxies, Request};
use crate::remote::request_error::RequestError;

/// Credentials are renewed this long before they expire, or halfway if they are briefer.
const MARGIN: Duration = Duration::from_secs(300);

/// Where credentials are fetched.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum TokenSource {
    /// The file is read for each request, since its token is rotated. It wins over `token`.
    Container { url: Url, token: Option<String>, token_file: Option<String> },
    /// An OAuth 2 token endpoint, and the encoded form that it gets.
    Refresh { url: Url, form: String },
}

impl TokenSource {
    fn request(&self) -> Result<Request, RequestError> {
        let mut headers = HeaderMap::new();
        match self {
            Self::Container { url, token, token_file } => {
                let read = |path: &String| {
                    let failed = |error| RequestError::Local(format!("{path}: {error}"));
                    std::fs::read_to_string(path).map_err(failed)
                };
                if let Some(token) = token_file.as_ref().map(read).transpose()?.or(token.clone()) {
                    let malformed = "the container's authorization token is no line of text";
                    let value = HeaderValue::from_str(token.trim());
                    let value = value.map_err(|_| RequestError::Denied(malformed.into()))?;
                    headers.insert(header::AUTHORIZATION, value);
                }
                Ok(Request { method: Method::GET, url: url.clone(), headers, body: Bytes::new() })
            }
            Self::Refresh { url, form } => {
                let kind = HeaderValue::from_static("application/x-www-form-urlencoded");
                headers.insert(header::CONTENT_TYPE, kind);
                let body = form.clone().into();
                Ok(Request { method: Method::POST, url: url.clone(), headers, body })
            }
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Container { .. } => "the container's service for credentials",
            Self::Refresh { .. } => "the service for Google's refresh tokens",
        }
    }
}

/// Credentials that come as JSON.
pub(super) trait FromReply: Sized + Send + Sync + 'static {
    /// The credentials, and how long they last.
    fn from_reply(reply: &Value) -> Option<(Self, Duration)>;
}

/// A field that goes into a header, where `object_store` would panic on anything but ASCII.
fn field(reply: &Value, name: &str) -> Option<String> {
    let text = reply[name].as_str()?;
    text.bytes().all(|byte| byte.is_ascii_graphic()).then(|| text.to_owned())
}

impl FromReply for AwsCredential {
    fn from_reply(reply: &Value) -> Option<(Self, Duration)> {
        let expiry = chrono::DateTime::parse_from_rfc3339(reply["Expiration"].as_str()?).ok()?;
        let lifetime = SystemTime::from(expiry).duration_since(SystemTime::now());
        let key_id = field(reply, "AccessKeyId")?;
        let secret_key = field(reply, "SecretAccessKey")?;
        let token = field(reply, "Token");
        Some((Self { key_id, secret_key, token }, lifetime.unwrap_or_default()))
    }
}

impl FromReply for GcpCredential {
    fn from_reply(reply: &Value) -> Option<(Self, Duration)> {
        let lifetime = Duration::from_secs(reply["expires_in"].as_u64()?);
        Some((Self { bearer: field(reply, "access_token")? }, lifetime))
    }
}

/// Fetches credentials when they are first needed, and again before they expire.
pub(super) struct Renewing<C> {
    source: TokenSource,
    network: Network,
    current: Mutex<Option<Fetched<C>>>,
}

struct Fetched<C> {
    credentials: Arc<C>,
    at: Instant,
    usable_for: Duration,
}

impl<C: FromReply> Renewing<C> {
    pub(super) fn new(source: TokenSource, mut network: Network) -> Arc<Self> {
        // No proxy can reach a service within the container, or should see its token.
        if matches!(source, TokenSource::Container { .. }) {
            network.proxies = Proxies { is_direct: true, ..Proxies::default() };
        }
        Arc::new(Self { source, network, current: Mutex::new(None) })
    }

    async fn fetch(&self) -> Result<Fetched<C>, RequestError> {
        let name = self.source.name();
        let response = match self.network.send(self.source.request()?).await {
            Err(error) if error.status().is_some() && !error.is_transient() => {
                return Err(RequestError::Denied(format!("{name} gave no credentials ({error})")));
            }
            other => other?,
        };
        let reply = serde_json::from_slice(read_body(response).await?.body()).unwrap_or_default();
        let unusable = || RequestError::Unusable(format!("{name} gave an unusable reply"));
        let (credentials, lifetime) = C::from_reply(&reply).ok_or_else(unusable)?;
        let usable_for = lifetime - MARGIN.min(lifetime / 2);
        Ok(Fetched { credentials: credentials.into(), at: Instant::now(), usable_for })
    }
}

#[async_trait]
impl<C: FromReply> CredentialProvider for Renewing<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        let mut current = self.current.lock().await;
        if let Some(fetched) = current.as_ref().filter(|it| it.at.elapsed() < it.usable_for) {
            return Ok(fetched.credentials.clone());
        }
        let wrap = |error: RequestError| object_store::Error::Generic {
            store: "credentials",
            source: error.into(),
        };
        let fetched = self.fetch().await.map_err(wrap)?;
        Ok(current.insert(fetched).credentials.clone())
    }
}

impl<C> std::fmt::Debug for Renewing<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.source.name())
    }
}
