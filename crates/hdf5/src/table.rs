use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::arrow_array::{RecordBatch, RecordBatchOptions};
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{
    DataSource, Partitioning, column_positions, read_partition_by_range,
};
use sourcebook_core::{Array, Data, Record, Result, Schema, Table, arrow_schema};

use crate::dataset::Dataset;
use crate::meaning::Meaning;

/// A one-dimensional dataset of records.
pub(crate) struct TableSource {
    schema: Schema,
    dataset: Dataset,
    /// The field behind each column.
    fields: Vec<usize>,
}

impl TableSource {
    pub(crate) fn new(
        dataset: Dataset,
        partition_rows: usize,
        columns: Option<Vec<String>>,
    ) -> Result<Self> {
        let all = dataset.stored.dtype().as_record().map(Record::fields).unwrap_or_default();
        let names = Vec::from_iter(all.iter().map(|field| field.name.as_str()));
        let fields = columns
            .map_or_else(|| Ok((0..all.len()).collect()), |c| column_positions(&c, &names))?;
        let columns = read(&dataset, 0..0, &fields)?.schema();
        let partitioning = Partitioning::parts([dataset.rows()]).chunked(partition_rows);
        let schema = Schema::table(columns, partitioning)?.with_metadata(dataset.metadata.clone());
        Ok(Self { schema, dataset, fields })
    }
}

fn read(dataset: &Dataset, rows: Range<usize>, fields: &[usize]) -> Result<RecordBatch> {
    let mut records = Array::zeros(dataset.stored.dtype().clone(), &[rows.len()])?;
    if !rows.is_empty() {
        dataset.read(rows, records.as_bytes_mut())?;
    }
    let stored = records.to_batch_of(fields)?;
    let Meaning::Fields(meanings) = &dataset.meaning else { return Ok(stored) };
    let columns = fields.iter().zip(stored.schema_ref().fields().iter().zip(stored.columns()));
    let columns = columns.map(|(&at, (field, column))| meanings[at].apply(field, column));
    let (fields, columns): (Vec<_>, Vec<_>) =
        columns.collect::<Result<_>>().map_err(|e| e.at(&dataset.place))?;
    let options = RecordBatchOptions::new().with_row_count(Some(stored.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        Arc::new(arrow_schema::Schema::new(fields)),
        columns,
        &options,
    )?)
}

impl DataSource for TableSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        let fields = Vec::from_iter(columns.iter().map(|&column| self.fields[column]));
        read(&self.dataset, rows, &fields).map(Table::from)
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.dataset.piece_end(start, bytes)
    }

    fn files(&self) -> Vec<Object> {
        vec![self.dataset.object().clone()]
    }
}
