//! Several files as one table of row groups.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{FieldRef, SchemaRef};
use sourcebook_core::plugin::Partitioning;
use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Error, Result, Schema};

use super::columns::{Origin, Part};
use super::file::File;

/// A row group is cut only past this size, since each piece decodes its dictionaries again.
pub(super) const MAX_PIECE_BYTES: usize = 64 << 20;
const MAX_BATCH_ROWS: usize = 1 << 17;

pub(super) struct ParquetSource {
    pub(super) schema: Schema,
    pub(super) fields: SchemaRef,
    pub(super) parts: Vec<Part>,
    /// The files that their paths rule out, which are not among the parts.
    pub(super) skipped_files: Vec<Location>,
    /// The row groups of all files, except the empty ones.
    groups: Vec<RowGroup>,
}

pub(super) struct RowGroup {
    pub(super) part: usize,
    /// Its position in its file.
    pub(super) index: usize,
    pub(super) rows: Range<usize>,
    /// The rows of its file that come before it.
    pub(super) first_in_file: usize,
    /// About the memory that it takes.
    pub(super) bytes: usize,
}

impl RowGroup {
    /// How many of its rows are decoded into one batch.
    pub(super) fn batch_rows(&self) -> usize {
        self.piece_rows(self.bytes).min(MAX_BATCH_ROWS)
    }

    /// How many of its rows make the largest piece, if all of them take `bytes`.
    pub(super) fn piece_rows(&self, bytes: usize) -> usize {
        (MAX_PIECE_BYTES / bytes.div_ceil(self.rows.len()).max(1)).max(1)
    }
}

/// Values may take far more room in memory than in their encodings.
fn decoded_bytes(encoded: i64, rows: usize, columns: usize) -> usize {
    (encoded.max(0) as usize).max(rows.saturating_mul(columns * size_of::<u64>()))
}

impl ParquetSource {
    /// The partitions are row groups if `by_group`, and otherwise files.
    pub(super) fn new(parts: Vec<Part>, columns: Vec<FieldRef>, by_group: bool) -> Result<Self> {
        let mut groups = Vec::new();
        let mut lengths = Vec::<Vec<usize>>::new();
        let mut end = 0usize;
        for (part, Part { file, .. }) in parts.iter().enumerate() {
            let first = end;
            for (index, count) in file.group_rows().enumerate().filter(|(_, count)| *count > 0) {
                let too_many =
                    || Error::invalid_data("there are too many rows").in_file(&file.object);
                let rows = end..end.checked_add(count).ok_or_else(too_many)?;
                end = rows.end;
                let encoded = file.metadata.row_group(index).total_byte_size();
                let bytes = decoded_bytes(encoded, count, columns.len());
                groups.push(RowGroup {
                    part,
                    index,
                    first_in_file: rows.start - first,
                    rows,
                    bytes,
                });
            }
            let is_split = by_group && file.group_rows().len() > 0;
            lengths.push(if is_split { file.group_rows().collect() } else { vec![end - first] });
        }
        let partitioning =
            Partitioning::parts(lengths.concat()).by_file(lengths.iter().map(Vec::len));
        let key_values = &parts[0].file.key_values;
        let metadata = key_values.iter().map(|(key, value)| (key.clone(), value.as_str().into()));
        let fields = Arc::new(arrow_schema::Schema::new_with_metadata(columns, key_values.clone()));
        let schema = Schema::table(fields.clone(), partitioning)?.with_metadata(metadata.collect());
        Ok(Self { schema, fields, parts, skipped_files: Vec::new(), groups })
    }

    pub(super) fn parquet_files(&self) -> impl Iterator<Item = &File> {
        self.parts.iter().map(|part| &part.file)
    }

    pub(super) fn file_of_part(&self, part: usize) -> &File {
        &self.parts[part].file
    }

    /// The row group that holds `row`, and all later ones.
    pub(super) fn groups_from(&self, row: usize) -> &[RowGroup] {
        &self.groups[self.groups.partition_point(|group| group.rows.end <= row)..]
    }

    /// The row groups that hold any of these rows.
    pub(super) fn groups_of(&self, rows: &Range<usize>) -> &[RowGroup] {
        let later = if rows.is_empty() { &[] } else { self.groups_from(rows.start) };
        &later[..later.partition_point(|group| group.rows.start < rows.end)]
    }

    /// The leaves that hold these columns in a file.
    pub(super) fn leaves(&self, part: usize, columns: &[usize]) -> impl Iterator<Item = usize> {
        let Part { file, origins, .. } = &self.parts[part];
        columns.iter().flat_map(move |column| match &origins[*column] {
            Origin::Stored(place) => file.leaves_of(place),
            _ => 0..0,
        })
    }

    /// About the memory that some columns of a row group take.
    pub(super) fn bytes_of(&self, group: &RowGroup, columns: &[usize]) -> usize {
        let file = self.file_of_part(group.part);
        let size = |leaf| file.chunk(group.index, leaf).uncompressed_size();
        let encoded = self.leaves(group.part, columns).map(size).fold(0, i64::saturating_add);
        decoded_bytes(encoded, group.rows.len(), columns.len().max(1))
    }
}
