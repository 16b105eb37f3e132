use std::ops::Range;

use arrow_schema::Fields;
use sourcebook_storage::{Location, Object};

use super::matching::read_matches;
use super::take::take_by_ranges;
use super::{ArrayRequest, ListedFiles, Predicate, Samples};
use crate::dataset::Coordinate;
use crate::dtype::Shape;
use crate::schema::Form;
use crate::{Array, Data, Error, Mapping, Result, Schema, Table};

/// An opened data set.
///
/// Two methods are enough: [`schema`](Self::schema) and [`read_partition`](Self::read_partition).
/// The others have defaults that are built on those two. Overriding them lets the reader take less than
/// a partition at a time, which makes selections cheap, spreads one partition over all cores, and
/// streams it in bounded memory.
///
/// # The three kinds of source
///
/// The schema says which kind a source is, and the reader calls only the methods of that kind.
///
/// | Kind | The reader first asks | and then reads with |
/// |---|---|---|
/// | An array | [`piece_end`](Self::piece_end), [`chunk_span`](Self::chunk_span) | [`read_elements`](Self::read_elements) for a range, and [`read_slice`](Self::read_slice) for anything else. With [stored chunks](Schema::with_stored_chunks), only the latter. |
/// | A table of known length | [`estimate_bytes`](Self::estimate_bytes), [`candidate_rows`](Self::candidate_rows), [`piece_end_for`](Self::piece_end_for), [`row_block`](Self::row_block) | [`read_rows`](Self::read_rows), [`take_rows`](Self::take_rows) or [`read_matching`](Self::read_matching) |
/// | A table whose length only reading tells | [`scan_partition`](Self::scan_partition) | the pieces that this gives, or else [`read_partition`](Self::read_partition) |
///
/// The methods speak of *positions*: a table is a sequence of rows, and an array a sequence of elements
/// in C order. Every partition and every range of rows is one range of positions.
///
/// # The order of calls
///
/// 1. [`Driver::open`](super::Driver::open) makes the source. Sourcebook then calls
///    [`schema`](Self::schema), [`samples`](Self::samples) and [`files`](Self::files). It may call them
///    again at any time, so they should be cheap and always give the same answer.
/// 2. For each read, the reader checks the selection against the schema, asks the methods in the
///    table's middle column how to divide the work, and gives the parts to the methods in its last column.
///    The parts are read in any order and from many threads at once, and reads may overlap.
/// 3. [`close`](Self::close) is called if the user closes the source. No read starts after that, and the
///    source is dropped when those in progress end.
///
/// All methods are blocking. Their indices and ranges have been checked against the schema.
///
/// # Example
///
/// ```
/// use sourcebook::plugin::{DataSource, Partitioning};
/// use sourcebook::{Array, DType, Data, Result, Schema, Selection, Source};
///
/// /// The numbers from 0 to 29, in three partitions.
/// struct Counting(Schema);
///
/// impl DataSource for Counting {
///     fn schema(&self) -> &Schema {
///         &self.0
///     }
///
///     fn read_partition(&self, index: usize) -> Result<Data> {
///         let first = 10 * index as u32;
///         Ok(Array::from_vec(&[10], Vec::from_iter(first..first + 10))?.into())
///     }
/// }
///
/// let schema = Schema::array(DType::UInt32, vec![30], Partitioning::parts([10; 3]))?;
/// let source = Source::new(Counting(schema));
/// let taken = source.read_selection(&Selection::all().take([25, 3]))?;
/// assert_eq!(taken.into_array()?.into_vec::<u32>()?, [25, 3]);
/// sourcebook::conformance::check(&source)?;
/// # Ok::<(), sourcebook::Error>(())
/// ```
pub trait DataSource: Send + Sync {
    /// What was discovered when the source was opened.
    fn schema(&self) -> &Schema;

    /// Reads one partition whole. With the range methods overridden, [`read_partition_by_range`]
    /// does it.
    ///
    /// # Errors
    ///
    /// Whatever keeps it from giving the right values, such as
    /// [`InvalidData`](crate::ErrorKind::InvalidData) for a damaged file. The reader adds the catalog
    /// and the entry to an error.
    fn read_partition(&self, index: usize) -> Result<Data>;

    /// Fills `out` with a range of an array's elements, in this machine's byte order. The default reads
    /// each partition that the range touches whole, and copies from it.
    ///
    /// # Errors
    ///
    /// As [`read_partition`](Self::read_partition).
    fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let size = out.len() / elements.len().max(1);
        let mut filled = 0;
        for (index, within) in overlaps(self.schema(), elements) {
            let array = checked_partition(self, index)?.into_array()?;
            let bytes = &array.as_bytes()[within.start * size..within.end * size];
            out[filled..][..bytes.len()].copy_from_slice(bytes);
            filled += bytes.len();
        }
        Ok(())
    }

    /// Fills `out` with any elements of an array, in this machine's byte order.
    ///
    /// Override it by telling the request how the array is stored, with [`ArrayRequest::read_chunked`]
    /// or [`ArrayRequest::read_contiguous`]. It is called once for a whole read, which the request
    /// spreads over all cores. The default calls [`read_elements`](Self::read_elements) once for each
    /// piece that holds a wanted element.
    ///
    /// # Errors
    ///
    /// As [`read_partition`](Self::read_partition).
    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        let shape = self.schema().shape().unwrap_or_default();
        let piece_end = |start, bytes| self.piece_end(start, bytes);
        request.read_ranges(
            shape,
            &piece_end,
            &|elements, out| self.read_elements(elements, out),
            out,
        )
    }

    /// The positions on an axis of an array that are decoded together with this one. A stream cuts
    /// between such spans. The default follows the schema's stored chunks, or else
    /// [`piece_end`](Self::piece_end).
    fn chunk_span(&self, axis: usize, position: usize) -> Range<usize> {
        let schema = self.schema();
        if let Some(chunk_shape) = schema.stored_chunks() {
            let start = position - position % chunk_shape[axis];
            return start..start.saturating_add(chunk_shape[axis]);
        }
        let (0, Some([_, later @ ..])) = (axis, schema.shape()) else {
            return position..position + 1;
        };
        let row_elements = later.iter().product::<usize>().max(1);
        position
            ..self.piece_end(position * row_elements, 1).div_ceil(row_elements).max(position + 1)
    }

    /// Reads a range of a table's rows, and of them the columns at these positions, in this order.
    /// The default reads each partition that the range touches whole, and keeps a part of it.
    ///
    /// # Errors
    ///
    /// As [`read_partition`](Self::read_partition).
    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        let mut batches = Vec::new();
        for (index, within) in overlaps(self.schema(), rows) {
            let table = checked_partition(self, index)?.into_table()?;
            batches.extend(table.select(within, columns)?.into_batches());
        }
        let all =
            self.schema().columns().ok_or_else(|| Error::internal("an array has no columns"))?;
        Table::new(all.project(columns)?.into(), batches)
    }

    /// As [`read_rows`](Self::read_rows), for rows that are listed in ascending order without repeats.
    /// The default reads those that lie in one small piece together.
    ///
    /// # Errors
    ///
    /// As [`read_partition`](Self::read_partition).
    fn take_rows(&self, rows: &[usize], columns: &[usize]) -> Result<Table> {
        let piece_end = |start, bytes| self.piece_end(start, bytes);
        take_by_ranges(rows, &piece_end, &|rows| self.read_rows(rows, columns))
    }

    /// The rows around this one that are best read together, such as its chunk. When small reads come
    /// back to a block, the reader keeps it in the cache of decoded chunks, which makes a loop over
    /// rows cheap. With `None`, the default, nothing is cached.
    fn row_block(&self, _row: usize) -> Option<RowBlock> {
        None
    }

    /// The parts of a range of rows, in order, outside which none can match. Override it if an index
    /// or statistics tell; see [`Predicate::candidates`]. The default is the whole range.
    ///
    /// # Errors
    ///
    /// As [`read_partition`](Self::read_partition).
    fn candidate_rows(
        &self,
        rows: Range<usize>,
        _predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        Ok(vec![rows])
    }

    /// As [`read_rows`](Self::read_rows), keeping the rows that match. Override it if rows can be
    /// dropped before their other columns are converted. The default is
    /// [`read_and_filter`](super::read_and_filter).
    ///
    /// # Errors
    ///
    /// As [`read_partition`](Self::read_partition).
    fn read_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Table> {
        read_and_filter(self, rows, columns, predicate)
    }

    /// Cuts a partition of unknown length into pieces that give the columns at these positions, in
    /// this order. The reader then stops as soon as it has its rows, decodes on all cores, and streams
    /// in bounded memory. With `None`, the default, it takes the partition whole.
    ///
    /// # Errors
    ///
    /// As [`read_partition`](Self::read_partition).
    fn scan_partition(&self, _index: usize, _columns: &[usize]) -> Result<Option<Scan>> {
        Ok(None)
    }

    /// Where to end a piece of work that starts at position `start` and should give about `bytes`
    /// of data. Answer with a place where the file is cheap to cut, such as a chunk's border. The
    /// answer may lie past the end. The default is a partition's border, so override this along with
    /// `read_elements` or `read_rows` to spread one partition over all cores.
    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let last =
            start.saturating_add(bytes.saturating_sub(1) / self.schema().position_bytes(None));
        let own_end = self.schema().partition_at(start).map_or(usize::MAX, |(_, span)| span.end);
        self.schema().partition_at(last).map_or(usize::MAX, |(_, span)| span.start.max(own_end))
    }

    /// As [`piece_end`](Self::piece_end), which is the default, for a read of only these columns of a
    /// table. Override it if columns are stored apart, so that a wide column that is not read does not
    /// make the pieces short.
    fn piece_end_for(&self, start: usize, bytes: usize, _columns: &[usize]) -> usize {
        self.piece_end(start, bytes)
    }

    /// About how much memory [`read_rows`](Self::read_rows) would take, so that a read too large
    /// is refused before it starts. The default counts the columns' fixed widths.
    fn estimate_bytes(&self, rows: Range<usize>, columns: &[usize]) -> u64 {
        (rows.len() as u64).saturating_mul(self.schema().position_bytes(Some(columns)) as u64)
    }

    /// Random access, if each row is a labelled sample. The default is `None`.
    fn samples(&self) -> Option<&dyn Samples> {
        None
    }

    /// The files that the source reads. An export refuses to overwrite them, and a
    /// [`Snapshot`](crate::Snapshot) pins their versions. If one is remote, reads get more threads.
    /// The default is none.
    fn files(&self) -> Vec<Object> {
        Vec::new()
    }

    /// In place of [`files`](Self::files), for a source with too many files to open them all, such as a
    /// folder of images. The default is `None`.
    fn listed_files(&self) -> Option<&dyn ListedFiles> {
        None
    }

    /// The files that the path names and that are not among [`files`](Self::files), since a condition
    /// rules them out. An export refuses to overwrite these too. The default is none.
    fn skipped_files(&self) -> Vec<Location> {
        Vec::new()
    }

    /// If each of [`files`](Self::files) is one part of the partitioning, or is counted in
    /// [`Partitioning::by_file`](super::Partitioning::by_file), and gives the same partitions when it
    /// is opened alone: the arguments to add for each. A worker then opens only the file that it reads.
    /// Arguments whose names start with `_` are not shown to users. With `None`, the default, each
    /// worker opens the whole source.
    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        None
    }

    /// The arguments to add when a worker opens the whole source, with its path expanded into a list of
    /// files. They carry what the list no longer tells, such as a pattern's fields. The default is none.
    fn args_for_whole(&self) -> Mapping {
        Mapping::new()
    }

    /// Reads the labels of the positions on an axis of an array. The default is `None`.
    ///
    /// # Errors
    ///
    /// As [`read_partition`](Self::read_partition).
    fn coordinate(&self, _axis: usize) -> Result<Option<Coordinate>> {
        Ok(None)
    }

    /// Called once, when the user closes the source. Whatever it holds is dropped as soon as the
    /// reads in progress end, so most plugins need nothing here.
    fn close(&self) {}
}

/// Rows of a table that are cached together; see [`DataSource::row_block`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowBlock {
    /// The rows. Blocks must not overlap.
    pub rows: Range<usize>,
    /// The file that holds them. Once it has changed, the cached rows are not served.
    pub object: Object,
}

impl RowBlock {
    /// The block that holds `row`, where the rows of `span` lie in `object` and are cut into blocks of
    /// `len` rows.
    pub fn within(span: Range<usize>, len: usize, row: usize, object: Object) -> Self {
        let start = row - (row - span.start) % len.max(1);
        Self { rows: start..span.end.min(start.saturating_add(len.max(1))), object }
    }
}

/// The pieces of a partition, in order. One thread at a time advances it, so it should do only what
/// must be sequential, such as finding where the next piece ends.
pub type Scan = Box<dyn Iterator<Item = Result<Piece>> + Send + Sync>;

/// The work of decoding a few MiB of rows, which any thread may do.
pub type Piece = Box<dyn FnOnce() -> Result<Table> + Send>;

/// Reads a partition through the source's own `read_elements` or `read_rows`, or through the
/// `read_slice` of an array with stored chunks. That method must be overridden.
///
/// # Errors
///
/// [`OutOfRange`](crate::ErrorKind::OutOfRange) if there is no such partition,
/// [`Internal`](crate::ErrorKind::Internal) if its length is unknown, and those of the source's method.
pub fn read_partition_by_range(source: &dyn DataSource, index: usize) -> Result<Data> {
    let schema = source.schema();
    schema.require_partition(index)?;
    let (Some(span), Some(partition)) = (schema.span(index), schema.partition(index)) else {
        return Err(Error::internal("partitions of unknown length have no range"));
    };
    match &schema.form {
        Form::Array { dtype, shape } => {
            let mut array = Array::zeros(dtype.clone(), &partition.shape)?;
            if schema.prefers_slices() {
                let read = |request: &ArrayRequest, out: &mut [u8]| source.read_slice(request, out);
                ArrayRequest::read_range(shape, span, array.as_bytes_mut(), &read)?;
            } else if !array.as_bytes().is_empty() {
                source.read_elements(span, array.as_bytes_mut())?;
            }
            Ok(array.into())
        }
        Form::Table { columns } => {
            Ok(source.read_rows(span, &Vec::from_iter(0..columns.fields().len()))?.into())
        }
    }
}

/// Each partition that a range of positions touches, and which of its own positions.
fn overlaps(
    schema: &Schema,
    mut range: Range<usize>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    std::iter::from_fn(move || {
        let (index, span) = schema.partition_at(range.start).filter(|_| !range.is_empty())?;
        let within = range.start - span.start..range.end.min(span.end) - span.start;
        range.start = span.end;
        Some((index, within))
    })
}

/// Reads a partition, and fails unless it is what the schema promised.
pub(crate) fn checked_partition<S: DataSource + ?Sized>(source: &S, index: usize) -> Result<Data> {
    let schema = source.schema();
    let data = source.read_partition(index)?;
    let shape = schema.partition(index).map(|partition| partition.shape);
    let mismatch = match (&schema.form, &data, shape.as_deref()) {
        (Form::Array { dtype, .. }, Data::Array(array), Some(shape)) => (array.dtype() != dtype
            || array.shape() != shape)
            .then(|| format!("expected Array({dtype}, {}), got {array:?}", Shape(shape))),
        (Form::Table { columns }, Data::Table(table), _)
            if table.schema().fields != columns.fields =>
        {
            Some(format!("expected the columns [{columns}], got [{}]", table.schema()))
        }
        (Form::Table { .. }, Data::Table(table), Some(&[rows])) if table.num_rows() != rows => {
            Some(format!("expected {rows} rows, got {}", table.num_rows()))
        }
        (Form::Table { .. }, Data::Table(_), _) => None,
        _ => Some(format!("expected a container of type {}", schema.container())),
    };
    match mismatch {
        Some(mismatch) => Err(Error::internal(format!(
            "the driver's partition {index} disagrees with its schema: {mismatch}"
        ))),
        None => Ok(data),
    }
}

/// The default of [`DataSource::read_matching`], which tests what [`DataSource::read_rows`] gives.
///
/// # Errors
///
/// Those of [`DataSource::read_rows`] and of [`Predicate::evaluate`].
pub fn read_and_filter<S: DataSource + ?Sized>(
    source: &S,
    rows: Range<usize>,
    columns: &[usize],
    predicate: &Predicate,
) -> Result<Table> {
    let all =
        source.schema().columns().ok_or_else(|| Error::internal("an array has no columns"))?;
    let read = |rows, columns: &[usize]| {
        checked_rows(source, rows, columns, &all.project(columns)?.fields)
    };
    let size = |columns: &[usize]| source.estimate_bytes(rows.clone(), columns);
    read_matches(all, rows.clone(), columns, predicate, &size, &read)
}

/// Reads rows, and fails unless the driver gives that many, with the `expected` columns.
pub(crate) fn checked_rows<S: DataSource + ?Sized>(
    source: &S,
    rows: Range<usize>,
    columns: &[usize],
    expected: &Fields,
) -> Result<Table> {
    let table = source.read_rows(rows.clone(), columns)?;
    if table.num_rows() != rows.len() || table.schema().fields != *expected {
        let count = table.num_rows();
        let columns = table.schema();
        let cause = format!("for rows {rows:?} the driver gave {count} rows of [{columns}]");
        return Err(Error::internal(cause));
    }
    Ok(table)
}
