//! Checks that a file's superblock is of the one form that the writer can change.

use sourcebook_core::{Error, Result};
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::superblock::{ENCODED_BYTES, SIGNATURE, Superblock};

use crate::errors::{cannot_extend, damaged};

/// Parses the start of a file. It must be a superblock of version 0, with addresses of 8 bytes.
pub(crate) fn parse_writable(start: &[u8], file_size: u64) -> Result<Superblock> {
    if !start.starts_with(SIGNATURE) {
        let cause = "not an HDF5 file, or one with a user block, which cannot be added to";
        return Err(Error::invalid_data(cause));
    }
    let superblock = Superblock::parse(start)?;
    let Superblock { version, end, group_fanout: fanout, .. } = superblock;
    if version > 0 {
        return Err(cannot_extend(format!(
            "its superblock is of version {version}, as libver='latest' and netCDF write it"
        )));
    }
    if superblock.widths != Widths::FULL || superblock.base_address != 0 {
        return Err(cannot_extend("its addresses are not plain offsets of 8 bytes"));
    }
    if superblock.has_driver_information {
        return Err(cannot_extend("it is one of a family of files"));
    }
    if end > file_size {
        return Err(Error::invalid_data(format!(
            "the file is cut short: expected at least {end} bytes, found {file_size}"
        )));
    }
    let is_sound = |entries| (2..=usize::from(u16::MAX)).contains(&entries);
    if !is_sound(fanout.symbols) || !is_sound(fanout.children) || end < ENCODED_BYTES as u64 {
        return Err(damaged("a superblock with impossible sizes"));
    }
    Ok(superblock)
}
