//! Steps through a tar's headers in the v7, ustar, GNU and PAX forms. Damage is an `InvalidData`
//! error that names the byte, counted from the start of the file.

use std::ops::Range;

use sourcebook_core::{Error, Result};
use tar::{EntryType, Header};

use super::window::Window;
use crate::record::{Extent, TAR_BLOCK, header_crc};

const CHECKSUM: Range<usize> = 148..156;
/// A long name or an extended header is read into memory, so its size is limited.
const MAX_EXTENSION_BYTES: u64 = 1 << 20;
const CHECKED_TAIL: u64 = 1 << 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    File,
    HardLink,
    SymbolicLink,
}

/// A file or a link. One value is reused for every member, which saves allocating its paths.
pub(super) struct Entry {
    pub(super) kind: Kind,
    pub(super) path: Vec<u8>,
    pub(super) target: Vec<u8>,
    pub(super) extent: Extent,
    pub(super) header_crc: [u8; 2],
}

impl Default for Entry {
    fn default() -> Self {
        let extent = Extent { offset: 0, size: 0 };
        let kind = Kind::default();
        Self { kind, path: Vec::new(), target: Vec::new(), extent, header_crc: [0; 2] }
    }
}

/// What earlier headers have said of the next member, besides its path and target.
#[derive(Default)]
struct ExtendedHeader {
    is_pending: bool,
    size: Option<u64>,
    is_sparse: bool,
}

pub(super) struct Headers {
    pub(super) window: Window,
    /// The bytes from the next header to the end of the tar.
    pub(super) rest: Range<u64>,
}

impl Headers {
    /// Moves on to the first block that could be a header, or else to `limit`.
    pub(super) fn seek(&mut self, limit: u64) -> Result<()> {
        while self.rest.start + TAR_BLOCK <= limit {
            let bytes = self.window.read(self.rest.start..self.rest.start + TAR_BLOCK)?;
            if has_checksum(Header::from_byte_slice(bytes), byte_sum(bytes)) {
                break;
            }
            self.rest.start += TAR_BLOCK;
        }
        Ok(())
    }

    /// Fills `entry` with the next file or link, if there is one.
    pub(super) fn next(&mut self, entry: &mut Entry) -> Result<bool> {
        let mut extended = ExtendedHeader::default();
        loop {
            if !extended.is_pending {
                entry.path.clear();
                entry.target.clear();
            }
            let Range { start: at, end } = self.rest;
            // Without its closing block, a tar that was cut between two members would just look shorter.
            require(at + TAR_BLOCK, end, || format!("in the header at byte {at}"))?;
            let bytes = self.window.read(at..at + TAR_BLOCK)?;
            let sum = byte_sum(bytes);
            if sum == 0 && !extended.is_pending {
                return self.check_tail().map(|()| false);
            }
            let header = Header::from_byte_slice(bytes);
            let size = header.entry_size().ok().filter(|_| has_checksum(header, sum));
            let size = size.ok_or_else(|| no_header(at))?;
            let kind = header.entry_type();
            let offset = at + TAR_BLOCK;

            if matches!(kind.as_byte(), b'L' | b'K' | b'x' | b'X' | b'g') {
                if size > MAX_EXTENSION_BYTES {
                    return Err(no_header(at));
                }
                require(offset + size, end, || format!("in the header at byte {at}"))?;
                let text = self.window.read(offset..offset + size)?;
                extend(entry, &mut extended, kind, text).ok_or_else(|| no_header(at))?;
                self.rest.start = (offset + size).next_multiple_of(TAR_BLOCK);
                continue;
            }

            if entry.path.is_empty() {
                entry.path.extend_from_slice(&header.path_bytes());
            }
            let name = || String::from_utf8_lossy(&entry.path);
            if extended.is_sparse || kind.is_gnu_sparse() {
                let cause = format!("the member '{}' is stored as a sparse file", name());
                return Err(Error::invalid_data(cause));
            }
            // Links, devices and folders have no content, whatever their size says.
            let has_content = !matches!(kind.as_byte(), b'1'..=b'6');
            let size = if has_content { extended.size.unwrap_or(size) } else { 0 };
            let place = || format!("in the member '{}' at byte {at}", name());
            require(offset.saturating_add(size), end, place)?;
            self.rest.start = (offset + size).next_multiple_of(TAR_BLOCK);
            entry.kind = match kind {
                EntryType::Regular | EntryType::Continuous if !entry.path.ends_with(b"/") => {
                    Kind::File
                }
                EntryType::Link => Kind::HardLink,
                EntryType::Symlink => Kind::SymbolicLink,
                _ => {
                    extended = ExtendedHeader::default();
                    continue;
                }
            };
            if entry.kind == Kind::HardLink && entry.target.is_empty() {
                entry.target.extend_from_slice(&header.link_name_bytes().unwrap_or_default());
            }
            entry.extent = Extent { offset, size };
            entry.header_crc = header_crc(bytes);
            return Ok(true);
        }
    }

    /// Fails if data follows the end marker. Otherwise a tar with a zeroed header, or two tars that were
    /// joined with `cat`, would seem complete and lose members.
    fn check_tail(&mut self) -> Result<()> {
        let Range { start, end } = self.rest;
        let tail = self.window.read(start..end.min(start + CHECKED_TAIL))?;
        match tail.iter().fold(0, |bits, byte| bits | byte) {
            0 => Ok(()),
            _ => Err(Error::invalid_data(format!(
                "the tar seems to end at byte {start}, but data follows: it is damaged, or two tars joined"
            ))),
        }
    }
}

fn require(needed: u64, end: u64, place: impl Fn() -> String) -> Result<()> {
    match needed <= end {
        true => Ok(()),
        false => Err(Error::invalid_data(format!(
            "the tar is cut short {}: expected at least {needed} bytes, found {end}",
            place()
        ))),
    }
}

fn no_header(at: u64) -> Error {
    Error::invalid_data(format!("no valid tar header at byte {at}: the file is damaged, or no tar"))
}

fn byte_sum(bytes: &[u8]) -> u32 {
    // The sum of 256 bytes fits in 16 bits, and a SIMD register holds twice as many of those as of
    // 32-bit sums.
    let sum = |bytes: &[u8]| bytes.iter().map(|byte| u16::from(*byte)).sum::<u16>();
    bytes.chunks(256).map(|bytes| u32::from(sum(bytes))).sum()
}

/// Whether the header's checksum is right. It counts its own field as spaces.
/// Some old writers took the bytes as signed.
fn has_checksum(header: &Header, sum: u32) -> bool {
    let bytes = header.as_bytes();
    let unsigned = sum - byte_sum(&bytes[CHECKSUM]) + CHECKSUM.len() as u32 * u32::from(b' ');
    let high_bytes = || bytes.iter().filter(|byte| **byte > 127).count() as u32;
    header.cksum().is_ok_and(|stated| {
        stated == unsigned || Some(stated) == unsigned.checked_sub(256 * high_bytes())
    })
}

/// Applies the content of a header that describes the next one.
fn extend(
    entry: &mut Entry,
    extended: &mut ExtendedHeader,
    kind: EntryType,
    text: &[u8],
) -> Option<()> {
    let set = |field: &mut Vec<u8>, value: &[u8]| {
        field.clear();
        field.extend(value.iter().take_while(|byte| **byte != 0));
    };
    match kind {
        EntryType::XGlobalHeader => return Some(()),
        EntryType::GNULongName => set(&mut entry.path, text),
        EntryType::GNULongLink => set(&mut entry.target, text),
        _ => {
            let mut rest = text;
            while rest.first().is_some_and(|byte| *byte != 0) {
                match pax_record(&mut rest)? {
                    (b"path", value) => set(&mut entry.path, value),
                    (b"linkpath", value) => set(&mut entry.target, value),
                    (b"size", value) => extended.size = Some(decimal(value)?),
                    (key, _) => extended.is_sparse |= key.starts_with(b"GNU.sparse."),
                }
            }
        }
    }
    extended.is_pending = true;
    Some(())
}

/// Takes `LENGTH KEY=VALUE\n` off the front. It goes by the length, since the attributes that macOS
/// stores have line breaks in their values.
fn pax_record<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let space = rest.iter().position(|byte| *byte == b' ')?;
    let (record, later) = rest.split_at_checked(usize::try_from(decimal(&rest[..space])?).ok()?)?;
    *rest = later;
    let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = pair.iter().position(|byte| *byte == b'=')?;
    Some((&pair[..equals], &pair[equals + 1..]))
}

fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
