use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sourcebook_storage::Location;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A file that appears whole or not at all. It is written under a temporary name beside its place,
/// and removed unless it is committed.
#[derive(Debug)]
pub struct NewFile {
    temporary: NamedTempFile,
    path: PathBuf,
    replaces: bool,
}

impl NewFile {
    /// Starts a file. Through a link, the file that the link leads to is the one replaced.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for a URL, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the path names something that is not a
    /// file. [`NotFound`](crate::ErrorKind::NotFound),
    /// [`PermissionDenied`](crate::ErrorKind::PermissionDenied) or [`Io`](crate::ErrorKind::Io) if the
    /// file cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        if path.to_str().is_some_and(|text| Location::parse(text).is_ok_and(|it| it.is_remote())) {
            return Err(Error::unsupported("only local files can be written"));
        }
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(Error::invalid_argument("it exists, and is not a file"));
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::metadata(folder).map_err(|error| Error::from(error).in_file(folder.display()))?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".sourcebook-").suffix(".tmp").permissions(Permissions::from_mode(0o666));
        let temporary = builder.tempfile_in(folder)?;
        if let Some(existing) = &existing {
            temporary.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { temporary, path, replaces: existing.is_some() })
    }

    /// The file to write to.
    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// Where the file will lie.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the file lies until it is committed.
    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Gives the file its name, unless another has that by now.
    ///
    /// # Errors
    ///
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists) if the name is taken.
    /// [`NotFound`](crate::ErrorKind::NotFound),
    /// [`PermissionDenied`](crate::ErrorKind::PermissionDenied) or [`Io`](crate::ErrorKind::Io) if the
    /// file cannot be written.
    pub fn commit_if_absent(self) -> Result<()> {
        self.temporary.persist_noclobber(&self.path).map_err(|failure| failure.error)?;
        Ok(())
    }

    /// Gives the file its name.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound),
    /// [`PermissionDenied`](crate::ErrorKind::PermissionDenied) or [`Io`](crate::ErrorKind::Io) if the
    /// file cannot be written.
    pub fn commit(self) -> Result<()> {
        if self.replaces {
            // Otherwise a power cut could leave neither the old content nor the new.
            self.file().sync_data()?;
        }
        self.temporary.persist(&self.path).map_err(|failure| failure.error)?;
        Ok(())
    }
}
