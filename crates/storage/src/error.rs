use std::io;
use std::sync::Arc;

/// The result of a storage operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a storage operation failed. A message about a file starts with its location.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages document the fields")]
pub enum Error {
    /// Nothing lies at the location.
    #[error("{location}: no such file or folder")]
    #[non_exhaustive]
    NotFound { location: String },
    /// The server has nothing at the location.
    #[error("{location}: not found ({reason})")]
    #[non_exhaustive]
    Absent { location: String, reason: String },
    /// A glob matched nothing.
    #[error("{pattern}: no file matches this pattern")]
    #[non_exhaustive]
    NoMatch { pattern: String },
    /// The location cannot name what was asked for.
    #[error("{location}: {reason}")]
    #[non_exhaustive]
    InvalidLocation { location: String, reason: String },
    /// The location or the archive needs something that Sourcebook lacks.
    #[error("{location}: {reason}")]
    #[non_exhaustive]
    Unsupported { location: String, reason: String },
    /// A read went past the end of the file.
    #[error("{location}: the file is cut short: expected at least {expected} bytes, found {size}")]
    #[non_exhaustive]
    Truncated { location: String, expected: u64, size: u64 },
    /// An archive is damaged.
    #[error("{location}: {reason}")]
    #[non_exhaustive]
    Damaged { location: String, reason: String },
    /// The file is no longer the one that was opened.
    #[error("{location}: the file has changed since it was opened; open the source again")]
    #[non_exhaustive]
    Changed { location: String },
    /// The server, or a lack of trust, forbids the read.
    #[error("{location}: {reason}")]
    #[non_exhaustive]
    Denied { location: String, reason: String },
    /// The server gave no answer, or none that can be used, however often it was asked.
    #[error("{location}: {reason}")]
    #[non_exhaustive]
    Network {
        location: String,
        reason: String,
        source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    },
    /// A storage option, or a setting in the environment, is wrong.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidOption { reason: String },
    /// The caller asked for the work to stop; see [`Interrupt`](crate::Interrupt).
    #[error("interrupted")]
    Interrupted,
    /// The operating system refused.
    #[error("{location}: {error}")]
    #[non_exhaustive]
    Io {
        location: String,
        #[source]
        error: io::Error,
    },
}

impl Error {
    /// Gives an I/O error its location. One that an [`ObjectReader`](crate::ObjectReader) raised
    /// turns back into the error that it carries.
    pub fn from_io(location: impl ToString, error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(inner) => inner,
            Err(error) if is_absent(&error) => Self::NotFound { location: location.to_string() },
            Err(error) => Self::Io { location: location.to_string(), error },
        }
    }

    /// The file, folder or pattern that the error is about.
    pub fn location(&self) -> Option<&str> {
        match self {
            Self::NotFound { location }
            | Self::Absent { location, .. }
            | Self::NoMatch { pattern: location }
            | Self::InvalidLocation { location, .. }
            | Self::Unsupported { location, .. }
            | Self::Truncated { location, .. }
            | Self::Damaged { location, .. }
            | Self::Changed { location }
            | Self::Denied { location, .. }
            | Self::Network { location, .. }
            | Self::Io { location, .. } => Some(location),
            Self::InvalidOption { .. } | Self::Interrupted => None,
        }
    }

    /// Whether this says that nothing lies at `wanted`. Something else that a read needs may be missing
    /// too, such as the folder for temporary files.
    pub fn is_missing(&self, wanted: &dyn std::fmt::Display) -> bool {
        match self {
            Self::Absent { location, .. } | Self::NotFound { location } => {
                *location == wanted.to_string()
            }
            _ => false,
        }
    }

    pub(crate) fn invalid(location: impl ToString, reason: impl ToString) -> Self {
        Self::InvalidLocation { location: location.to_string(), reason: reason.to_string() }
    }

    pub(crate) fn unsupported(location: impl ToString, reason: impl ToString) -> Self {
        Self::Unsupported { location: location.to_string(), reason: reason.to_string() }
    }

    pub(crate) fn option(reason: impl ToString) -> Self {
        Self::InvalidOption { reason: reason.to_string() }
    }

    pub(crate) fn damaged(location: impl ToString, reason: impl ToString) -> Self {
        Self::Damaged { location: location.to_string(), reason: reason.to_string() }
    }
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
