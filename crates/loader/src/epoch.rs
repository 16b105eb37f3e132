//! Makes any one batch of an epoch.

use std::ops::Range;

use sourcebook_core::{Result, Source};

use crate::blocks::Blocks;
use crate::collate::Collate;
use crate::fetch::{Fetched, Fetcher};
use crate::order::Order;
use crate::pipeline::{Made, Maker, Turn};
use crate::random::Random;
use crate::screening::Screening;
use crate::{Batch, Loader};

/// What the threads of one iterator share.
pub(crate) struct Epoch<C: Collate> {
    source: Source,
    fetcher: Fetcher<C>,
    batch_size: usize,
    drop_last: bool,
    reads_ahead: bool,
    seed: u64,
    number: u64,
    /// The subset's [repeats](crate::subset::Subset::repeats), if they matter.
    repeats: Vec<u32>,
}

impl<C: Collate> Epoch<C> {
    pub(crate) fn new(loader: &Loader, source: &Source, collate: C) -> Result<Self> {
        let source_skips = source.has_samples() && source.skips_broken_samples()?;
        let subset = loader.subset(source)?;
        let blocks = Blocks::of(source)?;
        let order = Order::new(loader, subset, blocks.as_ref());
        let repeats = if C::IS_RANDOM { order.subset().repeats() } else { Vec::new() };
        // One sample can be broken in a block that is whole.
        let damage_units = blocks.filter(|_| !source.has_samples());
        let skips_broken = loader.skip_broken.unwrap_or(source_skips);
        Ok(Self {
            source: source.clone(),
            fetcher: Fetcher::new(collate, order, damage_units, skips_broken),
            batch_size: loader.batch_size,
            drop_last: loader.drop_last,
            reads_ahead: loader.prefetch > 0,
            seed: loader.seed,
            number: loader.epoch,
            repeats,
        })
    }

    pub(crate) fn num_batches(&self) -> usize {
        let len = self.fetcher.order.len();
        if self.drop_last { len / self.batch_size } else { len.div_ceil(self.batch_size) }
    }

    /// The generator for the random choices about a row. Each repeat of the row has another.
    fn random(&self, row: usize, position: usize) -> Random {
        let repeat = match self.repeats.is_empty() {
            true => 0,
            false => self.repeats[self.fetcher.order.index_at(position)],
        };
        match repeat {
            0 => Random::of(&[self.seed, self.number, row as u64]),
            _ => Random::of(&[self.seed, self.number, row as u64, repeat.into()]),
        }
    }

    fn positions(&self, batch: usize) -> Range<usize> {
        let start = batch.saturating_mul(self.batch_size);
        start..start.saturating_add(self.batch_size).min(self.fetcher.order.len())
    }
}

impl<C: Collate, B: From<Batch<C::Values>>> Maker<B> for Epoch<C> {
    fn make(&self, batch: usize, turn: Turn) -> Result<Made<B>> {
        let Fetched { rows, positions, stored, mut skipped } =
            self.fetcher.fetch(self.positions(batch))?;
        let random = |(row, position): (&usize, usize)| self.random(*row, position);
        let randoms = match C::IS_RANDOM {
            true => rows.iter().zip(positions).map(random).collect(),
            false => Vec::new(),
        };
        let mut screening = Screening::new(&self.source, rows, randoms, self.fetcher.skips_broken);
        let values = self.fetcher.collate.collate(stored, &mut screening, turn)?;
        let (rows, rejected) = screening.finish();
        skipped.extend(rejected);
        let reasons = skipped.iter().map(ToString::to_string).collect();
        Ok(Made { batch: Batch { values, rows, skipped }.into(), skipped: reasons })
    }

    fn read_ahead(&self, batch: usize) {
        if self.reads_ahead {
            self.fetcher.read_ahead(self.positions(batch).end - 1);
        }
    }

    fn release_before(&self, batch: usize) {
        let is_finished = batch >= self.num_batches();
        self.fetcher.release_before(if is_finished { usize::MAX } else { batch * self.batch_size });
    }
}
