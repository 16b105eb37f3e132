//! Explains why a file does not read as its author meant it.
//!
//! Nothing here changes a value. The values stay those of pandas, and the notice names the line, the
//! cause and the option that gives the intended table.

use std::borrow::Cow;
use std::collections::HashSet;

use super::column::ColumnType;
use super::footer::Footer;
use super::head::is_unnamed;
use super::options::{Options, SkipRows, for_column};
use super::rows::Rows;
use super::sample::Sample;
use super::stored::Purpose;
use super::values::{MissingValues, NumberFormat, is_grouped, with_ascii_minus};

/// A column with more kinds of words than this among its numbers is taken to be text.
const MAX_ODD_VALUES: usize = 3;
/// The look at a column ends once it has had this many more words than numbers.
const MAX_WORDS: usize = 100;
const THOUSANDS_MARKS: [char; 7] = [',', '.', '\'', ' ', '\u{A0}', '\u{202F}', '\u{2019}'];
const SHOWN_CHARACTERS: usize = 40;

/// Looks through the samples of a source whose columns are known.
pub(super) struct Review<'a> {
    pub(super) options: &'a Options,
    pub(super) numbers: NumberFormat,
    pub(super) columns: &'a [(String, Option<usize>, ColumnType)],
}

/// The sampled values of a column that was inferred to be text.
struct TextColumn<'a> {
    name: &'a str,
    numbers: usize,
    has_fractions: bool,
    /// The values that are not numbers.
    others: Vec<Cell<'a>>,
}

struct Cell<'a> {
    sample: usize,
    row: usize,
    offset: u64,
    text: Cow<'a, str>,
}

impl<'a> Review<'a> {
    /// The notice for the first cause that is found.
    pub(super) fn notice(&self, samples: &[Sample<'_>], rows: &[Rows<'a>]) -> Option<String> {
        let at = |sample: &Sample<'_>, offset: u64, message: &str| {
            let line = sample.input.line_of(offset, Purpose::Preview).ok()?;
            Some(format!("{}: line {line}: {message}", sample.input.file))
        };
        if let Some(offset) = samples.first()?.head.doubtful_header {
            let message = "the header is one field short, so each row's first field is read as the \
                           index; set `index_col: 0` if that is right, or else look for a title \
                           above the header, or for a comma within the values";
            return at(&samples[0], offset, message);
        }
        if let Some(offset) = samples[0].head.spaced_header {
            let message = "a column's name starts with a space, which is kept, as are those before \
                           the values; set `skipinitialspace: true` to drop them";
            return at(&samples[0], offset, message);
        }
        let whole_files = samples.iter().zip(rows).filter(|(sample, _)| sample.is_whole_file());
        for (sample, rows) in whole_files {
            let footer = Footer::by_form(rows, self.options)
                .or_else(|| Footer::by_sums(rows, self.numbers, self.options));
            if let Some(footer) = footer {
                return Some(footer.notice(rows, sample.input, self.options));
            }
        }
        (0..self.columns.len()).find_map(|index| {
            let column = self.text_column(index, samples, rows)?;
            let first = column.others.first()?;
            let sample = &samples[first.sample];
            let explanation = self
                .notation(&column)
                .or_else(|| self.subheader(&column, sample, &rows[first.sample]))
                .or_else(|| repeated_header(&column))
                .or_else(|| odd_values(&column))?;
            let value: String = first.text.chars().take(SHOWN_CHARACTERS).collect();
            let name = column.name;
            let message =
                format!("column '{name}' is read as text, because '{value}' {explanation}");
            at(sample, first.offset, &message)
        })
    }

    /// The column, unless its type was requested or it plainly holds no numbers.
    fn text_column(
        &self,
        index: usize,
        samples: &[Sample<'_>],
        rows: &[Rows<'a>],
    ) -> Option<TextColumn<'a>> {
        let (name, position, column_type) = &self.columns[index];
        let is_requested = for_column(&self.options.dtype, name, *position).is_some();
        if *column_type != ColumnType::Text || is_requested {
            return None;
        }
        let missing = MissingValues::of_column(name, *position, self.options);
        let mut column = TextColumn { name, numbers: 0, has_fractions: false, others: Vec::new() };
        let mut words = 0;
        for (number, (sample, rows)) in samples.iter().zip(rows).enumerate() {
            let position = sample.positions[index];
            for (row, text) in rows.column(position).enumerate() {
                let Some(text) = text.filter(|text| !missing.has_text(text)) else { continue };
                if let Some(value) = self.numbers.unrounded_float(&text) {
                    column.numbers += 1;
                    column.has_fractions |= value.fract() != 0.0;
                    continue;
                }
                words += usize::from(!text.chars().all(may_be_in_number));
                if words > MAX_WORDS + column.numbers {
                    return None;
                }
                let offset = rows.offset_of(row, position);
                column.others.push(Cell { sample: number, row, offset, text });
            }
        }
        Some(column)
    }

    /// The explanation if all the other values are numbers too, in a notation that was not expected.
    fn notation(&self, column: &TextColumn<'_>) -> Option<String> {
        let all = |is_number: &dyn Fn(&str) -> bool| {
            column.others.iter().all(|cell| is_number(cell.text.trim()))
        };
        let name = column.name;
        let is_float = |text: &str| self.numbers.float(text).is_some();
        let is_signed = |text: &str| with_ascii_minus(text).is_some_and(|text| is_float(&text));
        if all(&is_signed) {
            return Some(format!(
                "has the Unicode minus sign; set `dtype: {{\"{name}\": \"float64\"}}` to read numbers"
            ));
        }
        if all(&is_float) {
            // Long integers alone are identifiers, for which text is right.
            return column.has_fractions.then(|| {
                format!(
                    "has more digits than a float holds; set `dtype: {{\"{name}\": \"float64\"}}` \
                     to round it"
                )
            });
        }
        let is_debit = |text: &str| {
            let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
            bracketed.or(text.strip_suffix('-')).is_some_and(is_float)
        };
        if column.numbers > 0 && all(&is_debit) {
            return Some(format!(
                "marks a negative number in a way that no option reads; write its minus sign first, \
                 or {}",
                keep_as_text(name)
            ));
        }
        let marks = THOUSANDS_MARKS.into_iter().flat_map(|mark| [(mark, '.'), (mark, ',')]);
        let has_marks = |&(thousands, decimal): &(char, char)| {
            // Addresses and telephone numbers are grouped with dots and spaces too.
            let has_evidence = || {
                column.numbers > 0 || column.others.iter().any(|cell| cell.text.contains(decimal))
            };
            all(&|text| is_grouped(text, thousands, decimal))
                && column.others.iter().any(|cell| cell.text.contains(thousands))
                && (!matches!(thousands, '.' | ' ') || has_evidence())
        };
        if let Some((thousands, decimal)) =
            marks.filter(|(one, other)| one != other).find(has_marks)
        {
            let thousands = match thousands.is_ascii() {
                true => thousands.to_string(),
                false => format!("\\u{:04x}", u32::from(thousands)),
            };
            let and_decimal = match decimal == char::from(self.numbers.decimal) {
                true => String::new(),
                false => format!(" and `decimal: \"{decimal}\"`"),
            };
            return Some(format!(
                "has a thousands mark; set `thousands: \"{thousands}\"`{and_decimal} to read numbers"
            ));
        }
        let with_comma = NumberFormat { decimal: b',', thousands: None };
        (self.numbers.decimal != b','
            && !column.has_fractions
            && all(&|t| with_comma.float(t).is_some()))
        .then(|| "may have a decimal comma; set `decimal: \",\"` to read numbers".to_owned())
    }

    /// The explanation if only the first rows have other values, and those rows have no number at all.
    fn subheader(
        &self,
        column: &TextColumn<'_>,
        sample: &Sample<'_>,
        rows: &Rows<'_>,
    ) -> Option<String> {
        let count = column.others.iter().map(|cell| cell.row + 1).max()?;
        let numbers = sample.head.data_numbers.get(..count)?;
        let has_number = |row: usize| {
            let mut values = (0..rows.width).filter_map(|position| rows.value(row, position));
            values.any(|text| self.numbers.float(&text).is_some())
        };
        if column.numbers < 2
            || column.numbers < count
            || (0..count.min(rows.len())).any(has_number)
        {
            return None;
        }
        // Giving `skiprows` turns off the search for a title, so the list must hold the title too.
        let mut skipped = match &self.options.skiprows {
            Some(SkipRows::First(count)) => Vec::from_iter(0..*count),
            Some(SkipRows::Listed(listed)) => listed.clone(),
            None => sample.head.title_numbers.clone(),
        };
        // A first row with gaps only names groups of columns.
        let has_gaps = sample.head.names.iter().skip(1).any(|name| is_unnamed(name));
        let groups = sample.head.header_number.filter(|_| has_gaps);
        skipped.extend(groups.iter().chain(&numbers[usize::from(groups.is_some())..]));
        skipped.sort_unstable();
        let effect = if groups.is_some() { "take the names from it" } else { "leave it out" };
        Some(format!(
            "is in what looks like a row of units or a second header row; \
             set `skiprows: {skipped:?}` to {effect}"
        ))
    }
}

/// The explanation if the only other value is the column's own name, as in files that were joined.
fn repeated_header(column: &TextColumn<'_>) -> Option<String> {
    let is_name = |cell: &Cell<'_>| cell.text.trim_start_matches('\u{FEFF}') == column.name;
    (column.numbers > 0 && column.others.iter().all(is_name)).then(|| {
        "is in a second header row; remove such rows, or add the columns' names to `na_values` \
         to read them as nulls"
            .to_owned()
    })
}

/// The explanation if a few odd values lie among many numbers.
fn odd_values(column: &TextColumn<'_>) -> Option<String> {
    let kinds: HashSet<&str> = column.others.iter().map(|cell| &*cell.text).collect();
    // Whole numbers with a few codes, such as the chromosomes 1 to 22, X and Y, are labels.
    let are_codes = kinds
        .iter()
        .any(|text| !text.is_empty() && text.chars().all(char::is_alphanumeric) && text.is_ascii());
    let is_mostly_numbers = column.numbers >= 2 * column.others.len();
    (is_mostly_numbers && kinds.len() <= MAX_ODD_VALUES && (column.has_fractions || !are_codes))
        .then(|| {
            format!(
                "is not a number; add it to `na_values` if it means a missing value, or {}",
                keep_as_text(column.name)
            )
        })
}

fn may_be_in_number(character: char) -> bool {
    "0123456789eE+-\u{2212}()".contains(character) || THOUSANDS_MARKS.contains(&character)
}

fn keep_as_text(name: &str) -> String {
    format!("set `dtype: {{\"{name}\": \"str\"}}` to keep the text without this notice")
}
