use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, SchemaRef, TimeUnit};
use serde_json::{Value, json};

use crate::data::byte_len;
use crate::dtype::Shape;
use crate::partition::{Partitioning, ResolvedPartitions};
use crate::slice::Window;
use crate::{Array, DType, Data, Error, Mapping, Partition, Result, Table};

/// The kind of data that a source gives. It displays under Intake's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// An [`Array`]: `ndarray`.
    Array,
    /// A [`Table`]: `dataframe`.
    Table,
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Array { "ndarray" } else { "dataframe" })
    }
}

/// All that is known of a source without reading its data.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// use sourcebook::DType;
///
/// let scans = catalog.open("scans")?;
/// let schema = scans.schema();
/// assert_eq!(schema.dtype(), Some(&DType::Float32));
/// assert_eq!(schema.shape(), Some(&[3, 40, 4][..]));
/// assert_eq!(schema.num_partitions(), 9);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Schema {
    pub(crate) form: Form,
    partitions: ResolvedPartitions,
    metadata: Mapping,
    non_finite: Vec<String>,
    stored_chunks: Option<Vec<usize>>,
    codecs: Vec<String>,
    dims: Option<Vec<String>>,
    /// For a [sliced](crate::Source::sliced) source, the schema that it was cut from, and how.
    pub(crate) sliced_from: Option<Arc<(Schema, Window)>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Array { dtype: DType, shape: Vec<usize> },
    Table { columns: SchemaRef },
}

impl Schema {
    /// The schema of an array. An array with no axes is one part of one row.
    ///
    /// # Errors
    ///
    /// [`Internal`](crate::ErrorKind::Internal) if the partitions do not add up to the shape, and
    /// [`TooLarge`](crate::ErrorKind::TooLarge) if the array or the number of its partitions is too
    /// large.
    pub fn array(dtype: DType, shape: Vec<usize>, partitioning: Partitioning) -> Result<Self> {
        byte_len(&dtype, &shape)?;
        let partitions = partitioning.resolve(Some(&shape))?;
        Ok(Self::of(Form::Array { dtype, shape }, partitions))
    }

    /// The schema of a table.
    ///
    /// # Errors
    ///
    /// [`Internal`](crate::ErrorKind::Internal) if the partitioning does not suit a table, and
    /// [`TooLarge`](crate::ErrorKind::TooLarge) if there are too many partitions.
    pub fn table(columns: SchemaRef, partitioning: Partitioning) -> Result<Self> {
        let partitions = partitioning.resolve(None)?;
        Ok(Self::of(Form::Table { columns }, partitions))
    }

    fn of(form: Form, partitions: ResolvedPartitions) -> Self {
        Self {
            form,
            partitions,
            metadata: Mapping::new(),
            non_finite: Vec::new(),
            stored_chunks: None,
            codecs: Vec::new(),
            dims: None,
            sliced_from: None,
        }
    }

    /// States the shape of the chunks in the file. All reads of such an array then go through
    /// [`read_slice`](crate::plugin::DataSource::read_slice). A table's chunks have one axis.
    ///
    /// # Errors
    /// `InvalidData` unless there is a length of one or more for each axis.
    pub fn with_stored_chunks(self, shape: Vec<usize>) -> Result<Self> {
        if shape.len() != self.num_axes() || shape.contains(&0) {
            let cause = format!("chunks of shape {} do not fit the data", Shape(&shape));
            return Err(Error::invalid_data(cause));
        }
        Ok(Self { stored_chunks: Some(shape), ..self })
    }

    /// Names the codecs that the data went through, in the order in which they were applied.
    #[must_use]
    pub fn with_codecs(self, codecs: Vec<String>) -> Self {
        Self { codecs, ..self }
    }

    /// Names the axes.
    ///
    /// # Errors
    /// `InvalidData` unless there is a name for each axis.
    pub fn with_dims(self, names: Vec<String>) -> Result<Self> {
        if names.len() != self.num_axes() {
            let cause = format!("{} names were given for {} axes", names.len(), self.num_axes());
            return Err(Error::invalid_data(cause));
        }
        Ok(Self { dims: Some(names), ..self })
    }

    /// The same table under other columns and, if it is given, another partitioning.
    pub(crate) fn with_columns(
        &self,
        columns: SchemaRef,
        partitioning: Option<Partitioning>,
    ) -> Result<Self> {
        let partitions =
            partitioning.map_or(Ok(self.partitions.clone()), |rule| rule.resolve(None))?;
        Ok(Self { form: Form::Table { columns }, partitions, ..self.clone() })
    }

    /// The schema of some rows that only reading finds, without what the metadata says of all rows.
    pub(crate) fn without_counts(mut self) -> Self {
        self.metadata.shift_remove("class_counts");
        self
    }

    /// Adds metadata, replacing keys that it has already.
    #[must_use]
    pub fn with_metadata(mut self, metadata: Mapping) -> Self {
        let is_replaced = |pointer: &str| {
            let key = pointer.split('/').nth(1).unwrap_or_default();
            metadata.contains_key(&key.replace("~1", "/").replace("~0", "~"))
        };
        self.non_finite.retain(|pointer| !is_replaced(pointer));
        self.metadata.extend(metadata);
        self
    }

    /// States which strings in the metadata stand for floats; see [`non_finite`](Self::non_finite).
    /// A pointer that leads to no such string is dropped.
    #[must_use]
    pub fn with_non_finite(mut self, mut pointers: Vec<String>) -> Self {
        let metadata = Value::Object(std::mem::take(&mut self.metadata));
        pointers.retain(|pointer| {
            matches!(
                metadata.pointer(pointer).and_then(Value::as_str),
                Some("NaN" | "inf" | "-inf")
            )
        });
        if let Value::Object(metadata) = metadata {
            self.metadata = metadata;
        }
        Self { non_finite: pointers, ..self }
    }

    pub(crate) fn with_metadata_of(self, other: &Self) -> Self {
        self.with_metadata(other.metadata.clone()).with_non_finite(other.non_finite.clone())
    }

    /// Whether the data is an array or a table.
    pub fn container(&self) -> Container {
        match self.form {
            Form::Array { .. } => Container::Array,
            Form::Table { .. } => Container::Table,
        }
    }

    /// An array's element type.
    pub fn dtype(&self) -> Option<&DType> {
        match &self.form {
            Form::Array { dtype, .. } => Some(dtype),
            Form::Table { .. } => None,
        }
    }

    /// An array's shape.
    pub fn shape(&self) -> Option<&[usize]> {
        match &self.form {
            Form::Array { shape, .. } => Some(shape),
            Form::Table { .. } => None,
        }
    }

    /// A table's columns.
    pub fn columns(&self) -> Option<&SchemaRef> {
        match &self.form {
            Form::Array { .. } => None,
            Form::Table { columns } => Some(columns),
        }
    }

    /// The length of the first axis, unless only reading would tell, or there is no axis.
    pub fn num_rows(&self) -> Option<usize> {
        self.shape().map_or(self.partitions.rows, |shape| shape.first().copied())
    }

    /// The number of partitions.
    pub fn num_partitions(&self) -> usize {
        self.partitions.count
    }

    /// A partition's place, or `None` if it is out of range or only reading would tell.
    pub fn partition(&self, index: usize) -> Option<Partition> {
        let (part, part_start, rows) = self.partitions.locate(index)?;
        let (mut origin, mut shape) = match self.shape() {
            None => (vec![0], vec![0]),
            Some(whole) => (vec![0; whole.len()], whole[self.file_axes()..].to_vec()),
        };
        if self.partitions.stacked {
            origin[0] = part;
        }
        if let Some(len) = shape.first_mut() {
            *len = rows.len();
            origin[self.file_axes()] =
                rows.start - if self.partitions.stacked { part_start } else { 0 };
        }
        Some(Partition { origin, shape })
    }

    /// For each axis of an array, the lengths that the partitions cut it into, as in Dask.
    pub fn chunks(&self) -> Option<Vec<Vec<usize>>> {
        let shape = self.shape()?;
        let mut chunks: Vec<_> = shape.iter().map(|len| vec![*len]).collect();
        if self.partitions.stacked {
            chunks[0] = vec![1; shape[0]];
        }
        if let Some(cut) = chunks.get_mut(self.file_axes()) {
            let all = (0..self.num_partitions()).map_while(|index| self.partitions.locate(index));
            let of_first_file = all.take_while(|(part, ..)| !self.partitions.stacked || *part == 0);
            *cut = of_first_file.map(|(.., rows)| rows.len()).collect();
        }
        Some(chunks)
    }

    /// The shape of a chunk in the file, if the data is stored in chunks. Of several files, it is the
    /// first one's. Partitions need not follow it.
    pub fn stored_chunks(&self) -> Option<&[usize]> {
        self.stored_chunks.as_deref()
    }

    /// The compressors, shuffles and checksums that the data went through when it was written, in order.
    pub fn codecs(&self) -> &[String] {
        &self.codecs
    }

    /// The names of the axes, if the file has any. An axis without a name has an empty one.
    pub fn dims(&self) -> Option<&[String]> {
        self.dims.as_deref()
    }

    /// Where a position on an axis of a [sliced](crate::Source::sliced) source lies in the source that
    /// was opened: its axis there, and its position on that axis. Any other source gives both back.
    /// It is `None` if either is out of range, or only reading would tell.
    pub fn unsliced_position(&self, axis: usize, position: usize) -> Option<(usize, usize)> {
        let rows = self.num_rows().filter(|_| axis == 0);
        let len = self.shape().map_or(rows, |shape| shape.get(axis).copied());
        len.filter(|len| position < *len)?;
        let Some((whole, window)) = self.sliced_from.as_deref() else {
            return Some((axis, position));
        };
        let axis = window.result_axes[axis]?;
        whole.unsliced_position(axis, window.request.axes[axis].get(position))
    }

    /// What the file and the catalog say about the data.
    pub fn metadata(&self) -> &Mapping {
        &self.metadata
    }

    /// JSON has no NaN and no infinity, so the [metadata](Self::metadata) holds such floats as the
    /// strings `NaN`, `inf` and `-inf`, which parse as `f64`. These are the JSON pointers to them, such
    /// as `/valid_range/1`. Any other string is text.
    pub fn non_finite(&self) -> &[String] {
        &self.non_finite
    }

    /// Data of these types with no rows.
    ///
    /// # Errors
    ///
    /// [`TooLarge`](crate::ErrorKind::TooLarge) if no array can have the shape of the other axes.
    pub fn empty_data(&self) -> Result<Data> {
        match &self.form {
            Form::Array { dtype, shape } => {
                Array::zeros(dtype.clone(), &[&[0], shape.get(1..).unwrap_or_default()].concat())
                    .map(Data::from)
            }
            Form::Table { columns } => Table::new(columns.clone(), Vec::new()).map(Data::from),
        }
    }

    /// The schema as `sourcebook inspect --json` prints it.
    pub fn to_json(&self) -> Value {
        let mut json = json!({ "container": self.container().to_string() });
        match &self.form {
            Form::Array { dtype, shape } => {
                json["dtype"] = dtype.to_json();
                json["shape"] = json!(shape);
                json["chunks"] = json!(self.chunks());
            }
            Form::Table { columns } => {
                let fields = columns.fields().iter();
                let entries =
                    fields.map(|f| json!({"name": f.name(), "type": type_name(f.data_type())}));
                json["columns"] = entries.collect();
                json["shape"] = json!([self.num_rows(), columns.fields().len()]);
            }
        }
        json["stored_chunks"] = json!(self.stored_chunks);
        json["codecs"] = json!(self.codecs);
        json["dims"] = json!(self.dims);
        json["npartitions"] = self.num_partitions().into();
        json["metadata"] = self.metadata.clone().into();
        json
    }

    /// The positions that a partition covers: rows of a table, or elements of an array in C order.
    pub(crate) fn span(&self, partition: usize) -> Option<Range<usize>> {
        let (.., rows) = self.partitions.locate(partition)?;
        Some(rows.start * self.positions_per_row()..rows.end * self.positions_per_row())
    }

    /// The partition that holds a position, and its span.
    pub(crate) fn partition_at(&self, position: usize) -> Option<(usize, Range<usize>)> {
        let index =
            self.partitions.partition_of(position.checked_div(self.positions_per_row())?)?;
        Some((index, self.span(index)?))
    }

    pub(crate) fn has_partitions_by_file(&self) -> bool {
        self.partitions.by_file.is_some()
    }

    pub(crate) fn partitions_per_part(&self) -> Vec<usize> {
        self.partitions.partitions_per_part()
    }

    pub(crate) fn require_partition(&self, index: usize) -> Result<()> {
        if index < self.num_partitions() {
            return Ok(());
        }
        Err(Error::out_of_range("partition", index, self.num_partitions()))
    }

    /// A lower bound on the bytes that one position takes in memory.
    pub(crate) fn position_bytes(&self, columns: Option<&[usize]>) -> usize {
        let bytes = match &self.form {
            Form::Array { dtype, .. } => dtype.size(),
            Form::Table { columns: all } => {
                let width = |index: usize| least_width(all.field(index).data_type());
                match columns {
                    Some(columns) => columns.iter().copied().map(width).sum(),
                    None => (0..all.fields().len()).map(width).sum(),
                }
            }
        };
        bytes.max(1)
    }

    /// Whether a range of elements is better read as a slice than piece by piece.
    pub(crate) fn prefers_slices(&self) -> bool {
        self.stored_chunks.is_some() || self.sliced_from.is_some()
    }

    /// A table has one axis, its rows.
    fn num_axes(&self) -> usize {
        self.shape().map_or(1, <[usize]>::len)
    }

    pub(crate) fn file_axes(&self) -> usize {
        usize::from(self.partitions.stacked)
    }

    fn positions_per_row(&self) -> usize {
        self.shape().map_or(1, |shape| shape.iter().skip(self.file_axes() + 1).product())
    }
}

fn least_width(data_type: &DataType) -> usize {
    match data_type {
        DataType::Boolean | DataType::Null => 0,
        DataType::FixedSizeBinary(len) => *len as usize,
        DataType::FixedSizeList(item, len) => least_width(item.data_type()) * *len as usize,
        DataType::Struct(fields) => fields.iter().map(|field| least_width(field.data_type())).sum(),
        other => other.primitive_width().unwrap_or(size_of::<i32>()),
    }
}

/// A column type's name, which stays the same when Arrow's own display changes.
pub(crate) fn type_name(data_type: &DataType) -> String {
    let symbol = |unit: &TimeUnit| match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "us",
        TimeUnit::Nanosecond => "ns",
    };
    match data_type {
        DataType::Boolean => "bool".into(),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "string".into(),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => "binary".into(),
        DataType::FixedSizeBinary(len) => format!("binary[{len}]"),
        DataType::Timestamp(unit, None) => format!("timestamp[{}]", symbol(unit)),
        DataType::Timestamp(unit, Some(zone)) => format!("timestamp[{}, tz={zone}]", symbol(unit)),
        DataType::Duration(unit) => format!("duration[{}]", symbol(unit)),
        DataType::List(item) | DataType::LargeList(item) => {
            format!("list<{}>", type_name(item.data_type()))
        }
        DataType::FixedSizeList(item, len) => {
            format!("list<{}>[{len}]", type_name(item.data_type()))
        }
        DataType::Struct(fields) => {
            let parts =
                fields.iter().map(|f| format!("{}: {}", f.name(), type_name(f.data_type())));
            format!("struct<{}>", parts.collect::<Vec<_>>().join(", "))
        }
        DataType::Dictionary(_, values) => format!("dictionary<{}>", type_name(values)),
        other => other.to_string().to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(schema: &Schema) -> Vec<(Vec<usize>, Vec<usize>)> {
        let partitions = (0..schema.num_partitions()).map(|index| schema.partition(index).unwrap());
        partitions.map(|partition| (partition.origin, partition.shape)).collect()
    }

    #[test]
    fn stacked_partitions_count_file_by_file_and_carry_no_file_axis() {
        let rule = Partitioning::stacked().chunked(2);
        let schema = Schema::array(DType::Int8, vec![2, 3, 4], rule).unwrap();
        let expected =
            [([0, 0, 0], [2, 4]), ([0, 2, 0], [1, 4]), ([1, 0, 0], [2, 4]), ([1, 2, 0], [1, 4])];
        assert_eq!(places(&schema), expected.map(|(origin, shape)| (origin.into(), shape.into())));
        assert_eq!(schema.chunks().unwrap(), [vec![1, 1], vec![2, 1], vec![4]]);
        assert_eq!(schema.partition_at(13), Some((2, 12..20)));
    }

    #[test]
    fn an_empty_part_is_an_empty_partition() {
        let rule = Partitioning::parts([3, 0, 1]).chunked(2);
        let schema = Schema::array(DType::Int8, vec![4], rule).unwrap();
        assert_eq!(schema.chunks().unwrap(), [[2, 1, 0, 1]]);
        assert_eq!(schema.partition_at(3), Some((3, 3..4)));
    }

    #[test]
    fn partitions_that_do_not_fit_are_refused() {
        assert!(Schema::array(DType::Int8, vec![4], Partitioning::parts([3])).is_err());
        assert!(Schema::array(DType::Int8, vec![], Partitioning::stacked()).is_err());
        let endless = Partitioning::parts([1 << 40]).chunked(1);
        assert!(Schema::array(DType::Int8, vec![1 << 40], endless).is_err());
    }
}
