//! Which image lies where, for all tars of a source.

use arrow_array::LargeStringArray;
use arrow_array::builder::LargeStringBuilder;
use serde::Deserialize;
use sourcebook_core::plugin::storage::{Kind, Location, Object};
use sourcebook_core::plugin::{Args, parallel};
use sourcebook_core::{Error, ErrorKind, Result};

use crate::natural::NaturalKey;
use crate::scan::{Scan, scan};

const COMPRESSED_ENDINGS: [&str; 5] = [".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst"];

#[derive(Deserialize)]
pub(crate) struct Options {
    class_order: Option<ClassOrder>,
    sample_order: Option<SampleOrder>,
    /// Set when one tar of a larger source is opened alone.
    #[serde(rename = "_first_label")]
    first_label: Option<u32>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum ClassOrder {
    Natural,
    Text,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum SampleOrder {
    Natural,
    Archive,
}

/// The samples, class by class.
pub(crate) struct Index {
    pub(crate) classes: Vec<String>,
    pub(crate) first_label: u32,
    pub(crate) tars: Vec<ClassTar>,
    pub(crate) names: LargeStringArray,
    /// Each sample's offset and size in its tar.
    pub(crate) places: Vec<(u64, u64)>,
    pub(crate) skipped: usize,
}

pub(crate) struct ClassTar {
    pub(crate) object: Object,
    pub(crate) class: usize,
    pub(crate) samples: std::ops::Range<usize>,
}

impl Index {
    pub(crate) fn build(args: &Args) -> Result<Self> {
        let options: Options = args.parse()?;
        let mut tars = find_tars(args)?;
        match options.class_order {
            Some(ClassOrder::Text) => tars.sort_by_cached_key(|tar| tar.stem().into_owned()),
            _ => tars.sort_by_cached_key(|tar| NaturalKey::new(&tar.stem())),
        }
        let scans = parallel::map(&tars, |location| {
            let tar = args.storage().open(location)?;
            let mut found = scan(&tar).map_err(|error| error.at(location))?;
            if options.sample_order != Some(SampleOrder::Archive) {
                found.images.sort_by_cached_key(|image| NaturalKey::new(&image.name));
            }
            Ok((tar, found))
        })?;
        if let [(tar, found)] = scans.as_slice()
            && options.first_label.is_none()
            && !args.is_collection()?
            && args.location()? == tar.location()
        {
            refuse_class_folders(found).map_err(|error| error.at(tar))?;
        }
        let index = Self::of_scans(scans, options.first_label.unwrap_or(0));
        if index.places.is_empty() {
            let cause = "no tar holds a member that ends in .jpg, .jpeg, .png or .webp";
            return Err(Error::invalid_data(cause).at(&args.locations()?[0]));
        }
        Ok(index)
    }

    /// As in timm, a tar without images takes no class number.
    fn of_scans(scans: Vec<(Object, Scan)>, first_label: u32) -> Self {
        let (mut classes, mut tars, mut places) = (Vec::<String>::new(), Vec::new(), Vec::new());
        let (mut names, skipped) =
            (LargeStringBuilder::new(), scans.iter().map(|(_, s)| s.skipped).sum());
        for (object, found) in scans.into_iter().filter(|(_, found)| !found.images.is_empty()) {
            let class = object.location().stem().into_owned();
            if classes.last() != Some(&class) {
                classes.push(class);
            }
            let first = places.len();
            for image in found.images {
                names.append_value(image.name);
                places.push((image.offset, image.size));
            }
            tars.push(ClassTar { object, class: classes.len() - 1, samples: first..places.len() });
        }
        Self { classes, first_label, tars, names: names.finish(), places, skipped }
    }

    pub(crate) fn tar_of(&self, sample: usize) -> &ClassTar {
        &self.tars[self.tars.partition_point(|tar| tar.samples.end <= sample)]
    }
}

/// Compressed tars count, so that they are refused aloud and not left out.
pub(crate) fn is_tar(location: &Location) -> bool {
    !location.name().starts_with('.') && (location.has_extension("tar") || is_compressed(location))
}

fn is_compressed(location: &Location) -> bool {
    let name = location.name().to_lowercase();
    COMPRESSED_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn find_tars(args: &Args) -> Result<Vec<Location>> {
    let mut tars = Vec::new();
    for location in args.locations()? {
        if args.storage().kind(location)? != Some(Kind::Folder) {
            tars.push(location.clone());
            continue;
        }
        let before = tars.len();
        tars.extend(args.storage().files_in(location)?.into_iter().filter(is_tar));
        if tars.len() == before {
            return Err(
                Error::new(ErrorKind::NotFound, "the folder holds no .tar file").at(location)
            );
        }
    }
    match tars.iter().find(|tar| is_compressed(tar)) {
        Some(tar) => {
            Err(Error::unsupported("a compressed tar has no random access; decompress it first")
                .at(tar))
        }
        None => Ok(tars),
    }
}

/// In a tar that is named alone, folders usually are the classes, and one label for all would be wrong.
fn refuse_class_folders(found: &Scan) -> Result<()> {
    match found.images.iter().find(|image| image.name.contains('/')) {
        Some(image) => Err(Error::unsupported(format!(
            "'{}' suggests a tar of class folders; only one tar for each class can be read. \
             If this tar is one class, name its folder, or give it in a list",
            image.name
        ))),
        None => Ok(()),
    }
}
