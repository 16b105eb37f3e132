//! An opened array whose elements have a fixed size.

use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{ArrayRequest, DataSource, read_partition_by_range};
use sourcebook_core::{DType, Data, Result, Schema};

use crate::array::StoredArray;
use crate::chain::Context;
use crate::chunks::Chunks;
use crate::texts::Texts;

pub(crate) struct ArraySource {
    schema: Schema,
    chunks: Chunks,
}

impl ArraySource {
    pub(crate) fn open(array: Arc<StoredArray>, dtype: DType) -> Result<Self> {
        let schema = array.schema(dtype)?;
        let context = Context { fill: array.layout.fill.clone(), texts: Texts::default() };
        Ok(Self { schema, chunks: Chunks::new(array, context) })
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
        let shape = &self.chunks.array.layout.shape;
        ArrayRequest::read_range(shape, elements, out, &|request, out| {
            self.read_slice(request, out)
        })
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        self.chunks.read(request, out)
    }

    fn files(&self) -> Vec<Object> {
        self.chunks.array.files.clone()
    }
}
