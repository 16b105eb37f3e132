use std::ops::Range;

use sourcebook_core::{Result, Source};

use crate::Transform;
use crate::batch::{Batches, LabelledImages};
use crate::columns::ImageColumns;
use crate::pictures::Painter;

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
    rows: sourcebook_loader::Loader,
    transform: Transform,
    images: Option<Vec<String>>,
    masks: Vec<String>,
}

/// A loader of images with these settings for its rows.
impl From<sourcebook_loader::Loader> for Loader {
    fn from(rows: sourcebook_loader::Loader) -> Self {
        Self { rows, transform: Transform::new(), images: None, masks: Vec::new() }
    }
}

impl Loader {
    /// Batches of this many images, in the source's order and only decoded.
    pub fn new(batch_size: usize) -> Self {
        sourcebook_loader::Loader::new(batch_size).into()
    }

    /// Sets the transform for each image. All results in one batch must have the same size.
    pub fn transform(self, transform: Transform) -> Self {
        Self { transform, ..self }
    }

    /// Only these rows, in this order and with any repeats. It replaces a [`range`](Self::range).
    pub fn rows(self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self { rows: self.rows.rows(rows), ..self }
    }

    /// Only this range of rows, less what lies past the end. It replaces any [`rows`](Self::rows).
    pub fn range(self, rows: Range<usize>) -> Self {
        Self { rows: self.rows.range(rows), ..self }
    }

    /// Only the samples that meet a condition, such as `label < 10`.
    pub fn filter(self, condition: impl Into<String>) -> Self {
        Self { rows: self.rows.filter(condition), ..self }
    }

    /// Takes the samples in a random order, which the seed and the epoch decide.
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { rows: self.rows.shuffle(shuffle), ..self }
    }

    /// How many samples are [read and mixed at a time](sourcebook_loader::Loader::window), if the source
    /// is stored in blocks.
    pub fn window(self, rows: usize) -> Self {
        Self { rows: self.rows.window(rows), ..self }
    }

    /// With the epoch, decides the order and each sample's random crop and flip. All ranks need the same.
    pub fn seed(self, seed: u64) -> Self {
        Self { rows: self.rows.seed(seed), ..self }
    }

    /// Gives another order, and other crops, for each number.
    pub fn epoch(self, epoch: u64) -> Self {
        Self { rows: self.rows.epoch(epoch), ..self }
    }

    /// Takes one of `world_size` disjoint shares.
    pub fn rank(self, rank: usize, world_size: usize) -> Self {
        Self { rows: self.rows.rank(rank, world_size), ..self }
    }

    /// Whether all ranks get as many samples, which is the default and leaves `len % world_size` of them
    /// out. Otherwise every sample goes to one rank, and the first ranks may have one more.
    pub fn even(self, even: bool) -> Self {
        Self { rows: self.rows.even(even), ..self }
    }

    /// Resumes at this batch, counted from 0. Those before it are not read.
    pub fn start_batch(self, start_batch: usize) -> Self {
        Self { rows: self.rows.start_batch(start_batch), ..self }
    }

    /// Leaves out a last batch that would be short.
    pub fn drop_last(self, drop_last: bool) -> Self {
        Self { rows: self.rows.drop_last(drop_last), ..self }
    }

    /// Whether a sample that is broken or lacks a field makes its batch shorter, or is an error. The
    /// default is the source's `on_error`.
    pub fn skip_broken(self, skip: bool) -> Self {
        Self { rows: self.rows.skip_broken(skip), ..self }
    }

    /// How many batches are made ahead of the caller: 2 by default, and at most 64.
    pub fn prefetch(self, batches: usize) -> Self {
        Self { rows: self.rows.prefetch(batches), ..self }
    }

    /// The columns of [`column_batches`](Self::column_batches), in this order. The default is all.
    pub fn columns<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { rows: self.rows.columns(names), ..self }
    }

    /// Which of the columns hold images to decode. In a source of samples, the default is its image, the
    /// fields with an image's extension, and the structs that have `bytes`.
    pub fn images<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { images: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Which of the columns hold masks. A mask gets the image's crop and flip, is resized by nearest
    /// neighbour, and keeps its stored values, such as the indices of a palette.
    pub fn masks<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { masks: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// The images and labels of one epoch. They are decoded on as many
    /// [`threads`](sourcebook_core::threads) as this call has, from when the first is asked for.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if a setting is out of range, and
    /// [`Unsupported`](sourcebook_core::ErrorKind::Unsupported) if the source has no labelled samples. The
    /// iterator gives the errors of reading and decoding a sample.
    pub fn batches(&self, source: &Source) -> Result<Batches> {
        let painter = Painter::new(&self.transform)?;
        self.rows.collated(source, LabelledImages::new(source, painter)?)
    }

    /// The chosen [`columns`](Self::columns) of one epoch, with their [`images`](Self::images) and
    /// [`masks`](Self::masks) decoded. The order and the crops are those of [`batches`](Self::batches).
    ///
    /// ```
    /// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
    /// use sourcebook_vision::{Loader, Transform};
    ///
    /// let loader = Loader::new(4).transform(Transform::new().crop(16)).columns(["image", "key"]);
    /// for batch in loader.column_batches(&catalog.open("shapes")?)? {
    ///     assert_eq!(batch?.values.array("image")?.shape(), [4, 16, 16, 3]);
    /// }
    /// # Ok::<(), sourcebook::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if an image or a mask is not a
    /// chosen column of bytes, and those of [`sourcebook_loader::Loader::batches`].
    pub fn column_batches(&self, source: &Source) -> Result<sourcebook_loader::Batches> {
        let painter = Painter::new(&self.transform)?;
        let images = self.images.as_deref();
        let columns = ImageColumns::new(source, &self.rows, images, &self.masks, painter)?;
        self.rows.collated(source, columns)
    }
}
