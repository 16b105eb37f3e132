use std::fmt::{self, Display};
use std::io;

use sourcebook_storage as storage;

use crate::text::nearest_name;

/// The result of anything in Sourcebook that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file is missing, or a glob matches nothing.
    NotFound,
    /// A file exists that was to be new.
    AlreadyExists,
    /// A file may not be read or written.
    PermissionDenied,
    /// No entry, column or node has that name.
    UnknownName,
    /// An argument, a parameter or a selection is wrong.
    InvalidArgument,
    /// A file or a catalog is malformed, cut short or damaged.
    InvalidData,
    /// A partition or sample number is past the end.
    OutOfRange,
    /// The input is valid, but needs something that Sourcebook lacks.
    Unsupported,
    /// The result would not fit in memory.
    OutOfMemory,
    /// The input is past a stated limit.
    TooLarge,
    /// A file changed after it was opened.
    Changed,
    /// The source has been closed.
    Closed,
    /// The caller asked for the work to stop.
    Interrupted,
    /// The operating system reported another failure.
    Io,
    /// A plugin broke its contract, or Sourcebook has a bug.
    Internal,
}

/// A failure, with every place that led to it: `catalog: entry: file: cause`.
///
/// URLs in it have their secrets masked. The text may quote names from files and catalogs. Escape it before it reaches a terminal or a page.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// How many valid names a message lists before it counts the rest.
const NAMES_SHOWN: usize = 12;

impl Error {
    /// An error of a given kind.
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self { kind, message: storage::redact(&cause.to_string()).into_owned(), source: None }
    }

    /// An [`ErrorKind::InvalidArgument`].
    pub fn invalid_argument(cause: impl Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, cause)
    }

    /// An [`ErrorKind::InvalidData`].
    pub fn invalid_data(cause: impl Display) -> Self {
        Self::new(ErrorKind::InvalidData, cause)
    }

    /// An [`ErrorKind::Unsupported`].
    pub fn unsupported(cause: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    /// An [`ErrorKind::UnknownName`] that suggests the nearest of the valid names, and lists them.
    ///
    /// ```
    /// let error = sourcebook_core::Error::unknown_name("column", "lable", ["key", "label"]);
    /// assert_eq!(error.to_string(), "unknown column 'lable'; did you mean 'label'? (valid: key, label)");
    /// ```
    pub fn unknown_name<S: AsRef<str>>(
        what: &str,
        name: &str,
        valid: impl IntoIterator<Item = S>,
    ) -> Self {
        let valid: Vec<S> = valid.into_iter().collect();
        let valid: Vec<&str> = valid.iter().map(AsRef::as_ref).collect();
        let hint = nearest_name(name, &valid).map(|near| format!("; did you mean '{near}'?"));
        let hint = hint.unwrap_or_default();
        let list = list_names(&valid);
        Self::new(ErrorKind::UnknownName, format!("unknown {what} '{name}'{hint} (valid: {list})"))
    }

    /// An [`ErrorKind::InvalidArgument`] that asks the user to choose among `names`, and lists them.
    pub fn choice_needed<'a>(request: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::invalid_argument(format!("{request}: {}", list_names(&Vec::from_iter(names))))
    }

    pub(crate) fn out_of_range(what: &str, index: usize, count: usize) -> Self {
        let valid = match count {
            0 => "there are none".to_owned(),
            1 => format!("there is only {what} 0"),
            _ => format!("there are {count}, numbered 0 to {}", count - 1),
        };
        Self::new(ErrorKind::OutOfRange, format!("{what} {index} is out of range: {valid}"))
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::new(ErrorKind::Internal, cause)
    }

    /// What a caller can do about the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The same message under another kind.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Keeps the error that caused this one, for [`std::error::Error::source`].
    #[must_use]
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Box::new(source)), ..self }
    }

    /// Puts a place in front of the message, unless the message already starts with it.
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        let place = storage::redact(&place.to_string()).into_owned();
        let starts_with = |text: &str, start: &str| {
            text.strip_prefix(start).is_some_and(|rest| rest.starts_with([':', ',']))
        };
        if place.is_empty() || starts_with(&self.message, &place) {
            return self;
        }
        // `file, node` takes the place of a bare `file`.
        let known = self.message.split_once(": ").filter(|(known, _)| starts_with(&place, known));
        self.message = format!("{place}: {}", known.map_or(&*self.message, |(_, cause)| cause));
        self
    }
}

fn list_names(names: &[&str]) -> String {
    match names.len() {
        0 => "none".to_owned(),
        n if n <= NAMES_SHOWN => names.join(", "),
        n => format!("{} and {} more", names[..NAMES_SHOWN].join(", "), n - NAMES_SHOWN),
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

fn kind_of_io(error: &io::Error) -> ErrorKind {
    match error.kind() {
        io::ErrorKind::NotFound => ErrorKind::NotFound,
        io::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
        io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
        io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
        _ => ErrorKind::Io,
    }
}

impl From<storage::Error> for Error {
    fn from(error: storage::Error) -> Self {
        use storage::Error as E;
        let kind = match &error {
            E::NotFound { .. } | E::Absent { .. } | E::NoMatch { .. } => ErrorKind::NotFound,
            E::Denied { .. } => ErrorKind::PermissionDenied,
            E::InvalidLocation { .. } | E::InvalidOption { .. } => ErrorKind::InvalidArgument,
            E::Unsupported { .. } => ErrorKind::Unsupported,
            E::Truncated { .. } | E::Damaged { .. } => ErrorKind::InvalidData,
            E::Changed { .. } => ErrorKind::Changed,
            E::Interrupted => ErrorKind::Interrupted,
            E::Io { error, .. } => kind_of_io(error),
            _ => ErrorKind::Io,
        };
        Self::new(kind, error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<storage::Error>() {
            Ok(carried) => carried.into(),
            Err(error) => Self::new(kind_of_io(&error), error),
        }
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        match error {
            arrow_schema::ArrowError::IoError(_, error) => error.into(),
            other => Self::invalid_data(other),
        }
    }
}
