//! Tells shards from class tars, by whether their members share keys.

use std::collections::{HashMap, HashSet};

use super::names;
use super::summary::LayoutHint;

/// A shard's number usually has at least this many digits.
const SHARD_DIGITS: usize = 3;

/// Whether a tar's name ends in a number of its own. ImageNet's `n01440764` does not.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Numbering {
    None,
    /// Like `7` or `part-12`, which could as well number a class.
    Short,
    /// Like `00042`, `train-0042` or `shard7`.
    Shard,
}

impl Numbering {
    pub(crate) fn of(stem: &str) -> Self {
        let prefix = stem.trim_end_matches(|c: char| c.is_ascii_digit());
        match stem.len() - prefix.len() {
            _ if prefix.contains("shard") => Self::Shard,
            _ if prefix.ends_with(char::is_alphabetic) => Self::None,
            0 => Self::None,
            SHARD_DIGITS.. => Self::Shard,
            _ => Self::Short,
        }
    }
}

/// The members that have one key.
#[derive(Default)]
struct Group {
    members: usize,
    images: usize,
    has_label: bool,
    has_common_field: bool,
}

/// What the paths of a tar's members and its name suggest about the layout. `is_alone` says that the tar
/// is the whole source.
pub(crate) fn hint<'a>(
    paths: impl Iterator<Item = &'a str> + Clone,
    stem: &str,
    is_alone: bool,
) -> LayoutHint {
    if !paths.clone().any(names::is_image) {
        return LayoutHint::NoImages;
    }
    let members = paths.clone().filter_map(names::split_key);
    let first_field = members.clone().next().map(|(_, field)| field);
    if members.clone().all(|(_, field)| Some(field) == first_field) {
        return LayoutHint::OnlyImages;
    }

    let common = common_fields(members);
    let is_shard_name = Numbering::of(stem) == Numbering::Shard;
    let mut groups = HashMap::<&str, Group>::new();
    for path in paths.clone() {
        let Some((key, field)) = names::split_key(path) else { continue };
        let group = groups.entry(key).or_default();
        // XML is the usual form of the annotations beside a class's images, and is rare in shards.
        group.members += usize::from(is_shard_name || !names::has_extension(path, "xml"));
        group.images += usize::from(names::is_image(path));
        group.has_label |= names::is_class(path);
        group.has_common_field |= common.contains(field);
    }
    groups.retain(|_, group| group.images > 0);
    let most_have = |has: fn(&Group) -> bool| {
        let count = groups.values().filter(|group| group.has_common_field && has(group)).count();
        2 * count > groups.len()
    };
    // Beside the images of a class there may be a file of annotations for each. So unless its name is
    // that of a shard, a tar that could be one class, or hold class folders, needs several images a key.
    let may_be_class = Numbering::of(stem) == Numbering::None
        && (!is_alone || paths.clone().any(|path| path.contains('/')));
    if groups.values().any(|group| group.has_label) {
        LayoutHint::Labelled
    } else if most_have(|group| group.images > 1)
        || (!may_be_class && most_have(|group| group.members > 1))
    {
        LayoutHint::SharedKeys
    } else {
        LayoutHint::OnlyImages
    }
}

/// The fields that at least half of the keys have. In names such as `cat.1.jpg` and `cat.2.jpg`, what
/// follows the first dot is no field, which shows in that there are no fewer of those than keys.
fn common_fields<'a>(members: impl Iterator<Item = (&'a str, &'a str)>) -> HashSet<&'a str> {
    let mut keys = HashSet::new();
    let mut counts = HashMap::<&str, usize>::new();
    for (key, field) in members {
        keys.insert(key);
        *counts.entry(field).or_default() += 1;
    }
    let has_few_fields = counts.len() < keys.len();
    counts.retain(|field, count| {
        2 * *count >= keys.len()
            && (has_few_fields || !field.starts_with(|c: char| c.is_ascii_digit()))
    });
    counts.into_keys().collect()
}
