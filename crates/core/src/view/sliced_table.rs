//! A slice of a table's rows as a source.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_schema::SchemaRef;
use sourcebook_storage::{Location, Object};

use crate::partition::default_partition_rows;
use crate::planner::Positions;
use crate::plugin::{
    DataSource, Partitioning, Piece, SampleBlock, Samples, Scan, read_partition_by_range,
};
use crate::slice::Window;
use crate::{Block, Data, Result, Sample, Schema, Selection, Slice, Source, Table};

pub(super) struct SlicedTable {
    whole: Source,
    columns: SchemaRef,
    slice: Slice,
    /// The rows of the whole, or none if only reading tells its length.
    rows: Positions,
    /// About the memory of an average row.
    row_bytes: usize,
    /// It is known if the rows are samples.
    image_column: Option<String>,
    classes: OnceLock<Vec<String>>,
    schema: Schema,
}

impl SlicedTable {
    pub(super) fn new(whole: &Source, columns: &SchemaRef, slice: Slice) -> Result<Self> {
        let mut schema = whole.schema_of(&Selection::all().slice(&slice))?;
        let mut rows = Positions::consecutive(0..0);
        let mut row_bytes = 1;
        if let Some(count) = whole.schema().num_rows() {
            let all = Vec::from_iter(0..columns.fields().len());
            let bytes = whole.with_plugin(|plugin| Ok(plugin.estimate_bytes(0..count, &all)))?;
            row_bytes = (bytes / count.max(1) as u64).max(1) as usize;
            let window = Window::of_rows(&slice, count)?;
            rows = window.request.axes[0].clone();
            let partitioning =
                Partitioning::parts([rows.len()]).chunked(default_partition_rows(row_bytes, 1));
            schema = Schema::table(columns.clone(), partitioning)?;
            schema.sliced_from = Some(Arc::new((whole.schema().clone(), window)));
        }
        let has_samples = whole.has_samples() && schema.num_rows().is_some();
        Ok(Self {
            image_column: has_samples.then(|| whole.image_column()).transpose()?,
            classes: OnceLock::new(),
            schema: schema.with_metadata_of(whole.schema()),
            whole: whole.clone(),
            columns: columns.clone(),
            slice,
            rows,
            row_bytes,
        })
    }

    fn select(&self, columns: &[usize]) -> Selection {
        if columns.iter().copied().eq(0..self.columns.fields().len()) {
            return Selection::all();
        }
        Selection::all().columns(columns.iter().map(|at| self.columns.field(*at).name()))
    }
}

impl DataSource for SlicedTable {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        match self.schema.num_rows() {
            Some(_) => read_partition_by_range(self, index),
            None => self.whole.read_selection(&Selection::all().slice(&self.slice)),
        }
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        let rows = self.rows.pick(&Positions::consecutive(rows));
        let selection = match rows.as_range() {
            Some(range) => self.select(columns).rows(range),
            None => self.select(columns).take(rows.iter()),
        };
        self.whole.read_selection(&selection)?.into_table()
    }

    fn take_rows(&self, rows: &[usize], columns: &[usize]) -> Result<Table> {
        let selection = self.select(columns).take(rows.iter().map(|row| self.rows.get(*row)));
        self.whole.read_selection(&selection)?.into_table()
    }

    fn scan_partition(&self, _: usize, columns: &[usize]) -> Result<Option<Scan>> {
        let blocks = self.whole.stream(&self.select(columns).slice(&self.slice))?;
        let piece = |block: Block| -> Piece { Box::new(|| block.data.into_table()) };
        Ok(Some(Box::new(blocks.map(move |block| block.map(piece)))))
    }

    /// Pieces end where those of the whole do, so that no chunk is decoded twice.
    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let last = start.saturating_add(bytes.saturating_sub(1) / self.row_bytes);
        if last >= self.rows.len() {
            return self.rows.len();
        }
        let row = self.rows.get(last);
        let end = self.whole.with_plugin(|plugin| Ok(plugin.piece_end(row, 1))).unwrap_or(0);
        self.rows.run_end(last, &(row..end.max(row + 1)))
    }

    fn estimate_bytes(&self, rows: Range<usize>, columns: &[usize]) -> u64 {
        let count = self.whole.schema().num_rows().unwrap_or(0);
        let bytes = self.whole.with_plugin(|plugin| Ok(plugin.estimate_bytes(0..count, columns)));
        (bytes.unwrap_or(0) / count.max(1) as u64).saturating_mul(rows.len() as u64)
    }

    fn samples(&self) -> Option<&dyn Samples> {
        self.image_column.is_some().then_some(self)
    }

    fn files(&self) -> Vec<Object> {
        self.whole.files().unwrap_or_default()
    }

    fn skipped_files(&self) -> Vec<Location> {
        self.whole.skipped_files().unwrap_or_default()
    }
}

impl Samples for SlicedTable {
    fn classes(&self) -> &[String] {
        self.classes.get_or_init(|| self.read_classes().unwrap_or_default())
    }

    fn labels(&self) -> Vec<i64> {
        self.read_labels().unwrap_or_default()
    }

    fn read_classes(&self) -> Result<Vec<String>> {
        self.whole.classes()
    }

    fn read_labels(&self) -> Result<Vec<i64>> {
        let all = self.whole.labels()?;
        Ok(self.rows.iter().map_while(|row| all.get(row).copied()).collect())
    }

    fn blocks(&self) -> Vec<SampleBlock> {
        let stored = self.whole.sample_blocks().unwrap_or_default();
        let mut blocks = Vec::new();
        let mut start = 0;
        while start < self.rows.len() {
            let row = self.rows.get(start);
            let found = stored.get(stored.partition_point(|block| block.rows.end <= row));
            let Some(block) = found else { return Vec::new() };
            let end = self.rows.run_end(start, &block.rows);
            blocks.push(SampleBlock::new(start..end, block.bytes));
            start = end;
        }
        blocks
    }

    fn image_column(&self) -> &str {
        self.image_column.as_deref().unwrap_or_default()
    }

    fn sample(&self, index: usize) -> Result<Sample> {
        self.whole.sample(self.rows.get(index))
    }

    fn read_samples(&self, indices: &[usize]) -> Result<Vec<Sample>> {
        self.whole.samples(&Vec::from_iter(indices.iter().map(|index| self.rows.get(*index))))
    }

    fn place(&self, index: usize) -> String {
        let row = self.rows.get(index);
        self.whole.sample_place(row).unwrap_or_else(|_| format!("sample {row}"))
    }

    fn skips_broken(&self) -> bool {
        self.whole.skips_broken_samples().unwrap_or(false)
    }
}
