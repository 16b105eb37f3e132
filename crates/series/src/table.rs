//! The series that are one table.

use sourcebook_core::{DType, Error, ErrorKind, Result};
use sourcebook_hdf5_format::flat_columns;
use sourcebook_hdf5_write::{File, Mode, Options, Table, Values};

use crate::recorder::delegate_all;
use crate::row::RowType;
use crate::value::require_count;
use crate::{Layout, Recorder, Value, Width, Writes};

/// How many rows are read at a time, on the way back from the end.
const ROWS_AT_ONCE: usize = 1 << 16;

/// Records several named values in each row.
///
/// ```
/// use sourcebook_hdf5_write::{File, Mode};
/// use sourcebook_series::{Layout, Recorder, Series};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.h5");
/// let file = File::open(path, Mode::Append)?;
/// let losses = Series::new(&file, "train", ["loss"], &Layout::new().index_names(["epoch"]))?;
/// losses.append(&[0], 0.31.into())?;
/// assert_eq!(losses.last_index()?, Some(vec![0]));
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Series {
    table: Table,
    row_type: DType,
    /// Where each index column and then each value starts in a row.
    offsets: Vec<usize>,
    index_len: usize,
    value_count: usize,
    index_width: Width,
    value_width: Width,
}

impl Series {
    /// Makes the table. In [`Mode::Append`], one that exists with the same columns is resumed.
    /// A column's name may have slashes, as `train/loss` does.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if a name repeats or is not valid, or if the node
    /// exists and cannot be resumed. Also those of [`File::create_table`].
    pub fn new(
        file: &File,
        name: &str,
        value_names: impl IntoIterator<Item = impl Into<String>>,
        layout: &Layout,
    ) -> Result<Self> {
        let value_names = Vec::from_iter(value_names.into_iter().map(Into::into));
        let path = layout.path(name)?;
        let RowType { dtype: row_type, offsets, is_nested } = layout.row_type(&value_names)?;
        let table = match resumable(file, &path, &row_type)? {
            Some(table) => table,
            None => {
                let options = Options::new().title(&layout.title).compression(layout.compression);
                file.create_table(&path, &row_type, &options)?
            }
        };
        if is_nested && table.attribute(flat_columns::ATTRIBUTE)?.is_none() {
            table.set_attribute(flat_columns::ATTRIBUTE, flat_columns::VERSION)?;
        }
        let index_len = layout.index_names.len();
        let value_count = value_names.len();
        let Layout { index_width, value_width, .. } = *layout;
        Ok(Self { table, row_type, offsets, index_len, value_count, index_width, value_width })
    }

    /// Its table, for attributes and indexes.
    pub fn table(&self) -> &Table {
        &self.table
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        error.at(format!("series {}", self.table.path()))
    }

    fn index_of(&self, row: &[u8]) -> impl Iterator<Item = i64> {
        self.offsets[..self.index_len].iter().map(move |&start| match self.index_width {
            Width::Bits32 => i32::from_ne_bytes(std::array::from_fn(|at| row[start + at])).into(),
            Width::Bits64 => i64::from_ne_bytes(std::array::from_fn(|at| row[start + at])),
        })
    }
}

/// The existing table to append to, if there is one. It fails if its columns differ.
pub(crate) fn resumable(file: &File, path: &str, row_type: &DType) -> Result<Option<Table>> {
    let Some(node) = file.find(path)?.filter(|_| file.mode() == Mode::Append) else {
        return Ok(None);
    };
    let table = Table::try_from(node)?;
    let columns = |dtype: &DType| {
        let fields = dtype.as_record().into_iter().flat_map(|record| record.fields());
        Vec::from_iter(fields.map(|field| match field.count() {
            1 if field.shape.is_empty() => format!("{} {}", field.name, field.dtype),
            count => format!("{} {count} of {}", field.name, field.dtype),
        }))
    };
    let found = columns(&table.dtype()?);
    let wanted = columns(row_type);
    if found != wanted {
        let path = table.path();
        let found = found.join(", ");
        let wanted = wanted.join(", ");
        return Err(Error::invalid_argument(format!(
            "series {path} exists with the columns ({found}), not ({wanted})"
        )));
    }
    // An empty append fails now if the table cannot grow, rather than at the first training step.
    table.append(Values::from_bytes(row_type.clone(), &[0], &[])?).map(|()| Some(table))
}

impl Recorder for Series {
    fn check(&self, index: &[i64], value: Option<&Value<'_>>) -> Result<()> {
        let check = || {
            require_count("index number", self.index_len, index.len())?;
            let is_too_large =
                |n: &&i64| self.index_width == Width::Bits32 && i32::try_from(**n).is_err();
            if let Some(number) = index.iter().find(is_too_large) {
                return Err(Error::invalid_argument(format!(
                    "the index {number} is out of range for int32"
                )));
            }
            if self.table.file().is_closed() {
                return Err(Error::new(
                    ErrorKind::Closed,
                    "the file is closed, or this is a forked child",
                ));
            }
            value.map_or(Ok(()), |value| require_count("value", self.value_count, value.count()))
        };
        check().map_err(|error| self.locate(error))
    }

    fn prepare<'s>(
        &'s self,
        index: &[i64],
        value: &Value<'_>,
        writes: &mut Writes<'s>,
    ) -> Result<()> {
        self.check(index, Some(value))?;
        let mut row = vec![0; self.row_type.size()];
        let mut offsets = self.offsets.iter();
        let mut put = |bytes: &[u8]| {
            if let Some(&start) = offsets.next() {
                row[start..start + bytes.len()].copy_from_slice(bytes);
            }
        };
        index.iter().for_each(|number| match self.index_width {
            Width::Bits32 => put(&(*number as i32).to_ne_bytes()),
            Width::Bits64 => put(&number.to_ne_bytes()),
        });
        value.for_each(&mut |number| match self.value_width {
            Width::Bits32 => put(&(number as f32).to_ne_bytes()),
            Width::Bits64 => put(&number.to_ne_bytes()),
        });
        writes
            .push(move || self.table.append(Values::from_bytes(self.row_type.clone(), &[], &row)?));
        Ok(())
    }

    fn last_index(&self) -> Result<Option<Vec<i64>>> {
        let Some(last) = self.table.num_rows()?.checked_sub(1) else { return Ok(None) };
        let row = self.table.read(last..last + 1)?;
        let row = Values::from(&row).to_array(&self.row_type)?;
        Ok(Some(self.index_of(row.as_bytes()).collect()))
    }

    fn truncate_after(&self, index: &[i64]) -> Result<()> {
        self.check(index, None)?;
        let mut end = self.table.num_rows()?;
        while end > 0 {
            let start = end.saturating_sub(ROWS_AT_ONCE);
            let rows = Values::from(&self.table.read(start..end)?).to_array(&self.row_type)?;
            let mut rows = rows.as_bytes().chunks_exact(self.row_type.size());
            if let Some(last) = rows.rposition(|row| self.index_of(row).le(index.iter().copied())) {
                return self.table.truncate(start + last + 1);
            }
            end = start;
        }
        self.table.truncate(0)
    }
}

/// Records one named value in each row.
#[derive(Clone, Debug)]
pub struct ErrorSeries(Series);

impl ErrorSeries {
    /// As [`Series::new`].
    ///
    /// # Errors
    ///
    /// Those of [`Series::new`].
    pub fn new(file: &File, name: &str, error_name: &str, layout: &Layout) -> Result<Self> {
        Series::new(file, name, [error_name], layout).map(Self)
    }

    /// Its table, for attributes and indexes.
    pub fn table(&self) -> &Table {
        self.0.table()
    }
}

impl Recorder for ErrorSeries {
    delegate_all!(self => self.0);
}
