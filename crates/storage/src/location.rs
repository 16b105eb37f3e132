use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Where a file or a folder lies, or a pattern for several. Locations sort in text order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location(OsString);

impl Location {
    /// Reads a path as users write it: plain, starting with `~/`, or as a `file://` URL.
    pub fn parse(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::invalid("''", "the path is empty"));
        }
        let path = text.strip_prefix("file://").unwrap_or(text);
        if let Some((scheme, _)) = path.split_once("://")
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c))
        {
            // The rest of a URL may hold credentials, so it stays out of the message.
            return Err(Error::unsupported(
                format!("{scheme}://…"),
                "only local paths can be read",
            ));
        }
        match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => Ok(home.join(rest).into()),
            _ => Ok(Path::new(path).into()),
        }
    }

    /// The path on this machine, if the location is local.
    pub fn as_path(&self) -> Option<&Path> {
        Some(self.path())
    }

    /// The last part of the location.
    pub fn name(&self) -> Cow<'_, str> {
        self.path().file_name().unwrap_or_default().to_string_lossy()
    }

    /// The name without its last extension.
    pub fn stem(&self) -> Cow<'_, str> {
        self.path().file_stem().unwrap_or_default().to_string_lossy()
    }

    /// Whether the name ends in a dot and `extension`, in any letter case.
    pub fn has_extension(&self, extension: &str) -> bool {
        self.path().extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
    }

    /// The folder that holds this location.
    pub fn parent(&self) -> Option<Self> {
        self.path().parent().map(Self::from)
    }

    /// A location below this folder.
    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        self.path().join(name).into()
    }

    /// This location as seen from `folder`. An absolute one stays as it is.
    #[must_use]
    pub fn relative_to(&self, folder: &Self) -> Self {
        folder.path().join(self.path()).into()
    }

    /// The same location, whatever the working directory becomes. Links are not resolved.
    pub fn absolute(&self) -> Result<Self> {
        std::path::absolute(self.path()).map(Self::from).map_err(|e| Error::from_io(self, e))
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self(path.into())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_urls_are_paths() {
        assert_eq!(Location::parse("file:///a/b.npy").unwrap().to_string(), "/a/b.npy");
    }

    #[test]
    fn other_urls_are_refused_without_their_secrets() {
        let message = Location::parse("https://me:secret@host/a").unwrap_err().to_string();
        assert_eq!(message, "https://…: only local paths can be read");
    }
}
