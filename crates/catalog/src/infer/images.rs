//! Finds the folders of images among those that a survey has walked.
//!
//! Images are only counted during the walk. Whether a folder is a class, or a data set of its own, shows
//! once its neighbours are known.

use std::collections::{BTreeMap, HashMap};

use sourcebook_core::plugin::storage::Location;

use super::passed_over::extension;

pub(super) const DRIVER: &str = "image_folder";

/// Folders that all have such names, with or without a number, are parts of a data set and not classes.
const PART_NAMES: [&str; 11] = [
    "annotations",
    "depth",
    "images",
    "imgs",
    "labels",
    "masks",
    "test",
    "train",
    "val",
    "valid",
    "validation",
];

/// What lies directly in each folder.
#[derive(Default)]
pub(super) struct ImageCounts(BTreeMap<Location, Content>);

#[derive(Default)]
struct Content {
    images: Vec<Location>,
    other_files: usize,
    folders: Vec<Location>,
}

/// What becomes of the images.
#[derive(Default)]
pub(super) struct Division {
    /// Each folder to make an entry of, and the `layout` that it needs, if any.
    pub(super) sets: Vec<(Location, Option<&'static str>)>,
    /// The images that are figures beside other data, or lie outside the classes.
    pub(super) strays: Vec<Location>,
}

impl ImageCounts {
    /// Notes a folder's content, and takes the images out of `files`. One file stands for all that have its
    /// extension, since `is_image` opens it. That gives `None` for a file that does not open.
    pub(super) fn set_aside(
        &mut self,
        folder: &Location,
        files: &mut Vec<Location>,
        folders: &[Location],
        is_image: impl Fn(&Location) -> Option<bool>,
    ) {
        let mut known = HashMap::new();
        let images = Vec::from_iter(files.extract_if(.., |file| {
            let answer = known.entry(extension(&file.name())).or_insert(None);
            *answer = answer.or_else(|| is_image(file));
            *answer == Some(true)
        }));
        let content = Content { images, other_files: files.len(), folders: folders.to_vec() };
        self.0.insert(folder.clone(), content);
    }

    pub(super) fn divide(&self, root: &Location) -> Division {
        let mut division = Division::default();
        let mut pending = vec![root];
        while let Some(folder) = pending.pop() {
            let Some(content) = self.0.get(folder) else { continue };
            let has_classes = self.are_classes(&content.folders);
            let is_flat = self.is_of_images(folder) && !has_classes;
            let needs_layout = match has_classes {
                true => (!content.images.is_empty()).then_some("classes"),
                false => (!content.folders.is_empty()).then_some("flat"),
            };
            division.sets.extend((has_classes || is_flat).then(|| (folder.clone(), needs_layout)));
            division.strays.extend(content.images.iter().filter(|_| !is_flat).cloned());
            pending.extend(content.folders.iter().rev().filter(|_| !has_classes));
        }
        division
    }

    fn are_classes(&self, folders: &[Location]) -> bool {
        let classes = Vec::from_iter(folders.iter().filter(|folder| self.is_class(folder)));
        let is_part = |folder: &&Location| {
            let name = folder.name().to_lowercase();
            PART_NAMES.contains(&name.trim_end_matches(|c: char| !c.is_alphabetic()))
        };
        let is_mostly_images = |folder| self.surplus_of_images(folder) >= 0;
        classes.len() > 1 && !classes.iter().all(is_part) && folders.iter().all(is_mostly_images)
    }

    /// A class has its images directly in it or, as in `n01443537/images/`, in its only folder.
    fn is_class(&self, folder: &Location) -> bool {
        let folders = self.0.get(folder).map(|content| &content.folders[..]);
        self.is_of_images(folder) || matches!(folders, Some([only]) if self.is_of_images(only))
    }

    fn is_of_images(&self, folder: &Location) -> bool {
        self.0.get(folder).is_some_and(|content| content.images.len() >= content.other_files.max(1))
    }

    /// How many more images than other files lie below a folder.
    fn surplus_of_images(&self, folder: &Location) -> isize {
        self.0.get(folder).map_or(0, |content| {
            let below = content.folders.iter().map(|inner| self.surplus_of_images(inner));
            content.images.len() as isize - content.other_files as isize + below.sum::<isize>()
        })
    }
}
