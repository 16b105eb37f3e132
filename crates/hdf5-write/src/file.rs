//! The open file that all its nodes share.

use std::cell::Cell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sourcebook_core::plugin::NewFile;
use sourcebook_core::{Error, ErrorKind, Result};

use crate::disk::fork_generation;
use crate::lifecycle::{Mode, OpenFile};
use crate::session::Session;

/// An HDF5 file that is open to write.
///
/// Clones and nodes share it, from any thread. It closes when the last of them is dropped; call
/// [`File::close`] to learn whether that went well.
///
/// ```
/// use sourcebook_hdf5_write::{File, Mode};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.h5");
/// let file = File::open(path, Mode::Replace)?;
/// file.create_array("/model/weights", &[0.5f32, 0.25], "Weights")?;
/// file.close()?;
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
///
/// # Errors
///
/// Any call on the file or on one of its nodes can fail with [`Closed`](ErrorKind::Closed) after
/// [`close`](Self::close) or in a forked child, and with [`Io`](ErrorKind::Io) if the disk fails. It gives
/// [`InvalidData`](ErrorKind::InvalidData) or [`Unsupported`](ErrorKind::Unsupported) if a part of the
/// file that it needs is damaged, or is in a form that this writer does not handle.
#[derive(Clone)]
pub struct File(Arc<Shared>);

struct Shared {
    name: PathBuf,
    mode: Mode,
    fork_generation: u64,
    /// `None` once it is closed.
    state: Mutex<Option<OpenFile>>,
}

thread_local! {
    static IS_WRITING: Cell<bool> = const { Cell::new(false) };
}

impl File {
    /// Opens a file, and locks it against other writers. If the file system lacks a kind of lock, a
    /// [notice](sourcebook_core::on_notice) says what is not prevented.
    ///
    /// # Errors
    ///
    /// - [`AlreadyExists`](ErrorKind::AlreadyExists) or [`NotFound`](ErrorKind::NotFound) if the mode
    ///   needs the file to be absent or present.
    /// - [`InvalidData`](ErrorKind::InvalidData) or [`Unsupported`](ErrorKind::Unsupported) if it is not
    ///   an HDF5 file that can be appended to, or is damaged.
    /// - [`PermissionDenied`](ErrorKind::PermissionDenied) if it may not be written, and
    ///   [`Io`](ErrorKind::Io) if another writer has it open.
    pub fn open(path: impl AsRef<Path>, mode: Mode) -> Result<Self> {
        Self::open_titled(path, mode, "")
    }

    /// As [`File::open`], with the title that a new file gets.
    ///
    /// # Errors
    ///
    /// Those of [`open`](Self::open).
    pub fn open_titled(path: impl AsRef<Path>, mode: Mode, title: &str) -> Result<Self> {
        let name = path.as_ref();
        let state =
            OpenFile::open(name, mode, title).map_err(|error| error.in_file(name.display()))?;
        Ok(Self::new(name, mode, state))
    }

    /// Writes into a file that gets its name only when it is committed, after [`File::close`].
    ///
    ///
    /// # Errors
    ///
    /// [`Io`](ErrorKind::Io) if another writer has the file that it would replace, or if the disk fails.
    pub fn staged(target: &NewFile) -> Result<Self> {
        Ok(Self::new(Path::new(""), Mode::CreateNew, OpenFile::staged(target)?))
    }

    fn new(name: &Path, mode: Mode, state: OpenFile) -> Self {
        let state = Mutex::new(Some(state));
        Self(Arc::new(Shared {
            name: name.to_owned(),
            mode,
            fork_generation: fork_generation(),
            state,
        }))
    }

    /// The mode in which it was opened.
    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    /// Waits until all that was written has reached the disk.
    ///
    /// # Errors
    ///
    /// [`Io`](ErrorKind::Io) if the disk fails, and [`Closed`](ErrorKind::Closed) if the file is closed.
    pub fn sync(&self) -> Result<()> {
        self.locked("", |state| state.as_mut().ok_or_else(closed)?.sync())
    }

    /// Gives back the reserved space, syncs and unlocks. Later calls do nothing, and so does one in a
    /// forked child.
    ///
    /// # Errors
    ///
    /// [`Io`](ErrorKind::Io) if the disk fails.
    pub fn close(&self) -> Result<()> {
        if self.0.fork_generation != fork_generation() {
            return Ok(());
        }
        self.locked("", |state| state.take().map_or(Ok(()), OpenFile::close))
    }

    /// Whether this process can no longer write through it.
    pub fn is_closed(&self) -> bool {
        self.with("", |_| Ok(())).is_err_and(|error| error.kind() == ErrorKind::Closed)
    }

    /// Runs work that changes the file.
    pub(crate) fn write<T>(
        &self,
        node: &str,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        self.with(node, |session| {
            session.disk.require_intact()?;
            let result = session.make_room(0).and_then(|()| work(session));
            result.map_err(|error| session.disk.require_intact().err().unwrap_or(error))
        })
    }

    pub(crate) fn with<T>(
        &self,
        node: &str,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        self.locked(node, |state| {
            let session = &mut state.as_mut().ok_or_else(closed)?.session;
            work(session).inspect_err(|error| {
                if !matches!(error.kind(), ErrorKind::InvalidArgument | ErrorKind::UnknownName) {
                    session.forget();
                }
            })
        })
    }

    fn locked<T>(
        &self,
        node: &str,
        work: impl FnOnce(&mut Option<OpenFile>) -> Result<T>,
    ) -> Result<T> {
        struct Writing;

        impl Drop for Writing {
            fn drop(&mut self) {
                IS_WRITING.set(false);
            }
        }

        let result = if self.0.fork_generation != fork_generation() {
            Err(Error::new(
                ErrorKind::Closed,
                "a forked child cannot write through its parent's file",
            ))
        } else if IS_WRITING.replace(true) {
            // A long write polls for interrupts, and so runs Python's signal handlers.
            Err(Error::invalid_argument("a signal handler cannot use a file during a write"))
        } else {
            let _writing = Writing;
            let state = self.0.state.lock();
            work(&mut state.unwrap_or_else(|poisoned| {
                let mut state = poisoned.into_inner();
                state.iter_mut().for_each(|state| state.session.forget());
                state
            }))
        };
        result.map_err(|error| self.locate(error, node))
    }

    /// Names the file and the node.
    pub(crate) fn locate(&self, error: Error, node: &str) -> Error {
        match (self.0.name.display().to_string(), node) {
            (file, "") => error.in_file(file),
            (file, node) if file.is_empty() => error.at(format!("node {node}")),
            (file, node) => error.with_file(&file).at(format!("{file}, node {node}")),
        }
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the file is closed")
}

impl Drop for Shared {
    fn drop(&mut self) {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        if self.fork_generation == fork_generation() {
            let _ = state.map(OpenFile::close);
        } else {
            // Another thread of the parent may have been changing it.
            std::mem::forget(state);
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "File({}, {:?})", self.0.name.display(), self.0.mode)
    }
}
