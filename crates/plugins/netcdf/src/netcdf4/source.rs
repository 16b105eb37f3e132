//! Reads a variable of a netCDF-4 file.

use std::ops::Range;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{ArrayRequest, DataSource, Shape, read_partition_by_range};
use sourcebook_core::{Array, DType, Data, Error, ErrorKind, Result, Schema};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::tree::Node;

use super::types::{ValueType, visit_strings};
use crate::values::{place, schema};

/// A variable of strings is read through when it is opened, to find the longest.
const MAX_STRINGS: usize = 1 << 28;
const PIECE_BYTES: usize = 1 << 20;

/// What opening a variable takes. Many thousands are kept at once, so it holds no cache.
pub(super) struct StoredVariable {
    pub(super) node: Node,
    /// The file that the user named.
    pub(super) file: Object,
    pub(super) path: String,
    pub(super) dims: Vec<String>,
    pub(super) shape: Vec<usize>,
    pub(super) value_type: ValueType,
}

impl StoredVariable {
    pub(super) fn open(&self) -> Result<Box<dyn DataSource>> {
        let place = place(&self.file, &self.path);
        let source =
            self.source(&place).map_err(|error| self.node.file.explain(error).at(place))?;
        Ok(Box::new(source))
    }

    fn source(&self, place: &str) -> Result<VariableSource> {
        let mut node = self.node.clone();
        node.file = node.file.uncached();
        let dataset = Dataset::open_padded(&node, place, &self.shape)?;
        require_shape(&dataset.shape, &self.shape)?;
        let dtype = match &self.value_type {
            ValueType::Fixed(dtype) => dtype.clone(),
            text => DType::Unicode(longest_string(&dataset, text)?),
        };
        let schema = schema(dtype, &self.shape, &self.dims, dataset.chunk_rows())?;
        let schema = dataset.describe_storage(schema, self.shape.len())?;

        let mut files = vec![self.file.clone()];
        let holders = dataset.linked_objects().into_iter().chain([node.file.object()]);
        files.extend(holders.filter(|it| it.location() != self.file.location()).cloned());
        Ok(VariableSource { schema, dataset, value_type: self.value_type.clone(), files })
    }
}

pub(super) fn require_shape(stored: &[usize], of_dimensions: &[usize]) -> Result<()> {
    if stored == of_dimensions {
        return Ok(());
    }
    Err(Error::invalid_data(format!(
        "its shape is {}, but its dimensions have the lengths {}",
        Shape(stored),
        Shape(of_dimensions)
    )))
}

/// The most characters in any string, and at least one.
fn longest_string(dataset: &Dataset, value_type: &ValueType) -> Result<usize> {
    let count = dataset.shape.iter().product::<usize>();
    if count > MAX_STRINGS {
        let cause = format!("it has {count} strings, and at most {MAX_STRINGS} are read");
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    let mut longest = 1;
    let mut start = 0;
    while start < count {
        let end = dataset.piece_end(start, PIECE_BYTES).clamp(start + 1, count);
        let read = |out: &mut [u8]| dataset.read(start..end, out);
        read_strings(dataset, value_type, end - start, &read, |text| {
            longest = longest.max(text.chars().count());
        })?;
        start = end;
    }
    Ok(longest)
}

/// Calls `visit` with each of the `count` strings whose stored form `read` gives.
fn read_strings(
    dataset: &Dataset,
    value_type: &ValueType,
    count: usize,
    read: &dyn Fn(&mut [u8]) -> Result<()>,
    mut visit: impl FnMut(&str),
) -> Result<()> {
    let dtype = dataset.element.stored.dtype();
    let mut stored = Array::zeros(dtype.clone(), &[count])?;
    read(stored.as_bytes_mut())?;
    let decode = |bytes: &[u8]| {
        std::str::from_utf8(bytes).map(&mut visit).map_err(|_| {
            let start = bytes[..bytes.len().min(40)].escape_ascii();
            Error::invalid_data(format!("the string b'{start}' is not UTF-8"))
        })
    };
    visit_strings(&dataset.file, value_type, stored.as_bytes(), dtype.size(), decode)
        .map_err(|error| dataset.locate(error))
}

struct VariableSource {
    schema: Schema,
    dataset: Dataset,
    value_type: ValueType,
    files: Vec<Object>,
}

impl VariableSource {
    fn element_size(&self) -> usize {
        self.schema.dtype().map_or(1, DType::size)
    }

    /// Fills `out` with the values whose stored form `read` gives.
    fn convert(&self, out: &mut [u8], read: &dyn Fn(&mut [u8]) -> Result<()>) -> Result<()> {
        if let ValueType::Fixed(_) = self.value_type {
            return read(out);
        }
        let mut elements = out.chunks_exact_mut(self.element_size());
        read_strings(&self.dataset, &self.value_type, elements.len(), read, |text| {
            let cells = elements.next().unwrap_or_default().as_chunks_mut().0;
            let codes = text.chars().map(u32::from).chain(std::iter::repeat(0));
            cells.iter_mut().zip(codes).for_each(|(cell, code)| *cell = code.to_ne_bytes());
        })
    }
}

impl DataSource for VariableSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.convert(out, &|out| self.dataset.read(elements.clone(), out))
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        self.convert(out, &|out| self.dataset.read_slice(request, out))
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let growth = self.element_size().div_ceil(self.dataset.element.stored.dtype().size());
        self.dataset.piece_end(start, bytes / growth).max(start + 1)
    }

    fn files(&self) -> Vec<Object> {
        self.files.clone()
    }
}
