//! Reads a variable of a classic file.

use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{
    ArrayRequest, DataSource, StoredType, c_strides, read_partition_by_range,
};
use sourcebook_core::{DType, Data, Error, Result, Schema};

use crate::values::{NetcdfFile, place, schema};

/// A variable's part of a record is read straight into the result if it has this many bytes. Smaller
/// ones are cheaper to pick out of whole records.
const DIRECT_BYTES: usize = 16 << 10;

/// Where a variable's values lie.
pub(super) struct StoredVariable {
    pub(super) file: NetcdfFile,
    pub(super) name: String,
    pub(super) dims: Vec<String>,
    pub(super) shape: Vec<usize>,
    pub(super) dtype: DType,
    pub(super) offset: u64,
    /// The bytes between positions on the first axis, if those are records.
    pub(super) record_bytes: Option<usize>,
}

impl StoredVariable {
    /// The size that the file needs for all values, or `None` if that overflows.
    pub(super) fn end(&self) -> Option<u64> {
        let row_bytes = self
            .shape
            .iter()
            .skip(1)
            .try_fold(self.dtype.size(), |bytes, len| bytes.checked_mul(*len))?;
        let Some(last_row) = self.shape.first().unwrap_or(&1).checked_sub(1) else {
            return isize::try_from(row_bytes).ok().map(|_| 0);
        };
        let span =
            last_row.checked_mul(self.record_bytes.unwrap_or(row_bytes))?.checked_add(row_bytes)?;
        self.offset.checked_add(isize::try_from(span).ok()? as u64)
    }

    pub(super) fn open(self: Arc<Self>) -> Result<Box<dyn DataSource>> {
        let schema = schema(self.dtype.clone(), &self.shape, &self.dims, 1)
            .map_err(|error| self.locate(error))?;
        let mut strides = c_strides(&self.shape, self.dtype.size());
        // A single record has no neighbour, and the others' sizes may be damaged.
        if let Some(record_bytes) = self.record_bytes.filter(|_| self.shape[0] > 1) {
            strides[0] = record_bytes;
        }
        let byte_order = StoredType::new(self.dtype.clone(), true);
        Ok(Box::new(ClassicSource { schema, strides, byte_order, stored: self }))
    }

    fn locate(&self, error: Error) -> Error {
        error.with_file(&self.file.stored).at(place(&self.file.stored, &self.name))
    }
}

struct ClassicSource {
    schema: Schema,
    stored: Arc<StoredVariable>,
    strides: Vec<usize>,
    byte_order: StoredType,
}

impl ClassicSource {
    fn read_stored_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        request.read_contiguous(&self.stored.file.content, self.stored.offset, &self.strides, out)
    }

    fn read_stored(&self, elements: Range<usize>, mut out: &mut [u8]) -> Result<()> {
        let StoredVariable { file, shape, dtype, offset, .. } = &*self.stored;
        let row_bytes = shape.iter().skip(1).product::<usize>() * dtype.size();
        let row_stride = self.strides.first().copied().unwrap_or(row_bytes);
        let mut position = elements.start * dtype.size();
        if row_stride == row_bytes {
            return Ok(file.content.read_at(offset + position as u64, out)?);
        }
        if row_bytes < DIRECT_BYTES {
            let read =
                |request: &ArrayRequest, out: &mut [u8]| self.read_stored_slice(request, out);
            return ArrayRequest::read_range(shape, elements, out, &read);
        }
        let mut ranges = Vec::new();
        while !out.is_empty() {
            let within_row = position % row_bytes;
            let start = offset + (position / row_bytes * row_stride + within_row) as u64;
            let len = out.len().min(row_bytes - within_row);
            ranges.push((start, out.split_off_mut(..len).unwrap_or_default()));
            position += len;
        }
        Ok(file.content.read_ranges(&mut ranges)?)
    }
}

impl DataSource for ClassicSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.read_stored(elements, out).map_err(|error| self.stored.locate(error))?;
        self.byte_order.make_native(out);
        Ok(())
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        self.read_stored_slice(request, out).map_err(|error| self.stored.locate(error))?;
        self.byte_order.make_native(out);
        Ok(())
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        start.saturating_add((bytes / self.stored.dtype.size()).max(1))
    }

    fn files(&self) -> Vec<Object> {
        vec![self.stored.file.stored.clone()]
    }
}
