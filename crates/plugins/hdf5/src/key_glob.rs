//! Finds the nodes that a key with wildcards matches.

use std::collections::HashSet;

use glob::Pattern;
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::text::natural;
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_read::tree::{Node, NodeRef, join, map_nodes};

use crate::pandas::is_catalog;

/// Links can make a small file hold any number of paths.
const MAX_PATHS: usize = 1_000_000;

/// A path, and the node that it leads to.
type Found = (String, NodeRef);

pub(crate) fn is_glob(key: &str) -> bool {
    key.contains(['*', '?', '['])
}

/// The paths that match, in natural order, and their nodes.
pub(crate) fn expand(root: &NodeRef, glob: &str) -> Result<Vec<(String, Node)>> {
    let mut found = vec![("/".to_owned(), root.clone())];
    for part in glob.split('/').filter(|part| !part.is_empty()) {
        found = if part == "**" {
            with_groups_below(root, found)?
        } else if is_glob(part) {
            let pattern = Pattern::new(part).map_err(|error| {
                Error::invalid_argument(format!("the key '{glob}' is no valid glob: {}", error.msg))
            })?;
            let mut matches = Vec::new();
            for parent in &found {
                let children = children_where(root, parent, |name| pattern.matches(name))?;
                matches.extend(children.into_iter().map(|(path, node)| (path, node.to_ref())));
                require_few(matches.len())?;
            }
            matches
        } else {
            let child = |(path, parent): Found| {
                let path = join(&path, part);
                let child = parent.find(part).map_err(|error| root.locate(error, &path))?;
                Ok(child.map(|child| (path, child)))
            };
            map_nodes(root.object(), found, child)?.into_iter().flatten().collect()
        };
    }
    let mut order = Vec::from_iter(&found);
    natural::sort(&mut order, |(path, _)| path);
    map_nodes(root.object(), order, |(path, node)| {
        Ok((path.clone(), node.open().map_err(|error| root.locate(error, path))?))
    })
}

/// A child that matches and cannot be opened is an error, since it may hold a part of the data.
fn children_where(
    root: &NodeRef,
    (path, parent): &Found,
    matches: impl Fn(&str) -> bool,
) -> Result<Vec<(String, Node)>> {
    let children = parent.children().map_err(|error| root.locate(error, path))?;
    let opened = |(name, node): (String, Result<Node>)| {
        let path = join(path, &name);
        node.map_err(|error| root.locate(error, &path)).map(|node| (path, node))
    };
    children.into_iter().filter(|(name, _)| matches(name)).map(opened).collect()
}

/// Adds every group below these, each by one path. A broken link is not known to be a group.
fn with_groups_below(root: &NodeRef, mut found: Vec<Found>) -> Result<Vec<Found>> {
    let mut seen: HashSet<_> = found.iter().map(|(_, node)| node.identity()).collect();
    let mut next = 0;
    while let Some((parent_path, parent)) = found.get(next).cloned() {
        for (name, node) in parent.children().map_err(|error| root.locate(error, &parent_path))? {
            let path = join(&parent_path, &name);
            let node = match node.map_err(|error| root.locate(error, &path)) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    notice(format!("`**` passes over a broken link: {error}"));
                    continue;
                }
                other => other?,
            };
            if is_catalog(&node) && seen.insert(node.to_ref().identity()) {
                found.push((path, node.to_ref()));
            }
        }
        require_few(found.len())?;
        next += 1;
    }
    Ok(found)
}

fn require_few(count: usize) -> Result<()> {
    if count > MAX_PATHS {
        let cause = format!("the key matches more than {MAX_PATHS} paths");
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    Ok(())
}
