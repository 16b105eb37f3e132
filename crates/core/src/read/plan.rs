//! Chooses how a selection is read.

use super::array::ArrayPlan;
use super::array_stream::ArrayStream;
use super::filtered::FilteredPlan;
use super::record_fields::RecordFields;
use super::table::TablePlan;
use super::{Block, Selection, row_cache};
use crate::plugin::{ChunkCache, DataSource, Predicate};
use crate::schema::Form;
use crate::{Data, Error, Result, Schema};

/// A [`Selection`] checked against a schema, and turned into positions.
#[derive(Debug)]
pub(crate) enum Plan {
    Array(Box<ArrayStream>),
    Table(TablePlan),
    Filtered(Box<FilteredPlan>),
    /// A plan for the columns that hold the selected fields.
    Fields(Box<Plan>, RecordFields),
}

impl Plan {
    pub(crate) fn new(schema: &Schema, selection: &Selection) -> Result<Self> {
        if let Some(index) = selection.partition {
            schema.require_partition(index)?;
        }
        if let (Some(all), Some(names)) = (schema.columns(), selection.column_names())
            && let Some(fields) = RecordFields::new(all, names)?
        {
            let whole = Self::new(schema, &selection.clone().columns(&fields.columns))?;
            return Ok(Self::Fields(Box::new(whole), fields));
        }
        Ok(match (&schema.form, &selection.condition) {
            (Form::Array { dtype, shape }, None) => {
                let plan = ArrayPlan::new(schema, dtype, shape, selection)?;
                Self::Array(Box::new(ArrayStream::new(plan)))
            }
            (Form::Array { .. }, Some(_)) => {
                return Err(Error::invalid_argument("`where` needs a table, and this is an array"));
            }
            (Form::Table { columns }, None) => {
                Self::Table(TablePlan::new(schema, columns, selection)?)
            }
            (Form::Table { columns }, Some(condition)) => {
                let scan = TablePlan::new(schema, columns, selection)?;
                let predicate = Predicate::new(condition, columns)?;
                Self::Filtered(Box::new(FilteredPlan::new(
                    scan,
                    columns,
                    predicate,
                    selection.limit,
                )?))
            }
        })
    }

    pub(crate) fn in_whole_rows(mut self) -> Self {
        if let Self::Array(stream) = &mut self {
            stream.in_whole_rows = true;
        }
        self
    }

    pub(crate) fn schema(&self) -> Result<Schema> {
        match self {
            Self::Array(stream) => stream.plan.schema(),
            Self::Table(plan) => plan.schema(),
            Self::Filtered(plan) => plan.schema(),
            Self::Fields(plan, fields) => plan.schema()?.with_columns(fields.output.clone(), None),
        }
    }

    pub(crate) fn read(self, plugin: &dyn DataSource) -> Result<Data> {
        match self {
            Self::Array(stream) => stream.plan.read(plugin).map(Data::Array),
            Self::Table(plan) => plan.read(plugin).map(Data::Table),
            Self::Filtered(plan) => plan.read(plugin).map(Data::Table),
            Self::Fields(plan, fields) => {
                fields.pick(&plan.read(plugin)?.into_table()?).map(Data::Table)
            }
        }
    }

    /// As [`read`](Self::read), for a read that may be one step of a loop over a table's rows.
    pub(crate) fn read_cached(self, plugin: &dyn DataSource, cache: &ChunkCache) -> Result<Data> {
        if let Self::Table(plan) = &self
            && let Some(table) = row_cache::read(plugin, cache, plan)?
        {
            return Ok(table.into());
        }
        self.read(plugin)
    }

    /// Reads the next window of a stream. Nothing means the end.
    pub(super) fn next_blocks(&mut self, plugin: &dyn DataSource) -> Result<Vec<Block>> {
        match self {
            Self::Array(stream) => stream.next_block(plugin).map(Vec::from_iter),
            Self::Table(plan) => plan.next_blocks(plugin),
            Self::Filtered(plan) => plan.next_blocks(plugin),
            Self::Fields(plan, fields) => {
                let pick = |Block { origin, data }| {
                    Ok(Block { origin, data: fields.pick(&data.into_table()?)?.into() })
                };
                plan.next_blocks(plugin)?.into_iter().map(pick).collect()
            }
        }
    }
}
