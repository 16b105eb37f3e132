//! Finds the node that a key names, or says what there is to choose from.

use std::collections::HashSet;

use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_read::tree::{Node, NodeRef, join, normalize};

use crate::catalog::members;
use crate::key_glob::{expand, is_glob};
use crate::pandas::{is_catalog, is_pandas_store};

/// Enough paths to suggest from, however large the file.
const MAX_LISTED: usize = 1000;

/// The nodes that a key names, with their paths. There is at least one.
pub(crate) struct Matches {
    pub(crate) nodes: Vec<(String, Node)>,
    pub(crate) is_glob: bool,
}

/// The nodes that `key` names, or else the file's only table, array or pandas store. A key is only taken
/// as a glob if no node has it as its path.
pub(crate) fn find(root: &NodeRef, key: Option<&str>) -> Result<Matches> {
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
    if let Some(node) = found.map_err(|error| root.locate(error, &path))? {
        return Ok(Matches { nodes: vec![(path, node)], is_glob: false });
    }
    let nodes = if is_glob(&path) { expand(root, &path)? } else { Vec::new() };
    if nodes.is_empty() {
        return Err(Error::unknown_name("key", &path, data_nodes(root)?));
    }
    Ok(Matches { nodes, is_glob: true })
}

/// One path to each node that holds data, or that is too damaged to tell.
fn data_nodes(root: &NodeRef) -> Result<Vec<String>> {
    if root.open().is_ok_and(|node| is_pandas_store(&node)) {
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
                Ok(node) if is_catalog(&node) => pending.push((join(&path, &name), node.to_ref())),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                _ => found.push(join(&path, &name)),
            }
        }
        pending[first_group..].reverse();
    }
    Ok(found)
}
