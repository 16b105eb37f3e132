//! The output file: written under a temporary name beside its place, and renamed when it is whole.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sourcebook_core::{Error, Result, Source};
use tempfile::NamedTempFile;

pub(crate) struct Target {
    temporary: NamedTempFile,
    path: PathBuf,
    replaces: bool,
}

impl Target {
    pub(crate) fn create(path: &Path, source: &Source) -> Result<Self> {
        let create = || -> Result<Self> {
            let existing = fs::metadata(path).ok();
            if let Some(existing) = &existing {
                if !existing.is_file() {
                    return Err(Error::invalid_argument("it exists, and is not a file"));
                }
                let is_same = |input: &Path| {
                    fs::metadata(input).is_ok_and(|input| {
                        (input.dev(), input.ino()) == (existing.dev(), existing.ino())
                    })
                };
                if source.files()?.iter().filter_map(|file| file.location().as_path()).any(is_same)
                {
                    return Err(Error::invalid_argument(
                        "the source reads this file; export to another name",
                    ));
                }
            }
            // Through a link, the file that it leads to is the one replaced.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().unwrap_or(&path);
            fs::metadata(folder).map_err(|error| Error::from(error).at(folder.display()))?;
            let mut builder = tempfile::Builder::new();
            builder
                .prefix(".sourcebook-")
                .suffix(".tmp")
                .permissions(Permissions::from_mode(0o666));
            let temporary = builder.tempfile_in(folder)?;
            if let Some(existing) = &existing {
                temporary.as_file().set_permissions(existing.permissions())?;
            }
            Ok(Self { temporary, path, replaces: existing.is_some() })
        };
        create().map_err(|error| error.at(format!("writing {}", path.display())))
    }

    pub(crate) fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub(crate) fn commit(self) -> Result<()> {
        if self.replaces {
            // Otherwise a power cut could leave neither the old content nor the new.
            self.file().sync_data()?;
        }
        self.temporary.persist(&self.path).map_err(|failure| failure.error)?;
        Ok(())
    }
}
