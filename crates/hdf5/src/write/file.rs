//! Opening and closing, and making nodes.

use std::cell::Cell;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sourcebook_core::plugin::NewFile;
use sourcebook_core::{DType, Error, ErrorKind, Result};

use super::disk::{Disk, Handle, lineage};
use super::format::header::{Header, Message};
use super::format::superblock::Fanout;
use super::format::{UNDEFINED, types};
use super::session::{self, IfTaken, Session};
use super::{CArray, EArray, Node, NodeKind, Options, Table, VLArray, Values, describe, path};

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

/// An HDF5 file that is open to write.
///
/// Clones and nodes share it, from any thread. It closes when the last of them is dropped; call
/// [`File::close`] to learn whether that went well.
#[derive(Clone)]
pub struct File(Arc<Shared>);

struct Shared {
    name: PathBuf,
    mode: Mode,
    lineage: u64,
    /// `None` once it is closed.
    state: Mutex<Option<State>>,
}

struct State {
    session: Session,
    /// The folder of a new file, until its entry has been synced.
    folder: Option<PathBuf>,
}

thread_local! {
    static IS_WRITING: Cell<bool> = const { Cell::new(false) };
}

impl File {
    /// Opens a file, and locks it against other writers.
    pub fn open(path: impl AsRef<Path>, mode: Mode) -> Result<Self> {
        Self::open_titled(path, mode, "")
    }

    /// As [`File::open`], with the title that a new file gets.
    pub fn open_titled(path: impl AsRef<Path>, mode: Mode, title: &str) -> Result<Self> {
        let name = path.as_ref();
        let state = State::open(name, mode, title).map_err(|error| error.at(name.display()))?;
        Ok(Self::new(name, mode, state))
    }

    /// Writes into a file that gets its name only when it is committed, after [`File::close`].
    /// Fails if another writer has the file that it would replace.
    pub fn staged(target: &NewFile) -> Result<Self> {
        match Handle::open(target.path()) {
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            _ => {}
        }
        let mut session = Session::start(Handle::open(target.temporary_path())?, "")?;
        session.disk.is_private = true;
        Ok(Self::new(Path::new(""), Mode::CreateNew, State { session, folder: None }))
    }

    fn new(name: &Path, mode: Mode, state: State) -> Self {
        let state = Mutex::new(Some(state));
        Self(Arc::new(Shared { name: name.to_owned(), mode, lineage: lineage(), state }))
    }

    /// The mode in which it was opened.
    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    /// The node at a path.
    pub fn node(&self, path: &str) -> Result<Node> {
        let missing =
            || self.locate(Error::new(ErrorKind::UnknownName, "there is no such node"), path);
        self.find(path)?.ok_or_else(missing)
    }

    /// The node at a path, if there is one.
    pub fn find(&self, path: &str) -> Result<Option<Node>> {
        self.with(path, |session| {
            let path = path::normalized(path)?;
            let Some(address) = session.find(&path)? else { return Ok(None) };
            let kind = NodeKind::of(session.header(address)?.1)?;
            Ok(Some(Node { file: self.clone(), path: path.into(), address, kind }))
        })
    }

    /// Makes a group. Like every `create_` method, it makes missing groups above it, and fails if the
    /// name is taken.
    pub fn create_group(&self, path: &str, title: &str) -> Result<Node> {
        self.create(path, NodeKind::Group, || {
            let messages = describe::labels(describe::GROUP, title)?;
            Ok(|disk: &mut Disk, fanout| session::group(disk, fanout, messages))
        })
    }

    /// Writes an array whole, in one piece and uncompressed.
    pub fn create_array<'a>(
        &self,
        path: &str,
        values: impl Into<Values<'a>>,
        title: &str,
    ) -> Result<Node> {
        let values = values.into();
        self.create(path, NodeKind::Array, || {
            let mut messages = describe::array(&values.dtype, &values.shape, title)?;
            let bytes = values.converted(&types::stored_form(&values.dtype)?)?;
            Ok(move |disk: &mut Disk, _| {
                let address = if bytes.is_empty() { UNDEFINED } else { disk.put(&bytes)? };
                messages.push(describe::contiguous_layout(address, bytes.len()));
                Header::create(disk, messages)
            })
        })
    }

    /// Makes an array of zeros, to be written by slices.
    pub fn create_carray(
        &self,
        path: &str,
        shape: &[usize],
        dtype: &DType,
        options: &Options,
    ) -> Result<CArray> {
        self.create_dataset(path, NodeKind::CArray, || match shape {
            [_, ..] if !shape.contains(&0) => {
                describe::chunked(describe::CARRAY, dtype, (shape, None), options)
            }
            _ => Err(Error::invalid_argument("a CArray needs an axis, and none of length 0")),
        })
    }

    /// Makes an array that grows along the one axis whose length is 0.
    pub fn create_earray(
        &self,
        path: &str,
        shape: &[usize],
        dtype: &DType,
        options: &Options,
    ) -> Result<EArray> {
        let mut empty = (0..shape.len()).filter(|axis| shape[*axis] == 0);
        self.create_dataset(path, NodeKind::EArray, || match (empty.next(), empty.next()) {
            (axis @ Some(_), None) => {
                describe::chunked(describe::EARRAY, dtype, (shape, axis), options)
            }
            _ => Err(Error::invalid_argument(
                "an EArray needs exactly one axis of length 0, along which it grows",
            )),
        })
    }

    /// Makes a list of rows of any length. With `DType::Bytes(0)` each row is a byte string, and with
    /// `DType::Unicode(0)` it is text.
    pub fn create_vlarray(&self, path: &str, dtype: &DType, options: &Options) -> Result<VLArray> {
        self.create_dataset(path, NodeKind::VLArray, || describe::vlarray(dtype, options))
    }

    /// Makes a table whose rows are of a record type.
    pub fn create_table(&self, path: &str, dtype: &DType, options: &Options) -> Result<Table> {
        let describe = || describe::chunked(describe::TABLE, dtype, (&[0], Some(0)), options);
        self.create_dataset(path, NodeKind::Table, describe)
    }

    fn create_dataset<T: TryFrom<Node, Error = Error>>(
        &self,
        path: &str,
        kind: NodeKind,
        describe: impl FnOnce() -> Result<Vec<Message>>,
    ) -> Result<T> {
        let plan =
            || describe().map(|messages| |disk: &mut Disk, _| Header::create(disk, messages));
        self.create(path, kind, plan)?.try_into()
    }

    /// `plan` checks all that it can, and gives what writes the node.
    fn create<M: FnOnce(&mut Disk, Fanout) -> Result<Header>>(
        &self,
        path: &str,
        kind: NodeKind,
        plan: impl FnOnce() -> Result<M>,
    ) -> Result<Node> {
        self.write(path, |session| {
            let path = path::normalized(path)?;
            if path == "/" {
                return Err(session::taken());
            }
            path::names(&path).try_for_each(path::check_column_name)?;
            let address = session.link(&path, IfTaken::Fail, plan()?)?;
            Ok(Node { file: self.clone(), path: path.into(), address, kind })
        })
    }

    /// Waits until all that was written has reached the disk.
    pub fn sync(&self) -> Result<()> {
        self.locked("", |state| state.as_mut().ok_or_else(closed)?.sync())
    }

    /// Gives back the reserved space, syncs and unlocks. Later calls do nothing, and so does one in a
    /// forked child.
    pub fn close(&self) -> Result<()> {
        if self.0.lineage != lineage() {
            return Ok(());
        }
        self.locked("", |state| state.take().map_or(Ok(()), State::close))
    }

    /// Whether this process can no longer write through it.
    pub fn is_closed(&self) -> bool {
        self.with("", |_| Ok(())).is_err_and(|error| error.kind() == ErrorKind::Closed)
    }

    /// Runs work that changes the file.
    pub(super) fn write<T>(
        &self,
        node: &str,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        self.with(node, |session| {
            session.disk.require_intact()?;
            let result = work(session);
            // Otherwise a row could be lost that was said to be safe.
            session.disk.require_intact().and(result)
        })
    }

    pub(super) fn with<T>(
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
        work: impl FnOnce(&mut Option<State>) -> Result<T>,
    ) -> Result<T> {
        struct Writing;

        impl Drop for Writing {
            fn drop(&mut self) {
                IS_WRITING.set(false);
            }
        }

        let result = if self.0.lineage != lineage() {
            Err(Error::new(
                ErrorKind::Closed,
                "a forked child cannot write through its parent's file",
            ))
        } else if IS_WRITING.replace(true) {
            // A long write polls for interrupts, and so runs Python's signal handlers.
            Err(Error::invalid_argument("a signal handler cannot use a file during a write"))
        } else {
            let (_writing, state) = (Writing, self.0.state.lock());
            work(&mut state.unwrap_or_else(|poisoned| {
                let mut state = poisoned.into_inner();
                state.iter_mut().for_each(|state| state.session.forget());
                state
            }))
        };
        result.map_err(|error| self.locate(error, node))
    }

    /// Names the file and the node.
    pub(super) fn locate(&self, error: Error, node: &str) -> Error {
        match (self.0.name.display().to_string(), node) {
            (file, "") => error.at(file),
            (file, node) if file.is_empty() => error.at(format!("node {node}")),
            (file, node) => error.at(format!("{file}, node {node}")),
        }
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the file is closed")
}

impl State {
    fn open(path: &Path, mode: Mode, title: &str) -> Result<Self> {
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
                    return Ok(Self { session: Session::start(old, title)?, folder: None });
                }
                old => old,
            };
            // Under another name first, so that no reader finds it empty, and those of the old keep theirs.
            let new = NewFile::create(path)?;
            let session = Session::start(Handle::open(new.temporary_path())?, title)?;
            let folder = new.temporary_path().parent().map(Path::to_owned);
            match if old.is_some() { new.commit() } else { new.commit_if_absent() } {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                named => return named.map(|()| Self { session, folder }),
            }
        }
        Err(Error::new(
            ErrorKind::AlreadyExists,
            "it is a broken link, or others keep replacing it",
        ))
    }

    fn sync(&mut self) -> Result<()> {
        self.session.disk.require_intact()?;
        self.session.disk.sync()?;
        // Not every file system can sync a folder.
        let _ = self.folder.take().map(|folder| std::fs::File::open(folder)?.sync_all());
        Ok(())
    }

    fn close(mut self) -> Result<()> {
        self.session.disk.require_intact()?;
        // The rows are safe either way, and a full disk must not keep them from being synced.
        let _ = self.session.finish();
        self.session.disk.trim()?;
        if self.session.disk.is_private { Ok(()) } else { self.sync() }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        if self.lineage == lineage() {
            let _ = state.map(State::close);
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
