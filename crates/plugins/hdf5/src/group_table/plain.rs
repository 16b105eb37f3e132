//! The table of any group: its datasets that have the same length on their first axis.

use std::collections::{BTreeMap, HashSet};

use sourcebook_core::{Error, ErrorKind, Mapping, Result};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::tree::{Node, is_transient, join, map_nodes};

use super::{GroupTable, Request};
use crate::frame::Values;
use crate::joined_metadata::bears_on_values;
use crate::metadata::Metadata;

/// How many lengths a message shows, and how many datasets of each.
const MAX_SHOWN: usize = 8;
/// The attributes that say in words what a column holds.
const DESCRIPTIONS: [&str; 3] = ["long_name", "standard_name", "description"];

/// A member that could be a column.
struct Candidate {
    name: String,
    /// It is unknown if the member's header is damaged.
    rows: Option<usize>,
    dataset: Result<Dataset>,
    attributes: Metadata,
}

#[allow(clippy::large_enum_variant, reason = "it only carries a member to its list")]
enum Member {
    Candidate(Candidate),
    /// Its name, and why it is no column.
    Other(String, String),
}

pub(super) fn table(request: &Request<'_>) -> Result<GroupTable> {
    let group = request.group;
    let chosen = request.columns.unwrap_or_default();
    let mut members = group.to_ref().children()?;
    // A column may also be named by its path through the groups below.
    for path in chosen.iter().filter(|name| name.contains('/')) {
        members.extend(group.child(path).transpose().map(|node| (path.clone(), node)));
    }
    let mut candidates = Vec::new();
    let mut left_out = Mapping::new();
    let examine = |(name, node)| examine(request, name, node);
    for member in map_nodes(group.file.object(), members, examine)? {
        match member {
            Member::Candidate(candidate) => candidates.push(candidate),
            Member::Other(name, reason) if chosen.contains(&name) => {
                return Err(Error::invalid_argument(format!("'{name}' is no column: {reason}")));
            }
            Member::Other(name, reason) => drop(left_out.insert(name, reason.into())),
        }
    }
    if candidates.is_empty() {
        return Err(no_columns(request.path, &left_out));
    }

    let rows = common_length(&candidates, chosen)?;
    let mut table = GroupTable { left_out, ..GroupTable::new(rows) };
    for Candidate { name, rows: own_rows, dataset, attributes } in candidates {
        if let Some(own_rows) = own_rows.filter(|own_rows| *own_rows != rows) {
            table.left_out.insert(name, format!("its length is {own_rows}, not {rows}").into());
            continue;
        }
        let values = dataset.map(|dataset| Values::Stored(table.add_dataset(dataset)));
        table.column_attributes.insert(name.clone(), attributes);
        table.frame.push(name, values, |field| field);
    }
    Ok(table)
}

fn examine(request: &Request<'_>, name: String, node: Result<Node>) -> Result<Member> {
    let node = match node {
        Ok(node) => node,
        Err(error) if is_transient(&error) => return Err(error),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok(Member::Other(name, "it is a broken link".to_owned()));
        }
        Err(error) => {
            let attributes = Metadata::default();
            let damaged = Candidate { name, rows: None, dataset: Err(error), attributes };
            return Ok(Member::Candidate(damaged));
        }
    };
    if node.header.is_group() {
        return Ok(Member::Other(name, "it is a group".to_owned()));
    }
    let stored_rows =
        match node.file.extent(&node.header).map(|shape| Some(shape?.first().copied())) {
            Ok(None) => return Ok(Member::Other(name, "it has a null dataspace".to_owned())),
            Ok(Some(None)) => return Ok(Member::Other(name, "it is a scalar".to_owned())),
            Ok(Some(rows)) => rows,
            Err(_) => None,
        };
    let dataset = match request.dataset(&node, &name, request.encoding) {
        Err(error) if is_transient(&error) => return Err(error),
        other => other,
    };
    Ok(Member::Candidate(Candidate {
        rows: dataset.as_ref().ok().map(Dataset::rows).or(stored_rows),
        attributes: Metadata::of_some(&node, |name| {
            bears_on_values(name) || DESCRIPTIONS.contains(&name)
        }),
        name,
        dataset,
    }))
}

/// The length of the chosen datasets, or of all if none is chosen.
fn common_length(candidates: &[Candidate], chosen: &[String]) -> Result<usize> {
    let all_names = || candidates.iter().map(|candidate| candidate.name.as_str());
    let known: HashSet<&str> = all_names().collect();
    if let Some(unknown) = chosen.iter().find(|name| !known.contains(name.as_str())) {
        return Err(Error::unknown_name("column", unknown, all_names()));
    }
    let chosen: HashSet<&String> = chosen.iter().collect();
    let mut by_length = BTreeMap::<usize, Vec<&str>>::new();
    for Candidate { name, rows, .. } in candidates {
        if let Some(rows) = rows.filter(|_| chosen.is_empty() || chosen.contains(name)) {
            by_length.entry(rows).or_default().push(name);
        }
    }
    if by_length.len() <= 1 {
        return Ok(by_length.into_keys().next().unwrap_or(0));
    }
    // The length that most datasets have is most likely the table's.
    let mut lengths = Vec::from_iter(by_length);
    lengths.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
    let described =
        lengths.iter().map(|(rows, names)| format!("{rows} in {}", some_of(names, ", ")));
    Err(Error::invalid_argument(format!(
        "the datasets of this group differ in length ({}); set the argument `columns` to datasets \
         of one length",
        some_of(&Vec::from_iter(described), "; ")
    )))
}

fn some_of<S: std::borrow::Borrow<str>>(all: &[S], separator: &str) -> String {
    match all.split_at_checked(MAX_SHOWN) {
        Some((shown, rest @ [_, ..])) => {
            format!("{} and {} more", shown.join(separator), rest.len())
        }
        _ => all.join(separator),
    }
}

fn no_columns(path: &str, members: &Mapping) -> Error {
    if members.is_empty() {
        return Error::invalid_argument(format!("{path} is a group, and it is empty"));
    }
    let inner = Vec::from_iter(members.keys().map(|name| join(path, name)));
    let request = format!("{path} is a group with no dataset that could be a column; it holds");
    Error::choice_needed(&request, inner.iter().map(String::as_str))
}
