//! Gathers a group's links: from a symbol table, from its header, or from a fractal heap.

use std::collections::BTreeMap;
use std::sync::Arc;

use sourcebook_core::Result;

use super::file::File;
use super::symbols::SymbolTable;
use crate::header::Header;
use crate::header::kind::{LINK, LINK_INFO, SYMBOL_TABLE};
use crate::link::{Link, LinkInfo, Links};
use crate::names::decode_name;

/// Each search copies the names of its whole group, so after this many the group is listed instead.
const MAX_SEARCHES: usize = 32;

impl File {
    /// The links of the group at an address, or `None` if no group lies there.
    pub fn links(&self, address: u64) -> Result<Option<Arc<Links>>> {
        if let Some(links) = self.shared.groups.lock().get(&address) {
            return Ok(Some(links.clone()));
        }
        let header = self.header(address)?;
        if !header.is_group() {
            return Ok(None);
        }
        let mut links = Links::new();
        self.visit_links(&header, &mut |stored_name, link, _| {
            let name = decode_name(stored_name);
            // If a name is stored both as UTF-8 and as Latin-1, it means the first, as in a search.
            if name.as_bytes() == stored_name || !links.contains_key(&name) {
                links.insert(name, link);
            }
        })?;
        let links = Arc::new(links);
        self.shared.groups.lock().insert(address, links.clone());
        Ok(Some(links))
    }

    /// A group's links in the order of their creation, or of their names if it does not record that.
    pub fn links_as_created(&self, group: &Header) -> Result<Vec<(String, Link)>> {
        let mut links = BTreeMap::new();
        self.visit_links(group, &mut |stored_name, link, order| {
            links.insert((order, decode_name(stored_name)), link);
        })?;
        Ok(links.into_iter().map(|((_, name), link)| (name, link)).collect())
    }

    fn visit_links(
        &self,
        group: &Header,
        visit: &mut impl FnMut(&[u8], Link, Option<u64>),
    ) -> Result<()> {
        if let Some(table) = group.find(SYMBOL_TABLE) {
            SymbolTable::open(self, &table.data)?
                .visit_links(&mut |name: &[u8], link| visit(name, link, None))?;
        }
        let mut in_heap = Vec::new();
        if let Some(info) = group.find(LINK_INFO)
            && let Some(dense) = LinkInfo::parse(&info.data, self.widths())?.dense
        {
            // A record of the index holds the hash of the name, and then the heap ID.
            in_heap = self.heap_messages(dense, 4..11)?;
        }
        for message in group.all(LINK).map(|message| &message.data).chain(&in_heap) {
            let (name, link, order) = Link::parse_with_order(message, self.widths())?;
            visit(name, link, order);
        }
        Ok(())
    }

    /// Looks for one link without listing its group, where that is faster. `None` does not mean that
    /// there is no such link: ask [`File::links`] then.
    pub fn search(&self, address: u64, name: &str) -> Result<Option<Link>> {
        if self.shared.groups.lock().contains_key(&address) {
            return Ok(None);
        }
        let searches =
            *self.shared.searches.lock().entry(address).and_modify(|n| *n += 1).or_insert(1);
        // A damaged group that cannot be listed can still be searched.
        if searches == MAX_SEARCHES && !self.object().is_growing() && self.links(address).is_ok() {
            return Ok(None);
        }
        let header = self.header(address)?;
        let Some(table) = header.find(SYMBOL_TABLE) else { return Ok(None) };
        SymbolTable::open(self, &table.data)?.search(name.as_bytes())
    }
}
