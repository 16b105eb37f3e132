//! Fetches and decodes the column chunks of one file.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMillisecondType, TimestampNanosecondType};
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{DataType, FieldRef, Fields, TimeUnit};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Type as PhysicalType;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{SchemaDescriptor, Type};
use sourcebook_core::plugin::{field_values, guarded};
use sourcebook_core::{Error, Result};

use super::fetch::{Fetched, from_parquet_error};
use super::file::{File, Place, with_int96_unit};
use super::page_index::{Pages, chunk_bytes};

/// On a disk, a larger chunk is read page by page, so that each page is decoded while it is in the
/// processor's cache.
const SMALL_LOCAL_CHUNK: u64 = 16 << 10;
/// Fetching a chunk of this size whole takes less time than finding its pages.
const SMALL_REMOTE_CHUNK: u64 = 128 << 10;
/// Up to this size, fetching the chunks of a row group whole takes less time than going from one page's
/// header to the next.
const MAX_UNINDEXED_BYTES: i64 = 64 << 20;

/// Some rows of one row group.
pub(super) struct GroupRows {
    /// The group's position in its file.
    pub(super) group: usize,
    /// One or more ranges in order, counted from the group's start.
    pub(super) ranges: Vec<Range<usize>>,
    /// The most rows in one array.
    pub(super) batch_rows: usize,
}

impl GroupRows {
    pub(super) fn count(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }

    /// From the first row to the last.
    fn reach(&self) -> Range<usize> {
        self.ranges[0].start..self.ranges[self.ranges.len() - 1].end
    }

    pub(super) fn batch_lengths(&self) -> impl Iterator<Item = usize> {
        let count = self.count();
        (0..count).step_by(self.batch_rows).map(move |start| self.batch_rows.min(count - start))
    }
}

/// Reads some leaves in some rows of a file.
pub(super) struct Decoder<'a> {
    file: &'a File,
    fetched: Arc<Fetched>,
    /// By row group and leaf, for the chunks of which only some pages were fetched.
    pages: HashMap<(usize, usize), Pages>,
    /// Whether decoding may still have to wait for the network.
    pub(super) may_wait: bool,
}

impl<'a> Decoder<'a> {
    /// Fetches the chunks together. Read one by one, each remote page would cost two round trips.
    pub(super) fn new(file: &'a File, wanted: &[GroupRows], leaves: &[usize]) -> Result<Self> {
        let is_remote = file.object.is_remote();
        let small = if is_remote { SMALL_REMOTE_CHUNK } else { SMALL_LOCAL_CHUNK };
        let group_len = |rows: &GroupRows| file.metadata.row_group(rows.group).num_rows() as usize;
        let mut spans = Vec::new();
        let mut partly_wanted = Vec::new();
        for rows in wanted {
            let wants_most = rows.count() > group_len(rows) / 2;
            for &leaf in leaves {
                let chunk = file.chunk(rows.group, leaf);
                if chunk.compressed_size() as u64 <= small || is_remote && wants_most {
                    spans.push(chunk_bytes(chunk));
                } else if is_remote {
                    partly_wanted.push((rows, leaf, chunk));
                }
            }
        }
        let indexes = partly_wanted.iter().filter_map(|(.., chunk)| chunk.offset_index_range());
        let indexes = Fetched::new(&file.object, indexes.collect())?;
        let mut pages = HashMap::new();
        let mut may_wait = false;
        for chunks in partly_wanted.chunk_by(|one, next| one.0.group == next.0.group) {
            let rows = chunks[0].0;
            let sizes = chunks.iter().map(|(.., chunk)| chunk.uncompressed_size());
            let is_modest = sizes.fold(0, i64::saturating_add) <= MAX_UNINDEXED_BYTES;
            let reach = rows.reach();
            // The first rows need only the first pages.
            let is_whole_better =
                reach.len() > group_len(rows) / 2 || is_modest && reach.end > group_len(rows) / 16;
            for &(_, leaf, chunk) in chunks {
                match Pages::of(chunk, group_len(rows), &indexes) {
                    Some(found) => {
                        spans.extend(found.bytes_for(chunk, &rows.ranges));
                        pages.insert((rows.group, leaf), found);
                    }
                    None if is_whole_better => spans.push(chunk_bytes(chunk)),
                    None => may_wait = true,
                }
            }
        }
        Ok(Self { file, fetched: Fetched::new(&file.object, spans)?.into(), pages, may_wait })
    }

    /// The values in arrays of the [batches' lengths](GroupRows::batch_lengths).
    pub(super) fn read(&self, rows: &GroupRows, place: &Place) -> Result<Vec<ArrayRef>> {
        let stored = self.file.stored_schema();
        let column = &self.file.decoded[place.column];
        let arrays = self.decode(rows, place, column)?;
        // Spark's times may lie beyond the range of nanoseconds, where the decoder wraps around.
        let is_int96 = |leaf: usize| stored.columns()[leaf].physical_type() == PhysicalType::INT96;
        let first_leaf = self.file.column_leaves(place.column).start;
        if self.file.leaves_of(place).any(is_int96)
            && with_int96_unit(stored, column, first_leaf, TimeUnit::Nanosecond) == *column
        {
            let coarse = with_int96_unit(stored, column, first_leaf, TimeUnit::Millisecond);
            let coarse = self.decode(rows, place, &coarse)?;
            if arrays.iter().zip(&coarse).any(|(fine, coarse)| has_wrapped(fine, coarse)) {
                return Err(Error::invalid_data(
                    "a time lies outside the years 1677 to 2262; set `coerce_int96_timestamp_unit: us`",
                ));
            }
        }
        Ok(arrays)
    }

    /// `column` has the types to decode the place's whole column as.
    fn decode(&self, rows: &GroupRows, place: &Place, column: &FieldRef) -> Result<Vec<ArrayRef>> {
        // Only the records on the way to the field are decoded, each with that one field.
        let first_fields = vec![0; place.fields.len()];
        let arrays: Vec<ArrayRef> = guarded(|| {
            let batches = self.batches(rows, place, column).map_err(from_parquet_error)?;
            batches.map(|batch| field_values(batch?.column(0), &first_fields)).collect()
        })
        // The reader turns a storage error into text, so the file is asked again for its kind.
        .map_err(|error| self.file.object.read_range(0..1).err().map_or(error, Error::from))?;
        if !arrays.iter().map(|array| array.len()).eq(rows.batch_lengths()) {
            let cause = "the column does not have the rows that the footer says";
            return Err(Error::invalid_data(cause));
        }
        Ok(arrays)
    }

    /// The reader is shown a schema of this column alone, since it walks all of its schema.
    fn batches(
        &self,
        rows: &GroupRows,
        place: &Place,
        column: &FieldRef,
    ) -> Result<ParquetRecordBatchReader, ParquetError> {
        let first_leaf = self.file.column_leaves(place.column).start;
        let root = self.file.stored_schema().get_column_root_ptr(first_leaf);
        let schema = Type::group_type_builder("").with_fields(vec![root]).build()?;
        let schema = SchemaDescriptor::new(schema.into());
        let leaves = self.file.leaves_of(place).map(|leaf| leaf - first_leaf);
        let mask = ProjectionMask::leaves(&schema, leaves);
        let types = Fields::from([column.clone()]);
        let levels = parquet_to_arrow_field_levels(&schema, mask, Some(&types))?;

        let chunks = ColumnChunks { decoder: self, group: rows.group, first_leaf };
        let count = rows.count();
        let selection = (count < chunks.num_rows()).then(|| {
            RowSelection::from_consecutive_ranges(rows.ranges.iter().cloned(), chunks.num_rows())
        });
        let batch_rows = rows.batch_rows.min(count);
        ParquetRecordBatchReader::try_new_with_row_groups(&levels, &chunks, batch_rows, selection)
    }
}

/// The chunks of one column in one row group.
struct ColumnChunks<'a> {
    decoder: &'a Decoder<'a>,
    group: usize,
    first_leaf: usize,
}

impl RowGroups for ColumnChunks<'_> {
    fn num_rows(&self) -> usize {
        self.metadata().row_group(self.group).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let Decoder { file, fetched, pages, .. } = self.decoder;
        let leaf = self.first_leaf + leaf;
        let locations = pages.get(&(self.group, leaf)).map(|pages| pages.locations.clone());
        let chunk = file.chunk(self.group, leaf);
        let reader = SerializedPageReader::new(fetched.clone(), chunk, self.num_rows(), locations)?;
        Ok(Box::new(OneChunk(Some(Box::new(reader)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata().row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.decoder.file.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// Whether any of the times that were read in nanoseconds is not the one read in milliseconds.
fn has_wrapped(fine: &ArrayRef, coarse: &ArrayRef) -> bool {
    if fine.data_type() == coarse.data_type() {
        return false;
    }
    if !matches!(fine.data_type(), DataType::Timestamp(..)) {
        let children = |array: &ArrayRef| array.to_data().child_data().to_vec();
        let mut pairs = children(fine).into_iter().zip(children(coarse));
        return pairs.any(|(fine, coarse)| has_wrapped(&make_array(fine), &make_array(coarse)));
    }
    let fine = fine.as_primitive::<TimestampNanosecondType>();
    let coarse = coarse.as_primitive::<TimestampMillisecondType>();
    (0..fine.len()).any(|row| {
        fine.is_valid(row) && coarse.value(row).abs_diff(fine.value(row) / 1_000_000) > 1
    })
}
