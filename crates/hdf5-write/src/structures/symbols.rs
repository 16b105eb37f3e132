//! A group's children: a B-tree over nodes of entries, in the order of their names.

use std::cmp::Ordering;

use sourcebook_core::{Error, Result};

use super::btree::{Node, Style, Tree, search};
use super::header::{Header, Message, kind};
use super::local_heap::{self, Names};
use super::superblock::Fanout;
use super::{Put, UNDEFINED, cannot_extend, count, damaged, number, part};
use crate::disk::{Disk, is_atomic};

const PREFIX: usize = 8;
const COUNT_AT: usize = 6;
const ENTRY: usize = 40;
const CACHE_AT: usize = 16;
const CACHES_GROUP: u64 = 1;
const SOFT_LINK: u64 = 2;
/// Each link that is added to a header copies all the others.
const MAX_HEADER_LINKS: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Child {
    /// `None` for a soft or external link.
    pub(crate) address: Option<u64>,
    /// Where the entry says that it caches the addresses of the child's own tree and heap.
    pub(crate) cache_flag: Option<u64>,
}

pub(crate) enum Children {
    Table(SymbolTable),
    /// Messages in the header. libhdf5 turns to these when a group gets an external link.
    Links,
}

pub(crate) struct SymbolTable {
    fanout: Fanout,
    names: Names,
}

/// Where a name is, or belongs.
struct Place {
    path: Vec<Node>,
    /// The node of entries, which an empty group lacks.
    address: Option<u64>,
    entries: Vec<u8>,
    found: Result<usize, usize>,
}

fn tree(fanout: Fanout) -> Tree {
    Tree { kind: 0, key_len: 8, capacity: fanout.children }
}

/// An empty group in one piece: its size, and its header and bytes for any address.
pub(crate) fn empty_group(
    fanout: Fanout,
    mut messages: Vec<Message>,
) -> (usize, impl FnOnce(u64) -> (Header, Vec<u8>)) {
    messages.insert(0, Message::new(kind::SYMBOL_TABLE, vec![0; 16]));
    let tree = tree(fanout);
    let header_size = Header::size(&messages);
    let image = move |address: u64| {
        let root = address + header_size as u64;
        let heap = root + tree.node_size() as u64;
        messages[0].data.clear();
        messages[0].data.address(root).address(heap);
        let (header, bytes) = Header::lay_out(address, messages);
        (header, [bytes, tree.image(0, [UNDEFINED; 2], &[0; 8]), Names::empty_image(heap)].concat())
    };
    (header_size + tree.node_size() + local_heap::EMPTY_SIZE, image)
}

pub(crate) fn is_group(header: &Header) -> bool {
    header.position(kind::SYMBOL_TABLE).or(header.position(kind::LINK_INFO)).is_some()
}

impl Children {
    pub(crate) fn load(disk: &Disk, header: &Header, fanout: Fanout) -> Result<Self> {
        if let Some(table) = header.find(kind::SYMBOL_TABLE)? {
            let names = Names::load(disk, number(table, 8, 8)?)?;
            return Ok(Self::Table(SymbolTable { fanout, names }));
        }
        let info = header.find(kind::LINK_INFO)?;
        let info = info.ok_or_else(|| Error::invalid_argument("it is not a group"))?;
        if number(info, 0, 2)? != 0 || number(info, 2, 8)? != UNDEFINED {
            return Err(cannot_extend("the group keeps its links in a fractal heap, or in order"));
        }
        Ok(Self::Links)
    }

    pub(crate) fn is_large(&self) -> bool {
        matches!(self, Self::Table(table) if table.names.size > 16 << 10)
    }

    pub(crate) fn find(&self, disk: &Disk, header: &Header, name: &[u8]) -> Result<Option<Child>> {
        let Self::Table(table) = self else {
            let address = find_link(header, name)?.map(|(_, address)| address);
            return Ok(address.map(|address| Child { address, cache_flag: None }));
        };
        let place = table.locate(disk, header, name)?;
        let (Ok(index), Some(node)) = (place.found, place.address) else { return Ok(None) };
        let at = index * ENTRY;
        let cache = number(&place.entries, at + CACHE_AT, 4)?;
        Ok(Some(Child {
            address: Some(number(&place.entries, at + 8, 8)?).filter(|_| cache != SOFT_LINK),
            cache_flag: (cache == CACHES_GROUP).then_some(node + (PREFIX + at + CACHE_AT) as u64),
        }))
    }

    /// Links a name to the object that `make` writes, in place of any other of that name. `make` is
    /// told whether there is one, before anything is written.
    pub(crate) fn link(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        name: &[u8],
        make: impl FnOnce(&mut Disk, bool) -> Result<u64>,
    ) -> Result<u64> {
        let Self::Table(table) = self else { return add_link(disk, header, name, make) };
        let place = table.locate(disk, header, name)?;
        let object = make(disk, place.found.is_ok())?;
        let offset = match place.found {
            Ok(index) => number(&place.entries, index * ENTRY, 8)?,
            Err(_) => table.names.add(disk, name, |disk, heap| {
                header.patch(disk, kind::SYMBOL_TABLE, 8, &heap.to_le_bytes())
            })?,
        };
        let mut entry = Vec::with_capacity(ENTRY);
        entry.address(offset).address(object).resize(ENTRY, 0);
        // libhdf5 reads the heap once, so a node that changed under it could name what it lacks.
        disk.when_alone(|disk, is_alone| table.store(disk, header, place, &entry, is_alone))?;
        Ok(object)
    }
}

impl SymbolTable {
    /// The name that a key or an entry starts with.
    fn name(&self, item: &[u8]) -> Result<&[u8]> {
        self.names.get(number(item, 0, 8)?)
    }

    /// A child of a tree node holds the names after its left key, up to its right one.
    fn locate(&self, disk: &Disk, header: &Header, name: &[u8]) -> Result<Place> {
        let root = number(header.require(kind::SYMBOL_TABLE)?, 0, 8)?;
        let path = tree(self.fanout).descend(disk, root, |node| {
            // The last key is read as well, since a change relies on it.
            self.name(node.key(node.len()))?;
            search(node.len().saturating_sub(1), |at| Ok(self.name(node.key(at + 1))? < name))
        })?;
        let leaf = &path[path.len() - 1];
        if leaf.len() == 0 {
            return Ok(Place { path, address: None, entries: Vec::new(), found: Err(0) });
        }
        let address = leaf.child(leaf.index);
        let node = disk.read_node(address, self.node_size())?;
        if !node.starts_with(b"SNOD\x01") {
            return Err(damaged("no list of children where one should be"));
        }
        let len = count(&node, COUNT_AT, 2)?;
        let entries = part(&node, PREFIX, len * ENTRY)?.to_vec();
        let compare = |at: usize| Ok(self.name(&entries[at * ENTRY..])?.cmp(name));
        let at = search(len, |at| compare(at).map(Ordering::is_lt))?;
        let found = if at < len && compare(at)?.is_eq() { Ok(at) } else { Err(at) };
        Ok(Place { path, address: Some(address), entries, found })
    }

    fn store(
        &self,
        disk: &mut Disk,
        header: &mut Header,
        Place { mut path, address, mut entries, found }: Place,
        entry: &[u8],
        in_place: bool,
    ) -> Result<()> {
        let replaced = found.map_or_else(|at| at..at, |at| at..at + 1);
        let is_last = replaced.start * ENTRY == entries.len();
        let appends = is_last && path.iter().all(Node::is_at_last_child);
        entries.splice(replaced.start * ENTRY..replaced.end * ENTRY, entry.iter().copied());
        let depth = path.len() - 1;
        if address.is_none() {
            path[depth].insert(0, &[0; 8], UNDEFINED);
        }
        for node in &mut path {
            if self.name(node.key(node.len()))? < self.name(entry)? {
                node.set_key(node.len(), &entry[..8]);
            }
        }

        let leaf = &mut path[depth];
        let len = entries.len() / ENTRY;
        let mut commit = None;
        let mut old = address;
        if len > self.fanout.symbols {
            let half = if appends { self.fanout.symbols } else { len / 2 };
            let (lower, upper) = entries.split_at(half * ENTRY);
            if appends {
                old = None;
            } else {
                leaf.set_child(leaf.index, disk.put_in_page(&self.image(lower))?);
            }
            let last_lower = &lower[lower.len() - ENTRY..][..8];
            leaf.insert(leaf.index + 1, last_lower, disk.put_in_page(&self.image(upper))?);
        } else if in_place && address.is_some_and(|at| is_atomic(at, PREFIX + entries.len())) {
            commit = old.take();
        } else {
            leaf.set_child(leaf.index, disk.put_in_page(&self.image(&entries))?);
        }
        tree(self.fanout).store(disk, path, Style { in_place, appends }, |disk, root| {
            header.patch(disk, kind::SYMBOL_TABLE, 0, &root.to_le_bytes())
        })?;
        if let Some(old) = old {
            disk.retire(old, self.node_size());
        }
        commit.map_or(Ok(()), |at| disk.write(at, &self.image(&entries)[..PREFIX + entries.len()]))
    }

    fn node_size(&self) -> usize {
        PREFIX + self.fanout.symbols * ENTRY
    }

    fn image(&self, entries: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.node_size());
        bytes.bytes(b"SNOD\x01\0").count(entries.len() / ENTRY, 2);
        bytes.bytes(entries).resize(self.node_size(), 0);
        bytes
    }
}

/// The position of a link's message, and the address if the link is a hard one.
fn find_link(header: &Header, name: &[u8]) -> Result<Option<(usize, Option<u64>)>> {
    let links = header.messages().iter().enumerate();
    for (position, link) in links.filter(|(_, message)| message.kind == kind::LINK) {
        let flags = count(&link.data, 1, 1)?;
        let has_order = flags >> 2 & 1;
        let has_type = flags >> 3 & 1;
        let has_charset = flags >> 4 & 1;
        let at = 2 + has_type + 8 * has_order + has_charset;
        let width = 1 << (flags & 3);
        if part(&link.data, at + width, count(&link.data, at, width)?)? == name {
            let is_hard = has_type == 0 || link.data[2] == 0;
            let address = is_hard.then(|| number(&link.data, at + width + name.len(), 8));
            return Ok(Some((position, address.transpose()?)));
        }
    }
    Ok(None)
}

fn add_link(
    disk: &mut Disk,
    header: &mut Header,
    name: &[u8],
    make: impl FnOnce(&mut Disk, bool) -> Result<u64>,
) -> Result<u64> {
    if header.messages().len() >= MAX_HEADER_LINKS {
        let why = format!("a group with an external link takes up to {MAX_HEADER_LINKS} entries");
        return Err(cannot_extend(why));
    }
    let old = find_link(header, name)?;
    let object = make(disk, old.is_some())?;
    let mut link = vec![1, 1];
    link.count(name.len(), 2).bytes(name).address(object);
    header.rewrite(disk, |messages| {
        old.map(|(position, _)| messages.remove(position));
        messages.push(Message::new(kind::LINK, link));
    })?;
    Ok(object)
}
