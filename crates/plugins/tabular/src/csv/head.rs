//! The top of a file: skipped rows, a title, the header, and where the data starts.

use std::collections::{HashMap, HashSet};

use sourcebook_core::{Error, Result};

use super::detect::{has_row_names, is_title_in_doubt, may_be_split_numbers, table_start};
use super::dialect::Dialect;
use super::first_rows::{FirstRows, Row};
use super::input::Input;
use super::options::{Header, Options, SkipRows, whole_number};

/// The most rows below the header that may be more of the header, such as units.
const MAX_SUBHEADER_ROWS: usize = 3;

/// What the top of a file says about the table in it.
#[derive(Debug, Default)]
pub(super) struct Head {
    /// The name of each field in a row; none if the file is empty.
    pub(super) names: Vec<String>,
    pub(super) title: Vec<String>,
    /// Where the first row of data starts, or `u64::MAX` if there is none.
    pub(super) data_start: u64,
    /// Whether the first field of each row is a label that the header leaves out.
    pub(super) has_row_names: bool,
    /// Where the header starts, if it may be short for another reason than row names.
    pub(super) doubtful_header: Option<u64>,
    /// Where the header starts, if a name in it starts with a space.
    pub(super) spaced_header: Option<u64>,
    /// The numbers that `skiprows` has for the rows of the title.
    pub(super) title_numbers: Vec<usize>,
    /// The same for the header, if there is one.
    pub(super) header_number: Option<usize>,
    /// The same for the first few rows of data.
    pub(super) data_numbers: Vec<usize>,
}

impl Head {
    pub(super) fn read(input: &Input, dialect: &Dialect, options: &Options) -> Result<Self> {
        let first_rows = FirstRows::read(input, dialect, options)?;
        let start = table_start(&first_rows.rows, options);
        let Some(first) = first_rows.rows.get(start) else {
            if !first_rows.rows.is_empty() {
                let cause =
                    format!("`header` is {start}, but there are {} rows", first_rows.rows.len());
                return Err(Error::invalid_argument(cause));
            }
            let names = options.names.clone().unwrap_or_default();
            return Ok(Self { names, data_start: u64::MAX, ..Self::default() });
        };
        if options.header == Header::Infer && is_title_in_doubt(&first_rows.rows, start) {
            return Err(Error::invalid_data(format!(
                "the first row, '{}', may be a title or the header; set `header: 1` for a title, \
                 or `header: 0`",
                first_rows.rows[0].fields[0]
            )));
        }
        let has_header = match options.header {
            Header::Infer => options.names.is_none(),
            other => other != Header::Absent,
        };
        let mut data_start = if has_header { first.end } else { first_rows.start };
        let data = &first_rows.rows[start + usize::from(has_header)..];
        if let Some(SkipRows::Listed(listed)) = &options.skiprows {
            let is_late = |row: &Row| listed.last().is_some_and(|last| *last > row.number);
            if data.first().map_or(first_rows.is_partial, is_late) {
                return Err(Error::unsupported("`skiprows` may list only rows above the data"));
            }
            data_start = data.first().map_or(usize::MAX, |row| row.start);
        }
        let has_row_names = match &options.names {
            _ if options.index_col.as_ref().is_some_and(Vec::is_empty) => false,
            Some(names) => options.usecols.is_none() && has_row_names(names.len(), data),
            None => has_header && has_row_names(first.fields.len(), data),
        };
        // A comma within each row, such as a decimal one, also gives the rows one field more.
        let may_have_stray_commas =
            has_row_names && options.index_col.is_none() && dialect.is_comma_separated();
        if may_have_stray_commas && may_be_split_numbers(data) {
            let cause = "the row has 2 fields, but there is 1 column; set `index_col: 0` if the \
                         first field names the row, or `sep: \";\"` and `decimal: \",\"` for numbers";
            return Err(input.at_line(data[0].start as u64, Error::invalid_data(cause)));
        }
        let mut names = match &options.names {
            Some(names) => given_names(names, first.fields.len(), options)?,
            None if has_header => first.fields.clone(),
            None => (0..first.fields.len()).map(|index| index.to_string()).collect(),
        };
        if has_row_names {
            names.insert(0, String::new());
        }
        let is_named_by_file = has_header && options.names.is_none();
        if has_row_names || is_named_by_file {
            names = unique_names(&names);
        }
        let title = if options.header == Header::Infer { &first_rows.rows[..start] } else { &[] };
        Ok(Self {
            names,
            title: title.iter().map(|row| row.fields.join(" ").trim().to_owned()).collect(),
            data_start: data_start as u64,
            has_row_names,
            // R puts its names in quotes.
            doubtful_header: (is_named_by_file
                && may_have_stray_commas
                && !first.starts_with_quote)
                .then_some(first.start as u64),
            spaced_header: (is_named_by_file && first.has_initial_space)
                .then_some(first.start as u64),
            title_numbers: title.iter().map(|row| row.number).collect(),
            header_number: is_named_by_file.then_some(first.number),
            data_numbers: data.iter().take(MAX_SUBHEADER_ROWS).map(|row| row.number).collect(),
        })
    }
}

/// Where each of the source's columns lies in a file, whose own order may differ.
pub(super) fn column_positions<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    head: &Head,
    options: &Options,
) -> Result<Vec<usize>> {
    let in_file: HashMap<&str, usize> = head.names.iter().map(String::as_str).zip(0..).collect();
    let known: HashSet<&str> = names.clone().collect();
    if options.usecols.is_none()
        && let Some(extra) = head.names.iter().find(|name| !known.contains(name.as_str()))
    {
        return Err(Error::invalid_data(format!(
            "it has the column '{extra}', which the first file lacks; pick the shared ones with `usecols`"
        )));
    }
    let position = |name| match in_file.get(name) {
        Some(position) => Ok(*position),
        None if head.data_start == u64::MAX => Ok(0),
        // Only rows would show that the header leaves out the row names.
        None if head.data_numbers.is_empty() && is_unnamed(name) => Ok(0),
        None => Err(Error::invalid_data(format!(
            "it lacks the first file's column '{name}'; pick the shared ones with `usecols`"
        ))),
    };
    names.map(position).collect()
}

/// As in pandas, `names` may name just the columns that `usecols` picks by position.
fn given_names(names: &[String], width: usize, options: &Options) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        return Err(Error::invalid_argument(format!("`names` has '{name}' twice")));
    }
    let picked = options.usecols.iter().flatten().filter_map(whole_number);
    let mut picked: Vec<_> = picked.filter(|position| *position < width).collect();
    if names.len() >= width || picked.len() != names.len() {
        return Ok(names.to_vec());
    }
    picked.sort_unstable();
    let mut all = vec![String::new(); width];
    for (position, name) in picked.into_iter().zip(names) {
        all[position].clone_from(name);
    }
    Ok(unique_names(&all))
}

/// Whether this is the name that [`unique_names`] gives to an empty field.
pub(super) fn is_unnamed(name: &str) -> bool {
    name.strip_prefix("Unnamed: ").is_some_and(|position| position.parse::<usize>().is_ok())
}

/// pandas' names for a header's empty and repeated fields.
fn unique_names(fields: &[String]) -> Vec<String> {
    let mut taken: HashSet<String> = fields.iter().cloned().collect();
    let mut repeats = HashMap::new();
    let name = |(index, field): (usize, &String)| {
        let base = if field.is_empty() { format!("Unnamed: {index}") } else { field.clone() };
        let count = repeats.entry(base.clone()).or_insert(0usize);
        let mut name = base.clone();
        while (*count > 0 || field.is_empty()) && !taken.insert(name.clone()) {
            name = format!("{base}.{}", (*count).max(1));
            *count = (*count).max(1) + 1;
        }
        *count = (*count).max(1);
        name
    };
    fields.iter().enumerate().map(name).collect()
}
