//! Any source as Arrow's `RecordBatchReader`.

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use super::Blocks;
use crate::{Result, Selection, Source};

/// A stream of Arrow record batches in bounded memory, from [`Source::record_batches`].
///
/// It ends after its first error. That is an [`ArrowError::ExternalError`] that holds Sourcebook's own
/// [`Error`](crate::Error), which `?` and `Error::from` take out again.
#[derive(Debug)]
#[must_use = "a stream reads nothing until it is iterated"]
pub struct RecordBatches {
    schema: SchemaRef,
    /// This is `None` after an error.
    blocks: Option<Blocks>,
    ready: std::vec::IntoIter<RecordBatch>,
}

impl Source {
    /// Streams a selection as a [`RecordBatchReader`], which Arrow's writers and query engines take. An
    /// array gives the columns that [`Array::to_batch`](crate::Array::to_batch) describes.
    ///
    /// ```
    /// # let weather = sourcebook::open_catalog("../../catalogs/demo.yaml")?.open("weather")?;
    /// use sourcebook_core::Selection;
    /// use sourcebook_core::arrow_array::RecordBatchReader;
    ///
    /// let reader = weather.record_batches(&Selection::all().columns(["station"]))?;
    /// assert_eq!(reader.schema().field(0).name(), "station");
    /// for batch in reader {
    ///     assert_eq!(batch?.num_columns(), 1);
    /// }
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`stream`](Self::stream), and [`Unsupported`](crate::ErrorKind::Unsupported) if an
    /// array's elements have no Arrow type.
    pub fn record_batches(&self, selection: &Selection) -> Result<RecordBatches> {
        let empty = self.schema_of(selection)?.empty_data()?.into_table();
        Ok(RecordBatches {
            schema: empty.map_err(|error| self.locate(error))?.schema().clone(),
            blocks: Some(self.stream_rows(selection)?),
            ready: Vec::new().into_iter(),
        })
    }
}

impl RecordBatches {
    pub(crate) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.ready.len() == 0 {
            let Some(mut blocks) = self.blocks.take() else { break };
            let Some(block) = blocks.next() else { break };
            let table = block?.data.into_table().map_err(|error| blocks.source().locate(error))?;
            self.ready = table.into_batches().into_iter();
            self.blocks = Some(blocks);
        }
        Ok(self.ready.next())
    }
}

impl Iterator for RecordBatches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(ArrowError::from).transpose()
    }
}

impl RecordBatchReader for RecordBatches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
