use std::fmt::{self, Display};
use std::io;

use arrow_schema::ArrowError;
use sourcebook_storage as storage;

use crate::text::nearest_name;

/// The result of anything in Sourcebook that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an [`Error`]. Later releases may add kinds, and never change what one means.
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
    /// The operating system or the network reported another failure. [`Error::is_network`] tells which.
    Io,
    /// A plugin broke its contract, or Sourcebook has a bug.
    Internal,
}

/// A failure, with every place that led to it: `catalog: entry: file: cause`.
///
/// Branch on its [`kind`](Self::kind) and on [`is_network`](Self::is_network), and take the places from
/// [`catalog`](Self::catalog), [`entry`](Self::entry) and [`file`](Self::file). The wording of the
/// message may change in any release. [`source`](std::error::Error::source) leads to the error of the
/// operating system or of another library, if one caused this one.
///
/// URLs in it have their secrets masked. The text may quote names from files and catalogs. Escape it
/// before it reaches a terminal or a page.
///
/// ```
/// use sourcebook_core::ErrorKind;
///
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let error = catalog.open_with("weather", [("path", "/data/absent.h5")]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::NotFound);
/// assert_eq!(error.entry(), Some("weather"));
/// assert_eq!(error.file(), Some("/data/absent.h5"));
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
pub struct Error(Box<Inner>);

/// It is boxed so that a `Result` stays small.
struct Inner {
    kind: ErrorKind,
    message: String,
    is_network: bool,
    catalog: Option<String>,
    entry: Option<String>,
    file: Option<String>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// How many valid names a message lists before it counts the rest.
const NAMES_SHOWN: usize = 12;

impl Error {
    /// An error of a given kind.
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self::from_message(kind, &cause)
    }

    fn from_message(kind: ErrorKind, message: &dyn Display) -> Self {
        Self(Box::new(Inner {
            kind,
            message: masked(message),
            is_network: false,
            catalog: None,
            entry: None,
            file: None,
            source: None,
        }))
    }

    /// An error with the message of `cause`, which it keeps as its
    /// [`source`](std::error::Error::source).
    pub fn caused_by(
        kind: ErrorKind,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        let cause = cause.into();
        let mut error = Self::new(kind, &cause);
        // If the message had to be masked, the cause would give the secret away.
        error.0.source = (error.0.message == cause.to_string()).then_some(cause);
        error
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
        self.0.kind
    }

    /// Whether a server could not be reached, or gave no usable answer, however often it was asked. The
    /// kind is then [`ErrorKind::Io`], which a disk's failure has too. A server that says that a file is
    /// missing or forbidden has answered, and gives the kinds that a local file would.
    pub fn is_network(&self) -> bool {
        self.0.is_network
    }

    /// The path or URL of the catalog that was asked for an entry. Of nested catalogs, it is the
    /// outermost.
    pub fn catalog(&self) -> Option<&str> {
        self.0.catalog.as_deref()
    }

    /// The name of the entry in [`catalog`](Self::catalog), such as `outer/inner` for a nested one.
    pub fn entry(&self) -> Option<&str> {
        self.0.entry.as_deref()
    }

    /// The path, URL or pattern of the file that failed, which may be a catalog's own file.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The same message under another kind.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Keeps the error that caused this one, for [`std::error::Error::source`].
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Box::new(source));
        self
    }

    /// Records the [`file`](Self::file) that failed, unless one is known. The message stays as it is.
    #[must_use]
    pub fn with_file(mut self, file: impl Display) -> Self {
        self.0.file.get_or_insert_with(|| masked(&file));
        self
    }

    /// Records the catalog and entry, unless they are known. The message stays as it is.
    pub(crate) fn with_entry(mut self, catalog: Option<&str>, entry: Option<&str>) -> Self {
        if self.0.catalog.is_none() {
            self.0.catalog = catalog.map(str::to_owned);
            self.0.entry = entry.map(str::to_owned);
        }
        self
    }

    /// Puts a file in front of the message, and records it as [`with_file`](Self::with_file) does.
    #[must_use]
    pub fn in_file(self, file: impl Display) -> Self {
        self.with_file(&file).at(file)
    }

    /// Puts a place in front of the message, unless the message already starts with it. For a file, use
    /// [`in_file`](Self::in_file).
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        prepend(&mut self.0.message, &masked(&place));
        self
    }
}

fn masked(text: &dyn Display) -> String {
    storage::redact(&text.to_string()).into_owned()
}

fn prepend(message: &mut String, place: &str) {
    let starts_with = |text: &str, start: &str| {
        text.strip_prefix(start).is_some_and(|rest| rest.starts_with([':', ',']))
    };
    if place.is_empty() || starts_with(message, place) {
        return;
    }
    // `file, node` takes the place of a bare `file`.
    let known = message.split_once(": ").filter(|(known, _)| starts_with(place, known));
    *message = format!("{place}: {}", known.map_or(message.as_str(), |(_, cause)| cause));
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
        f.write_str(&self.0.message)
    }
}

/// It is short, because it is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut error = f.debug_struct("Error");
        error.field("kind", &self.0.kind).field("message", &self.0.message).finish_non_exhaustive()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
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
        let mut converted = Self::new(kind, &error);
        converted.0.file = error.location().map(|location| masked(&location));
        converted.0.is_network = matches!(error, E::Network { .. });
        // The other variants say no more than the message does.
        converted.0.source = match error {
            E::Io { error, .. } => Some(error.into()),
            E::NotFound { .. } => Some(io::Error::from(io::ErrorKind::NotFound).into()),
            E::Network { source, .. } => source.map(|source| Box::new(source) as _),
            _ => None,
        };
        converted
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<storage::Error>() {
            Ok(carried) => carried.into(),
            Err(error) => {
                error.downcast().unwrap_or_else(|other| Self::caused_by(kind_of_io(&other), other))
            }
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => error.into(),
            ArrowError::ExternalError(carried) => match carried.downcast() {
                Ok(ours) => *ours,
                Err(other) => {
                    Self::caused_by(ErrorKind::InvalidData, ArrowError::ExternalError(other))
                }
            },
            other => Self::caused_by(ErrorKind::InvalidData, other),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
