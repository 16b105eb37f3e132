//! A group's links, in any of the three ways that they are stored.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use sourcebook_core::{Error, Result};

use super::btree1::Tree;
use super::cursor::damaged;
use super::header::{LINK, LINK_INFO, SYMBOL_TABLE};
use super::{File, name_of};

const WHAT: &str = "list of links";
/// The entries of a symbol table node, unless the file was made with other settings.
const USUAL_SYMBOLS: usize = 8;

pub(crate) type Links = BTreeMap<String, Link>;

#[derive(Clone, Debug)]
pub(crate) enum Link {
    Hard(u64),
    Soft(String),
    External {
        file: String,
        path: String,
    },
    /// Of a kind that only the program that wrote it knows.
    Foreign,
}

impl File {
    /// The links of the group at an address, or `None` if no group lies there.
    pub(crate) fn links(&self, address: u64) -> Result<Option<Arc<Links>>> {
        if let Some(links) = self.known.groups.lock().get(&address) {
            return Ok(Some(links.clone()));
        }
        let (header, mut links) = (self.header(address)?, Links::new());
        if !header.is_group() {
            return Ok(None);
        }
        if let Some(table) = header.find(SYMBOL_TABLE) {
            let mut cursor = self.cursor(&table.data, WHAT);
            links = self.symbols(cursor.address()?, cursor.address()?)?;
        }
        let mut dense = Vec::new();
        if let Some(info) = header.find(LINK_INFO) {
            let mut cursor = self.cursor(&info.data, WHAT);
            cursor.expect(&[0])?;
            let has_order = cursor.byte()? & 1 != 0;
            cursor.skip(8 * usize::from(has_order))?;
            if let Some(heap) = cursor.optional_address()? {
                dense = self.heap_messages(heap, cursor.address()?, 4..11)?;
            }
        }
        for message in header.all(LINK).map(|message| &message.data).chain(&dense) {
            links.extend([self.link(message)?]);
        }
        let links = Arc::new(links);
        self.known.groups.lock().insert(address, links.clone());
        Ok(Some(links))
    }

    fn link(&self, message: &[u8]) -> Result<(String, Link)> {
        let mut cursor = self.cursor(message, WHAT);
        cursor.expect(&[1])?;
        let flags = cursor.byte()?;
        let kind = if flags & 0x08 != 0 { cursor.byte()? } else { 0 };
        let (has_order, has_encoding) = (flags & 0x04 != 0, flags & 0x10 != 0);
        cursor.skip(8 * usize::from(has_order) + usize::from(has_encoding))?;
        let len = cursor.size(1 << (flags & 3))?;
        let name = name_of(cursor.bytes(len)?);
        let link = match kind {
            0 => Link::Hard(cursor.address()?),
            1 => Link::Soft(cursor.size(2).and_then(|len| cursor.bytes(len)).map(name_of)?),
            64 => {
                cursor.skip(3)?;
                Link::External {
                    file: name_of(cursor.terminated()?),
                    path: name_of(cursor.terminated()?),
                }
            }
            _ => Link::Foreign,
        };
        Ok((name, link))
    }

    /// The oldest form: a B-tree of entries whose names lie in a local heap.
    fn symbols(&self, root: u64, heap: u64) -> Result<Links> {
        let (widths, mut nodes, mut seen) = (self.widths(), Vec::new(), HashSet::new());
        let start = self.fetch([(heap, 32), (root, 1)])?;
        let mut cursor = self.cursor(&start[0], WHAT);
        cursor.expect(b"HEAP\0")?;
        cursor.skip(3)?;
        let (heap_bytes, _, heap) = (cursor.length()?, cursor.length()?, cursor.address()?);

        let tree = Tree { kind: 0, key_bytes: widths.length, fanout: 32, what: WHAT };
        tree.visit(self, root, |_, node| {
            nodes.push(node);
            if seen.insert(node) { Ok(()) } else { Err(damaged(WHAT)) }
        })?;
        let entry_bytes = widths.length + widths.address + 24;
        let spans = |count: usize| nodes.iter().map(move |node| (*node, 8 + count * entry_bytes));
        let mut blocks = self.fetch(spans(USUAL_SYMBOLS).chain([(heap, heap_bytes)]))?;
        let names = blocks.pop().unwrap_or_default();
        let open = |block| {
            let mut cursor = self.cursor(block, WHAT);
            cursor.expect(b"SNOD\x01")?;
            cursor.skip(1)?;
            Ok::<_, Error>((cursor.size(2)?, cursor))
        };
        let most = blocks
            .iter()
            .try_fold(0, |most, block| open(block).map(|(count, _)| count.max(most)))?;
        let larger = (most > USUAL_SYMBOLS).then(|| self.fetch(spans(most))).transpose()?;

        let (mut links, mut room) = (Links::new(), names.len());
        let mut name = |offset: usize| {
            let name = self.cursor(names.get(offset..).unwrap_or_default(), WHAT).terminated()?;
            room = room.checked_sub(name.len()).ok_or_else(|| damaged(WHAT))?;
            Ok::<_, Error>(name_of(name))
        };
        for block in larger.as_ref().unwrap_or(&blocks) {
            let (count, mut cursor) = open(block)?;
            for _ in 0..count {
                let (own, address) = (name(cursor.length()?)?, cursor.number(widths.address)?);
                let (is_soft, _, target) =
                    (cursor.number(4)? == 2, cursor.skip(4)?, cursor.size(4)?);
                cursor.skip(12)?;
                links.insert(
                    own,
                    if is_soft { Link::Soft(name(target)?) } else { Link::Hard(address) },
                );
            }
        }
        Ok(links)
    }
}
