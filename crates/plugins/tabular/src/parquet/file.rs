//! One Parquet file: its columns, and where they are stored.

use std::ops::Range;

use arrow_schema::{DataType, FieldRef, Fields, Metadata, TimeUnit};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::schema::types::SchemaDescriptor;
use sourcebook_core::plugin::guarded;
use sourcebook_core::plugin::storage::{Object, notice};
use sourcebook_core::{Error, Result};

use super::fetch::from_parquet_error;
use super::footer;
use super::pandas::{self, Frame, Level};
use super::types::{children, leaves, map_leaves, without_dictionary};

pub(super) struct File {
    pub(super) object: Object,
    pub(super) metadata: ParquetMetaData,
    /// The columns as the footer declares them.
    pub(super) fields: Fields,
    /// The columns as the decoder gives them.
    pub(super) decoded: Fields,
    /// The footer's keys and values, except those that describe the columns.
    pub(super) key_values: Metadata,
    /// The index that pandas wrote.
    pub(super) index: Vec<Level>,
    /// See [`Frame::renamed_levels`].
    pub(super) level_names: Vec<(String, serde_json::Value)>,
    /// The leaves of each column.
    leaves: Vec<Range<usize>>,
}

/// A column of a file, or a field within one.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) column: usize,
    /// The positions that lead down through records.
    pub(super) fields: Vec<usize>,
}

impl Place {
    pub(super) fn field_in<'f>(&self, columns: &'f Fields) -> &'f FieldRef {
        let descend = |field: &'f FieldRef, at: &usize| &children(field.data_type())[*at];
        self.fields.iter().fold(&columns[self.column], descend)
    }
}

impl File {
    pub(super) fn open(object: Object, int96_unit: Option<TimeUnit>) -> Result<Self> {
        let metadata = footer::read(&object)?;
        let stored = metadata.file_metadata().schema_descr();
        let pairs = metadata.file_metadata().key_value_metadata();
        let schema = guarded(|| parquet_to_arrow_schema(stored, pairs).map_err(from_parquet_error))
            .map_err(|error| error.at("not a readable Parquet file"))?;
        let leaves = leaves_by_column(stored);
        if leaves.len() != schema.fields().len() {
            return Err(Error::invalid_data("the footer is damaged: its schema is inconsistent"));
        }
        let decode_as = |(field, leaves): (&FieldRef, &Range<usize>)| {
            let plain = map_leaves(field, &mut |leaf| without_dictionary(leaf).clone());
            int96_unit
                .map_or(plain.clone(), |unit| with_int96_unit(stored, &plain, leaves.start, unit))
        };
        let decoded = schema.fields().iter().zip(&leaves).map(decode_as).collect();

        let mut key_values = schema.metadata;
        let frame = key_values.remove(pandas::FOOTER_KEY).map(|json| serde_json::from_str(&json));
        let frame = frame.transpose().unwrap_or_else(|error| {
            notice(format!("{object}: pandas' metadata cannot be read, and is not used: {error}"));
            None
        });
        let frame: Frame = frame.unwrap_or_default();
        if footer::is_written_by(&metadata, "fastparquet")
            && let Some(name) = frame.column_in_seconds()
        {
            notice(format!(
                "{object}: the column '{name}' was in seconds, which fastparquet is known to store \
                 wrongly; check its values, and write it again in another unit"
            ));
        }
        let fields = footer::declared_fields(&metadata, &decoded, &frame)?;
        let level_names = frame.renamed_levels();
        let index = frame.index_columns;
        Ok(Self { object, metadata, fields, decoded, key_values, index, level_names, leaves })
    }

    /// A value in the footer's metadata.
    pub(super) fn footer_value(&self, key: &str) -> Option<&str> {
        footer::value(&self.metadata, key)
    }

    pub(super) fn stored_schema(&self) -> &SchemaDescriptor {
        self.metadata.file_metadata().schema_descr()
    }

    /// The rows in each row group.
    pub(super) fn group_rows(&self) -> impl ExactSizeIterator<Item = usize> {
        self.metadata.row_groups().iter().map(|group| group.num_rows() as usize)
    }

    pub(super) fn chunk(&self, group: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.metadata.row_group(group).column(leaf)
    }

    pub(super) fn column_leaves(&self, column: usize) -> Range<usize> {
        self.leaves[column].clone()
    }

    pub(super) fn leaves_of(&self, place: &Place) -> Range<usize> {
        let count = |field: &FieldRef| leaves(field.data_type()).len();
        let mut span = self.column_leaves(place.column);
        let mut field = &self.decoded[place.column];
        for at in &place.fields {
            let siblings = children(field.data_type());
            field = &siblings[*at];
            span.start += siblings[..*at].iter().map(count).sum::<usize>();
            span.end = span.start + count(field);
        }
        span
    }
}

/// A record with no fields has no leaf, and is no column either.
fn leaves_by_column(stored: &SchemaDescriptor) -> Vec<Range<usize>> {
    let roots =
        Vec::from_iter((0..stored.num_columns()).map(|leaf| stored.get_column_root_idx(leaf)));
    let mut end = 0;
    let span = |run: &[usize]| {
        end += run.len();
        end - run.len()..end
    };
    roots.chunk_by(usize::eq).map(span).collect()
}

/// A column whose leaves start at `first_leaf`, with this unit for its INT96 timestamps.
pub(super) fn with_int96_unit(
    stored: &SchemaDescriptor,
    column: &FieldRef,
    first_leaf: usize,
    unit: TimeUnit,
) -> FieldRef {
    let mut types = stored.columns()[first_leaf..].iter().map(|leaf| leaf.physical_type());
    map_leaves(column, &mut |leaf| match (leaf, types.next()) {
        (DataType::Timestamp(_, zone), Some(Type::INT96)) => {
            DataType::Timestamp(unit, zone.clone())
        }
        _ => leaf.clone(),
    })
}
