//! The record that the index keeps for each sample. The records of one tar are stored as a block: a
//! table of `u32` offsets, followed by the records in postcard's encoding. Any record can thus be
//! read without decoding the others.

use serde::{Deserialize, Serialize};
use sourcebook_core::{Error, ErrorKind, Result};

/// Headers are this long, and every member starts at a multiple of it.
pub(crate) const TAR_BLOCK: u64 = 512;
const START_BYTES: usize = size_of::<u32>();

#[derive(Deserialize, Serialize)]
pub(crate) struct Record<'a> {
    /// The image's path in its own tar.
    pub(crate) name: &'a str,
    image: BlockExtent,
    /// A checksum of the image's tar header, which shows whether an index fits a copy of the tar.
    pub(crate) header_crc: [u8; 2],
    /// A shard's `.cls` value, and where it lies.
    pub(crate) class: Option<(&'a str, BlockExtent)>,
    /// A shard's other fields, by their position in the tar's list of them.
    pub(crate) fields: Vec<(usize, BlockExtent)>,
}

/// Where a member lies, counted in tar blocks: for an image from the start of the file, and for a field
/// from its image. This keeps the numbers small, and postcard stores small numbers in few bytes.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct BlockExtent {
    blocks: i64,
    size: u64,
}

/// The byte range of a member's content in its file.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

impl<'a> Record<'a> {
    pub(crate) fn new(name: &'a str, image: Extent, header_crc: [u8; 2]) -> Self {
        let image = BlockExtent { blocks: (image.offset / TAR_BLOCK) as i64, size: image.size };
        Self { name, image, header_crc, class: None, fields: Vec::new() }
    }

    pub(crate) fn block_extent_of(&self, field: Extent) -> BlockExtent {
        BlockExtent {
            blocks: (field.offset / TAR_BLOCK) as i64 - self.image.blocks,
            size: field.size,
        }
    }

    pub(crate) fn image(&self) -> Extent {
        self.extent_of(BlockExtent { blocks: 0, ..self.image })
    }

    pub(crate) fn extent_of(&self, field: BlockExtent) -> Extent {
        let blocks = self.image.blocks.saturating_add(field.blocks) as u64;
        Extent { offset: blocks.saturating_mul(TAR_BLOCK), size: field.size }
    }
}

pub(crate) fn header_crc(header: &[u8]) -> [u8; 2] {
    (crc32fast::hash(header) as u16).to_le_bytes()
}

/// Encoded records, and the offset of each.
#[derive(Default)]
pub(crate) struct Records {
    starts: Vec<usize>,
    bytes: Vec<u8>,
}

impl Records {
    pub(crate) fn push(&mut self, record: &Record<'_>) -> Result<()> {
        self.starts.push(self.bytes.len());
        let bytes = postcard::to_extend(record, std::mem::take(&mut self.bytes));
        self.bytes = bytes.map_err(Error::invalid_data)?;
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    /// One block of all the records of `parts`.
    pub(crate) fn join<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Result<Vec<u8>> {
        let mut base = parts.clone().map(|part| part.len() * START_BYTES).sum::<usize>();
        let len = base + parts.clone().map(|part| part.bytes.len()).sum::<usize>();
        if u32::try_from(len).is_err() {
            let cause = "the index of one tar is limited to 4 GiB, about 100 million samples";
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        let mut block = Vec::with_capacity(len);
        for part in parts.clone() {
            block.extend(part.starts.iter().flat_map(|at| ((base + at) as u32).to_le_bytes()));
            base += part.bytes.len();
        }
        parts.for_each(|part| block.extend_from_slice(&part.bytes));
        Ok(block)
    }
}

/// Whether a block is long enough to hold this many records.
pub(crate) fn can_hold(block: &[u8], count: usize) -> bool {
    count <= block.len() / START_BYTES
}

pub(crate) fn read(block: &[u8], number: usize) -> Result<Record<'_>> {
    let start = block.get(number * START_BYTES..).and_then(<[u8]>::first_chunk);
    let bytes = start.and_then(|start| block.get(u32::from_le_bytes(*start) as usize..));
    let record = bytes.and_then(|bytes| postcard::from_bytes(bytes).ok());
    record.ok_or_else(|| Error::invalid_data("its index is damaged; clear the cache"))
}
