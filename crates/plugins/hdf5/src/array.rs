//! Datasets as one array.

use std::ops::Range;

use serde::Deserialize;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{
    ArrayRequest, DataSource, Partitioning, Shape, default_partition_rows, read_partition_by_range,
};
use sourcebook_core::{Array, DType, Data, Error, Mapping, Result, Schema};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::logical_type::LogicalType;

use crate::parts::{Files, Parts};

pub(crate) struct ArraySource {
    schema: Schema,
    dtype: DType,
    parts: Parts<Dataset>,
    /// The first row of each dataset.
    first_rows: Vec<usize>,
    /// Whether each dataset is one position on a new first axis.
    has_new_axis: bool,
    /// Whether each file, when it is opened alone, gives its own partitions of the whole.
    splits_by_file: bool,
}

/// How several datasets make one array.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Combine {
    /// Along their first axis. Values with no axes become a row each.
    Concat,
    /// Along a new first axis.
    Stack,
}

/// The type of the joined array. Paths are as wide as the longest in any dataset.
fn element_type(datasets: &[Dataset]) -> Result<DType> {
    let types = datasets.iter().map(Dataset::array_type).collect::<Result<Vec<_>>>()?;
    Ok(types.into_iter().max_by_key(DType::size).unwrap_or(DType::Void(0)))
}

/// Fails unless a dataset has the type and the shape that joining it to the first one takes.
fn require_joinable(first: &Dataset, other: &Dataset, is_stacked: bool) -> Result<()> {
    let dtype = first.array_type()?;
    let other_dtype = other.array_type()?;
    let are_paths =
        [first, other].iter().all(|it| matches!(it.element.logical, LogicalType::Reference(_)));
    let could_concat =
        (other_dtype == dtype || are_paths) && other.shape.get(1..) == first.shape.get(1..);
    if could_concat && (!is_stacked || other.shape == first.shape) {
        return Ok(());
    }
    let found = Shape(&other.shape);
    let expected = Shape(&first.shape);
    let hint =
        if could_concat { "; `combine: concat` joins arrays of different lengths" } else { "" };
    let cause = format!(
        "its {other_dtype} of shape {found} does not join the {dtype} of shape {expected} in {}{hint}",
        first.place
    );
    Err(Error::invalid_data(cause).at(&other.place))
}

/// Describes the storage of a stack, whose first axis has chunks of one and no name.
fn describe_stack(first: &Dataset, dtype: &DType, mut schema: Schema) -> Result<Schema> {
    let layer =
        Schema::array(dtype.clone(), first.shape.clone(), Partitioning::parts([first.rows()]))?;
    let layer = first.describe_storage(layer, first.shape.len())?;
    if let Some(chunk_shape) = layer.stored_chunks() {
        schema = schema.with_stored_chunks([&[1], chunk_shape].concat())?;
    }
    if let Some(dims) = layer.dims() {
        schema = schema.with_dims([&[String::new()], dims].concat())?;
    }
    Ok(schema.with_codecs(layer.codecs().to_vec()))
}

impl ArraySource {
    /// `combine` is `None` for one dataset that no glob or list names.
    pub(crate) fn new(
        datasets: Vec<Dataset>,
        files: Files,
        combine: Option<Combine>,
    ) -> Result<Self> {
        let first = &datasets[0];
        let dtype = element_type(&datasets)?;
        let is_stacked = combine == Some(Combine::Stack);
        for other in &datasets[1..] {
            require_joinable(first, other, is_stacked)?;
        }
        let mut shape = first.shape.clone();
        let has_new_axis = is_stacked || (combine.is_some() && shape.is_empty());
        if has_new_axis {
            shape.insert(0, datasets.len());
        } else if combine.is_some() {
            shape[0] = datasets.iter().map(Dataset::rows).fold(0, usize::saturating_add);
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
        let schema = if is_stacked {
            Schema::array(dtype.clone(), shape, Partitioning::stacked().chunked(rows))
                .and_then(|schema| describe_stack(parts.get(0), &dtype, schema))
        } else {
            Schema::array(dtype.clone(), shape, parts.partitioning(Dataset::rows))
                .and_then(|schema| parts.get(0).describe_storage(schema, axes))
        };
        let schema = files.metadata.attach(schema.map_err(|error| error.at(place))?);
        let splits_by_file = !files.has_glob_key && (is_stacked || !has_new_axis);
        Ok(Self { schema, dtype, parts, first_rows, has_new_axis, splits_by_file })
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
        if self.has_new_axis {
            let Some(axis) = axis.checked_sub(1) else { return position..position + 1 };
            let first = self.parts.get(0);
            let start = position - position % first.chunk_len(axis);
            return start..first.shape[axis].min(start.saturating_add(first.chunk_len(axis)));
        }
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
        self.splits_by_file.then(|| self.parts.args_by_file())
    }
}
