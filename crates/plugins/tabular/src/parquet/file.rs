//! One Parquet file, read through a storage object.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use bytes::{Buf, Bytes};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};
use sourcebook_core::plugin::guarded;
use sourcebook_core::plugin::storage::{self, Object};
use sourcebook_core::{Error, ErrorKind, Result};

use super::types::{has_wrapped, with_type, without_dictionaries};

/// Enough for most pages' headers; the pages themselves are read directly.
const PAGE_HEADER_BYTES: usize = 512;

pub(super) struct File {
    pub(super) object: Object,
    /// Whether it would give other types if it were opened alone.
    pub(super) is_retyped: bool,
    metadata: ArrowReaderMetadata,
}

impl File {
    pub(super) fn open(object: Object, int96_unit: Option<TimeUnit>) -> Result<Self> {
        let reader = Reader { object: object.clone(), prefetched: Vec::new() };
        let metadata = guarded(|| Ok(ArrowReaderMetadata::load(&reader, Default::default())))?;
        let metadata = metadata
            .map_err(|error| from_parquet_error(error).at("not a readable Parquet file"))?;
        let groups = metadata.metadata().row_groups();
        let is_valid = |group: &RowGroupMetaData| {
            // A column holds at least one value, if only a null, for every row.
            group.num_rows() >= 0
                && group.columns().iter().all(|column| {
                    let start =
                        column.dictionary_page_offset().unwrap_or(column.data_page_offset());
                    start >= 0
                        && column.compressed_size() >= 0
                        && column.num_values() >= group.num_rows()
                })
        };
        if !groups.iter().all(is_valid) {
            return Err(Error::invalid_data(
                "the footer is damaged: a row group's sizes are impossible",
            ));
        }
        let mut metadata = retyped(&metadata, |_, field| without_dictionaries(field))?;
        if let Some(unit) = int96_unit {
            metadata = with_int96_unit(&metadata, unit)?;
        }
        Ok(Self { object, is_retyped: false, metadata })
    }

    pub(super) fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    /// A value in the footer's metadata.
    pub(super) fn footer_value(&self, key: &str) -> Option<&str> {
        let pairs = self.metadata.metadata().file_metadata().key_value_metadata()?;
        pairs.iter().find(|pair| pair.key == key)?.value.as_deref()
    }

    /// The rows in each row group.
    pub(super) fn group_rows(&self) -> impl ExactSizeIterator<Item = usize> {
        self.metadata.metadata().row_groups().iter().map(|group| group.num_rows() as usize)
    }

    /// The bytes of a row group before compression.
    pub(super) fn group_bytes(&self, group: usize) -> usize {
        self.metadata.metadata().row_group(group).total_byte_size().max(0) as usize
    }

    /// Reads a column as another type from now on.
    pub(super) fn retype(&mut self, column: usize, data_type: DataType) -> Result<()> {
        self.metadata = retyped(&self.metadata, |at, field| {
            if at == column { with_type(field, data_type.clone()) } else { field.clone() }
        })?;
        self.is_retyped = true;
        Ok(())
    }

    /// Some rows of one column in a row group, in arrays of `batch_rows` rows, the last one shorter.
    pub(super) fn read_column(
        &self,
        group: usize,
        column: usize,
        rows: Range<usize>,
        batch_rows: usize,
    ) -> Result<Vec<ArrayRef>> {
        let arrays = self.decode(&self.metadata, group, column, rows.clone(), batch_rows)?;
        // Spark's times may lie beyond the range of nanoseconds, where the decoder wraps around.
        if let DataType::Timestamp(TimeUnit::Nanosecond, _) = self.fields()[column].data_type()
            && is_int96(&self.metadata, column)
        {
            let coarse = with_int96_unit(&self.metadata, TimeUnit::Millisecond)?;
            let coarse = self.decode(&coarse, group, column, rows, batch_rows)?;
            if arrays.iter().zip(&coarse).any(|(fine, coarse)| has_wrapped(fine, coarse)) {
                return Err(Error::invalid_data(
                    "a time lies outside the years 1677 to 2262; set `coerce_int96_timestamp_unit: us`",
                ));
            }
        }
        Ok(arrays)
    }

    /// Fetches all pages of a column at once. Read one by one, each page would cost two round trips.
    fn fetch_chunks(&self, group: usize, column: usize) -> Result<Vec<(u64, Bytes)>> {
        let chunks = self.metadata.metadata().row_group(group).columns().iter().enumerate();
        let is_in_column =
            |leaf| self.metadata.parquet_schema().get_column_root_idx(leaf) == column;
        let mut prefetched = Vec::new();
        for (start, len) in
            chunks.filter(|(leaf, _)| is_in_column(*leaf)).map(|(_, chunk)| chunk.byte_range())
        {
            prefetched
                .push((start, self.object.read_range(start..start.saturating_add(len))?.into()));
        }
        Ok(prefetched)
    }

    fn decode(
        &self,
        metadata: &ArrowReaderMetadata,
        group: usize,
        column: usize,
        rows: Range<usize>,
        batch_rows: usize,
    ) -> Result<Vec<ArrayRef>> {
        let is_whole = rows.len() as i64 == self.metadata.metadata().row_group(group).num_rows();
        let mut reader = Reader { object: self.object.clone(), prefetched: Vec::new() };
        if is_whole && self.object.is_remote() {
            reader.prefetched = self.fetch_chunks(group, column)?;
        }
        let arrays: Vec<ArrayRef> = guarded(|| {
            let metadata = metadata.clone();
            let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(reader, metadata)
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), [column]))
                .with_row_groups(vec![group])
                .with_batch_size(batch_rows);
            if !is_whole {
                builder = builder.with_offset(rows.start).with_limit(rows.len());
            }
            builder
                .build()
                .map_err(from_parquet_error)?
                .map(|batch| Ok(batch?.column(0).clone()))
                .collect()
        })
        // The reader turns a storage error into text, so the file is asked again for its kind.
        .map_err(|error| self.object.read_range(0..1).err().map_or(error, Error::from))?;
        let expected =
            rows.clone().step_by(batch_rows).map(|start| batch_rows.min(rows.end - start));
        if !arrays.iter().map(|array| array.len()).eq(expected) {
            return Err(Error::invalid_data(
                "the column does not have the rows that the footer says",
            ));
        }
        Ok(arrays)
    }
}

fn retyped(
    metadata: &ArrowReaderMetadata,
    change: impl Fn(usize, &FieldRef) -> FieldRef,
) -> Result<ArrowReaderMetadata> {
    let fields: Fields = metadata
        .schema()
        .fields()
        .iter()
        .enumerate()
        .map(|(at, field)| change(at, field))
        .collect();
    if fields == *metadata.schema().fields() {
        return Ok(metadata.clone());
    }
    let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
    guarded(|| {
        ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
            .map_err(from_parquet_error)
    })
}

fn is_int96(metadata: &ArrowReaderMetadata, column: usize) -> bool {
    let stored = metadata.parquet_schema().root_schema().get_fields().get(column);
    stored.is_some_and(|stored| stored.is_primitive() && stored.get_physical_type() == Type::INT96)
}

fn with_int96_unit(metadata: &ArrowReaderMetadata, unit: TimeUnit) -> Result<ArrowReaderMetadata> {
    retyped(metadata, |at, field| match field.data_type() {
        DataType::Timestamp(_, zone) if is_int96(metadata, at) => {
            with_type(field, DataType::Timestamp(unit, zone.clone()))
        }
        _ => field.clone(),
    })
}

fn from_parquet_error(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<storage::Error>() {
            Ok(cause) => (*cause).into(),
            Err(cause) => Error::caused_by(ErrorKind::InvalidData, cause),
        },
        ParquetError::NYI(cause) => Error::unsupported(cause),
        other => Error::caused_by(ErrorKind::InvalidData, other),
    }
}

struct Reader {
    object: Object,
    /// The byte ranges that were fetched ahead, each with its offset.
    prefetched: Vec<(u64, Bytes)>,
}

impl Reader {
    fn prefetched_from(&self, start: u64) -> Option<Bytes> {
        self.prefetched.iter().find_map(|(offset, bytes)| {
            let skipped =
                start.checked_sub(*offset).filter(|skipped| *skipped < bytes.len() as u64)?;
            Some(bytes.slice(skipped as usize..))
        })
    }
}

impl Length for Reader {
    fn len(&self) -> u64 {
        self.object.size()
    }
}

impl ChunkReader for Reader {
    type T = Box<dyn Read + Send>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        if let Some(bytes) = self.prefetched_from(start) {
            return Ok(Box::new(bytes.reader()));
        }
        let mut reader = self.object.reader();
        reader.seek(SeekFrom::Start(start))?;
        Ok(Box::new(BufReader::with_capacity(PAGE_HEADER_BYTES, reader)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if let Some(bytes) = self.prefetched_from(start).filter(|bytes| bytes.len() >= length) {
            return Ok(bytes.slice(..length));
        }
        let bytes = self.object.read_range(start..start.saturating_add(length as u64));
        bytes.map(Bytes::from).map_err(|error| ParquetError::External(error.into()))
    }
}
