//! PyTables' column indexes. They only say which rows need no look, so a query that cannot use one,
//! for whatever reason, gives the same answer by a scan.

mod buckets;
mod column;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::PerProcess;
use sourcebook_core::plugin::{Interval, Predicate};

use self::column::ColumnIndex;
use crate::frame::{Cell, Frame};
use crate::tree::{Place, is_passing, join};

/// The indexes of one table, each opened by the first query that asks for it.
pub(crate) struct Indexes {
    root: Place,
    /// The group that holds them, if the table has any.
    path: String,
    /// By the offset of their column in a row.
    opened: PerProcess<HashMap<usize, Option<Arc<ColumnIndex>>>>,
}

impl Indexes {
    pub(crate) fn of_table(root: &Place, table: &str) -> Self {
        let (group, name) = table.rsplit_once('/').unwrap_or_default();
        Self {
            root: root.clone(),
            path: join(group, &format!("_i_{name}")),
            opened: PerProcess::default(),
        }
    }

    fn get(&self, frame: &Frame, cell: &Cell) -> Result<Option<Arc<ColumnIndex>>> {
        let mut opened = self.opened.lock();
        if let Some(known) = opened.get(&cell.offset) {
            return Ok(known.clone());
        }
        let open = || {
            let Some(name) = field_path(frame, cell) else { return Ok(None) };
            let Some(group) = self.root.find(&join(&self.path, &name))? else { return Ok(None) };
            ColumnIndex::open(&group.open()?, &frame.datasets[0], cell)
        };
        let index = unless_damaged(open())?.map(Arc::new);
        Ok(opened.entry(cell.offset).or_insert(index).clone())
    }
}

fn unless_damaged<T>(outcome: Result<Option<T>>) -> Result<Option<T>> {
    outcome.or_else(|error| if is_passing(&error) { Err(error) } else { Ok(None) })
}

/// The name that PyTables has for the single value at a place in a row.
fn field_path(frame: &Frame, cell: &Cell) -> Option<String> {
    let mut kind = frame.datasets[0].element.clone();
    let mut offset = cell.offset;
    let mut names = Vec::new();
    while kind.stored.dtype().as_record().is_some() {
        let holds = |(field, _): &(&sourcebook_core::Field, _)| {
            (field.offset..field.offset + field.size()).contains(&offset)
        };
        let (field, inner) =
            kind.fields().into_iter().find(holds).filter(|(field, _)| field.shape.is_empty())?;
        names.push(field.name.clone());
        offset -= field.offset;
        kind = inner;
    }
    (offset == 0 && kind.stored.dtype() == cell.kind.stored.dtype()).then(|| names.join("/"))
}

impl Frame {
    /// The parts of `rows` that may hold a match. `columns` are the frame's behind each of the table's.
    pub(crate) fn candidates(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        let Some(indexes) = &self.indexes else { return Ok(vec![rows]) };
        let lookup = |interval: &Interval| {
            let Some(cell) = self.inner_cell(columns[interval.column()], interval.fields()) else {
                return Ok(None);
            };
            indexes
                .get(self, &cell)?
                .map_or(Ok(None), |index| unless_damaged(index.search(interval)))
        };
        let Some(found) = predicate.candidates(lookup)? else { return Ok(vec![rows]) };
        // A compressed chunk is decoded whole, and should be decoded once.
        let step = if self.datasets[0].is_filtered() { self.chunk_rows() } else { 1 };
        let mut merged = Vec::<Range<usize>>::new();
        for own in found {
            let own = own.start.max(rows.start)..own.end.min(rows.end);
            match merged.last_mut() {
                _ if own.is_empty() => {}
                Some(last) if own.start <= last.end.next_multiple_of(step) => last.end = own.end,
                _ => merged.push(own),
            }
        }
        Ok(merged)
    }

    fn inner_cell(&self, column: usize, fields: &[usize]) -> Option<Cell> {
        fields.iter().try_fold(self.cell(column)?.clone(), |cell, at| {
            let (field, kind) = cell.kind.fields().into_iter().nth(*at)?;
            Some(Cell { offset: cell.offset + field.offset, kind, dataset: cell.dataset })
        })
    }
}
