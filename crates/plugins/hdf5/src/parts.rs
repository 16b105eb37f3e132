//! Several nodes, one after another along their first axis.

use std::ops::Range;

use sourcebook_core::Mapping;
use sourcebook_core::plugin::Partitioning;
use sourcebook_core::plugin::storage::Object;

use crate::metadata::Metadata;

/// What a source keeps of its files besides their nodes.
pub(crate) struct Files {
    /// Those that the path names, and then those that links lead to.
    pub(crate) objects: Vec<Object>,
    pub(crate) partition_rows: Option<usize>,
    pub(crate) metadata: Metadata,
    /// Whether a file may hold several of the nodes.
    pub(crate) has_glob_key: bool,
    /// How many of the nodes lie in each file that the path names.
    pub(crate) nodes_by_file: Vec<usize>,
}

pub(crate) struct Parts<T> {
    /// Each with the positions that it covers.
    all: Vec<(T, Range<usize>)>,
    objects: Vec<Object>,
    partition_rows: usize,
}

impl<T> Parts<T> {
    pub(crate) fn new(
        parts: Vec<T>,
        len: impl Fn(&T) -> usize,
        objects: Vec<Object>,
        partition_rows: usize,
    ) -> Self {
        let mut end = 0usize;
        let place = |part| {
            let start = end;
            end = end.saturating_add(len(&part));
            (part, start..end)
        };
        Self { all: parts.into_iter().map(place).collect(), objects, partition_rows }
    }

    pub(crate) fn get(&self, number: usize) -> &T {
        &self.all[number].0
    }

    pub(crate) fn partitioning(&self, rows: impl Fn(&T) -> usize) -> Partitioning {
        Partitioning::parts(self.all.iter().map(|(part, _)| rows(part)))
            .chunked(self.partition_rows)
    }

    /// The number of partitions in each file, given the number of parts in it.
    pub(crate) fn partitions_by_file(&self, parts_by_file: &[usize]) -> Vec<usize> {
        let mut counts =
            self.all.iter().map(|(_, span)| span.len().div_ceil(self.partition_rows).max(1));
        parts_by_file.iter().map(|parts| counts.by_ref().take(*parts).sum()).collect()
    }

    /// Each part that a range of positions touches, its first position, and which of its own.
    pub(crate) fn within(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (&T, usize, Range<usize>)> {
        let first = self.all.partition_point(|(_, span)| span.end <= range.start);
        let touched = self.all[first..].iter().take_while(move |(_, span)| span.start < range.end);
        let shares = touched.map(move |(part, span)| {
            (
                part,
                span.start,
                range.start.max(span.start) - span.start..range.end.min(span.end) - span.start,
            )
        });
        shares.filter(|(.., within)| !within.is_empty())
    }

    /// `end` answers for a part, in its within positions. Small parts make one piece together.
    pub(crate) fn piece_end(&self, start: usize, end: impl Fn(&T, usize) -> usize) -> usize {
        let Some((part, first, within)) = self.within(start..usize::MAX).next() else {
            return usize::MAX;
        };
        let wanted = first.saturating_add(end(part, within.start));
        let reached = self.all.partition_point(|(_, span)| span.end <= wanted);
        if wanted <= first + within.end { wanted } else { self.all[reached - 1].1.end }
    }

    pub(crate) fn objects(&self) -> Vec<Object> {
        self.objects.clone()
    }

    pub(crate) fn args_by_file(&self) -> Vec<Mapping> {
        vec![
            Mapping::from_iter([("chunks".to_owned(), self.partition_rows.into())]);
            self.all.len()
        ]
    }
}
