//! What can be wrong with a condition, before its text is added to the message.

use crate::Error;

pub(super) enum ConditionError {
    /// With the byte at which it was found.
    Syntax(usize, String),
    Type(String),
    Name(Error),
}

impl ConditionError {
    pub(super) fn into_error(self, condition: &str) -> Error {
        let more = if condition.chars().count() > 80 { "…" } else { "" };
        let place = format!("where \"{condition:.80}{more}\"");
        match self {
            Self::Syntax(at, cause) if at == condition.len() => {
                Error::invalid_argument(format!("{place}, at the end: {cause}"))
            }
            Self::Syntax(at, cause) => Error::invalid_argument(format!(
                "{place}, character {}: {cause}",
                condition[..at].chars().count() + 1
            )),
            Self::Type(cause) => Error::invalid_argument(format!("{place}: {cause}")),
            Self::Name(error) => error.at(place),
        }
    }
}
