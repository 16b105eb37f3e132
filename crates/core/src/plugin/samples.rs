//! Rows that are labelled samples: what a plugin provides, and what a [`Source`] makes of it.

use std::io::Write;
use std::path::Path;

use crate::{Error, Result, Sample, Source};

/// Random access to the rows of a table of labelled samples. Rows have been checked against the schema.
pub trait Samples: Send + Sync {
    /// The class names. A label is a position in this list.
    fn classes(&self) -> &[String];

    /// Every sample's label, found without reading any sample.
    fn labels(&self) -> Vec<i64>;

    /// Reads the sample in one row.
    ///
    /// # Errors
    ///
    /// Whatever keeps it from giving the sample, such as [`InvalidData`](crate::ErrorKind::InvalidData)
    /// for a damaged file.
    fn sample(&self, index: usize) -> Result<Sample>;

    /// The size of a sample in bytes, if it is known without reading. Override it along with
    /// [`read_sample_into`](Self::read_sample_into), so that a sample's bytes move once.
    ///
    /// # Errors
    ///
    /// As [`sample`](Self::sample).
    fn sample_len(&self, _index: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Fills `out`, which has the sample's size, and gives its label.
    ///
    /// # Errors
    ///
    /// As [`sample`](Self::sample).
    fn read_sample_into(&self, index: usize, mut out: &mut [u8]) -> Result<i64> {
        let sample = self.sample(index)?;
        out.write_all(&sample.bytes)?;
        Ok(sample.label)
    }

    /// Reads the samples in these rows, in this order. Override it where requests can run together.
    ///
    /// # Errors
    ///
    /// As [`sample`](Self::sample).
    fn read_samples(&self, indices: &[usize]) -> Result<Vec<Sample>> {
        indices.iter().map(|&index| self.sample(index)).collect()
    }

    /// Where a sample lies, for an error about its content.
    fn place(&self, index: usize) -> String {
        format!("sample {index}")
    }

    /// Whether the user asked for samples that cannot be decoded to be left out.
    fn skips_broken(&self) -> bool {
        false
    }

    /// Writes a file that spares other machines the search for the samples.
    ///
    /// # Errors
    ///
    /// Those of writing the file. The default is [`Unsupported`](crate::ErrorKind::Unsupported).
    fn write_index(&self, _to: &Path) -> Result<()> {
        Err(Error::unsupported("this source has no index"))
    }
}

impl Source {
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
}
