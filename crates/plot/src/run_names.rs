//! Short names that tell the sources or files of a plot apart.
//!
//! The folders that all of them share are left out, since pictures get shared and a folder may be
//! private.

use std::collections::HashSet;

use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Result, Source};

/// A source's name in its catalog, or else the key of its node.
pub(crate) fn entry_of(source: &Source) -> Option<&str> {
    let config = source.config();
    match config.place_or_path().rsplit_once(", entry '") {
        Some((_, entry)) => Some(entry.trim_end_matches('\'')),
        None => Some(config.args.get("key")?.as_str()?.trim_start_matches('/')),
    }
}

pub(crate) fn have_one_entry<'a>(sources: impl Iterator<Item = &'a Source>) -> bool {
    HashSet::<_>::from_iter(sources.map(entry_of)).len() == 1
}

pub(crate) fn of_files<'a>(files: impl Iterator<Item = &'a Location>) -> Vec<String> {
    distinct(&shortened(&Vec::from_iter(files.map(path_of))))
}

/// Names each source by its entry, by its file, or by both if neither is enough.
pub(crate) fn of_sources<'a>(sources: impl Iterator<Item = &'a Source>) -> Result<Vec<String>> {
    let sources = Vec::from_iter(sources);
    let entries = Vec::from_iter(sources.iter().map(|source| entry_of(source).unwrap_or_default()));
    let different = HashSet::<_>::from_iter(entries.iter().copied());
    if different.len() == entries.len() && !different.contains("") {
        return Ok(entries.into_iter().map(str::to_owned).collect());
    }
    let first_path = |source: &&Source| {
        Ok(source.file_locations()?.first().map(path_of).unwrap_or_else(|| "source".to_owned()))
    };
    let mut labels = shortened(&sources.iter().map(first_path).collect::<Result<Vec<_>>>()?);
    if different.len() > 1 {
        for (label, entry) in labels.iter_mut().zip(entries) {
            *label = format!("{label} {entry}").trim_end().to_owned();
        }
    }
    Ok(distinct(&labels))
}

/// Numbers the labels that repeat an earlier one.
pub(crate) fn distinct(labels: &[String]) -> Vec<String> {
    let mut seen = HashSet::new();
    let unique = |(label, number): (&String, usize)| match seen.insert(label.clone()) {
        true => label.clone(),
        false => format!("{label} #{number}"),
    };
    labels.iter().zip(1..).map(unique).collect()
}

fn path_of(file: &Location) -> String {
    match file.is_member() {
        true => format!("{}/{}", file.outermost().key(), file.key()),
        false => file.key().into_owned(),
    }
}

/// The paths, without the leading folders that they all have.
fn shortened(paths: &[String]) -> Vec<String> {
    let first = paths.first().map_or("", String::as_str);
    let mut folder_ends = first.rmatch_indices('/').map(|(at, _)| at + 1);
    let shared = folder_ends.find(|end| paths.iter().all(|path| path.starts_with(&first[..*end])));
    paths.iter().map(|path| path[shared.unwrap_or(0)..].to_owned()).collect()
}
