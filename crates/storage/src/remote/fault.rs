//! Why a request failed, and whether to try it again. No fault quotes a URL or a reply's body,
//! since either may hold secrets.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use http::StatusCode;

use crate::{Error, Location};

const MAX_TRIES: u32 = 9;
/// A server that has never answered is more likely mistyped or down than busy.
const MAX_FIRST_CONNECTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(4);
/// How long a request is repeated while no byte of it arrives.
const PATIENCE: Duration = Duration::from_secs(100);

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("{0}")]
    Refused(Box<Refusal>),
    #[error("cannot reach the server: {0}")]
    Connect(String),
    #[error("the connection broke: {0}")]
    Broken(String),
    /// A reply that asking again would not mend.
    #[error("{0}")]
    Unusable(String),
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
    /// A part was asked for, and the whole came.
    #[error("the server ignores ranges")]
    Unranged,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// An object store's own word for it, such as `NoSuchBucket`.
    pub(super) code: Option<String>,
    /// Where S3 says that the bucket lies.
    pub(super) region: Option<String>,
    pub(super) retry_after: Option<Duration>,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HTTP {}", self.status)?;
        self.code.iter().try_for_each(|code| write!(f, ", {code}"))?;
        self.retry_after.iter().try_for_each(|it| write!(f, ", try again in {} s", it.as_secs()))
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

impl From<StatusCode> for Fault {
    fn from(status: StatusCode) -> Self {
        Self::Refused(Refusal { status, ..Refusal::default() }.into())
    }
}

impl Fault {
    pub(super) fn status(&self) -> Option<u16> {
        if let Self::Refused(refusal) = self { Some(refusal.status.as_u16()) } else { None }
    }

    pub(super) fn is_missing(&self) -> bool {
        matches!(self.status(), Some(404 | 410))
    }

    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::Connect(_) | Self::Broken(_))
            || matches!(self.status(), Some(408 | 429 | 500 | 502..=504 | 506..))
    }

    /// `hint` says what to do about a denial.
    pub(super) fn at(self, location: &Location, hint: &str) -> Error {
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
            Self::Refused(_) => {
                Error::Network { location, reason: format!("the server answered {self}") }
            }
            Self::Denied(reason) => Error::Denied { location, reason },
            Self::Unsupported(reason) => Error::Unsupported { location, reason },
            Self::Changed => Error::Changed { location },
            other => Error::Network { location, reason: other.to_string() },
        }
    }
}

/// The tries of one request since it last brought anything.
pub(super) struct Retry {
    tries: u32,
    since: Instant,
}

impl Retry {
    pub(super) fn new() -> Self {
        Self { tries: 0, since: Instant::now() }
    }

    /// Pauses before the next try, or gives the fault back if there is to be none.
    pub(super) async fn after(&mut self, fault: Fault, has_answered: bool) -> Result<(), Fault> {
        self.tries += 1;
        let most = match fault {
            Fault::Connect(_) if !has_answered => MAX_FIRST_CONNECTS,
            _ => MAX_TRIES,
        };
        // Jitter keeps many requests from coming back at the same instant.
        let jitter = 0.5 + (RandomState::new().hash_one(0) % 512) as f64 / 1024.0;
        let mut pause = (FIRST_PAUSE * (1 << self.tries) / 2).min(MAX_PAUSE).mul_f64(jitter);
        if let Fault::Refused(refusal) = &fault {
            pause = pause.max(refusal.retry_after.unwrap_or_default());
        }
        if !fault.may_pass() || self.tries >= most || self.since.elapsed() + pause > PATIENCE {
            return Err(fault);
        }
        tokio::time::sleep(pause).await;
        Ok(())
    }
}
