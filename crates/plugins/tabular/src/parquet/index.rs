//! The index of a frame that pandas wrote: as columns of the table, and as the index of a frame again.

use std::collections::HashSet;

use arrow_schema::FieldRef;
use serde_json::Value;
use sourcebook_core::plugin::storage::notice;

use super::columns::Part;
use super::options::IndexChoice;
use super::pandas::{Level, RangeIndex, with_hint, without_level};

/// What pyarrow calls an index that has no name, or the name of a column.
const UNNAMED: &str = "__index_level_0__";

/// Which indexes without a name become a column.
pub(super) enum Unnamed {
    All,
    /// All but those that count rows from one of these starts.
    Telling {
        starts: HashSet<i64>,
    },
    None,
}

fn range_index(part: &Part) -> Option<&RangeIndex> {
    match &part.file.index[..] {
        [Level::Range(range)] => Some(range),
        _ => None,
    }
}

/// The index that only a file's footer holds, and its name as a column.
fn footer_index(part: &Part) -> Option<(String, &RangeIndex)> {
    let rows = part.file.group_rows().map(|rows| rows as u128).sum();
    // pyarrow copies a table's metadata to every file that it makes of some of its rows.
    let range = range_index(part).filter(|range| range.has_len(rows))?;
    let name = match &range.name {
        Value::Null => None,
        Value::String(name) => Some(name.clone()),
        other => Some(other.to_string()),
    };
    let name = name.into_iter().chain([UNNAMED.to_owned()]).find(|name| !part.has_column(name))?;
    Some((name, range))
}

/// Where the index in a file's footer starts, if it has no name and rises by one, as a count of rows does.
pub(super) fn unnamed_start(part: &Part) -> Option<i64> {
    let (name, range) = footer_index(part)?;
    (name == UNNAMED && range.step == 1).then_some(range.start)
}

/// Where the index in a file's footer stops, and another file's may go on.
pub(super) fn stop(part: &Part) -> Option<i64> {
    footer_index(part).map(|(_, range)| range.stop)
}

/// Gives each part a column for the indexes that lie in the footers.
pub(super) fn add_range_columns(parts: &mut [Part], unnamed: &Unnamed) {
    let own = |part| footer_index(part).map(|(name, range)| (name, range.clone()));
    let indexes = Vec::from_iter(parts.iter().map(own));
    let is_lost = |(part, index): &(&Part, &Option<_>)| {
        let name = range_index(part).and_then(|range| range.name.as_str());
        index.is_none() && name.is_some_and(|name| !part.has_column(name))
    };
    if let Some((part, _)) = parts.iter().zip(&indexes).find(is_lost) {
        notice(format!(
            "{}: the index in its footer has another length than the file, and is left out",
            part.file.object
        ));
    }

    let is_stored = parts.iter().any(|part| part.has_column(UNNAMED));
    let tells_something = |range: &RangeIndex| match unnamed {
        Unnamed::All => true,
        Unnamed::None => false,
        Unnamed::Telling { starts } => {
            is_stored || range.step != 1 || !starts.contains(&range.start)
        }
    };
    let mut names = Vec::new();
    for (name, range) in indexes.iter().flatten() {
        if !names.contains(name) && (name != UNNAMED || tells_something(range)) {
            names.push(name.clone());
        }
    }
    for (part, index) in parts.iter_mut().zip(&indexes) {
        let column = |name: &String| {
            let range = index.as_ref().filter(|(own, _)| own == name);
            (name.clone(), range.map(|(_, range)| range.clone()))
        };
        part.range_columns =
            names.iter().filter(|name| !part.has_column(name)).map(column).collect();
    }
}

/// The columns that become the index of a frame.
pub(super) fn levels(parts: &[Part], choice: Option<&IndexChoice>) -> Vec<String> {
    let first = &parts[0];
    let has_range = |part: &Part, name: &str| part.range_columns.iter().any(|it| it.0 == name);
    match choice {
        Some(IndexChoice::None) => Vec::new(),
        Some(IndexChoice::Named(names)) => names.clone(),
        Some(IndexChoice::AsWritten) => {
            let name = |level: &Level| match level {
                Level::Stored(name) => Some(name.clone()).filter(|name| first.has_column(name)),
                Level::Range(_) => {
                    footer_index(first).map(|it| it.0).filter(|it| has_range(first, it))
                }
            };
            first.file.index.iter().filter_map(name).collect()
        }
        // Labels that have no name and were never a column stay labels.
        None if parts.iter().all(|part| has_range(part, UNNAMED)) => vec![UNNAMED.to_owned()],
        None => Vec::new(),
    }
}

/// A file that was exported from a frame with an index marks its levels itself.
pub(super) fn unmark_other_levels(columns: &mut [FieldRef], levels: &[String]) {
    for column in columns.iter_mut().filter(|column| !levels.contains(column.name())) {
        *column = without_level(column);
    }
}

/// Tells the Python package which of the `columns` are the `levels`.
pub(super) fn mark_levels(columns: &mut [FieldRef], levels: &[String], first: &Part) {
    for (level, name) in levels.iter().enumerate() {
        let Some(column) = columns.iter_mut().find(|column| column.name() == name) else {
            continue;
        };
        *column = with_hint(column, "level", level.into());
        let renamed = first.file.level_names.iter().find(|(stored, _)| stored == name);
        let in_footer = range_index(first).map_or(&Value::Null, |range| &range.name);
        let label = renamed.map(|(_, label)| label).or((name == UNNAMED).then_some(in_footer));
        if let Some(label) = label {
            // JSON spells text and numbers as Python does.
            let is_plain = label.is_string() || label.is_number();
            let literal = if is_plain { label.to_string() } else { "None".to_owned() };
            *column = with_hint(column, "label", literal.into());
        }
    }
}
