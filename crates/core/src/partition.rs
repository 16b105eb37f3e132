//! How a source's rows are divided, kept as a rule and not as a list.

use std::ops::Range;

use crate::{Error, ErrorKind, Result};

const PARTITION_BYTES: usize = 64 << 20;
const MAX_PARTITIONS: usize = 10_000_000;

/// The rows of a partition whose size the user leaves open. They make whole chunks of `chunk_rows`
/// rows, and up to 64 MiB unless one chunk is larger.
pub fn default_partition_rows(row_bytes: usize, chunk_rows: usize) -> usize {
    let chunk_rows = chunk_rows.max(1);
    (PARTITION_BYTES / row_bytes.max(1) / chunk_rows).max(1) * chunk_rows
}

/// One partition's place in the whole.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let partition = catalog.open("scans")?.schema().partition(1).unwrap();
/// assert_eq!(partition.origin, [0, 16, 0]);
/// assert_eq!(partition.shape, [16, 4]);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// Where its first element lies, on each axis of the whole. For a table, its first row.
    pub origin: Vec<usize>,
    /// Its own shape, which has no file axis. For a table, its number of rows.
    pub shape: Vec<usize>,
}

/// How a plugin divides its rows into partitions.
///
/// ```
/// use sourcebook_core::plugin::Partitioning;
///
/// // Two files, of 5 and 3 rows, in partitions of 2, 2, 1 and 2, 1 rows.
/// let partitioning = Partitioning::parts([5, 3]).chunked(2);
/// ```
#[derive(Clone, Debug)]
pub struct Partitioning {
    parts: Parts,
    chunk: usize,
    by_file: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
enum Parts {
    Joined(Vec<usize>),
    Stacked,
    Uncounted(usize),
}

impl Partitioning {
    /// Parts of these lengths, such as files, one after another on the first axis.
    pub fn parts(lengths: impl IntoIterator<Item = usize>) -> Self {
        Self::of(Parts::Joined(lengths.into_iter().collect()))
    }

    /// One part for each index of an array's first axis. Partitions do not carry that axis.
    pub fn stacked() -> Self {
        Self::of(Parts::Stacked)
    }

    /// This many partitions of a table, whose lengths only reading will tell.
    pub fn uncounted(partitions: usize) -> Self {
        Self::of(Parts::Uncounted(partitions))
    }

    /// Cuts each part of known length into partitions of `rows` rows, the last one shorter.
    #[must_use]
    pub fn chunked(self, rows: usize) -> Self {
        Self { chunk: rows.max(1), ..self }
    }

    /// Says how many consecutive partitions lie in each of the source's files, where a file is not
    /// one part. See [`args_by_file`](crate::plugin::DataSource::args_by_file).
    #[must_use]
    pub fn by_file(self, partitions: impl IntoIterator<Item = usize>) -> Self {
        Self { by_file: Some(partitions.into_iter().collect()), ..self }
    }

    fn of(parts: Parts) -> Self {
        Self { parts, chunk: usize::MAX, by_file: None }
    }

    /// Resolves the rule; `shape` is the array's, or `None` for a table.
    pub(crate) fn resolve(mut self, shape: Option<&[usize]>) -> Result<ResolvedPartitions> {
        let by_file = self.by_file.take();
        let resolved = self.resolve_parts(shape)?;
        if by_file.as_ref().is_some_and(|counts| counts.iter().sum::<usize>() != resolved.count) {
            return Err(Error::internal("the driver's partitions do not fit its files"));
        }
        Ok(ResolvedPartitions { by_file, ..resolved })
    }

    fn resolve_parts(self, shape: Option<&[usize]>) -> Result<ResolvedPartitions> {
        let mismatch = || Error::internal("the driver's partitions do not fit its schema");
        let too_many = || {
            let message = format!("more than {MAX_PARTITIONS} partitions; make `chunks` larger");
            Error::new(ErrorKind::TooLarge, message)
        };
        let stacked = matches!(self.parts, Parts::Stacked);
        let rows_on = |axis: usize| shape.map(|shape| shape.get(axis).copied().unwrap_or(1));
        let lengths = match (self.parts, shape) {
            (Parts::Joined(lengths), _) => lengths,
            (Parts::Stacked, Some([count, ..])) if *count > MAX_PARTITIONS => {
                return Err(too_many());
            }
            (Parts::Stacked, Some([count, ..])) => vec![rows_on(1).unwrap_or(1); *count],
            (Parts::Uncounted(count), None) => {
                return Ok(ResolvedPartitions { count, ..ResolvedPartitions::default() });
            }
            _ => return Err(mismatch()),
        };
        let mut starts = Vec::new();
        let mut count = 0usize;
        let mut rows = 0usize;
        for len in lengths {
            starts.push((count, rows));
            count = count.saturating_add(len.div_ceil(self.chunk).max(1));
            rows = rows.checked_add(len).ok_or_else(mismatch)?;
        }
        if count > MAX_PARTITIONS {
            return Err(too_many());
        }
        if !stacked && rows_on(0).is_some_and(|expected| expected != rows) {
            return Err(mismatch());
        }
        Ok(ResolvedPartitions {
            starts,
            count,
            rows: Some(rows),
            chunk: self.chunk,
            stacked,
            by_file: None,
        })
    }
}

/// A resolved [`Partitioning`]. Its rows run through all parts, also in a stack.
#[derive(Clone, Debug, Default)]
pub(crate) struct ResolvedPartitions {
    /// Each part's first partition and first row.
    starts: Vec<(usize, usize)>,
    pub(crate) count: usize,
    pub(crate) rows: Option<usize>,
    chunk: usize,
    pub(crate) stacked: bool,
    pub(crate) by_file: Option<Vec<usize>>,
}

impl ResolvedPartitions {
    /// A partition's part, that part's first row, and the partition's rows.
    pub(crate) fn locate(&self, partition: usize) -> Option<(usize, usize, Range<usize>)> {
        let rows = self.rows.filter(|_| partition < self.count)?;
        let part = self.starts.partition_point(|(first, _)| *first <= partition) - 1;
        let (first_partition, first_row) = self.starts[part];
        let part_end = self.starts.get(part + 1).map_or(rows, |(_, row)| *row);
        let start = first_row + (partition - first_partition) * self.chunk;
        Some((part, first_row, start..start.saturating_add(self.chunk).min(part_end)))
    }

    pub(crate) fn partitions_per_part(&self) -> Vec<usize> {
        if let Some(counts) = &self.by_file {
            return counts.clone();
        }
        let firsts = || self.starts.iter().map(|(first, _)| *first);
        firsts()
            .zip(firsts().skip(1).chain([self.count]))
            .map(|(first, next)| next - first)
            .collect()
    }

    /// The partition that holds a row.
    pub(crate) fn partition_of(&self, row: usize) -> Option<usize> {
        self.rows.filter(|rows| row < *rows)?;
        let part = self.starts.partition_point(|(_, first)| *first <= row) - 1;
        let (first_partition, first_row) = self.starts[part];
        Some(first_partition + (row - first_row) / self.chunk)
    }
}
