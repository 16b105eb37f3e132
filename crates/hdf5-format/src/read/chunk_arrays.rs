//! Walks the fixed array and the extensible array, which list chunks by their number.
//!
//! A fixed array is a header and one data block of entries. An extensible array grows without moving
//! anything. Its index block holds the first few entries itself, and the rest lie in data blocks that
//! are grouped in tiers. From one tier to the next, the size of the blocks and their number double in
//! turn. The index block points to the data blocks of the first tiers, and to one super block for each
//! later tier, which points to that tier's data blocks.
//!
//! In both arrays, a large data block is divided into pages, and a bitmap says which have been written.

use std::ops::Range;

use sourcebook_core::Result;

use super::chunk_search::Wanted;
use super::file::File;
use crate::cursor::Cursor;

type Visit<'a> = &'a mut dyn FnMut(usize, &[u8]) -> Result<()>;

const WHAT: &str = "chunk index";
const CHECKSUM_BYTES: usize = 4;

/// The size of an entry and of a page, which the header of either array gives.
struct EntryForm {
    size: usize,
    /// A block of more than this many is cut into pages, each written only when it is needed.
    per_page: usize,
}

/// A data block, which holds `count` entries from the number `first` on.
struct DataBlock {
    address: u64,
    first: usize,
    count: usize,
    written_pages: Vec<bool>,
}

impl EntryForm {
    fn new(size: usize, page_bits: u8, cursor: &Cursor<'_>) -> Result<Self> {
        cursor.ensure(size > 0 && page_bits < 32)?;
        Ok(Self { size, per_page: 1 << page_bits })
    }

    fn pages(&self, count: usize) -> usize {
        if count > self.per_page { count.div_ceil(self.per_page) } else { 0 }
    }

    /// The size of `count` entries and of all their checksums.
    fn bytes(&self, count: usize) -> usize {
        count
            .saturating_mul(self.size)
            .saturating_add((self.pages(count) + 1).saturating_mul(CHECKSUM_BYTES))
    }

    /// Reads the rest of a block, after its prefix.
    fn visit(
        &self,
        file: &File,
        mut cursor: Cursor<'_>,
        block: &DataBlock,
        visit: Visit<'_>,
    ) -> Result<()> {
        let end = block.first.saturating_add(block.count);
        if self.pages(block.count) == 0 {
            return self.visit_checked(&mut cursor, block.first..end, visit);
        }
        cursor.verify()?;
        cursor.ensure(block.written_pages.len() == self.pages(block.count))?;
        for (page, _) in block.written_pages.iter().enumerate().filter(|(_, written)| **written) {
            let bytes =
                cursor.rest().get(page.saturating_mul(self.page_bytes())..).unwrap_or_default();
            let first = block.first + page * self.per_page;
            let numbers = first..end.min(first + self.per_page);
            self.visit_checked(&mut file.cursor(bytes, WHAT), numbers, visit)?;
        }
        Ok(())
    }

    fn page_bytes(&self) -> usize {
        self.per_page * self.size + CHECKSUM_BYTES
    }

    /// Reads the entries with these numbers, and the checksum after them.
    fn visit_checked(
        &self,
        cursor: &mut Cursor<'_>,
        numbers: Range<usize>,
        visit: Visit<'_>,
    ) -> Result<()> {
        let entries = cursor.bytes(numbers.len().saturating_mul(self.size))?;
        cursor.verify()?;
        numbers
            .zip(entries.chunks_exact(self.size))
            .try_for_each(|(number, entry)| visit(number, entry))
    }
}

fn bits(bitmap: &[u8], first: usize, count: usize) -> Vec<bool> {
    (first..first + count).map(|bit| bitmap[bit / 8] & 0x80 >> (bit % 8) != 0).collect()
}

impl File {
    /// Skips a block's signature, its kind of entry, its header's address, and `more` bytes.
    fn array_block<'a>(
        &self,
        bytes: &'a [u8],
        signature: &[u8],
        more: usize,
    ) -> Result<Cursor<'a>> {
        let mut cursor = self.cursor(bytes, WHAT);
        cursor.expect(signature)?;
        cursor.skip(1 + self.widths().address + more).map(|()| cursor)
    }

    pub(super) fn visit_fixed_array(
        &self,
        address: u64,
        wanted: &Wanted,
        visit: Visit<'_>,
    ) -> Result<()> {
        let header = self.fetch_one(address, 28)?;
        let mut cursor = self.cursor(&header, WHAT);
        cursor.expect(b"FAHD\0")?;
        cursor.skip(1)?;
        let entries = EntryForm::new(cursor.size(1)?, cursor.byte()?, &cursor)?;
        let count = cursor.length()?;
        let address = cursor.optional_address()?;
        cursor.verify()?;
        let Some(address) = address else { return Ok(()) };

        let pages = entries.pages(count);
        let prefix_bytes = 6 + self.widths().address + pages.div_ceil(8);
        let own_bytes = if pages == 0 { entries.bytes(count) } else { CHECKSUM_BYTES };
        let bytes =
            self.fetch_once([(address, prefix_bytes.saturating_add(own_bytes))])?.swap_remove(0);
        let mut cursor = self.array_block(&bytes, b"FADB\0", 0)?;
        if pages == 0 {
            return entries.visit_checked(&mut cursor, 0..count, visit);
        }
        let written_pages = bits(cursor.bytes(pages.div_ceil(8))?, 0, pages);
        cursor.verify()?;

        let numbers =
            |page: usize| page * entries.per_page..count.min((page + 1) * entries.per_page);
        let is_needed = |page: &usize| written_pages[*page] && wanted.any_among(numbers(*page));
        let needed = Vec::from_iter((0..pages).filter(is_needed));
        let spans = needed.iter().map(|page| {
            let offset = page.saturating_mul(entries.page_bytes()).saturating_add(bytes.len());
            (address.saturating_add(offset as u64), entries.page_bytes())
        });
        for (bytes, page) in self.fetch_once(spans)?.iter().zip(&needed) {
            entries.visit_checked(&mut self.cursor(bytes, WHAT), numbers(*page), visit)?;
        }
        Ok(())
    }

    pub(super) fn visit_extensible_array(
        &self,
        address: u64,
        wanted: &Wanted,
        visit: Visit<'_>,
    ) -> Result<()> {
        let header = self.fetch_one(address, 72)?;
        let widths = self.widths();
        let mut cursor = self.cursor(&header, WHAT);
        cursor.expect(b"EAHD\0")?;
        cursor.skip(1)?;
        let size = cursor.size(1)?;
        let index_bits = cursor.size(1)?;
        let inline = cursor.size(1)?;
        let min_entries = cursor.size(1)?;
        let min_blocks = cursor.size(1)?;
        let entries = EntryForm::new(size, cursor.byte()?, &cursor)?;
        cursor.skip(6 * widths.length)?;
        let address = cursor.optional_address()?;
        cursor.verify()?;
        cursor.ensure(min_entries > 0 && min_blocks > 0 && index_bits <= 48)?;
        let Some(address) = address else { return Ok(()) };

        let tiers = (1 + index_bits).saturating_sub(min_entries.ilog2() as usize);
        let direct_tiers = 2 * min_blocks.ilog2() as usize;
        let len = entries.bytes(inline) + 14 + (2 * min_blocks + tiers) * widths.address;
        let index = self.fetch_one(address, len)?;
        let mut cursor = self.array_block(&index, b"EAIB\0", 0)?;
        let inline_entries = cursor.bytes(inline * size)?;
        let mut blocks = Vec::new();
        let mut super_blocks = Vec::new();
        let mut first = inline;
        for tier in 0..tiers {
            let number = 1 << (tier / 2);
            let count = min_entries << tier.div_ceil(2);
            if tier < direct_tiers {
                for first in (0..number).map(|at| first + at * count) {
                    let block =
                        |address| DataBlock { address, first, count, written_pages: Vec::new() };
                    blocks.extend(cursor.optional_address()?.map(block));
                }
            } else {
                super_blocks.extend(
                    cursor.optional_address()?.map(|address| (address, first, number, count)),
                );
            }
            first += number * count;
        }
        cursor.verify()?;
        inline_entries
            .chunks_exact(size)
            .enumerate()
            .try_for_each(|(number, entry)| visit(number, entry))?;

        let offset_bytes = index_bits.div_ceil(8);
        let prefix = 6 + widths.address + offset_bytes;
        let bitmap_bytes = |count| entries.pages(count).div_ceil(8);
        super_blocks
            .retain(|&(_, first, number, count)| wanted.any_among(first..first + number * count));
        let spans = super_blocks.iter().map(|&(address, _, number, count)| {
            (address, prefix + number * (bitmap_bytes(count) + widths.address) + CHECKSUM_BYTES)
        });
        for (bytes, &(_, first, number, count)) in self.fetch_once(spans)?.iter().zip(&super_blocks)
        {
            let mut cursor = self.array_block(bytes, b"EASB\0", offset_bytes)?;
            let bitmap = cursor.bytes(number * bitmap_bytes(count))?;
            let pages = entries.pages(count);
            for at in 0..number {
                blocks.extend(cursor.optional_address()?.map(|address| DataBlock {
                    address,
                    first: first + at * count,
                    count,
                    written_pages: bits(bitmap, at * pages, pages),
                }));
            }
            cursor.verify()?;
        }
        blocks.retain(|block| wanted.any_among(block.first..block.first + block.count));
        let spans = blocks.iter().map(|block| (block.address, prefix + entries.bytes(block.count)));
        for (bytes, block) in self.fetch_once(spans)?.iter().zip(&blocks) {
            entries.visit(self, self.array_block(bytes, b"EADB\0", offset_bytes)?, block, visit)?;
        }
        Ok(())
    }
}
