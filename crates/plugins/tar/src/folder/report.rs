//! Accounts for everything below the folder that is not a row: as an error, a notice or metadata.

use serde_json::json;
use sourcebook_core::plugin::storage::{Location, notice};
use sourcebook_core::{Error, Mapping, Result};

use super::listing::text_of;
use super::options::{FolderLayout, Options};
use super::rows::Rows;
use super::walk::Walk;
use crate::class_report::{ClassReport, first_names};
use crate::scan::names;

const SPLITS: [&str; 5] = ["test", "train", "val", "valid", "validation"];

/// Returns the source's metadata, or the error that keeps the source from opening. `left_out` is the walk
/// without its listing.
pub(super) fn make(
    root: &Location,
    rows: &Rows,
    left_out: Walk,
    options: &Options,
) -> Result<Mapping> {
    let classes = ClassReport::new(&rows.classes, rows.found_classes());
    let mut metadata = Mapping::from_iter([("layout".into(), json!(rows.layout))]);
    metadata.extend(classes.metadata());
    metadata.insert("skipped_files".into(), left_out.skipped.into());

    let links = left_out.broken_links.len();
    let folders = left_out.unreadable_folders.len();
    match left_out.unreadable_folders.into_iter().chain(left_out.broken_links).next() {
        Some(problem) if !options.skips_broken() || rows.len == 0 => return Err(problem),
        Some(problem) => notice(format!(
            "left out {links} broken sample(s) and {folders} unreadable folder(s); \
             the first problem: {problem}"
        )),
        None => {}
    }
    if options.skips_broken() {
        metadata.insert("broken_samples".into(), links.into());
        metadata.insert("unreadable_folders".into(), folders.into());
    }
    if options.class_map.is_some() && rows.listing.folders.iter().any(|folder| folder.len() > 0) {
        classes.require_mapped_class().map_err(|error| error.in_file(root))?;
        metadata.extend(classes.tell_of_class_map(root));
    }
    if rows.len == 0 {
        let place = match options.layout {
            Some(FolderLayout::Classes) => "in a folder below it",
            Some(FolderLayout::Flat) => "directly in it",
            None => "in it or below it",
        };
        let cause = format!("no file {place} ends in {}", names::image_endings());
        return Err(Error::invalid_data(cause).in_file(root));
    }
    for doubt in doubts(rows, &left_out.hidden, options) {
        notice(format!("{root}: {doubt}"));
    }
    Ok(metadata)
}

/// What was read one way, but may have been meant in another.
fn doubts(rows: &Rows, hidden: &[Vec<u8>], options: &Options) -> Vec<String> {
    let mut doubts = Vec::new();
    let folders = || rows.listing.folders.iter().filter(|folder| folder.len() > 0);
    if let Some(loose) = folders().find(|folder| folder.path.is_empty())
        && rows.layout == FolderLayout::Classes
        && options.layout.is_none()
    {
        doubts.push(format!(
            "{} image(s) such as '{}' lie outside the class folders and are left out. Set \
             `layout: flat` to read only those, or `layout: classes` to confirm",
            loose.len(),
            text_of(loose.name(0))
        ));
    }
    let found = rows.found_classes();
    let empty =
        Vec::from_iter(found.iter().filter(|(_, count)| *count == 0).map(|(name, _)| *name));
    if !empty.is_empty() {
        doubts.push(format!(
            "the classes {} hold no image, and keep their labels; a class_map can leave them out",
            first_names(empty.into_iter())
        ));
    }
    let is_split = |name: &str| SPLITS.iter().any(|split| split.eq_ignore_ascii_case(name));
    if !found.is_empty()
        && found.iter().all(|(name, count)| is_split(name) || *count == 0)
        && options.class_folder.is_none()
        && options.class_map.is_none()
    {
        doubts.push(format!(
            "the classes {} are named like splits. Open one of those folders, or set \
             `class_folder: parent` to join them, or `class_folder: top` to confirm",
            first_names(found.iter().map(|(name, _)| *name))
        ));
    }
    if !hidden.is_empty() {
        let paths = Vec::from_iter(hidden.iter().map(|path| text_of(path)));
        doubts.push(format!(
            "the images in the hidden folders {} are left out, although torchvision reads them",
            first_names(paths.iter().map(String::as_str))
        ));
    }
    doubts
}
