//! A table with the `where` argument: its matches, whose number only reading tells.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use sourcebook_storage::{Location, Object, PerProcess};

use super::projected::{name_columns, project};
use crate::plugin::{
    DataSource, ListedFiles, Partitioning, Piece, Predicate, Scan, checked_partition,
    keep_matching, needed_columns,
};
use crate::{Data, Error, Mapping, Result, Schema, Table};

/// The stored rows that one piece of work looks through.
const PIECE_BYTES: usize = 4 << 20;

/// The rows of a table that meet a condition. It has a partition for each of the table's.
pub struct FilteredTable {
    schema: Schema,
    whole: Arc<dyn DataSource>,
    predicate: Arc<Predicate>,
    fields: SchemaRef,
    /// The column of the whole behind each of its own.
    columns: Vec<usize>,
    /// The rows that may match, which the first read finds for all partitions.
    candidates: PerProcess<Option<Vec<Range<usize>>>>,
}

impl FilteredTable {
    /// `names` are the columns to give. The condition may name any of the table's.
    ///
    /// # Errors
    ///
    /// [`UnknownName`](crate::ErrorKind::UnknownName) if there is no such column, and those of
    /// [`Predicate::new`].
    pub fn new(whole: Box<dyn DataSource>, names: &[String], condition: &str) -> Result<Self> {
        let stored = whole.schema();
        let (columns, fields) = project(stored, names)?;
        let all = stored.columns().ok_or_else(|| Error::internal("an array has no columns"))?;
        let mut partitioning = Partitioning::uncounted(stored.num_partitions());
        let by_file = stored.partitions_per_part();
        if !by_file.is_empty() {
            partitioning = partitioning.by_file(by_file);
        }
        Ok(Self {
            schema: stored.with_columns(fields.clone(), Some(partitioning))?.without_counts(),
            predicate: Predicate::new(condition, all)?.into(),
            whole: whole.into(),
            fields,
            columns,
            candidates: PerProcess::default(),
        })
    }

    /// The rows of `span` that may match, in pieces for a read of these columns of the whole.
    fn candidate_pieces(&self, span: Range<usize>, columns: &[usize]) -> Result<Vec<Range<usize>>> {
        let mut known = self.candidates.lock();
        let candidates = match &*known {
            Some(candidates) => candidates,
            None => {
                let all = 0..self.whole.schema().num_rows().unwrap_or(0);
                known.insert(self.whole.candidate_rows(all, &self.predicate)?)
            }
        };
        let first = candidates.partition_point(|rows| rows.end <= span.start);
        let mut pieces = Vec::new();
        for rows in candidates[first..].iter().take_while(|rows| rows.start < span.end) {
            let mut start = rows.start.max(span.start);
            let end = rows.end.min(span.end);
            while start < end {
                let next =
                    self.whole.piece_end_for(start, PIECE_BYTES, columns).clamp(start + 1, end);
                pieces.push(start..next);
                start = next;
            }
        }
        Ok(pieces)
    }

    /// The pieces of a partition, which give these columns of the whole.
    fn scan(&self, index: usize, columns: Arc<[usize]>) -> Result<Scan> {
        let predicate = self.predicate.clone();
        let whole = self.whole.clone();
        let needed = Arc::<[usize]>::from(needed_columns(&columns, &predicate));
        if let Some(span) = whole.schema().span(index) {
            let piece = move |rows| -> Result<Piece> {
                let shared = (whole.clone(), columns.clone(), predicate.clone());
                Ok(Box::new(move || {
                    let (whole, columns, predicate) = shared;
                    whole.read_matching(rows, &columns, &predicate)
                }))
            };
            return Ok(Box::new(self.candidate_pieces(span, &needed)?.into_iter().map(piece)));
        }
        let unfiltered = whole.scan_partition(index, &needed)?.unwrap_or_else(|| {
            let needed = needed.clone();
            let piece = move |index| -> Result<Piece> {
                let table = checked_partition(&*whole, index)?.into_table()?;
                let table = table.select(0..usize::MAX, &needed)?;
                Ok(Box::new(|| Ok(table)))
            };
            Box::new(std::iter::once(index).map(piece))
        });
        let filter = move |read: Piece| -> Piece {
            let shared = (needed.clone(), columns.clone(), predicate.clone());
            Box::new(move || {
                let (needed, columns, predicate) = shared;
                keep_matching(&read()?, &needed, &columns, &predicate)
            })
        };
        Ok(Box::new(unfiltered.map(move |piece| piece.map(&filter))))
    }
}

impl DataSource for FilteredTable {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        let mut batches = Vec::new();
        for piece in self.scan(index, self.columns[..].into())? {
            batches.extend(piece?()?.into_batches());
        }
        Ok(Table::new(self.fields.clone(), batches)?.into())
    }

    fn scan_partition(&self, index: usize, columns: &[usize]) -> Result<Option<Scan>> {
        self.scan(index, columns.iter().map(|at| self.columns[*at]).collect()).map(Some)
    }

    fn files(&self) -> Vec<Object> {
        self.whole.files()
    }

    fn skipped_files(&self) -> Vec<Location> {
        self.whole.skipped_files()
    }

    fn listed_files(&self) -> Option<&dyn ListedFiles> {
        self.whole.listed_files()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        let mut by_file = self.whole.args_by_file()?;
        name_columns(&mut by_file, &self.fields);
        Some(by_file)
    }

    fn args_for_whole(&self) -> Mapping {
        self.whole.args_for_whole()
    }

    fn close(&self) {
        self.whole.close();
    }
}
