//! Sends `object_store`'s requests through our HTTP client, and recovers our errors from its own.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};

use super::invalid_keys;
use crate::remote::http_client::{self, Network, Request};
use crate::remote::request_error::RequestError;

/// Far above a page of a listing, or a token.
const MAX_BODY_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub(super) struct Bridge(pub(super) Network);

/// A request with this extension is signed but not sent. It is stored here, so that the caller can
/// send it and stream the reply.
#[derive(Clone, Default)]
pub(super) struct Signed(Arc<Mutex<Option<Request>>>);

impl Signed {
    pub(super) fn take(&self) -> Option<Request> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl HttpConnector for Bridge {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Bridge {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.send(request).await.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
    }
}

impl Bridge {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, RequestError> {
        let (mut parts, body) = request.into_parts();
        let url = parts.uri.to_string().parse();
        let url = url.map_err(|_| RequestError::Unsupported("the endpoint is malformed".into()))?;
        parts.headers.extend(parts.extensions.remove::<HeaderMap>().unwrap_or_default());
        let body = body.as_bytes().cloned().unwrap_or_default();
        let request = Request { method: parts.method, url, headers: parts.headers, body };
        if let Some(signed) = parts.extensions.get::<Signed>() {
            *signed.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(request);
            return Err(RequestError::Unusable("the request was handed back".into()));
        }
        let is_listing =
            request.url.query_pairs().any(|(name, _)| name == "list-type" || name == "comp");
        let (parts, body) = read_body(self.0.send(request).await?).await?.into_parts();
        let body = match body {
            xml if is_listing => invalid_keys::remove(&String::from_utf8_lossy(&xml))?.into(),
            other => other.into(),
        };
        Ok(HttpResponse::from_parts(parts, body))
    }
}

/// Reads the whole of a reply that is not data.
pub(super) async fn read_body(
    response: reqwest::Response,
) -> Result<http::Response<Bytes>, RequestError> {
    let (parts, body) = http::Response::from(response).into_parts();
    let body = http_body_util::Limited::new(body, MAX_BODY_BYTES).collect().await;
    let body = body.map_err(|error| match error.downcast() {
        Ok(error) => http_client::convert_error(*error),
        Err(error) => RequestError::Unusable(error.to_string()),
    })?;
    Ok(http::Response::from_parts(parts, body.to_bytes()))
}

pub(super) fn convert_error(error: object_store::Error) -> RequestError {
    let top: &(dyn std::error::Error + 'static) = &error;
    let mut chain = std::iter::successors(Some(top), |error| (*error).source());
    match (chain.find_map(|error| error.downcast_ref::<RequestError>()), &error) {
        (Some(error), _) => error.clone(),
        (None, object_store::Error::InvalidPath { source }) => {
            RequestError::Unsupported(format!("the listing holds a key that is no path: {source}"))
        }
        (None, _) => RequestError::Unusable(format!("unusable reply: {}", http_client::cause(top))),
    }
}
