//! Lists or searches a symbol table.

use std::collections::HashSet;

use sourcebook_core::Result;

use super::btree1::Tree;
use super::file::File;
use crate::btree_node::{NodeForm, name_offset};
use crate::cursor::damaged;
use crate::link::{Link, WHAT};
use crate::local_heap::{self, HeapPrefix};
use crate::names::decode_name;
use crate::superblock::GroupFanout;
use crate::symbol_table::{self, EntryCache, SymbolEntry, SymbolTableMessage};

pub(super) struct SymbolTable<'f> {
    file: &'f File,
    tree: Tree,
    root: u64,
    /// The data of the local heap.
    names: Vec<u8>,
}

impl<'f> SymbolTable<'f> {
    pub(super) fn open(file: &'f File, message: &[u8]) -> Result<Self> {
        let widths = file.widths();
        let SymbolTableMessage { tree: root, heap } = SymbolTableMessage::parse(message, widths)?;
        // The tree's root is needed next, so its page is fetched in the same round trip.
        let start = file.fetch([(heap, local_heap::PREFIX_BYTES), (root, 1)])?;
        let heap = HeapPrefix::parse(&start[0], widths)?;
        let names = file.fetch_one(heap.data_address, heap.data_bytes)?;
        let tree = Tree { form: NodeForm::of_links(widths), fanout: GroupFanout::DEFAULT.children };
        Ok(Self { file, tree, root, names })
    }

    /// Calls `visit` with every link and its stored name.
    pub(super) fn visit_links(&self, mut visit: impl FnMut(&[u8], Link)) -> Result<()> {
        let mut nodes = Vec::new();
        let mut seen = HashSet::new();
        self.tree.visit(self.file, self.root, |_, node| {
            nodes.push(node);
            if seen.insert(node) { Ok(()) } else { Err(damaged(WHAT)) }
        })?;
        // Names do not overlap. Damaged entries that share one long name could exhaust the memory.
        let mut unclaimed_bytes = self.names.len();
        self.visit_entries(&nodes, |name, link| {
            // Decoding Latin-1 may have doubled the size of a target.
            let target = if let Link::Soft(path) = &link { path.len() / 2 } else { 0 };
            unclaimed_bytes =
                unclaimed_bytes.checked_sub(name.len() + target).ok_or_else(|| damaged(WHAT))?;
            visit(name, link);
            Ok(())
        })
    }

    /// Descends to one name. The key to the right of a child is the last name below that child.
    pub(super) fn search(&self, name: &[u8]) -> Result<Option<Link>> {
        let mut address = self.root;
        let mut parent_level = None;
        while parent_level != Some(0) {
            let bytes = self.tree.fetch(self.file, &[address])?.swap_remove(0);
            let node = self.tree.form.parse(&bytes)?;
            if parent_level.is_some_and(|parent| node.level >= parent) {
                return Err(damaged(WHAT));
            }
            let mut child = 0;
            while child < node.children() && self.name(name_offset(node.key(child + 1)))? < name {
                child += 1;
            }
            if child == node.children() {
                return Ok(None);
            }
            address = node.child(child)?;
            parent_level = Some(node.level);
        }
        let mut found = None;
        self.visit_entries(&[address], |stored_name, link| {
            if stored_name == name {
                found.get_or_insert(link);
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn name(&self, offset: usize) -> Result<&[u8]> {
        local_heap::name_at(&self.names, offset)
    }

    /// Visits the entries of some symbol table nodes.
    fn visit_entries(
        &self,
        addresses: &[u64],
        mut visit: impl FnMut(&[u8], Link) -> Result<()>,
    ) -> Result<()> {
        let widths = self.file.widths();
        let fetch = |entries| {
            let len = symbol_table::node_bytes(entries, widths);
            self.file.fetch(addresses.iter().map(|address| (*address, len)))
        };
        let mut nodes = fetch(GroupFanout::DEFAULT.symbols)?;
        let mut most_entries = 0;
        for node in &nodes {
            most_entries = most_entries.max(symbol_table::entry_count(node)?);
        }
        if most_entries > GroupFanout::DEFAULT.symbols {
            nodes = fetch(most_entries)?;
        }
        for node in &nodes {
            let entries = symbol_table::node_entries(node, widths)?;
            for entry in entries.chunks_exact(SymbolEntry::size(widths)) {
                let entry = SymbolEntry::parse(entry, widths)?;
                let link = match entry.cache {
                    EntryCache::SoftLink { target_offset } => {
                        Link::Soft(decode_name(self.name(target_offset)?))
                    }
                    _ => Link::Hard(entry.address),
                };
                visit(self.name(entry.name_offset)?, link)?;
            }
        }
        Ok(())
    }
}
