//! A table with a column of images, as a source of samples.
//!
//! One image cannot be read without decoding its page, which may hold a whole row group. So images are read
//! in blocks of a row group or less, and the blocks are kept in the cache of decoded chunks.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use sourcebook_core::plugin::storage::{Object, PerProcess, notice};
use sourcebook_core::plugin::{
    ChunkCache, DataSource, Predicate, RowBlock, SampleBlock, Samples, parallel,
    read_partition_by_range,
};
use sourcebook_core::{Data, Error, Mapping, Result, Sample, Schema, Table};

use super::image_columns::{FOOTER_KEY, ImageColumns, OnError, class_names, features_of};
use super::labels::{FoundClasses, NO_LABEL, label_of_number, text_at};
use super::options::Options;
use super::table::{ParquetSource, RowGroup};

/// One call decodes blocks of at most this many bytes at a time, however many threads it has.
const MAX_DECODING_BYTES: usize = 256 << 20;
const DECODING_LOCKS: usize = 61;

pub(super) struct ImageTable {
    table: ParquetSource,
    columns: ImageColumns,
    skips_broken: bool,
    /// Whether the samples have been used. Until then the source is a plain table, which has no notices.
    is_in_use: AtomicBool,
    found_classes: PerProcess<Option<Arc<FoundClasses>>>,
    cache: ChunkCache,
    /// A thread holds one while it decodes a block, so that others that want the block wait for it.
    decoding: Vec<PerProcess<()>>,
}

impl ImageTable {
    /// The table as a source of samples if it has a column of images, and otherwise as it is.
    pub(super) fn wrap(table: ParquetSource, options: &Options) -> Result<Box<dyn DataSource>> {
        let first = table.file_of_part(0);
        let found = ImageColumns::find(
            table.fields.fields(),
            first,
            options.image.as_deref(),
            options.label.as_deref(),
        );
        let Some(columns) = found.map_err(|error| error.in_file(&first.object))? else {
            return Ok(Box::new(table));
        };
        Ok(Box::new(Self {
            table,
            columns,
            skips_broken: options.on_error == Some(OnError::Skip),
            is_in_use: false.into(),
            found_classes: PerProcess::default(),
            cache: ChunkCache::default(),
            decoding: (0..DECODING_LOCKS).map(|_| PerProcess::default()).collect(),
        }))
    }

    /// Before the first use, checks that a label means the same in every file, and gives the notices.
    fn start_using(&self) -> Result<()> {
        if self.is_in_use.load(Relaxed) {
            return Ok(());
        }
        let first = self.table.file_of_part(0);
        if let Some(label) = self.columns.label.filter(|_| self.columns.classes.is_some()) {
            let name = self.table.fields.field(label).name();
            let mut others = self
                .table
                .parquet_files()
                .filter(|file| file.footer_value(FOOTER_KEY) != first.footer_value(FOOTER_KEY));
            let differs = |names| self.columns.classes.as_ref() != Some(&names);
            if let Some(file) =
                others.find(|file| class_names(&features_of(file), name).is_some_and(differs))
            {
                let cause = format!(
                    "its footer names other classes for '{name}' than that of {}",
                    first.object
                );
                return Err(Error::invalid_argument(cause).in_file(&file.object));
            }
        }
        if !self.is_in_use.swap(true, Relaxed) {
            self.columns
                .doubts
                .iter()
                .for_each(|doubt| notice(format!("{}: {doubt}", first.object)));
        }
        Ok(())
    }

    fn read_whole_column(&self, column: usize) -> Result<Vec<ArrayRef>> {
        let read = |group: &RowGroup| self.table.read_range(group.rows.clone(), &[column]);
        let batches = parallel::map(self.table.groups_from(0), read)?;
        Ok(batches.iter().flatten().map(|batch| batch.column(0).clone()).collect())
    }

    fn found_classes(&self) -> Result<Arc<FoundClasses>> {
        let mut known = self.found_classes.lock();
        if let Some(found) = &*known {
            return Ok(found.clone());
        }
        let arrays = self.columns.label.map(|column| self.read_whole_column(column)).transpose()?;
        Ok(known.insert(FoundClasses::in_column(&arrays.unwrap_or_default()).into()).clone())
    }

    /// The classes, if labels are looked up in them because the column holds text.
    fn words(&self) -> Result<Option<Arc<FoundClasses>>> {
        let is_text = |column: usize| !self.table.fields.field(column).data_type().is_integer();
        self.columns.label.is_some_and(is_text).then(|| self.found_classes()).transpose()
    }

    fn label(
        &self,
        array: &dyn Array,
        row: usize,
        words: Option<&FoundClasses>,
    ) -> Result<i64, String> {
        match words {
            Some(words) => Ok(words.label_of_text(array, row)),
            None => label_of_number(array, row, self.columns.classes.as_ref().map(Vec::len)),
        }
    }

    /// The row group that holds a row, and the block within it.
    fn block_of(&self, row: usize) -> (&RowGroup, SampleBlock) {
        let group = &self.table.groups_from(row)[0];
        let start = row - (row - group.rows.start) % group.batch_rows();
        let rows = start..group.rows.end.min(start + group.batch_rows());
        let bytes = group.bytes.div_ceil(group.rows.len()).saturating_mul(rows.len());
        (group, SampleBlock::new(rows, bytes))
    }

    /// A block's images, and then its labels if there are any.
    fn read_block(&self, group: &RowGroup, rows: &Range<usize>) -> Result<Arc<RecordBatch>> {
        let _decoding = self.decoding[rows.start % DECODING_LOCKS].lock();
        if let Some(batch) = self.cache.get(rows.start)? {
            return Ok(batch);
        }
        let columns = Vec::from_iter([self.columns.image].into_iter().chain(self.columns.label));
        // A block is no longer than a batch.
        let batch = Arc::new(self.table.read_range(rows.clone(), &columns)?.swap_remove(0));
        let file = &self.table.file_of_part(group.part).object;
        self.cache.insert(rows.start, batch.clone(), batch.get_array_memory_size(), file)?;
        Ok(batch)
    }

    fn broken(&self, row: usize, cause: String) -> Error {
        let file = &self.table.file_of_part(self.block_of(row).0.part).object;
        Error::invalid_data(cause).with_file(file).at(self.place(row))
    }
}

/// The bytes of an image, or why there are none.
fn image_at(array: &dyn Array, row: usize) -> Result<&[u8], String> {
    match array.data_type() {
        _ if array.is_null(row) => Err("its image is null".into()),
        DataType::Binary => Ok(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => Ok(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => Ok(array.as_binary_view().value(row)),
        _ => {
            let field = |name| array.as_struct_opt()?.column_by_name(name);
            let bytes = field("bytes").ok_or("its image has no bytes")?;
            image_at(bytes, row).map_err(|null| {
                match field("path").and_then(|paths| text_at(paths, row)) {
                    Some(path) => {
                        format!("its image is not in the file, which has only the path '{path}'")
                    }
                    None => null,
                }
            })
        }
    }
}

impl Samples for ImageTable {
    fn classes(&self) -> &[String] {
        self.columns.classes.as_deref().unwrap_or_default()
    }

    fn labels(&self) -> Vec<i64> {
        self.read_labels().unwrap_or_default()
    }

    fn read_classes(&self) -> Result<Vec<String>> {
        self.start_using()?;
        match &self.columns.classes {
            Some(names) => Ok(names.clone()),
            None => Ok(self.found_classes()?.names.clone()),
        }
    }

    fn read_labels(&self) -> Result<Vec<i64>> {
        self.start_using()?;
        let Some(column) = self.columns.label else {
            return Ok(vec![NO_LABEL; self.schema().num_rows().unwrap_or(0)]);
        };
        let words = self.words()?;
        let mut labels = Vec::new();
        for array in self.read_whole_column(column)? {
            for row in 0..array.len() {
                labels.push(match self.label(&array, row, words.as_deref()) {
                    Ok(label) => label,
                    Err(_) if self.skips_broken => NO_LABEL,
                    Err(cause) => return Err(self.broken(labels.len(), cause)),
                });
            }
        }
        Ok(labels)
    }

    fn blocks(&self) -> Vec<SampleBlock> {
        let starts = |group: &RowGroup| group.rows.clone().step_by(group.batch_rows());
        self.table.groups_from(0).iter().flat_map(starts).map(|row| self.block_of(row).1).collect()
    }

    fn image_column(&self) -> &str {
        self.table.fields.field(self.columns.image).name()
    }

    fn is_archive(&self) -> bool {
        false
    }

    fn sample(&self, index: usize) -> Result<Sample> {
        Ok(self.read_samples(&[index])?.swap_remove(0))
    }

    fn read_samples(&self, indices: &[usize]) -> Result<Vec<Sample>> {
        self.start_using()?;
        let words = self.words()?;
        let mut samples = vec![Sample::new(Vec::new(), NO_LABEL); indices.len()];
        let mut slots = Vec::from_iter(indices.iter().copied().zip(&mut samples));
        slots.sort_unstable_by_key(|(row, _)| *row);
        let fill = |slots: &mut [(usize, &mut Sample)]| {
            let (group, block) = self.block_of(slots[0].0);
            let batch = self.read_block(group, &block.rows)?;
            for (row, sample) in slots {
                let in_block = *row - block.rows.start;
                let broken = |cause| self.broken(*row, cause);
                sample.bytes = image_at(batch.column(0), in_block).map_err(broken)?.to_vec();
                if let Some(labels) = batch.columns().get(1) {
                    sample.label =
                        self.label(labels, in_block, words.as_deref()).map_err(broken)?;
                }
            }
            Ok(())
        };

        let mut together = Vec::new();
        let mut bytes = 0usize;
        for slots in slots.chunk_by_mut(|a, b| self.block_of(a.0).1.rows.contains(&b.0)) {
            bytes = bytes.saturating_add(self.block_of(slots[0].0).1.bytes);
            together.push(slots);
            if bytes >= MAX_DECODING_BYTES {
                parallel::map(together.drain(..), fill)?;
                bytes = 0;
            }
        }
        parallel::map(together, fill)?;
        Ok(samples)
    }

    fn place(&self, index: usize) -> String {
        let part = self.block_of(index).0.part;
        let groups = self.table.groups_from(0);
        let first = &groups[groups.partition_point(|group| group.part < part)];
        format!("{}, row {}", self.table.file_of_part(part).object, index - first.rows.start)
    }

    fn skips_broken(&self) -> bool {
        self.skips_broken
    }
}

impl DataSource for ImageTable {
    fn schema(&self) -> &Schema {
        self.table.schema()
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        self.table.read_rows(rows, columns)
    }

    fn candidate_rows(
        &self,
        rows: Range<usize>,
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        self.table.candidate_rows(rows, predicate)
    }

    fn read_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Table> {
        self.table.read_matching(rows, columns, predicate)
    }

    fn row_block(&self, row: usize) -> Option<RowBlock> {
        self.table.row_block(row)
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.table.piece_end(start, bytes)
    }

    fn piece_end_for(&self, start: usize, bytes: usize, columns: &[usize]) -> usize {
        self.table.piece_end_for(start, bytes, columns)
    }

    fn samples(&self) -> Option<&dyn Samples> {
        Some(self)
    }

    fn files(&self) -> Vec<Object> {
        self.table.files()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        self.table.args_by_file()
    }
}
