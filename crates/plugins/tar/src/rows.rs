//! Maps row numbers to samples.
//!
//! The records stay in the index, so the memory used here grows with the number of classes and tars.
//! It grows with the number of samples only where some of a shard's samples are left out.

use std::collections::BTreeMap;
use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::plugin::parallel;

use crate::classes::{ClassCount, Classes};
use crate::index::{Entry, Index};
use crate::options::{Class, SampleLayout};
use crate::record::{self, Record};
use crate::scan::Run;

/// One partition: a run of a tar's records.
pub(crate) struct Part {
    pub(crate) tar: usize,
    run: usize,
    /// The class of all its samples, unless it is a shard.
    pub(crate) class: Option<Class>,
    records: Range<usize>,
    /// The numbers of the records that are rows, or `None` if all of them are.
    kept: Option<Vec<u32>>,
}

impl Part {
    pub(crate) fn len(&self) -> usize {
        self.kept.as_ref().map_or(self.records.len(), Vec::len)
    }
}

pub(crate) struct Rows {
    pub(crate) index: Index,
    pub(crate) classes: Classes,
    pub(crate) parts: Vec<Part>,
    /// Each part's first row.
    starts: Vec<usize>,
}

pub(crate) fn layout_of(index: &Index) -> SampleLayout {
    index.entries().first().map_or(SampleLayout::Classes, |entry| entry.summary.settings.layout)
}

/// Every class in the data, in text order.
pub(crate) fn classes_in(index: &Index) -> Vec<ClassCount<'_>> {
    if layout_of(index) == SampleLayout::Webdataset {
        return index.shard_classes().iter().map(|(text, count)| (&**text, *count)).collect();
    }
    let mut counts = BTreeMap::new();
    for run in index.entries().iter().flat_map(|entry| &entry.summary.runs) {
        *counts.entry(&*run.class).or_default() += run.len;
    }
    counts.into_iter().collect()
}

impl Rows {
    pub(crate) fn arrange(index: Index, classes: Classes) -> Result<Self> {
        let is_sharded = layout_of(&index) == SampleLayout::Webdataset;
        let any_labelled = index.entries().iter().any(|entry| entry.summary.is_labelled);
        let mut parts = Vec::new();
        for (tar, Entry { summary, .. }) in index.entries().iter().enumerate() {
            let mut records = 0..0;
            for (run, Run { class, len, .. }) in summary.runs.iter().enumerate() {
                records = records.end..records.end + len;
                let class = classes.by_spelling.get(class).filter(|_| !is_sharded).cloned();
                if class.is_some() || (is_sharded && summary.is_labelled == any_labelled) {
                    parts.push(Part { tar, run, class, records: records.clone(), kept: None });
                }
            }
        }
        let has_label = |text: &str| classes.by_spelling.contains_key(text);
        if !index.shard_classes().iter().all(|(text, _)| has_label(text)) {
            parallel::map(&mut parts, |part| {
                let block = index.block(&index.entries()[part.tar]);
                let kept = part.kept.insert(vec![]);
                for number in part.records.clone() {
                    let class = record::read(block, number)?.class;
                    kept.extend(class.filter(|(text, _)| has_label(text)).map(|_| number as u32));
                }
                Ok(())
            })?;
        }
        parts.retain(|part| part.len() > 0);
        parts.sort_by_key(|part| part.class.as_ref().map(|class| class.label));
        let starts =
            parts.iter().scan(0, |row, part| Some(std::mem::replace(row, *row + part.len())));
        Ok(Self { starts: starts.collect(), index, classes, parts })
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.last().zip(self.parts.last()).map_or(0, |(start, part)| start + part.len())
    }

    /// The sample in a row, which is less than `len`.
    pub(crate) fn get(&self, row: usize) -> Result<(&Part, Record<'_>)> {
        let position = self.starts.partition_point(|start| *start <= row) - 1;
        let part = &self.parts[position];
        Ok((part, self.record(part, row - self.starts[position])?))
    }

    /// Each part that a range of rows touches, with the records of those rows.
    pub(crate) fn records_by_part(
        &self,
        rows: Range<usize>,
    ) -> Result<Vec<(&Part, Vec<Record<'_>>)>> {
        let first = self.starts.partition_point(|start| *start <= rows.start).saturating_sub(1);
        let touched = self.parts.iter().zip(&self.starts).skip(first);
        let part_and_records = |(part, &start): (_, &usize)| {
            let in_part = rows.start.saturating_sub(start)..(rows.end - start).min(Part::len(part));
            Ok((
                part,
                in_part
                    .map(|index_in_part| self.record(part, index_in_part))
                    .collect::<Result<_>>()?,
            ))
        };
        touched.take_while(|(_, start)| **start < rows.end).map(part_and_records).collect()
    }

    /// As [`records_by_part`](Self::records_by_part), for rows that are listed in ascending order.
    pub(crate) fn listed_records_by_part(
        &self,
        rows: &[usize],
    ) -> Result<Vec<(&Part, Vec<Record<'_>>)>> {
        let mut by_part = Vec::<(&Part, Vec<_>)>::new();
        for row in rows {
            let (part, record) = self.get(*row)?;
            match by_part.last_mut() {
                Some((last, records)) if std::ptr::eq(*last, part) => records.push(record),
                _ => by_part.push((part, vec![record])),
            }
        }
        Ok(by_part)
    }

    /// A part's sample, counted from its first.
    pub(crate) fn record(&self, part: &Part, index_in_part: usize) -> Result<Record<'_>> {
        let number = part
            .kept
            .as_ref()
            .map_or(part.records.start + index_in_part, |kept| kept[index_in_part] as usize);
        record::read(self.index.block(self.entry(part)), number)
    }

    /// A sample's class, or `None` in shards without labels.
    pub(crate) fn class<'a>(&'a self, part: &'a Part, record: &Record<'_>) -> Option<&'a Class> {
        part.class.as_ref().or_else(|| self.classes.by_spelling.get(record.class?.0))
    }

    pub(crate) fn entry(&self, part: &Part) -> &Entry {
        &self.index.entries()[part.tar]
    }

    pub(crate) fn run(&self, part: &Part) -> &Run {
        &self.entry(part).summary.runs[part.run]
    }
}
