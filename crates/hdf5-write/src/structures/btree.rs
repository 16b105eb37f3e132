//! Version 1 B-trees, which index the children of a group and the chunks of a dataset.
//!
//! A change loads the path from the root to a leaf, edits that copy, and then stores it. Storing walks
//! the path from the leaf upwards, and does one of three things with each node that changed:
//!
//! - A node with too many children is split in two, and its parent gains a child.
//! - A node that small atomic writes can update stays where it is.
//! - Any other is copied to new space, and its parent is pointed at the copy.
//!
//! The order of the writes keeps the tree valid after each one. New nodes come first, while nothing
//! points to them. The nodes that stay follow from the top down, so an ancestor only ever gains a wider
//! bound or a pointer to complete nodes. The links between siblings come last, as no search uses them.

use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_hdf5_format::btree_node::{self, COUNT_AT, NodeForm, PREFIX_BYTES, SIBLINGS_AT};
use sourcebook_hdf5_format::cursor::little_endian;

use super::extents::Extents;
use super::{Put, UNDEFINED, difference};
use crate::disk::{Disk, is_atomic};
use crate::errors::damaged;

const LEFT: usize = 0;
const RIGHT: usize = 1;

#[derive(Clone, Copy)]
pub(super) struct Tree {
    pub(super) form: NodeForm,
    /// The most children that a node has room for.
    pub(super) capacity: usize,
}

/// How a change may be stored.
#[derive(Clone, Copy)]
pub(super) struct StoreMode {
    /// Whether nodes may change where they are. If not, the path is copied, and readers keep the tree
    /// that they know.
    pub(super) in_place: bool,
    /// The change is at the right edge and within the old last bound, so a full node can stay as it is.
    pub(super) appends: bool,
}

pub(super) struct Node {
    address: u64,
    level: u8,
    siblings: [u64; 2],
    key_len: usize,
    /// The body as it is on disk.
    stored: Vec<u8>,
    /// Keys and children in turn, with a key at either end.
    body: Vec<u8>,
    /// The child that the path goes through.
    pub(super) index: usize,
}

type Writes = Vec<(u64, Vec<u8>)>;

impl Node {
    pub(super) fn len(&self) -> usize {
        self.body.len() / self.stride()
    }

    pub(super) fn is_leaf(&self) -> bool {
        self.level == 0
    }

    pub(super) fn is_at_last_child(&self) -> bool {
        self.index + 1 >= self.len()
    }

    pub(super) fn key(&self, index: usize) -> &[u8] {
        &self.body[index * self.stride()..][..self.key_len]
    }

    pub(super) fn child(&self, index: usize) -> u64 {
        let at = index * self.stride() + self.key_len;
        self.body.get(at..at + 8).map_or(UNDEFINED, little_endian)
    }

    pub(super) fn set_key(&mut self, index: usize, key: &[u8]) {
        let at = index * self.stride();
        self.body[at..][..key.len()].copy_from_slice(key);
    }

    pub(super) fn set_child(&mut self, index: usize, child: u64) {
        let at = index * self.stride() + self.key_len;
        self.body[at..][..8].copy_from_slice(&child.to_le_bytes());
    }

    /// Adds a child at `index`, with the key to its left.
    pub(super) fn insert(&mut self, index: usize, key: &[u8], child: u64) {
        let at = index * self.stride();
        self.body.splice(at..at, key.iter().copied().chain(child.to_le_bytes()));
    }

    fn stride(&self) -> usize {
        self.key_len + 8
    }

    /// Some children, with the keys around them.
    fn span(&self, children: Range<usize>) -> &[u8] {
        &self.body[children.start * self.stride()..children.end * self.stride() + self.key_len]
    }

    /// Whether children were added at the end, and nothing changed before the old last key.
    fn has_only_grown(&self) -> bool {
        let kept = self.stored.len() - self.key_len;
        self.body.len() > self.stored.len() && self.body[..kept] == self.stored[..kept]
    }

    /// The writes that update the node where it is, if there are some that each leave it valid.
    fn writes_in_place(&self) -> Option<Writes> {
        let body_at = self.address + PREFIX_BYTES as u64;
        let count_at = self.address + COUNT_AT as u64;
        if self.body.len() == self.stored.len() {
            let changed = difference(&self.stored, &self.body);
            let at = body_at + changed.start as u64;
            return is_atomic(at, changed.len()).then(|| vec![(at, self.body[changed].to_vec())]);
        }
        let mut counted = Vec::new();
        counted.count(self.len(), 2);
        if self.has_only_grown() {
            // Readers ignore the new children until the count includes them.
            let kept = self.stored.len() - self.key_len;
            let at = body_at + kept as u64;
            return (is_atomic(at, self.key_len) && is_atomic(count_at, 2))
                .then(|| vec![(at, self.body[kept..].to_vec()), (count_at, counted)]);
        }
        counted.address(self.siblings[0]).address(self.siblings[1]).bytes(&self.body);
        is_atomic(count_at, counted.len()).then(|| vec![(count_at, counted)])
    }
}

impl Tree {
    pub(super) fn node_size(&self) -> usize {
        self.form.node_bytes(self.capacity)
    }

    pub(super) fn encode(&self, level: u8, siblings: [u64; 2], body: &[u8]) -> Vec<u8> {
        self.form.encode(self.capacity, level, siblings, body)
    }

    /// The nodes from the root to a leaf, through the children that `choose` names.
    pub(super) fn descend(
        &self,
        disk: &Disk,
        root: u64,
        mut choose: impl FnMut(&Node) -> Result<usize>,
    ) -> Result<Vec<Node>> {
        let mut path: Vec<Node> = Vec::new();
        let mut address = root;
        loop {
            let mut node = self.load(disk, address, path.last().map(|parent| parent.level))?;
            node.index = choose(&node)?;
            address = node.child(node.index);
            path.push(node);
            if path[path.len() - 1].is_leaf() {
                return Ok(path);
            }
        }
    }

    /// Adds the nodes to `extents`, and hands the leaves to `visit` in order.
    pub(super) fn survey(
        &self,
        disk: &Disk,
        root: u64,
        extents: &mut Extents,
        mut visit: impl FnMut(&Node, &mut Extents) -> Result<()>,
    ) -> Result<()> {
        let mut pending = vec![(root, None)];
        while let Some((address, parent_level)) = pending.pop()
            && extents.may_read_more()
        {
            let node = self.load(disk, address, parent_level)?;
            extents.add_structure(address..address + self.node_size() as u64);
            if node.is_leaf() {
                visit(&node, extents)?;
            } else {
                pending.extend((0..node.len()).rev().map(|at| (node.child(at), Some(node.level))));
            }
        }
        Ok(())
    }

    fn load(&self, disk: &Disk, address: u64, parent_level: Option<u8>) -> Result<Node> {
        let bytes = disk.read_node(address, self.node_size())?;
        let node = self.form.parse(&bytes)?;
        let has_children = node.body.len() > self.form.key_bytes();
        let is_at_right_level = match parent_level {
            Some(parent_level) => parent_level - 1 == node.level && has_children,
            None => node.level == 0 || (has_children && node.level < u8::MAX),
        };
        if !is_at_right_level {
            return Err(damaged("a B-tree node at the wrong level"));
        }
        Ok(Node {
            address,
            level: node.level,
            siblings: node.siblings,
            key_len: self.form.key_bytes(),
            stored: node.body.to_vec(),
            body: node.body.to_vec(),
            index: 0,
        })
    }

    /// Stores a changed path, in which a node may have one child too many. If the root moves,
    /// `set_root` must record that by one write.
    pub(super) fn store(
        &self,
        disk: &mut Disk,
        mut path: Vec<Node>,
        mode: StoreMode,
        set_root: impl FnOnce(&mut Disk, u64) -> Result<()>,
    ) -> Result<()> {
        let mut in_place_writes = Vec::new();
        let mut last_writes = Writes::new();
        let mut root = None;
        while let Some(node) = path.pop() {
            if node.body == node.stored {
                continue;
            }
            if node.len() > self.capacity {
                let (left, key, right) = self.split(disk, &node, mode, &mut last_writes)?;
                if let Some(parent) = path.last_mut() {
                    parent.set_child(parent.index, left);
                    parent.insert(parent.index + 1, key, right);
                } else {
                    let mut body = node.key(0).to_vec();
                    body.address(left).bytes(key).address(right).bytes(node.key(node.len()));
                    let new_root = self.encode(node.level + 1, [UNDEFINED; 2], &body);
                    root = Some(disk.put_in_page(&new_root)?);
                }
            } else if let Some(writes) = node.writes_in_place().filter(|_| mode.in_place) {
                in_place_writes.push(writes);
            } else {
                let copy = disk.put_in_page(&self.encode(node.level, node.siblings, &node.body))?;
                last_writes.extend(relink(disk, &node, [copy; 2]));
                match path.last_mut() {
                    Some(parent) => parent.set_child(parent.index, copy),
                    None => root = Some(copy),
                }
            }
        }
        if let Some(root) = root {
            set_root(disk, root)?;
        }
        let mut writes = in_place_writes.into_iter().rev().flatten().chain(last_writes);
        writes.try_for_each(|(address, bytes)| disk.write(address, &bytes))
    }

    /// Writes the two halves of a node, and returns their addresses with the key between them. When
    /// appending, the full node stays as the left half, so that a growing tree has full nodes.
    fn split<'n>(
        &self,
        disk: &mut Disk,
        node: &'n Node,
        mode: StoreMode,
        last_writes: &mut Writes,
    ) -> Result<(u64, &'n [u8], u64)> {
        let stays = mode.appends && node.has_only_grown();
        let half = if stays { self.capacity } else { node.len() / 2 };
        let left = if stays { node.address } else { disk.allocate_in_page(self.node_size())? };
        let upper = node.span(half..node.len());
        let upper = self.encode(node.level, [left, node.siblings[1]], upper);
        let right = if stays && !is_atomic(0, upper.len()) {
            // No page holds this node, but it can grow in place if no page ends within an entry.
            let is_between_entries = |offset: usize| {
                offset.checked_sub(PREFIX_BYTES).is_some_and(|at| at.is_multiple_of(node.stride()))
            };
            disk.put_in_parts(&upper, is_between_entries)?
        } else {
            disk.put_in_page(&upper)?
        };
        if stays {
            // This narrows the last key. Until then the key is too wide, which does no harm.
            let at = left + (PREFIX_BYTES + half * node.stride()) as u64;
            let key = node.key(half);
            last_writes.extend(is_atomic(at, key.len()).then(|| (at, key.to_vec())));
            last_writes.push((left + SIBLINGS_AT[RIGHT] as u64, right.to_le_bytes().into()));
        } else {
            let siblings = [node.siblings[0], right];
            disk.write(left, &self.encode(node.level, siblings, node.span(0..half)))?;
            last_writes.extend(relink(disk, node, [left, right]));
        }
        Ok((left, node.key(half), right))
    }
}

/// Points a node's siblings at what takes its place. No search follows these links. A kill may leave
/// one on the replaced node, whose space is therefore never reused.
fn relink(disk: &Disk, node: &Node, new: [u64; 2]) -> Writes {
    let links = node.siblings.into_iter().zip([RIGHT, LEFT]).zip(new);
    let link = |((sibling, side), new): ((u64, usize), u64)| {
        let prefix = (sibling != UNDEFINED).then(|| disk.read(sibling, PREFIX_BYTES).ok())??;
        let points_back = btree_node::sibling(&prefix, side)? == node.address;
        points_back.then(|| (sibling + SIBLINGS_AT[side] as u64, new.to_le_bytes().into()))
    };
    links.filter_map(link).collect()
}

/// The first of `0..len` for which `is_before` is false.
pub(super) fn search(
    len: usize,
    mut is_before: impl FnMut(usize) -> Result<bool>,
) -> Result<usize> {
    let mut low = 0;
    let mut high = len;
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle)? { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}
