use std::sync::Arc;

use sourcebook_core::Result;

use crate::Value;

/// What every series does.
///
/// An append has two steps, so that an error in one part of a composite series leaves all parts
/// unchanged.
pub trait Recorder: Send + Sync {
    /// Fails if an append would be refused for its index or, if one is given, for its value. It changes
    /// nothing, and calls none of the caller's functions.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the index or the value does
    /// not fit the series, and [`Closed`](sourcebook_core::ErrorKind::Closed) if its file is closed.
    fn check(&self, index: &[i64], value: Option<&Value<'_>>) -> Result<()>;

    /// Works out an append, and adds to `writes` all that would change anything.
    ///
    /// # Errors
    ///
    /// Those of [`check`](Self::check), and of the caller's functions.
    fn prepare<'s>(
        &'s self,
        index: &[i64],
        value: &Value<'_>,
        writes: &mut Writes<'s>,
    ) -> Result<()>;

    /// The index of the last row that was written.
    ///
    /// # Errors
    ///
    /// Those of reading the file.
    fn last_index(&self) -> Result<Option<Vec<i64>>>;

    /// Drops the rows at the end whose index comes after this one. Indexes compare column by column.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the index does not fit the
    /// series, and those of writing the file.
    fn truncate_after(&self, index: &[i64]) -> Result<()>;

    /// Writes whatever is held back.
    ///
    /// # Errors
    ///
    /// Those of [`append`](Self::append).
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Whether it writes rows at all, so that its [`Recorder::last_index`] says how far a run came.
    fn keeps_rows(&self) -> bool {
        true
    }

    /// Records a value under an index. If either is wrong, nothing is written.
    ///
    /// # Errors
    ///
    /// Those of [`prepare`](Self::prepare), and of writing the file.
    fn append(&self, index: &[i64], value: Value<'_>) -> Result<()> {
        let mut writes = Writes::default();
        self.prepare(index, &value, &mut writes)?;
        writes.run()
    }
}

/// The changes of one append, which are made once all its parts have agreed.
#[derive(Default)]
pub struct Writes<'s>(Vec<Box<dyn FnOnce() -> Result<()> + 's>>);

impl<'s> Writes<'s> {
    /// Adds a change.
    pub fn push(&mut self, write: impl FnOnce() -> Result<()> + 's) {
        self.0.push(Box::new(write));
    }

    pub(crate) fn run(self) -> Result<()> {
        self.0.into_iter().try_for_each(|write| write())
    }
}

/// Implements the methods of [`Recorder`] that do not look at the value, through another series.
macro_rules! delegate {
    ($self:ident => $inner:expr) => {
        fn last_index(&$self) -> Result<Option<Vec<i64>>> {
            $inner.last_index()
        }

        fn truncate_after(&$self, index: &[i64]) -> Result<()> {
            $inner.truncate_after(index)
        }

        fn flush(&$self) -> Result<()> {
            $inner.flush()
        }

        fn keeps_rows(&$self) -> bool {
            $inner.keeps_rows()
        }
    };
}

/// Implements all of [`Recorder`] through another series.
macro_rules! delegate_all {
    ($self:ident => $inner:expr) => {
        fn check(&$self, index: &[i64], value: Option<&Value<'_>>) -> Result<()> {
            $inner.check(index, value)
        }

        fn prepare<'s>(&'s $self, index: &[i64], value: &Value<'_>, writes: &mut Writes<'s>) -> Result<()> {
            $inner.prepare(index, value, writes)
        }

        $crate::recorder::delegate!($self => $inner);
    };
}

pub(crate) use {delegate, delegate_all};

impl<T: Recorder + ?Sized> Recorder for Arc<T> {
    delegate_all!(self => (**self));
}

impl<T: Recorder + ?Sized> Recorder for Box<T> {
    delegate_all!(self => (**self));
}
