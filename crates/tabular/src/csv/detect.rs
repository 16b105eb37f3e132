//! What the options leave unsaid: the separator, a title above the header, a decimal comma.

use sourcebook_core::{Error, Result};

use super::dialect::Dialect;
use super::head::{Row, Top};
use super::input::Input;
use super::options::Options;

const MAX_TITLE_ROWS: usize = 20;

/// The separator that gives the most rows as many fields as the header has.
pub(super) fn separator(input: &Input, options: &Options, is_tsv: bool) -> Result<&'static str> {
    let usual = if is_tsv { "\t" } else { "," };
    // The rows that fit, whether all do, and the separator.
    let mut scores = Vec::new();
    for candidate in [",", ";", "\t", "|"] {
        // What fails with one separator either is not it, or fails again when it is read.
        let top = Dialect::new(candidate, options).and_then(|d| Top::read(input, &d, options));
        let Ok(top) = top else { continue };
        let table = top.rows.get(top.table_start(options)..).unwrap_or_default();
        let Some(width) = table.first().map(|row| row.fields.len()).filter(|width| *width > 1)
        else {
            continue;
        };
        let fitting = table.iter().filter(|row| row.fields.len() == width).count();
        if candidate == usual || 2 * fitting > table.len() {
            scores.push((fitting, fitting == table.len(), candidate));
        }
    }
    scores.sort_by_key(|&(fitting, all, candidate)| {
        std::cmp::Reverse((fitting, all, candidate == usual))
    });
    match scores[..] {
        [(rows @ 2.., true, one), (as_many, true, other), ..] if rows == as_many && one != "\t" => {
            let cause = format!("the separator could be {one:?} or {other:?}; give `sep`");
            Err(Error::invalid_data(cause))
        }
        [(.., best), ..] => Ok(best),
        [] => Ok(usual),
    }
}

/// How many rows lie above the header. Without good evidence the answer is none, and a table that is
/// wider than its first row then gets a message.
pub(super) fn title_rows(rows: &[Row]) -> usize {
    let filled = |row: &Row| row.fields.iter().filter(|field| !field.trim().is_empty()).count();
    let is_number = |field: &String| field.trim().replace(',', ".").parse::<f64>().is_ok();
    let candidates = rows.iter().enumerate().take(MAX_TITLE_ROWS + 1).skip(1);
    for (index, header) in candidates {
        let (width, above, below) = (header.fields.len(), &rows[..index], &rows[index + 1..]);
        let is_title = |row: &Row| {
            let is_lone_cell = filled(row) == 1 && !row.fields[0].trim().is_empty();
            is_lone_cell
                || (header.follows_gap && filled(row) < width && row.fields.len() < width)
                || 2 * row.fields.len() <= width
                || (row.fields.len() < width && row.fields[0].starts_with('#'))
        };
        let fits = below.iter().filter(|row| row.fields.len() == width).count();
        // An index column has no name.
        let is_named =
            width > 1 && filled(header) + usize::from(header.fields[0].is_empty()) == width;
        if !is_named || below.is_empty() || 2 * fits <= below.len() || !above.iter().all(is_title) {
            continue;
        }
        let has_numbers = |row: &Row| row.fields.iter().any(is_number);
        let looks_like_names = !has_numbers(header) && (width > 2 || below.iter().any(has_numbers));
        if looks_like_names || (header.follows_gap && !is_number(&header.fields[0])) {
            return index;
        }
    }
    0
}

/// Whether the numbers among these values surely have a decimal comma: `1,234` alone may be a thousand.
pub(super) fn has_decimal_comma<'a>(values: impl Iterator<Item = &'a str> + Clone) -> bool {
    let fraction = |value: &str, mark: char| {
        let (whole, fraction) = value.trim().trim_start_matches('-').split_once(mark)?;
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let may_be_thousands = fraction.len() == 3 && whole.len() <= 3 && whole != "0";
        (is_digits(whole) && is_digits(fraction)).then_some(may_be_thousands)
    };
    values.clone().any(|value| fraction(value, ',') == Some(false))
        && !values.into_iter().any(|value| fraction(value, '.') == Some(false))
}
