//! A dataset's chunks: a B-tree in the order of their origins.
//!
//! Nothing is ever removed. A chunk past the dataset's length, left by a kill or a truncation, is
//! ignored by readers and replaced when the dataset reaches it again.

use std::cmp::Ordering;

use sourcebook_core::Result;
use sourcebook_hdf5_format::btree_node::{ChunkKey, NodeForm};
use sourcebook_hdf5_format::cursor::{Widths, little_endian};
use sourcebook_hdf5_format::layout::CHUNK_TREE_AT;
use sourcebook_hdf5_format::superblock::DEFAULT_CHUNK_FANOUT;

use super::btree::{Node, StoreMode, Tree, search};
use super::extents::Extents;
use super::header::{Header, kind};
use super::{Put, UNDEFINED, part};
use crate::disk::Disk;
use crate::errors::damaged;

/// Version 0 of the superblock cannot give another.
const CAPACITY: usize = DEFAULT_CHUNK_FANOUT;

#[derive(Clone)]
pub(crate) struct Chunk {
    pub(crate) origin: Vec<usize>,
    pub(crate) address: u64,
    pub(crate) size: usize,
    /// A set bit means that the filter at that position was not applied.
    pub(crate) skipped: u32,
}

/// The tree of a dataset with this header and this shape of chunks.
pub(crate) struct ChunkTree<'a> {
    pub(crate) header: &'a mut Header,
    pub(crate) chunk_shape: &'a [usize],
}

/// Compares a key with that of the chunk at `origin`, whose offset within the element is 0.
fn compare(key: &[u8], origin: &[usize]) -> Ordering {
    ChunkKey::parse(key).offsets().cmp(origin.iter().map(|at| *at as u64).chain([0]))
}

impl Chunk {
    fn key(&self) -> Vec<u8> {
        ChunkKey::encode(self.size, self.skipped, &self.origin)
    }
}

impl ChunkTree<'_> {
    pub(crate) fn find(&self, disk: &Disk, origin: &[usize]) -> Result<Option<Chunk>> {
        let leaf = self.descend(disk, origin)?.pop();
        let Some(leaf) = leaf.filter(|leaf| holds(leaf, origin)) else { return Ok(None) };
        let ChunkKey { size, skipped_filters: skipped, .. } = ChunkKey::parse(leaf.key(leaf.index));
        let address = leaf.child(leaf.index);
        disk.require(address, size)?;
        Ok(Some(Chunk { origin: origin.to_vec(), address, size, skipped }))
    }

    /// Whether all chunks come before this origin.
    pub(crate) fn ends_before(&self, disk: &Disk, origin: &[usize]) -> Result<bool> {
        Ok(ends_before(&self.descend(disk, origin)?, origin))
    }

    /// Checks that the chunks lie on their grid and in order, and adds them and the tree to `extents`.
    pub(crate) fn survey(&self, disk: &Disk, extents: &mut Extents) -> Result<()> {
        let Some(root) = self.root()? else { return Ok(()) };
        let mut previous = Vec::new();
        self.tree().survey(disk, root, extents, |leaf, extents| {
            for at in 0..leaf.len() {
                let key = ChunkKey::parse(leaf.key(at));
                let mut steps = key.offsets().zip(self.chunk_shape);
                let is_on_grid = steps.all(|(offset, len)| offset.is_multiple_of(*len as u64))
                    && key.offsets().last() == Some(0);
                if !is_on_grid || key.offsets().le(previous.iter().copied()) {
                    return Err(damaged("a chunk that is out of place in its index"));
                }
                previous.clear();
                previous.extend(key.offsets());
                extents.add_values(disk, leaf.child(at), key.size)?;
            }
            Ok(())
        })
    }

    /// Adds or replaces chunks, which come in order.
    pub(crate) fn put(&mut self, disk: &mut Disk, mut chunks: &[Chunk]) -> Result<()> {
        while let [first, ..] = chunks {
            let path = self.descend(disk, &first.origin)?;
            let stored = if ends_before(&path, &first.origin) {
                self.append(disk, path, chunks)?
            } else {
                disk.when_alone(|disk, is_alone| self.change(disk, path, first, is_alone))?;
                1
            };
            chunks = &chunks[stored..];
        }
        Ok(())
    }

    /// Gives chunks another length on the first axis, and replaces the tree with one of at most one chunk.
    /// The root and that length are neighbours in the layout message, so one write changes both.
    pub(crate) fn start_over(
        &mut self,
        disk: &mut Disk,
        rows: usize,
        only: Option<&Chunk>,
    ) -> Result<()> {
        let chunk_shape = &[&[rows], &self.chunk_shape[1..]].concat();
        let new = ChunkTree { header: self.header, chunk_shape };
        let root = only.map_or(Ok(UNDEFINED), |chunk| new.first_leaf(disk, chunk))?;
        self.header.patch(
            disk,
            kind::LAYOUT,
            CHUNK_TREE_AT,
            Vec::new().address(root).count(rows, 4),
        )
    }

    fn first_leaf(&self, disk: &mut Disk, chunk: &Chunk) -> Result<u64> {
        let mut body = chunk.key();
        body.address(chunk.address).bytes(&self.bound_after(&chunk.origin));
        // Most trees stay small, and two whole nodes do not fit a page.
        let leaf = self.tree().encode(0, [UNDEFINED; 2], &body);
        let root = disk.allocate_starting_in_page(leaf.len(), 4 * body.len())?;
        disk.write(root, &leaf)?;
        Ok(root)
    }

    /// Adds as many chunks at the end as the last leaf has room for, or else one. This moves nothing
    /// that a reader may know of.
    fn append(&mut self, disk: &mut Disk, mut path: Vec<Node>, chunks: &[Chunk]) -> Result<usize> {
        let Some(leaf) = path.last_mut() else {
            let root = self.first_leaf(disk, &chunks[0])?;
            return set_root(self.header, disk, root).map(|()| 1);
        };
        let appends = compare(leaf.key(leaf.len()), &chunks[0].origin).is_ge();
        let chunks = &chunks[..(CAPACITY - leaf.len()).clamp(1, chunks.len())];
        chunks.iter().for_each(|chunk| leaf.insert(leaf.len(), &chunk.key(), chunk.address));
        self.widen(&mut path, &chunks[chunks.len() - 1].origin);
        self.store(disk, path, StoreMode { in_place: true, appends }).map(|()| chunks.len())
    }

    fn change(
        &mut self,
        disk: &mut Disk,
        mut path: Vec<Node>,
        chunk: &Chunk,
        in_place: bool,
    ) -> Result<()> {
        let mut old = None;
        match path.last_mut() {
            Some(leaf) if holds(leaf, &chunk.origin) => {
                old = Some((leaf.child(leaf.index), ChunkKey::parse(leaf.key(leaf.index)).size));
                leaf.set_key(leaf.index, &chunk.key());
                leaf.set_child(leaf.index, chunk.address);
            }
            Some(leaf) => {
                let is_later = compare(leaf.key(leaf.index), &chunk.origin).is_lt();
                leaf.insert(leaf.index + usize::from(is_later), &chunk.key(), chunk.address);
            }
            None => {}
        }
        self.widen(&mut path, &chunk.origin);
        self.store(disk, path, StoreMode { in_place, appends: false })?;
        if let Some((address, size)) = old {
            disk.require(address, size)?;
            disk.retire(address, size);
        }
        Ok(())
    }

    /// Makes the bounds of every node on the path take in a chunk.
    fn widen(&self, path: &mut [Node], origin: &[usize]) {
        // In the middle of the tree, a node's last bound must not pass its neighbour's first.
        let mut bound = self.bound_after(origin);
        for node in path {
            if compare(node.key(0), origin).is_gt() {
                node.set_key(0, &ChunkKey::encode(0, 0, origin));
            }
            if compare(node.key(node.len()), origin).is_le() {
                node.set_key(node.len(), &bound);
            }
            if !node.is_leaf() {
                bound = node.key(node.index + 1).to_vec();
            }
        }
    }

    /// A key that follows every chunk with this position on the first axis. It therefore need not be
    /// rewritten for each of them.
    fn bound_after(&self, origin: &[usize]) -> Vec<u8> {
        let mut next = vec![0; origin.len()];
        next[0] = origin[0] + self.chunk_shape[0];
        ChunkKey::encode(0, 0, &next)
    }

    fn store(&mut self, disk: &mut Disk, path: Vec<Node>, mode: StoreMode) -> Result<()> {
        self.tree().store(disk, path, mode, |disk, root| set_root(self.header, disk, root))
    }

    fn tree(&self) -> Tree {
        Tree { form: NodeForm::of_chunks(Widths::FULL, self.chunk_shape.len()), capacity: CAPACITY }
    }

    /// The path to the last chunk that starts at or before `origin`, or else to the first.
    fn descend(&self, disk: &Disk, origin: &[usize]) -> Result<Vec<Node>> {
        let Some(root) = self.root()? else { return Ok(Vec::new()) };
        self.tree().descend(disk, root, |node| {
            search(node.len().saturating_sub(1), |at| Ok(compare(node.key(at + 1), origin).is_le()))
        })
    }

    fn root(&self) -> Result<Option<u64>> {
        let root = little_endian(part(self.header.require(kind::LAYOUT)?, CHUNK_TREE_AT, 8)?);
        Ok((root != UNDEFINED).then_some(root))
    }
}

fn holds(leaf: &Node, origin: &[usize]) -> bool {
    leaf.len() > 0 && compare(leaf.key(leaf.index), origin).is_eq()
}

fn ends_before(path: &[Node], origin: &[usize]) -> bool {
    let is_before = |leaf: &Node| leaf.len() == 0 || compare(leaf.key(leaf.index), origin).is_lt();
    path.iter().all(Node::is_at_last_child) && path.last().is_none_or(is_before)
}

fn set_root(header: &mut Header, disk: &mut Disk, root: u64) -> Result<()> {
    header.patch(disk, kind::LAYOUT, CHUNK_TREE_AT, &root.to_le_bytes())
}
