//! A loop over the samples of an image archive.

use std::iter::FusedIterator;
use std::ops::Range;

use crate::{Result, Sample, Source};

/// The most samples that are read together.
const MAX_GROUP: usize = 64;
/// A group ends early once its samples are known to take this much memory.
const MAX_GROUP_BYTES: usize = 16 << 20;

/// The samples of a source in the order of its rows, from [`Source::iter_samples`].
///
/// A sample that cannot be read gives an error, and the loop may go on to the next.
#[derive(Debug)]
#[must_use = "an iterator reads nothing until it is advanced"]
pub struct SampleIter {
    source: Source,
    /// The rows that have not been given out. `ready` holds the first of them.
    rows: Range<usize>,
    ready: std::vec::IntoIter<Sample>,
    /// The end of a group that failed, whose rows are read one by one to find the cause.
    failed_until: usize,
}

impl Source {
    /// Iterates over the samples of an image archive. It reads a few dozen at a time, so that the
    /// requests to an object store run together.
    ///
    /// ```
    /// # let shapes = sourcebook::open_catalog("../../catalogs/demo.yaml")?.open("shapes")?;
    /// let classes = shapes.classes()?;
    /// for sample in shapes.iter_samples()? {
    ///     let sample = sample?;
    ///     println!("a {} of {} bytes", classes[sample.label as usize], sample.bytes.len());
    /// }
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the source has no labelled samples, and
    /// [`Closed`](crate::ErrorKind::Closed) after [`close`](Self::close).
    pub fn iter_samples(&self) -> Result<SampleIter> {
        let count =
            self.with_samples(|samples| Ok(self.len().unwrap_or_else(|| samples.labels().len())))?;
        let ready = Vec::new().into_iter();
        Ok(SampleIter { source: self.clone(), rows: 0..count, ready, failed_until: 0 })
    }
}

impl SampleIter {
    fn read_group(&mut self) {
        let mut group = Vec::new();
        let mut bytes = 0usize;
        for row in self.rows.clone().take(MAX_GROUP) {
            group.push(row);
            bytes = bytes.saturating_add(self.source.sample_len(row).ok().flatten().unwrap_or(0));
            if bytes >= MAX_GROUP_BYTES {
                break;
            }
        }
        match self.source.samples(&group) {
            Ok(samples) => self.ready = samples.into_iter(),
            Err(_) => self.failed_until = self.rows.start + group.len(),
        }
    }
}

impl Iterator for SampleIter {
    type Item = Result<Sample>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.len() == 0 && !self.rows.is_empty() && self.rows.start >= self.failed_until {
            self.read_group();
        }
        let row = self.rows.next()?;
        Some(self.ready.next().map_or_else(|| self.source.sample(row), Ok))
    }

    /// Skips samples without reading them.
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        if let Some(last) = skipped.checked_sub(1) {
            self.rows.nth(last);
            self.ready.nth(last);
        }
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.size_hint()
    }
}

impl ExactSizeIterator for SampleIter {}

impl FusedIterator for SampleIter {}
