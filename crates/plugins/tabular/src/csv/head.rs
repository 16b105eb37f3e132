//! The top of a file: skipped rows, a title, the header, and where the data starts.

use std::collections::{HashMap, HashSet};

use sourcebook_core::{Error, Result};

use super::detect::{is_title_in_doubt, table_start};
use super::dialect::Dialect;
use super::first_rows::{FirstRows, Row};
use super::input::Input;
use super::options::{Header, Options, SkipRows, whole_number};

/// What the top of a file says about the table in it.
#[derive(Debug, Default)]
pub(super) struct Head {
    /// The name of each field in a row; none if the file is empty.
    pub(super) names: Vec<String>,
    pub(super) title: Vec<String>,
    /// Where the first row of data starts, or `u64::MAX` if there is none.
    pub(super) data_start: u64,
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
            return Ok(Self { names, title: Vec::new(), data_start: u64::MAX });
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
        if let Some(SkipRows::Listed(listed)) = &options.skiprows {
            let data = &first_rows.rows[start + usize::from(has_header)..];
            let is_late = |row: &Row| listed.last().is_some_and(|last| *last > row.number);
            if data.first().map_or(first_rows.is_partial, is_late) {
                return Err(Error::unsupported("`skiprows` may list only rows above the data"));
            }
            data_start = data.first().map_or(usize::MAX, |row| row.start);
        }
        let names = match &options.names {
            Some(names) => given_names(names, first.fields.len(), options)?,
            None if has_header => unique_names(&first.fields),
            None => (0..first.fields.len()).map(|index| index.to_string()).collect(),
        };
        let above = first_rows.rows[..start].iter().filter(|_| options.header == Header::Infer);
        let title = above.map(|row| row.fields.join(" ").trim().to_owned()).collect();
        Ok(Self { names, title, data_start: data_start as u64 })
    }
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
