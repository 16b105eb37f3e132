//! Tells the user which Cargo feature a build lacks.

use sourcebook::Error;

/// The error of a subcommand whose feature is off.
pub(crate) fn missing(subcommand: &str, feature: &str) -> Error {
    Error::unsupported(format!(
        "`{subcommand}` needs the Cargo feature `{feature}`; build again with --features {feature}"
    ))
}
