//! Reads the table's columns.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Int64Array, LargeBinaryArray, RecordBatch, RecordBatchOptions, StringArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use sourcebook_core::plugin::parallel;
use sourcebook_core::{Result, Table};

use super::state::TarImages;
use crate::columns::{CLASS, FIRST_FIELD, IMAGE, KEY, LABEL};
use crate::record::{Extent, Record};
use crate::rows::Part;
use crate::scan::names::split_key;
use crate::tar_file::Ranges;

type RecordsByPart<'a> = [(&'a Part, Vec<Record<'a>>)];

/// One column's members: where each lies in its tar, and a buffer for all their content.
struct MemberColumn {
    extents: Vec<Option<Extent>>,
    bytes: Vec<u8>,
}

impl TarImages {
    /// Where a sample's value in a column of members lies, if it has one.
    pub(super) fn member(&self, part: &Part, record: &Record<'_>, column: usize) -> Option<Extent> {
        let Some(field) = column.checked_sub(FIRST_FIELD) else {
            return Some(record.image());
        };
        let names = &self.rows.entry(part).summary.fields;
        let found = record.fields.iter().find(|(at, _)| names.get(*at) == self.fields.get(field));
        found.map(|(_, extent)| record.extent_of(*extent))
    }

    pub(super) fn read_table(
        &self,
        records_by_part: &RecordsByPart<'_>,
        columns: &[usize],
    ) -> Result<Table> {
        let count = records_by_part.iter().map(|(_, records)| records.len()).sum();
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let arrays = self.read_columns(records_by_part, columns)?;
        let columns = self.columns.project(columns)?.into();
        Ok(RecordBatch::try_new_with_options(columns, arrays, &options)?.into())
    }

    fn read_columns(
        &self,
        records_by_part: &RecordsByPart<'_>,
        columns: &[usize],
    ) -> Result<Vec<ArrayRef>> {
        let samples = || {
            records_by_part
                .iter()
                .flat_map(|(part, all)| all.iter().map(move |record| (*part, record)))
        };
        let classes = || samples().map(|(part, record)| self.rows.class(part, record));
        let mut members = self.read_members(records_by_part, columns)?.into_iter();
        let column = |&column: &usize| -> Result<ArrayRef> {
            Ok(match column {
                KEY => Arc::new(StringArray::from_iter(samples().map(|(part, record)| {
                    let key = split_key(record.name).filter(|_| part.class.is_none());
                    Some(key.map_or(record.name, |(key, _)| key))
                }))),
                CLASS => {
                    Arc::new(StringArray::from_iter(classes().map(|class| Some(&class?.name))))
                }
                LABEL => Arc::new(Int64Array::from_iter(classes().map(|class| Some(class?.label)))),
                _ => {
                    let MemberColumn { extents, bytes } =
                        members.next().unwrap_or(MemberColumn { extents: vec![], bytes: vec![] });
                    let sizes = extents
                        .iter()
                        .map(|extent| extent.map_or(0, |extent| extent.size as usize));
                    let present = NullBuffer::from_iter(extents.iter().map(Option::is_some));
                    let offsets = OffsetBuffer::from_lengths(sizes);
                    let has_gaps = present.null_count() > 0;
                    Arc::new(LargeBinaryArray::try_new(
                        offsets,
                        bytes.into(),
                        has_gaps.then_some(present),
                    )?)
                }
            })
        };
        columns.iter().map(column).collect()
    }

    /// Reads straight into the columns, with one call to storage for each part.
    fn read_members(
        &self,
        records_by_part: &RecordsByPart<'_>,
        columns: &[usize],
    ) -> Result<Vec<MemberColumn>> {
        let mut all = Vec::new();
        for &column in columns.iter().filter(|column| **column >= IMAGE) {
            let mut extents = Vec::new();
            let mut len = 0;
            for (part, records) in records_by_part {
                for extent in records.iter().map(|record| self.member(part, record, column)) {
                    len += extent.map_or(Ok(0), |extent| self.tars[part.tar].size_of(extent))?;
                    extents.push(extent);
                }
            }
            all.push(MemberColumn { extents, bytes: vec![0; len] });
        }

        let mut reads = Vec::from_iter(
            records_by_part.iter().map(|part_and_records| (part_and_records, Ranges::new())),
        );
        for MemberColumn { extents, bytes } in &mut all {
            let mut extents = extents.iter();
            let mut rest = bytes.as_mut_slice();
            for ((_, records), ranges) in &mut reads {
                for extent in extents.by_ref().take(records.len()).flatten() {
                    let buffer = rest.split_off_mut(..extent.size as usize).unwrap_or_default();
                    ranges.push((extent.offset, buffer));
                }
            }
        }
        reads.retain(|(_, ranges)| !ranges.is_empty());
        parallel::map_io(self.is_remote, reads, |((part, records), mut ranges)| {
            self.tars[part.tar].read(records, &mut ranges)
        })?;
        Ok(all)
    }
}
