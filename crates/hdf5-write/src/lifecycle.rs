//! Creates or opens a file, syncs it and closes it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sourcebook_core::plugin::NewFile;
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Error, ErrorKind, Result};

use crate::disk::Handle;
use crate::session::Session;

/// What to do about a file that exists, or does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// `w`: start a new file, in place of any other.
    Replace,
    /// `a`: add to the file, or start one.
    Append,
    /// `x`: start a new file, and fail if there is one.
    CreateNew,
}

pub(crate) struct OpenFile {
    pub(crate) session: Session,
    /// The folder of a new file, until its entry has been synced.
    folder: Option<PathBuf>,
}

impl OpenFile {
    pub(crate) fn open(path: &Path, mode: Mode, title: &str) -> Result<Self> {
        // A writer that starts at the same moment may make or replace the file between two steps.
        for _ in 0..8 {
            let old = match (mode, path.metadata()) {
                (_, Err(error)) if error.kind() == std::io::ErrorKind::NotFound => None,
                (Mode::CreateNew, Ok(_)) => {
                    return Err(Error::new(ErrorKind::AlreadyExists, "the file exists"));
                }
                _ => Some(Handle::open(path)?),
            };
            let identity = |file: std::fs::Metadata| (file.dev(), file.ino());
            let old = match old {
                Some(old)
                    if path.metadata().ok().map(identity) != Some(identity(old.metadata()?)) =>
                {
                    continue;
                }
                Some(old) if mode == Mode::Append => {
                    return Ok(Self::started(path, Session::start(old, title)?, None));
                }
                old => old,
            };
            // The file is made under another name. So no reader finds it empty, and the readers of the
            // file that it replaces keep their data.
            let new = NewFile::create(path)?;
            let session = Session::start(Handle::open(new.temporary_path())?, title)?;
            let folder = new.temporary_path().parent().map(Path::to_owned);
            match if old.is_some() { new.commit() } else { new.commit_if_absent() } {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                named => return named.map(|()| Self::started(path, session, folder)),
            }
        }
        Err(Error::new(
            ErrorKind::AlreadyExists,
            "it is a broken link, or others keep replacing it",
        ))
    }

    fn started(path: &Path, session: Session, folder: Option<PathBuf>) -> Self {
        if let Some(warning) = session.disk.lock_warning() {
            notice(format!("{}: {warning}", path.display()));
        }
        Self { session, folder }
    }

    /// No one else knows of the new file, so it does not matter whether it can be locked.
    pub(crate) fn staged(target: &NewFile) -> Result<Self> {
        // This fails with an I/O error if another writer has locked the file that would be replaced.
        match Handle::open(target.path()) {
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            _ => {}
        }
        let mut session = Session::start(Handle::open(target.temporary_path())?, "")?;
        session.disk.is_private = true;
        Ok(Self { session, folder: None })
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        self.session.disk.require_intact()?;
        // Synced chunks stay open, so they must not be too many.
        self.session.make_room(0)?;
        self.wait_for_disk()
    }

    fn wait_for_disk(&mut self) -> Result<()> {
        self.session.sync()?;
        // Not every file system can sync a folder.
        let _ = self.folder.take().map(|folder| std::fs::File::open(folder)?.sync_all());
        Ok(())
    }

    pub(crate) fn close(mut self) -> Result<()> {
        self.session.disk.require_intact()?;
        // The rows are safe either way, and a full disk must not keep them from being synced.
        let _ = self.session.finish();
        self.session.disk.trim()?;
        if self.session.disk.is_private { Ok(()) } else { self.wait_for_disk() }
    }
}
