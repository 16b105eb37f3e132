//! Datasets as one array.

use std::ops::Range;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{DataSource, Shape, read_partition_by_range};
use sourcebook_core::{Array, DType, Data, Error, Mapping, Result, Schema};

use crate::dataset::Dataset;
use crate::parts::{Files, Parts, default_partition_rows};

pub(crate) struct ArraySource {
    schema: Schema,
    dtype: DType,
    parts: Parts<Dataset>,
    /// Values with no axes become a row each when they are joined, which one alone is not.
    has_new_axis: bool,
}

fn element_type(dataset: &Dataset) -> Result<DType> {
    let stored = dataset.element.stored.dtype();
    let own =
        dataset.element.logical.element_type(stored).map_err(|error| error.at(&dataset.place))?;
    Ok(own.unwrap_or_else(|| stored.clone()))
}

impl ArraySource {
    pub(crate) fn new(datasets: Vec<Dataset>, files: Files, is_collection: bool) -> Result<Self> {
        let first = &datasets[0];
        let dtype = element_type(first)?;
        let mut shape = first.shape.clone();
        for other in &datasets[1..] {
            let own = element_type(other)?;
            if own != dtype || other.shape.get(1..) != shape.get(1..) {
                let found = Shape(&other.shape);
                let expected = Shape(&shape);
                let first = first.file.object();
                let cause = format!(
                    "its {own} of shape {found} does not join the {dtype} of shape {expected} in {first}"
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
        let parts = Parts::new(
            datasets,
            |dataset| dataset.rows() * dataset.row_elements(),
            files.objects,
            rows,
        );
        let schema = Schema::array(dtype.clone(), shape, parts.partitioning(Dataset::rows))
            .map_err(|error| error.at(place))?;
        Ok(Self { schema: schema.with_metadata(files.metadata), dtype, parts, has_new_axis })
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
            let (own, stored);
            (own, out) = out.split_at_mut(elements.len() * self.dtype.size());
            stored = dataset.element.stored.dtype();
            if *stored == self.dtype {
                dataset.read(elements, own)?;
                continue;
            }
            let mut values = Array::zeros(stored.clone(), &[elements.len()])?;
            dataset.read(elements, values.as_bytes_mut())?;
            let converted = dataset
                .element
                .logical
                .convert_elements((stored, values.as_bytes()), (&self.dtype, own));
            converted.map_err(|error| error.at(&dataset.place))?;
        }
        Ok(())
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
