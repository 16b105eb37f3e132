use std::ops::Range;

use sourcebook_core::{Error, Result, Source};

use crate::subset::Subset;

const DEFAULT_PREFETCH: usize = 2;
const MAX_PREFETCH: usize = 64;

/// How a source's rows become batches. The batches depend on these settings and the source alone,
/// never on the number of threads.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let loader = sourcebook_loader::Loader::new(2).rows([7, 3, 7]);
/// let mut batches = loader.batches(&catalog.open("weather")?)?;
/// assert_eq!(batches.len(), 2);
/// assert_eq!(batches.next().unwrap()?.rows, [7, 3]);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Loader {
    pub(crate) batch_size: usize,
    pub(crate) shuffle: bool,
    pub(crate) window: Option<usize>,
    pub(crate) seed: u64,
    pub(crate) epoch: u64,
    pub(crate) rank: usize,
    pub(crate) world_size: usize,
    pub(crate) even: bool,
    pub(crate) drop_last: bool,
    pub(crate) skip_broken: Option<bool>,
    pub(crate) start_batch: usize,
    pub(crate) batch_step: usize,
    pub(crate) prefetch: usize,
    pub(crate) columns: Option<Vec<String>>,
    rows: Subset,
    condition: Option<String>,
}

impl Loader {
    /// Batches of this many rows, in the source's order.
    pub fn new(batch_size: usize) -> Self {
        Self {
            batch_size,
            shuffle: false,
            window: None,
            seed: 0,
            epoch: 0,
            rank: 0,
            world_size: 1,
            even: true,
            drop_last: false,
            skip_broken: None,
            start_batch: 0,
            batch_step: 1,
            prefetch: DEFAULT_PREFETCH,
            columns: None,
            rows: Subset::Range(0..usize::MAX),
            condition: None,
        }
    }

    /// Only these columns of a table, or fields of a record array, in this order.
    pub fn columns<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Only these rows, in this order and with any repeats. It replaces a [`range`](Self::range).
    pub fn rows(self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self { rows: Subset::Listed(rows.into_iter().collect()), ..self }
    }

    /// Only this range of rows, less what lies past the end. It replaces any [`rows`](Self::rows).
    pub fn range(self, rows: Range<usize>) -> Self {
        Self { rows: Subset::Range(rows), ..self }
    }

    /// Only the rows of a table that meet a condition, such as `label < 10`.
    pub fn filter(self, condition: impl Into<String>) -> Self {
        Self { condition: Some(condition.into()), ..self }
    }

    /// Takes the rows in a random order, which the seed and the epoch decide. A large source that is
    /// stored in blocks has its blocks shuffled, and then the rows within each [`window`](Self::window).
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// How many rows are read and mixed at a time, if the source is stored in blocks such as row groups.
    /// The default is as many as hold about 128 MiB, and at most 2²⁰.
    pub fn window(self, rows: usize) -> Self {
        Self { window: Some(rows), ..self }
    }

    /// With the epoch, decides the order. All ranks need the same.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Gives another order for each number.
    pub fn epoch(self, epoch: u64) -> Self {
        Self { epoch, ..self }
    }

    /// Takes one of `world_size` disjoint shares.
    pub fn rank(self, rank: usize, world_size: usize) -> Self {
        Self { rank, world_size, ..self }
    }

    /// Whether all ranks get as many rows, which is the default and leaves `len % world_size` rows out.
    /// Otherwise every row goes to one rank, and the first ranks may have one more.
    pub fn even(self, even: bool) -> Self {
        Self { even, ..self }
    }

    /// Resumes at this batch, counted from 0. Those before it are not read.
    pub fn start_batch(self, start_batch: usize) -> Self {
        Self { start_batch, ..self }
    }

    /// Makes only every `step`th batch from the start batch on, so that processes can take turns.
    pub fn batch_step(self, step: usize) -> Self {
        Self { batch_step: step, ..self }
    }

    /// Leaves out a last batch that would be short.
    pub fn drop_last(self, drop_last: bool) -> Self {
        Self { drop_last, ..self }
    }

    /// Whether a row that is damaged or lacks a value makes its batch shorter, or is an error. The
    /// default is the source's `on_error`, if it has one.
    pub fn skip_broken(self, skip: bool) -> Self {
        Self { skip_broken: Some(skip), ..self }
    }

    /// How many batches are made ahead of the caller: 2 by default, and at most 64.
    pub fn prefetch(self, batches: usize) -> Self {
        Self { prefetch: batches, ..self }
    }

    /// The same loader with its [`filter`](Self::filter) replaced by the matching rows of this source,
    /// so that later epochs need not test them again.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](sourcebook_core::ErrorKind::Unsupported) if the source does not know its length,
    /// [`OutOfRange`](sourcebook_core::ErrorKind::OutOfRange) if a listed row is past its end, and those
    /// of reading it with the condition.
    pub fn resolve(self, source: &Source) -> Result<Self> {
        Ok(Self { rows: self.subset(source)?, condition: None, ..self })
    }

    pub(crate) fn subset(&self, source: &Source) -> Result<Subset> {
        let rows = self.rows.within(source)?;
        match &self.condition {
            Some(condition) => rows.matching(source, condition),
            None => Ok(rows),
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let refuse = |cause: String| Err(Error::invalid_argument(cause));
        let Self { rank, world_size, prefetch, .. } = self;
        let counts = [
            ("the batch size", self.batch_size),
            ("the batch step", self.batch_step),
            ("window", self.window.unwrap_or(1)),
        ];
        if let Some((name, _)) = counts.iter().find(|(_, count)| *count == 0) {
            return refuse(format!("{name} must be 1 or more"));
        }
        if rank >= world_size {
            return refuse(format!("rank is {rank}, but must be below world_size, {world_size}"));
        }
        if *prefetch > MAX_PREFETCH {
            return refuse(format!("prefetch is at most {MAX_PREFETCH}, not {prefetch}"));
        }
        if self.columns.as_ref().is_some_and(Vec::is_empty) {
            return refuse("columns must name at least one column".into());
        }
        Ok(())
    }
}
