//! Why a request failed, and whether it is worth trying again. No error quotes a URL or the body of
//! a reply, since either may hold secrets.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use crate::{Error, Location};

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum RequestError {
    #[error("{0}")]
    Refused(Box<Refusal>),
    #[error("cannot reach the server: {0}")]
    Connect(Cause),
    #[error("the connection broke: {0}")]
    Broken(Cause),
    /// The reply cannot be used, and asking again would not help.
    #[error("{0}")]
    Unusable(String),
    /// A file on this machine failed, such as a bundle of certificates or a download's copy.
    #[error("{0}")]
    Local(String),
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Denied(String),
    #[error(
        "the server sent a web page, such as a login form or a list of files, and not the data"
    )]
    Page { is_index: bool },
    #[error("the file has changed")]
    Changed,
    /// A range was requested, and the server sent the whole file.
    #[error("the server ignores ranges")]
    RangeIgnored,
}

/// What went wrong with a connection, and the HTTP client's error if it reported one.
#[derive(Clone, Debug)]
pub(super) struct Cause {
    pub(super) text: String,
    pub(super) source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl From<&str> for Cause {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), source: None }
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// The object store's error code, such as `NoSuchBucket`.
    pub(super) code: Option<String>,
    /// Where S3 says that the bucket lies.
    pub(super) region: Option<String>,
    pub(super) retry_after: Option<Duration>,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HTTP {}", self.status)?;
        self.code.iter().try_for_each(|code| write!(f, ", {code}"))?;
        self.retry_after
            .iter()
            .try_for_each(|delay| write!(f, ", try again in {} s", delay.as_secs()))
    }
}

impl Refusal {
    fn advice(&self) -> Option<&'static str> {
        match self.code.as_deref()? {
            "ExpiredToken" | "InvalidToken" | "TokenRefreshRequired" => {
                Some("renew the session's token")
            }
            "RequestTimeTooSkewed" => Some("set this machine's clock"),
            _ => None,
        }
    }

    pub(super) fn is_wrong_region(&self) -> bool {
        let says_so = [
            "PermanentRedirect",
            "AuthorizationHeaderMalformed",
            "IllegalLocationConstraintException",
        ];
        self.code.as_deref().is_some_and(|code| says_so.contains(&code))
            || (self.region.is_some() && matches!(self.status.as_u16(), 301 | 307 | 400))
    }
}

impl From<StatusCode> for RequestError {
    fn from(status: StatusCode) -> Self {
        Self::Refused(Refusal { status, ..Refusal::default() }.into())
    }
}

impl RequestError {
    pub(super) fn status(&self) -> Option<u16> {
        if let Self::Refused(refusal) = self { Some(refusal.status.as_u16()) } else { None }
    }

    pub(super) fn is_missing(&self) -> bool {
        matches!(self.status(), Some(404 | 410))
    }

    /// Whether the request might succeed without its range.
    pub(super) fn is_about_range(&self) -> bool {
        matches!(self, Self::RangeIgnored) || matches!(self.status(), Some(400 | 416 | 501))
    }

    /// Whether the same request may succeed later.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Connect(_) | Self::Broken(_))
            || matches!(self.status(), Some(408 | 429 | 500 | 502..=504 | 506..))
    }

    /// Converts this into the public error for a location. `hint` is the advice for a denial.
    pub(super) fn at(self, location: &Location, hint: &str) -> Error {
        if let Self::Local(reason) = self {
            return Error::from_io(location, std::io::Error::other(reason));
        }
        let location = location.to_string();
        match self {
            Self::Refused(refusal) if refusal.is_wrong_region() => {
                let region = refusal.region.as_deref().unwrap_or("another");
                let reason = format!(
                    "wrong region: the bucket lies in {region}; set the storage option `region_name` ({refusal})"
                );
                Error::InvalidLocation { location, reason }
            }
            Self::Refused(refusal) if refusal.advice().is_some() => {
                let advice = refusal.advice().unwrap_or_default();
                Error::Denied { location, reason: format!("access denied ({refusal}); {advice}") }
            }
            _ if self.is_missing() => Error::Absent { location, reason: self.to_string() },
            _ if matches!(self.status(), Some(401 | 403)) => {
                Error::Denied { location, reason: format!("access denied ({self}); {hint}") }
            }
            Self::Refused(_) => Error::Network {
                location,
                reason: format!("the server answered {self}"),
                source: None,
            },
            Self::Denied(reason) => Error::Denied { location, reason },
            Self::Unsupported(reason) => Error::Unsupported { location, reason },
            Self::Changed => Error::Changed { location },
            Self::Connect(ref cause) | Self::Broken(ref cause) => {
                Error::Network { location, reason: self.to_string(), source: cause.source.clone() }
            }
            other => Error::Network { location, reason: other.to_string(), source: None },
        }
    }
}
