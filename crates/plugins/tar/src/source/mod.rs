//! The opened source: a table of the samples.

mod columns;
mod open;
mod samples;
mod state;
mod workers;

use std::ops::Range;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{DataSource, Samples, read_partition_by_range};
use sourcebook_core::{Data, Mapping, Result, Schema, Table};

pub(crate) use self::state::TarImages;
use crate::columns::{IMAGE, ROW_BYTES};

impl TarImages {
    /// The bytes that a row takes with all its members.
    fn row_bytes(&self, row: usize) -> u64 {
        self.rows.get(row).map_or(0, |(_, record)| {
            let fields = record.fields.iter().map(|(_, place)| record.extent_of(*place).size);
            fields.chain([record.image().size]).fold(ROW_BYTES, u64::saturating_add)
        })
    }
}

impl DataSource for TarImages {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        self.read_table(&self.rows.records_by_part(rows)?, columns)
    }

    fn take_rows(&self, rows: &[usize], columns: &[usize]) -> Result<Table> {
        self.read_table(&self.rows.listed_records_by_part(rows)?, columns)
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let mut total = 0u64;
        let fitting = (start..self.rows.len()).take_while(|row| {
            total = total.saturating_add(self.row_bytes(*row));
            total <= bytes as u64
        });
        start + fitting.count()
    }

    fn estimate_bytes(&self, rows: Range<usize>, columns: &[usize]) -> u64 {
        let members = Vec::from_iter(columns.iter().filter(|column| **column >= IMAGE));
        if members.is_empty() {
            return rows.len() as u64 * ROW_BYTES;
        }
        let sizes = rows.filter_map(|row| self.rows.get(row).ok()).map(|(part, record)| {
            let extents = members.iter().filter_map(|column| self.member(part, &record, **column));
            extents.fold(ROW_BYTES, |bytes, extent| bytes.saturating_add(extent.size))
        });
        sizes.fold(0, u64::saturating_add)
    }

    fn samples(&self) -> Option<&dyn Samples> {
        Some(self)
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        self.worker_args()
    }

    fn files(&self) -> Vec<Object> {
        let parts_by_tar = workers::parts_by_tar(&self.rows);
        let order = parts_by_tar.map_or_else(
            || Vec::from_iter(0..self.tars.len()),
            |parts_by_tar| parts_by_tar.into_iter().map(|(tar, _)| tar).collect(),
        );
        order.into_iter().map(|tar| self.tars[tar].file.clone()).collect()
    }
}
