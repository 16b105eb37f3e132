use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::{Error, Result};

/// Rows in one or more Arrow batches of the same schema.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// use sourcebook::arrow_array::cast::AsArray;
///
/// let table = catalog.open("weather")?.read()?.into_table()?;
/// let wet_hours: usize =
///     table.batches().iter().map(|batch| batch["raining"].as_boolean().true_count()).sum();
/// assert!(wet_hours < table.num_rows());
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Table {
    /// A table of these batches.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if a batch has other columns than `schema`.
    pub fn new(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        if let Some(batch) = batches.iter().find(|batch| batch.schema().fields != schema.fields) {
            let expected = &schema;
            let found = batch.schema();
            return Err(Error::invalid_data(format!(
                "expected columns [{expected}], got [{found}]"
            )));
        }
        Ok(Self { schema, batches })
    }

    /// The columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The batches, in order. Where they are cut is not promised.
    pub fn batches(&self) -> &[RecordBatch] {
        &self.batches
    }

    /// The batches, in order.
    pub fn into_batches(self) -> Vec<RecordBatch> {
        self.batches
    }

    /// The number of rows in all batches.
    pub fn num_rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// All rows in one batch. This copies, unless they already are.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if Arrow cannot join the batches, as when a column
    /// of text would pass 2 GiB.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        match self.batches.as_slice() {
            [only] => Ok(only.clone()),
            batches => Ok(arrow_select::concat::concat_batches(&self.schema, batches)?),
        }
    }

    /// Some rows and columns, without a copy. Rows past the end are left out.
    pub(crate) fn select(&self, rows: Range<usize>, columns: &[usize]) -> Result<Self> {
        let mut batches = Vec::new();
        let mut first = 0;
        for batch in &self.batches {
            let within = |row: usize| row.saturating_sub(first).min(batch.num_rows());
            let start = within(rows.start);
            let end = within(rows.end);
            if start < end {
                batches.push(batch.project(columns)?.slice(start, end - start));
            }
            first += batch.num_rows();
        }
        Ok(Self { schema: self.schema.project(columns)?.into(), batches })
    }
}

impl From<RecordBatch> for Table {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: vec![batch] }
    }
}

/// Compares values, wherever the batches are cut.
impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        matches!((self.to_batch(), other.to_batch()), (Ok(this), Ok(other)) if this == other)
    }
}
