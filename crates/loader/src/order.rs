//! Which row a rank takes at each position of an epoch. It is computed, so an epoch can start anywhere.

use std::ops::Range;

use crate::Loader;
use crate::blocks::Blocks;
use crate::random::Random;
use crate::shuffle::Shuffle;
use crate::subset::Subset;

/// Rows that come in their stored order need no mixing, so their windows are this many times smaller.
const IN_ORDER_DIVISOR: usize = 4;

pub(crate) struct Order {
    subset: Subset,
    /// How many rows this rank has.
    len: usize,
    /// How many consecutive positions are read at a time, if the source is stored in blocks.
    window: Option<usize>,
    mixing: Mixing,
}

enum Mixing {
    /// The rank takes every `world_size`th row of one order of all rows.
    Rows { shuffle: Option<Shuffle>, rank: usize, world_size: usize },
    /// The blocks are shuffled and laid end to end. The rank takes one stretch of that sequence, so that
    /// it reads only its own blocks, and shuffles the rows within each window of it.
    Blocks { runs: Vec<Run>, stretch_start: usize, window: usize, keys: [u64; 2] },
}

/// The subset's rows that lie in one block.
struct Run {
    /// Where they start in the sequence of shuffled blocks.
    position: usize,
    /// Where they start in the sorted subset.
    index: usize,
}

impl Order {
    pub(crate) fn new(loader: &Loader, subset: Subset, blocks: Option<&Blocks>) -> Self {
        let Loader { rank, world_size, seed, epoch, .. } = *loader;
        let total = subset.len();
        let remainder = if loader.even { 0 } else { total % world_size };
        let len = total / world_size + usize::from(rank < remainder);
        let is_in_order = !loader.shuffle && subset.is_sorted();
        let divisor = if is_in_order { IN_ORDER_DIVISOR } else { 1 };
        let window =
            blocks.map(|blocks| loader.window.unwrap_or(blocks.default_window.div_ceil(divisor)));
        let random = Random::of(&[seed, epoch]);

        let by_blocks = blocks.zip(window).filter(|(_, window)| loader.shuffle && *window < total);
        let Some((blocks, most)) = by_blocks else {
            let shuffle = loader.shuffle.then(|| Shuffle::new(total, random));
            return Self {
                subset,
                len,
                window,
                mixing: Mixing::Rows { shuffle, rank, world_size },
            };
        };
        // Windows of one size, so that the last is not left with little to mix.
        let window = len.div_ceil(len.div_ceil(most).max(1)).max(1);
        let subset = subset.sorted();
        let mixing = Mixing::Blocks {
            runs: shuffled_runs(&subset, blocks, random),
            stretch_start: rank * (total / world_size) + rank.min(remainder),
            window,
            keys: [seed, epoch],
        };
        Self { subset, len, window: Some(window), mixing }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn window(&self) -> Option<usize> {
        self.window
    }

    pub(crate) fn subset(&self) -> &Subset {
        &self.subset
    }

    /// The rows at these positions. Positions past the end are left out.
    pub(crate) fn rows(&self, positions: Range<usize>) -> Vec<usize> {
        let positions = positions.start..positions.end.min(self.len);
        positions.map(|position| self.subset.row(self.index_at(position))).collect()
    }

    /// The index in the subset of the row at a position.
    pub(crate) fn index_at(&self, position: usize) -> usize {
        match &self.mixing {
            Mixing::Rows { shuffle, rank, world_size } => {
                let position = position * world_size + rank;
                shuffle.as_ref().map_or(position, |shuffle| shuffle.at(position))
            }
            Mixing::Blocks { runs, stretch_start, window, keys: [seed, epoch] } => {
                let start = position - position % window;
                let first = stretch_start + start;
                // The last key keeps this apart from the choices about a row of that number, or its repeats.
                let random = Random::of(&[*seed, *epoch, first as u64, 0]);
                let shuffle = Shuffle::new((self.len - start).min(*window), random);
                let place = first + shuffle.at(position - start);
                let run = &runs[runs.partition_point(|run| run.position <= place) - 1];
                run.index + (place - run.position)
            }
        }
    }
}

fn shuffled_runs(sorted: &Subset, blocks: &Blocks, random: Random) -> Vec<Run> {
    let mut spans = Vec::new();
    let mut start = 0;
    while start < sorted.len() {
        let block_end = blocks.end_of(sorted.row(start));
        let end = match sorted {
            Subset::Range(rows) => block_end.min(rows.end) - rows.start,
            Subset::Listed(rows) => rows.partition_point(|row| *row < block_end),
        };
        spans.push(start..end);
        start = end;
    }
    let shuffle = Shuffle::new(spans.len(), random);
    let mut runs = Vec::with_capacity(spans.len());
    let mut position = 0;
    for span in (0..spans.len()).map(|number| &spans[shuffle.at(number)]) {
        runs.push(Run { position, index: span.start });
        position += span.len();
    }
    runs
}
