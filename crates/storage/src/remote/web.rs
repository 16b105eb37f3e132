//! Web servers. `object_store`'s own client cannot read a reply without a length, and takes a whole
//! reply to a ranged request for an error.

use async_trait::async_trait;
use base64::Engine;
use http::Method;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::client::{self, Network, Request};
use super::fault::Fault;
use super::settings::wrong_type;
use super::transport::{Ask, Page, Reply, Transport};
use crate::Result;
use crate::access::Settings;
use crate::location::Server;

pub(super) struct Web {
    origin: String,
    query: String,
    headers: HeaderMap,
    network: Network,
}

impl Web {
    pub(super) fn new(server: &Server, settings: &Settings) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(auth) = settings.options.get("auth") {
            let (user, password) = serde_json::from_value::<(String, String)>(auth.clone())
                .map_err(|_| wrong_type("auth", "a list of a user's name and a password"))?;
            let encoded = base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}"));
            headers
                .extend(secret(&format!("Basic {encoded}")).map(|it| (header::AUTHORIZATION, it)));
        }
        if let Some(given) = settings.options.get("headers") {
            let wrong = || wrong_type("headers", "a mapping of headers' names to lines of text");
            for (name, value) in given.as_object().ok_or_else(wrong)? {
                let value = match value {
                    Value::String(text) => secret(text),
                    Value::Number(number) => secret(&number.to_string()),
                    _ => None,
                };
                headers.insert(
                    HeaderName::try_from(name).map_err(|_| wrong())?,
                    value.ok_or_else(wrong)?,
                );
            }
        }
        headers.remove(header::RANGE);
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let network = settings.network(None)?;
        Ok(Self { origin: server.origin(), query: server.query.clone(), headers, network })
    }
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

#[async_trait]
impl Transport for Web {
    async fn get(&self, key: &str, ask: Ask) -> std::result::Result<Reply, Fault> {
        let url = format!("{}/{key}{}", self.origin, self.query).parse();
        let url =
            url.map_err(|error| Fault::Unsupported(format!("the URL is malformed: {error}")))?;
        let mut headers = self.headers.clone();
        if let Ask::Part(range) = &ask {
            let range = HeaderValue::try_from(format!("bytes={}-{}", range.start, range.end - 1));
            headers.extend(range.ok().map(|range| (header::RANGE, range)));
        }
        let method = if matches!(ask, Ask::Head) { Method::HEAD } else { Method::GET };
        let request = Request { method, url, headers, body: bytes::Bytes::new() };
        client::reply(self.network.send(request).await?)
    }

    async fn list(&self, _: &str, _: bool, _: Option<String>) -> std::result::Result<Page, Fault> {
        Err(Fault::Unsupported("a web server cannot be listed; name its files in a list".into()))
    }

    fn endpoint(&self) -> String {
        String::new()
    }

    fn hint(&self) -> &str {
        "a signed URL may have expired, and the storage option `headers` can carry a token"
    }
}
