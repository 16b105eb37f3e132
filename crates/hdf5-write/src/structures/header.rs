//! Version 1 object headers.
//!
//! A header that we write holds only a pointer to one block with all the messages. To add or remove a
//! message, we write a new block and then move the pointer. That gives any other header this form too.

use std::ops::Range;

use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::attribute::AttributeMessage;
use sourcebook_hdf5_format::cursor::{Widths, little_endian};
use sourcebook_hdf5_format::dataspace::Dataspace;
use sourcebook_hdf5_format::datatype::encode::is_int64;
pub(crate) use sourcebook_hdf5_format::header::kind;
use sourcebook_hdf5_format::header::{
    self, IS_SHARED, MESSAGE_PREFIX_BYTES, POINTER_BYTES, Prefix, StoredMessage, Version,
};
use sourcebook_hdf5_format::names::latin1_spelling;

use super::{Put, dataspace, difference, part};
use crate::disk::{Disk, is_atomic};
use crate::errors::{cannot_extend, damaged};

const MAX_MESSAGE_BYTES: usize = 65528;
const MAX_MESSAGES: usize = 65534;
/// Most headers come whole with the first read.
const FIRST_READ_BYTES: usize = 1024;

#[derive(Clone)]
pub(crate) struct Message {
    pub(crate) kind: u16,
    flags: u8,
    /// Padded to a multiple of 8 bytes.
    pub(crate) data: Vec<u8>,
    /// Where the data lies, once it is written.
    address: u64,
}

impl Message {
    /// `what` names the content, in case it is too large.
    pub(crate) fn checked(kind: u16, data: Vec<u8>, what: &str) -> Result<Self> {
        if data.len() > MAX_MESSAGE_BYTES {
            let cause =
                format!("{what} takes {} bytes; HDF5 allows {MAX_MESSAGE_BYTES}", data.len());
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        Ok(Self::new(kind, data))
    }

    pub(crate) fn new(kind: u16, mut data: Vec<u8>) -> Self {
        data.pad();
        Self { kind, flags: 0, data, address: 0 }
    }

    /// `None` for a message of another kind, and for a damaged one, which a rewrite copies as it is.
    pub(crate) fn as_attribute(&self) -> Option<AttributeMessage<'_>> {
        (self.kind == kind::ATTRIBUTE).then(|| AttributeMessage::parse(&self.data).ok())?
    }

    fn put(&self, out: &mut Vec<u8>) {
        header::put_message(out, self.kind, self.flags, &self.data);
    }

    /// Orders the messages of a block. Those that each append changes come first, so that they share a
    /// page and one write can change them together.
    fn rank(&self) -> u8 {
        match self.kind {
            kind::DATASPACE | kind::SYMBOL_TABLE => 0,
            kind::ATTRIBUTE if self.as_attribute().is_some_and(|parts| parts.name == b"NROWS") => 1,
            kind::ATTRIBUTE => 3,
            _ => 2,
        }
    }
}

pub(crate) struct Header {
    pub(crate) address: u64,
    /// How many names the object has.
    pub(crate) links: u64,
    messages: Vec<Message>,
    /// The size of the prefix and the first block.
    len: usize,
    /// The further blocks.
    blocks: Vec<Range<u64>>,
}

impl Header {
    /// The size of a new header.
    pub(crate) fn size(messages: &[Message]) -> usize {
        POINTER_BYTES
            + messages
                .iter()
                .map(|message| MESSAGE_PREFIX_BYTES + message.data.len())
                .sum::<usize>()
    }

    /// A new header at an address, and its bytes.
    pub(crate) fn lay_out(address: u64, messages: Vec<Message>) -> (Self, Vec<u8>) {
        let mut header =
            Self { address, links: 1, messages, len: POINTER_BYTES, blocks: Vec::new() };
        let block = header.place(address + POINTER_BYTES as u64);
        let bytes = [header.pointer(), block].concat();
        (header, bytes)
    }

    pub(crate) fn create(disk: &mut Disk, messages: Vec<Message>) -> Result<Self> {
        let (header, bytes) =
            Self::lay_out(disk.allocate_in_page(Self::size(&messages))?, messages);
        disk.write(header.address, &bytes).map(|()| header)
    }

    pub(crate) fn load(disk: &Disk, address: u64) -> Result<Self> {
        let start = disk.read_up_to(address, FIRST_READ_BYTES)?;
        let prefix = Prefix::parse(&start)?;
        if prefix.version != Version::One {
            return Err(cannot_extend("its header is of version 2"));
        }
        // A rewrite puts its pointer here.
        let len = prefix.len + prefix.messages_len;
        if len < POINTER_BYTES {
            return Err(damaged("no object header where one should be"));
        }
        let mut header =
            Self { address, links: prefix.links, messages: Vec::new(), len, blocks: Vec::new() };
        let mut pending = vec![(address + prefix.len as u64, prefix.messages_len)];
        let mut total = 0;
        while let Some((at, len)) = pending.pop() {
            // Blocks that lead in a circle would add up to more than the file.
            total += len.min(isize::MAX as usize);
            disk.require(0, total)?;
            let known = at.checked_sub(address).and_then(|at| part(&start, at as usize, len).ok());
            let block = known.map_or_else(|| disk.read(at, len), |known| Ok(known.to_vec()))?;
            Version::One.visit_messages(&block, |message| {
                let StoredMessage { kind, flags, data, data_at, .. } = message;
                match kind {
                    _ if data.len() % 8 != 0 => return Err(damaged("a message out of line")),
                    kind::NIL => {}
                    kind::CONTINUATION => {
                        let (next, len) = header::parse_continuation(data, Widths::FULL)?;
                        disk.require(next, len)?;
                        header.blocks.push(next..next + len as u64);
                        pending.push((next, len));
                    }
                    _ => {
                        let address = at + data_at as u64;
                        header.messages.push(Message { kind, flags, data: data.to_vec(), address });
                    }
                }
                Ok(())
            })?;
            if header.messages.len() + header.blocks.len() > MAX_MESSAGES + 1 {
                return Err(damaged("a header without end"));
            }
        }
        Ok(header)
    }

    /// The pieces of the file that it takes.
    pub(crate) fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        let first = self.address..self.address + self.len as u64;
        std::iter::once(first).chain(self.blocks.iter().cloned())
    }

    pub(crate) fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub(crate) fn position(&self, kind: u16) -> Option<usize> {
        self.messages.iter().position(|message| message.kind == kind)
    }

    /// The first message of a kind.
    pub(crate) fn find(&self, kind: u16) -> Result<Option<&[u8]>> {
        match self.position(kind).map(|at| &self.messages[at]) {
            Some(message) if message.flags & IS_SHARED != 0 => {
                Err(cannot_extend("it shares its type or layout with other nodes"))
            }
            message => Ok(message.map(|message| &*message.data)),
        }
    }

    pub(crate) fn require(&self, kind: u16) -> Result<&[u8]> {
        self.find(kind)?.ok_or_else(|| damaged("a header that lacks a part"))
    }

    /// The node's dataspace, if it has one with a shape.
    pub(crate) fn dataspace(&self) -> Result<Option<Dataspace>> {
        self.find(kind::DATASPACE)?.map_or(Ok(None), dataspace)
    }

    /// The attribute that readers know by this name, and its position among the messages.
    pub(super) fn attribute(&self, name: &str) -> Option<(usize, AttributeMessage<'_>)> {
        let latin1 = latin1_spelling(name);
        self.messages.iter().enumerate().find_map(|(at, message)| {
            let parts = message.as_attribute()?;
            let is_named = parts.name == name.as_bytes() || Some(parts.name) == latin1.as_deref();
            is_named.then_some((at, parts))
        })
    }

    /// Which message is a table's `NROWS`, and where in it the value lies.
    fn row_count(&self) -> Option<(usize, usize)> {
        let (at, parts) = self.attribute("NROWS")?;
        (is_int64(parts.datatype) && parts.value.len() >= 8).then_some((at, parts.value_at))
    }

    /// What a table's `NROWS` says.
    pub(crate) fn counted_rows(&self) -> Option<u64> {
        let (at, offset) = self.row_count()?;
        Some(little_endian(&self.messages[at].data[offset..][..8]))
    }

    /// Changes some bytes of the first message of a kind, all or nothing.
    pub(crate) fn patch(
        &mut self,
        disk: &mut Disk,
        kind: u16,
        offset: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let at = self.position(kind).ok_or_else(|| damaged("a header that lacks a part"))?;
        self.patch_at(disk, at, offset, bytes)
    }

    pub(super) fn patch_at(
        &mut self,
        disk: &mut Disk,
        at: usize,
        offset: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let message = &mut self.messages[at];
        let changed = difference(part(&message.data, offset, bytes.len())?, bytes);
        message.data[offset..][..bytes.len()].copy_from_slice(bytes);
        match message.address + (offset + changed.start) as u64 {
            _ if changed.is_empty() => Ok(()),
            address if is_atomic(address, changed.len()) => disk.write(address, &bytes[changed]),
            _ => self.rewrite(disk, |_| ()),
        }
    }

    /// Sets the length of an axis, which lies at `offset` in the dataspace message, and a table's `NROWS`
    /// with it. In the tables that we make the two are neighbours, so one write changes both.
    pub(crate) fn set_length(&mut self, disk: &mut Disk, offset: usize, length: u64) -> Result<()> {
        const MAX_JOINT_BYTES: usize = 96;
        let bytes = length.to_le_bytes();
        let rows = self.row_count();
        if let (Some((1, rows_offset)), [space, rows, ..]) = (rows, &mut self.messages[..])
            && space.kind == kind::DATASPACE
            && rows.address == space.address + (space.data.len() + MESSAGE_PREFIX_BYTES) as u64
            && let len @ ..=MAX_JOINT_BYTES =
                (rows.address - space.address) as usize + rows_offset + 8 - offset
            && is_atomic(space.address + offset as u64, len)
        {
            space.data[offset..][..8].copy_from_slice(&bytes);
            rows.data[rows_offset..][..8].copy_from_slice(&bytes);
            let mut both = Vec::with_capacity(MAX_JOINT_BYTES);
            rows.put(both.bytes(&space.data[offset..]));
            return disk.write(space.address + offset as u64, &both[..len]);
        }
        // `NROWS` is written first, because readers go by the dataspace, and an error must mean that no
        // row was added.
        if let Some((at, offset)) = rows {
            self.patch_at(disk, at, offset, &bytes)?;
        }
        self.patch(disk, kind::DATASPACE, offset, &bytes)
    }

    /// Changes the messages in any way, all or nothing.
    pub(super) fn rewrite(
        &mut self,
        disk: &mut Disk,
        change: impl FnOnce(&mut Vec<Message>),
    ) -> Result<()> {
        change(&mut self.messages);
        if self.messages.len() > MAX_MESSAGES {
            let cause = format!("a node holds at most {MAX_MESSAGES} attributes");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        let old = std::mem::take(&mut self.blocks);
        let address = disk.allocate_in_page(Self::size(&self.messages) - POINTER_BYTES)?;
        disk.write(address, &self.place(address))?;
        disk.write(self.address, &self.pointer())?;
        old.into_iter()
            .for_each(|block| disk.retire(block.start, (block.end - block.start) as usize));
        Ok(())
    }

    /// Assigns the messages their places in a block, and gives its bytes.
    fn place(&mut self, address: u64) -> Vec<u8> {
        self.messages.sort_by_key(Message::rank);
        let mut block = Vec::with_capacity(Self::size(&self.messages));
        for message in &mut self.messages {
            message.address = address + (block.len() + MESSAGE_PREFIX_BYTES) as u64;
            message.put(&mut block);
        }
        self.blocks.push(address..address + block.len() as u64);
        block
    }

    fn pointer(&self) -> Vec<u8> {
        header::encode_pointer(self.links, self.messages.len(), &self.blocks[0])
    }
}
