//! Finds the files, row groups and pages in which a condition may hold.
//!
//! Every row of those is still tested, so nothing here can add a row to an answer.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, new_null_array};
use arrow_schema::DataType;
use arrow_select::concat::concat;
use sourcebook_core::Result;
use sourcebook_core::plugin::path_fields::{PathField, repeat};
use sourcebook_core::plugin::{Interval, Predicate, parallel};

use super::columns::Origin;
use super::convert::convert;
use super::fetch::Fetched;
use super::file::Place;
use super::statistics::{Bounds, Statistics};
use super::table::{ParquetSource, RowGroup};
use super::types::children;

/// A smaller remote row group is fetched sooner than its page index and then its pages.
const MIN_REMOTE_PAGED_BYTES: i64 = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Groups,
    Pages,
}

/// Which files may hold a match. `field_of` gives what the path of a file says for a column of the
/// condition, if that is where the column comes from.
pub(super) fn files_that_may_match<'a>(
    predicate: &Predicate,
    columns: &arrow_schema::Schema,
    files: usize,
    field_of: &dyn Fn(usize, usize) -> Option<&'a PathField>,
) -> Result<BooleanArray> {
    let values = |&column: &usize| {
        let data_type = columns.field(column).data_type();
        let value = |file| convert(&repeat(field_of(file, column)?, 1), data_type).ok();
        joined(&(0..files).map(value).collect::<Option<Vec<_>>>()?).ok()
    };
    predicate.may_match(&Vec::from_iter(predicate.columns().iter().map(values)), files)
}

fn joined<'a>(arrays: impl IntoIterator<Item = &'a ArrayRef>) -> Result<ArrayRef> {
    Ok(concat(&Vec::from_iter(arrays.into_iter().map(AsRef::as_ref)))?)
}

impl ParquetSource {
    /// The parts of `rows` that paths and footers do not rule out.
    pub(super) fn candidate_groups(
        &self,
        rows: Range<usize>,
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        let files = Vec::from_iter(by_file(self.groups_of(&rows)));
        let field_of = |file: usize, column: usize| {
            let part = &self.parts[files[file][0].part];
            match part.origins[column] {
                Origin::Path(at) => Some(&part.path_columns[at]),
                _ => None,
            }
        };
        let may_match = files_that_may_match(predicate, &self.fields, files.len(), &field_of)?;
        let files = Vec::from_iter(may_match.values().set_indices().map(|file| files[file]));
        self.candidates(&files, rows, predicate, Detail::Groups)
    }

    /// The parts of `rows` that page indexes do not rule out.
    pub(super) fn candidate_pages(
        &self,
        rows: Range<usize>,
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        let groups = self.groups_of(&rows);
        let has_index = |group: &RowGroup| {
            self.leaves(group.part, predicate.columns())
                .any(|leaf| self.page_index(group, leaf).is_some())
        };
        if !groups.iter().any(has_index) {
            return Ok(vec![rows]);
        }
        self.candidates(&Vec::from_iter(by_file(groups)), rows, predicate, Detail::Pages)
    }

    /// Where the two halves of a chunk's page index lie, if it has one that is worth reading.
    fn page_index(&self, group: &RowGroup, leaf: usize) -> Option<[Range<u64>; 2]> {
        let file = self.file_of_part(group.part);
        let chunk = file.chunk(group.index, leaf);
        let bytes = file.metadata.row_group(group.index).total_byte_size();
        let is_worthwhile = !file.object.is_remote() || bytes >= MIN_REMOTE_PAGED_BYTES;
        is_worthwhile.then_some([chunk.column_index_range()?, chunk.offset_index_range()?])
    }

    /// `files` has the row groups to look at, file by file.
    fn candidates(
        &self,
        files: &[&[RowGroup]],
        rows: Range<usize>,
        predicate: &Predicate,
        detail: Detail,
    ) -> Result<Vec<Range<usize>>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        // A list of values asks for one column again and again.
        let mut known = HashMap::new();
        let found = predicate.candidates(|interval| {
            let bounds = match known.entry((interval.column(), interval.fields().to_vec())) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.bounds(files, interval, detail)?),
            };
            let overlaps = interval.overlaps(&bounds.least, &bounds.greatest)?;
            Ok(Some(merged(overlaps.values().set_indices().map(|at| bounds.rows[at].clone()))))
        })?;
        let all = || files.iter().copied().flatten().map(|group| group.rows.clone()).collect();
        let clip = |span: Range<usize>| span.start.max(rows.start)..span.end.min(rows.end);
        Ok(merged(found.unwrap_or_else(all).into_iter().map(clip)))
    }

    /// The bounds of the column, or of the field within it, that an interval is about.
    fn bounds(&self, files: &[&[RowGroup]], interval: &Interval, detail: Detail) -> Result<Bounds> {
        let of_file = |groups: &&[RowGroup]| self.bounds_in_file(groups, interval, detail);
        let all = match detail {
            Detail::Groups => files.iter().map(of_file).collect::<Result<_>>()?,
            Detail::Pages => parallel::map(files, of_file)?,
        };
        let all = || all.iter().flatten();
        Ok(Bounds {
            rows: all().flat_map(|bounds| bounds.rows.iter().cloned()).collect(),
            least: joined(all().map(|bounds| &bounds.least))?,
            greatest: joined(all().map(|bounds| &bounds.greatest))?,
        })
    }

    /// Bounds that cover all rows of these groups, in order.
    fn bounds_in_file(
        &self,
        groups: &[RowGroup],
        interval: &Interval,
        detail: Detail,
    ) -> Result<Vec<Bounds>> {
        let part = &self.parts[groups[0].part];
        let in_table = Place { column: interval.column(), fields: interval.fields().to_vec() };
        let data_type = in_table.field_in(self.fields.fields()).data_type();
        let whole = || unknown(groups[0].rows.start..groups[groups.len() - 1].rows.end, data_type);
        Ok(match &part.origins[interval.column()] {
            Origin::Nulls => vec![unknown(0..0, data_type)],
            Origin::Path(at) => {
                let value = convert(&repeat(&part.path_columns[*at], 1), data_type)?;
                vec![Bounds { least: value.clone(), greatest: value, ..whole() }]
            }
            Origin::Range(index) => {
                let bound = |pick: fn(i64, i64) -> i64| -> ArrayRef {
                    let of_group = |group: &RowGroup| {
                        let last = group.first_in_file + group.rows.len() - 1;
                        pick(index.at(group.first_in_file), index.at(last))
                    };
                    Arc::new(Int64Array::from_iter_values(groups.iter().map(of_group)))
                };
                let rows = groups.iter().map(|group| group.rows.clone()).collect();
                vec![Bounds { rows, least: bound(i64::min), greatest: bound(i64::max) }]
            }
            Origin::Stored(column) => {
                let place = self.place_in_file(groups[0].part, column, &in_table);
                match place.and_then(|place| Statistics::new(&part.file, &place, data_type)) {
                    None => vec![whole()],
                    Some(statistics) if detail == Detail::Pages => {
                        self.page_bounds(groups, &statistics, data_type)?
                    }
                    Some(statistics) => {
                        let spans = groups.iter().map(|group| (group.index, group.rows.clone()));
                        vec![statistics.of_groups(&Vec::from_iter(spans)).unwrap_or_else(whole)]
                    }
                }
            }
        })
    }

    /// Follows the way to a field of the table's column in a file's `column`, which may have its fields
    /// in another order.
    fn place_in_file(&self, part: usize, column: &Place, in_table: &Place) -> Option<Place> {
        let mut place = column.clone();
        let mut wanted = &self.fields.fields()[in_table.column];
        for at in &in_table.fields {
            wanted = &children(wanted.data_type())[*at];
            let siblings = children(place.field_in(&self.file_of_part(part).fields).data_type());
            place.fields.push(siblings.iter().position(|field| field.name() == wanted.name())?);
        }
        Some(place)
    }

    fn page_bounds(
        &self,
        groups: &[RowGroup],
        statistics: &Statistics<'_>,
        data_type: &DataType,
    ) -> Result<Vec<Bounds>> {
        let indexes = groups.iter().filter_map(|group| self.page_index(group, statistics.leaf));
        let fetched =
            Fetched::new(&self.file_of_part(groups[0].part).object, indexes.flatten().collect())?;
        let of_group = |group: &RowGroup| {
            let bounds = statistics.of_pages(group.index, &group.rows, &fetched);
            bounds.unwrap_or_else(|| unknown(group.rows.clone(), data_type))
        };
        Ok(groups.iter().map(of_group).collect())
    }
}

fn by_file(groups: &[RowGroup]) -> impl Iterator<Item = &[RowGroup]> {
    groups.chunk_by(|one, next| one.part == next.part)
}

fn unknown(rows: Range<usize>, data_type: &DataType) -> Bounds {
    let null = new_null_array(data_type, 1);
    Bounds { rows: vec![rows], least: null.clone(), greatest: null }
}

/// Ranges in order, without the empty ones, and with neighbours joined.
fn merged(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut all = Vec::<Range<usize>>::new();
    for rows in ranges.filter(|rows| !rows.is_empty()) {
        match all.last_mut().filter(|last| last.end == rows.start) {
            Some(last) => last.end = rows.end,
            None => all.push(rows),
        }
    }
    all
}
