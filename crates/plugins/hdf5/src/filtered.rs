//! A table with the `where` argument: its matches, whose number only reading tells.

use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::plugin::storage::{Object, PerProcess};
use sourcebook_core::plugin::{DataSource, Partitioning, Piece, Predicate, Scan, column_positions};
use sourcebook_core::{Data, Mapping, Result, Schema, Table};

use crate::table::TableSource;

/// The stored rows that one piece of work looks through.
const PIECE_BYTES: usize = 4 << 20;

pub(crate) struct FilteredSource {
    schema: Schema,
    inner: Arc<Inner>,
    names: Vec<String>,
    columns: Vec<usize>,
    /// The rows that may match, which the first read finds for all partitions.
    candidates: PerProcess<Option<Vec<Range<usize>>>>,
}

struct Inner {
    table: TableSource,
    predicate: Predicate,
}

impl FilteredSource {
    /// `names` are the columns to give. The condition may name any of the table's.
    pub(crate) fn new(table: TableSource, names: Vec<String>, condition: &str) -> Result<Self> {
        let all = table.columns();
        let whole = table.schema();
        let columns = column_positions(
            &names,
            &Vec::from_iter(all.fields().iter().map(|field| field.name().as_str())),
        )?;
        let partitioning =
            Partitioning::uncounted(whole.num_partitions()).by_file(table.partitions_by_file());
        let schema = Schema::table(all.project(&columns)?.into(), partitioning)?
            .with_metadata(whole.metadata().clone());
        let inner = Arc::new(Inner { predicate: Predicate::new(condition, all)?, table });
        Ok(Self { schema, inner, names, columns, candidates: PerProcess::default() })
    }

    fn pieces(&self, partition: usize) -> Result<Vec<Range<usize>>> {
        let Inner { table, predicate } = &*self.inner;
        let Some(place) = table.schema().partition(partition) else { return Ok(Vec::new()) };
        let start = place.origin[0];
        let end = place.origin[0] + place.shape[0];
        let mut known = self.candidates.lock();
        let candidates = match &*known {
            Some(candidates) => candidates,
            None => known.insert(
                table.candidate_rows(0..table.schema().num_rows().unwrap_or(0), predicate)?,
            ),
        };
        let mut pieces = Vec::new();
        for rows in candidates[candidates.partition_point(|rows| rows.end <= start)..]
            .iter()
            .take_while(|rows| rows.start < end)
        {
            let mut at = rows.start.max(start);
            let last = rows.end.min(end);
            while at < last {
                let next = table.piece_end(at, PIECE_BYTES).clamp(at + 1, last);
                pieces.push(std::mem::replace(&mut at, next)..next);
            }
        }
        Ok(pieces)
    }
}

impl DataSource for FilteredSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        let Inner { table, predicate } = &*self.inner;
        let mut batches = Vec::new();
        for rows in self.pieces(index)? {
            batches.extend(table.read_matching(rows, &self.columns, predicate)?.into_batches());
        }
        Ok(Table::new(table.columns().project(&self.columns)?.into(), batches)?.into())
    }

    fn scan_partition(&self, index: usize, columns: &[usize]) -> Result<Option<Scan>> {
        let inner = self.inner.clone();
        let columns = Arc::<[usize]>::from_iter(columns.iter().map(|at| self.columns[*at]));
        let piece = move |rows| -> Result<Piece> {
            let inner = inner.clone();
            let columns = columns.clone();
            Ok(Box::new(move || inner.table.read_matching(rows, &columns, &inner.predicate)))
        };
        Ok(Some(Box::new(self.pieces(index)?.into_iter().map(piece))))
    }

    fn files(&self) -> Vec<Object> {
        self.inner.table.files()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        Some(self.inner.table.args_with_columns(&self.names))
    }
}
