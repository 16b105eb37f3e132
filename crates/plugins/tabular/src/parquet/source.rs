//! The table as a [`DataSource`].

use std::ops::Range;

use parquet::arrow::encode_arrow_schema;
use serde_json::json;
use sourcebook_core::plugin::storage::{Location, Object};
use sourcebook_core::plugin::{DataSource, Predicate, RowBlock, read_partition_by_range};
use sourcebook_core::{Data, Mapping, Result, Schema, Table};

use super::columns::{Origin, Part};
use super::table::{ParquetSource, RowGroup};

impl ParquetSource {
    /// `bytes_of` tells the memory that the columns to be read take in a row group.
    fn end_of_piece(
        &self,
        start: usize,
        bytes: usize,
        bytes_of: &dyn Fn(&RowGroup) -> usize,
    ) -> usize {
        let mut end = start;
        let mut taken = 0usize;
        for group in self.groups_from(start) {
            let group_bytes = bytes_of(group);
            end = group.rows.end.min(end.saturating_add(group.piece_rows(group_bytes)));
            taken = taken.saturating_add(group_bytes);
            if taken >= bytes || end < group.rows.end {
                break;
            }
        }
        end
    }

    /// Whether a file would have the table's very columns if it were opened alone.
    fn is_like_whole(&self, part: &Part) -> bool {
        let mut columns = self.fields.fields().iter().zip(&part.origins).enumerate();
        part.range_columns.is_empty()
            && columns.all(|(at, (column, origin))| match origin {
                Origin::Stored(place) => {
                    let own = place.field_in(&part.file.fields);
                    place.column == at
                        && own.data_type() == column.data_type()
                        && own.metadata() == column.metadata()
                }
                Origin::Path(field) => part.file.fields.len() + field == at,
                Origin::Range(_) | Origin::Nulls => false,
            })
    }
}

impl DataSource for ParquetSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        Table::new(self.fields.project(columns)?.into(), self.read_range(rows, columns)?)
    }

    fn candidate_rows(
        &self,
        rows: Range<usize>,
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        self.candidate_groups(rows, predicate)
    }

    /// Pages are ruled out here and not among the candidates, so that a row group stays one piece of work,
    /// which decodes its dictionaries once.
    fn read_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Table> {
        let pages = self.candidate_pages(rows, predicate)?;
        Table::new(
            self.fields.project(columns)?.into(),
            self.read_matches(&pages, columns, predicate)?,
        )
    }

    fn row_block(&self, row: usize) -> Option<RowBlock> {
        let group = self.groups_from(row).first()?;
        let object = self.file_of_part(group.part).object.clone();
        Some(RowBlock::within(group.rows.clone(), group.piece_rows(group.bytes), row, object))
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.end_of_piece(start, bytes, &|group| group.bytes)
    }

    fn piece_end_for(&self, start: usize, bytes: usize, columns: &[usize]) -> usize {
        self.end_of_piece(start, bytes, &|group| self.bytes_of(group, columns))
    }

    fn files(&self) -> Vec<Object> {
        self.parquet_files().map(|file| file.object.clone()).collect()
    }

    fn skipped_files(&self) -> Vec<Location> {
        self.skipped_files.clone()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        let schema = encode_arrow_schema(&arrow_schema::Schema::new(self.fields.fields().clone()));
        let args = |part: &Part| {
            let mut args = Mapping::from_iter([("_path_columns".into(), json!(part.path_columns))]);
            if !self.is_like_whole(part) {
                args.insert("_schema".into(), schema.as_str().into());
                let names = self.fields.fields().iter().map(|field| field.name().as_str());
                args.insert("columns".into(), names.collect());
            }
            args
        };
        Some(self.parts.iter().map(args).collect())
    }
}
