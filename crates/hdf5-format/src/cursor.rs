//! Reads the little-endian fields of a structure, and never past its end.

use hdf5_reader::checksum::jenkins_lookup3;
use sourcebook_core::{Error, Result};

/// How many bytes a file spends on an address, and on a length. Each is 8 or less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widths {
    pub(crate) address: usize,
    pub(crate) length: usize,
}

impl Widths {
    /// Eight bytes each, as in every file that this crate encodes.
    pub const FULL: Self = Self { address: 8, length: 8 };
}

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    all: &'a [u8],
    position: usize,
    widths: Widths,
    /// The name of the structure, for errors.
    what: &'static str,
}

/// The error for a damaged structure of a node.
#[cold]
pub fn damaged(what: &str) -> Error {
    Error::invalid_data(format!("its {what} is damaged"))
}

/// Up to 8 bytes as a little-endian number.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte))
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(all: &'a [u8], widths: Widths, what: &'static str) -> Self {
        Self { all, position: 0, widths, what }
    }

    /// Reads the two widths that a superblock gives, and uses them from then on.
    pub(crate) fn adopt_widths(&mut self) -> Result<Widths> {
        let widths = Widths { address: self.size(1)?, length: self.size(1)? };
        self.ensure((2..=8).contains(&widths.address) && (2..=8).contains(&widths.length))?;
        self.widths = widths;
        Ok(widths)
    }

    pub(crate) fn damaged(&self) -> Error {
        damaged(self.what)
    }

    #[inline]
    pub(crate) fn ensure(&self, holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(self.damaged()) }
    }

    #[inline]
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.all[self.position..]
    }

    #[inline]
    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        let bytes = self.rest().get(..len).ok_or_else(|| self.damaged())?;
        self.position += len;
        Ok(bytes)
    }

    #[inline]
    pub(crate) fn skip(&mut self, len: usize) -> Result<()> {
        self.bytes(len).map(drop)
    }

    /// Skips these bytes, which must come next.
    pub(crate) fn expect(&mut self, signature: &[u8]) -> Result<()> {
        let found = self.bytes(signature.len())?;
        self.ensure(found == signature)
    }

    #[inline]
    pub(crate) fn number(&mut self, len: usize) -> Result<u64> {
        self.bytes(len).map(little_endian)
    }

    #[inline]
    pub(crate) fn size(&mut self, len: usize) -> Result<usize> {
        usize::try_from(self.number(len)?).map_err(|_| self.damaged())
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8> {
        Ok(self.bytes(1)?[0])
    }

    #[inline]
    pub(crate) fn length(&mut self) -> Result<usize> {
        self.size(self.widths.length)
    }

    /// An address, or `None` where nothing has been allocated.
    pub(crate) fn optional_address(&mut self) -> Result<Option<u64>> {
        let bytes = self.bytes(self.widths.address)?;
        Ok(bytes.iter().any(|byte| *byte != 0xFF).then(|| little_endian(bytes)))
    }

    pub(crate) fn address(&mut self) -> Result<u64> {
        self.optional_address()?.ok_or_else(|| self.damaged())
    }

    /// Text up to its terminating zero, which is skipped.
    #[inline]
    pub(crate) fn terminated(&mut self) -> Result<&'a [u8]> {
        let len = self.rest().iter().position(|byte| *byte == 0).ok_or_else(|| self.damaged())?;
        Ok(&self.bytes(len + 1)?[..len])
    }

    /// Compares all that has been read with the checksum that comes next.
    pub(crate) fn verify(&mut self) -> Result<()> {
        let found = jenkins_lookup3(&self.all[..self.position]);
        if self.number(4)? == u64::from(found) {
            return Ok(());
        }
        Err(Error::invalid_data(format!("the checksum of its {} does not match", self.what)))
    }
}
