//! A folder's portable index, which is its listing in a file. It serves a server that cannot be listed.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `SBDIRIDX` |
//! | 4 | The format's version |
//! | 4 | The CRC-32 of the rest |
//! | | The [`Listing`], in postcard's encoding |
//!
//! Numbers are little-endian.

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::{Error, Result};

use super::listing::Listing;

const MAGIC: &[u8; 8] = b"SBDIRIDX";
const VERSION: u32 = 1;
const HEADER_BYTES: u64 = 16;

pub(super) fn encode(listing: &Listing) -> Result<Vec<u8>> {
    let body = postcard::to_extend(listing, Vec::new()).map_err(Error::invalid_data)?;
    Ok([&MAGIC[..], &VERSION.to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat())
}

pub(super) fn load(file: &Object) -> Result<Listing> {
    // The header is checked first, since a file that is not an index may be of any size.
    let header = file.read_start(HEADER_BYTES)?;
    let Some(([version, crc], [])) = header.strip_prefix(MAGIC).map(<[u8]>::as_chunks) else {
        return Err(Error::invalid_data("it is no index of a folder of images"));
    };
    let version = u32::from_le_bytes(*version);
    if version != VERSION {
        let cause = format!("it is of version {version}, and this Sourcebook reads {VERSION}");
        return Err(Error::invalid_data(cause));
    }
    let body = file.read_range(HEADER_BYTES..file.size())?;
    let is_intact = crc32fast::hash(&body) == u32::from_le_bytes(*crc);
    let listing = is_intact.then(|| postcard::from_bytes(&body).ok()).flatten();
    listing.filter(stays_within_folder).ok_or_else(|| Error::invalid_data("it is damaged or cut"))
}

fn stays_within_folder(listing: &Listing) -> bool {
    let is_name = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&b'/');
    listing.folders.iter().all(|folder| {
        (folder.path.is_empty() || folder.path.split(|byte| *byte == b'/').all(is_name))
            && folder.names().all(is_name)
    })
}
