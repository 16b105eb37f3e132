//! Gives labels to the classes that the data holds.

use std::collections::HashMap;

use sourcebook_core::text::natural;

use crate::class_map::{ClassMap, MAX_CLASSES, number_in};
use crate::options::{Class, ClassOrder, SampleLayout};

/// A class as the data spells it, and its number of samples.
pub(crate) type ClassCount<'a> = (&'a str, usize);

#[derive(Default)]
pub(crate) struct Classes {
    /// The name for each label. It is empty for a label that no class has.
    pub(crate) names: Vec<String>,
    /// Each class by its spelling in the data. Samples of any other class are left out.
    pub(crate) by_spelling: HashMap<String, Class>,
    /// Whether the labels are just the numbers in `.cls` members.
    pub(crate) are_stored_numbers: bool,
    /// The names of a class map that have no samples.
    pub(crate) without_data: Vec<String>,
}

impl Classes {
    /// Numbers the classes in sorted order, unless the shards state numbers. `found` has each spelling once.
    pub(crate) fn number(
        found: &[ClassCount<'_>],
        layout: SampleLayout,
        order: Option<ClassOrder>,
    ) -> Self {
        let mut texts = Vec::from_iter(found.iter().map(|(text, _)| *text));
        if layout == SampleLayout::Webdataset && texts.iter().any(|text| number_in(text).is_some())
        {
            return Self::from_stored_numbers(&texts);
        }
        match order {
            Some(ClassOrder::Text) => texts.sort_unstable(),
            _ => natural::sort(&mut texts, |text| text),
        }
        Self::in_order(texts)
    }

    /// Numbers the classes in the order given.
    pub(crate) fn in_order<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let names = Vec::from_iter(texts.into_iter().map(str::to_owned));
        let class =
            |(name, label): (&String, i64)| (name.clone(), Class { label, name: name.clone() });
        Self { by_spelling: names.iter().zip(0..).map(class).collect(), names, ..Self::default() }
    }

    fn from_stored_numbers(texts: &[&str]) -> Self {
        let class = |text: &&str| {
            let label = number_in(text)?;
            Some((text.to_string(), Class { label, name: label.to_string() }))
        };
        let by_spelling = HashMap::from_iter(texts.iter().filter_map(class));
        // Larger numbers are identifiers rather than positions in a list.
        let last = by_spelling
            .values()
            .map(|class| class.label)
            .max()
            .filter(|label| *label < MAX_CLASSES);
        let names = (0..=last.unwrap_or(-1)).map(|label| label.to_string()).collect();
        Self { names, by_spelling, are_stored_numbers: true, ..Self::default() }
    }

    /// Labels the classes as a class map says.
    pub(crate) fn mapped(found: &[ClassCount<'_>], layout: SampleLayout, map: &ClassMap) -> Self {
        let is_sharded = layout == SampleLayout::Webdataset;
        let count = map.entries.iter().map(|(_, label)| *label as usize + 1).max().unwrap_or(0);
        let mut first_with_label = vec![None; count];
        for (position, (_, label)) in map.entries.iter().enumerate() {
            first_with_label[*label as usize].get_or_insert(position);
        }
        // A map of words gives names to the numbers in shards; one of numbers gives them new labels.
        let gives_names = map.entries.iter().all(|(name, _)| number_in(name).is_none());
        let position = |text: &str| {
            map.find(text).or_else(|| match number_in(text).filter(|_| is_sharded)? {
                number if gives_names => *first_with_label.get(usize::try_from(number).ok()?)?,
                number => map.find(&number.to_string()),
            })
        };

        let mut by_spelling = HashMap::new();
        let mut has_data = vec![false; map.entries.len()];
        for (text, position) in found.iter().filter_map(|(text, _)| Some((text, position(text)?))) {
            let (name, label) = map.entries[position].clone();
            by_spelling.insert(text.to_string(), Class { label, name });
            has_data[position] = true;
        }
        let name = |position: usize| map.entries[position].0.clone();
        Self {
            names: first_with_label.iter().map(|at| at.map(name).unwrap_or_default()).collect(),
            by_spelling,
            are_stored_numbers: false,
            without_data: (0..has_data.len()).filter(|at| !has_data[*at]).map(name).collect(),
        }
    }
}
