//! Values that come from a file's path. Tables make columns of them, and datasets make dimensions.

mod columns;
mod field;
mod pattern;

use serde::Deserialize;
use serde_json::Value;
use sourcebook_storage::Location;

pub use self::columns::{append_fields, repeat};
pub use self::field::{PathField, PathValue};
use self::pattern::Pattern;
use super::{Args, braces};
use crate::{Error, Result};

/// A boolean or a name, as in `path_as_pattern`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Switch {
    /// `false`.
    Off,
    /// `true`.
    On,
    /// Any other text.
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
/// `glob` lists the candidates for a pattern.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the pattern is malformed, and those of
/// [`Args::locations`].
pub fn find(args: &Args, mode: Option<&Switch>, glob: Glob<'_>) -> Result<Vec<Vec<PathField>>> {
    match mode {
        Some(Switch::Off) => {}
        Some(Switch::Text(text)) => {
            let pattern = Pattern::for_path_suffix(text)?;
            let fields = |location: &Location| {
                let cause = || Error::invalid_argument(format!("the path does not match '{text}'"));
                let found = pattern.values(&location.key());
                let found = found.and_then(|fields| match fields {
                    None => pattern.values(&location.to_string()),
                    some => Ok(some),
                });
                found
                    .and_then(|found| found.ok_or_else(cause))
                    .map(|fields| unescaped(fields, location))
                    .map_err(|error| error.in_file(location))
            };
            return args.locations()?.iter().map(fields).collect();
        }
        None | Some(Switch::On) => {
            if let Some(fields) = args.expand_with(|path| expand(args, path, glob))? {
                return Ok(fields);
            }
        }
    }
    Ok(vec![Vec::new(); args.locations()?.len()])
}

/// As [`find`], for a table, whose files are whatever the storage lists.
///
/// # Errors
///
/// Those of [`find`].
pub fn pattern_columns(args: &Args, mode: Option<&Switch>) -> Result<Vec<Vec<PathField>>> {
    find(args, mode, &|pattern| Ok(args.storage().glob(pattern)?))
}

/// Whether the path is one text with braces that are no range and no list.
pub(crate) fn may_have_fields(args: &Args) -> bool {
    let has_fields = |text: &str| text.contains('{') && matches!(braces::expand(text), Ok(None));
    args.path().is_ok_and(|path| path.as_str().is_some_and(has_fields))
}

type Glob<'a> = &'a dyn Fn(&Location) -> Result<Vec<Location>>;
type MatchedFiles = (Vec<Location>, Vec<Vec<PathField>>);

/// The files that a path with `{field}`s matches, and their fields. It is `None` for any other path.
fn expand(args: &Args, path: &Location, glob: Glob<'_>) -> Result<Option<MatchedFiles>> {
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
    let candidates = glob(&root.join(pattern.glob()));
    for location in candidates.map_err(|error| error.in_file(path))? {
        let found =
            pattern.values(&below_root(&location)).map_err(|error| error.in_file(&location))?;
        matched.extend(found.map(|fields| (location.clone(), unescaped(fields, &location))));
    }
    Ok(Some(matched))
}

/// A file has the same fields on a web server as on a disk.
fn unescaped(mut fields: Vec<PathField>, location: &Location) -> Vec<PathField> {
    for field in &mut fields {
        if let PathValue::Text(Some(text)) = &mut field.value {
            *text = location.unescape(text).into_owned();
        }
    }
    fields
}
