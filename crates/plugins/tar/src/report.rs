//! Accounts for everything in the tars that is not a row: as an error, a notice or metadata.

use std::collections::BTreeMap;

use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Error, Mapping, Result};

use crate::classes::ClassCount;
use crate::files::Files;
use crate::index::Entry;
use crate::options::Options;
use crate::record;
use crate::rows::{Rows, classes_in, layout_of};
use crate::scan::names::split_key;

const NAMES_SHOWN: usize = 5;

pub(crate) struct Report<'a> {
    rows: &'a Rows,
    files: &'a Files,
    options: &'a Options,
    /// The classes in the data that have a label, and those that have none.
    labelled: Vec<ClassCount<'a>>,
    left_out: Vec<ClassCount<'a>>,
}

#[derive(Default)]
struct Problems {
    first: Option<Error>,
    samples: usize,
    tars: usize,
}

impl<'a> Report<'a> {
    /// Returns the source's metadata, or the error that keeps the source from opening.
    pub(crate) fn make(rows: &'a Rows, files: &'a Files, options: &'a Options) -> Result<Mapping> {
        let has_label = |(text, _): &ClassCount<'_>| rows.classes.by_spelling.contains_key(*text);
        let (labelled, left_out) = classes_in(&rows.index).into_iter().partition(has_label);
        let report = Self { rows, files, options, labelled, left_out };
        let mut metadata = Mapping::from_iter([
            ("layout".into(), serde_json::json!(layout_of(&rows.index))),
            ("classes".into(), rows.classes.names.clone().into()),
            ("class_counts".into(), report.class_counts().into()),
            ("skipped_members".into(), report.sum(|entry| entry.summary.skipped_members).into()),
        ]);

        let Problems { first, samples, tars } = report.problems()?;
        match first {
            Some(problem) if !options.skips_broken() || rows.len() == 0 => return Err(problem),
            Some(problem) => notice(format!(
                "left out {samples} broken sample(s) and the rest of {tars} damaged tar(s); \
                 the first problem: {problem}"
            )),
            None => report.require_rows()?,
        }
        if options.skips_broken() {
            metadata.insert("broken_samples".into(), samples.into());
            metadata.insert("damaged_tars".into(), tars.into());
        }
        if options.class_map.is_some() {
            metadata.extend(report.class_map());
        }
        report.give_warnings();
        Ok(metadata)
    }

    fn sum(&self, count: impl Fn(&Entry) -> usize) -> usize {
        self.rows.index.entries().iter().map(count).fold(0, usize::saturating_add)
    }

    fn class_counts(&self) -> Mapping {
        let mut counts = BTreeMap::new();
        for (text, count) in &self.labelled {
            let class = &self.rows.classes.by_spelling[*text];
            *counts.entry((class.label, &class.name)).or_insert(0) += count;
        }
        counts.into_iter().map(|((_, name), count)| (name.clone(), count.into())).collect()
    }

    fn problems(&self) -> Result<Problems> {
        let index = &self.rows.index;
        let mut problems = Problems::default();
        let any_labelled = index.entries().iter().any(|entry| entry.summary.is_labelled);
        // Without a class map, a class lacks a label only if its `.cls` member holds a word while
        // others hold numbers.
        let has_bad_labels = self.options.class_map.is_none() && !self.left_out.is_empty();
        for (entry, file) in index.entries().iter().zip(&self.files.objects) {
            let summary = &entry.summary;
            let lacks_labels = any_labelled && !summary.is_labelled && summary.len() > 0;
            problems.tars += usize::from(summary.is_damaged);
            problems.samples += summary.broken_samples + usize::from(lacks_labels) * summary.len();
            if problems.first.is_some() {
                continue;
            }
            let problem = match &summary.first_error {
                None if lacks_labels => Some(self.missing_label(entry)?),
                None if has_bad_labels => self.bad_label(entry)?,
                problem => problem.clone(),
            };
            problems.first = problem.map(|problem| Error::invalid_data(problem).in_file(file));
        }
        problems.samples += usize::from(has_bad_labels) * total(&self.left_out);
        Ok(problems)
    }

    fn missing_label(&self, entry: &Entry) -> Result<String> {
        let record = record::read(self.rows.index.block(entry), 0)?;
        let (key, image) = split_key(record.name).unwrap_or_default();
        let others = record.fields.iter().filter_map(|(at, _)| entry.summary.fields.get(*at));
        let fields = others.fold(image.to_lowercase(), |all, field| format!("{all}, {field}"));
        Ok(format!(
            "the sample '{key}' has no label in a .cls member, as those of other tars have; \
             its fields are: {fields}"
        ))
    }

    fn bad_label(&self, entry: &Entry) -> Result<Option<String>> {
        for number in 0..entry.summary.len() {
            let record = record::read(self.rows.index.block(entry), number)?;
            let text = record.class.map(|(text, _)| text);
            if let Some(text) =
                text.filter(|text| !self.rows.classes.by_spelling.contains_key(*text))
            {
                let key = split_key(record.name).unwrap_or_default().0;
                return Ok(Some(format!(
                    "the member '{key}.cls' holds '{text}', not a whole number"
                )));
            }
        }
        Ok(None)
    }

    fn require_rows(&self) -> Result<()> {
        let error = match &self.options.class_map {
            Some(_) if self.labelled.is_empty() && self.sum(|entry| entry.summary.len()) > 0 => {
                Error::invalid_argument(format!(
                    "the class map leaves no sample: it lists {}, and the data has {}",
                    first_names(self.rows.classes.without_data.iter().map(String::as_str)),
                    first_names(self.left_out.iter().map(|(text, _)| *text)),
                ))
            }
            _ if self.rows.len() > 0 => return Ok(()),
            _ => {
                Error::invalid_data("no tar holds a member that ends in .jpg, .jpeg, .png or .webp")
            }
        };
        Err(error.in_file(self.files.location()))
    }

    fn class_map(&self) -> Mapping {
        let location = self.files.location();
        let without_data = &self.rows.classes.without_data;
        if !self.left_out.is_empty() {
            notice(format!(
                "{location}: the class map leaves out {} sample(s), of the classes {}",
                total(&self.left_out),
                first_names(self.left_out.iter().map(|(text, _)| *text))
            ));
        }
        if !without_data.is_empty() {
            let names = first_names(without_data.iter().map(String::as_str));
            notice(format!("{location}: the class map lists names that have no data: {names}"));
        }
        Mapping::from_iter([
            ("unmapped_samples".into(), total(&self.left_out).into()),
            ("classes_without_data".into(), without_data.clone().into()),
        ])
    }

    fn give_warnings(&self) {
        let tars = self.rows.index.entries().iter().zip(&self.files.objects);
        let warnings = tars.flat_map(|(entry, file)| {
            entry.summary.warnings.iter().map(move |warning| (file, warning))
        });
        for (file, warning) in warnings.take(NAMES_SHOWN) {
            notice(format!("{file}: {warning}"));
        }
    }
}

fn total(classes: &[ClassCount<'_>]) -> usize {
    classes.iter().map(|(_, count)| count).sum()
}

fn first_names<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let count = names.len();
    let shown = Vec::from_iter(names.take(NAMES_SHOWN).map(|name| format!("'{name}'"))).join(", ");
    match count {
        0 => "no classes".into(),
        1..=NAMES_SHOWN => shown,
        _ => format!("{shown} and {} more", count - NAMES_SHOWN),
    }
}
