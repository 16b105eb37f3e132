//! Reads members of one tar, and checks that an index made from a copy of it still fits.

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::{Error, ErrorKind, Result};

use crate::record::{Extent, Record, TAR_BLOCK, header_crc};
use crate::scan::names::trimmed_class;

pub(crate) type Ranges<'a> = Vec<(u64, &'a mut [u8])>;

pub(crate) struct TarFile {
    /// The file as it is stored, which may be compressed.
    pub(crate) file: Object,
    /// The uncompressed tar.
    pub(crate) content: Object,
    /// Whether the index was made from another copy of the tar, so that each read checks it.
    pub(crate) is_indexed_from_copy: bool,
}

impl TarFile {
    /// A member's size. It fails if the member ends beyond the tar, so that a damaged index cannot
    /// cause a huge allocation.
    pub(crate) fn size_of(&self, extent: Extent) -> Result<usize> {
        self.content.require(extent.offset.saturating_add(extent.size))?;
        Ok(extent.size as usize)
    }

    /// Fills `ranges`, which belong to the samples of `records`, with one call to storage.
    pub(crate) fn read(
        &self,
        records: &[Record<'_>],
        ranges: &mut [(u64, &mut [u8])],
    ) -> Result<()> {
        if !self.is_indexed_from_copy {
            return Ok(self.content.read_ranges(ranges)?);
        }
        let ranges = ranges.iter_mut().map(|(offset, buffer)| (*offset, &mut **buffer));
        read_checked(&self.content, records, ranges.collect())
    }
}

/// Reads each record's header and label along with `ranges`, and fails unless they are as recorded.
pub(crate) fn read_checked(tar: &Object, records: &[Record<'_>], ranges: Ranges<'_>) -> Result<()> {
    let mut found = Vec::new();
    for record in records {
        let class = record
            .class
            .map_or(Extent { offset: 0, size: 0 }, |(_, class)| record.extent_of(class));
        tar.require(class.offset.saturating_add(class.size))?;
        found.push(([0; TAR_BLOCK as usize], class.offset, vec![0; class.size as usize]));
    }
    let mut ranges: Ranges<'_> = ranges;
    for (record, (header, class_offset, class)) in records.iter().zip(&mut found) {
        ranges.push((record.image().offset.saturating_sub(TAR_BLOCK), header));
        ranges.extend((!class.is_empty()).then_some((*class_offset, &mut **class)));
    }
    ranges.sort_unstable_by_key(|(offset, _)| *offset);
    tar.read_ranges(&mut ranges)?;

    for (record, (header, _, class)) in records.iter().zip(&found) {
        // A label that is not UTF-8 was recorded with escapes.
        let differs =
            |text| str::from_utf8(trimmed_class(class)).is_ok_and(|stored| stored != text);
        if header_crc(header) != record.header_crc
            || record.class.is_some_and(|(text, _)| differs(text))
        {
            let cause = format!(
                "'{}' is not as the index has it, so that was made from another tar of this name \
                 and size; write it anew without the argument 'index'",
                record.name
            );
            return Err(Error::new(ErrorKind::Changed, cause).in_file(tar));
        }
    }
    Ok(())
}
