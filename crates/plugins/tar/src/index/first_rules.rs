//! The first release scanned tars by other rules. It knew four extensions of images and only the label
//! `cls`, took the first image of a sample by name, and found fewer shards. Its portable indexes are used
//! for every tar to which that makes no difference.

use crate::files;
use crate::options::SampleLayout;
use crate::record;
use crate::scan::names::split_key;
use crate::scan::{LayoutHint, Summary, fields, hint};

/// Whether a scan without [choices](crate::options::Choices) is sure to give these records today, even if
/// they were made by the first rules. `is_layout_given` says that the tar's hint is not needed.
pub(super) fn agree(name: &str, summary: &Summary, block: &[u8], is_layout_given: bool) -> bool {
    // Any member that was left out may be an image in one of the later formats.
    if summary.skipped_members > 0 || summary.broken_samples > 0 {
        return false;
    }
    let records = (0..summary.len()).map_while(|number| record::read(block, number).ok());
    if summary.settings.layout == SampleLayout::Classes {
        let has_same_hint = || {
            let mut records = records.map(|record| record.name);
            summary.runs.chunk_by(|a, b| a.inner_tar == b.inner_tar).all(|runs| {
                let count = runs.iter().map(|run| run.len).sum();
                let paths = Vec::from_iter(records.by_ref().take(count));
                let is_inner = !runs[0].inner_tar.is_empty();
                let stem = files::stem(if is_inner { &runs[0].inner_tar } else { name });
                let is_alone = summary.settings.by_folder && !is_inner;
                hint(paths.into_iter(), stem, is_alone) == LayoutHint::OnlyImages
            })
        };
        return is_layout_given || has_same_hint();
    }
    let others = || summary.fields.iter().map(String::as_str);
    let has_best_image = |record: record::Record<'_>| {
        let image = split_key(record.name).unwrap_or_default().1.to_lowercase();
        fields::best_image(others().chain([&*image])) == Some(&*image)
    };
    (is_layout_given || summary.hint != LayoutHint::OnlyImages)
        && !others().any(fields::is_label)
        && (!others().any(fields::is_image) || { records }.all(has_best_image))
}
