use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMillisecondType, TimestampSecondType};
use arrow_array::{Array, ArrayRef, FixedSizeListArray, RecordBatch, StructArray};
use arrow_schema::{ArrowError, DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use sourcebook_core::{Data, Error, Result, Table};

use super::Sink;
use super::parquet_metadata::still_true;

/// A row group is held in memory until it is this large.
const ROW_GROUP_BYTES: usize = 48 << 20;
/// The writer needs some 16 bytes for each value that it is given at once.
const SLICE_BYTES: usize = 1 << 20;
/// With more columns than this, their empty dictionaries alone would fill a row group.
const MANY_COLUMNS: usize = 256;

pub(crate) struct ParquetSink<'f>(ArrowWriter<&'f File>);

impl<'f> ParquetSink<'f> {
    pub(crate) fn new(file: &'f File, empty: &Table) -> Result<Self> {
        let metadata = still_true(empty.schema());
        let fields = storable_batch(&empty.to_batch()?)?.schema().fields().clone();
        let columns = Arc::new(Schema::new_with_metadata(fields, metadata.clone()));
        // Only Arrow's readers would find these within the schema.
        let pairs = metadata.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_key_value_metadata(Some(pairs.collect()));
        if columns.flattened_fields().len() > MANY_COLUMNS {
            properties = properties
                .set_dictionary_enabled(false)
                .set_statistics_enabled(EnabledStatistics::None);
        }
        ArrowWriter::try_new(file, columns, Some(properties.build())).map(Self).map_err(convert)
    }
}

impl Sink for ParquetSink<'_> {
    fn write(&mut self, data: Data) -> Result<()> {
        for batch in data.into_table()?.batches() {
            let batch = storable_batch(batch)?;
            let step = (batch.num_rows()
                / batch.get_array_memory_size().div_ceil(SLICE_BYTES).max(1))
            .max(1);
            for start in (0..batch.num_rows()).step_by(step) {
                self.0
                    .write(&batch.slice(start, step.min(batch.num_rows() - start)))
                    .map_err(convert)?;
                if self.0.memory_size() >= ROW_GROUP_BYTES {
                    self.0.flush().map_err(convert)?;
                }
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<usize> {
        self.0.close().map(|_| 0).map_err(convert)
    }
}

fn convert(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<std::io::Error>() {
            Ok(cause) => (*cause).into(),
            Err(cause) => Error::unsupported(cause),
        },
        other => Error::unsupported(other),
    }
}

fn storable_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    Ok(storable_fields(&batch.clone().into())?.into())
}

fn storable_fields(record: &StructArray) -> Result<StructArray> {
    let parts =
        record.fields().iter().zip(record.columns()).map(|(field, column)| storable(field, column));
    let (fields, columns): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
    Ok(StructArray::try_new_with_length(
        fields.into(),
        columns,
        record.nulls().cloned(),
        record.len(),
    )?)
}

/// Parquet has no timestamps in seconds, and other readers would take them for plain integers.
fn storable(field: &FieldRef, column: &ArrayRef) -> Result<(FieldRef, ArrayRef)> {
    let column: ArrayRef = match column.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            let too_far = || {
                ArrowError::CastError(format!(
                    "a time in '{}' does not fit in milliseconds",
                    field.name()
                ))
            };
            let seconds = column.as_primitive::<TimestampSecondType>();
            let milliseconds = seconds.try_unary::<_, TimestampMillisecondType, _>(|n| {
                n.checked_mul(1000).ok_or_else(too_far)
            })?;
            Arc::new(milliseconds.with_timezone_opt(zone.clone()))
        }
        DataType::FixedSizeList(_, 0) | DataType::FixedSizeBinary(0) => {
            return Err(Error::unsupported(format!(
                "Parquet cannot hold '{}', whose values have no length",
                field.name()
            )));
        }
        DataType::FixedSizeList(item, len) => {
            let (item, values) = storable(item, column.as_fixed_size_list().values())?;
            Arc::new(FixedSizeListArray::try_new(item, *len, values, column.nulls().cloned())?)
        }
        DataType::Struct(_) => Arc::new(storable_fields(column.as_struct())?),
        _ => column.clone(),
    };
    Ok((Arc::new(field.as_ref().clone().with_data_type(column.data_type().clone())), column))
}
