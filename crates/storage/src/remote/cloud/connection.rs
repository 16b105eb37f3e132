//! How to reach one bucket, as each provider's module works it out from the options.

use http::HeaderMap;

use super::aws_host::AwsHost;
use super::token::TokenSource;
use crate::options::Layer;
use crate::remote::http_client::Network;
use crate::{Error, Location};

/// Everything that a store is built from. Equal configurations share one store.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct StoreConfig {
    pub(super) layer: Layer,
    /// The settings, under `object_store`'s names for them. The last of a name counts.
    pub(super) settings: Vec<(&'static str, String)>,
    pub(super) network: Network,
    pub(super) token_source: Option<TokenSource>,
    /// The machine's identities, in the order in which they are tried. An anonymous store turns to
    /// them only once it is refused.
    pub(super) identities: Vec<Identity>,
    /// S3's own host, unless an endpoint was named.
    pub(super) aws_host: Option<AwsHost>,
    /// Headers for S3's objects, which the signature must cover.
    pub(super) signed_headers: Vec<(&'static str, String)>,
}

/// A way to get credentials that no option gave.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub(super) settings: Vec<(&'static str, String)>,
    /// Whether only an attempt can tell if the machine has it.
    pub(super) may_be_absent: bool,
}

impl StoreConfig {
    pub(super) fn new(layer: Layer, network: Network) -> Self {
        Self {
            layer,
            settings: Vec::new(),
            network,
            token_source: None,
            identities: Vec::new(),
            aws_host: None,
            signed_headers: Vec::new(),
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.settings.iter().any(|(setting, _)| *setting == name)
    }

    pub(super) fn is_anonymous(&self) -> bool {
        self.has("skip_signature")
    }

    /// Sets S3's region, and the endpoint that goes with it.
    pub(super) fn set_region(&mut self, region: &str) {
        self.set("region", region.to_owned());
        self.set("endpoint", self.aws_host.as_ref().map(|host| host.endpoint(region)));
    }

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
    pub(super) hint: String,
}

impl Connection {
    pub(super) fn new(store_config: StoreConfig, endpoint: String, hint: &str) -> Self {
        let endpoint = endpoint + &store_config.network.proxies.cache_key();
        Self {
            store_config,
            uses_metadata_service: false,
            follows_region: false,
            headers: HeaderMap::new(),
            endpoint,
            hint: hint.to_owned(),
        }
    }
}

/// The error for an endpoint that an untrusted catalog chose, which gets none of the user's
/// credentials.
pub(super) fn untrusted_endpoint(at: &Location, endpoint: Option<&str>) -> Error {
    let endpoint = endpoint.unwrap_or("without TLS checks");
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
