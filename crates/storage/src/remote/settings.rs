//! Typed access to one server's options. A message names an option, and never its value.

use std::time::Duration;

use serde_json::Value;

use super::http_client::{Network, Proxies};
use super::tls::Verify;
use crate::access::Settings;
use crate::{Error, Location, Result};

const DEFAULT_READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Twice the longest window of a rate limit in common use, which is Hugging Face's.
const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(600);
const MAX_SECONDS: f64 = 86_400.0;

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn wrong_type(name: &str, expected: &str) -> Error {
    Error::option(format!("the storage option '{name}' must be {expected}"))
}

/// Reads a boolean, which templates and command lines give as text.
pub(super) fn as_flag(value: &Value) -> Option<bool> {
    match value.as_str().map_or_else(|| value.to_string(), str::to_ascii_lowercase).as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// Whether the instance metadata service may be asked. All clouds have it at the same address.
pub(super) fn may_use_metadata_service() -> bool {
    let is_set = |name| variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    !is_set("AWS_EC2_METADATA_DISABLED")
}

/// Normalises an endpoint, so that two can be compared.
pub(super) fn endpoint(text: &str) -> Result<String> {
    let url = url::Url::parse(text.trim()).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.query(), url.fragment()) == ("", None, None)
    });
    let url = url.ok_or_else(|| wrong_type("endpoint_url", "a URL such as https://host:9000"))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

impl Settings {
    pub(super) fn text(&self, name: &str) -> Result<Option<String>> {
        match self.options.get(name) {
            None => Ok(None),
            Some(Value::String(text)) => {
                Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
            }
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => Err(wrong_type(name, "text")),
        }
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>> {
        let flag = |value| as_flag(value).ok_or_else(|| wrong_type(name, "true or false"));
        self.options.get(name).map(flag).transpose()
    }

    /// `bundle` is the file of certificates to use if the options name none.
    pub(super) fn network(&self, bundle: Option<String>) -> Result<Network> {
        let verify = match self.options.get("verify").and_then(as_flag) {
            Some(true) => Verify::System,
            Some(false) => Verify::Off,
            None => match self.text("verify")?.or(bundle) {
                Some(path) => Verify::Bundle(local_path(&path)?),
                None => match variable("REQUESTS_CA_BUNDLE") {
                    Some(path) => Verify::SystemAndBundle(local_path(&path)?),
                    None => Verify::System,
                },
            },
        };
        let seconds = |text: String| {
            let valid = text.parse().ok().filter(|seconds| (0.001..=MAX_SECONDS).contains(seconds));
            valid.map(Duration::from_secs_f64).ok_or_else(|| wrong_type("timeout", "seconds"))
        };
        Ok(Network {
            verify,
            read_timeout: self.text("timeout")?.map_or(Ok(DEFAULT_READ_TIMEOUT), seconds)?,
            proxies: self.proxies()?,
        })
    }

    /// botocore takes a proxy for each scheme, and aiohttp takes one for both.
    fn proxies(&self) -> Result<Proxies> {
        let Some(given) = self.options.get("proxies") else { return Ok(Proxies::default()) };
        let wrong =
            || wrong_type("proxies", "a proxy's URL, or a mapping of http and https to URLs");
        let for_scheme = |scheme: &str| {
            let text = match if given.is_object() { &given[scheme] } else { given } {
                Value::Null => return Ok(None),
                Value::String(text) if text.is_empty() => return Ok(None),
                Value::String(host) => with_scheme("http", host.clone()),
                _ => return Err(wrong()),
            };
            let url = url::Url::parse(&text).ok();
            url.filter(|url| matches!(url.scheme(), "http" | "https")).map(Some).ok_or_else(wrong)
        };
        Ok(Proxies { http: for_scheme("http")?, https: for_scheme("https")?, is_direct: false })
    }

    /// How long a server's rate limit may hold a request back.
    pub(super) fn max_wait(&self) -> Result<Duration> {
        let Some(text) = self.text("max_wait")?.or(variable("SOURCEBOOK_MAX_WAIT")) else {
            return Ok(DEFAULT_MAX_WAIT);
        };
        let valid = text.parse().ok().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
        valid.map(Duration::from_secs_f64).ok_or_else(|| {
            Error::option(format!(
                "the storage option 'max_wait' and SOURCEBOOK_MAX_WAIT must be 0 to {MAX_SECONDS} seconds"
            ))
        })
    }

    /// Whether the options may let someone other than the endpoint answer in its name.
    pub(super) fn may_be_intercepted(&self) -> bool {
        self.options.contains_key("verify")
    }

    /// Whether the user's own credentials may go to `chosen`, given the endpoints that they configured.
    pub(super) fn may_send_credentials(&self, chosen: Option<&str>, configured: &[String]) -> bool {
        let is_chosen = |text: &String| endpoint(text).is_ok_and(|parsed| Some(&*parsed) == chosen);
        self.has_users_address || (!self.may_be_intercepted() && configured.iter().any(is_chosen))
    }
}

pub(super) fn local_path(text: &str) -> Result<std::path::PathBuf> {
    let location = Location::parse(text)?;
    let path = location.as_path().map(Into::into);
    path.ok_or_else(|| Error::invalid(&location, "expected a path on this machine"))
}

/// A URL as it is, or a bare host with this scheme before it.
pub(super) fn with_scheme(scheme: &str, host: String) -> String {
    if host.contains("://") { host } else { format!("{scheme}://{host}") }
}
