//! Rows to and from the caller's own types, through serde.

mod cell;
mod column;
mod mismatch;
mod row;
mod store;
mod stream;
mod time;
mod value;

use serde::de::{Deserialize, DeserializeOwned};

use self::row::append_rows;
#[cfg(feature = "tokio")]
pub use self::stream::RowStream;
pub use self::stream::Rows;
use crate::data::memory;
use crate::{Array, Data, Result, Table};

impl Table {
    /// Converts each row to a `T`. To read only the columns that `T` names, use
    /// [`Source::deserialize`](crate::Source::deserialize).
    ///
    /// A struct takes its fields from the columns of the same names, and ignores the other columns. A
    /// field without a column must be an `Option` or have a `#[serde(default)]`. A tuple takes all the
    /// columns in order, and a table of one column also gives that column's plain values.
    ///
    /// Numbers convert by the rules of [`Array::cast`], text and UTF-8 bytes give a `String`, a null
    /// needs an `Option`, a nested record gives a struct, and a list gives a `Vec` or an array. The
    /// manual's page on Rust lists the field types for every column type, including times.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Reading {
    ///     station: String,
    ///     temperature: f32,
    /// }
    ///
    /// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
    /// let table = catalog.open("weather")?.read()?.into_table()?;
    /// let readings: Vec<Reading> = table.deserialize()?;
    /// assert_eq!(readings.len(), table.num_rows());
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`UnknownName`](crate::ErrorKind::UnknownName) if a field has no column, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), with the column and the row, if a value
    /// does not fit its field. [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the rows would not fit.
    pub fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        memory::reserve(&mut rows, self.num_rows())?;
        for batch in self.batches() {
            append_rows(batch, rows.len(), &[], &mut rows)?;
        }
        Ok(rows)
    }
}

impl Array {
    /// Converts each row, such as a record, to a `T`, as [`Table::deserialize`] does.
    ///
    /// # Errors
    ///
    /// Those of [`to_batch`](Self::to_batch) and of [`Table::deserialize`].
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let fields = self.dtype().as_record().map_or(&[][..], |record| record.fields());
        let names = Vec::from_iter(fields.iter().map(|field| field.name.clone()));
        let batch = match stream::named_columns::<T>(&names) {
            Some(columns) => self.to_batch_of(&columns)?,
            None => self.to_batch()?,
        };
        let mut rows = Vec::new();
        memory::reserve(&mut rows, batch.num_rows())?;
        append_rows(&batch, 0, &names, &mut rows).map(|()| rows)
    }
}

impl Data {
    /// Converts each row of a table or an array to a `T`, as [`Table::deserialize`] does.
    ///
    /// # Errors
    ///
    /// Those of [`Table::deserialize`] and of [`Array::deserialize`].
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        match self {
            Self::Array(array) => array.deserialize(),
            Self::Table(table) => table.deserialize(),
        }
    }
}
