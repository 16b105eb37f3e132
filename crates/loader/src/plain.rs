//! Batches of arrays and tables, with no images to decode.

use sourcebook_core::{Array, Data, Result, Schema, Selection, Source, Table};

use crate::collate::Collate;
use crate::convert::to_column;
use crate::pipeline::Turn;
use crate::screening::Screening;
use crate::stored::Stored;
use crate::{Loader, Values};

/// Reads the chosen columns of listed rows.
pub struct Reader {
    source: Source,
    selection: Selection,
    schema: Schema,
}

impl Reader {
    /// A reader of the loader's columns.
    ///
    /// # Errors
    ///
    /// Those of [`Source::schema_of`].
    pub fn new(loader: &Loader, source: &Source) -> Result<Self> {
        let selection = loader.columns.iter().fold(Selection::all(), Selection::columns);
        Ok(Self { schema: source.schema_of(&selection)?, selection, source: source.clone() })
    }

    /// The schema of the chosen columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Reads a table's rows in this order.
    ///
    /// # Errors
    ///
    /// Those of [`Source::read_selection`].
    pub fn read_table(&self, rows: &[usize]) -> Result<Table> {
        // They are put in order here, which spares wide rows a copy.
        let mut ascending = rows.to_vec();
        ascending.sort_unstable();
        ascending.dedup();
        let table = self.read(&ascending)?.into_table()?;
        if ascending == rows {
            return Ok(table);
        }
        let places = rows.iter().map(|row| ascending.partition_point(|other| other < row));
        Table::gather(&[(&table, places.collect())])
    }

    fn read(&self, rows: &[usize]) -> Result<Data> {
        let selection = self.selection.clone();
        let first = rows.first().map_or(0, |row| *row);
        let range = first..first + rows.len();
        self.source.read_selection(&match range.clone().eq(rows.iter().copied()) {
            true => selection.rows(range),
            false => selection.take(rows.iter().copied()),
        })
    }
}

pub(crate) struct ArrayBatches(pub(crate) Reader);

impl Collate for ArrayBatches {
    type Stored = Array;
    type Values = Values;

    fn read(&self, rows: &[usize]) -> Result<Array> {
        self.0.read(rows)?.into_array()
    }

    fn collate(&self, array: Array, _: &mut Screening<'_>, _: Turn) -> Result<Values> {
        Ok(Values::Array(array))
    }
}

pub(crate) struct TableBatches(pub(crate) Reader);

impl Collate for TableBatches {
    type Stored = Table;
    type Values = Values;

    fn read(&self, rows: &[usize]) -> Result<Table> {
        self.0.read_table(rows)
    }

    fn collate(&self, table: Table, screening: &mut Screening<'_>, _: Turn) -> Result<Values> {
        let columns = (0..table.schema().fields().len()).map(|at| to_column(&table, at, screening));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let kept = screening.kept();
        let names = table.schema().fields().iter().map(|field| field.name().clone());
        let named = names.zip(columns).map(|(name, column)| Ok((name, column.keep(&kept)?)));
        Ok(Values::Columns(named.collect::<Result<_>>()?))
    }
}
