//! Object headers: the messages that make a group, a dataset or a named type.
//!
//! A header starts with a prefix and a first block of messages. A continuation message points to a
//! further block, which may point to others in turn.

use std::ops::Range;

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths};
use crate::put::Put;

/// The numbers of the kinds of message, named as in the specification.
#[allow(missing_docs, reason = "the names say it all")]
pub mod kind {
    pub const NIL: u16 = 0x00;
    pub const DATASPACE: u16 = 0x01;
    pub const LINK_INFO: u16 = 0x02;
    pub const DATATYPE: u16 = 0x03;
    pub const OLD_FILL_VALUE: u16 = 0x04;
    pub const FILL_VALUE: u16 = 0x05;
    pub const LINK: u16 = 0x06;
    pub const EXTERNAL_FILES: u16 = 0x07;
    pub const LAYOUT: u16 = 0x08;
    pub const FILTERS: u16 = 0x0B;
    pub const ATTRIBUTE: u16 = 0x0C;
    pub const COMMENT: u16 = 0x0D;
    pub const SHARED_MESSAGE_TABLE: u16 = 0x0F;
    pub const CONTINUATION: u16 = 0x10;
    pub const SYMBOL_TABLE: u16 = 0x11;
    pub const ATTRIBUTE_INFO: u16 = 0x15;
}

/// The flag of a message that only points to another header, which holds its content.
pub const IS_SHARED: u8 = 0x02;
/// The size of what precedes a message's data in a header of version 1.
pub const MESSAGE_PREFIX_BYTES: usize = 8;
/// The size of what [`encode_pointer`] gives.
pub const POINTER_BYTES: usize = VERSION_1_PREFIX_BYTES + MESSAGE_PREFIX_BYTES + 16;

pub(crate) const WHAT: &str = "object header";
const VERSION_1_PREFIX_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;

/// The version of a header, which decides the form of its blocks and messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// Messages are aligned to 8 bytes, and nothing has a checksum.
    One,
    /// Each block has a signature and a checksum.
    Two {
        /// Whether each message holds its position in the order of creation.
        tracks_order: bool,
    },
}

/// The start of a header.
#[non_exhaustive]
pub struct Prefix {
    /// The header's version.
    pub version: Version,
    /// How many hard links point to the object. Version 2 keeps that in a message, and gives 1 here.
    pub links: u64,
    /// The size of the prefix.
    pub len: usize,
    /// The size of the messages that follow it directly.
    pub messages_len: usize,
}

/// A message within a block.
#[non_exhaustive]
pub struct StoredMessage<'a> {
    /// One of the numbers in [`kind`], or another.
    pub kind: u16,
    /// Its flags, such as [`IS_SHARED`].
    pub flags: u8,
    /// Its content.
    pub data: &'a [u8],
    /// How far from the first message of its block the content starts.
    pub data_at: usize,
    /// An attribute's position in the order of creation, or zero if the header does not record that.
    pub creation_order: u32,
}

impl Prefix {
    /// Parses the prefix at the start of `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, Widths::FULL, WHAT);
        if !bytes.starts_with(b"OHDR") {
            cursor.expect(&[1])?;
            cursor.skip(3)?; // The number of messages.
            let links = cursor.number(4)?;
            let messages_len = cursor.size(4)?;
            cursor.skip(4)?;
            return Ok(Self { version: Version::One, links, len: cursor.position(), messages_len });
        }
        cursor.expect(b"OHDR\x02")?;
        let flags = cursor.byte()?;
        let has_times = flags & 0x20 != 0;
        let has_limits = flags & 0x10 != 0;
        cursor.skip(16 * usize::from(has_times) + 4 * usize::from(has_limits))?;
        let messages_len = cursor.size(1 << (flags & 3))?;
        let version = Version::Two { tracks_order: flags & 0x04 != 0 };
        Ok(Self { version, links: 1, len: cursor.position(), messages_len })
    }

    /// The size of the first block, with this prefix and any checksum.
    pub(crate) fn block_bytes(&self) -> usize {
        let checksum = if self.version == Version::One { 0 } else { CHECKSUM_BYTES };
        self.messages_len.saturating_add(self.len + checksum)
    }

    /// The bytes of the messages in the first block.
    pub(crate) fn first_messages<'a>(&self, block: &'a [u8]) -> Result<&'a [u8]> {
        let mut cursor = Cursor::new(block, Widths::FULL, WHAT);
        cursor.skip(self.len)?;
        let messages = cursor.bytes(self.messages_len)?;
        if self.version != Version::One {
            cursor.verify()?;
        }
        Ok(messages)
    }
}

impl Version {
    /// The bytes of the messages in a block that a continuation message points to.
    pub(crate) fn continued_messages(self, block: &[u8]) -> Result<&[u8]> {
        if self == Self::One {
            return Ok(block);
        }
        let mut cursor = Cursor::new(block, Widths::FULL, WHAT);
        cursor.expect(b"OCHK")?;
        let messages = cursor.bytes(cursor.rest().len().saturating_sub(CHECKSUM_BYTES))?;
        cursor.verify()?;
        Ok(messages)
    }

    /// Calls `visit` with each of a block's messages. A gap that is too small for one may follow them.
    pub fn visit_messages<'a>(
        self,
        messages: &'a [u8],
        mut visit: impl FnMut(StoredMessage<'a>) -> Result<()>,
    ) -> Result<()> {
        let (kind_bytes, unused_bytes) = match self {
            Self::One => (2, 3),
            Self::Two { tracks_order } => (1, 2 * usize::from(tracks_order)),
        };
        let mut cursor = Cursor::new(messages, Widths::FULL, WHAT);
        while cursor.rest().len() >= kind_bytes + 3 + unused_bytes {
            let kind = cursor.number(kind_bytes)? as u16;
            let len = cursor.size(2)?;
            let flags = cursor.byte()?;
            let creation_order = match self {
                Self::Two { tracks_order: true } => cursor.number(unused_bytes)? as u32,
                _ => cursor.skip(unused_bytes).map(|()| 0)?,
            };
            let data_at = cursor.position();
            let data = cursor.bytes(len)?;
            visit(StoredMessage { kind, flags, data, data_at, creation_order })?;
        }
        Ok(())
    }
}

/// The address and the size of the block that a continuation message points to.
pub fn parse_continuation(message: &[u8], widths: Widths) -> Result<(u64, usize)> {
    let mut cursor = Cursor::new(message, widths, WHAT);
    Ok((cursor.address()?, cursor.length()?))
}

/// Appends a message to a block of version 1. The data must be padded to a multiple of 8 bytes.
#[inline]
pub fn put_message(block: &mut Vec<u8>, kind: u16, flags: u8, data: &[u8]) {
    block.number(kind.into(), 2).count(data.len(), 2).number(flags.into(), 4).bytes(data);
}

/// A header of version 1 whose first block only points to another, which has `messages` messages.
pub fn encode_pointer(links: u64, messages: usize, block: &Range<u64>) -> Vec<u8> {
    let continuation = [block.start, block.end - block.start].map(u64::to_le_bytes);
    let mut header = Vec::with_capacity(POINTER_BYTES);
    header.number(1, 2).count(messages + 1, 2).number(links, 4);
    header.count(POINTER_BYTES - VERSION_1_PREFIX_BYTES, 8);
    put_message(&mut header, kind::CONTINUATION, 0, continuation.as_flattened());
    header
}

/// All messages of a header, gathered from its blocks.
#[derive(Default)]
pub struct Header {
    pub(crate) messages: Vec<Message>,
}

#[derive(Clone)]
pub(crate) struct Message {
    pub(crate) kind: u16,
    pub(crate) is_shared: bool,
    pub(crate) creation_order: u32,
    pub(crate) data: Vec<u8>,
}

impl Header {
    pub(crate) fn all(&self, kind: u16) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| message.kind == kind)
    }

    pub(crate) fn find(&self, kind: u16) -> Option<&Message> {
        self.all(kind).next()
    }

    /// The same header without its attributes, which take most of its memory.
    pub fn without_attributes(&self) -> Self {
        let is_kept = |it: &&Message| !matches!(it.kind, kind::ATTRIBUTE | kind::ATTRIBUTE_INFO);
        Self { messages: self.messages.iter().filter(is_kept).cloned().collect() }
    }

    /// Whether it has links, or a place for them.
    pub fn is_group(&self) -> bool {
        self.messages.iter().any(|message| is_of_group(message.kind))
    }

    /// Whether it holds a type for others to share, and no data.
    pub fn is_named_type(&self) -> bool {
        let has = |kind| self.find(kind).is_some();
        has(kind::DATATYPE) && !has(kind::DATASPACE) && !has(kind::LAYOUT)
    }
}

/// Whether only a group has messages of this kind.
pub fn is_of_group(message_kind: u16) -> bool {
    matches!(message_kind, kind::SYMBOL_TABLE | kind::LINK_INFO | kind::LINK)
}
