//! Datasets as one array.

use std::ops::Range;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{ArrayRequest, DataSource, Shape, read_partition_by_range};
use sourcebook_core::{Array, DType, Data, Error, Mapping, Result, Schema};

use crate::dataset::Dataset;
use crate::parts::{Files, Parts, default_partition_rows};

pub(crate) struct ArraySource {
    schema: Schema,
    dtype: DType,
    parts: Parts<Dataset>,
    /// The first row of each dataset.
    first_rows: Vec<usize>,
    /// Values with no axes become a row each when they are joined, which one alone is not.
    has_new_axis: bool,
}

fn element_type(dataset: &Dataset) -> Result<DType> {
    let stored = dataset.element.stored.dtype();
    let converted =
        dataset.element.logical.element_type(stored).map_err(|error| error.at(&dataset.place))?;
    Ok(converted.unwrap_or_else(|| stored.clone()))
}

impl ArraySource {
    pub(crate) fn new(datasets: Vec<Dataset>, files: Files, is_collection: bool) -> Result<Self> {
        let first = &datasets[0];
        let dtype = element_type(first)?;
        let mut shape = first.shape.clone();
        for other in &datasets[1..] {
            let other_dtype = element_type(other)?;
            if other_dtype != dtype || other.shape.get(1..) != shape.get(1..) {
                let found = Shape(&other.shape);
                let expected = Shape(&shape);
                let first = first.file.object();
                let cause = format!(
                    "its {other_dtype} of shape {found} does not join the {dtype} of shape {expected} in {first}"
                );
                return Err(Error::invalid_data(cause).at(&other.place));
            }
        }
        let has_new_axis = is_collection && shape.is_empty();
        if is_collection {
            let rows = datasets.iter().map(Dataset::rows).fold(0, usize::saturating_add);
            shape.splice(..shape.len().min(1), [rows]);
        }
        let row_bytes = first.row_elements().saturating_mul(dtype.size());
        let rows =
            files.partition_rows.unwrap_or(default_partition_rows(row_bytes, first.chunk_rows()));
        let place = first.place.clone();
        let lengths = datasets.iter().map(Dataset::rows);
        let advance =
            |end: &mut usize, rows| Some(std::mem::replace(end, end.saturating_add(rows)));
        let first_rows = lengths.scan(0, advance).collect();
        let axes = shape.len();
        let parts = Parts::new(
            datasets,
            |dataset| dataset.rows() * dataset.row_elements(),
            files.objects,
            rows,
        );
        let schema = Schema::array(dtype.clone(), shape, parts.partitioning(Dataset::rows))
            .and_then(|schema| parts.get(0).describe_storage(schema, axes))
            .map_err(|error| error.at(place))?
            .with_metadata(files.metadata);
        Ok(Self { schema, dtype, parts, first_rows, has_new_axis })
    }

    /// Fills `out` with what `read` gives of a dataset, converted to the array's type.
    fn convert(
        &self,
        dataset: &Dataset,
        out: &mut [u8],
        read: &dyn Fn(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let stored = dataset.element.stored.dtype();
        if *stored == self.dtype {
            return read(out);
        }
        let mut values = Array::zeros(stored.clone(), &[out.len() / self.dtype.size()])?;
        read(values.as_bytes_mut())?;
        let logical = &dataset.element.logical;
        let converted = logical.convert_elements((stored, values.as_bytes()), (&self.dtype, out));
        converted.map_err(|error| error.at(&dataset.place))
    }
}

impl DataSource for ArraySource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, elements: Range<usize>, mut out: &mut [u8]) -> Result<()> {
        for (dataset, _, elements) in self.parts.within(elements) {
            let target =
                out.split_off_mut(..elements.len() * self.dtype.size()).unwrap_or_default();
            self.convert(dataset, target, &|out| dataset.read(elements.clone(), out))?;
        }
        Ok(())
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        let read = |number: usize, request: &ArrayRequest, out: &mut [u8]| {
            let dataset = self.parts.get(number);
            self.convert(dataset, out, &|out| dataset.read_slice(request, out))
        };
        if self.has_new_axis {
            return request.read_stacked(out, &read);
        }
        request.read_joined(&self.first_rows, out, &read)
    }

    /// Along the first axis, each file has a grid of its own.
    fn chunk_span(&self, axis: usize, position: usize) -> Range<usize> {
        let row = if axis == 0 { position } else { 0 };
        let number = self.first_rows.partition_point(|first| *first <= row) - 1;
        let dataset = self.parts.get(number);
        let origin = if axis == 0 { self.first_rows[number] } else { 0 };
        let start = position - (position - origin) % dataset.chunk_len(axis);
        let end = origin + dataset.shape.get(axis).unwrap_or(&1);
        start..end.min(start.saturating_add(dataset.chunk_len(axis)))
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.parts.piece_end(start, |dataset, start| {
            let growth = self.dtype.size().div_ceil(dataset.element.stored.dtype().size());
            dataset.piece_end(start, bytes / growth.max(1))
        })
    }

    fn files(&self) -> Vec<Object> {
        self.parts.objects()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        (!self.has_new_axis).then(|| self.parts.args_by_file())
    }
}
