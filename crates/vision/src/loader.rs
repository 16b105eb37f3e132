use crate::Transform;

const DEFAULT_PREFETCH: usize = 2;

/// How a source's images become batches. The batches depend on these settings and the source alone,
/// never on the number of threads.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// use sourcebook_vision::{Loader, Transform};
///
/// let loader = Loader::new(4).transform(Transform::new().resize(16).crop(16)).shuffle(true);
/// for batch in loader.batches(&catalog.open("shapes")?)? {
///     assert_eq!(batch?.pixels.shape()[1..], [16, 16, 3]);
/// }
/// # Ok::<(), sourcebook::Error>(())
/// ```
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
    pub(crate) start_batch: usize,
    pub(crate) prefetch: usize,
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

    /// Sets the transform for each image. All results in one batch must have the same size.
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
}
