//! Object headers: the messages that make a group, a dataset or a named type.

use std::borrow::Cow;
use std::collections::HashSet;

use sourcebook_core::{Error, Result};

use super::file::File;
use crate::cursor::{Cursor, damaged};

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
pub const CONTINUATION: u16 = 0x10;
pub const SYMBOL_TABLE: u16 = 0x11;
pub const ATTRIBUTE_INFO: u16 = 0x15;

const WHAT: &str = "object header";
/// What is fetched before a header's size is shared.
const GUESSED_BYTES: usize = 512;
/// Headers are read this many at a time.
const BATCH: usize = 4096;
const IS_SHARED: u8 = 0x02;

#[derive(Default)]
pub struct Header {
    pub messages: Vec<Message>,
}

pub struct Message {
    pub kind: u16,
    pub flags: u8,
    pub data: Vec<u8>,
}

impl Message {
    pub(super) fn is_shared(&self) -> bool {
        self.flags & IS_SHARED != 0
    }
}

impl Header {
    pub fn all(&self, kind: u16) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| message.kind == kind)
    }

    pub fn find(&self, kind: u16) -> Option<&Message> {
        self.all(kind).next()
    }

    pub fn is_group(&self) -> bool {
        [SYMBOL_TABLE, LINK_INFO, LINK].iter().any(|kind| self.find(*kind).is_some())
    }

    /// Whether it holds a type for others to share, and no data.
    pub fn is_named_type(&self) -> bool {
        self.find(DATATYPE).is_some() && self.find(DATASPACE).or(self.find(LAYOUT)).is_none()
    }
}

/// A header whose blocks are still coming in.
#[derive(Default)]
struct Partial {
    header: Header,
    /// The flags of a header of version 2.
    flags: Option<u8>,
    has_started: bool,
    pending: Vec<(u64, usize)>,
    seen: HashSet<u64>,
    bytes: u64,
}

impl File {
    pub fn header(&self, address: u64) -> Result<Header> {
        self.headers(&[address])?.swap_remove(0)
    }

    /// Many headers in the round trips of one. Each has its own outcome.
    pub fn headers(&self, addresses: &[u64]) -> Result<Vec<Result<Header>>> {
        let mut found = Vec::with_capacity(addresses.len());
        for batch in addresses.chunks(BATCH) {
            let start = |address: &u64| Partial {
                pending: vec![(*address, GUESSED_BYTES)],
                ..Partial::default()
            };
            let mut all: Vec<Result<Partial>> = batch.iter().map(start).map(Ok).collect();
            loop {
                let mut wanted = Vec::new();
                for (index, partial) in all.iter_mut().enumerate() {
                    let spans = partial.iter_mut().flat_map(|partial| partial.pending.drain(..));
                    wanted.extend(spans.map(|span| (index, span)));
                }
                if wanted.is_empty() {
                    break;
                }
                let blocks = self.fetch(wanted.iter().map(|(_, span)| *span))?;
                for ((index, span), block) in wanted.into_iter().zip(blocks) {
                    if let Ok(partial) = &mut all[index]
                        && let Err(error) = partial.take(self, span, &block)
                    {
                        all[index] = Err(error);
                    }
                }
            }
            found.extend(all.into_iter().map(|partial| Ok(partial?.header)));
        }
        Ok(found)
    }

    /// The data of a header's message, from wherever it is kept.
    pub fn message<'h>(&self, header: &'h Header, kind: u16) -> Result<Option<Cow<'h, [u8]>>> {
        let resolve = |message: &'h Message| self.resolve(&message.data, message.is_shared(), kind);
        header.find(kind).map(resolve).transpose()
    }

    /// A shared message only points to the header that holds it, such as a named type's.
    pub(super) fn resolve<'a>(
        &self,
        data: &'a [u8],
        is_shared: bool,
        kind: u16,
    ) -> Result<Cow<'a, [u8]>> {
        if !is_shared {
            return Ok(data.into());
        }
        let mut cursor = self.cursor(data, "shared message");
        match (cursor.byte()?, cursor.byte()?) {
            (1, _) => cursor.skip(6 + self.widths().length)?,
            (2, _) | (3, 2) => {}
            (3, 1) => return Err(Error::unsupported("a table of shared messages cannot be read")),
            _ => return Err(cursor.damaged()),
        }
        let mut messages = self.header(cursor.address()?)?.messages.into_iter();
        let found = messages.find(|message| message.kind == kind && !message.is_shared());
        found.map(|message| message.data.into()).ok_or_else(|| cursor.damaged())
    }
}

impl Partial {
    fn take(&mut self, file: &File, (address, asked): (u64, usize), block: &[u8]) -> Result<()> {
        let mut cursor = file.cursor(block, WHAT);
        let len = if self.has_started {
            cursor.ensure(block.len() == asked)?;
            if self.flags.is_some() {
                cursor.expect(b"OCHK")?;
            }
            cursor.rest().len().saturating_sub(self.checksum_bytes())
        } else {
            let len = self.prefix(&mut cursor)?;
            let whole = len.saturating_add(cursor.position() + self.checksum_bytes());
            if whole > asked {
                return self.want(file, address, whole);
            }
            self.has_started = true;
            len
        };
        let messages = file.cursor(cursor.bytes(len)?, WHAT);
        if self.flags.is_some() {
            cursor.verify()?;
        }
        self.messages(file, messages)
    }

    fn checksum_bytes(&self) -> usize {
        4 * usize::from(self.flags.is_some())
    }

    fn want(&mut self, file: &File, address: u64, len: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add(len as u64);
        if self.bytes > file.object().size() || !self.seen.insert(address) {
            return Err(damaged(WHAT));
        }
        self.pending.push((address, len));
        Ok(())
    }

    /// Passes over what precedes the first messages, and gives their size.
    fn prefix(&mut self, cursor: &mut Cursor<'_>) -> Result<usize> {
        if !cursor.rest().starts_with(b"OHDR") {
            cursor.expect(&[1])?;
            cursor.skip(7)?;
            let len = cursor.size(4)?;
            return cursor.skip(4).map(|()| len);
        }
        cursor.expect(b"OHDR\x02")?;
        let flags = *self.flags.insert(cursor.byte()?);
        let has_times = flags & 0x20 != 0;
        let has_limits = flags & 0x10 != 0;
        cursor.skip(16 * usize::from(has_times) + 4 * usize::from(has_limits))?;
        cursor.size(1 << (flags & 3))
    }

    fn messages(&mut self, file: &File, mut cursor: Cursor<'_>) -> Result<()> {
        let (kind_bytes, unused) = match self.flags {
            None => (2, 3),
            Some(flags) => (1, if flags & 0x04 != 0 { 2 } else { 0 }),
        };
        while cursor.rest().len() >= kind_bytes + 3 + unused {
            let kind = cursor.number(kind_bytes)? as u16;
            let len = cursor.size(2)?;
            let flags = cursor.byte()?;
            cursor.skip(unused)?;
            let data = cursor.bytes(len)?;
            if kind == CONTINUATION {
                let mut next = file.cursor(data, WHAT);
                self.want(file, next.address()?, next.length()?)?;
            } else if kind != 0 {
                self.header.messages.push(Message { kind, flags, data: data.to_vec() });
            }
        }
        Ok(())
    }
}
