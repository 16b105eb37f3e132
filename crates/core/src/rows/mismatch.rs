//! The error that serde's traits pass up from a value, which gathers the names of its column.

use std::fmt::{self, Display};

use crate::Error;

#[derive(Debug)]
pub(super) struct Mismatch(Box<Inner>);

#[derive(Debug)]
struct Inner {
    cause: String,
    /// The column's name and those of the records around it, innermost first.
    columns: Vec<String>,
    missing_field: Option<&'static str>,
}

impl Mismatch {
    #[cold]
    pub(super) fn new(cause: impl Display) -> Self {
        Self(Box::new(Inner { cause: cause.to_string(), columns: Vec::new(), missing_field: None }))
    }

    #[cold]
    pub(super) fn in_column(mut self, name: &str) -> Self {
        self.0.columns.push(name.to_owned());
        self
    }

    /// The public error. `names` are the columns that a missing field could have meant.
    pub(super) fn at_row(self, row: usize, names: &[String]) -> Error {
        let Inner { cause, mut columns, missing_field } = *self.0;
        columns.reverse();
        let column = columns.join("/");
        match missing_field {
            Some(field) if columns.is_empty() => Error::unknown_name("column", field, names),
            Some(field) => Error::new(
                crate::ErrorKind::UnknownName,
                format!("column '{column}' has no member '{field}'"),
            ),
            None if columns.is_empty() => Error::invalid_argument(format!("row {row}: {cause}")),
            None => Error::invalid_argument(format!("column '{column}', row {row}: {cause}")),
        }
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)
    }
}

impl std::error::Error for Mismatch {}

impl serde::de::Error for Mismatch {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }

    fn missing_field(field: &'static str) -> Self {
        let mut mismatch = Self::new(format_args!("missing field `{field}`"));
        mismatch.0.missing_field = Some(field);
        mismatch
    }
}

impl serde::ser::Error for Mismatch {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }
}
