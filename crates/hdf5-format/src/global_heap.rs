//! The global heap, which holds values of variable length.
//!
//! The heap is a set of collections. Each has a prefix and then numbered objects, and its free space is
//! a last object with the number 0. An element of a dataset is a [`HeapPointer`] to one object.

use std::ops::Range;

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths};
use crate::put::Put;

/// No collection is smaller.
pub const MIN_COLLECTION_BYTES: usize = 4096;
/// The size of the prefix of a collection and of an object, with [`Widths::FULL`].
pub const PREFIX_BYTES: usize = prefix_bytes(Widths::FULL);

pub(crate) const WHAT: &str = "heap of variable-length values";
const SIGNATURE: &[u8] = b"GCOL\x01";

/// What a dataset or an attribute stores for a value of variable length.
pub struct HeapPointer {
    /// The number of items in the value. If it is zero, the other fields mean nothing.
    pub items: usize,
    /// The address of the collection.
    pub collection: u64,
    /// The number of the object within it.
    pub object: usize,
}

impl HeapPointer {
    /// The size of a pointer.
    pub const fn size(widths: Widths) -> usize {
        8 + widths.address
    }

    pub(crate) fn parse(bytes: &[u8], widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, widths, WHAT);
        Ok(Self {
            items: cursor.size(4)?,
            collection: cursor.number(widths.address)?,
            object: cursor.size(4)?,
        })
    }

    /// Appends the pointer as it is stored.
    #[inline]
    pub fn put(&self, out: &mut Vec<u8>) {
        out.count(self.items, 4).address(self.collection).count(self.object, 4);
    }
}

const fn prefix_bytes(widths: Widths) -> usize {
    (8 + widths.length).next_multiple_of(8)
}

/// The size of the collection that starts with these bytes.
pub(crate) fn collection_bytes(start: &[u8], widths: Widths) -> Result<usize> {
    let mut cursor = Cursor::new(start, widths, WHAT);
    cursor.expect(SIGNATURE)?;
    cursor.skip(3)?;
    cursor.length()
}

/// Where each object of a collection lies, by its number.
pub(crate) fn objects(collection: &[u8], widths: Widths) -> Result<Vec<Range<usize>>> {
    let mut cursor = Cursor::new(collection, widths, WHAT);
    let mut objects = Vec::new();
    cursor.skip(prefix_bytes(widths))?;
    while let Ok(prefix) = cursor.bytes(prefix_bytes(widths)) {
        let mut prefix = Cursor::new(prefix, widths, WHAT);
        let number = prefix.size(2)?;
        prefix.skip(6)?; // The reference count.
        let len = prefix.length()?;
        let start = cursor.position();
        // A damaged length makes only the objects from there on unreadable.
        if number == 0 || cursor.skip(len).is_err() {
            break;
        }
        objects.resize(objects.len().max(number + 1), 0..0);
        objects[number] = start..start + len;
        let padding = len.wrapping_neg() % 8;
        cursor.skip(padding.min(cursor.rest().len()))?;
    }
    Ok(objects)
}

/// Appends the prefix of a collection that has `size` bytes in all.
pub fn put_collection_prefix(out: &mut Vec<u8>, size: usize) {
    out.bytes(SIGNATURE).bytes(&[0; 3]).count(size, 8);
}

/// Appends an object.
#[inline]
pub fn put_object(out: &mut Vec<u8>, number: usize, data: &[u8]) {
    out.count(number, 8).count(data.len(), 8).bytes(data).pad();
}

/// Appends the prefix of the free space, whose `size` includes that prefix.
pub fn put_free_space(out: &mut Vec<u8>, size: usize) {
    out.number(0, 8).count(size, 8);
}
