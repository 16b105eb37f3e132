//! Typed access to one server's options. A message names an option, and never its value.

use std::time::Duration;

use serde_json::Value;

use super::http_client::Network;
use super::tls::Verify;
use crate::access::Settings;
use crate::{Error, Location, Result};

const DEFAULT_READ_TIMEOUT: Duration = Duration::from_secs(30);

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
                None => Verify::System,
            },
        };
        let seconds = |text: String| {
            let valid = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
            valid.map(Duration::from_secs_f64).ok_or_else(|| wrong_type("timeout", "seconds"))
        };
        Ok(Network {
            verify,
            read_timeout: self.text("timeout")?.map_or(Ok(DEFAULT_READ_TIMEOUT), seconds)?,
        })
    }

    /// Whether the user's own credentials may go to `chosen`, given the endpoints that they configured.
    pub(super) fn may_send_credentials(&self, chosen: Option<&str>, configured: &[String]) -> bool {
        let is_chosen = |text: &String| endpoint(text).is_ok_and(|parsed| Some(&*parsed) == chosen);
        self.has_users_address
            || (!self.options.contains_key("verify") && configured.iter().any(is_chosen))
    }
}

pub(super) fn local_path(text: &str) -> Result<std::path::PathBuf> {
    let location = Location::parse(text)?;
    let path = location.as_path().map(Into::into);
    path.ok_or_else(|| Error::invalid(&location, "expected a path on this machine"))
}
