//! Recognises last rows that are not data. They are still read, as in pandas, but with a notice.

use super::input::Input;
use super::options::Options;
use super::rows::Rows;
use super::stored::Purpose;
use super::values::{MissingValues, NumberFormat};

const MAX_FOOTER_ROWS: usize = 20;
/// How many rows above a footer are compared with it.
const COMPARED_ROWS: usize = 1000;
/// A sum of fewer values equals the next value too often by chance.
const MIN_SUMMED_VALUES: usize = 3;
const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grand total", "total general"];
/// A remote file is not fetched a second time, beyond this offset, to count its lines.
const MAX_RECOUNTED_BYTES: u64 = 2 << 20;

pub(super) struct Footer {
    /// The first row that is not data.
    row: usize,
    what: &'static str,
}

impl Footer {
    /// The footer in the last rows of a file, if their labels or their lack of fields show one.
    pub(super) fn by_form(rows: &Rows<'_>, options: &Options) -> Option<Self> {
        // With `nrows`, the last row that is read is not the file's.
        if options.nrows.is_some() || rows.len() < 3 {
            return None;
        }
        let stray = first_stray_row(rows);
        let last_of_table = stray.unwrap_or(rows.len()) - 1;
        if let Some(row) =
            [last_of_table, rows.len() - 1].into_iter().find(|row| is_total(rows, *row))
        {
            return Some(Self { row, what: "a row of totals" });
        }
        stray.map(|row| Self { row, what: "a stray line below the table" })
    }

    /// The last row of a whole file, if its numbers are the sums of those above it.
    pub(super) fn by_sums(
        rows: &Rows<'_>,
        numbers: NumberFormat,
        options: &Options,
    ) -> Option<Self> {
        let row = rows.len().checked_sub(1).filter(|_| options.nrows.is_none())?;
        let mut sums = 0;
        for position in 0..rows.width {
            let Some(total) = numbers.float(&cell(rows, row, position)) else { continue };
            let values = (0..row).filter_map(|above| numbers.float(&cell(rows, above, position)));
            let values = Vec::from_iter(values.filter(|value| *value != 0.0));
            let is_sum = (values.iter().sum::<f64>() - total).abs() <= 1e-9 * total.abs();
            if !is_sum || !total.is_finite() {
                return None;
            }
            sums += usize::from(values.len() >= MIN_SUMMED_VALUES && total != 0.0);
        }
        let is_unlabelled = cell(rows, row, 0).is_empty();
        (sums + usize::from(is_unlabelled) >= 2).then_some(Self { row, what: "a row of totals" })
    }

    pub(super) fn notice(&self, rows: &Rows<'_>, input: &Input, options: &Options) -> String {
        let lines = options.skipfooter + rows.lines_from(self.row);
        let offset = rows.offset_of(self.row, 0);
        let line = match offset {
            ..=MAX_RECOUNTED_BYTES => input.line_of(offset, Purpose::Preview).ok(),
            _ if input.file.is_remote() => None,
            _ => input.line_of(offset, Purpose::Read).ok(),
        };
        let place =
            line.map_or(format!("line {lines} from the end"), |line| format!("line {line}"));
        format!(
            "{}: {place} looks like {}, but is read as data; set `skipfooter: {lines}` to leave it out",
            input.file, self.what
        )
    }
}

/// The first of the last rows that are short or hold a single text, unless rows above are like that too.
fn first_stray_row(rows: &Rows<'_>) -> Option<usize> {
    let is_short = |row: usize| rows.fields_in(row) < rows.width;
    let is_lone_text = |row: usize| {
        is_word(&cell(rows, row, 0))
            && (1..rows.width).all(|position| cell(rows, row, position).is_empty())
    };
    let last_rows = (2..rows.len()).rev().take(MAX_FOOTER_ROWS);
    let first = last_rows.take_while(|row| is_short(*row) || is_lone_text(*row)).last()?;
    let mut above = (0..first).rev().take(COMPARED_ROWS);
    // A spreadsheet pads a note with separators, and then it resembles a row of missing values.
    let follows_gap = || rows.lines_from(first - 1) > rows.lines_from(first) + 1;
    let is_like_rows_above = if is_short(first) {
        above.any(is_short)
    } else if cell(rows, first, 0).contains(": ") || follows_gap() {
        above.any(is_lone_text)
    } else {
        above.any(|row| is_word(&cell(rows, row, 0)))
    };
    (!is_like_rows_above).then_some(first)
}

fn cell(rows: &Rows<'_>, row: usize, position: usize) -> String {
    rows.value(row, position).unwrap_or_default().trim().to_owned()
}

/// Whether a text is surely neither a number nor one of the marks of a missing value.
fn is_word(text: &str) -> bool {
    let is_missing = MissingValues::defaults().has_text(text);
    !is_missing && text.replace(',', ".").parse::<f64>().is_err()
}

/// Whether the row starts with a label such as "Total" that the rows above it lack, and has a number.
fn is_total(rows: &Rows<'_>, row: usize) -> bool {
    let is_label = |row: usize, position: usize| {
        let label = cell(rows, row, position);
        TOTAL_LABELS.iter().any(|it| label.trim_end_matches(':').eq_ignore_ascii_case(it))
    };
    let has_digit = |position| cell(rows, row, position).contains(|c: char| c.is_ascii_digit());
    (0..rows.width).find(|position| !cell(rows, row, *position).is_empty()).is_some_and(|first| {
        is_label(row, first)
            && (first + 1..rows.width).any(has_digit)
            && !(0..row).rev().take(COMPARED_ROWS).any(|above| is_label(above, first))
    })
}
