//! What a scan is asked for, and what it reports besides the records. The index stores the report.

use serde::{Deserialize, Serialize};

use crate::options::{Choices, SampleLayout, SampleOrder};

/// What the user's arguments ask of a scan.
#[derive(Clone, Copy)]
pub(crate) struct ScanRequest<'a> {
    pub(crate) choices: &'a Choices,
    pub(crate) layout: Option<SampleLayout>,
    pub(crate) order: Option<SampleOrder>,
    /// Whether folders are classes, as in a tar that is named alone.
    pub(crate) by_folder: bool,
}

/// The settings that a tar was scanned with. Together with the tar, they determine its records.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub(crate) struct ScanSettings {
    pub(crate) layout: SampleLayout,
    pub(super) order: SampleOrder,
    pub(crate) by_folder: bool,
}

impl ScanRequest<'_> {
    /// How each tar of a source is to be read, given what they all look like.
    pub(crate) fn settings(self, hints: impl Iterator<Item = LayoutHint>) -> ScanSettings {
        let is_sharded =
            matches!(LayoutHint::of_all(hints), LayoutHint::Labelled | LayoutHint::SharedKeys);
        let detected = if is_sharded { SampleLayout::Webdataset } else { SampleLayout::Classes };
        let layout = self.layout.unwrap_or(detected);
        let (order, by_folder) = match layout {
            SampleLayout::Classes => (SampleOrder::Natural, self.by_folder),
            SampleLayout::Webdataset => (SampleOrder::Archive, false),
        };
        ScanSettings { layout, order: self.order.unwrap_or(order), by_folder }
    }
}

/// What one tar suggests of its source's layout.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub(crate) enum LayoutHint {
    NoImages,
    /// It has images, and no sign of being a shard.
    OnlyImages,
    /// Most of its images share their key with other members, as in a shard.
    SharedKeys,
    /// An image has a `.cls`.
    Labelled,
}

impl LayoutHint {
    /// What several tars suggest together.
    pub(super) fn of_all(hints: impl Iterator<Item = Self>) -> Self {
        let hints = Vec::from_iter(hints);
        let count = |wanted| hints.iter().filter(|hint| **hint == wanted).count();
        match (count(Self::Labelled), count(Self::SharedKeys), count(Self::OnlyImages)) {
            (1.., ..) => Self::Labelled,
            (0, 0, 0) => Self::NoImages,
            (0, shards, others) if shards > others => Self::SharedKeys,
            _ => Self::OnlyImages,
        }
    }
}

/// Consecutive records from one tar, inner or outer. They make one partition.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Run {
    /// Empty in a shard, whose records have classes of their own.
    pub(crate) class: String,
    pub(crate) inner_tar: String,
    pub(crate) len: usize,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Summary {
    pub(crate) settings: ScanSettings,
    pub(crate) hint: LayoutHint,
    pub(crate) runs: Vec<Run>,
    /// A shard's fields, besides the image and `cls`.
    pub(crate) fields: Vec<String>,
    /// Whether the records have a class.
    pub(crate) is_labelled: bool,
    pub(crate) skipped_members: usize,
    /// How many samples have no record because they are malformed.
    pub(crate) broken_samples: usize,
    /// Whether the scan had to stop early.
    pub(crate) is_damaged: bool,
    pub(crate) first_error: Option<String>,
    /// Warnings about members that were read one way, but may have been meant in another.
    pub(crate) warnings: Vec<String>,
}

impl Summary {
    /// The summary of a tar that holds nothing.
    pub(crate) fn new(settings: ScanSettings, hint: LayoutHint) -> Self {
        Self {
            settings,
            hint,
            runs: Vec::new(),
            fields: Vec::new(),
            is_labelled: false,
            skipped_members: 0,
            broken_samples: 0,
            is_damaged: false,
            first_error: None,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.runs.iter().fold(0, |len, run| len.saturating_add(run.len))
    }

    pub(crate) fn add_damage(&mut self, problem: String) {
        self.is_damaged = true;
        self.first_error.get_or_insert(problem);
    }
}
