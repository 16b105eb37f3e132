//! The symbol table, which is the oldest form of a group.
//!
//! The group's header has a message that points to a B-tree and to a local heap. The leaves of the tree
//! point to symbol table nodes, and those hold one entry for each link, sorted by name. The names
//! themselves lie in the heap.

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths};
use crate::link::WHAT;
use crate::put::Put;

/// The size of a symbol table node before its entries.
pub const NODE_PREFIX_BYTES: usize = 8;
const NODE_SIGNATURE: &[u8] = b"SNOD\x01";

/// The symbol table message.
pub struct SymbolTableMessage {
    /// The address of the B-tree's root.
    pub tree: u64,
    /// The address of the local heap.
    pub heap: u64,
}

impl SymbolTableMessage {
    /// Where the message holds the address of the tree.
    pub const TREE_AT: usize = 0;
    /// Where it holds the address of the heap, with [`Widths::FULL`].
    pub const HEAP_AT: usize = 8;

    /// Parses a message.
    pub fn parse(message: &[u8], widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new(message, widths, WHAT);
        Ok(Self { tree: cursor.address()?, heap: cursor.address()? })
    }

    /// The message as it is stored.
    pub fn encode(&self) -> Vec<u8> {
        [self.tree.to_le_bytes(), self.heap.to_le_bytes()].concat()
    }
}

/// One link of a symbol table.
#[non_exhaustive]
pub struct SymbolEntry {
    /// Where its name lies in the local heap.
    pub name_offset: usize,
    /// The address of the object's header. A soft link has none.
    pub address: u64,
    /// What the rest of the entry holds.
    pub cache: EntryCache,
}

/// What the scratch pad of a [`SymbolEntry`] holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryCache {
    /// It is unused.
    Nothing,
    /// A copy of the symbol table message of the group that the entry points to.
    Group,
    /// The entry is a soft link.
    SoftLink {
        /// Where the link's target lies in the local heap.
        target_offset: usize,
    },
}

impl SymbolEntry {
    /// Where an entry says what it caches, with [`Widths::FULL`]. A zero there means nothing.
    pub const CACHE_TYPE_AT: usize = 16;

    /// The size of an entry.
    pub const fn size(widths: Widths) -> usize {
        widths.length + widths.address + 24
    }

    /// Parses the entry at the start of `bytes`.
    #[inline]
    pub fn parse(bytes: &[u8], widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, widths, WHAT);
        let name_offset = cursor.length()?;
        let address = cursor.number(widths.address)?;
        let cache_type = cursor.number(4)?;
        cursor.skip(4)?;
        let target_offset = cursor.size(4)?;
        cursor.skip(12)?;
        let cache = match cache_type {
            1 => EntryCache::Group,
            2 => EntryCache::SoftLink { target_offset },
            _ => EntryCache::Nothing,
        };
        Ok(Self { name_offset, address, cache })
    }

    /// The entry of a hard link that caches nothing.
    pub fn encode(name_offset: usize, address: u64) -> Vec<u8> {
        let size = Self::size(Widths::FULL);
        let mut entry = Vec::with_capacity(size);
        entry.count(name_offset, 8).address(address).resize(size, 0);
        entry
    }
}

/// The size of a symbol table node with room for `capacity` entries.
pub fn node_bytes(capacity: usize, widths: Widths) -> usize {
    NODE_PREFIX_BYTES + capacity * SymbolEntry::size(widths)
}

/// The number of entries in a symbol table node, which tells how much of it to fetch.
pub(crate) fn entry_count(node: &[u8]) -> Result<usize> {
    let mut cursor = Cursor::new(node, Widths::FULL, WHAT);
    cursor.expect(NODE_SIGNATURE)?;
    cursor.skip(1)?;
    cursor.size(2)
}

/// The entries of a symbol table node, one after another.
pub fn node_entries(node: &[u8], widths: Widths) -> Result<&[u8]> {
    let mut cursor = Cursor::new(node, widths, WHAT);
    cursor.skip(NODE_PREFIX_BYTES)?;
    cursor.bytes(entry_count(node)? * SymbolEntry::size(widths))
}

/// A symbol table node with room for `capacity` entries.
pub fn encode_node(capacity: usize, entries: &[u8]) -> Vec<u8> {
    let size = node_bytes(capacity, Widths::FULL);
    let count = entries.len() / SymbolEntry::size(Widths::FULL);
    let mut node = Vec::with_capacity(size);
    node.bytes(NODE_SIGNATURE).bytes(&[0]).count(count, 2).bytes(entries).resize(size, 0);
    node
}
