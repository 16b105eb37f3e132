//! A table with columns from the paths of its files: `{field}`s, and `include_path_column`.

mod find;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use serde_json::json;
use sourcebook_storage::{Location, Object};

pub use self::find::PathColumns;
use crate::plugin::path_fields::{PathField, append_fields, repeat};
use crate::plugin::{
    DataSource, ListedFiles, Piece, Predicate, RowBlock, Samples, Scan, checked_partition,
    read_and_filter,
};
use crate::{Data, Error, Mapping, Result, Schema, Table};

/// The stored columns, and then those of the path.
struct PathColumnTable {
    stored: Box<dyn DataSource>,
    schema: Schema,
    fields: SchemaRef,
    num_stored: usize,
    files: Vec<File>,
}

struct File {
    partitions: Range<usize>,
    /// It is empty if only reading tells the table's length.
    rows: Range<usize>,
    columns: Arc<[PathField]>,
}

/// Makes the columns that a read wants of those that are stored.
struct Assembly {
    wanted: Vec<usize>,
    output: SchemaRef,
    num_stored: usize,
    /// The stored columns to read. There is at least one, from which the rows are counted.
    to_read: Vec<usize>,
}

impl Assembly {
    fn complete(&self, stored: &Table, path_columns: &[PathField]) -> Result<Vec<RecordBatch>> {
        let complete = |batch: &RecordBatch| {
            let mut read = batch.columns().iter().cloned();
            let arrays =
                self.wanted.iter().filter_map(|at| match at.checked_sub(self.num_stored) {
                    Some(field) => Some(repeat(&path_columns[field], batch.num_rows())),
                    None => read.next(),
                });
            let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(self.output.clone(), arrays.collect(), &rows)?)
        };
        stored.batches().iter().map(complete).collect()
    }
}

impl PathColumns {
    /// The table with these columns after its own.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the source is an array or has a column of
    /// the same name, and [`Unsupported`](crate::ErrorKind::Unsupported) if it mixes the rows of its files.
    pub fn add_to(self, stored: Box<dyn DataSource>) -> Result<Box<dyn DataSource>> {
        let example = self.example();
        if example.is_empty() {
            return Ok(stored);
        }
        let Some(stored_columns) = stored.schema().columns() else {
            return Err(Error::invalid_argument(
                "`{field}`s in the path and `include_path_column` need a table, and this is an \
                 array; match the files with `*`",
            ));
        };
        let by_file = self.by_file(&*stored).ok_or_else(|| {
            Error::unsupported(
                "the rows are not in the order of the files, so the path gives no columns",
            )
        })?;
        let mut files = Vec::<File>::new();
        for file in by_file {
            let (first, start) = files.last().map_or((0, 0), |it| (it.partitions.end, it.rows.end));
            let partitions = first..first + file.partitions;
            let last_span = partitions.clone().next_back().and_then(|at| stored.schema().span(at));
            let rows = start..last_span.map_or(start, |span| span.end);
            files.push(File { partitions, rows, columns: file.columns.into() });
        }
        let mut fields = stored_columns.fields().to_vec();
        append_fields(&mut fields, &example)?;
        let metadata = stored_columns.metadata().clone();
        let fields = Arc::new(arrow_schema::Schema::new_with_metadata(fields, metadata));
        let schema = stored.schema().with_columns(fields.clone(), None)?;
        let num_stored = stored_columns.fields().len();
        Ok(Box::new(PathColumnTable { stored, schema, fields, num_stored, files }))
    }
}

impl PathColumnTable {
    fn stored_of(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().copied().filter(|column| *column < self.num_stored).collect()
    }

    fn assembly(&self, wanted: &[usize]) -> Result<Assembly> {
        let mut to_read = self.stored_of(wanted);
        if to_read.is_empty() && self.num_stored > 0 {
            to_read.push(0);
        }
        let output = self.fields.project(wanted)?.into();
        Ok(Assembly { wanted: wanted.to_vec(), output, num_stored: self.num_stored, to_read })
    }

    fn file_of(&self, partition: usize) -> &File {
        &self.files[self.files.partition_point(|file| file.partitions.end <= partition)]
    }

    /// Each file that holds some of these rows, and which of them.
    fn shares(&self, rows: Range<usize>) -> impl Iterator<Item = (&File, Range<usize>)> {
        let Range { start, end } = rows;
        let first = self.files.partition_point(|file| file.rows.end <= start);
        let touched = self.files[first..].iter().take_while(move |file| file.rows.start < end);
        touched
            .map(move |file| (file, file.rows.start.max(start)..file.rows.end.min(end)))
            .filter(|(_, share)| !share.is_empty())
    }

    /// A table of what `read` gives of the stored columns, file by file.
    fn collect<'a>(
        &self,
        shares: impl IntoIterator<Item = (&'a File, Range<usize>)>,
        columns: &[usize],
        read: impl Fn(Range<usize>, &[usize]) -> Result<Table>,
    ) -> Result<Table> {
        let assembly = self.assembly(columns)?;
        let mut batches = Vec::new();
        for (file, rows) in shares {
            batches.extend(assembly.complete(&read(rows, &assembly.to_read)?, &file.columns)?);
        }
        Table::new(assembly.output, batches)
    }

    /// As [`shares`](Self::shares), of the files that meet a condition on the path's columns.
    fn matching_shares(
        &self,
        rows: Range<usize>,
        on_path: &Predicate,
    ) -> Result<Vec<(&File, Range<usize>)>> {
        let mut matching = Vec::new();
        for (file, share) in self.shares(rows) {
            let value = |column: &usize| repeat(&file.columns[column - self.num_stored], 1);
            let values = Vec::from_iter(on_path.columns().iter().map(value));
            if on_path.evaluate(&values, 1)?.value(0) {
                matching.push((file, share));
            }
        }
        Ok(matching)
    }
}

impl DataSource for PathColumnTable {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        let assembly = self.assembly(&Vec::from_iter(0..self.fields.fields().len()))?;
        let stored = checked_partition(&*self.stored, index)?.into_table()?;
        let batches = assembly.complete(&stored, &self.file_of(index).columns)?;
        Ok(Table::new(assembly.output, batches)?.into())
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        self.collect(self.shares(rows), columns, |rows, stored| self.stored.read_rows(rows, stored))
    }

    fn take_rows(&self, rows: &[usize], columns: &[usize]) -> Result<Table> {
        let span = rows.first().map_or(0, |row| *row)..rows.last().map_or(0, |row| row + 1);
        let place = |row: usize| rows.partition_point(|listed| *listed < row);
        let places =
            self.shares(span).map(|(file, share)| (file, place(share.start)..place(share.end)));
        let places = places.filter(|(_, places)| !places.is_empty());
        self.collect(places, columns, |places, stored| self.stored.take_rows(&rows[places], stored))
    }

    fn row_block(&self, row: usize) -> Option<RowBlock> {
        self.stored.row_block(row)
    }

    fn candidate_rows(
        &self,
        rows: Range<usize>,
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        let split = predicate.split_at(self.num_stored);
        // Neighbouring files are asked together, which lets the driver search them on all cores.
        let mut runs = Vec::<Range<usize>>::new();
        for (_, share) in self.matching_shares(rows, &split.after)? {
            match runs.last_mut() {
                Some(run) if run.end == share.start => run.end = share.end,
                _ => runs.push(share),
            }
        }
        let mut candidates = Vec::new();
        for run in runs {
            candidates.extend(self.stored.candidate_rows(run, &split.before)?);
        }
        Ok(candidates)
    }

    fn read_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Table> {
        let split = predicate.split_at(self.num_stored);
        if !split.is_whole {
            return read_and_filter(self, rows, columns, predicate);
        }
        let read = |rows, stored: &[usize]| match split.before.columns() {
            [] => self.stored.read_rows(rows, stored),
            _ => self.stored.read_matching(rows, stored, &split.before),
        };
        self.collect(self.matching_shares(rows, &split.after)?, columns, read)
    }

    fn scan_partition(&self, index: usize, columns: &[usize]) -> Result<Option<Scan>> {
        let assembly = Arc::new(self.assembly(columns)?);
        let Some(scan) = self.stored.scan_partition(index, &assembly.to_read)? else {
            return Ok(None);
        };
        let path_columns = self.file_of(index).columns.clone();
        let complete = move |read: Piece| -> Piece {
            let assembly = assembly.clone();
            let path_columns = path_columns.clone();
            Box::new(move || {
                Table::new(assembly.output.clone(), assembly.complete(&read()?, &path_columns)?)
            })
        };
        Ok(Some(Box::new(scan.map(move |piece| piece.map(&complete)))))
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.stored.piece_end(start, bytes)
    }

    fn piece_end_for(&self, start: usize, bytes: usize, columns: &[usize]) -> usize {
        match self.stored_of(columns) {
            stored if stored.is_empty() => self.stored.piece_end(start, bytes),
            stored => self.stored.piece_end_for(start, bytes, &stored),
        }
    }

    fn estimate_bytes(&self, rows: Range<usize>, columns: &[usize]) -> u64 {
        let of_path = columns.iter().filter_map(|column| column.checked_sub(self.num_stored));
        let row_bytes: usize = of_path.map(|at| self.files[0].columns[at].value.width()).sum();
        let stored = self.stored.estimate_bytes(rows.clone(), &self.stored_of(columns));
        stored.saturating_add((rows.len() as u64).saturating_mul(row_bytes as u64))
    }

    fn samples(&self) -> Option<&dyn Samples> {
        self.stored.samples()
    }

    fn files(&self) -> Vec<Object> {
        self.stored.files()
    }

    fn skipped_files(&self) -> Vec<Location> {
        self.stored.skipped_files()
    }

    fn listed_files(&self) -> Option<&dyn ListedFiles> {
        self.stored.listed_files()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        let mut by_file = self.stored.args_by_file().filter(|all| all.len() == self.files.len())?;
        super::projected::name_columns(&mut by_file, &self.fields);
        for (args, file) in by_file.iter_mut().zip(&self.files) {
            args.insert(PathColumns::WORKER_ARGUMENT.to_owned(), json!([&*file.columns]));
        }
        Some(by_file)
    }

    fn args_for_whole(&self) -> Mapping {
        let columns = Vec::from_iter(self.files.iter().map(|file| &*file.columns));
        let mut args = self.stored.args_for_whole();
        args.insert(PathColumns::WORKER_ARGUMENT.to_owned(), json!(columns));
        args
    }

    fn close(&self) {
        self.stored.close();
    }
}
