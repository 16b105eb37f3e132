//! Stands in for a built-in driver that was left out of the build.

use sourcebook_storage::Location;

use crate::Error;
use crate::plugin::Probe;

/// What a [`Registry`](crate::Registry) knows of a driver whose Cargo feature is off.
#[doc(hidden)]
#[derive(Debug)]
pub struct MissingDriver {
    pub feature: &'static str,
    /// The driver's name, and then its aliases.
    pub names: &'static [&'static str],
    /// How the names of its files end, in lower case.
    pub endings: &'static [&'static str],
    /// How its files start.
    pub signature: Option<&'static [u8]>,
    pub opens_catalogs: bool,
    /// Whether a folder of its files is one source.
    pub opens_folders: bool,
}

impl MissingDriver {
    pub(crate) fn recognizes(&self, probe: &Probe<'_>) -> bool {
        let is_named = |file: &Location| {
            let name = file.name().to_lowercase();
            self.endings.iter().any(|ending| name.ends_with(ending))
        };
        match probe.start {
            _ if probe.as_catalog && !self.opens_catalogs => false,
            Some(start) => {
                is_named(probe.location) || self.signature.is_some_and(|it| start.starts_with(it))
            }
            None if self.opens_folders && !probe.as_catalog => {
                probe.storage.files_in(probe.location).is_ok_and(|all| all.iter().any(is_named))
            }
            None => false,
        }
    }

    pub(crate) fn error(&self) -> Error {
        let Self { feature, names, .. } = self;
        Error::unsupported(format!(
            "the {} driver is not in this build; turn on the Cargo feature `{feature}`",
            names[0]
        ))
    }
}
