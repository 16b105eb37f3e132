//! Accounts for everything in the tars that is not a row: as an error, a notice or metadata.

use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Error, Mapping, Result};

use crate::class_report::{ClassReport, NAMES_SHOWN, first_names};
use crate::files::{self, Files};
use crate::index::Entry;
use crate::options::{Options, SampleLayout};
use crate::record;
use crate::rows::{Rows, classes_in, layout_of};
use crate::scan::names::{self, split_key};
use crate::scan::{Numbering, fields};

pub(crate) struct Report<'a> {
    rows: &'a Rows,
    files: &'a Files,
    options: &'a Options,
    classes: ClassReport<'a>,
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
        let classes = ClassReport::new(&rows.classes, classes_in(&rows.index));
        let report = Self { rows, files, options, classes };
        let mut metadata = Mapping::new();
        metadata.insert("layout".into(), serde_json::json!(layout_of(&rows.index)));
        metadata.extend(report.classes.metadata());
        let skipped = report.sum(|entry| entry.summary.skipped_members);
        metadata.insert("skipped_members".into(), skipped.into());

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
            metadata.extend(report.classes.tell_of_class_map(files.location()));
        }
        report.tell_of_layout();
        report.tell_of_fields()?;
        report.give_warnings();
        Ok(metadata)
    }

    fn sum(&self, count: impl Fn(&Entry) -> usize) -> usize {
        self.rows.index.entries().iter().map(count).fold(0, usize::saturating_add)
    }

    fn problems(&self) -> Result<Problems> {
        let index = &self.rows.index;
        let mut problems = Problems::default();
        let any_labelled = index.entries().iter().any(|entry| entry.summary.is_labelled);
        // Without a class map, a class lacks a label only if its `.cls` member holds a word while
        // others hold numbers.
        let has_bad_labels = self.options.class_map.is_none() && !self.classes.left_out.is_empty();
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
        problems.samples += usize::from(has_bad_labels) * self.classes.left_out_samples();
        Ok(problems)
    }

    fn missing_label(&self, entry: &Entry) -> Result<String> {
        let record = record::read(self.rows.index.block(entry), 0)?;
        let (key, image) = split_key(record.name).unwrap_or_default();
        let others = record.fields.iter().filter_map(|(at, _)| entry.summary.fields.get(*at));
        let fields = others.fold(image.to_lowercase(), |all, field| format!("{all}, {field}"));
        Ok(format!(
            "the sample '{key}' has no label in a .{} member, as those of other tars have; \
             its fields are: {fields}",
            self.label_field()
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
                    "the member '{key}.{}' holds '{text}', not a whole number",
                    self.label_field()
                )));
            }
        }
        Ok(None)
    }

    fn require_rows(&self) -> Result<()> {
        let location = self.files.location();
        if self.options.class_map.is_some() && self.sum(|entry| entry.summary.len()) > 0 {
            self.classes.require_mapped_class().map_err(|error| error.in_file(location))?;
        }
        if self.rows.len() > 0 {
            return Ok(());
        }
        let cause = match self.options.choices().image {
            Some(field) => format!("no sample has the field '{field}' that `image` names"),
            None => format!("no tar holds a member that ends in {}", names::image_endings()),
        };
        Err(Error::invalid_data(cause).in_file(location))
    }

    /// The field that holds the labels, as far as the index tells.
    fn label_field(&self) -> String {
        let fields = self.rows.index.entries().iter().flat_map(|entry| &entry.summary.fields);
        let usual = || fields::best_label(fields.map(String::as_str)).unwrap_or(fields::CLASS);
        self.options.choices().label.unwrap_or_else(|| usual().to_owned())
    }

    /// Says so if the tars were read in one layout, and their names suggest the other.
    fn tell_of_layout(&self) {
        if self.options.layout().is_ok_and(|layout| layout.is_some()) {
            return;
        }
        let entries = self.rows.index.entries();
        let stem = |entry: &'a Entry| files::stem(&entry.identity.name);
        let is_numbered_class = |entry: &'a Entry| {
            let is_numbered = match Numbering::of(stem(entry)) {
                Numbering::None => false,
                // A small number alone is the usual name of a class, as in MNIST.
                Numbering::Short => !stem(entry).bytes().all(|byte| byte.is_ascii_digit()),
                Numbering::Shard => true,
            };
            is_numbered && entry.summary.runs.iter().all(|run| run.class == stem(entry))
        };
        let may_be_class = |entry: &'a Entry| {
            Numbering::of(stem(entry)) == Numbering::Short && !entry.summary.is_labelled
        };
        let doubt = match layout_of(&self.rows.index) {
            SampleLayout::Classes
                if self.options.class_map.is_none() && entries.iter().all(is_numbered_class) =>
            {
                "each numbered tar is read as one class, since few of their members share a key. \
                 Set `layout: webdataset` if they are shards, or `layout: classes` to confirm"
            }
            SampleLayout::Webdataset if entries.len() > 1 && entries.iter().all(may_be_class) => {
                "the numbered tars are read as WebDataset shards, since their members share keys. \
                 Set `layout: classes` if each is one class, or `layout: webdataset` to confirm"
            }
            _ => return,
        };
        notice(format!("{}: {doubt}", self.files.location()));
    }

    /// Says which field is the image, and which the label, if another could be meant.
    fn tell_of_fields(&self) -> Result<()> {
        let choices = self.options.choices();
        let entries = self.rows.index.entries().iter().filter(|entry| entry.summary.len() > 0);
        let others = |entry: &'a Entry, is_wanted: fn(&str) -> bool| {
            let fields = entry.summary.fields.iter().map(String::as_str);
            Vec::from_iter(fields.filter(|field| is_wanted(field)))
        };
        let tell = |argument: &str, taken: &str, others: &[&str]| {
            notice(format!(
                "{}: the field '{taken}' is taken as the {argument}, rather than {}; \
                 the argument `{argument}` chooses one",
                self.files.location(),
                first_names(others.iter().copied())
            ));
        };
        let with_images = entries.clone().find(|entry| !others(entry, fields::is_image).is_empty());
        if let Some(entry) = with_images.filter(|_| choices.image.is_none()) {
            let record = record::read(self.rows.index.block(entry), 0)?;
            let taken = split_key(record.name).unwrap_or_default().1.to_lowercase();
            tell("image", &taken, &others(entry, fields::is_image));
        }
        // Only `cls` itself is missing from a tar's fields, and it goes before any other.
        let mut labels = entries.map(|entry| (entry, others(entry, fields::is_label)));
        if let Some((entry, mut labels)) = labels.find(|(_, labels)| !labels.is_empty())
            && choices.label.is_none()
        {
            let record = record::read(self.rows.index.block(entry), 0)?;
            let offset = |extent| record.extent_of(extent).offset;
            let is_taken =
                |extent| record.class.is_some_and(|(_, at)| offset(at) == offset(extent));
            let taken = record.fields.iter().find(|(_, extent)| is_taken(*extent));
            let taken = taken.and_then(|(at, _)| entry.summary.fields.get(*at));
            let taken = taken.map_or(fields::CLASS, String::as_str);
            labels.retain(|field| *field != taken);
            if !labels.is_empty() {
                tell("label", taken, &labels);
            }
        }
        Ok(())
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
