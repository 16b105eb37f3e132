//! The `webdataset` layout, in which the members that share a key are one sample.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use sourcebook_core::text::natural;
use sourcebook_core::{Error, ErrorKind, Result};

use super::members::{Listing, Member};
use super::names;
use super::summary::{LayoutHint, Run, Summary};
use crate::options::SampleOrder;
use crate::record::{Record, Records};

const MAX_FIELDS: usize = 1000;
const CLASS_FIELD: &str = "cls";
/// A shard's number has at least this many digits. A shorter one could as well number a class.
const SHARD_DIGITS: usize = 3;

/// What a tar's members and its name suggest about the layout.
pub(super) fn hint(listings: &[Listing], stem: &str) -> LayoutHint {
    let keys_of = |wanted: fn(&str) -> bool| {
        listings.iter().flat_map(move |listing| {
            let paths = listing.members.iter().map(|member| listing.name(member));
            paths.filter(move |path| wanted(path)).filter_map(names::split_key).map(|(key, _)| key)
        })
    };
    let is_caption =
        |path: &str| ["json", "txt"].iter().any(|extension| names::has_extension(path, extension));
    let labelled = HashSet::<&str>::from_iter(keys_of(names::is_class));
    let is_captioned = || {
        let captioned = HashSet::<&str>::from_iter(keys_of(is_caption));
        keys_of(names::is_image).all(|key| captioned.contains(key))
    };
    if keys_of(names::is_image).next().is_none() {
        LayoutHint::NoImages
    } else if !labelled.is_empty() && keys_of(names::is_image).any(|key| labelled.contains(key)) {
        LayoutHint::Labelled
    } else if is_shard_name(stem) && is_captioned() {
        LayoutHint::Captioned
    } else {
        LayoutHint::OnlyImages
    }
}

/// Whether a name is like `00042`, `train-0042` or `shard7`. ImageNet's `n01440764` is not.
fn is_shard_name(stem: &str) -> bool {
    let prefix = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_numbered = stem.len() - prefix.len() >= SHARD_DIGITS;
    prefix.contains("shard") || (is_numbered && !prefix.ends_with(char::is_alphabetic))
}

struct Field<'a> {
    /// The sample's number. Samples are numbered in the order of their first members.
    sample: usize,
    key: &'a str,
    name: Cow<'a, str>,
    member: &'a Member,
}

pub(super) fn arrange(listings: &[Listing], summary: &mut Summary) -> Result<Vec<(Run, Records)>> {
    let all = Vec::from_iter(listings.iter().map(fields_by_sample));
    summary.is_labelled = all.iter().flatten().any(|field| field.name == CLASS_FIELD);
    let mut runs = Vec::new();
    let mut numbers = HashMap::new();
    for (listing, fields) in listings.iter().zip(&all) {
        summary.skipped_members += listing.members.len() - fields.len();
        let mut samples = Vec::from_iter(fields.chunk_by(|a, b| a.sample == b.sample));
        if summary.settings.order == SampleOrder::Natural {
            natural::sort(&mut samples, |sample| sample[0].key);
        }
        let mut records = Records::default();
        for sample in samples {
            match record(listing, sample, summary.is_labelled, &mut numbers) {
                Ok(Some(record)) => records.push(&record)?,
                Ok(None) => summary.skipped_members += sample.len(),
                Err(problem) => {
                    summary.broken_samples += 1;
                    summary.first_error.get_or_insert_with(|| listing.with_inner_tar(&problem));
                }
            }
            require_few_fields(numbers.len())?;
        }
        let run =
            Run { class: String::new(), inner_tar: listing.inner_tar.clone(), len: records.len() };
        runs.push((run, records));
    }
    summary.fields = vec![String::new(); numbers.len()];
    numbers.into_iter().for_each(|(name, number)| summary.fields[number] = name.to_owned());
    Ok(runs)
}

pub(crate) fn require_few_fields(count: usize) -> Result<()> {
    if count <= MAX_FIELDS {
        return Ok(());
    }
    let cause = format!(
        "the samples have more than {MAX_FIELDS} different fields; in a shard, all that follows \
         the first dot of a file's name is its field"
    );
    Err(Error::new(ErrorKind::TooLarge, cause))
}

/// The fields of all samples, sorted by sample and then by name.
fn fields_by_sample(listing: &Listing) -> Vec<Field<'_>> {
    let mut numbers = HashMap::new();
    let mut last = None;
    let mut fields = Vec::from_iter(listing.members.iter().filter_map(|member| {
        let path = listing.name(member);
        let (key, name) = names::split_key(path).filter(|_| !is_bookkeeping(path))?;
        let next = numbers.len();
        let sample = match last {
            Some((last_key, sample)) if last_key == key => sample,
            _ => *numbers.entry(key).or_insert(next),
        };
        last = Some((key, sample));
        let is_lower = !name.contains(char::is_uppercase);
        let name = if is_lower { name.into() } else { name.to_lowercase().into() };
        Some(Field { sample, key, name, member })
    }));
    fields.sort_by(|a, b| (a.sample, &a.name).cmp(&(b.sample, &b.name)));
    fields
}

/// WebDataset keeps files that are not samples under a name such as `__meta__`.
fn is_bookkeeping(path: &str) -> bool {
    path.starts_with("__") && path.split('/').next().is_some_and(|first| first.ends_with("__"))
}

/// Makes a sample's record, and adds any new field names to `numbers`. Returns `None` for files
/// that are not a sample, such as a `README.md`.
fn record<'a>(
    listing: &'a Listing,
    sample: &'a [Field<'a>],
    needs_class: bool,
    numbers: &mut HashMap<&'a str, usize>,
) -> Result<Option<Record<'a>>, String> {
    let key = sample[0].key;
    let path = |field: &Field<'_>| listing.name(field.member);
    let named = |name: &str| sample.iter().find(|field| field.name == name);
    let lacks = |missing: &str| {
        let present = Vec::from_iter(sample.iter().map(|field| &*field.name)).join(", ");
        format!("the sample '{key}' has no {missing}; its fields are: {present}")
    };
    let image = names::IMAGE_EXTENSIONS.into_iter().find_map(named);
    let image = image.or_else(|| sample.iter().find(|field| names::is_image(path(field))));
    let (image, class) = match (image, named(CLASS_FIELD)) {
        (None, None) => return Ok(None),
        (None, Some(_)) => return Err(lacks("image")),
        (Some(image), class) => (image, class),
    };
    if let Some([_, again]) = sample.windows(2).find(|pair| pair[0].name == pair[1].name) {
        let member = path(again);
        let name = &again.name;
        return Err(format!(
            "the member '{member}' repeats the field '{name}' of the sample '{key}'"
        ));
    }
    let mut record = Record::new(path(image), image.member.extent, image.member.header_crc);
    match class.map(|class| (class, listing.class(class.member))) {
        Some((class, "")) => return Err(format!("the member '{}' holds no label", path(class))),
        Some((class, text)) => {
            record.class = Some((text, record.block_extent_of(class.member.extent)))
        }
        None if needs_class => return Err(lacks("label in a .cls member")),
        None => {}
    }
    for field in sample.iter().filter(|field| field.name != image.name && field.name != CLASS_FIELD)
    {
        let next = numbers.len();
        let number = *numbers.entry(&field.name).or_insert(next);
        record.fields.push((number, record.block_extent_of(field.member.extent)));
    }
    Ok(Some(record))
}
