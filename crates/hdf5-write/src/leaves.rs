//! The nodes that take values after they are made.

use std::ops::{Deref, Range};

use sourcebook_core::arrow_array::{RecordBatch, StructArray};
use sourcebook_core::plugin::records;
use sourcebook_core::{Array, DType, Error, ErrorKind, Result};

use crate::chunks::Region;
use crate::session::Session;
use crate::structures::global_heap::heap_bytes;
use crate::values::{check_match, zeros};
use crate::{Node, NodeKind, Row, Values, index};

macro_rules! leaves {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(Node);

        impl Deref for $name {
            type Target = Node;

            fn deref(&self) -> &Node {
                &self.0
            }
        }

        impl TryFrom<Node> for $name {
            type Error = Error;

            fn try_from(node: Node) -> Result<Self> {
                if node.kind == NodeKind::$name {
                    return Ok(Self(node));
                }
                let cause = format!("its kind is {:?}, not {}", node.kind, stringify!($name));
                Err(node.file.locate(Error::invalid_argument(cause), &node.path))
            }
        }
    )*};
}

leaves! {
    /// An array of fixed shape, written by slices.
    ///
    /// ```
    /// use sourcebook_core::DType;
    /// use sourcebook_hdf5_write::{File, Mode, Options, Values};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// let file = File::open(path, Mode::Replace)?;
    /// let grid = file.create_carray("/grid", &[100, 100], &DType::UInt8, &Options::new())?;
    /// grid.write(&[10, 20], Values::shaped(&[2, 2], &[1u8, 2, 3, 4])?)?;
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    CArray
    /// An array that grows along one axis. Each append is all or nothing.
    ///
    /// ```
    /// use sourcebook_core::DType;
    /// use sourcebook_hdf5_write::{File, Mode, Options};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// let file = File::open(path, Mode::Replace)?;
    /// let points = file.create_earray("/points", &[0, 2], &DType::Float64, &Options::new())?;
    /// points.append(&[0.5, 1.5])?;
    /// assert_eq!(points.shape()?, [1, 2]);
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    EArray
    /// A list of rows of any length. Each append is all or nothing.
    ///
    /// ```
    /// use sourcebook_core::DType;
    /// use sourcebook_hdf5_write::{File, Mode, Options};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// let file = File::open(path, Mode::Replace)?;
    /// let tokens = file.create_vlarray("/tokens", &DType::Int32, &Options::new())?;
    /// tokens.append(&[7, 8, 9])?;
    /// tokens.append(&[1])?;
    /// assert_eq!(tokens.shape()?, [2]);
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    VLArray
    /// A list of records. Each append is all or nothing.
    ///
    /// ```
    /// use sourcebook_hdf5_write::{File, Mode, Options, Row, row};
    ///
    /// struct Step { epoch: i64, loss: f32 }
    /// row!(Step { epoch, loss });
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// let file = File::open(path, Mode::Replace)?;
    /// let table = file.create_table("/train", &Step::dtype()?, &Options::new())?;
    /// table.append_rows(&[Step { epoch: 0, loss: 0.31 }])?;
    /// assert_eq!(table.num_rows()?, 1);
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    Table
}

impl CArray {
    /// Writes a box whose first element is at `origin`. A kill may leave part of it written.
    ///
    /// # Errors
    ///
    /// An error if the values have another type or the box does not lie within the array. Also the
    /// [errors of any call](crate::File#errors) on a file.
    pub fn write<'a>(&self, origin: &[usize], values: impl Into<Values<'a>>) -> Result<()> {
        let values = values.into();
        self.change(|session| {
            let (disk, header, dataset) = session.dataset(self.address)?;
            let shape = dataset.check_box(origin, &values.shape)?;
            let bytes = dataset.element.stored_bytes(&values)?;
            let region = Region { origin: origin[..shape.len()].to_vec(), shape, bytes: &bytes };
            let growth = dataset.prepare(disk, header, &region, None)?;
            session.make_room(growth)?;
            let (disk, header, dataset) = session.dataset(self.address)?;
            disk.change_mark(|mark| mark.overwriting(true))?;
            let written = dataset.write_box(disk, header, &region);
            written.and(disk.change_mark(|mark| mark.overwriting(false)))
        })
    }
}

impl EArray {
    /// Appends values of the array's shape on every other axis. Without the growing axis, they are one row.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the values have another type or shape. Also
    /// the [errors of any call](crate::File#errors) on a file.
    pub fn append<'a>(&self, values: impl Into<Values<'a>>) -> Result<()> {
        let values = values.into();
        self.change(|session| append(session, self, &values))
    }
}

impl VLArray {
    /// Appends one row. A byte string is a slice of `u8`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the values have another type. Also the [errors
    /// of any call](crate::File#errors) on a file.
    pub fn append<'a>(&self, row: impl Into<Values<'a>>) -> Result<()> {
        self.append_rows(&[row.into()])
    }

    /// Appends one row to an array of text.
    ///
    /// # Errors
    ///
    /// Those of [`append`](Self::append).
    pub fn append_text(&self, text: &str) -> Result<()> {
        self.append(&*Vec::from_iter(text.chars().map(u32::from)))
    }

    /// Appends several rows.
    ///
    /// # Errors
    ///
    /// Those of [`append`](Self::append).
    pub fn append_rows(&self, rows: &[Values<'_>]) -> Result<()> {
        self.change(|session| {
            let (disk, header, dataset) = session.dataset(self.address)?;
            let rows = dataset.stored_rows(rows)?;
            let growth = dataset.prepare_append(disk, header, rows.len())?;
            session.make_room(growth + heap_bytes(&rows))?;
            let mut shared = session.shared_heap.as_mut().map(std::mem::take);
            let (disk, header, dataset) = session.dataset(self.address)?;
            dataset.append_rows(disk, header, &rows, shared.as_mut())?;
            session.shared_heap = shared;
            Ok(())
        })
    }
}

impl Table {
    /// Appends records. Their fields go by name, and must be of the columns' types.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the fields are not the table's columns, or if
    /// text is too long for its column. Also the [errors of any call](crate::File#errors) on a file.
    pub fn append<'a>(&self, records: impl Into<Values<'a>>) -> Result<()> {
        let records = records.into();
        self.change(|session| append(session, self, &records))
    }

    /// Appends structs; see [`row!`](crate::row).
    ///
    /// # Errors
    ///
    /// Those of [`append`](Self::append).
    pub fn append_rows<T: Row>(&self, rows: &[T]) -> Result<()> {
        let dtype = T::dtype()?;
        let mut bytes = Vec::with_capacity(size_of_val(rows));
        rows.iter().for_each(|row| row.put(&mut bytes));
        self.append(Values::from_bytes(dtype, &[rows.len()], &bytes)?)
    }

    /// Appends structs that implement serde's `Serialize`, by the rules of [`Array::from_rows`].
    /// [`DType::of_row`] gives the type for a new table of them. [`row!`](crate::row) is faster, and this
    /// also takes `String`, `Option` and enums.
    ///
    /// ```
    /// use sourcebook_core::DType;
    /// use sourcebook_hdf5_write::{File, Mode, Options};
    ///
    /// #[derive(serde::Serialize)]
    /// struct Step {
    ///     phase: String,
    ///     loss: Option<f32>,
    /// }
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// let first = Step { phase: "train".into(), loss: Some(0.31) };
    /// let file = File::open(path, Mode::Replace)?;
    /// let table = file.create_table("/steps", &DType::of_row(&first, 16)?, &Options::new())?;
    /// table.append_serialized(&[first, Step { phase: "validation".into(), loss: None }])?;
    /// assert_eq!(table.num_rows()?, 2);
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`Array::from_rows`] and of [`append`](Self::append). No row is appended then.
    #[cfg(feature = "rows")]
    pub fn append_serialized<T: serde::Serialize>(&self, rows: &[T]) -> Result<()> {
        let records = Array::from_rows(self.dtype()?, rows);
        self.append(&records.map_err(|error| self.file.locate(error, &self.path))?)
    }

    /// Appends Arrow columns. A missing value is stored as NaN or NaT, and is an error in other types.
    ///
    /// # Errors
    ///
    /// Those of [`append`](Self::append). [`Unsupported`](ErrorKind::Unsupported) for a missing value
    /// that its column cannot hold.
    pub fn append_batch(&self, batch: &RecordBatch) -> Result<()> {
        let target = self.dtype()?;
        let columns = StructArray::from(batch.clone());
        let convert = || {
            check_match(&DType::Record(records::widen(&columns, None)?), &target)?;
            let mut bytes = zeros(batch.num_rows(), target.size())?;
            records::store(&columns, &target, &mut bytes, target.size()).map(|()| bytes)
        };
        let bytes = convert().map_err(|error| self.file.locate(error, &self.path))?;
        self.append(Values::from_bytes(target, &[batch.num_rows()], &bytes)?)
    }

    /// The number of rows.
    ///
    /// # Errors
    ///
    /// The [errors of any call](crate::File#errors) on a file.
    pub fn num_rows(&self) -> Result<usize> {
        self.file.with(&self.path, |session| Ok(session.dataset(self.address)?.2.shape[0]))
    }

    /// Reads some rows back, as records. For anything more, open the file as a source.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](ErrorKind::OutOfRange) if the rows reach past the end. Also the [errors of any
    /// call](crate::File#errors) on a file.
    pub fn read(&self, rows: Range<usize>) -> Result<Array> {
        self.file.with(&self.path, |session| {
            let (disk, header, dataset) = session.dataset(self.address)?;
            require_rows(rows.end, dataset.shape[0])?;
            let bytes = dataset.read_rows(disk, header, rows.clone(), <[u8]>::to_vec)?.concat();
            Array::from_bytes(dataset.element.dtype.clone(), &[rows.len()], &bytes)
        })
    }

    /// Keeps only the first rows. A source that has the file open fails from then on.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](ErrorKind::OutOfRange) if the table has fewer rows. Also the [errors of any
    /// call](crate::File#errors) on a file.
    pub fn truncate(&self, rows: usize) -> Result<()> {
        self.change(|session| {
            let (_, _, dataset) = session.dataset(self.address)?;
            require_rows(rows, dataset.shape[0])?;
            if rows == dataset.shape[0] {
                return Ok(());
            }
            dataset.added_length(&[0])?;
            index::mark_dirty(session, &self.path, self.address)?;
            let (disk, header, dataset) = session.dataset(self.address)?;
            disk.change_mark(|mark| mark.renewed())?;
            dataset.set_length(disk, header, rows)?;
            // A reader that opened the file between the last two writes has seen the old length too.
            disk.change_mark(|mark| mark.renewed())
        })
    }

    /// Writes a full index of a column for PyTables' queries, in place of any other. A nested column
    /// is named `outer/inner`. The next append marks the index dirty, until this is called again.
    ///
    /// # Errors
    ///
    /// An error that names the column, if it is unknown or its type cannot be indexed. Also the [errors
    /// of any call](crate::File#errors) on a file.
    pub fn create_index(&self, column: &str) -> Result<()> {
        self.change(|session| index::create(session, &self.path, self.address, column))
    }
}

/// Appends to a table or an EArray. Whatever could be refused comes before the first write.
fn append(session: &mut Session, node: &Node, values: &Values<'_>) -> Result<()> {
    let (disk, header, dataset) = session.dataset(node.address)?;
    let added = dataset.added_length(&values.shape)?;
    let bytes = dataset.element.stored_bytes(values)?;
    let growth = dataset.prepare_append(disk, header, added)?;
    if node.kind == NodeKind::Table && added > 0 && !dataset.has_no_clean_index {
        index::mark_dirty(session, &node.path, node.address)?;
    }
    session.make_room(growth)?;
    let (disk, header, dataset) = session.dataset(node.address)?;
    dataset.append(disk, header, &bytes, added)
}

fn require_rows(wanted: usize, rows: usize) -> Result<()> {
    if wanted > rows {
        return Err(Error::new(ErrorKind::OutOfRange, format!("it has {rows} rows, not {wanted}")));
    }
    Ok(())
}
