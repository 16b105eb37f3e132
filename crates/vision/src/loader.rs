use sourcebook_core::{Error, Result, Source};

use crate::batch::Epoch;
use crate::{Batches, Transform};

const DEFAULT_PREFETCH: usize = 2;
const MAX_PREFETCH: usize = 64;

/// How a source's images become batches. The batches depend on these settings and the source alone,
/// never on the number of threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Loader {
    pub(crate) batch_size: usize,
    pub(crate) transform: Transform,
    pub(crate) shuffle: bool,
    pub(crate) seed: u64,
    pub(crate) epoch: u64,
    pub(crate) rank: usize,
    pub(crate) world_size: usize,
    pub(crate) drop_last: bool,
    pub(crate) skip_broken: Option<bool>,
    start_batch: usize,
    prefetch: usize,
}

impl Loader {
    /// Batches of this many images, in the source's order and only decoded.
    pub fn new(batch_size: usize) -> Self {
        Self {
            batch_size,
            transform: Transform::new(),
            shuffle: false,
            seed: 0,
            epoch: 0,
            rank: 0,
            world_size: 1,
            drop_last: false,
            skip_broken: None,
            start_batch: 0,
            prefetch: DEFAULT_PREFETCH,
        }
    }

    /// What becomes of each image. The results in one batch must be of one size.
    pub fn transform(self, transform: Transform) -> Self {
        Self { transform, ..self }
    }

    /// Takes the samples in a random order, which the seed and the epoch decide.
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// With the epoch, decides the order and each sample's random crop and flip. All ranks need the same.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Gives another order, and other crops, for each number.
    pub fn epoch(self, epoch: u64) -> Self {
        Self { epoch, ..self }
    }

    /// Takes one of `world_size` equal and disjoint shares. The last `len % world_size` samples of
    /// the epoch's order go to no rank.
    pub fn rank(self, rank: usize, world_size: usize) -> Self {
        Self { rank, world_size, ..self }
    }

    /// Resumes at this batch, counted from 0. Those before it are not read.
    pub fn start_batch(self, start_batch: usize) -> Self {
        Self { start_batch, ..self }
    }

    /// Leaves out a last batch that would be short.
    pub fn drop_last(self, drop_last: bool) -> Self {
        Self { drop_last, ..self }
    }

    /// Whether an image that cannot be decoded makes its batch shorter, or is an error. The default
    /// is the source's `on_error`.
    pub fn skip_broken(self, skip: bool) -> Self {
        Self { skip_broken: Some(skip), ..self }
    }

    /// How many batches are made ahead of the caller: 2 by default, and at most 64.
    pub fn prefetch(self, batches: usize) -> Self {
        Self { prefetch: batches, ..self }
    }

    /// The batches of one epoch. They are decoded on as many [`threads`](sourcebook_core::threads)
    /// as this call has, from when the first is asked for.
    pub fn batches(&self, source: &Source) -> Result<Batches> {
        self.transform.validate()?;
        let refuse = |cause: String| Err(Error::invalid_argument(cause));
        let rank = self.rank;
        let world_size = self.world_size;
        let start = self.start_batch;
        if self.batch_size == 0 {
            return refuse("the batch size must be 1 or more".into());
        }
        if rank >= world_size {
            return refuse(format!("rank is {rank}, but must be below world_size, {world_size}"));
        }
        if self.prefetch > MAX_PREFETCH {
            return refuse(format!("prefetch is at most {MAX_PREFETCH}, not {}", self.prefetch));
        }
        let epoch = Epoch::new(self.clone(), source.clone())?;
        let count = epoch.num_batches();
        if start > count {
            return refuse(format!("start_batch is {start}, but the epoch has {count} batches"));
        }
        Ok(Batches::new(epoch, start..count, self.prefetch))
    }
}
