//! Detects what the options do not give: the separator, a title above the header, and a decimal comma.

use std::borrow::Cow;
use std::collections::HashSet;

use sourcebook_core::{Error, ErrorKind, Result};

use super::dialect::Dialect;
use super::first_rows::{FirstRows, Row};
use super::input::Input;
use super::options::{Header, Options};
use super::values::{is_digits, true_or_false};

const MAX_TITLE_ROWS: usize = 20;

/// The separator that gives the most rows as many fields as the header has.
pub(super) fn separator(input: &Input, options: &Options, is_tsv: bool) -> Result<&'static str> {
    let usual = if is_tsv { "\t" } else { "," };
    // Each score holds the number of rows that fit, whether all rows fit, and the separator. The best
    // comes first.
    let mut scores = Vec::new();
    let rank = |&(fitting, all_fit, candidate): &(usize, bool, &str)| {
        (fitting, all_fit, candidate == usual)
    };
    let mut too_large = None;
    for candidate in [",", ";", "\t", "|"] {
        // An error is ignored here. If this is the true separator, reading reports the error later.
        let first_rows = Dialect::new(candidate, options)
            .and_then(|dialect| FirstRows::read(input, &dialect, options));
        let first_rows = match first_rows {
            Ok(first_rows) => first_rows,
            Err(error) => {
                too_large = too_large.or(Some(error).filter(|e| e.kind() == ErrorKind::TooLarge));
                continue;
            }
        };
        let table =
            first_rows.rows.get(table_start(&first_rows.rows, options)..).unwrap_or_default();
        let Some(width) = table.first().map(|row| row.fields.len()).filter(|width| *width > 1)
        else {
            continue;
        };
        let fitting = table.iter().filter(|row| row.fields.len() == width).count();
        let all_fit = fitting == table.len();
        let fitting = if has_row_names(width, &table[1..]) { table.len() } else { fitting };
        if candidate == usual || 2 * fitting > table.len() {
            let score = (fitting, all_fit, candidate);
            scores.insert(scores.partition_point(|other| rank(other) >= rank(&score)), score);
        }
    }
    match scores[..] {
        [(rows @ 2.., true, one), (as_many, true, other), ..] if rows == as_many && one != "\t" => {
            let cause = format!("the separator could be {one:?} or {other:?}; give `sep`");
            Err(Error::invalid_data(cause))
        }
        [(.., best), ..] => Ok(best),
        // A table that is too wide must not pass for a single column.
        [] => too_large.map_or(Ok(usual), Err),
    }
}

/// Whether the rows start with a field that the header does not name, as R writes its row names.
///
/// pandas asks only the first row, so one stray separator there shifts all its columns. Here every
/// sampled row must agree, and a separator that merely ends each line does not count.
pub(super) fn has_row_names(names: usize, data: &[Row]) -> bool {
    data.iter().all(|row| row.fields.len() == names + 1)
        && data.iter().any(|row| !row.fields[names].trim().is_empty())
}

/// Whether rows of two fields under a single name may as well be numbers with a decimal comma.
pub(super) fn may_be_split_numbers(data: &[Row]) -> bool {
    data.iter().all(|row| match &row.fields[..] {
        [whole, fraction] => whole.parse::<i64>().is_ok() && fraction.parse::<u64>().is_ok(),
        _ => false,
    })
}

/// The position of the header among the rows or, without a header, that of the first row of data.
pub(super) fn table_start(rows: &[Row], options: &Options) -> usize {
    match options.header {
        Header::Row(row) => row,
        Header::Infer if options.names.is_none() && options.skiprows.is_none() => title_rows(rows),
        _ => 0,
    }
}

/// How many rows lie above the header. Without good evidence the answer is none, and a table that is
/// wider than its first row then gets a message.
fn title_rows(rows: &[Row]) -> usize {
    let starts_table = |&index: &usize| {
        let above = &rows[..index];
        let header = &rows[index];
        let below = &rows[index + 1..];
        above.iter().all(|row| may_be_title(row, header)) && is_header(header, below)
    };
    (1..rows.len().min(MAX_TITLE_ROWS + 1)).find(starts_table).unwrap_or(0)
}

/// Whether the first row could as well be a header that names only its first column: it is as wide as
/// the table, and neither a gap nor a column of numbers sets the supposed header apart.
pub(super) fn is_title_in_doubt(rows: &[Row], title_rows: usize) -> bool {
    let [title, header, data @ ..] = rows else { return false };
    title_rows == 1
        && title.fields.len() == header.fields.len()
        && !header.follows_gap
        && !data.iter().any(|row| row.fields.iter().any(is_number))
}

fn is_number(field: impl AsRef<str>) -> bool {
    field.as_ref().trim().replace(',', ".").parse::<f64>().is_ok()
}

fn may_be_title(row: &Row, header: &Row) -> bool {
    let width = header.fields.len();
    let first = row.fields[0].trim();
    let is_lone_cell = !first.is_empty() && row.fields[1..].iter().all(|f| f.trim().is_empty());
    let is_set_apart =
        header.follows_gap || first.starts_with('#') || 2 * row.fields.len() <= width;
    is_lone_cell || (row.fields.len() < width && is_set_apart)
}

fn is_header(row: &Row, below: &[Row]) -> bool {
    let names = &row.fields;
    let mut seen = HashSet::new();
    let fitting: Vec<_> = below.iter().filter(|row| row.fields.len() == names.len()).collect();
    // Only an index, which comes first, has no name.
    let are_names = names[1..].iter().all(|name| !name.trim().is_empty())
        && names.iter().all(|name| seen.insert(name) && true_or_false(name).is_none());
    if names.len() < 2 || !are_names || 2 * fitting.len() <= below.len() {
        return false;
    }
    let holds_numbers = |column: usize| {
        2 * fitting.iter().filter(|row| is_number(&row.fields[column])).count() > fitting.len()
    };
    match names.iter().position(is_number) {
        None => row.follows_gap || names.len() > 2 || (0..names.len()).any(holds_numbers),
        // Columns may be named after years.
        Some(first_number) => row.follows_gap && first_number > 0,
    }
}

/// Whether the numbers among these values surely have a decimal comma: `1,234` alone may be a thousand.
pub(super) fn has_decimal_comma<'a>(values: impl Iterator<Item = Cow<'a, str>> + Clone) -> bool {
    let fraction = |value: &str, mark: char| {
        let (whole, fraction) = value.trim().trim_start_matches('-').split_once(mark)?;
        let may_be_thousands = fraction.len() == 3 && whole.len() <= 3 && whole != "0";
        (is_digits(whole) && is_digits(fraction)).then_some(may_be_thousands)
    };
    values.clone().any(|value| fraction(&value, ',') == Some(false))
        && !values.into_iter().any(|value| fraction(&value, '.') == Some(false))
}
