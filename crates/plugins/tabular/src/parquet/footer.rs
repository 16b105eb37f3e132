//! Reads a file's footer, and the types that its metadata declares.

use std::collections::HashMap;

use arrow_schema::{DataType, FieldRef, Fields, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use sourcebook_core::plugin::guarded;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::{Error, Result};

use super::fetch::{Fetched, from_parquet_error};
use super::pandas::Frame;
use super::types::{leaves, map_leaves, without_dictionary};

/// Most footers lie within this much of a file's end, and then take one request.
const REMOTE_TAIL_BYTES: u64 = 64 << 10;

pub(super) fn read(object: &Object) -> Result<ParquetMetaData> {
    let tail = object.size().saturating_sub(REMOTE_TAIL_BYTES)..object.size();
    let reader = Fetched::new(object, Vec::from_iter(object.is_remote().then_some(tail)))?;
    let metadata = guarded(|| Ok(ParquetMetaDataReader::new().parse_and_finish(&reader)))?;
    let metadata =
        metadata.map_err(|error| from_parquet_error(error).at("not a readable Parquet file"))?;
    if !metadata.row_groups().iter().all(is_possible) {
        let cause = "the footer is damaged: a row group's sizes are impossible";
        return Err(Error::invalid_data(cause));
    }
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        // Some writers mean by this that there is no dictionary. No page lies at a file's start.
        if chunk.dictionary_page_offset() == Some(0) {
            let mended = chunk.clone().into_builder().set_dictionary_page_offset(None);
            *chunk = mended.build().map_err(from_parquet_error)?;
        }
    }
    Ok(builder.set_row_groups(groups).build())
}

fn is_possible(group: &RowGroupMetaData) -> bool {
    let fits = |chunk: &ColumnChunkMetaData| {
        let start =
            chunk.dictionary_page_offset().unwrap_or_default().min(chunk.data_page_offset());
        // A column holds at least one value, if only a null, for every row.
        start >= 0 && chunk.compressed_size() >= 0 && chunk.num_values() >= group.num_rows()
    };
    group.num_rows() >= 0 && group.columns().iter().all(fits)
}

/// A value in the footer's metadata.
pub(super) fn value<'a>(metadata: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    let pairs = metadata.file_metadata().key_value_metadata()?;
    pairs.iter().find(|pair| pair.key == key)?.value.as_deref()
}

pub(super) fn is_written_by(metadata: &ParquetMetaData, writer: &str) -> bool {
    metadata.file_metadata().created_by().is_some_and(|name| name.starts_with(writer))
}

/// The reverse of [`parquet::arrow::encode_arrow_schema`].
pub(super) fn decode_arrow_schema(text: &str) -> Result<Schema> {
    let bytes = BASE64_STANDARD.decode(text).map_err(Error::invalid_data)?;
    guarded(|| {
        let in_stream = arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes);
        // Early writers left out the length in front.
        Ok(in_stream.or_else(|_| arrow_ipc::convert::try_schema_from_flatbuffer_bytes(&bytes))?)
    })
}

/// The `decoded` columns, with all that the footer says of their types and the decoder does not apply.
pub(super) fn declared_fields(
    metadata: &ParquetMetaData,
    decoded: &Fields,
    frame: &Frame,
) -> Result<Fields> {
    let mut fields = decoded.to_vec();
    let arrow_schema = value(metadata, ARROW_SCHEMA_META_KEY);
    let is_time = |leaf: &&DataType| matches!(leaf, DataType::Timestamp(..));
    let has_times = || decoded.iter().any(|field| leaves(field.data_type()).iter().any(is_time));
    if let Some(text) = arrow_schema.filter(|_| has_times()) {
        for (field, written) in fields.iter_mut().zip(decode_arrow_schema(text)?.fields()) {
            *field = with_zones_of(field, written);
        }
    }
    let described: HashMap<_, _> =
        frame.columns.iter().filter_map(|column| Some((column.stored_name()?, column))).collect();
    for field in &mut fields {
        if let Some(column) = described.get(field.name().as_str()) {
            *field = column.declare(field, arrow_schema.is_some());
        }
    }
    Ok(fields.into())
}

/// The decoder keeps a zone only if the writer kept the unit, and Parquet has no unit of seconds.
fn with_zones_of(field: &FieldRef, written: &FieldRef) -> FieldRef {
    let mut written = leaves(written.data_type()).into_iter().map(without_dictionary);
    map_leaves(field, &mut |leaf| match (leaf, written.next()) {
        (DataType::Timestamp(unit, _), Some(DataType::Timestamp(_, zone @ Some(_)))) => {
            DataType::Timestamp(*unit, zone.clone())
        }
        _ => leaf.clone(),
    })
}
