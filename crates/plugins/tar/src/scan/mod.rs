//! Turns one tar into a block of records, and a summary of what they are.

mod class_tars;
mod headers;
mod members;
pub(crate) mod names;
mod shards;
mod walk;
mod window;

use serde::{Deserialize, Serialize};
use sourcebook_core::Result;
use sourcebook_core::plugin::storage::{Object, Progress};

use self::members::Listing;
pub(crate) use self::shards::require_few_fields;
use crate::options::{Layout, SampleOrder};
use crate::record::Records;

/// What the user's arguments ask of a scan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub(crate) layout: Option<Layout>,
    pub(crate) order: Option<SampleOrder>,
    /// Whether folders are classes, as in a tar that is named alone.
    pub(crate) by_folder: bool,
}

/// All that decides a tar's records, besides the tar.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub(crate) struct Reading {
    pub(crate) layout: Layout,
    order: SampleOrder,
    by_folder: bool,
}

impl Request {
    /// How each tar of a source is to be read, given what they all look like.
    pub(crate) fn reading(self, looks: impl Iterator<Item = Look> + Clone) -> Reading {
        let any = |wanted| looks.clone().any(|look| look == wanted);
        let is_sharded = any(Look::Labelled) || (any(Look::Captioned) && !any(Look::Plain));
        let detected = if is_sharded { Layout::Webdataset } else { Layout::Classes };
        let layout = self.layout.unwrap_or(detected);
        let (order, by_folder) = match layout {
            Layout::Classes => (SampleOrder::Natural, self.by_folder),
            Layout::Webdataset => (SampleOrder::Archive, false),
        };
        Reading { layout, order: self.order.unwrap_or(order), by_folder }
    }
}

/// What one tar suggests of its source's layout.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub(crate) enum Look {
    NoImages,
    Plain,
    /// It is named as a shard, and every image has a `.json` or `.txt` of its own.
    Captioned,
    /// An image has a `.cls`.
    Labelled,
}

/// Consecutive records from one tar, inner or outer. They make one partition.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Run {
    /// Empty in a shard, whose records have classes of their own.
    pub(crate) class: String,
    pub(crate) within: String,
    pub(crate) len: usize,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Summary {
    pub(crate) reading: Reading,
    pub(crate) look: Look,
    pub(crate) runs: Vec<Run>,
    /// A shard's fields, besides the image and `cls`.
    pub(crate) fields: Vec<String>,
    /// Whether the records have a class.
    pub(crate) is_labelled: bool,
    pub(crate) skipped_members: usize,
    /// How many samples have no record because of a fault.
    pub(crate) broken_samples: usize,
    /// Whether the scan had to stop early.
    pub(crate) is_damaged: bool,
    pub(crate) first_fault: Option<String>,
    /// What was read one way, but may have been meant in another.
    pub(crate) doubts: Vec<String>,
}

impl Summary {
    /// Of a tar that holds nothing.
    pub(crate) fn new(reading: Reading, look: Look) -> Self {
        Self {
            reading,
            look,
            runs: Vec::new(),
            fields: Vec::new(),
            is_labelled: false,
            skipped_members: 0,
            broken_samples: 0,
            is_damaged: false,
            first_fault: None,
            doubts: Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.runs.iter().fold(0, |len, run| len.saturating_add(run.len))
    }

    pub(crate) fn add_damage(&mut self, fault: String) {
        self.is_damaged = true;
        self.first_fault.get_or_insert(fault);
    }
}

/// Damage is no error here: it is noted, so that one index serves both values of `on_error`.
/// `is_shared` says that there are threads to spare.
pub(crate) fn scan(
    tar: &Object,
    stem: &str,
    request: Request,
    is_shared: bool,
    progress: &Progress,
) -> Result<(Summary, Vec<u8>)> {
    let listings = members::list(tar, is_shared, progress)?;
    let look = shards::look(&listings, stem);
    let mut summary = Summary::new(request.reading([look].into_iter()), look);
    for Listing { skipped, damage, .. } in &listings {
        summary.skipped_members += skipped;
        damage.iter().for_each(|fault| summary.add_damage(fault.clone()));
    }
    let runs = match summary.reading.layout {
        Layout::Classes => class_tars::arrange(&listings, stem, &mut summary)?,
        Layout::Webdataset => shards::arrange(&listings, &mut summary)?,
    };
    let block = Records::join(runs.iter().map(|(_, records)| records))?;
    summary.runs = runs.into_iter().map(|(run, _)| run).filter(|run| run.len > 0).collect();
    Ok((summary, block))
}
