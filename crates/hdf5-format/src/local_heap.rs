//! The local heap, which holds the names in a symbol table. Each name ends with a zero.

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths};
use crate::link::WHAT;
use crate::put::Put;

/// The size of a heap's prefix with [`Widths::FULL`], which no prefix exceeds.
pub const PREFIX_BYTES: usize = 32;
const SIGNATURE: &[u8] = b"HEAP\0";
/// libhdf5 writes this offset for an empty list of free blocks.
const NO_FREE_BLOCK: usize = 1;

/// The start of a heap, which points to its data.
#[non_exhaustive]
pub struct HeapPrefix {
    /// The size of the data.
    pub data_bytes: usize,
    /// Whether the data holds a list of free blocks among its names.
    pub has_free_list: bool,
    /// Where the data lies.
    pub data_address: u64,
}

impl HeapPrefix {
    /// Parses the prefix at the start of `bytes`.
    pub fn parse(bytes: &[u8], widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, widths, WHAT);
        cursor.expect(SIGNATURE)?;
        cursor.skip(3)?;
        Ok(Self {
            data_bytes: cursor.length()?,
            has_free_list: cursor.length()? != NO_FREE_BLOCK,
            data_address: cursor.address()?,
        })
    }
}

/// The name at an offset in a heap's data.
#[inline]
pub fn name_at(data: &[u8], offset: usize) -> Result<&[u8]> {
    Cursor::new(data.get(offset..).unwrap_or_default(), Widths::FULL, WHAT).terminated()
}

/// A heap for `address` that has no free list. Its data follows the prefix, padded to `data_bytes`.
pub fn encode(address: u64, data: &[u8], data_bytes: usize) -> Vec<u8> {
    let mut heap = Vec::with_capacity(PREFIX_BYTES + data_bytes);
    heap.bytes(SIGNATURE).bytes(&[0; 3]).count(data_bytes, 8).count(NO_FREE_BLOCK, 8);
    heap.address(address + PREFIX_BYTES as u64).bytes(data).resize(PREFIX_BYTES + data_bytes, 0);
    heap
}
