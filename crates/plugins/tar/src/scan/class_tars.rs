//! The `classes` layout, in which an image's class is its tar or its folder.

use std::collections::{BTreeMap, HashSet};

use sourcebook_core::Result;
use sourcebook_core::plugin::parallel;
use sourcebook_core::text::natural;

use super::members::{Listing, Member};
use super::names;
use super::summary::{Run, Summary};
use crate::files;
use crate::options::{ClassFolder, SampleOrder};
use crate::record::{Record, Records};

/// The images of one class in one tar.
struct ClassImages<'a> {
    class: &'a str,
    listing: &'a Listing,
    images: Vec<&'a Member>,
}

pub(super) fn arrange(
    listings: &[Listing],
    stem: &str,
    class_folder: Option<ClassFolder>,
    summary: &mut Summary,
) -> Result<Vec<(Run, Records)>> {
    let mut groups = Vec::new();
    for listing in listings {
        let is_image = |member: &&Member| names::is_image(listing.name(member));
        let images = Vec::from_iter(listing.members.iter().filter(is_image));
        summary.skipped_members += listing.members.len() - images.len();
        match listing.inner_tar.as_str() {
            _ if images.is_empty() => {}
            "" if summary.settings.by_folder => {
                groups.extend(by_folder(
                    listing,
                    &images,
                    stem,
                    class_folder,
                    &mut summary.warnings,
                ));
            }
            "" => groups.push(ClassImages { class: stem, listing, images }),
            inner => groups.push(ClassImages { class: files::stem(inner), listing, images }),
        }
    }
    let is_loose = |group: &&ClassImages<'_>| {
        group.listing.inner_tar.is_empty() && !group.listing.name(group.images[0]).contains('/')
    };
    if let Some(loose) = groups.iter().find(is_loose).filter(|_| groups.len() > 1) {
        let name = loose.listing.name(loose.images[0]);
        summary.warnings.push(format!(
            "images such as '{name}' lie outside the classes, and form the class '{stem}'; \
             a class_map can leave it out"
        ));
    }
    summary.is_labelled = true;

    let order = summary.settings.order;
    let runs = parallel::map(groups, |group| group.into_run(order))?;
    let repeated = runs.iter().find_map(|(.., repeated)| repeated.as_ref());
    summary.warnings.extend(repeated.cloned());
    Ok(runs.into_iter().map(|(run, records, _)| (run, records)).collect())
}

/// Groups the images by a folder above them. Unless `choice` says otherwise, that is the one that they lie
/// directly in, as in timm.
fn by_folder<'a>(
    listing: &'a Listing,
    images: &[&'a Member],
    stem: &'a str,
    choice: Option<ClassFolder>,
    warnings: &mut Vec<String>,
) -> Vec<ClassImages<'a>> {
    let folder = |member: &Member| names::split_name(listing.name(member)).0;
    let parts = |path: &'a str| path.split('/').filter(|part| !matches!(*part, "" | "."));
    let runs = Vec::from_iter(images.chunk_by(|a, b| folder(a) == folder(b)));
    // Folders that hold all the others, such as `train/`, are no classes.
    let paths = runs.iter().map(|run| folder(run[0])).filter(|path| !path.is_empty());
    let first = paths.clone().next().unwrap_or_default();
    let shared = |path| parts(first).zip(parts(path)).take_while(|(a, b)| a == b).count();
    let top_level = paths.map(|path| shared(path).min(parts(path).count().saturating_sub(1))).min();

    let mut classes = BTreeMap::new();
    let mut merged = None;
    let mut nested = None;
    for neighbours in runs {
        let path = folder(neighbours[0]);
        let parent = parts(path).next_back().unwrap_or(stem);
        let top = parts(path).nth(top_level.unwrap_or(0)).unwrap_or(stem);
        let class = if choice == Some(ClassFolder::Top) { top } else { parent };
        let (first_path, images) = classes.entry(class).or_insert((path, Vec::new()));
        images.extend(neighbours);
        if *first_path != path && merged.is_none() {
            merged =
                Some(format!("the folders '{first_path}' and '{path}' form one class, '{class}'"));
        }
        if top != parent && nested.is_none() {
            nested =
                Some(format!("the images in '{path}' are of the class '{parent}', not '{top}'"));
        }
    }
    warnings.extend(merged.or(nested).filter(|_| choice.is_none()).map(|doubt| {
        format!(
            "{doubt}, since an image's class is the folder that it lies directly in. Set \
             `class_folder: top` for torchvision's classes, or `class_folder: parent` to confirm"
        )
    }));
    classes.into_iter().map(|(class, (_, images))| ClassImages { class, listing, images }).collect()
}

impl ClassImages<'_> {
    /// The run and its records, and a warning if a name is stored twice.
    fn into_run(mut self, order: SampleOrder) -> Result<(Run, Records, Option<String>)> {
        let name = |member: &Member| self.listing.name(member);
        match order {
            SampleOrder::Natural => natural::sort(&mut self.images, name),
            SampleOrder::Text => self.images.sort_by_key(|image| names::split_name(name(image))),
            SampleOrder::Archive => {}
        }
        let repeated = if order == SampleOrder::Archive {
            let mut seen = HashSet::with_capacity(self.images.len());
            self.images.iter().map(|image| name(image)).find(|name| !seen.insert(*name))
        } else {
            let pair = self.images.windows(2).find(|pair| name(pair[0]) == name(pair[1]));
            pair.map(|pair| name(pair[0]))
        };
        let repeated = repeated.map(|name| {
            self.listing
                .with_inner_tar(&format!("'{name}' is stored twice, and each copy is a sample"))
        });
        let mut records = Records::default();
        for image in &self.images {
            records.push(&Record::new(name(image), image.extent, image.header_crc))?;
        }
        let class = self.class.to_owned();
        let inner_tar = self.listing.inner_tar.clone();
        Ok((Run { class, inner_tar, len: records.len() }, records, repeated))
    }
}
