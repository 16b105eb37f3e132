//! Tells the user which Cargo feature a build lacks.

use sourcebook::{Error, ErrorKind};

/// The features that add a driver, and whether each is on.
const DRIVERS: [(&str, bool); 4] = [
    ("csv", cfg!(feature = "csv")),
    ("hdf5", cfg!(feature = "hdf5")),
    ("parquet", cfg!(feature = "parquet")),
    ("tar", cfg!(feature = "tar")),
];

/// The error of a subcommand whose feature is off.
#[cfg(not(all(feature = "device", feature = "plot")))]
pub(crate) fn missing(subcommand: &str, feature: &str) -> Error {
    Error::unsupported(format!(
        "`{subcommand}` needs the Cargo feature `{feature}`; build again with --features {feature}"
    ))
}

/// Advice for an error that a missing driver may have caused, if this build lacks any.
pub(crate) fn hint(error: &Error) -> Option<String> {
    let is_about_driver = matches!(error.kind(), ErrorKind::UnknownName | ErrorKind::Unsupported)
        && error.to_string().contains("driver");
    let off = Vec::from_iter(DRIVERS.iter().filter(|(_, is_on)| !is_on).map(|(name, _)| *name));
    (is_about_driver && !off.is_empty()).then(|| {
        format!("hint: this build lacks some drivers; --features {} adds them", off.join(","))
    })
}
