//! `storage_options` as fsspec's users write them: flat or keyed by layer, with nested keyword groups.

use serde_json::{Map, Value};

use crate::{Error, Result};

pub(crate) type Options = Map<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Layer {
    S3,
    Gcs,
    Azure,
    Http,
    Cache,
    /// Local files, archives and the embedder's stores, which need nothing.
    Plain,
}

const LAYERS: [Layer; 6] =
    [Layer::S3, Layer::Gcs, Layer::Azure, Layer::Http, Layer::Cache, Layer::Plain];
/// The options inside these mappings count as if they were at the top level.
const GROUPS: [&str; 3] = ["client_kwargs", "config_kwargs", "target_options"];
const ALIASES: [(&str, &str); 11] = [
    ("aws_access_key_id", "key"),
    ("aws_secret_access_key", "secret"),
    ("aws_session_token", "token"),
    ("username", "key"),
    ("password", "secret"),
    ("profile_name", "profile"),
    ("proxy", "proxies"),
    ("region", "region_name"),
    ("read_timeout", "timeout"),
    ("ssl", "verify"),
    ("verify_ssl", "verify"),
];
/// These options only tune the internals of fsspec or botocore and change no value, so they are
/// accepted and ignored.
const TUNING: &[&str] = &[
    "account_id_endpoint_mode",
    "allow_redirects",
    "assume_container_exists",
    "asynchronous",
    "auto_mkdir",
    "block_size",
    "blocksize",
    "cache_check",
    "cache_regions",
    "cache_timeout",
    "cache_type",
    "check_connection",
    "check_files",
    "connect_timeout",
    "connection_timeout",
    "consistency",
    "default_block_size",
    "default_cache_type",
    "default_fill_cache",
    "default_location",
    "defaults_mode",
    "disable_request_compression",
    "encoded",
    "endpoint_discovery_enabled",
    "expiry_time",
    "fixed_upload_size",
    "inject_host_prefix",
    "listings_expiry_time",
    "local_expiry_check",
    "max_concurrency",
    "max_paths",
    "max_pool_connections",
    "parameter_validation",
    "payload_signing_enabled",
    "request_checksum_calculation",
    "request_min_compression_size_bytes",
    "requests_timeout",
    "response_checksum_validation",
    "retries",
    "s3_disable_express_session_auth",
    "same_names",
    "same_scheme",
    "signature_version",
    "simple_links",
    "skip_instance_cache",
    "socket_timeout",
    "tcp_keepalive",
    "trust_env",
    "us_east_1_regional_endpoint",
    "use_accelerate_endpoint",
    "use_listings_cache",
    "use_ssl",
    "user_agent",
    "user_agent_appid",
    "user_agent_extra",
    "version_aware",
];

/// Whether an option is an HTTP header. pandas passes headers directly as the options of a URL.
pub(crate) fn is_header(name: &str) -> bool {
    name.contains('-') || name.starts_with(|first: char| first.is_ascii_uppercase())
}

impl Layer {
    /// The layer that serves URLs of this scheme.
    pub(crate) fn of(scheme: &str) -> Self {
        let servers = [Self::S3, Self::Gcs, Self::Azure, Self::Http];
        servers.into_iter().find(|layer| layer.names().contains(&scheme)).unwrap_or(Self::Plain)
    }

    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::S3 => &["s3", "s3a"],
            Self::Gcs => &["gcs", "gs"],
            Self::Azure => &["az", "abfs", "abfss", "azure"],
            Self::Http => &["http", "https"],
            Self::Cache => &["simplecache", "filecache"],
            Self::Plain => &["file", "local", "zip", "tar", "blockcache"],
        }
    }

    /// The options that say who receives a request.
    pub(crate) fn address_options(self) -> &'static [&'static str] {
        match self {
            Self::S3 | Self::Gcs => &["endpoint_url", "verify", "proxies"],
            Self::Azure => &[
                "account_name",
                "account_host",
                "connection_string",
                "endpoint_url",
                "verify",
                "proxies",
            ],
            Self::Http => &["verify", "proxies"],
            Self::Cache | Self::Plain => &[],
        }
    }

    /// The options that say who sends a request.
    pub(crate) fn identity_options(self) -> &'static [&'static str] {
        match self {
            Self::S3 => &["anon", "key", "secret", "token", "profile"],
            Self::Gcs => &["anon", "token"],
            Self::Azure => &[
                "anon",
                "account_key",
                "sas_token",
                "credential",
                "tenant_id",
                "client_id",
                "client_secret",
            ],
            Self::Http => &["headers", "auth", "username", "password"],
            Self::Cache | Self::Plain => &[],
        }
    }

    fn options(self) -> impl Iterator<Item = &'static str> {
        let others: &[&str] = match self {
            Self::S3 => &[
                "region_name",
                "requester_pays",
                "addressing_style",
                "use_dualstack_endpoint",
                "use_fips_endpoint",
                "s3_additional_kwargs",
                "timeout",
                "max_wait",
            ],
            Self::Gcs => &["project", "access", "requester_pays", "timeout", "max_wait"],
            Self::Azure | Self::Http => &["timeout", "max_wait"],
            Self::Cache => &["cache_storage"],
            Self::Plain => &[],
        };
        self.identity_options().iter().chain(self.address_options()).chain(others).copied()
    }

    /// This layer's options under their plain names. `used` is its name in the location. What is
    /// meant for another layer is left out, and what no layer knows is an error.
    pub(crate) fn select(self, written: &Options, used: &str) -> Result<Options> {
        let mut selected = Options::new();
        let (keyed, flat): (Vec<_>, Vec<_>) = written.iter().partition(|(name, _)| {
            LAYERS.iter().any(|layer| layer.names().contains(&name.as_str()))
        });
        for (name, value) in flat {
            self.select_option(name, value, &LAYERS, &mut selected)?;
        }
        // `gs` and `gcs` are one layer, but the two caches are not.
        let is_for_layer = |name: &str| match self {
            Self::Cache | Self::Plain => name == used,
            _ => self.names().contains(&name),
        };
        for (name, value) in keyed.into_iter().filter(|(name, _)| is_for_layer(name)) {
            self.select_group(name, value, &[self], &mut selected)?;
        }
        Ok(selected)
    }

    fn select_group(
        self,
        name: &str,
        group: &Value,
        known: &[Self],
        out: &mut Options,
    ) -> Result<()> {
        match group {
            Value::Null => Ok(()),
            Value::Object(group) => group
                .iter()
                .try_for_each(|(name, value)| self.select_option(name, value, known, out)),
            _ => Err(Error::option(format!("the storage option '{name}' must be a mapping"))),
        }
    }

    fn select_option(
        self,
        written: &str,
        value: &Value,
        known: &[Self],
        out: &mut Options,
    ) -> Result<()> {
        // botocore's `config_kwargs` has a group `s3` of its own.
        if GROUPS.contains(&written) || written == "s3" {
            return self.select_group(written, value, known, out);
        }
        let is_for_layer = |name| self.options().any(|option| option == name);
        let alias = ALIASES.iter().find(|alias| alias.0 == written && !is_for_layer(written));
        let name = alias.map_or(written, |alias| alias.1);
        let valid = || known.iter().flat_map(|layer| layer.options());
        if self == Self::Cache && is_header(name) {
            // Headers belong to the layer below, which checks them.
        } else if is_for_layer(name) || (self == Self::Http && is_header(name)) {
            out.extend((!value.is_null()).then(|| (name.to_owned(), value.clone())));
        } else if !value.is_null() && !TUNING.contains(&name) && valid().all(|other| other != name)
        {
            let candidates = self.options().chain(valid()).chain(GROUPS);
            let near = candidates
                .map(|candidate| (strsim::osa_distance(candidate, name), candidate))
                .min_by_key(|(distance, _)| *distance);
            let near = near.filter(|(distance, _)| *distance <= name.len().div_ceil(3));
            let hint =
                near.map(|(_, near)| format!("; did you mean '{near}'?")).unwrap_or_default();
            let listed = Vec::from_iter(self.options()).join(", ");
            let listed =
                if listed.is_empty() { listed } else { format!(" (valid here: {listed})") };
            return Err(Error::option(format!("unknown storage option '{written}'{hint}{listed}")));
        }
        Ok(())
    }
}
