//! Finds a node and its children, in consolidated metadata or else in their own files.

use sourcebook_core::plugin::parallel;
use sourcebook_core::{Error, ErrorKind, Result};

use crate::node::{Consolidated, StoredNode, Version, consolidated_of_version_2};
use crate::store::{self, ARRAY_2, ATTRIBUTES_2, CONSOLIDATED_2, Document, GROUP_2, NODE_3, Store};

/// The nodes directly below a group, by name. One whose metadata is damaged has an error.
pub(crate) type Children = Vec<(String, Result<StoredNode>)>;

pub(crate) struct Tree<'a> {
    pub(crate) store: &'a Store,
    /// The version, if the user states it.
    pub(crate) version: Option<Version>,
    /// Whether consolidated metadata must be used, must not, or is used if it is there.
    pub(crate) consolidated: Option<bool>,
}

enum Root {
    Consolidated(Consolidated),
    /// A `zarr.json` that describes only its own node.
    Alone(StoredNode),
}

impl Tree<'_> {
    pub(crate) fn find(&self, path: &str) -> Result<(StoredNode, Children)> {
        let node = match self.read_root()? {
            Some(Root::Consolidated(nodes)) => return self.select(nodes, path),
            Some(Root::Alone(root)) if path.is_empty() => root,
            _ => self.read_node(path, self.version)?.ok_or_else(|| self.missing(path))?,
        };
        if node.is_consolidated() && self.consolidated != Some(false) {
            return self.select(node.into_consolidated(path)?, path);
        }
        if self.consolidated == Some(true) && (node.is_group || !path.is_empty()) {
            let cause = "the store has no consolidated metadata; leave out `consolidated`";
            return Err(Error::new(ErrorKind::NotFound, cause).in_file(&self.store.root));
        }
        let children = if node.is_group { self.children(path, node.version)? } else { Vec::new() };
        Ok((node, children))
    }

    /// Reads the documents that may hold consolidated metadata, unless that is to be ignored.
    fn read_root(&self) -> Result<Option<Root>> {
        let names: &[&str] = match self.version {
            _ if self.consolidated == Some(false) => return Ok(None),
            Some(Version::Two) => &[CONSOLIDATED_2],
            Some(Version::Three) => &[NODE_3],
            None => &[NODE_3, CONSOLIDATED_2],
        };
        match first_found(names, self.store.documents("", names)?) {
            Ok(Some((NODE_3, document))) => {
                let root = StoredNode::of_version_3(document);
                Ok(Some(match root.is_consolidated() {
                    true => Root::Consolidated(root.into_consolidated("")?),
                    false => Root::Alone(root),
                }))
            }
            Ok(Some((_, document))) => {
                Ok(Some(Root::Consolidated(consolidated_of_version_2(document)?)))
            }
            // The node's own files may still be allowed.
            Err(error) if is_denied(&error) && self.consolidated.is_none() => Ok(None),
            other => other.map(|_| None),
        }
    }

    fn select(&self, mut nodes: Consolidated, path: &str) -> Result<(StoredNode, Children)> {
        let Some(position) = nodes.iter().position(|(other, _)| other == path) else {
            let paths = nodes.iter().map(|(path, _)| path).filter(|path| !path.is_empty());
            let error = Error::unknown_name("array or group", path, paths);
            return Err(error.at("in its consolidated metadata").in_file(&self.store.root));
        };
        let (_, node) = nodes.remove(position);
        let child = |(other, node): (String, StoredNode)| {
            let (parent, name) = store::split(&other);
            (parent == path && !name.is_empty()).then(|| (name.to_owned(), Ok(node)))
        };
        Ok((node, nodes.into_iter().filter_map(child).collect()))
    }

    fn read_node(&self, path: &str, version: Option<Version>) -> Result<Option<StoredNode>> {
        let names: &[&str] = match version {
            Some(Version::Two) => &[ARRAY_2, GROUP_2, ATTRIBUTES_2],
            Some(Version::Three) => &[NODE_3],
            None => &[NODE_3, ARRAY_2, GROUP_2, ATTRIBUTES_2],
        };
        let mut documents = self.store.documents(path, names)?;
        let attributes = documents.pop_if(|_| names.contains(&ATTRIBUTES_2));
        Ok(match first_found(names, documents)? {
            None => None,
            Some((NODE_3, document)) => Some(StoredNode::of_version_3(document)),
            Some((name, document)) => {
                let attributes = attributes.transpose()?.flatten();
                Some(StoredNode::of_version_2(document, name == GROUP_2, attributes))
            }
        })
    }

    fn children(&self, path: &str, version: Version) -> Result<Children> {
        let read = |name: String| match self.read_node(&store::join(path, &name), Some(version)) {
            Err(error) if !matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::TooLarge) => {
                Err(error)
            }
            node => Ok(node.transpose().map(|node| (name, node))),
        };
        let found = parallel::map_io(self.store.root.is_remote(), self.store.folders(path)?, read)?;
        Ok(found.into_iter().flatten().collect())
    }

    fn missing(&self, path: &str) -> Error {
        let root = &self.store.root;
        if path.is_empty() {
            let cause = match self.version {
                Some(Version::Two) => {
                    "no Zarr store of version 2 is here: it has no .zgroup or .zarray"
                }
                Some(Version::Three) => "no Zarr store of version 3 is here: it has no zarr.json",
                None => "no Zarr store is here: it has no zarr.json, .zgroup or .zarray",
            };
            return Error::new(ErrorKind::NotFound, cause).in_file(root);
        }
        let (parent, _) = store::split(path);
        let names = match self.read_node(parent, self.version) {
            Ok(None) => return self.missing(parent),
            Ok(Some(node)) if node.is_group => self.store.folders(parent).ok(),
            _ => None,
        };
        let error = match names {
            Some(names) => {
                let paths = names.iter().map(|name| store::join(parent, name));
                Error::unknown_name("array or group", path, paths)
            }
            None => Error::new(ErrorKind::UnknownName, format!("unknown array or group '{path}'")),
        };
        error.in_file(root)
    }
}

/// The first of these documents that exists. A bucket that may not be listed denies a missing key, so a
/// denial is an error only if none exists.
fn first_found<'a>(
    names: &[&'a str],
    documents: Vec<Result<Option<Document>>>,
) -> Result<Option<(&'a str, Document)>> {
    let mut denial = None;
    for (name, document) in names.iter().zip(documents) {
        match document {
            Ok(Some(document)) => return Ok(Some((name, document))),
            Ok(None) => {}
            Err(error) if is_denied(&error) => denial = denial.or(Some(error)),
            Err(error) => return Err(error),
        }
    }
    denial.map_or(Ok(None), Err)
}

fn is_denied(error: &Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied
}
