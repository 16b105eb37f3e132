//! The list of unused pieces that a closed file ends with, so that the next session can use them.
//!
//! Nothing in the file points to the list, so other programs ignore it. It holds the start and end of
//! each piece, then their number, a checksum and a signature. The checksum also covers the list's own
//! address and the file's [`Mark`]. Any later write changes the mark, and so ends the list's validity.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use sourcebook_codecs::fletcher32;
use sourcebook_core::plugin::storage::growing::Mark;
use sourcebook_hdf5_format::cursor::little_endian;
use sourcebook_hdf5_format::put::Put;

use super::space::MAX_PIECES;

/// The last byte is the format's version.
const SIGNATURE: &[u8] = b"SbFree\x001";
const FOOTER_BYTES: usize = 8 + SIGNATURE.len();
const PIECE_BYTES: usize = 16;
const MIN_PIECE_BYTES: u64 = 64;
/// Less unused space than this is not worth a list.
const MIN_TOTAL_BYTES: u64 = 1024;

/// The list for an address, if it is worth its room.
pub(super) fn encode(
    pieces: impl Iterator<Item = Range<u64>>,
    address: u64,
    mark: Mark,
) -> Option<Vec<u8>> {
    let mut list = Vec::new();
    let mut total = 0;
    for piece in pieces.filter(|it| it.end - it.start >= MIN_PIECE_BYTES).take(MAX_PIECES) {
        list.address(piece.start).address(piece.end);
        total += piece.end - piece.start;
    }
    let footer = footer(&list, address, mark);
    (total >= MIN_TOTAL_BYTES).then(|| [list, footer].concat())
}

/// The pieces that a file of this size lists, with the list's own space. Without a valid list, none.
pub(super) fn read(file: &File, size: u64, mark: Mark) -> io::Result<Vec<Range<u64>>> {
    let Some(footer_at) = size.checked_sub(FOOTER_BYTES as u64) else { return Ok(Vec::new()) };
    let mut found = [0; FOOTER_BYTES];
    file.read_exact_at(&mut found, footer_at)?;
    let count = little_endian(&found[..4]) as usize;
    let is_list = found.ends_with(SIGNATURE) && count <= MAX_PIECES;
    let Some(address) = footer_at.checked_sub((count * PIECE_BYTES) as u64).filter(|_| is_list)
    else {
        return Ok(Vec::new());
    };
    let mut list = vec![0; count * PIECE_BYTES];
    file.read_exact_at(&mut list, address)?;
    if footer(&list, address, mark) != found {
        return Ok(Vec::new());
    }
    let pieces =
        list.chunks(PIECE_BYTES).map(|it| little_endian(&it[..8])..little_endian(&it[8..]));
    let pieces = pieces.filter(|piece| piece.start < piece.end && piece.end <= address);
    Ok(pieces.chain(std::iter::once(address..size)).collect())
}

fn footer(list: &[u8], address: u64, mark: Mark) -> Vec<u8> {
    let checksum = fletcher32(&[list, &address.to_le_bytes(), &mark.to_bytes()].concat());
    let mut footer = Vec::with_capacity(FOOTER_BYTES);
    footer.count(list.len() / PIECE_BYTES, 4).number(checksum.into(), 4).bytes(SIGNATURE);
    footer
}
