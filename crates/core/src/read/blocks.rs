use std::collections::VecDeque;
use std::iter::FusedIterator;

use super::Plan;
use super::array_stream::ArrayStream;
use super::pieces::window_bytes;
use super::uncounted::Uncounted;
use crate::plugin::{DataSource, parallel};
use crate::{Block, Data, Result, Selection, Source, Table};

/// The most partitions in a window, however small they are.
const MAX_WINDOW_PARTITIONS: usize = 1024;

/// A stream of [`Block`]s in bounded memory, from [`Source::partitions`] or [`Source::stream`].
///
/// It reads only while it is asked for a block, and ends after its first error.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let mut rows = 0;
/// for block in catalog.open("weather")?.partitions() {
///     let block = block?;
///     assert_eq!(block.origin, [rows]);
///     rows += block.data.num_rows();
/// }
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a stream reads nothing until it is iterated"]
pub struct Blocks {
    source: Source,
    next: Next,
    ready: VecDeque<Block>,
}

#[derive(Debug)]
enum Next {
    Partition {
        index: usize,
        row: usize,
    },
    /// The partitions of an array that is stored in chunks, which they need not follow.
    ChunkedPartition {
        index: usize,
        whole: Box<ArrayStream>,
    },
    Window(Box<Plan>),
    End,
}

impl Source {
    /// Streams the partitions in order. Small ones are read together, 16 MiB at a time.
    pub fn partitions(&self) -> Blocks {
        Blocks::partitions(self.clone())
    }

    /// Streams a selection in blocks of about 16 MiB, or 64 MiB of remote data, however large its
    /// partitions are. Where a condition goes from few matches to many, one block can be four times as large.
    ///
    /// An array's blocks have all its axes and follow each other in C order. They hold whole rows,
    /// unless one row is larger than a block. Where chunks are taller than a block, the stream holds up
    /// to 320 MiB of rows that it has read ahead.
    ///
    /// # Errors
    ///
    /// Those of [`schema_of`](Self::schema_of). The iterator gives those of [`read`](Self::read).
    pub fn stream(&self, selection: &Selection) -> Result<Blocks> {
        let plan = self.with_plugin(|plugin| Plan::new(plugin.schema(), selection))?;
        Ok(Blocks::of_plan(self.clone(), plan))
    }

    /// As [`Source::stream`], but a block always holds whole rows, however large one is.
    ///
    /// # Errors
    ///
    /// Those of [`stream`](Self::stream).
    pub fn stream_rows(&self, selection: &Selection) -> Result<Blocks> {
        let plan = self.with_plugin(|plugin| Plan::new(plugin.schema(), selection))?;
        Ok(Blocks::of_plan(self.clone(), plan.in_whole_rows()))
    }
}

impl Blocks {
    fn partitions(source: Source) -> Self {
        let next = match Plan::new(source.schema(), &Selection::all()) {
            Ok(Plan::Array(whole)) if source.schema().prefers_slices() => {
                Next::ChunkedPartition { index: 0, whole }
            }
            _ => Next::Partition { index: 0, row: 0 },
        };
        Self { source, next, ready: VecDeque::new() }
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    fn of_plan(source: Source, plan: Plan) -> Self {
        Self { source, next: Next::Window(Box::new(plan)), ready: VecDeque::new() }
    }
}

impl Iterator for Blocks {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() {
            let window = match &mut self.next {
                Next::Partition { index, row } => {
                    self.source.read_with(|p| next_partitions(p, index, row))
                }
                Next::ChunkedPartition { index, whole } => self.source.read_with(|plugin| {
                    let Some(place) = plugin.schema().partition(*index) else {
                        return Ok(Vec::new());
                    };
                    *index += 1;
                    let array = whole.next_partition(plugin, &place.shape)?;
                    Ok(vec![Block { origin: place.origin, data: array.into() }])
                }),
                Next::Window(plan) => self.source.read_with(|plugin| plan.next_blocks(plugin)),
                Next::End => return None,
            };
            match window {
                Ok(blocks) if blocks.is_empty() => self.next = Next::End,
                Ok(blocks) => self.ready = blocks.into(),
                Err(error) => {
                    self.next = Next::End;
                    return Some(Err(error));
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl FusedIterator for Blocks {}

/// Reads the partition at `index`, and as many after it as fit in a window.
fn next_partitions(
    plugin: &dyn DataSource,
    index: &mut usize,
    row: &mut usize,
) -> Result<Vec<Block>> {
    let schema = plugin.schema();
    let count = match schema.span(*index) {
        Some(first) => {
            let limit = plugin.piece_end(first.start, window_bytes());
            let later = (*index + 1..).map_while(|index| schema.span(index));
            1 + later.take(MAX_WINDOW_PARTITIONS - 1).take_while(|span| span.end <= limit).count()
        }
        None => parallel::threads(),
    };
    let window = *index..schema.num_partitions().min(*index + count);
    let partitions = match (schema.span(*index), schema.columns()) {
        (None, Some(columns)) => {
            let all = Vec::from_iter(0..columns.fields().len());
            let join = |tables: Vec<Table>| {
                let batches = tables.into_iter().flat_map(Table::into_batches).collect();
                Table::new(columns.clone(), batches).map(Data::from)
            };
            let pieces = Uncounted::new(window).read_by_partition(plugin, &all)?;
            pieces.into_iter().map(join).collect::<Result<_>>()?
        }
        _ => parallel::map(window, |index| {
            Plan::new(schema, &Selection::all().partition(index))?.read(plugin)
        })?,
    };
    let block = |data: Data| {
        let origin = schema.partition(*index).map_or_else(|| vec![*row], |place| place.origin);
        *index += 1;
        *row = row.saturating_add(data.num_rows());
        Block { origin, data }
    };
    Ok(partitions.into_iter().map(block).collect())
}
