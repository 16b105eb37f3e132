//! Reads the list of raw files that hold the elements of a dataset.

use sourcebook_core::Result;

use super::file::File;
use crate::layout::ExternalSegment;
use crate::local_heap::{self, HeapPrefix};
use crate::names::decode_name;

impl File {
    /// Parses an external data files message, and looks its names up in their heap.
    pub(super) fn external_segments(&self, message: &[u8]) -> Result<Vec<ExternalSegment>> {
        let mut cursor = self.cursor(message, "list of external files");
        cursor.expect(&[1])?;
        cursor.skip(5)?; // The number of slots that have been allocated.
        let count = cursor.size(2)?;
        let prefix = self.fetch_one(cursor.address()?, local_heap::PREFIX_BYTES)?;
        let heap = HeapPrefix::parse(&prefix, self.widths())?;
        let names = self.fetch_one(heap.data_address, heap.data_bytes)?;
        let segment = |_| {
            let file = decode_name(local_heap::name_at(&names, cursor.length()?)?);
            Ok(ExternalSegment { file, offset: cursor.length()? as u64, len: cursor.length()? })
        };
        (0..count).map(segment).collect()
    }
}
