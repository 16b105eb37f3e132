//! What a [`Source`] offers when its rows are labelled samples.

use std::path::Path;

use crate::plugin::{SampleBlock, Samples};
use crate::{Error, ErrorKind, Result, Sample, Source};

impl Source {
    /// Reads the sample in one row of an image archive.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) if there is no such sample, and those of
    /// [`classes`](Self::classes) and of [`read`](Self::read).
    pub fn sample(&self, index: usize) -> Result<Sample> {
        self.with_samples(|samples| self.require_sample(index).and_then(|()| samples.sample(index)))
    }

    /// An image archive's class names, in the order of their labels.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the source has no labelled samples, and
    /// [`Closed`](crate::ErrorKind::Closed) after [`close`](Self::close).
    pub fn classes(&self) -> Result<Vec<String>> {
        self.with_samples(|samples| samples.read_classes())
    }

    /// The label of every sample in an image archive. No image is read.
    ///
    /// # Errors
    ///
    /// Those of [`classes`](Self::classes).
    pub fn labels(&self) -> Result<Vec<i64>> {
        self.with_samples(|samples| samples.read_labels())
    }

    /// Reads the samples in some rows of an image archive, in the order given. On an object store,
    /// their requests run together.
    ///
    /// # Errors
    ///
    /// Those of [`sample`](Self::sample).
    pub fn samples(&self, indices: &[usize]) -> Result<Vec<Sample>> {
        self.with_samples(|samples| {
            indices.iter().try_for_each(|&index| self.require_sample(index))?;
            samples.read_samples(indices)
        })
    }

    /// As [`samples`](Self::samples), but a sample that is broken gives an error in its own place, so
    /// that the caller can leave it out. A row of Parquet whose image is null is such a sample.
    ///
    /// # Errors
    ///
    /// Those of [`sample`](Self::sample), except [`InvalidData`](ErrorKind::InvalidData).
    pub fn samples_or_errors(&self, indices: &[usize]) -> Result<Vec<Result<Sample>>> {
        let is_broken = |error: &Error| error.kind() == ErrorKind::InvalidData;
        let alone = |index: &usize| match self.sample(*index) {
            Err(error) if !is_broken(&error) => Err(error),
            outcome => Ok(outcome),
        };
        match self.samples(indices) {
            Err(error) if is_broken(&error) => indices.iter().map(alone).collect(),
            all => Ok(all?.into_iter().map(Ok).collect()),
        }
    }

    /// The [blocks](Samples::blocks) that the samples are stored in. There are none if every sample is
    /// cheap to read alone.
    ///
    /// # Errors
    ///
    /// Those of [`classes`](Self::classes).
    pub fn sample_blocks(&self) -> Result<Vec<SampleBlock>> {
        self.with_samples(|samples| Ok(samples.blocks()))
    }

    /// The name of the column that holds the samples' bytes.
    ///
    /// # Errors
    ///
    /// Those of [`classes`](Self::classes).
    pub fn image_column(&self) -> Result<String> {
        self.with_samples(|samples| Ok(samples.image_column().to_owned()))
    }

    /// The size of a sample in bytes, if it is known without reading.
    ///
    /// # Errors
    ///
    /// Those of [`sample`](Self::sample).
    pub fn sample_len(&self, index: usize) -> Result<Option<usize>> {
        self.with_samples(|samples| {
            self.require_sample(index).and_then(|()| samples.sample_len(index))
        })
    }

    /// Reads a sample into the caller's memory, which has its [size](Self::sample_len), and gives
    /// its label.
    ///
    /// # Errors
    ///
    /// Those of [`sample`](Self::sample).
    pub fn sample_into(&self, index: usize, out: &mut [u8]) -> Result<i64> {
        self.with_samples(|samples| {
            self.require_sample(index).and_then(|()| samples.read_sample_into(index, out))
        })
    }

    /// Where a sample lies, such as its tar and member.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) if there is no such sample, and those of
    /// [`classes`](Self::classes).
    pub fn sample_place(&self, index: usize) -> Result<String> {
        self.with_samples(|samples| self.require_sample(index).map(|()| samples.place(index)))
    }

    /// Whether an image archive was opened with `on_error: skip`.
    ///
    /// # Errors
    ///
    /// Those of [`classes`](Self::classes).
    pub fn skips_broken_samples(&self) -> Result<bool> {
        self.with_samples(|samples| Ok(samples.skips_broken()))
    }

    /// Writes an image archive's portable index, which its `index` argument loads.
    ///
    /// # Errors
    ///
    /// Those of [`classes`](Self::classes). [`Unsupported`](crate::ErrorKind::Unsupported) if the driver
    /// has no index. [`NotFound`](crate::ErrorKind::NotFound),
    /// [`PermissionDenied`](crate::ErrorKind::PermissionDenied) or [`Io`](crate::ErrorKind::Io) if the
    /// file cannot be written.
    pub fn write_index(&self, to: impl AsRef<Path>) -> Result<()> {
        self.with_samples(|samples| samples.write_index(to.as_ref()))
    }

    pub(crate) fn require_sample(&self, index: usize) -> Result<()> {
        match self.schema().num_rows() {
            Some(count) if index >= count => Err(Error::out_of_range("sample", index, count)),
            _ => Ok(()),
        }
    }

    pub(crate) fn with_samples<T>(
        &self,
        work: impl FnOnce(&dyn Samples) -> Result<T>,
    ) -> Result<T> {
        let none = || Error::unsupported("this source has no labelled samples");
        self.with_plugin(|plugin| work(plugin.samples().ok_or_else(none)?))
    }
}
