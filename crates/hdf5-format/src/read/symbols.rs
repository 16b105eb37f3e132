//! The oldest form of a group: a B-tree of entries whose names lie in a local heap.

use std::collections::HashSet;

use sourcebook_core::Result;

use super::btree1::Tree;
use super::file::File;
use super::links::WHAT;
use super::links::{Link, Links};
use crate::btree_node::NodeForm;
use crate::cursor::{Cursor, damaged};
use crate::names::decode_name;

// The most in a node of the tree and in a leaf, unless the file was made with other settings.
const USUAL_CHILDREN: usize = 32;
const USUAL_ENTRIES: usize = 8;

pub(super) struct SymbolTable<'f> {
    file: &'f File,
    root: u64,
    names: Vec<u8>,
}

impl<'f> SymbolTable<'f> {
    pub(super) fn open(file: &'f File, message: &[u8]) -> Result<Self> {
        let mut cursor = file.cursor(message, WHAT);
        let root = cursor.address()?;
        let heap = cursor.address()?;
        // The tree's root is needed next, and may as well share the round trip.
        let start = file.fetch([(heap, 32), (root, 1)])?;
        let mut cursor = file.cursor(&start[0], WHAT);
        cursor.expect(b"HEAP\0")?;
        cursor.skip(3)?;
        let len = cursor.length()?;
        let _ = cursor.length()?;
        let address = cursor.address()?;
        Ok(Self { file, root, names: file.fetch_one(address, len)? })
    }

    pub(super) fn links(&self) -> Result<Links> {
        let mut leaves = Vec::new();
        let mut seen = HashSet::new();
        let tree = Tree { form: NodeForm::of_links(self.file.widths()), fanout: USUAL_CHILDREN };
        tree.visit(self.file, self.root, |_, leaf| {
            leaves.push(leaf);
            if seen.insert(leaf) { Ok(()) } else { Err(damaged(WHAT)) }
        })?;
        let mut links = Links::new();
        let mut room = self.names.len();
        self.visit_entries(&leaves, |name, link| {
            let target = if let Link::Soft(path) = &link { path.len() / 2 } else { 0 };
            room = room.checked_sub(name.len() + target).ok_or_else(|| damaged(WHAT))?;
            links.insert(decode_name(name), link);
            Ok(())
        })?;
        Ok(links)
    }

    /// Goes down by the keys, each of which is the last name below a child. `None` proves nothing.
    pub(super) fn search(&self, name: &[u8]) -> Result<Option<Link>> {
        let widths = self.file.widths();
        let mut address = self.root;
        let mut above = 256;
        while above > 0 {
            let node = self
                .file
                .fetch_one(address, 32 + USUAL_CHILDREN * (widths.length + widths.address))?;
            let mut cursor = self.file.cursor(&node, WHAT);
            cursor.expect(b"TREE\0")?;
            let height = cursor.size(1)?;
            let children = cursor.size(2)?;
            cursor.ensure(height < above)?;
            cursor.skip(2 * widths.address + widths.length)?;
            let mut found = None;
            for _ in 0..children.min(USUAL_CHILDREN) {
                let child = cursor.address()?;
                if name <= self.name(cursor.length()?)? {
                    found = Some(child);
                    break;
                }
            }
            let Some(child) = found else { return Ok(None) };
            address = child;
            above = height;
        }
        let mut found = None;
        self.visit_entries(&[address], |own, link| {
            found = found.take().or((own == name).then_some(link));
            Ok(())
        })?;
        Ok(found)
    }

    fn name(&self, offset: usize) -> Result<&[u8]> {
        self.file.cursor(self.names.get(offset..).unwrap_or_default(), WHAT).terminated()
    }

    /// A leaf's number of entries, and the way to them.
    fn leaf<'a>(&self, bytes: &'a [u8]) -> Result<(usize, Cursor<'a>)> {
        let mut cursor = self.file.cursor(bytes, WHAT);
        cursor.expect(b"SNOD\x01")?;
        cursor.skip(1)?;
        Ok((cursor.size(2)?, cursor))
    }

    fn visit_entries(
        &self,
        leaves: &[u64],
        mut visit: impl FnMut(&[u8], Link) -> Result<()>,
    ) -> Result<()> {
        let widths = self.file.widths();
        let fetch = |count: usize| {
            self.file.fetch(
                leaves
                    .iter()
                    .map(|leaf| (*leaf, 8 + count * (widths.length + widths.address + 24))),
            )
        };
        let mut blocks = fetch(USUAL_ENTRIES)?;
        let most = blocks
            .iter()
            .try_fold(0, |most, block| self.leaf(block).map(|(count, _)| count.max(most)))?;
        if most > USUAL_ENTRIES {
            blocks = fetch(most)?;
        }
        for block in &blocks {
            let (count, mut cursor) = self.leaf(block)?;
            for _ in 0..count {
                let name = self.name(cursor.length()?)?;
                let address = cursor.number(widths.address)?;
                let is_soft = cursor.number(4)? == 2;
                let _ = cursor.skip(4)?;
                let target = cursor.size(4)?;
                cursor.skip(12)?;
                visit(
                    name,
                    if is_soft {
                        Link::Soft(decode_name(self.name(target)?))
                    } else {
                        Link::Hard(address)
                    },
                )?;
            }
        }
        Ok(())
    }
}
