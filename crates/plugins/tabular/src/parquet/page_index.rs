//! The page index, which tells the rows, the bytes and the bounds of each page of a column chunk.
//!
//! It only saves work, so one that is damaged is not used.

use std::ops::Range;

use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::page_index::offset_index::PageLocation;
use sourcebook_core::plugin::guarded;

use super::fetch::Fetched;

pub(super) struct Pages {
    pub(super) locations: Vec<PageLocation>,
    /// The rows of the row group.
    rows: usize,
}

impl Pages {
    /// The pages of a chunk of `rows` rows, if its offset index is among the `fetched` bytes.
    pub(super) fn of(chunk: &ColumnChunkMetaData, rows: usize, fetched: &Fetched) -> Option<Self> {
        let bytes = fetched.get(&chunk.offset_index_range()?)?;
        let index = guarded(|| Ok(decode_offset_index(&bytes).ok())).ok()??;
        let pages = Self { locations: index.page_locations().clone(), rows };
        pages.fill(&chunk_bytes(chunk)).then_some(pages)
    }

    /// Whether the pages follow each other, up to the end of the chunk's bytes and rows.
    fn fill(&self, chunk: &Range<u64>) -> bool {
        let (Some(first), Some(last)) = (self.locations.first(), self.locations.last()) else {
            return false;
        };
        let follows = |pair: &[PageLocation]| {
            pair[0].first_row_index < pair[1].first_row_index
                && page_bytes(&pair[0]).end == page_bytes(&pair[1]).start
        };
        first.first_row_index == 0
            && (last.first_row_index as usize) < self.rows
            && chunk.contains(&page_bytes(first).start)
            && page_bytes(last).end == chunk.end
            && self.locations.windows(2).all(follows)
    }

    /// The rows of each page, counted from the group's start.
    pub(super) fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = || self.locations.iter().map(|page| page.first_row_index as usize);
        starts().zip(starts().skip(1).chain([self.rows])).map(|(start, end)| start..end)
    }

    /// The bytes of the dictionary, and of the pages that hold any of these rows.
    pub(super) fn bytes_for(
        &self,
        chunk: &ColumnChunkMetaData,
        wanted: &[Range<usize>],
    ) -> Vec<Range<u64>> {
        let is_wanted = |page: &Range<usize>| {
            let next = wanted.get(wanted.partition_point(|rows| rows.end <= page.start));
            next.is_some_and(|rows| rows.start < page.end)
        };
        let pages = self.locations.iter().zip(self.rows()).filter(|(_, rows)| is_wanted(rows));
        let dictionary = chunk_bytes(chunk).start..page_bytes(&self.locations[0]).start;
        pages.map(|(page, _)| page_bytes(page)).chain([dictionary]).collect()
    }

    /// The bounds of each page, if the chunk's column index is among the `fetched` bytes.
    pub(super) fn bounds(
        &self,
        chunk: &ColumnChunkMetaData,
        fetched: &Fetched,
    ) -> Option<ColumnIndexMetaData> {
        let bytes = fetched.get(&chunk.column_index_range()?)?;
        let index =
            guarded(|| Ok(decode_column_index(&bytes, chunk.column_type()).ok())).ok()??;
        (index.num_pages() == self.locations.len() as u64).then_some(index)
    }
}

pub(super) fn chunk_bytes(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let (start, len) = chunk.byte_range();
    start..start.saturating_add(len)
}

fn page_bytes(page: &PageLocation) -> Range<u64> {
    let start = page.offset as u64;
    start..start.saturating_add(page.compressed_page_size as u64)
}
