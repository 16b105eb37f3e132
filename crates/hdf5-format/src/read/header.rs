//! Gathers the messages of object headers, many headers in each round trip.

use std::borrow::Cow;
use std::collections::HashSet;

use sourcebook_core::Result;

use super::file::File;
use super::shared_messages::ID_BYTES;
use crate::cursor::damaged;
use crate::header::{Header, IS_SHARED, Message, Prefix, Version, WHAT, kind, parse_continuation};

/// This much of a header is fetched before its size is known.
const GUESSED_BYTES: usize = 512;
/// Headers are read this many at a time.
const BATCH: usize = 4096;

/// A header whose blocks are still being fetched.
#[derive(Default)]
struct PartialHeader {
    header: Header,
    /// `None` until the whole first block has arrived.
    version: Option<Version>,
    /// The address and size of each block to fetch next.
    pending: Vec<(u64, usize)>,
    // These two catch the blocks of a damaged header that form a cycle or overlap.
    seen: HashSet<u64>,
    total_bytes: u64,
}

impl File {
    /// The header at an address.
    pub fn header(&self, address: u64) -> Result<Header> {
        self.headers(&[address])?.swap_remove(0)
    }

    /// Reads many headers in as many round trips as one takes. A damaged header fails by itself.
    pub fn headers(&self, addresses: &[u64]) -> Result<Vec<Result<Header>>> {
        let mut found = Vec::with_capacity(addresses.len());
        for batch in addresses.chunks(BATCH) {
            let start = |address: &u64| PartialHeader {
                pending: vec![(*address, GUESSED_BYTES)],
                ..PartialHeader::default()
            };
            let mut all: Vec<Result<PartialHeader>> = batch.iter().map(start).map(Ok).collect();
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
                        && let Err(error) = partial.add_block(self, span, &block)
                    {
                        all[index] = Err(error);
                    }
                }
            }
            found.extend(all.into_iter().map(|partial| Ok(partial?.header)));
        }
        Ok(found)
    }

    /// The data of a header's first message of a kind, from wherever it is kept.
    pub(super) fn message<'h>(
        &self,
        header: &'h Header,
        kind: u16,
    ) -> Result<Option<Cow<'h, [u8]>>> {
        let resolve = |message: &'h Message| self.resolve(&message.data, message.is_shared, kind);
        header.find(kind).map(resolve).transpose()
    }

    /// Follows a shared message to its content, in the file's table of them or in a named type's header.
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
        // The version, and then where the content is kept.
        match (cursor.byte()?, cursor.byte()?) {
            (1, _) => cursor.skip(6 + self.widths().length)?,
            (2, _) | (3, 2) => {}
            (3, 1) => return Ok(self.shared_message(kind, cursor.bytes(ID_BYTES)?)?.into()),
            _ => return Err(cursor.damaged()),
        }
        let mut messages = self.header(cursor.address()?)?.messages.into_iter();
        let found = messages.find(|message| message.kind == kind && !message.is_shared);
        found.map(|message| message.data.into()).ok_or_else(|| cursor.damaged())
    }
}

impl PartialHeader {
    fn add_block(&mut self, file: &File, span: (u64, usize), block: &[u8]) -> Result<()> {
        let (address, requested) = span;
        let (version, messages) = match self.version {
            Some(_) if block.len() != requested => return Err(damaged(WHAT)),
            Some(version) => (version, version.continued_messages(block)?),
            None => {
                let prefix = Prefix::parse(block)?;
                if prefix.block_bytes() > requested {
                    return self.request(file, address, prefix.block_bytes());
                }
                (prefix.version, prefix.first_messages(block)?)
            }
        };
        self.version = Some(version);
        version.visit_messages(messages, |message| {
            match message.kind {
                kind::NIL => {}
                kind::CONTINUATION => {
                    let (address, len) = parse_continuation(message.data, file.widths())?;
                    self.request(file, address, len)?;
                }
                kind => {
                    let is_shared = message.flags & IS_SHARED != 0;
                    let data = message.data.to_vec();
                    let creation_order = message.creation_order;
                    self.header.messages.push(Message { kind, is_shared, creation_order, data });
                }
            }
            Ok(())
        })
    }

    fn request(&mut self, file: &File, address: u64, len: usize) -> Result<()> {
        self.total_bytes = self.total_bytes.saturating_add(len as u64);
        if self.total_bytes > file.object().size() || !self.seen.insert(address) {
            return Err(damaged(WHAT));
        }
        self.pending.push((address, len));
        Ok(())
    }
}
