//! The iterator over an epoch.

use std::fmt;
use std::iter::StepBy;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};

use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Error, Result, Source, threads};

use crate::collate::Collate;
use crate::epoch::Epoch;
use crate::pipeline::{Made, Maker, Pipeline};
use crate::plain::{ArrayBatches, Reader, TableBatches};
use crate::{Batch, Loader};

const MAX_NOTICES: usize = 10;

/// The batches of one epoch, from [`Loader::batches`].
///
/// An error takes the place of its batch, and the later ones follow. After an
/// [`Interrupt`](sourcebook_core::Interrupt) the same batch can be asked for again. Dropping the iterator
/// ends its threads.
pub struct Batches<B = Batch> {
    /// All that it changes lies behind locks, which a panic leaves consistent.
    epoch: AssertUnwindSafe<Arc<dyn Maker<B>>>,
    next_batch: usize,
    num_batches: usize,
    step: usize,
    prefetch: usize,
    threads: usize,
    skipped: usize,
    /// The mutex is never contended; it makes the iterator `Sync`.
    pipeline: Mutex<Pipeline<B>>,
}

impl Loader {
    /// The batches of one epoch. They are read on as many [`threads`] as this call has, from when the
    /// first is asked for.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if a setting is out of range,
    /// [`UnknownName`](sourcebook_core::ErrorKind::UnknownName) if there is no such column, and those of
    /// [`resolve`](Self::resolve). The iterator gives the errors of reading, and
    /// [`InvalidData`](sourcebook_core::ErrorKind::InvalidData) for a row that lacks a number.
    pub fn batches(&self, source: &Source) -> Result<Batches> {
        let reader = Reader::new(self, source)?;
        match source.schema().columns() {
            Some(_) => self.collated(source, TableBatches(reader)),
            None => self.collated(source, ArrayBatches(reader)),
        }
    }

    /// As [`batches`](Self::batches), for another kind of batch.
    ///
    /// # Errors
    ///
    /// Those of [`batches`](Self::batches).
    #[doc(hidden)]
    pub fn collated<C: Collate, B>(&self, source: &Source, collate: C) -> Result<Batches<B>>
    where
        B: From<Batch<C::Values>> + Send + 'static,
    {
        self.validate()?;
        let epoch = Epoch::new(self, source, collate)?;
        let num_batches = epoch.num_batches();
        if self.start_batch > num_batches {
            return Err(Error::invalid_argument(format!(
                "start_batch is {}, but the epoch has {num_batches} batches",
                self.start_batch
            )));
        }
        Ok(Batches {
            epoch: AssertUnwindSafe(Arc::new(epoch)),
            next_batch: self.start_batch,
            num_batches,
            step: self.batch_step,
            prefetch: self.prefetch,
            threads: threads(),
            skipped: 0,
            pipeline: Mutex::new(Pipeline::new()),
        })
    }
}

impl<B: Send + 'static> Batches<B> {
    /// The number of the next batch, which is the `start_batch` that resumes here.
    pub fn next_batch(&self) -> usize {
        self.next_batch
    }

    /// How many broken rows were left out of the batches so far.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    fn remaining(&self) -> StepBy<Range<usize>> {
        (self.next_batch..self.num_batches).step_by(self.step)
    }

    fn report_skipped(&mut self, reason: &str) {
        self.skipped += 1;
        match self.skipped {
            ..MAX_NOTICES => notice(format!("skipped {reason}")),
            MAX_NOTICES => notice(format!("skipped {reason}; further ones are only counted")),
            _ => {}
        }
    }

    fn wait(&mut self) -> Result<Result<Made<B>>> {
        let wanted = self.remaining().take(self.prefetch + 1);
        let pipeline = self.pipeline.get_mut().unwrap_or_else(PoisonError::into_inner);
        if pipeline.is_inherited() {
            *pipeline = Pipeline::new();
        }
        for batch in wanted.skip(pipeline.len()) {
            pipeline.start(self.epoch.0.clone(), batch, self.threads)?;
        }
        pipeline.finish_first()
    }
}

impl<B: Send + 'static> Iterator for Batches<B> {
    type Item = Result<B>;

    fn next(&mut self) -> Option<Result<B>> {
        self.remaining().next()?;
        Some(self.wait().and_then(|made| {
            self.next_batch = self.next_batch.saturating_add(self.step).min(self.num_batches);
            self.epoch.release_before(self.next_batch);
            let Made { batch, skipped } = made?;
            skipped.iter().for_each(|reason| self.report_skipped(reason));
            Ok(batch)
        }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.remaining().size_hint()
    }
}

impl<B: Send + 'static> ExactSizeIterator for Batches<B> {}

impl<B> fmt::Debug for Batches<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remaining = self.next_batch..self.num_batches;
        f.debug_struct("Batches").field("remaining", &remaining).finish_non_exhaustive()
    }
}
