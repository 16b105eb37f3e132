//! Rows that are labelled samples, as a plugin provides them.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use crate::{Error, Result};

/// One labelled sample, such as an encoded image.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let shapes = catalog.open("shapes")?;
/// let sample = shapes.sample(0)?;
/// assert_eq!(shapes.classes()?[sample.label as usize], "circle");
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// The bytes as they are stored.
    pub bytes: Vec<u8>,
    /// The position of its class in [`Source::classes`](crate::Source::classes).
    pub label: i64,
}

impl Sample {
    /// A sample of these bytes and this label.
    pub fn new(bytes: Vec<u8>, label: i64) -> Self {
        Self { bytes, label }
    }
}

/// Consecutive samples that are stored together, such as a row group of Parquet. Reading one of them
/// costs about as much as reading them all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleBlock {
    /// Their rows.
    pub rows: Range<usize>,
    /// About how much memory they take once they are read.
    pub bytes: usize,
}

impl SampleBlock {
    /// A block of these rows and this size.
    pub fn new(rows: Range<usize>, bytes: usize) -> Self {
        Self { rows, bytes }
    }
}

/// Random access to the rows of a table of labelled samples. Rows have been checked against the schema.
pub trait Samples: Send + Sync {
    /// The class names. A label is a position in this list.
    fn classes(&self) -> &[String];

    /// Every sample's label, found without reading any sample.
    fn labels(&self) -> Vec<i64>;

    /// As [`classes`](Self::classes), which is the default, for a source that may have to read them.
    ///
    /// # Errors
    ///
    /// As [`sample`](Self::sample).
    fn read_classes(&self) -> Result<Vec<String>> {
        Ok(self.classes().to_vec())
    }

    /// As [`labels`](Self::labels), which is the default, for a source that may have to read them.
    ///
    /// # Errors
    ///
    /// As [`sample`](Self::sample).
    fn read_labels(&self) -> Result<Vec<i64>> {
        Ok(self.labels())
    }

    /// The blocks that the samples are stored in, in order and without gaps. A shuffled epoch then mixes
    /// the samples of a few blocks at a time. The default is none, which means that every sample is
    /// cheap to read alone.
    fn blocks(&self) -> Vec<SampleBlock> {
        Vec::new()
    }

    /// The name of the table's column that holds the samples' bytes. The default is `image`.
    fn image_column(&self) -> &str {
        "image"
    }

    /// Whether the source is there for its samples, which is the default. A table that merely has a
    /// column of images answers `false`, so that an index in Python gives its row and not its sample.
    fn is_archive(&self) -> bool {
        true
    }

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
