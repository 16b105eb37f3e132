//! The `webdataset` layout, in which the members that share a key are one sample.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use sourcebook_core::text::natural;
use sourcebook_core::{Error, ErrorKind, Result};

use super::members::{Listing, Member};
use super::summary::{Run, Summary};
use super::{fields, names};
use crate::options::{Choices, SampleOrder};
use crate::record::{Record, Records};

const MAX_FIELDS: usize = 1000;

struct Field<'a> {
    /// The sample's number. Samples are numbered in the order of their first members.
    sample: usize,
    key: &'a str,
    name: Cow<'a, str>,
    member: &'a Member,
}

/// Which fields are the image and the label of one tar's samples.
struct Roles<'a> {
    /// The field that the argument names.
    image: Option<&'a str>,
    /// Without that argument, the images that lie beside a better one in some sample. They never stand in
    /// for an image that is missing.
    lesser_images: HashSet<&'a str>,
    label: Option<&'a str>,
}

impl<'a> Roles<'a> {
    fn new(all: &'a [Vec<Field<'_>>], choices: &'a Choices) -> Self {
        let mut lesser_images = HashSet::new();
        for sample in all.iter().flat_map(|fields| fields.chunk_by(|a, b| a.sample == b.sample)) {
            let images = names_of(sample).filter(|name| fields::is_image(name));
            let best = fields::best_image(images.clone());
            lesser_images.extend(images.filter(|name| Some(*name) != best));
        }
        let usual_label = || fields::best_label(all.iter().flat_map(|fields| names_of(fields)));
        let label = choices.label.as_deref().or_else(usual_label);
        Self { image: choices.image.as_deref(), lesser_images, label }
    }
}

fn names_of<'a>(fields: &'a [Field<'_>]) -> impl Iterator<Item = &'a str> + Clone {
    fields.iter().map(|field| &*field.name)
}

pub(super) fn arrange(
    listings: &[Listing],
    choices: &Choices,
    summary: &mut Summary,
) -> Result<Vec<(Run, Records)>> {
    let all = Vec::from_iter(listings.iter().map(fields_by_sample));
    let roles = Roles::new(&all, choices);
    summary.is_labelled = roles.label.is_some();
    let mut runs = Vec::new();
    let mut numbers = HashMap::new();
    for (listing, fields) in listings.iter().zip(&all) {
        summary.skipped_members += listing.members.len() - fields.len();
        let mut samples = Vec::from_iter(fields.chunk_by(|a, b| a.sample == b.sample));
        match summary.settings.order {
            SampleOrder::Natural => natural::sort(&mut samples, |sample| sample[0].key),
            SampleOrder::Text => samples.sort_by_key(|sample| names::split_name(sample[0].key)),
            SampleOrder::Archive => {}
        }
        let mut records = Records::default();
        for sample in samples {
            match record(listing, sample, &roles, &mut numbers) {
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
    roles: &Roles<'_>,
    numbers: &mut HashMap<&'a str, usize>,
) -> Result<Option<Record<'a>>, String> {
    let key = sample[0].key;
    let path = |field: &Field<'_>| listing.name(field.member);
    let named = |name: &str| sample.iter().find(|field| field.name == name);
    let lacks = |missing: &str| {
        let present = Vec::from_iter(sample.iter().map(|field| &*field.name)).join(", ");
        format!("the sample '{key}' has no {missing}; its fields are: {present}")
    };
    let best_image = fields::best_image(names_of(sample));
    let usual_image = best_image.filter(|name| !roles.lesser_images.contains(name));
    let class = roles.label.and_then(named);
    let Some(image) = roles.image.or(usual_image).and_then(named) else {
        return match (roles.image, best_image, class) {
            (_, None, None) => Ok(None),
            (Some(field), ..) => Err(lacks(&format!("field '{field}', which `image` names"))),
            (None, Some(other), _) => {
                Err(lacks(&format!("image but '{other}', which is not the image of the others")))
            }
            (None, None, _) => Err(lacks("image")),
        };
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
        None => {
            if let Some(label) = roles.label {
                return Err(lacks(&format!("label in a .{label} member")));
            }
        }
    }
    // A label that has a name of its own, such as `label.cls`, is a column too.
    let is_plain_label = |name: &str| name == fields::CLASS && roles.label == Some(name);
    for field in
        sample.iter().filter(|field| field.name != image.name && !is_plain_label(&field.name))
    {
        let next = numbers.len();
        let number = *numbers.entry(&field.name).or_insert(next);
        record.fields.push((number, record.block_extent_of(field.member.extent)));
    }
    Ok(Some(record))
}
