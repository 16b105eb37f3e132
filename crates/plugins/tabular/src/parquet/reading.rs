//! Reads rows of the table, and those of them that meet a condition.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, new_null_array,
};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use sourcebook_core::Result;
use sourcebook_core::plugin::path_fields::repeat;
use sourcebook_core::plugin::{Predicate, guarded, parallel};

use super::columns::Origin;
use super::convert::convert;
use super::decode::{Decoder, GroupRows};
use super::table::{ParquetSource, RowGroup};

/// Fewer values than this are not worth a thread.
const PARALLEL_VALUES: usize = 1 << 16;
/// Starting on a column chunk costs about as much as decoding this many values.
const CHUNK_COST: usize = 256;
/// Fewer rows than this between two matches are decoded and dropped, and not skipped.
const MIN_SKIPPED_ROWS: usize = 1024;

impl ParquetSource {
    pub(super) fn read_range(
        &self,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<Vec<RecordBatch>> {
        self.read_ranges(std::slice::from_ref(&rows), columns)
    }

    /// The rows of some ranges, which are in order. No batch has rows of two row groups.
    fn read_ranges(&self, ranges: &[Range<usize>], columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let output: SchemaRef = self.fields.project(columns)?.into();
        let mut files = Vec::<(Vec<&RowGroup>, Vec<GroupRows>)>::new();
        for (group, rows) in self.divide(ranges) {
            match files.last_mut().filter(|(groups, _)| groups[0].part == group.part) {
                Some((groups, wanted)) => {
                    groups.push(group);
                    wanted.push(rows);
                }
                None => files.push((vec![group], vec![rows])),
            }
        }
        let read_file = |(groups, wanted): (Vec<&RowGroup>, Vec<GroupRows>)| {
            let file = self.file_of_part(groups[0].part);
            let leaves = Vec::from_iter(self.leaves(groups[0].part, columns));
            let decoder = Decoder::new(file, &wanted, &leaves)?;
            let mut batches = Vec::new();
            for (group, rows) in groups.iter().zip(&wanted) {
                batches.extend(self.read_group(&decoder, group, rows, columns, &output)?);
            }
            Ok(batches)
        };
        Ok(parallel::map(files, read_file)?.into_iter().flatten().collect())
    }

    /// The share of each row group in some ranges of rows.
    fn divide(&self, ranges: &[Range<usize>]) -> Vec<(&RowGroup, GroupRows)> {
        let mut shares = Vec::<(&RowGroup, GroupRows)>::new();
        for rows in ranges {
            for group in self.groups_of(rows) {
                let within =
                    |row: usize| row.clamp(group.rows.start, group.rows.end) - group.rows.start;
                let range = within(rows.start)..within(rows.end);
                match shares.last_mut().filter(|(last, _)| last.rows == group.rows) {
                    Some((_, share)) => share.ranges.push(range),
                    None => {
                        let batch_rows = group.batch_rows();
                        shares.push((
                            group,
                            GroupRows { group: group.index, ranges: vec![range], batch_rows },
                        ));
                    }
                }
            }
        }
        shares
    }

    /// Reads rows of one group, with each column on a thread.
    fn read_group(
        &self,
        decoder: &Decoder<'_>,
        group: &RowGroup,
        rows: &GroupRows,
        columns: &[usize],
        output: &SchemaRef,
    ) -> Result<Vec<RecordBatch>> {
        let read = |&column: &usize| {
            self.read_column(decoder, group, rows, column).map_err(|error| {
                let file = &self.file_of_part(group.part).object;
                let name = self.fields.field(column).name();
                error.with_file(file).at(format!("{file}, column '{name}'"))
            })
        };
        let work = rows.count().saturating_add(CHUNK_COST).saturating_mul(columns.len());
        let arrays: Vec<Vec<ArrayRef>> = match work < PARALLEL_VALUES && !decoder.may_wait {
            true => columns.iter().map(read).collect::<Result<_>>()?,
            false => parallel::map(columns, read)?,
        };
        let batch = |(index, len): (usize, usize)| {
            batch_of(output, arrays.iter().map(|column| column[index].clone()).collect(), len)
        };
        rows.batch_lengths().enumerate().map(batch).collect()
    }

    fn read_column(
        &self,
        decoder: &Decoder<'_>,
        group: &RowGroup,
        rows: &GroupRows,
        column: usize,
    ) -> Result<Vec<ArrayRef>> {
        let part = &self.parts[group.part];
        let data_type = self.fields.field(column).data_type();
        let lengths = rows.batch_lengths();
        let arrays = match &part.origins[column] {
            Origin::Stored(place) => decoder.read(rows, place)?,
            Origin::Path(at) => lengths.map(|len| repeat(&part.path_columns[*at], len)).collect(),
            Origin::Nulls => lengths.map(|len| new_null_array(data_type, len)).collect(),
            Origin::Range(index) => {
                let in_group = rows.ranges.iter().cloned().flatten();
                let mut labels = in_group.map(|row| index.at(group.first_in_file + row));
                let batch = |len| Int64Array::from_iter_values(labels.by_ref().take(len));
                lengths.map(batch).map(|labels| Arc::new(labels) as ArrayRef).collect()
            }
        };
        guarded(|| arrays.iter().map(|array| convert(array, data_type)).collect())
    }

    /// The rows of some ranges that match. The condition's columns are read first, and the others only
    /// around the matches.
    pub(super) fn read_matches(
        &self,
        ranges: &[Range<usize>],
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Vec<RecordBatch>> {
        let tested = predicate.columns();
        let place_in_tested = |column: &usize| tested.binary_search(column).ok();
        let reused = Vec::from_iter(columns.iter().filter_map(place_in_tested));
        let others =
            Vec::from_iter(columns.iter().copied().filter(|it| place_in_tested(it).is_none()));

        let mut matches = BooleanBufferBuilder::new(0);
        let mut kept = Vec::new();
        for batch in self.read_ranges(ranges, tested)? {
            let found = predicate.evaluate(batch.columns(), batch.num_rows())?;
            matches.append_buffer(found.values());
            if found.true_count() > 0 {
                kept.push(filter_record_batch(&batch.project(&reused)?, &found)?);
            }
        }
        if kept.is_empty() || others.is_empty() {
            return Ok(kept);
        }
        let kept = concat_batches(&kept[0].schema(), &kept)?;
        let (ranges, matches) = around_matches(ranges, &matches.finish());

        let output: SchemaRef = self.fields.project(columns)?.into();
        let mut batches = Vec::new();
        let mut rows_read = 0;
        let mut rows_kept = 0;
        for batch in self.read_ranges(&ranges, &others)? {
            let found = BooleanArray::new(matches.slice(rows_read, batch.num_rows()), None);
            let rest = filter_record_batch(&batch, &found)?;
            let known = kept.slice(rows_kept, rest.num_rows());
            rows_read += batch.num_rows();
            rows_kept += rest.num_rows();
            let mut sides = [rest.columns().iter(), known.columns().iter()];
            let next =
                |column| sides[usize::from(place_in_tested(column).is_some())].next().cloned();
            batches.push(batch_of(
                &output,
                columns.iter().filter_map(next).collect(),
                rest.num_rows(),
            )?);
        }
        Ok(batches)
    }
}

fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let count = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &count)?)
}

/// Narrows ranges of rows to those around the matches. `matches` has a bit for each row of the ranges, and
/// so has the answer for the narrower ones.
fn around_matches(
    ranges: &[Range<usize>],
    matches: &BooleanBuffer,
) -> (Vec<Range<usize>>, BooleanBuffer) {
    let mut narrow = Vec::new();
    let mut narrow_matches = BooleanBufferBuilder::new(0);
    let mut offset = 0;
    for rows in ranges {
        let within = matches.slice(offset, rows.len());
        offset += rows.len();
        let mut runs = Vec::<Range<usize>>::new();
        for (start, end) in within.set_slices() {
            match runs.last_mut().filter(|last| start - last.end < MIN_SKIPPED_ROWS) {
                Some(last) => last.end = end,
                None => runs.push(start..end),
            }
        }
        for run in runs {
            narrow_matches.append_buffer(&within.slice(run.start, run.len()));
            narrow.push(rows.start + run.start..rows.start + run.end);
        }
    }
    (narrow, narrow_matches.finish())
}
