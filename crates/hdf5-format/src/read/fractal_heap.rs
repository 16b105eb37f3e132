//! Reads a fractal heap, where a group keeps many links and a node many attributes.
//!
//! The heap is one address space, divided into blocks by a doubling table: each row has the same number
//! of blocks, and from the third row on they are twice as large as in the row before. Blocks up to a
//! limit are direct, and hold objects. Larger ones are indirect, and hold a doubling table of their own.
//! A heap ID gives an object's offset and length in that space. A tiny object lies in its ID instead,
//! and a huge one outside the heap.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use hdf5_reader::checksum::jenkins_lookup3;
use sourcebook_core::{Error, Result};

use super::btree2::count_bytes;
use super::file::File;
use crate::cursor::{Cursor, Widths, damaged};
use crate::link::DenseStorage;

const WHAT: &str = "heap";

struct Heap<'f> {
    file: &'f File,
    /// The number of blocks in a row.
    width: usize,
    first_block: usize,
    largest_direct_block: usize,
    offset_bytes: usize,
    length_bytes: usize,
    has_checksums: bool,
    root: Option<u64>,
    root_rows: usize,
    huge_objects: Option<u64>,
}

/// A block's address, its offset in the heap, and its size or number of rows.
type Block = (u64, usize, usize);

impl File {
    /// The messages in dense storage. `id` says where a record of its index holds the heap ID.
    pub(super) fn heap_messages(
        &self,
        DenseStorage { heap, index }: DenseStorage,
        id: Range<usize>,
    ) -> Result<Vec<Vec<u8>>> {
        let mut ids = Vec::new();
        self.visit_records(index, "index of names", |record| {
            ids.push(record.get(id.clone()).ok_or_else(|| damaged(WHAT))?.to_vec());
            Ok(())
        })?;
        self.heap_messages_by_id(heap, &ids)
    }

    /// The messages with these IDs in the heap at an address.
    pub(super) fn heap_messages_by_id(&self, heap: u64, ids: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let objects = HeapObjects::read(self, heap)?;
        let mut room = self.object().size();
        let message = |id: &Vec<u8>| {
            let found = objects.get(id)?;
            room = room.checked_sub(found.len() as u64).ok_or_else(|| damaged(WHAT))?;
            Ok(found.to_vec())
        };
        ids.iter().map(message).collect()
    }
}

/// All that a heap holds.
pub(super) struct HeapObjects {
    offset_bytes: usize,
    length_bytes: usize,
    /// By their offset in the heap.
    blocks: BTreeMap<usize, Vec<u8>>,
    huge: HashMap<u64, Vec<u8>>,
}

impl HeapObjects {
    pub(super) fn read(file: &File, address: u64) -> Result<Self> {
        let heap = Heap::open(file, address)?;
        Ok(Self {
            offset_bytes: heap.offset_bytes,
            length_bytes: heap.length_bytes,
            blocks: heap.direct_blocks()?,
            huge: heap.huge_objects()?,
        })
    }

    pub(super) fn get<'a>(&'a self, id: &'a [u8]) -> Result<&'a [u8]> {
        let mut cursor = Cursor::new(id, Widths::FULL, WHAT);
        let first = cursor.byte()?;
        // The kinds of ID are those of an object in a block, a huge one and a tiny one.
        let found = match first >> 4 {
            0 => {
                let offset = cursor.size(self.offset_bytes)?;
                let len = cursor.size(self.length_bytes)?;
                let block = self.blocks.range(..=offset).next_back();
                block.and_then(|(start, block)| block.get(offset - start..)?.get(..len))
            }
            1 => self.huge.get(&cursor.number(id.len() - 1)?).map(Vec::as_slice),
            2 => Some(cursor.bytes(usize::from(first & 15) + 1)?),
            _ => None,
        };
        found.ok_or_else(|| damaged(WHAT))
    }
}

impl<'f> Heap<'f> {
    fn open(file: &'f File, address: u64) -> Result<Self> {
        let header = file.fetch_one(address, 160)?;
        let widths = file.widths();
        let mut cursor = file.cursor(&header, WHAT);
        cursor.expect(b"FRHP\0")?;
        cursor.skip(2)?;
        if cursor.size(2)? > 0 {
            return Err(Error::unsupported("compressed links cannot be read"));
        }
        let flags = cursor.byte()?;
        let largest_object = cursor.size(4)?;
        cursor.length()?;
        let huge_objects = cursor.optional_address()?;
        cursor.skip(widths.address + 9 * widths.length)?;
        let width = cursor.size(2)?;
        let first_block = cursor.length()?;
        let largest_direct_block = cursor.length()?;
        let offset_bits = cursor.size(2)?;
        cursor.skip(2)?;
        let root = cursor.optional_address()?;
        let root_rows = cursor.size(2)?;
        cursor.verify()?;
        let sizes = [width, first_block, largest_direct_block];
        cursor.ensure(sizes.iter().all(|size| size.is_power_of_two()) && offset_bits <= 64)?;
        Ok(Self {
            file,
            width,
            first_block,
            largest_direct_block,
            offset_bytes: offset_bits.div_ceil(8),
            length_bytes: count_bytes(largest_object)
                .min(largest_direct_block.ilog2().div_ceil(8) as usize),
            has_checksums: flags & 2 != 0,
            root,
            root_rows,
            huge_objects,
        })
    }

    /// The bytes before a block's checksum or its pointers.
    fn prefix_bytes(&self) -> usize {
        5 + self.file.widths().address + self.offset_bytes
    }

    /// The blocks that hold objects, by their offset in the heap.
    fn direct_blocks(&self) -> Result<BTreeMap<usize, Vec<u8>>> {
        let places = match (self.root, self.root_rows) {
            (None, _) => Vec::new(),
            (Some(root), 0) => vec![(root, 0, self.first_block)],
            (Some(root), rows) => self.descend((root, 0, rows))?,
        };
        let blocks = self.file.fetch(places.iter().map(|(address, _, size)| (*address, *size)))?;
        let checked = |((_, offset, _), mut block): (Block, Vec<u8>)| {
            let mut cursor = self.file.cursor(&block, WHAT);
            cursor.expect(b"FHDB\0")?;
            if self.has_checksums {
                cursor.skip(self.prefix_bytes() - 5)?;
                let stored = cursor.number(4)?;
                block[self.prefix_bytes()..][..4].fill(0);
                if stored != u64::from(jenkins_lookup3(&block)) {
                    return Err(damaged(WHAT));
                }
            }
            Ok((offset, block))
        };
        places.into_iter().zip(blocks).map(checked).collect()
    }

    /// Finds the direct blocks below an indirect one, with one round trip for each level.
    fn descend(&self, root: Block) -> Result<Vec<Block>> {
        let mut direct = Vec::new();
        let mut level = vec![root];
        let mut seen = HashSet::new();
        let bytes =
            |rows: usize| self.prefix_bytes() + rows * self.width * self.file.widths().address + 4;
        while !level.is_empty() {
            let blocks =
                self.file.fetch(level.iter().map(|(address, _, rows)| (*address, bytes(*rows))))?;
            for (block, (_, mut offset, rows)) in blocks.iter().zip(std::mem::take(&mut level)) {
                let mut cursor = self.file.cursor(block, WHAT);
                cursor.expect(b"FHIB\0")?;
                cursor.skip(self.prefix_bytes() - 5)?;
                for row in (0..rows * self.width).map(|entry| entry / self.width) {
                    let size = self.first_block.saturating_mul(1 << row.saturating_sub(1).min(62));
                    if let Some(child) = cursor.optional_address()? {
                        cursor.ensure(seen.insert(child))?;
                        if size <= self.largest_direct_block {
                            direct.push((child, offset, size));
                        } else {
                            level.push((
                                child,
                                offset,
                                row.saturating_sub(self.width.ilog2() as usize),
                            ));
                        }
                    }
                    offset = offset.saturating_add(size);
                }
                cursor.verify()?;
            }
        }
        Ok(direct)
    }

    /// The objects that are too large for a block, by their number.
    fn huge_objects(&self) -> Result<HashMap<u64, Vec<u8>>> {
        let Some(index) = self.huge_objects else { return Ok(HashMap::new()) };
        let mut spans = Vec::new();
        let mut numbers = Vec::new();
        self.file.visit_records(index, WHAT, |record| {
            let mut cursor = self.file.cursor(record, WHAT);
            spans.push((cursor.address()?, cursor.length()?));
            numbers.push(cursor.length()? as u64);
            Ok(())
        })?;
        Ok(numbers.into_iter().zip(self.file.fetch_once(spans)?).collect())
    }
}
