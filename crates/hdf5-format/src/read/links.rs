//! A group's links, in any of the three ways that they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use sourcebook_core::Result;

use super::file::File;
use super::header::{LINK, LINK_INFO, SYMBOL_TABLE};
use super::symbols::SymbolTable;
use crate::names::decode_name;

pub(super) const WHAT: &str = "list of links";

pub type Links = BTreeMap<String, Link>;

#[derive(Clone, Debug)]
pub enum Link {
    Hard(u64),
    Soft(String),
    External {
        file: String,
        path: String,
    },
    /// Of a kind that only the program that wrote it knows.
    Foreign,
}

impl File {
    /// The links of the group at an address, or `None` if no group lies there.
    pub fn links(&self, address: u64) -> Result<Option<Arc<Links>>> {
        if let Some(links) = self.shared.groups.lock().get(&address) {
            return Ok(Some(links.clone()));
        }
        let header = self.header(address)?;
        let mut links = Links::new();
        if !header.is_group() {
            return Ok(None);
        }
        if let Some(table) = header.find(SYMBOL_TABLE) {
            links = SymbolTable::open(self, &table.data)?.links()?;
        }
        let mut dense = Vec::new();
        if let Some(info) = header.find(LINK_INFO) {
            let mut cursor = self.cursor(&info.data, WHAT);
            cursor.expect(&[0])?;
            let has_order = cursor.byte()? & 1 != 0;
            cursor.skip(8 * usize::from(has_order))?;
            if let Some(heap) = cursor.optional_address()? {
                dense = self.heap_messages(heap, cursor.address()?, 4..11)?;
            }
        }
        for message in header.all(LINK).map(|message| &message.data).chain(&dense) {
            links.extend([self.link(message)?]);
        }
        let links = Arc::new(links);
        self.shared.groups.lock().insert(address, links.clone());
        Ok(Some(links))
    }

    /// A link of a group that has not been listed, if its form finds one faster than it lists them all.
    pub fn search(&self, address: u64, name: &str) -> Result<Option<Link>> {
        if self.shared.groups.lock().contains_key(&address) {
            return Ok(None);
        }
        let header = self.header(address)?;
        let Some(table) = header.find(SYMBOL_TABLE) else { return Ok(None) };
        SymbolTable::open(self, &table.data)?.search(name.as_bytes())
    }

    fn link(&self, message: &[u8]) -> Result<(String, Link)> {
        let mut cursor = self.cursor(message, WHAT);
        cursor.expect(&[1])?;
        let flags = cursor.byte()?;
        let kind = if flags & 0x08 != 0 { cursor.byte()? } else { 0 };
        let has_order = flags & 0x04 != 0;
        let has_encoding = flags & 0x10 != 0;
        cursor.skip(8 * usize::from(has_order) + usize::from(has_encoding))?;
        let len = cursor.size(1 << (flags & 3))?;
        let name = decode_name(cursor.bytes(len)?);
        let link = match kind {
            0 => Link::Hard(cursor.address()?),
            1 => Link::Soft(cursor.size(2).and_then(|len| cursor.bytes(len)).map(decode_name)?),
            64 => {
                cursor.skip(3)?;
                Link::External {
                    file: decode_name(cursor.terminated()?),
                    path: decode_name(cursor.terminated()?),
                }
            }
            _ => Link::Foreign,
        };
        Ok((name, link))
    }
}
