//! Reads the table of shared messages, with which a file stores equal messages only once.
//!
//! The superblock's extension points to the table. Each of its entries names a fractal heap, and the
//! kinds of message that lie in it.

use sourcebook_core::Result;

use super::file::File;
use super::fractal_heap::HeapObjects;
use crate::cursor::damaged;
use crate::header::kind::{FILL_VALUE, OLD_FILL_VALUE, SHARED_MESSAGE_TABLE};

const WHAT: &str = "table of shared messages";
/// The size of the ID of a message in its heap.
pub(super) const ID_BYTES: usize = 8;

impl File {
    /// The shared message of a kind that has this ID in its heap.
    pub(super) fn shared_message(&self, kind: u16, id: &[u8]) -> Result<Vec<u8>> {
        let kind = if kind == OLD_FILL_VALUE { FILL_VALUE } else { kind };
        let mut heaps = self.shared.message_heaps.lock();
        let heap = match heaps.get(&kind) {
            Some(heap) => heap,
            None => heaps.entry(kind).or_insert(self.heap_of_kind(kind)?),
        };
        Ok(heap.get(id)?.to_vec())
    }

    fn heap_of_kind(&self, kind: u16) -> Result<HeapObjects> {
        let extension = self.header(self.shared.extension.ok_or_else(|| damaged(WHAT))?)?;
        let message = extension.find(SHARED_MESSAGE_TABLE).ok_or_else(|| damaged(WHAT))?;
        let mut cursor = self.cursor(&message.data, WHAT);
        cursor.expect(&[0])?;
        let address = cursor.address()?;
        let entries = cursor.size(1)?;
        let table = self.fetch_one(address, 8 + entries * (14 + 2 * self.widths().address))?;
        let mut cursor = self.cursor(&table, WHAT);
        cursor.expect(b"SMTB")?;
        let mut found = None;
        for _ in 0..entries {
            cursor.skip(2)?; // The version, and the form of the index.
            let kinds = cursor.number(2)?;
            cursor.skip(10 + self.widths().address)?; // The index, which only writers need.
            let heap = cursor.optional_address()?;
            found = found.or(heap.filter(|_| kinds >> kind & 1 == 1));
        }
        cursor.verify()?;
        HeapObjects::read(self, found.ok_or_else(|| damaged(WHAT))?)
    }
}
