use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, Int64Array, LargeBinaryArray, RecordBatch, RecordBatchOptions, StringArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, SchemaRef};
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{DataSource, Partitioning, Samples, read_partition_by_range};
use sourcebook_core::{Data, Mapping, Result, Sample, Schema, Table};

use crate::index::{ClassTar, Index};

const KEY: usize = 0;
const CLASS: usize = 1;
const LABEL: usize = 2;
const IMAGE: usize = 3;
/// About what a row takes besides its image.
const ROW_BYTES: u64 = 64;

/// The images as a table with one partition for each tar.
pub(crate) struct TarImages {
    schema: Schema,
    columns: SchemaRef,
    index: Index,
}

impl TarImages {
    pub(crate) fn new(index: Index) -> Result<Self> {
        let columns = Arc::new(arrow_schema::Schema::new(vec![
            Field::new("key", DataType::Utf8, true),
            Field::new("class", DataType::Utf8, true),
            Field::new("label", DataType::Int64, true),
            Field::new("image", DataType::LargeBinary, true),
        ]));
        let partitioning = Partitioning::parts(index.tars.iter().map(|tar| tar.samples.len()));
        let metadata = Mapping::from_iter([
            ("classes".into(), index.classes.clone().into()),
            ("skipped_members".into(), index.skipped.into()),
        ]);
        let schema = Schema::table(columns.clone(), partitioning)?.with_metadata(metadata);
        Ok(Self { schema, columns, index })
    }

    fn label(&self, tar: &ClassTar) -> i64 {
        i64::from(self.index.first_label) + tar.class as i64
    }

    /// Reads the images straight into their column, with one request to each tar.
    fn images(&self, mut rows: Range<usize>) -> Result<LargeBinaryArray> {
        let sizes = self.index.places[rows.clone()].iter().map(|(_, size)| *size as usize);
        let mut bytes = vec![0; sizes.clone().sum()];
        let mut rest = bytes.as_mut_slice();
        while !rows.is_empty() {
            let tar = self.index.tar_of(rows.start);
            let own = rows.start..rows.end.min(tar.samples.end);
            rows.start = own.end;
            let range = |&(offset, size): &(u64, u64)| {
                let image;
                (image, rest) = std::mem::take(&mut rest).split_at_mut(size as usize);
                (offset, image)
            };
            tar.object
                .read_ranges(&mut Vec::from_iter(self.index.places[own].iter().map(range)))?;
        }
        Ok(LargeBinaryArray::try_new(OffsetBuffer::from_lengths(sizes), bytes.into(), None)?)
    }

    fn column(&self, column: usize, rows: Range<usize>) -> Result<ArrayRef> {
        let (names, classes) = (&self.index.names, &self.index.classes);
        Ok(match column {
            KEY => Arc::new(StringArray::from_iter_values(rows.map(|row| names.value(row)))),
            CLASS => Arc::new(StringArray::from_iter_values(
                rows.map(|row| &classes[self.index.tar_of(row).class]),
            )),
            LABEL => Arc::new(Int64Array::from_iter_values(
                rows.map(|row| self.label(self.index.tar_of(row))),
            )),
            _ => Arc::new(self.images(rows)?),
        })
    }
}

impl DataSource for TarImages {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        let arrays = columns
            .iter()
            .map(|&column| self.column(column, rows.clone()))
            .collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(
            self.columns.project(columns)?.into(),
            arrays,
            &options,
        )?
        .into())
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let mut total = 0;
        let fitting = self.index.places[start..].iter().take_while(|(_, size)| {
            total += size + ROW_BYTES;
            total <= bytes as u64
        });
        start + fitting.count()
    }

    fn estimate_bytes(&self, rows: Range<usize>, columns: &[usize]) -> u64 {
        let images = if columns.contains(&IMAGE) { &self.index.places[rows.clone()] } else { &[] };
        images.iter().map(|(_, size)| size).sum::<u64>() + rows.len() as u64 * ROW_BYTES
    }

    fn samples(&self) -> Option<&dyn Samples> {
        Some(self)
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        let args =
            |tar: &ClassTar| Mapping::from_iter([("_first_label".into(), self.label(tar).into())]);
        Some(self.index.tars.iter().map(args).collect())
    }

    fn files(&self) -> Vec<Object> {
        self.index.tars.iter().map(|tar| tar.object.clone()).collect()
    }
}

impl Samples for TarImages {
    fn classes(&self) -> &[String] {
        &self.index.classes
    }

    fn labels(&self) -> Vec<i64> {
        self.index
            .tars
            .iter()
            .flat_map(|tar| tar.samples.clone().map(|_| self.label(tar)))
            .collect()
    }

    fn sample(&self, index: usize) -> Result<Sample> {
        let (tar, (offset, size)) = (self.index.tar_of(index), self.index.places[index]);
        Ok(Sample::new(tar.object.read_range(offset..offset + size)?, self.label(tar)))
    }
}
