//! The rows that an epoch is made of, before any shuffle.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::plugin::Predicate;
use sourcebook_core::{Error, ErrorKind, Result, Selection, Source};

#[derive(Clone, Debug)]
pub(crate) enum Subset {
    Range(Range<usize>),
    /// In any order, and with any repeats.
    Listed(Arc<[usize]>),
}

impl Subset {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Range(rows) => rows.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    pub(crate) fn row(&self, index: usize) -> usize {
        match self {
            Self::Range(rows) => rows.start + index,
            Self::Listed(rows) => rows[index],
        }
    }

    pub(crate) fn is_sorted(&self) -> bool {
        match self {
            Self::Range(_) => true,
            Self::Listed(rows) => rows.is_sorted(),
        }
    }

    pub(crate) fn sorted(self) -> Self {
        match self {
            Self::Listed(rows) if !rows.is_sorted() => {
                let mut rows = rows.to_vec();
                rows.sort_unstable();
                Self::Listed(rows.into())
            }
            sorted => sorted,
        }
    }

    /// For each index, how often its row is listed before it. The list is empty if no row repeats.
    pub(crate) fn repeats(&self) -> Vec<u32> {
        let rows = match self {
            Self::Listed(rows) if !rows.is_sorted_by(|a, b| a < b) => rows,
            _ => return Vec::new(),
        };
        let mut latest = HashMap::<usize, u32>::new();
        let count = |row: &usize| {
            *latest.entry(*row).and_modify(|repeat| *repeat = repeat.wrapping_add(1)).or_default()
        };
        let repeats = Vec::from_iter(rows.iter().map(count));
        if latest.len() < rows.len() { repeats } else { Vec::new() }
    }

    /// Cuts a range off at the source's end, and checks that listed rows lie before it.
    pub(crate) fn within(&self, source: &Source) -> Result<Self> {
        let Some(len) = source.len() else {
            let cause = "batches need a source that knows its number of rows without reading them";
            return Err(source.locate(Error::unsupported(cause)));
        };
        match self {
            Self::Range(rows) => Ok(Self::Range(rows.start.min(len)..rows.end.min(len))),
            Self::Listed(rows) => match rows.iter().find(|row| **row >= len) {
                Some(row) => {
                    let cause = format!("row {row} is out of range: there are {len}");
                    Err(source.locate(Error::new(ErrorKind::OutOfRange, cause)))
                }
                None => Ok(self.clone()),
            },
        }
    }

    /// The rows that meet a condition, in the same order. Only the columns that it names are read.
    pub(crate) fn matching(&self, source: &Source, condition: &str) -> Result<Self> {
        let Some(columns) = source.schema().columns() else {
            let cause = "`where` needs a table, and this is an array";
            return Err(source.locate(Error::invalid_argument(cause)));
        };
        let predicate = Predicate::new(condition, columns).map_err(|error| source.locate(error))?;
        let names = predicate.columns().iter().map(|at| columns.field(*at).name());
        let span = self.span();
        let mut matches = Vec::new();
        let mut first = span.start;
        for block in source.stream(&Selection::all().rows(span).columns(names))? {
            for batch in block?.data.into_table()?.batches() {
                let is_match = predicate.evaluate(batch.columns(), batch.num_rows())?;
                matches.extend(is_match.values().set_indices().map(|at| first + at));
                first += batch.num_rows();
            }
        }
        Ok(Self::Listed(match self {
            Self::Range(_) => matches.into(),
            Self::Listed(rows) => {
                rows.iter().copied().filter(|row| matches.binary_search(row).is_ok()).collect()
            }
        }))
    }

    /// From the lowest row to the highest.
    fn span(&self) -> Range<usize> {
        match self {
            Self::Range(rows) => rows.clone(),
            Self::Listed(rows) => {
                let start = rows.iter().min().map_or(0, |row| *row);
                start..rows.iter().max().map_or(0, |row| row + 1)
            }
        }
    }
}
