//! The tags of a TIFF file's first page.

use std::fmt::Display;
use std::io::{Cursor, ErrorKind};

use sourcebook_core::{Error, Result};
use tiff::decoder::Decoder;
use tiff::tags::{PhotometricInterpretation as Photometric, Tag};
use tiff::{TiffError, TiffResult};

use crate::decode::canvas::{broken, cut_short};

pub(super) struct Directory<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) decoder: Decoder<Cursor<&'a [u8]>>,
}

impl<'a> Directory<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { bytes, decoder: Decoder::new(Cursor::new(bytes)).map_err(failed)? })
    }

    /// A tag's values, of which a missing tag has none.
    pub(super) fn numbers<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Vec<T>> {
        Ok(self.decoder.find_tag_unsigned_vec(tag).map_err(failed)?.unwrap_or_default())
    }

    /// A tag's first value.
    pub(super) fn number(&mut self, tag: Tag, default: u16) -> Result<u16> {
        Ok(self.numbers(tag)?.first().copied().unwrap_or(default))
    }

    pub(super) fn photometric(&mut self) -> Result<Photometric> {
        let number = self.number(Tag::PhotometricInterpretation, u16::MAX)?;
        Photometric::from_u16(number).ok_or_else(|| unsupported(format!("colour space {number}")))
    }

    /// A copy of the file whose photometric interpretation is `BlackIsZero`.
    pub(super) fn relabelled_as_grey(&mut self) -> Result<Vec<u8>> {
        let mut copy = self.bytes.to_vec();
        let is_big_endian = self.bytes.starts_with(b"MM");
        for value in self.photometric_fields().map_err(failed)? {
            let grey = Photometric::BlackIsZero.to_u16();
            let grey = if is_big_endian { grey.to_be_bytes() } else { grey.to_le_bytes() };
            copy.get_mut(value..value + 2).ok_or_else(|| cut_short("TIFF"))?.copy_from_slice(&grey);
        }
        Ok(copy)
    }

    /// Where the value of the photometric interpretation lies, for each entry that states one.
    fn photometric_fields(&mut self) -> TiffResult<Vec<usize>> {
        let is_bigtiff = self.bytes[2..4].contains(&43);
        let decoder = &mut self.decoder;
        let start = decoder.ifd_pointer().map_or(0, |pointer| pointer.0);
        decoder.goto_offset_u64(start)?;
        let count = if is_bigtiff { decoder.read_long8()? } else { decoder.read_short()?.into() };
        // An entry has a tag and a type of two bytes each, and then a count and a value.
        let field_bytes = if is_bigtiff { 8 } else { 4 };
        let first_entry = decoder.inner().position();
        let mut fields = Vec::new();
        for entry in (0..count).map(|index| first_entry + index * (4 + 2 * field_bytes)) {
            decoder.goto_offset_u64(entry)?;
            if decoder.read_short()? == Tag::PhotometricInterpretation.to_u16() {
                fields.push((entry + 4 + field_bytes) as usize);
            }
        }
        Ok(fields)
    }
}

pub(super) fn failed(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => cut_short("TIFF"),
        other => broken("TIFF", other),
    }
}

pub(super) fn unsupported(feature: impl Display) -> Error {
    broken("TIFF", format!("{feature} is not supported"))
}
