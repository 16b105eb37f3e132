//! A node of a version 1 B-tree, which indexes the links of a group or the chunks of a dataset.
//!
//! After a prefix, a node holds keys and the addresses of children in turn, with a key at either end.
//! So child `i` covers what lies between the keys `i` and `i + 1`. The children of a node at level 0
//! are symbol table nodes or chunks, and those of any other are nodes one level down.

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths, little_endian};
use crate::put::Put;

/// The size of a node's prefix, with [`Widths::FULL`].
pub const PREFIX_BYTES: usize = 24;
/// Where a node holds its number of children, in 2 bytes.
pub const COUNT_AT: usize = 6;
/// Where a node holds the addresses of its left and right sibling, with [`Widths::FULL`].
pub const SIBLINGS_AT: [usize; 2] = [8, 16];
const SIGNATURE: &[u8] = b"TREE";

/// The form that all nodes of one tree share.
#[derive(Clone, Copy)]
pub struct NodeForm {
    kind: u8,
    key_bytes: usize,
    widths: Widths,
}

/// A parsed node.
pub struct TreeNode<'a> {
    /// How far above the leaves it is.
    pub level: u8,
    /// The addresses of its left and right sibling.
    pub siblings: [u64; 2],
    /// The keys and children.
    pub body: &'a [u8],
    form: NodeForm,
}

impl NodeForm {
    /// The tree of a group, whose keys are the offsets of names in its local heap.
    pub fn of_links(widths: Widths) -> Self {
        Self { kind: 0, key_bytes: widths.length, widths }
    }

    /// The tree of a dataset with `rank` axes, whose keys are [`ChunkKey`]s.
    pub fn of_chunks(widths: Widths, rank: usize) -> Self {
        Self { kind: 1, key_bytes: 16 + 8 * rank, widths }
    }

    pub(crate) fn is_of_links(self) -> bool {
        self.kind == 0
    }

    /// The name of the tree, for errors.
    pub(crate) fn what(self) -> &'static str {
        if self.is_of_links() { "list of links" } else { "chunk index" }
    }

    /// The size of a key.
    pub fn key_bytes(self) -> usize {
        self.key_bytes
    }

    /// The size of a node with room for so many children.
    pub fn node_bytes(self, children: usize) -> usize {
        8 + 2 * self.widths.address + self.body_bytes(children)
    }

    fn stride(self) -> usize {
        self.key_bytes + self.widths.address
    }

    fn body_bytes(self, children: usize) -> usize {
        children * self.stride() + self.key_bytes
    }

    /// Parses the node at the start of `bytes`.
    pub fn parse(self, bytes: &[u8]) -> Result<TreeNode<'_>> {
        let mut cursor = Cursor::new(bytes, self.widths, self.what());
        cursor.expect(SIGNATURE)?;
        cursor.expect(&[self.kind])?;
        let level = cursor.byte()?;
        let children = cursor.size(2)?;
        let siblings = [cursor.number(self.widths.address)?, cursor.number(self.widths.address)?];
        let body = cursor.bytes(self.body_bytes(children))?;
        Ok(TreeNode { level, siblings, body, form: self })
    }

    /// A node with room for `capacity` children.
    pub fn encode(self, capacity: usize, level: u8, siblings: [u64; 2], body: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.node_bytes(capacity));
        bytes.bytes(SIGNATURE).bytes(&[self.kind, level]).count(body.len() / self.stride(), 2);
        bytes.address(siblings[0]).address(siblings[1]).bytes(body);
        bytes.resize(self.node_bytes(capacity), 0);
        bytes
    }
}

/// The number of children that the start of a node claims, which tells how much of it to fetch.
pub(crate) fn claimed_children(start: &[u8]) -> Option<usize> {
    let count = start.get(COUNT_AT..COUNT_AT + 2).filter(|_| start.starts_with(SIGNATURE))?;
    Some(little_endian(count) as usize)
}

/// The address of the left (0) or right (1) sibling in the prefix of a node, with [`Widths::FULL`].
pub fn sibling(prefix: &[u8], side: usize) -> Option<u64> {
    let address = prefix.get(SIBLINGS_AT[side]..)?.first_chunk()?;
    prefix.starts_with(SIGNATURE).then(|| u64::from_le_bytes(*address))
}

impl<'a> TreeNode<'a> {
    /// The number of its children.
    pub(crate) fn children(&self) -> usize {
        self.body.len() / self.form.stride()
    }

    /// The key to the left of a child. One more key follows the last child.
    pub(crate) fn key(&self, index: usize) -> &'a [u8] {
        &self.body[index * self.form.stride()..][..self.form.key_bytes]
    }

    pub(crate) fn child(&self, index: usize) -> Result<u64> {
        let bytes = &self.body[index * self.form.stride() + self.form.key_bytes..];
        Cursor::new(bytes, self.form.widths, self.form.what()).address()
    }
}

/// Where the name that a key of a group's tree stands for lies in the local heap.
#[inline]
pub fn name_offset(key: &[u8]) -> usize {
    usize::try_from(little_endian(key)).unwrap_or(usize::MAX)
}

/// A key in the tree of a dataset's chunks.
pub struct ChunkKey<'a> {
    /// The stored size of the chunk to its right.
    pub size: usize,
    /// A set bit means that the filter at that position was not applied to the chunk.
    pub skipped_filters: u32,
    offsets: &'a [[u8; 8]],
}

impl<'a> ChunkKey<'a> {
    /// Parses a key of a node that [`NodeForm::parse`] has accepted.
    #[inline]
    pub fn parse(key: &'a [u8]) -> Self {
        let (sizes, offsets) = key.as_chunks().0.split_first().unwrap_or((&[0; 8], &[]));
        let sizes = u64::from_le_bytes(*sizes);
        Self { size: sizes as u32 as usize, skipped_filters: (sizes >> 32) as u32, offsets }
    }

    /// The chunk's first position on each axis, and then an offset within the element. That last one is
    /// 0 for a chunk, but libhdf5 sets it in the last key of a tree.
    #[inline]
    pub fn offsets(&self) -> impl Iterator<Item = u64> + use<'a> {
        self.offsets.iter().map(|offset| u64::from_le_bytes(*offset))
    }

    /// The key for a chunk that starts at `origin`.
    pub fn encode(size: usize, skipped_filters: u32, origin: &[usize]) -> Vec<u8> {
        let mut key = Vec::with_capacity(16 + 8 * origin.len());
        key.count(size, 4).number(skipped_filters.into(), 4);
        for offset in origin.iter().chain([&0]) {
            key.count(*offset, 8);
        }
        key
    }
}
