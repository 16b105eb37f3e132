//! Columns whose values come from a file's path.

mod column;
mod pattern;

use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::plugin::Args;
use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Error, Result};

pub(crate) use self::column::{PathColumn, PathValue, append_fields};
use self::pattern::Pattern;

/// A boolean or a name, as in `path_as_pattern`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) enum Switch {
    Off,
    On,
    Text(String),
}

impl TryFrom<Value> for Switch {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(on) => Ok(if on { Self::On } else { Self::Off }),
            Value::String(text) if text.eq_ignore_ascii_case("true") => Ok(Self::On),
            Value::String(text) if text.eq_ignore_ascii_case("false") => Ok(Self::Off),
            Value::String(text) => Ok(Self::Text(text)),
            other => Err(format!("expected true, false or text, not {other}")),
        }
    }
}

/// Finds the files, and gives the `{field}` values of each of [`Args::locations`].
pub(crate) fn pattern_columns(args: &Args, mode: Option<&Switch>) -> Result<Vec<Vec<PathColumn>>> {
    match mode {
        Some(Switch::Off) => {}
        Some(Switch::Text(text)) => {
            let pattern = Pattern::for_path_suffix(text)?;
            let columns = |location: &Location| {
                let cause = || Error::invalid_argument(format!("the path does not match '{text}'"));
                let found = pattern.columns(&location.key());
                let found = found.and_then(|columns| match columns {
                    None => pattern.columns(&location.to_string()),
                    some => Ok(some),
                });
                found
                    .and_then(|found| found.ok_or_else(cause))
                    .map(|columns| unescaped(columns, location))
                    .map_err(|error| error.in_file(location))
            };
            return args.locations()?.iter().map(columns).collect();
        }
        None | Some(Switch::On) => {
            if let Some(columns) = args.expand_with(|path| expand(args, path))? {
                return Ok(columns);
            }
        }
    }
    Ok(vec![Vec::new(); args.locations()?.len()])
}

type MatchedFiles = (Vec<Location>, Vec<Vec<PathColumn>>);

/// The files that a path with `{field}`s matches, and their columns. It is `None` for any other path.
fn expand(args: &Args, path: &Location) -> Result<Option<MatchedFiles>> {
    if !path.key().contains('{') {
        return Ok(None);
    }
    // Folders that exist are taken as written, whatever braces their names hold.
    let mut folders = std::iter::successors(path.parent(), Location::parent);
    let Some(root) = folders.find(|folder| matches!(args.storage().kind(folder), Ok(Some(_))))
    else {
        return Ok(None);
    };
    let below_root = |location: &Location| location.below(&root).unwrap_or_default().into_owned();
    if !below_root(path).contains('{') {
        return Ok(None);
    }
    let pattern =
        Pattern::for_whole_path(&below_root(path)).map_err(|error| error.in_file(path))?;
    let mut matched = MatchedFiles::default();
    let candidates = args.storage().glob(&root.join(pattern.glob()));
    for location in candidates.map_err(|error| Error::from(error).in_file(path))? {
        let found =
            pattern.columns(&below_root(&location)).map_err(|error| error.in_file(&location))?;
        matched.extend(found.map(|columns| (location.clone(), unescaped(columns, &location))));
    }
    Ok(Some(matched))
}

/// A file has the same columns on a web server as on a disk.
fn unescaped(mut columns: Vec<PathColumn>, location: &Location) -> Vec<PathColumn> {
    for column in &mut columns {
        if let PathValue::Text(Some(text)) = &mut column.value {
            *text = location.unescape(text).into_owned();
        }
    }
    columns
}
