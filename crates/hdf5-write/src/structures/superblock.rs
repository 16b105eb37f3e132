//! Version 0 of the superblock, with addresses and lengths of 8 bytes.

use sourcebook_core::plugin::storage::growing::Mark;
use sourcebook_core::{Error, Result};
use sourcebook_hdf5_format::SIGNATURE;

use super::{Put, UNDEFINED, cannot_extend, count, damaged, number};

pub(crate) const LEN: usize = 96;
pub(crate) const END_OF_FILE_AT: usize = 40;
pub(crate) const ROOT_CACHE_AT: usize = 72;

/// How many entries the nodes of a file's groups hold.
#[derive(Clone, Copy)]
pub(crate) struct Fanout {
    pub(super) symbols: usize,
    pub(super) children: usize,
}

pub(crate) struct Superblock {
    pub(crate) fanout: Fanout,
    pub(crate) root: u64,
    pub(crate) end: u64,
    /// Whether this writer was the last, so that only zeros follow `end`.
    pub(crate) is_marked: bool,
}

impl Fanout {
    /// libhdf5's own.
    pub(crate) const DEFAULT: Self = Self { symbols: 8, children: 32 };
}

impl Superblock {
    pub(crate) fn parse(bytes: &[u8], file_size: u64) -> Result<Self> {
        if !bytes.starts_with(SIGNATURE) {
            let cause = "not an HDF5 file, or one with a user block, which cannot be added to";
            return Err(Error::invalid_data(cause));
        }
        if let version @ 1.. = number(bytes, 8, 1)? {
            return Err(cannot_extend(format!(
                "its superblock is of version {version}, as libver='latest' and netCDF write it"
            )));
        }
        if number(bytes, 13, 2)? != 0x0808 || number(bytes, 24, 8)? != 0 {
            return Err(cannot_extend("its addresses are not plain offsets of 8 bytes"));
        }
        if number(bytes, 32, 8)? != UNDEFINED || number(bytes, 48, 8)? != UNDEFINED {
            return Err(cannot_extend("it is one of a family of files"));
        }
        let fanout =
            Fanout { symbols: 2 * count(bytes, 16, 2)?, children: 2 * count(bytes, 18, 2)? };
        let root = number(bytes, 64, 8)?;
        let end = number(bytes, END_OF_FILE_AT, 8)?;
        if end > file_size {
            return Err(Error::invalid_data(format!(
                "the file is cut short: expected at least {end} bytes, found {file_size}"
            )));
        }
        let is_sound = |entries| (2..=usize::from(u16::MAX)).contains(&entries);
        if !is_sound(fanout.symbols) || !is_sound(fanout.children) || end < LEN as u64 {
            return Err(damaged("a superblock with impossible sizes"));
        }
        Ok(Self { fanout, root, end, is_marked: Mark::find(bytes).is_some() })
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = SIGNATURE.to_vec();
        bytes.bytes(&[0, 0, 0, 0, 0, 8, 8, 0]);
        bytes.count(self.fanout.symbols / 2, 2).count(self.fanout.children / 2, 2).number(0, 4);
        bytes.address(0).address(UNDEFINED).address(self.end).address(UNDEFINED);
        bytes.address(0).address(self.root).bytes(&[0; LEN - ROOT_CACHE_AT]);
        bytes
    }
}
