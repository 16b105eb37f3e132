//! PyTables' column indexes. An index is only used to skip rows, and every row that is read is still
//! tested. So a query that cannot use one, for whatever reason, gives the same answer by a scan.

mod buckets;
mod column;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::Result;
use sourcebook_core::plugin::Interval;
use sourcebook_core::plugin::storage::PerProcess;
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::tree::{NodeRef, is_transient, join};

use self::column::ColumnIndex;
use crate::cell::Cell;

/// The indexes of one table, each opened by the first query that asks for it.
pub(crate) struct Indexes {
    root: NodeRef,
    /// The group that holds them, if the table has any.
    path: String,
    /// By the offset of their column in a row.
    opened: PerProcess<HashMap<usize, Option<Arc<ColumnIndex>>>>,
}

impl Indexes {
    pub(crate) fn of_table(root: &NodeRef, table: &str) -> Self {
        let (group, name) = table.rsplit_once('/').unwrap_or_default();
        Self {
            root: root.clone(),
            path: join(group, &format!("_i_{name}")),
            opened: PerProcess::default(),
        }
    }

    /// The rows in which a column may hold a value in the interval, or `None` if no index tells.
    pub(crate) fn search(
        &self,
        table: &Dataset,
        cell: &Cell,
        interval: &Interval,
    ) -> Result<Option<Vec<Range<usize>>>> {
        self.get(table, cell)?.map_or(Ok(None), |index| unless_damaged(index.search(interval)))
    }

    fn get(&self, table: &Dataset, cell: &Cell) -> Result<Option<Arc<ColumnIndex>>> {
        let mut opened = self.opened.lock();
        if let Some(known) = opened.get(&cell.offset) {
            return Ok(known.clone());
        }
        let open = || {
            let Some(name) = field_path(table, cell) else { return Ok(None) };
            let Some(group) = self.root.find(&join(&self.path, &name))? else { return Ok(None) };
            ColumnIndex::open(&group.open()?, table, cell)
        };
        let index = unless_damaged(open())?.map(Arc::new);
        Ok(opened.entry(cell.offset).or_insert(index).clone())
    }
}

fn unless_damaged<T>(outcome: Result<Option<T>>) -> Result<Option<T>> {
    outcome.or_else(|error| if is_transient(&error) { Err(error) } else { Ok(None) })
}

/// The name that PyTables has for the single value at a place in a row.
fn field_path(table: &Dataset, cell: &Cell) -> Option<String> {
    let mut kind = table.element.clone();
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
