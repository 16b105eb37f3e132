use std::ops::Range;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{DataSource, Partitioning, read_partition_by_range};
use sourcebook_core::{Data, Result, Schema};

use crate::dataset::Dataset;

pub(crate) struct ArraySource {
    schema: Schema,
    dataset: Dataset,
}

impl ArraySource {
    pub(crate) fn new(dataset: Dataset, partition_rows: usize) -> Result<Self> {
        dataset.meaning.require_plain()?;
        let partitioning = Partitioning::parts([dataset.rows()]).chunked(partition_rows);
        let schema =
            Schema::array(dataset.stored.dtype().clone(), dataset.shape.clone(), partitioning)?;
        Ok(Self { schema: schema.with_metadata(dataset.metadata.clone()), dataset })
    }
}

impl DataSource for ArraySource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.dataset.read(elements, out)
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.dataset.piece_end(start, bytes)
    }

    fn files(&self) -> Vec<Object> {
        vec![self.dataset.object().clone()]
    }
}
