//! The link message and the link info message, with which newer groups list their children.

use std::collections::BTreeMap;

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths};
use crate::names::decode_name;
use crate::put::Put;

/// What errors call the structures of a group.
pub(crate) const WHAT: &str = "list of links";

/// A group's links by their names.
pub type Links = BTreeMap<String, Link>;

/// What a name in a group stands for.
#[derive(Clone, Debug)]
pub enum Link {
    /// The object whose header lies at this address.
    Hard(u64),
    /// A path in the same file.
    Soft(String),
    /// An object in another file.
    External {
        /// The name of that file.
        file: String,
        /// The path within it.
        path: String,
    },
    /// A user-defined link, which only the program that wrote it can follow.
    Foreign,
}

impl Link {
    /// Parses a link message into the stored name and the link.
    pub fn parse(message: &[u8], widths: Widths) -> Result<(&[u8], Self)> {
        Self::parse_with_order(message, widths).map(|(name, link, _)| (name, link))
    }

    /// As [`Link::parse`], with the link's position in the order of creation if the group records that.
    pub(crate) fn parse_with_order(
        message: &[u8],
        widths: Widths,
    ) -> Result<(&[u8], Self, Option<u64>)> {
        let mut cursor = Cursor::new(message, widths, WHAT);
        cursor.expect(&[1])?;
        let flags = cursor.byte()?;
        let kind = if flags & 0x08 != 0 { cursor.byte()? } else { 0 };
        let has_order = flags & 0x04 != 0;
        let has_encoding = flags & 0x10 != 0;
        let order = has_order.then(|| cursor.number(8)).transpose()?;
        cursor.skip(usize::from(has_encoding))?;
        let len = cursor.size(1 << (flags & 3))?;
        let name = cursor.bytes(len)?;
        let link = match kind {
            0 => Self::Hard(cursor.address()?),
            1 => Self::Soft(cursor.size(2).and_then(|len| cursor.bytes(len)).map(decode_name)?),
            64 => {
                cursor.skip(3)?; // The length of the two names, and a version.
                Self::External {
                    file: decode_name(cursor.terminated()?),
                    path: decode_name(cursor.terminated()?),
                }
            }
            _ => Self::Foreign,
        };
        Ok((name, link, order))
    }

    /// The message for a hard link.
    pub fn encode_hard(name: &[u8], address: u64) -> Vec<u8> {
        // Version 1, with the name's length in 2 bytes.
        let mut message = vec![1, 1];
        message.count(name.len(), 2).bytes(name).address(address);
        message
    }

    /// The address of the object, if this is a hard link.
    pub fn address(&self) -> Option<u64> {
        match self {
            Self::Hard(address) => Some(*address),
            _ => None,
        }
    }
}

/// Where a group keeps its links or a node its attributes, once there are too many for the header.
#[derive(Clone, Copy)]
pub struct DenseStorage {
    /// The fractal heap that holds the messages.
    pub(crate) heap: u64,
    /// The version 2 B-tree that lists them.
    pub(crate) index: u64,
}

impl DenseStorage {
    pub(crate) fn parse(cursor: &mut Cursor<'_>) -> Result<Option<Self>> {
        let Some(heap) = cursor.optional_address()? else { return Ok(None) };
        Ok(Some(Self { heap, index: cursor.address()? }))
    }
}

/// The link info message.
#[non_exhaustive]
pub struct LinkInfo {
    /// Whether the group records the order in which its links were made.
    pub tracks_order: bool,
    /// `None` if the links are messages in the group's header.
    pub dense: Option<DenseStorage>,
}

impl LinkInfo {
    /// Parses a message.
    pub fn parse(message: &[u8], widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new(message, widths, WHAT);
        cursor.expect(&[0])?;
        let tracks_order = cursor.byte()? & 1 != 0;
        cursor.skip(8 * usize::from(tracks_order))?;
        Ok(Self { tracks_order, dense: DenseStorage::parse(&mut cursor)? })
    }
}
