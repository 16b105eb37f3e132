//! Accounts for the classes in the data: how many samples each has, and what a class map leaves out.

use std::collections::BTreeMap;

use sourcebook_core::plugin::storage::{Location, notice};
use sourcebook_core::{Error, Mapping, Result};

use crate::classes::{ClassCount, Classes};

pub(crate) const NAMES_SHOWN: usize = 5;

pub(crate) struct ClassReport<'a> {
    classes: &'a Classes,
    /// The classes in the data that have a label.
    labelled: Vec<ClassCount<'a>>,
    pub(crate) left_out: Vec<ClassCount<'a>>,
}

impl<'a> ClassReport<'a> {
    pub(crate) fn new(classes: &'a Classes, found: Vec<ClassCount<'a>>) -> Self {
        let has_label = |(text, _): &ClassCount<'_>| classes.by_spelling.contains_key(*text);
        let (labelled, left_out) = found.into_iter().partition(has_label);
        Self { classes, labelled, left_out }
    }

    /// The keys `classes` and `class_counts`.
    pub(crate) fn metadata(&self) -> Mapping {
        let mut counts = BTreeMap::new();
        for (text, count) in &self.labelled {
            let class = &self.classes.by_spelling[*text];
            *counts.entry((class.label, &class.name)).or_insert(0) += count;
        }
        let counts = counts.into_iter().map(|((_, name), count)| (name.clone(), count.into()));
        Mapping::from_iter([
            ("classes".into(), self.classes.names.clone().into()),
            ("class_counts".into(), Mapping::from_iter(counts).into()),
        ])
    }

    pub(crate) fn left_out_samples(&self) -> usize {
        self.left_out.iter().map(|(_, count)| count).sum()
    }

    /// For a source with a class map, fails if the map has none of the data's classes.
    pub(crate) fn require_mapped_class(&self) -> Result<()> {
        if !self.labelled.is_empty() {
            return Ok(());
        }
        Err(Error::invalid_argument(format!(
            "the class map leaves no sample: it lists {}, and the data has {}",
            first_names(self.classes.without_data.iter().map(String::as_str)),
            first_names(self.left_out.iter().map(|(text, _)| *text)),
        )))
    }

    /// Gives notices of where a class map and the data differ, and returns the same as metadata.
    pub(crate) fn tell_of_class_map(&self, location: &Location) -> Mapping {
        let without_data = &self.classes.without_data;
        if !self.left_out.is_empty() {
            notice(format!(
                "{location}: the class map leaves out {} sample(s), of the classes {}",
                self.left_out_samples(),
                first_names(self.left_out.iter().map(|(text, _)| *text))
            ));
        }
        if !without_data.is_empty() {
            let names = first_names(without_data.iter().map(String::as_str));
            notice(format!("{location}: the class map lists names that have no data: {names}"));
        }
        Mapping::from_iter([
            ("unmapped_samples".into(), self.left_out_samples().into()),
            ("classes_without_data".into(), without_data.clone().into()),
        ])
    }
}

pub(crate) fn first_names<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let count = names.len();
    let shown = Vec::from_iter(names.take(NAMES_SHOWN).map(|name| format!("'{name}'"))).join(", ");
    match count {
        0 => "no classes".into(),
        1..=NAMES_SHOWN => shown,
        _ => format!("{shown} and {} more", count - NAMES_SHOWN),
    }
}
