//! Walks a version 2 B-tree, which lists links, attributes, large heap objects or chunks.
//!
//! Unlike in version 1, inner nodes hold records too. A node does not say how many records it has: that
//! count is in its parent's pointer to it, and the root's is in the tree's header. The walk is breadth
//! first, with one round trip for each level.

use std::collections::HashSet;

use sourcebook_core::Result;

use super::btree1::Descends;
use super::file::File;

/// A node's signature, version, type and checksum.
const NODE_OVERHEAD_BYTES: usize = 10;
const MAX_DEPTH: usize = 32;

/// The number of bytes in which the format stores a count of up to `most`.
pub(super) fn count_bytes(most: usize) -> usize {
    most.checked_ilog(256).unwrap_or(0) as usize + 1
}

impl File {
    /// Calls `visit` with every record. They do not come in sorted order.
    pub(super) fn visit_records(
        &self,
        address: u64,
        what: &'static str,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.visit_some_records(address, what, &|_, _| true, &mut visit)
    }

    /// As [`File::visit_records`], leaving out the subtrees that `descends` declines.
    pub(super) fn visit_some_records(
        &self,
        address: u64,
        what: &'static str,
        descends: Descends<'_>,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let header = self.fetch_one(address, 38)?;
        let mut cursor = self.cursor(&header, what);
        cursor.expect(b"BTHD\0")?;
        let kind = cursor.byte()?;
        let node_bytes = cursor.size(4)?;
        let record_bytes = cursor.size(2)?;
        let depth = cursor.size(2)?;
        cursor.skip(2)?;
        let root = cursor.optional_address()?;
        let root_records = cursor.size(2)?;
        cursor.length()?;
        cursor.verify()?;
        cursor
            .ensure(record_bytes > 0 && node_bytes > NODE_OVERHEAD_BYTES && depth <= MAX_DEPTH)?;

        // A pointer holds two counts: the records of its child, and those of the child's whole subtree.
        // Each takes the fewest bytes that its largest value needs, which depends on the level.
        let mut most = (node_bytes - NODE_OVERHEAD_BYTES) / record_bytes;
        let count_width = count_bytes(most);
        let mut total_count_widths = vec![0];
        for below in 0..depth {
            let pointer = self.widths().address + count_width + total_count_widths[below];
            let records =
                node_bytes.saturating_sub(NODE_OVERHEAD_BYTES + pointer) / (record_bytes + pointer);
            most = (records + 1).saturating_mul(most).saturating_add(records);
            total_count_widths.push(count_bytes(most));
        }

        let mut level = Vec::from_iter(root.zip(Some(root_records)));
        let mut seen = HashSet::new();
        for height in (0..=depth).rev() {
            let nodes = self.fetch_once(level.iter().map(|(address, _)| (*address, node_bytes)))?;
            for (node, (_, records)) in nodes.iter().zip(std::mem::take(&mut level)) {
                let mut cursor = self.cursor(node, what);
                cursor.expect(if height == 0 { b"BTLF\0" } else { b"BTIN\0" })?;
                cursor.expect(&[kind])?;
                let node_records = cursor.bytes(records.saturating_mul(record_bytes))?;
                let record = |index: usize| node_records.chunks_exact(record_bytes).nth(index);
                for index in 0..if height == 0 { 0 } else { records + 1 } {
                    let child = (cursor.address()?, cursor.size(count_width)?);
                    cursor.skip(total_count_widths[height - 1])?;
                    cursor.ensure(seen.insert(child.0))?;
                    let low = index.checked_sub(1).and_then(record);
                    level.extend(descends(low, record(index)).then_some(child));
                }
                cursor.verify()?;
                node_records.chunks_exact(record_bytes).try_for_each(&mut *visit)?;
            }
        }
        Ok(())
    }
}
