//! A slice of an array as a source.

use std::ops::Range;
use std::sync::Arc;

use sourcebook_storage::Object;

use crate::dataset::Coordinate;
use crate::partition::default_partition_rows;
use crate::plugin::{ArrayRequest, DataSource, Partitioning, read_partition_by_range};
use crate::read::read_request;
use crate::slice::Window;
use crate::{Array, DType, Data, Error, Result, Schema, Slice, Source};

pub(super) struct SlicedArray {
    whole: Source,
    window: Window,
    schema: Schema,
}

impl SlicedArray {
    pub(super) fn new(
        whole: &Source,
        dtype: &DType,
        shape: &[usize],
        slice: &Slice,
    ) -> Result<Self> {
        let window = Window::of(slice, shape)?;
        if !window.is_orthogonal() {
            return Err(Error::invalid_argument(
                "a slice with a new axis or with scattered points can be read, but is not a source",
            ));
        }
        let shape = window.shape();
        let row_bytes =
            shape.iter().skip(1).fold(dtype.size(), |bytes, len| bytes.saturating_mul(*len));
        let partitioning = Partitioning::parts([shape.first().copied().unwrap_or(1)])
            .chunked(default_partition_rows(row_bytes, 1));
        let mut schema =
            Schema::array(dtype.clone(), shape, partitioning)?.with_metadata_of(whole.schema());
        if let Some(names) = whole.schema().dims() {
            let kept = window.result_axes.iter().flatten().map(|axis| names[*axis].clone());
            schema = schema.with_dims(kept.collect())?;
        }
        schema.sliced_from = Some(Arc::new((whole.schema().clone(), window.clone())));
        Ok(Self { whole: whole.clone(), window, schema })
    }
}

impl DataSource for SlicedArray {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let read = |request: &ArrayRequest, out: &mut [u8]| self.read_slice(request, out);
        ArrayRequest::read_range(&self.window.shape(), elements, out, &read)
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        self.whole.with_plugin(|plugin| read_request(plugin, &self.window.translate(request), out))
    }

    fn chunk_span(&self, axis: usize, index: usize) -> Range<usize> {
        let alone = index..index + 1;
        let Some(axis) = self.window.result_axes[axis] else { return alone };
        let positions = &self.window.request.axes[axis];
        let position = positions.get(index);
        match self.whole.with_plugin(|plugin| Ok(plugin.chunk_span(axis, position))) {
            Ok(span) if span.contains(&position) => positions.run_around(index, &span),
            _ => alone,
        }
    }

    fn coordinate(&self, axis: usize) -> Result<Option<Coordinate>> {
        let Some(axis) = self.window.result_axes[axis] else { return Ok(None) };
        let Some(whole) = self.whole.coordinate(axis)? else { return Ok(None) };
        let positions = self.window.request.axes[axis].clone();
        let dtype = whole.values.dtype();
        let mut values = Array::zeros(dtype.clone(), &[positions.len()])?;
        let request = ArrayRequest::new(vec![positions]);
        request.read_memory(whole.values.as_bytes(), &[dtype.size()], values.as_bytes_mut());
        Ok(Some(Coordinate { values, ..whole }))
    }

    fn files(&self) -> Vec<Object> {
        self.whole.files().unwrap_or_default()
    }
}
