//! Divides a selection among the files of a source.

use std::ops::Range;

use sourcebook_storage::Location;

use crate::{Result, Selection, Source};

impl Source {
    /// For each file, the selections that read its rows in order, with the columns and the
    /// condition of `selection`. The list is empty unless the selection takes all rows, and each file
    /// holds one run of them.
    ///
    /// # Errors
    ///
    /// Those of [`file_locations`](Self::file_locations).
    #[doc(hidden)]
    pub fn divide_by_file(&self, selection: &Selection) -> Result<Vec<(Location, Vec<Selection>)>> {
        let Selection { partition: None, rows: None, slice: None, limit: None, .. } = selection
        else {
            return Ok(Vec::new());
        };
        let schema = self.schema();
        let counts = schema.partitions_per_part();
        if self.is_view() || schema.file_axes() > 0 || counts.len() < 2 {
            return Ok(Vec::new());
        }
        let files = self.file_locations()?;
        if files.len() != counts.len() {
            return Ok(Vec::new());
        }
        let rows_of = |partitions: &Range<usize>| {
            let first = schema.partition(partitions.clone().next()?)?;
            let last = schema.partition(partitions.end - 1)?;
            Some(*first.origin.first()?..last.origin.first()? + last.shape.first()?)
        };
        let mut start = 0;
        let selections = counts.into_iter().map(|count| {
            let partitions = start..start + count;
            start = partitions.end;
            // One range of rows lets the reader decode several partitions at once.
            match rows_of(&partitions) {
                Some(rows) => vec![selection.clone().rows(rows)],
                None => partitions.map(|index| selection.clone().partition(index)).collect(),
            }
        });
        Ok(files.into_iter().zip(selections).collect())
    }
}
