//! A small first chunk for a node that has few rows.
//!
//! An uncompressed chunk takes its whole size in the file. A thousand short tables would take 64 MiB,
//! or as holes leave a file in a thousand pieces, which some file systems take seconds to free. So
//! while a node's rows fit 2 KiB, that is its chunk size, unless the caller chose one.

use sourcebook_core::Result;

use crate::chunks::Chunks;
use crate::disk::Disk;
use crate::options::DEFAULT_CHUNK_BYTES;
use crate::structures::chunk_tree::{Chunk, ChunkTree};
use crate::structures::header::{Header, Message, kind};

const FIRST_CHUNK_BYTES: usize = 2 << 10;
const PERMISSION: &[u8] = b"sourcebook 1: chunk size is free\0";

/// The comment which says that the chunk size may change.
pub(crate) fn permission() -> Message {
    Message::new(kind::COMMENT, PERMISSION.to_vec())
}

/// Gives chunks of whole rows the size that suits a new length, if one chunk holds all rows so far.
pub(crate) fn fit(
    disk: &mut Disk,
    header: &mut Header,
    chunks: &mut Chunks,
    length: usize,
    added: usize,
) -> Result<()> {
    let rows = chunks.shape[0];
    let row_bytes = chunks.bytes / chunks.shape[0];
    let [few, usual] =
        [FIRST_CHUNK_BYTES, DEFAULT_CHUNK_BYTES].map(|bytes| (bytes / row_bytes).max(1));
    let wanted = if length + added <= few { few } else { usual };
    let is_due = if wanted < rows { length == 0 } else { wanted > rows && length <= rows };
    let is_plain = chunks.filters.is_empty() && chunks.fill.is_none();
    if !is_due
        || !is_plain
        || !header.find(kind::COMMENT)?.is_some_and(|comment| comment.starts_with(PERMISSION))
    {
        return Ok(());
    }
    let origin = vec![0; chunks.shape.len()];
    let size = wanted * row_bytes;
    let mut tree = ChunkTree { header, chunk_shape: &chunks.shape };
    let old = tree.find(disk, &origin)?;
    let mut new = None;
    if let Some(old) = old.as_ref().filter(|_| length > 0) {
        let address = disk.allocate_zeros(size)?;
        disk.write(address, &disk.read(old.address, length * row_bytes)?)?;
        new = Some(Chunk { origin, address, size, skipped: 0 });
    }
    tree.start_over(disk, wanted, new.as_ref())?;
    old.into_iter().for_each(|old| disk.retire(old.address, old.size));
    chunks.shape[0] = wanted;
    chunks.bytes = size;
    Ok(())
}
