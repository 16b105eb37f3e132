//! Finds the node that a key names, or says what there is to choose from.

use std::collections::HashSet;

use sourcebook_core::{Error, ErrorKind, Result};

use crate::catalog::members;
use crate::tree::{Node, NodeRef, join, normalize};

/// Enough paths to suggest from, however large the file.
const MAX_LISTED: usize = 1000;

/// The table, array or pandas store that `key` names, or else the file's only one; and its path.
pub(crate) fn find(root: &NodeRef, key: Option<&str>) -> Result<(String, Node)> {
    let path = match key {
        Some(key) => normalize(key),
        None => match data_nodes(root)?.as_slice() {
            [] => return Err(Error::invalid_data("the file holds no table or array")),
            [only] => only.clone(),
            all => {
                let request = "the file holds several nodes; set `key` to one of";
                return Err(Error::choice_needed(request, all.iter().map(String::as_str)));
            }
        },
    };
    let found = root.find(&path).and_then(|place| place.as_ref().map(NodeRef::open).transpose());
    let Some(node) = found.map_err(|error| root.locate(error, &path))? else {
        return Err(Error::unknown_name("key", &path, data_nodes(root)?));
    };
    if !node.is_catalog() {
        return Ok((path, node));
    }
    let inner = Vec::from_iter(node.to_ref().children()?.iter().map(|(name, _)| join(&path, name)));
    let request = format!("{path} is a group, not a table or an array; it holds");
    Err(Error::choice_needed(&request, inner.iter().map(String::as_str)))
}

/// One path to each node that holds data, or that is too damaged to tell.
fn data_nodes(root: &NodeRef) -> Result<Vec<String>> {
    if root.open().is_ok_and(|node| node.is_pandas_store()) {
        return Ok(vec!["/".to_owned()]);
    }
    let mut found = Vec::new();
    let mut pending = vec![("/".to_owned(), root.clone())];
    let mut seen = HashSet::from([root.identity()]);
    while let Some((path, group)) = pending.pop().filter(|_| found.len() < MAX_LISTED) {
        let first_group = pending.len();
        for (name, node) in members(&group).map_err(|error| root.locate(error, &path))? {
            match node {
                Ok(node) if !seen.insert(node.to_ref().identity()) => {}
                Ok(node) if node.is_catalog() => {
                    pending.insert(first_group, (join(&path, &name), node.to_ref()))
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                _ => found.push(join(&path, &name)),
            }
        }
    }
    Ok(found)
}
