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
    #[error("expected a file, found a folder")]
    Folder,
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
    /// The scheme, host and port that refused.
    pub(super) origin: String,
    /// The user's limit on waiting, if that is why the request is not tried again.
    pub(super) exceeded_wait: Option<Duration>,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HTTP {}", self.status)?;
        self.code.iter().try_for_each(|code| write!(f, ", {code}"))?;
        self.retry_after
            .iter()
            .try_for_each(|delay| write!(f, ", try again in {} s", delay.as_secs_f64().ceil()))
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

    /// S3 names the bucket's region in other refusals too, so the code decides. A reply to `HEAD` has
    /// none.
    pub(super) fn is_wrong_region(&self) -> bool {
        match (self.code.as_deref(), self.status.as_u16()) {
            (Some("PermanentRedirect" | "IllegalLocationConstraintException"), _) => true,
            (Some("AuthorizationHeaderMalformed"), _) | (_, 301 | 302 | 307) | (None, 400) => {
                self.region.is_some()
            }
            _ => false,
        }
    }

    /// Whether the server asks for a pause, and is not just failing.
    pub(super) fn is_rate_limit(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS
            || (self.retry_after.is_some() && is_transient(self.status))
            || matches!(self.code.as_deref(), Some("SlowDown" | "ServerBusy"))
    }

    /// Whether other credentials might be let in. Azure has two codes of its own for a request
    /// without any.
    pub(super) fn is_denial(&self) -> bool {
        matches!(self.status.as_u16(), 401 | 403)
            || matches!(self.code.as_deref(), Some("ResourceNotFound" | "PublicAccessNotPermitted"))
    }
}

fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 506..)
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

    pub(super) fn is_denial(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.is_denial())
    }

    pub(super) fn is_rate_limit(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.is_rate_limit())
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
            || matches!(self, Self::Refused(refusal) if is_transient(refusal.status))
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
            Self::Refused(ref refusal) if refusal.is_denial() => {
                Error::Denied { location, reason: format!("access denied ({self}); {hint}") }
            }
            Self::Refused(refusal) => {
                let mut reason = format!("the server answered {refusal}");
                reason.extend(refusal.exceeded_wait.map(|limit| format!(
                    "; the wait would exceed {} s, which the storage option `max_wait` or SOURCEBOOK_MAX_WAIT can raise",
                    limit.as_secs_f64()
                )));
                Error::Network { location, reason, source: None }
            }
            Self::Folder => Error::InvalidLocation { location, reason: self.to_string() },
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
