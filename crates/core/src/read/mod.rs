//! Whole reads, selections and streams, written once above [`DataSource`].

mod array;
mod array_stream;
mod batches;
mod blocks;
mod filtered;
mod flat;
mod row_cache;
mod selection;
#[cfg(feature = "tokio")]
mod stream;
mod table;
mod take;
mod uncounted;

use std::ops::Range;

use self::array::ArrayPlan;
pub(crate) use self::array::read_request;
pub use self::array::require_slice_memory;
use self::array_stream::ArrayStream;
pub use self::batches::RecordBatches;
pub use self::blocks::{Block, Blocks};
use self::filtered::FilteredPlan;
pub use self::filtered::read_and_filter;
pub(crate) use self::filtered::{keep_matching, needed_columns};
pub use self::selection::{Selection, column_positions};
#[cfg(feature = "tokio")]
pub use self::stream::BlockStream;
#[cfg(all(feature = "tokio", feature = "rows"))]
pub(crate) use self::stream::ReadAhead;
use self::table::TablePlan;
pub(crate) use self::take::take_by_ranges;
use crate::data::memory::HUGE_PAGE;
use crate::plugin::{ChunkCache, DataSource, Predicate};
use crate::schema::Form;
use crate::{Data, Error, Result, Schema};

/// The work that one thread takes at a time.
const PIECE_BYTES: usize = HUGE_PAGE;
/// What a stream reads ahead.
const WINDOW_BYTES: usize = 16 << 20;

/// On remote data, a window has room for dozens of requests.
fn window_bytes() -> usize {
    if crate::plugin::parallel::is_waiting() { 4 * WINDOW_BYTES } else { WINDOW_BYTES }
}

/// A [`Selection`] checked against a schema, and turned into positions.
#[derive(Debug)]
pub(crate) enum Plan {
    Array(ArrayStream),
    Table(TablePlan),
    Filtered(Box<FilteredPlan>),
}

impl Plan {
    pub(crate) fn new(schema: &Schema, selection: &Selection) -> Result<Self> {
        if let Some(index) = selection.partition {
            schema.require_partition(index)?;
        }
        Ok(match (&schema.form, &selection.condition) {
            (Form::Array { dtype, shape }, None) => {
                Self::Array(ArrayStream::new(ArrayPlan::new(schema, dtype, shape, selection)?))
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
        }
    }

    pub(crate) fn read(self, plugin: &dyn DataSource) -> Result<Data> {
        match self {
            Self::Array(stream) => stream.plan.read(plugin).map(Data::Array),
            Self::Table(plan) => plan.read(plugin).map(Data::Table),
            Self::Filtered(plan) => plan.read(plugin).map(Data::Table),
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
    fn next_blocks(&mut self, plugin: &dyn DataSource) -> Result<Vec<Block>> {
        match self {
            Self::Array(stream) => stream.next_block(plugin).map(Vec::from_iter),
            Self::Table(plan) => plan.next_blocks(plugin),
            Self::Filtered(plan) => plan.next_blocks(plugin),
        }
    }
}

/// Cuts a range of positions where the plugin says, into pieces of about `bytes`.
fn pieces(
    plugin: &dyn DataSource,
    mut rest: Range<usize>,
    bytes: usize,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = rest.next()?;
        rest.start = plugin.piece_end(start, bytes).clamp(start + 1, rest.end);
        Some(start..rest.start)
    })
}
