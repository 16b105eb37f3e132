//! Version 1 B-trees, which list a group's links or a dataset's chunks.

use std::collections::HashSet;

use sourcebook_core::Result;

use super::File;

/// Nodes are fetched this many at a time, which bounds the memory of a very large tree.
const BATCH: usize = 4096;

/// The form of one tree's nodes.
pub(crate) struct Tree {
    /// 0 for links, 1 for chunks.
    pub(crate) kind: u8,
    pub(crate) key_bytes: usize,
    /// How many children a node is expected to have at most.
    pub(crate) fanout: usize,
    pub(crate) what: &'static str,
}

impl Tree {
    /// Hands over the key and the address of everything that the leaves point to, in order.
    pub(crate) fn visit(
        &self,
        file: &File,
        root: u64,
        mut leaf: impl FnMut(&[u8], u64) -> Result<()>,
    ) -> Result<()> {
        let address_bytes = file.widths().address;
        let node_bytes =
            |children: usize| 8 + 2 * address_bytes + children * (self.key_bytes + address_bytes);
        let mut level = vec![root];
        let mut height = None;
        let mut seen = HashSet::from([root]);
        while !level.is_empty() {
            let mut below = Vec::new();
            for batch in level.chunks(BATCH) {
                let fetch = |children| {
                    let spans = batch.iter().map(|address| (*address, node_bytes(children)));
                    if self.kind == 0 { file.fetch(spans) } else { file.fetch_once(spans) }
                };
                let mut nodes = fetch(self.fanout)?;
                let count = |node: &Vec<u8>| {
                    Some(usize::from(u16::from_le_bytes(
                        *node.strip_prefix(b"TREE")?.get(2..)?.first_chunk()?,
                    )))
                };
                if let Some(most) =
                    nodes.iter().filter_map(count).max().filter(|most| *most > self.fanout)
                {
                    nodes = fetch(most)?;
                }
                for node in &nodes {
                    let mut cursor = file.cursor(node, self.what);
                    cursor.expect(b"TREE")?;
                    cursor.expect(&[self.kind])?;
                    let own_height = cursor.byte()?;
                    let children = cursor.size(2)?;
                    cursor.ensure(own_height == *height.get_or_insert(own_height))?;
                    cursor.skip(2 * address_bytes)?;
                    for _ in 0..children {
                        let key = cursor.bytes(self.key_bytes)?;
                        let child = cursor.address()?;
                        if own_height == 0 {
                            leaf(key, child)?;
                        } else {
                            cursor.ensure(seen.insert(child))?;
                            below.push(child);
                        }
                    }
                }
            }
            level = below;
            height = height.map(|height| height.saturating_sub(1));
        }
        Ok(())
    }
}
