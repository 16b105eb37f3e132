//! Turns the values of a column into labels.

use std::collections::{BTreeSet, HashMap};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_schema::DataType;
use sourcebook_core::text::natural;

/// The label of a sample that has no class. Hugging Face stores it in the splits whose labels are secret.
pub(super) const NO_LABEL: i64 = -1;
/// Larger numbers are identifiers rather than positions in a list of classes.
const MAX_CLASSES: i64 = 1 << 22;

/// The classes of a column that the footer does not describe.
#[derive(Default)]
pub(super) struct FoundClasses {
    pub(super) names: Vec<String>,
    /// For a column of text, the label of each name.
    labels: HashMap<String, i64>,
}

impl FoundClasses {
    /// Words are numbered in natural order, and numbers name themselves, as in the shards of `tar_images`.
    pub(super) fn in_column(arrays: &[ArrayRef]) -> Self {
        let cells =
            || arrays.iter().flat_map(|array| (0..array.len()).map(move |row| (array, row)));
        let largest = cells().filter_map(|(array, row)| number_at(array, row)).max();
        if let Some(largest) = largest.filter(|largest| *largest < MAX_CLASSES.into()) {
            let names = (0..=largest).map(|label| label.to_string()).collect();
            return Self { names, ..Self::default() };
        }
        let words = BTreeSet::from_iter(cells().filter_map(|(array, row)| text_at(array, row)));
        let mut words = Vec::from_iter(words);
        natural::sort(&mut words, |word| word);
        let names = Vec::from_iter(words.into_iter().map(str::to_owned));
        Self { labels: names.iter().cloned().zip(0..).collect(), names }
    }

    pub(super) fn label_of_text(&self, array: &dyn Array, row: usize) -> i64 {
        text_at(array, row).and_then(|text| self.labels.get(text)).map_or(NO_LABEL, |label| *label)
    }
}

/// The label in a column of integers, or why it is none. `classes` is their number, if the footer names them.
pub(super) fn label_of_number(
    array: &dyn Array,
    row: usize,
    classes: Option<usize>,
) -> Result<i64, String> {
    let Some(number) = number_at(array, row) else { return Ok(NO_LABEL) };
    match (i64::try_from(number), classes) {
        (Ok(label), Some(count)) if !(NO_LABEL..count as i64).contains(&label) => {
            Err(format!("its label is {label}, but the footer names {count} classes"))
        }
        (Ok(label), _) => Ok(label),
        (Err(_), _) => Err(format!("its label {number} is too large")),
    }
}

fn number_at(array: &dyn Array, row: usize) -> Option<i128> {
    downcast_integer_array!(
        array => array.is_valid(row).then(|| array.value(row).into()),
        _ => None
    )
}

pub(super) fn text_at(array: &dyn Array, row: usize) -> Option<&str> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::Utf8 => Some(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => Some(array.as_string::<i64>().value(row)),
        DataType::Utf8View => Some(array.as_string_view().value(row)),
        _ => None,
    }
}
