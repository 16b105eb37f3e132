//! Reads a source into the caller's type, whole or as a stream.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;

use arrow_array::RecordBatch;
use serde::de::DeserializeOwned;

use super::row::append_rows;
use crate::data::memory;
use crate::plugin::struct_fields;
use crate::{Error, RecordBatches, Result, Schema, Selection, Source};

/// How many rows a stream converts at a time.
const GROUP_ROWS: usize = 4096;

impl Source {
    /// Reads a selection into a `T` for each row, by the rules of
    /// [`Table::deserialize`](crate::Table::deserialize).
    ///
    /// Only the columns that a struct names are read, unless the selection names its own. The columns are
    /// streamed, so the read needs little more memory than its result.
    ///
    /// ```
    /// use sourcebook::Selection;
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Reading {
    ///     station: String,
    ///     temperature: f32,
    /// }
    ///
    /// # let weather = sourcebook::open_catalog("../../catalogs/demo.yaml")?.open("weather")?;
    /// let warm: Vec<Reading> = weather.deserialize(&Selection::all().filter("temperature > 10"))?;
    /// assert!(warm.iter().all(|reading| reading.temperature > 10.0));
    /// # Ok::<(), sourcebook::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`read_selection`](Self::read_selection) and of
    /// [`Table::deserialize`](crate::Table::deserialize). A row's number in an error counts from the
    /// first row that is selected.
    pub fn deserialize<T: DeserializeOwned>(&self, selection: &Selection) -> Result<Vec<T>> {
        let mut groups = Groups::<T>::new(self, selection)?;
        let mut rows = Vec::new();
        let reserve = |rows: &mut _, more| memory::reserve(rows, more).map_err(|e| self.locate(e));
        reserve(&mut rows, self.schema_of(selection)?.num_rows().unwrap_or(0))?;
        while let Some(batch) = groups.batches.next_batch()? {
            reserve(&mut rows, batch.num_rows())?;
            groups.convert(&batch, &mut rows)?;
        }
        Ok(rows)
    }

    /// Streams a selection as a `T` for each row, in bounded memory. It reads the same columns as
    /// [`deserialize`](Self::deserialize).
    ///
    /// ```
    /// use sourcebook::Selection;
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Reading {
    ///     temperature: f32,
    /// }
    ///
    /// # let weather = sourcebook::open_catalog("../../catalogs/demo.yaml")?.open("weather")?;
    /// let mut warmest = f32::MIN;
    /// for reading in weather.rows::<Reading>(&Selection::all())? {
    ///     warmest = warmest.max(reading?.temperature);
    /// }
    /// # Ok::<(), sourcebook::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`record_batches`](Self::record_batches). The iterator gives the errors of
    /// [`deserialize`](Self::deserialize).
    pub fn rows<T: DeserializeOwned>(&self, selection: &Selection) -> Result<Rows<T>> {
        Ok(Rows { groups: Groups::new(self, selection)?, ready: Vec::new().into_iter() })
    }
}

/// The positions of the columns that `T` names, if it is a struct that names any of them.
pub(super) fn named_columns<T: DeserializeOwned>(names: &[String]) -> Option<Vec<usize>> {
    let position = |field: &&str| names.iter().position(|name| name == field);
    let positions = Vec::from_iter(struct_fields::<T>().iter().filter_map(position));
    Some(positions).filter(|positions| !positions.is_empty())
}

fn column_names(schema: &Schema) -> Vec<String> {
    let of_table = schema.columns().into_iter().flat_map(|columns| columns.fields());
    let records = schema.dtype().and_then(|dtype| dtype.as_record());
    let of_records = records.into_iter().flat_map(|record| record.fields());
    of_table.map(|it| it.name().clone()).chain(of_records.map(|it| it.name.clone())).collect()
}

/// Gives the rows of a selection some thousands at a time. The rows before an error come before it.
struct Groups<T> {
    source: Source,
    batches: RecordBatches,
    /// The columns that a field could have named.
    names: Vec<String>,
    /// What is left of the latest batch.
    rest: Option<RecordBatch>,
    rows_given: usize,
    error: Option<Error>,
    has_failed: bool,
    row_type: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Groups<T> {
    fn new(source: &Source, selection: &Selection) -> Result<Self> {
        let names = column_names(source.schema());
        // An optional field would otherwise be `None` although the source has values for it.
        let mut named = named_columns::<T>(&names).into_iter().flatten().map(|at| &names[at]);
        if let Some(chosen) = selection.column_names()
            && let Some(name) = named.find(|name| !chosen.contains(name))
        {
            let cause = format!("the struct names the column '{name}', which is not selected");
            return Err(source.locate(Error::invalid_argument(cause)));
        }
        let mut selection = selection.clone();
        if let (None, Some(named)) = (selection.column_names(), named_columns::<T>(&names)) {
            selection = selection.columns(named.into_iter().map(|position| &names[position]));
        }
        Ok(Self {
            source: source.clone(),
            batches: source.record_batches(&selection)?,
            names,
            rest: None,
            rows_given: 0,
            error: None,
            has_failed: false,
            row_type: PhantomData,
        })
    }

    fn convert(&mut self, batch: &RecordBatch, rows: &mut Vec<T>) -> Result<()> {
        let converted = append_rows(batch, self.rows_given, &self.names, rows);
        self.rows_given += batch.num_rows();
        converted.map_err(|error| self.source.locate(error))
    }

    /// Appends the next group, and gives `false` at the end.
    fn append_group(&mut self, rows: &mut Vec<T>) -> Result<bool> {
        let next = self.rest.take().map_or_else(|| self.batches.next_batch(), |it| Ok(Some(it)))?;
        let Some(batch) = next else { return Ok(false) };
        let len = batch.num_rows().min(GROUP_ROWS);
        self.rest = (len < batch.num_rows()).then(|| batch.slice(len, batch.num_rows() - len));
        rows.reserve(len);
        self.convert(&batch.slice(0, len), rows).map(|()| true)
    }
}

impl<T: DeserializeOwned> Iterator for Groups<T> {
    type Item = Result<Vec<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return self.error.take().map(Err);
        }
        let mut rows = Vec::new();
        match self.append_group(&mut rows) {
            Ok(false) => return None,
            Ok(true) => {}
            Err(error) => {
                self.error = Some(error);
                self.has_failed = true;
            }
        }
        Some(Ok(rows))
    }
}

/// The rows of a selection as your own type, from [`Source::rows`]. It ends after its first error.
#[must_use = "a stream reads nothing until it is iterated"]
pub struct Rows<T> {
    groups: Groups<T>,
    ready: std::vec::IntoIter<T>,
}

impl<T: DeserializeOwned> Iterator for Rows<T> {
    type Item = Result<T>;

    #[inline]
    fn next(&mut self) -> Option<Result<T>> {
        while self.ready.len() == 0 {
            match self.groups.next()? {
                Ok(group) => self.ready = group.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.next().map(Ok)
    }
}

impl<T: DeserializeOwned> FusedIterator for Rows<T> {}

impl<T> fmt::Debug for Rows<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("source", &self.groups.source).finish_non_exhaustive()
    }
}

#[cfg(feature = "tokio")]
pub use self::awaitable::RowStream;

#[cfg(feature = "tokio")]
mod awaitable {
    use std::pin::Pin;
    use std::task::{Context, Poll, ready};

    use super::*;
    use crate::read::ReadAhead;

    /// [`Rows`] as an async [`Stream`](futures_core::Stream). Rows are read and converted on tokio's
    /// blocking threads, and dropping the stream stops that.
    #[must_use = "a stream reads nothing until it is polled"]
    pub struct RowStream<T: DeserializeOwned> {
        groups: ReadAhead<Groups<T>>,
        ready: std::vec::IntoIter<T>,
    }

    impl<T: DeserializeOwned + Send + 'static> Rows<T> {
        /// The same rows as an async stream, to be polled within a tokio runtime.
        pub fn into_stream(self) -> RowStream<T> {
            RowStream { groups: ReadAhead::Idle(self.groups), ready: self.ready }
        }
    }

    /// The rows are moved out, and never pinned.
    impl<T: DeserializeOwned> Unpin for RowStream<T> {}

    impl<T: DeserializeOwned + Send + 'static> futures_core::Stream for RowStream<T> {
        type Item = Result<T>;

        fn poll_next(
            mut self: Pin<&mut Self>,
            context: &mut Context<'_>,
        ) -> Poll<Option<Result<T>>> {
            while self.ready.len() == 0 {
                let Some(group) = ready!(self.groups.poll_next(context)) else {
                    return Poll::Ready(None);
                };
                self.ready = group?.into_iter();
            }
            Poll::Ready(self.ready.next().map(Ok))
        }
    }

    impl<T: DeserializeOwned> fmt::Debug for RowStream<T> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.debug_struct("RowStream").finish_non_exhaustive()
        }
    }
}
