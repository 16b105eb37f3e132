//! What the names of files say: which belong together, and which numbers vary among them.

use std::collections::{BTreeMap, HashSet};

use sourcebook_core::plugin::storage::Location;
use sourcebook_core::text::natural;

/// A number after one of these words tells the members of an ensemble apart.
const MEMBER_WORDS: [&str; 5] = ["ens", "ensemble", "member", "realisation", "realization"];
/// This word has other meanings, so it counts only directly before the digits.
const SHORT_MEMBER_WORD: &str = "mem";
/// A longer number is a year or a date.
const MAX_MEMBER_DIGITS: usize = 3;

/// A name that is easy to type. It has no `.` or `/`, which would be read as a path into a nested catalog.
pub(super) fn identifier(text: &str) -> String {
    Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()))
        .join("_")
}

/// The stem, and the extension with its dot.
pub(super) fn split_extension(name: &str) -> (&str, &str) {
    let inner = name.strip_suffix(".gz").unwrap_or(name);
    name.split_at(inner.rfind('.').unwrap_or(inner.len()))
}

/// The runs of digits and of other letters in a name's stem, followed by its extension. The digits of an
/// extension such as `.h5` are no number.
fn parts(file: &Location) -> Vec<String> {
    let name = file.name();
    let (stem, extension) = split_extension(&name);
    let runs = stem.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| String::from_utf8_lossy(run).into_owned())
        .chain([extension.to_owned()])
        .collect()
}

fn is_number(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_digit())
}

/// A name's parts, with an empty text in place of each number. The files of a [`Family`] share them.
pub(super) fn without_numbers(file: &Location) -> Vec<String> {
    parts(file)
        .into_iter()
        .map(|part| if is_number(&part) { String::new() } else { part })
        .collect()
}

/// One or more files of a folder whose names differ only in their numbers.
pub(super) struct Family {
    pub(super) files: Vec<Location>,
    /// The parts of the first name.
    parts: Vec<String>,
    /// The positions of the parts that differ between the names.
    varying: Vec<usize>,
    /// Whether it was split from a larger family, so that only its fixed numbers tell it from the rest.
    is_branch: bool,
}

impl Family {
    pub(super) fn new(files: Vec<Location>) -> Self {
        let all = Vec::from_iter(files.iter().map(parts));
        let first = all[0].clone();
        let varies = |at: &usize| all.iter().any(|other| other[*at] != first[*at]);
        let varying = (0..first.len()).filter(varies).collect();
        Self { files, parts: first, varying, is_branch: false }
    }

    /// A family for each number of a member of an ensemble, if the names have several. Those are numbers
    /// such as in `member03`, and in CMIP's `r3i1p1f1`.
    pub(super) fn split_by_member(&self) -> Option<Vec<Self>> {
        let word_before = |at: usize| {
            let before = at.checked_sub(1).map_or("", |at| self.parts[at].as_str());
            let mut words = before.rsplit(|c: char| !c.is_alphabetic());
            words.find(|word| !word.is_empty()).unwrap_or_default().to_lowercase()
        };
        let text_at = |at: usize| self.parts.get(at).map(String::as_str);
        let starts_label = |at: usize| {
            word_before(at) == "r" && text_at(at + 1) == Some("i") && text_at(at + 3) == Some("p")
        };
        let is_member = |at: &&usize| {
            let word = word_before(**at);
            MEMBER_WORDS.contains(&word.as_str())
                || (word == SHORT_MEMBER_WORD
                    && self.parts[**at - 1].ends_with(char::is_alphabetic))
                || (at.saturating_sub(6)..=**at).any(starts_label)
                    && ["r", "i", "p", "f"].contains(&word.as_str())
        };
        let is_short = |at: &&usize| {
            self.files.iter().all(|file| parts(file)[**at].len() <= MAX_MEMBER_DIGITS)
        };
        self.varying.iter().filter(is_member).find(is_short).map(|at| self.split_at(*at))
    }

    /// A family for each value of the number that tells apart the files with the same times, or else of
    /// the first that varies. `times` has a number for each file, which is the same for the same times.
    pub(super) fn split_by_times(&self, times: &[u64]) -> Vec<Self> {
        let separates = |at: &&usize| {
            let mut seen = HashSet::new();
            let numbers = self.files.iter().map(|file| parts(file).swap_remove(**at));
            numbers.zip(times).all(|pair| seen.insert(pair))
        };
        let at = self.varying.iter().find(separates).or(self.varying.first());
        at.map(|at| self.split_at(*at)).unwrap_or_default()
    }

    /// A family for each file.
    pub(super) fn split_into_files(&self) -> Vec<Self> {
        self.files.iter().map(|file| Self::new(vec![file.clone()])).collect()
    }

    /// The positions of the files, sorted so that `day2` comes before `day10`.
    pub(super) fn natural_order(&self) -> Vec<usize> {
        let names = Vec::from_iter(self.files.iter().map(Location::name));
        let mut order = Vec::from_iter(0..names.len());
        natural::sort(&mut order, |file| &names[file]);
        order
    }

    pub(super) fn in_natural_order(&self) -> Self {
        let files = self.natural_order().into_iter().map(|file| self.files[file].clone());
        Self { is_branch: self.is_branch, ..Self::new(files.collect()) }
    }

    fn split_at(&self, at: usize) -> Vec<Self> {
        let mut by_number: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in &self.files {
            by_number.entry(parts(file).swap_remove(at)).or_default().push(file.clone());
        }
        by_number.into_values().map(|files| Self { is_branch: true, ..Self::new(files) }).collect()
    }

    /// The part of the names that names the entry.
    pub(super) fn stem(&self) -> String {
        let is_dropped = |at: usize, part: &str| match self.is_branch || self.files.len() == 1 {
            true => self.varying.contains(&at),
            false => is_number(part),
        };
        let stem = self.parts[..self.parts.len() - 1].iter().enumerate();
        stem.map(|(at, part)| if is_dropped(at, part) { "_" } else { part }).collect()
    }

    /// Candidates for the `path` argument: two globs, and the full list.
    pub(super) fn paths(&self) -> Vec<Vec<String>> {
        let listed = Vec::from_iter(self.files.iter().map(Location::to_full_text));
        let Some(folder) = self.files[0].parent().filter(|_| self.files.len() > 1) else {
            return vec![listed];
        };
        let glob = |wildcard: &str| {
            let escape = |c: char| if "*?[".contains(c) { format!("[{c}]") } else { c.to_string() };
            let part = |(at, part): (usize, &String)| match self.varying.contains(&at) {
                true => wildcard.to_owned(),
                false => part.chars().map(escape).collect(),
            };
            let name = String::from_iter(self.parts.iter().enumerate().map(part));
            vec![folder.join(&name).to_full_text()]
        };
        vec![glob("*"), glob("[0-9]*"), listed]
    }
}
