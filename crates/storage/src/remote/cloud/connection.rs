//! How to reach one bucket, as each provider's module works it out from the options.

use http::HeaderMap;

use crate::options::Layer;
use crate::remote::http_client::Network;
use crate::{Error, Location};

/// Everything that a store is built from. Equal configurations share one store.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct StoreConfig {
    pub(super) layer: Layer,
    /// The settings, under `object_store`'s names for them.
    pub(super) settings: Vec<(&'static str, String)>,
    pub(super) network: Network,
}

impl StoreConfig {
    pub(super) fn set(&mut self, name: &'static str, value: impl Into<Option<String>>) {
        self.settings.extend(value.into().map(|value| (name, value)));
    }

    pub(super) fn set_anonymous(&mut self) {
        self.set("skip_signature", "true".to_owned());
    }
}

pub(super) struct Connection {
    pub(super) store_config: StoreConfig,
    /// Whether the credentials come from the instance metadata service.
    pub(super) uses_metadata_service: bool,
    /// Whether a request may be repeated in the region that the server names.
    pub(super) follows_region: bool,
    pub(super) headers: HeaderMap,
    pub(super) endpoint: String,
    pub(super) hint: &'static str,
}

impl Connection {
    pub(super) fn new(store_config: StoreConfig, endpoint: String, hint: &'static str) -> Self {
        Self {
            store_config,
            uses_metadata_service: false,
            follows_region: false,
            headers: HeaderMap::new(),
            endpoint,
            hint,
        }
    }
}

/// The error for an endpoint that an untrusted catalog chose, which gets none of the user's
/// credentials.
pub(super) fn untrusted_endpoint(at: &Location, endpoint: &str) -> Error {
    let reason = format!(
        "a remote catalog chose the endpoint {endpoint}, and your credentials are not sent there unless you trust the catalog (--trust, trust=True or SOURCEBOOK_TRUST); for public data, the entry can set the storage option `anon`"
    );
    Error::Denied { location: at.to_string(), reason }
}

/// Credentials go into headers, where `object_store` would panic on anything but a line of ASCII.
pub(super) fn require_ascii(name: &str, value: String) -> crate::Result<String> {
    match value.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(value),
        false => Err(Error::option(format!("the {name} holds a space or another odd character"))),
    }
}
