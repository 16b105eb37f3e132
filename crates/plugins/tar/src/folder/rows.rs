//! Gives each folder its class, and maps row numbers to images.

use std::collections::BTreeMap;

use sourcebook_core::text::natural;

use super::listing::{Folder, Listing, text_of};
use super::options::{FolderLayout, Options};
use crate::class_map::ClassMap;
use crate::classes::{ClassCount, Classes};
use crate::options::{Class, ClassFolder, ClassOrder, SampleLayout};

/// The consecutive rows that one folder gives.
struct Part {
    folder: usize,
    class: Option<Class>,
    first_row: usize,
    /// The positions of its images, unless they are taken in the listing's order.
    order: Option<Vec<usize>>,
}

pub(super) struct Rows {
    pub(super) listing: Listing,
    pub(super) layout: FolderLayout,
    pub(super) classes: Classes,
    /// Every class in the data, and its number of images.
    found: Vec<(String, usize)>,
    parts: Vec<Part>,
    pub(super) len: usize,
}

impl Rows {
    pub(super) fn arrange(listing: Listing, options: &Options, map: Option<&ClassMap>) -> Self {
        let folders = &listing.folders;
        let has_classes = folders.iter().any(|folder| !folder.path.is_empty() && folder.len() > 0);
        let detected = if has_classes { FolderLayout::Classes } else { FolderLayout::Flat };
        let layout = options.layout.unwrap_or(detected);
        let spelling = |folder| match layout {
            FolderLayout::Classes => class_of(folder, options.class_folder),
            FolderLayout::Flat => None,
        };
        let spellings = Vec::from_iter(folders.iter().map(spelling));
        let mut found = BTreeMap::<&[u8], usize>::new();
        for (folder, spelling) in folders.iter().zip(&spellings) {
            if let Some(spelling) = spelling {
                *found.entry(*spelling).or_default() += folder.len();
            }
        }
        // Without a class map, an empty folder keeps its label, so that no later class shifts.
        found.retain(|_, count| *count > 0 || map.is_none());
        let found = Vec::from_iter(found.into_iter().map(|(name, count)| (text_of(name), count)));
        let classes = match (map, options.class_order) {
            (Some(map), _) => Classes::mapped(&counts(&found), SampleLayout::Classes, map),
            (None, order @ Some(ClassOrder::Natural)) => {
                Classes::number(&counts(&found), SampleLayout::Classes, order)
            }
            (None, _) => Classes::in_order(found.iter().map(|(name, _)| &**name)),
        };

        let is_natural = options.sample_order == Some(ClassOrder::Natural);
        let positions = match is_natural {
            true => natural_order(folders.iter().map(|folder| &*folder.path)),
            false => Vec::from_iter(0..folders.len()),
        };
        let part = |position: usize| {
            let folder = &folders[position];
            let class = spellings[position].and_then(|it| classes.by_spelling.get(&text_of(it)));
            (folder.len() > 0 && (class.is_some() || layout == FolderLayout::Flat)).then(|| Part {
                folder: position,
                class: class.cloned(),
                first_row: 0,
                order: is_natural.then(|| natural_order(folder.names())),
            })
        };
        let mut parts = Vec::from_iter(positions.into_iter().filter_map(part));
        parts.sort_by_key(|part| part.class.as_ref().map(|class| class.label));
        let mut len = 0;
        for part in &mut parts {
            part.first_row = len;
            len += folders[part.folder].len();
        }
        Self { listing, layout, classes, found, parts, len }
    }

    pub(super) fn found_classes(&self) -> Vec<ClassCount<'_>> {
        counts(&self.found)
    }

    /// The label of each run of rows that have the same, and its length.
    pub(super) fn runs(&self) -> impl Iterator<Item = (Option<i64>, usize)> {
        let label = |part: &Part| part.class.as_ref().map(|class| class.label);
        self.parts.chunk_by(move |a, b| label(a) == label(b)).map(move |parts| {
            let lengths = parts.iter().map(|part| self.listing.folders[part.folder].len());
            (label(&parts[0]), lengths.sum())
        })
    }

    /// The path of the image in a row, from the source's folder.
    pub(super) fn path(&self, row: usize) -> Vec<u8> {
        let part = self.part(row);
        let position = row - part.first_row;
        let position = part.order.as_ref().map_or(position, |order| order[position]);
        self.listing.folders[part.folder].path_of(position)
    }

    pub(super) fn class(&self, row: usize) -> Option<&Class> {
        self.part(row).class.as_ref()
    }

    fn part(&self, row: usize) -> &Part {
        &self.parts[self.parts.partition_point(|part| part.first_row <= row) - 1]
    }
}

/// The class that a folder makes or belongs to. The source's own folder has none.
fn class_of(folder: &Folder, choice: Option<ClassFolder>) -> Option<&[u8]> {
    let mut names = folder.path.split(|byte| *byte == b'/');
    let name = match choice {
        Some(ClassFolder::Parent) => names.next_back().filter(|_| folder.len() > 0),
        Some(ClassFolder::Top) | None => names.next(),
    };
    name.filter(|name| !name.is_empty())
}

fn counts(found: &[(String, usize)]) -> Vec<ClassCount<'_>> {
    found.iter().map(|(name, count)| (&**name, *count)).collect()
}

fn natural_order<'a>(names: impl Iterator<Item = &'a [u8]>) -> Vec<usize> {
    let texts = Vec::from_iter(names.map(text_of));
    let mut order = Vec::from_iter(0..texts.len());
    natural::sort(&mut order, |position| &texts[position]);
    order
}
