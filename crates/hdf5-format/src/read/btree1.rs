//! Walks a version 1 B-tree, which lists a group's links or a dataset's chunks.
//!
//! The walk is breadth first, so that a remote file costs one round trip for each level of the tree
//! and not one for each node.

use std::collections::HashSet;

use sourcebook_core::Result;

use super::file::File;
use crate::btree_node::{NodeForm, claimed_children};
use crate::cursor::damaged;

/// Nodes are fetched this many at a time, which bounds the memory of a very large tree.
const BATCH: usize = 4096;

/// Whether to visit a child, given the keys on either side of it. The first and the last child of a node
/// have no key on their outer side.
pub(super) type Descends<'a> = &'a dyn Fn(Option<&[u8]>, Option<&[u8]>) -> bool;

pub(super) struct Tree {
    pub(super) form: NodeForm,
    /// How many children a node is expected to have at most.
    pub(super) fanout: usize,
}

impl Tree {
    /// Calls `leaf` with the key and the address of everything that the leaves point to, in order.
    pub(super) fn visit(
        &self,
        file: &File,
        root: u64,
        mut leaf: impl FnMut(&[u8], u64) -> Result<()>,
    ) -> Result<()> {
        self.visit_some(file, root, &|_, _| true, &mut leaf)
    }

    /// As [`Tree::visit`], leaving out the subtrees that `descends` declines.
    pub(super) fn visit_some(
        &self,
        file: &File,
        root: u64,
        descends: Descends<'_>,
        leaf: &mut dyn FnMut(&[u8], u64) -> Result<()>,
    ) -> Result<()> {
        let mut level = vec![root];
        let mut height = None;
        let mut seen = HashSet::from([root]);
        while !level.is_empty() {
            let mut below = Vec::new();
            for batch in level.chunks(BATCH) {
                for bytes in self.fetch(file, batch)? {
                    let node = self.form.parse(&bytes)?;
                    if node.level != *height.get_or_insert(node.level) {
                        return Err(damaged(self.form.what()));
                    }
                    for index in 0..node.children() {
                        let child = node.child(index)?;
                        if node.level == 0 {
                            leaf(node.key(index), child)?;
                            continue;
                        }
                        if !seen.insert(child) {
                            return Err(damaged(self.form.what()));
                        }
                        let low = (index > 0).then(|| node.key(index));
                        let high = (index + 1 < node.children()).then(|| node.key(index + 1));
                        below.extend(descends(low, high).then_some(child));
                    }
                }
            }
            level = below;
            height = height.map(|height| height.saturating_sub(1));
        }
        Ok(())
    }

    /// Fetches whole nodes. That takes a second round trip only if one is larger than expected.
    pub(super) fn fetch(&self, file: &File, addresses: &[u64]) -> Result<Vec<Vec<u8>>> {
        let fetch = |children| {
            let spans = addresses.iter().map(|address| (*address, self.form.node_bytes(children)));
            if self.form.is_of_links() { file.fetch(spans) } else { file.fetch_once(spans) }
        };
        let nodes = fetch(self.fanout)?;
        match nodes.iter().filter_map(|node| claimed_children(node)).max() {
            Some(most) if most > self.fanout => fetch(most),
            _ => Ok(nodes),
        }
    }
}
