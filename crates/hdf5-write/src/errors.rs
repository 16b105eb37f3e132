//! The errors that every layer of the writer can report.

use std::fmt::Display;

use sourcebook_core::Error;

pub(crate) fn damaged(what: &str) -> Error {
    Error::invalid_data(format!("the file is damaged: found {what}"))
}

pub(crate) fn cannot_extend(why: impl Display) -> Error {
    Error::unsupported(format!("it cannot be changed safely: {why}"))
}
