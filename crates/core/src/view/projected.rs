//! A table with the `columns` argument.

use std::ops::Range;

use arrow_schema::SchemaRef;
use sourcebook_storage::{Location, Object};

use crate::plugin::{
    DataSource, ListedFiles, Predicate, RowBlock, Samples, Scan, checked_partition,
    column_positions,
};
use crate::{Data, Error, Mapping, Result, Schema, Table};

pub(super) struct ProjectedTable {
    whole: Box<dyn DataSource>,
    /// The column of the whole behind each of its own.
    columns: Vec<usize>,
    schema: Schema,
}

/// The positions of the named columns of a table, and the columns that they make.
pub(super) fn project(table: &Schema, names: &[String]) -> Result<(Vec<usize>, SchemaRef)> {
    let all = table.columns().ok_or_else(|| Error::internal("an array has no columns"))?;
    let all_names = Vec::from_iter(all.fields().iter().map(|field| field.name().as_str()));
    let positions = column_positions(names, &all_names)?;
    let columns = all.project(&positions)?.into();
    Ok((positions, columns))
}

/// Where a table names its columns in the arguments for a file, that file must give these instead.
pub(super) fn name_columns(by_file: &mut [Mapping], columns: &SchemaRef) {
    for named in by_file.iter_mut().filter_map(|args| args.get_mut("columns")) {
        *named = columns.fields().iter().map(|field| field.name().as_str()).collect();
    }
}

impl ProjectedTable {
    pub(super) fn new(whole: Box<dyn DataSource>, names: &[String]) -> Result<Self> {
        let (columns, fields) = project(whole.schema(), names)?;
        Ok(Self { schema: whole.schema().with_columns(fields, None)?, whole, columns })
    }

    fn in_whole(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|at| self.columns[*at]).collect()
    }
}

impl DataSource for ProjectedTable {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        let table = checked_partition(&*self.whole, index)?.into_table()?;
        Ok(table.select(0..usize::MAX, &self.columns)?.into())
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        self.whole.read_rows(rows, &self.in_whole(columns))
    }

    fn take_rows(&self, rows: &[usize], columns: &[usize]) -> Result<Table> {
        self.whole.take_rows(rows, &self.in_whole(columns))
    }

    fn row_block(&self, row: usize) -> Option<RowBlock> {
        self.whole.row_block(row)
    }

    fn candidate_rows(
        &self,
        rows: Range<usize>,
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        self.whole.candidate_rows(rows, &predicate.renumbered(&self.columns))
    }

    fn read_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Table> {
        let predicate = predicate.renumbered(&self.columns);
        self.whole.read_matching(rows, &self.in_whole(columns), &predicate)
    }

    fn scan_partition(&self, index: usize, columns: &[usize]) -> Result<Option<Scan>> {
        self.whole.scan_partition(index, &self.in_whole(columns))
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.whole.piece_end(start, bytes)
    }

    fn piece_end_for(&self, start: usize, bytes: usize, columns: &[usize]) -> usize {
        self.whole.piece_end_for(start, bytes, &self.in_whole(columns))
    }

    fn estimate_bytes(&self, rows: Range<usize>, columns: &[usize]) -> u64 {
        self.whole.estimate_bytes(rows, &self.in_whole(columns))
    }

    fn samples(&self) -> Option<&dyn Samples> {
        self.whole.samples()
    }

    fn files(&self) -> Vec<Object> {
        self.whole.files()
    }

    fn skipped_files(&self) -> Vec<Location> {
        self.whole.skipped_files()
    }

    fn listed_files(&self) -> Option<&dyn ListedFiles> {
        self.whole.listed_files()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        let mut by_file = self.whole.args_by_file()?;
        name_columns(&mut by_file, self.schema.columns()?);
        Some(by_file)
    }

    fn args_for_whole(&self) -> Mapping {
        self.whole.args_for_whole()
    }

    fn close(&self) {
        self.whole.close();
    }
}
