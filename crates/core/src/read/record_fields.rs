//! Selects fields of records, such as `position.x`, as if they were columns.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::column_positions;
use crate::data::{field_values, find_field};
use crate::{Result, Table};

/// Makes the selected columns and fields of the whole columns that hold them.
#[derive(Debug)]
pub(crate) struct RecordFields {
    /// The columns to read.
    pub(super) columns: Vec<String>,
    /// For each name, a position in `columns` and those that lead down from there.
    paths: Vec<Vec<usize>>,
    pub(super) output: SchemaRef,
}

impl RecordFields {
    /// It is `None` unless some of the names are fields.
    pub(super) fn new(all: &SchemaRef, names: &[String]) -> Result<Option<Self>> {
        if !names.iter().any(|name| name.contains(['.', '/'])) {
            return Ok(None);
        }
        let mut known = Vec::from_iter(all.fields().iter().map(|field| field.name().as_str()));
        let whole: HashMap<&str, usize> = known.iter().copied().zip(0..).collect();
        let find = |name: &str| match whole.get(name) {
            Some(at) => Some((vec![*at], all.field(*at))),
            None => find_field(all.fields(), name),
        };
        let is_field = |name: &&str| find(name).is_some_and(|(path, _)| path.len() > 1);
        known.extend(names.iter().map(String::as_str).filter(is_field));
        if known.len() == all.fields().len() {
            return Ok(None);
        }
        column_positions(names, &known)?;

        let mut columns = Vec::new();
        let mut places = HashMap::new();
        let mut paths = Vec::new();
        let mut fields = Vec::new();
        for name in names {
            let Some((mut path, field)) = find(name) else { continue };
            let column = path[0];
            path[0] = *places.entry(column).or_insert(columns.len());
            if path[0] == columns.len() {
                columns.push(all.field(column).name().clone());
            }
            let is_nullable = field.is_nullable() || path.len() > 1;
            fields.push(field.clone().with_name(name).with_nullable(is_nullable));
            paths.push(path);
        }
        let output = arrow_schema::Schema::new_with_metadata(fields, all.metadata().clone());
        Ok(Some(Self { columns, paths, output: output.into() }))
    }

    /// `table` has the [`columns`](Self::columns).
    pub(super) fn pick(&self, table: &Table) -> Result<Table> {
        let pick = |batch: &RecordBatch| {
            let values = |path: &Vec<usize>| field_values(batch.column(path[0]), &path[1..]);
            let columns = self.paths.iter().map(values).collect::<Result<_>>()?;
            Ok(RecordBatch::try_new(self.output.clone(), columns)?)
        };
        Table::new(self.output.clone(), table.batches().iter().map(pick).collect::<Result<_>>()?)
    }
}
