//! Turns one tar into a block of records, and a summary of what they are.

mod class_tars;
pub(crate) mod fields;
mod headers;
mod layout;
mod members;
pub(crate) mod names;
mod shards;
mod summary;
mod walk;
mod window;

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::{Object, Progress};

pub(crate) use self::layout::{Numbering, hint};
use self::members::Listing;
pub(crate) use self::shards::require_few_fields;
pub(crate) use self::summary::{LayoutHint, Run, ScanRequest, Summary};
use crate::files;
use crate::options::SampleLayout;
use crate::record::Records;

/// Scans a tar, on several threads if `is_parallel`. Damage does not fail the scan. It is recorded in
/// the summary, so that one index serves both values of `on_error`.
pub(crate) fn scan(
    tar: &Object,
    stem: &str,
    request: ScanRequest<'_>,
    is_parallel: bool,
    progress: &Progress,
) -> Result<(Summary, Vec<u8>)> {
    let mut listings = members::list(tar, is_parallel, progress)?;
    let choices = request.choices;
    if let Some(field) = choices.label.as_deref().filter(|field| !fields::is_label(field)) {
        listings.iter_mut().try_for_each(|listing| listing.read_labels(tar, field))?;
    }
    // The members of different inner tars have nothing to do with each other.
    let own_hint = |listing: &Listing| {
        let paths = listing.members.iter().map(|member| listing.name(member));
        match listing.inner_tar.as_str() {
            "" => hint(paths, stem, request.by_folder),
            inner_tar => hint(paths, files::stem(inner_tar), false),
        }
    };
    let hint = LayoutHint::of_all(listings.iter().map(own_hint));
    let mut summary = Summary::new(request.settings([hint].into_iter()), hint);
    for Listing { skipped, damage, .. } in &listings {
        summary.skipped_members += skipped;
        damage.iter().for_each(|problem| summary.add_damage(problem.clone()));
    }
    let runs = match summary.settings.layout {
        SampleLayout::Classes => {
            class_tars::arrange(&listings, stem, choices.class_folder, &mut summary)?
        }
        SampleLayout::Webdataset => shards::arrange(&listings, choices, &mut summary)?,
    };
    let block = Records::join(runs.iter().map(|(_, records)| records))?;
    summary.runs = runs.into_iter().map(|(run, _)| run).filter(|run| run.len > 0).collect();
    Ok((summary, block))
}
