//! A group's children: a B-tree over nodes of entries, in the order of their names.

use std::borrow::Cow;
use std::cmp::Ordering;

use sourcebook_core::{Error, Result};
use sourcebook_hdf5_format::btree_node::{NodeForm, name_offset};
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::header::is_of_group;
use sourcebook_hdf5_format::link::{Link, LinkInfo};
use sourcebook_hdf5_format::names::{decode_name, latin1_spelling};
use sourcebook_hdf5_format::superblock::GroupFanout;
use sourcebook_hdf5_format::symbol_table::{
    self, EntryCache, NODE_PREFIX_BYTES, SymbolEntry, SymbolTableMessage,
};

use super::UNDEFINED;
use super::btree::{Node, StoreMode, Tree, search};
use super::extents::Extents;
use super::header::{Header, Message, kind};
use super::local_heap::{self, LocalHeap};
use crate::disk::{Disk, is_atomic};
use crate::errors::{cannot_extend, damaged};

const ENTRY_BYTES: usize = SymbolEntry::size(Widths::FULL);
/// A key of the tree is the offset of a name, and so is the start of an entry.
const KEY_BYTES: usize = 8;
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
    fanout: GroupFanout,
    names: LocalHeap,
}

/// Where a name is, or belongs.
struct NamePosition {
    path: Vec<Node>,
    /// The node of entries, which an empty group lacks.
    address: Option<u64>,
    entries: Vec<u8>,
    /// As from a binary search: the index of the entry, or where it would be inserted.
    found: Result<usize, usize>,
}

fn tree(fanout: GroupFanout) -> Tree {
    Tree { form: NodeForm::of_links(Widths::FULL), capacity: fanout.children }
}

fn root(header: &Header) -> Result<u64> {
    Ok(SymbolTableMessage::parse(header.require(kind::SYMBOL_TABLE)?, Widths::FULL)?.tree)
}

/// An empty group in one piece: its size, and its header and bytes for any address.
pub(crate) fn empty_group(
    fanout: GroupFanout,
    mut messages: Vec<Message>,
) -> (usize, impl FnOnce(u64) -> (Header, Vec<u8>)) {
    messages.insert(0, Message::new(kind::SYMBOL_TABLE, vec![0; 16]));
    let tree = tree(fanout);
    let header_size = Header::size(&messages);
    let encode = move |address: u64| {
        let root = address + header_size as u64;
        let heap = root + tree.node_size() as u64;
        messages[0].data = SymbolTableMessage { tree: root, heap }.encode();
        let (header, bytes) = Header::lay_out(address, messages);
        (
            header,
            [bytes, tree.encode(0, [UNDEFINED; 2], &[0; KEY_BYTES]), LocalHeap::encode_empty(heap)]
                .concat(),
        )
    };
    (header_size + tree.node_size() + local_heap::EMPTY_SIZE, encode)
}

pub(crate) fn is_group(header: &Header) -> bool {
    header.messages().iter().any(|message| is_of_group(message.kind))
}

impl Children {
    pub(crate) fn load(disk: &Disk, header: &Header, fanout: GroupFanout) -> Result<Self> {
        if let Some(table) = header.find(kind::SYMBOL_TABLE)? {
            let names =
                LocalHeap::load(disk, SymbolTableMessage::parse(table, Widths::FULL)?.heap)?;
            return Ok(Self::Table(SymbolTable { fanout, names }));
        }
        let info = header.find(kind::LINK_INFO)?;
        let info = info.ok_or_else(|| Error::invalid_argument("it is not a group"))?;
        let info = LinkInfo::parse(info, Widths::FULL)?;
        if info.tracks_order || info.dense.is_some() {
            return Err(cannot_extend("the group keeps its links in a fractal heap, or in order"));
        }
        Ok(Self::Links)
    }

    pub(crate) fn is_large(&self) -> bool {
        matches!(self, Self::Table(table) if table.names.size > 16 << 10)
    }

    /// Checks the group's structures, adds them to `extents`, and gives its hard links.
    pub(crate) fn survey(
        &self,
        disk: &Disk,
        header: &Header,
        extents: &mut Extents,
    ) -> Result<Vec<(String, u64)>> {
        if let Self::Table(table) = self {
            return table.survey(disk, header, extents);
        }
        let mut children = Vec::new();
        for message in header.messages().iter().filter(|message| message.kind == kind::LINK) {
            let (name, link) = Link::parse(&message.data, Widths::FULL)?;
            children.extend(link.address().map(|address| (decode_name(name), address)));
        }
        Ok(children)
    }

    /// The child that readers know by this name.
    pub(crate) fn find(&self, disk: &Disk, header: &Header, name: &str) -> Result<Option<Child>> {
        self.find_stored(disk, header, &self.stored_name(disk, header, name)?)
    }

    /// The bytes of a name: its UTF-8, unless the group has it only in Latin-1.
    fn stored_name<'n>(
        &self,
        disk: &Disk,
        header: &Header,
        name: &'n str,
    ) -> Result<Cow<'n, [u8]>> {
        if let Some(latin1) = latin1_spelling(name)
            && self.find_stored(disk, header, &latin1)?.is_some()
            && self.find_stored(disk, header, name.as_bytes())?.is_none()
        {
            return Ok(latin1.into());
        }
        Ok(name.as_bytes().into())
    }

    fn find_stored(&self, disk: &Disk, header: &Header, name: &[u8]) -> Result<Option<Child>> {
        let Self::Table(table) = self else {
            let address = find_link(header, name)?.map(|(_, address)| address);
            return Ok(address.map(|address| Child { address, cache_flag: None }));
        };
        let position = table.locate(disk, header, name)?;
        let (Ok(index), Some(node)) = (position.found, position.address) else { return Ok(None) };
        let at = index * ENTRY_BYTES;
        let entry = SymbolEntry::parse(&position.entries[at..], Widths::FULL)?;
        let is_soft = matches!(entry.cache, EntryCache::SoftLink { .. });
        let cache_flag = node + (NODE_PREFIX_BYTES + at + SymbolEntry::CACHE_TYPE_AT) as u64;
        Ok(Some(Child {
            address: (!is_soft).then_some(entry.address),
            cache_flag: (entry.cache == EntryCache::Group).then_some(cache_flag),
        }))
    }

    /// Links a name to the object that `make` writes, in place of any other of that name. `make` is
    /// told whether there is one, before anything is written.
    pub(crate) fn link(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        name: &str,
        make: impl FnOnce(&mut Disk, bool) -> Result<u64>,
    ) -> Result<u64> {
        let name = &*self.stored_name(disk, header, name)?;
        let Self::Table(table) = self else { return add_link(disk, header, name, make) };
        let position = table.locate(disk, header, name)?;
        let object = make(disk, position.found.is_ok())?;
        let offset = match position.found {
            Ok(index) => name_offset(&position.entries[index * ENTRY_BYTES..][..KEY_BYTES]),
            Err(_) => table.names.add(disk, name, |disk, heap| {
                header.patch(
                    disk,
                    kind::SYMBOL_TABLE,
                    SymbolTableMessage::HEAP_AT,
                    &heap.to_le_bytes(),
                )
            })?,
        };
        let entry = SymbolEntry::encode(offset, object);
        // libhdf5 reads the heap only once. If a node changed in place while it has the file open, it
        // could meet a name that its copy of the heap lacks.
        disk.when_alone(|disk, is_alone| table.store(disk, header, position, &entry, is_alone))?;
        Ok(object)
    }
}

impl SymbolTable {
    /// The name that a key or an entry starts with.
    fn name(&self, item: &[u8]) -> Result<&[u8]> {
        self.names.get(name_offset(&item[..KEY_BYTES]))
    }

    fn survey(
        &self,
        disk: &Disk,
        header: &Header,
        extents: &mut Extents,
    ) -> Result<Vec<(String, u64)>> {
        let mut children = Vec::new();
        let mut previous: &[u8] = &[];
        self.names.survey(extents);
        tree(self.fanout).survey(disk, root(header)?, extents, |leaf, extents| {
            self.name(leaf.key(leaf.len()))?;
            for at in 0..leaf.len() {
                let address = leaf.child(at);
                let node = disk.read_node(address, self.node_size())?;
                extents.add_structure(address..address + node.len() as u64);
                let bound = self.name(leaf.key(at + 1))?;
                for entry in symbol_table::node_entries(&node, Widths::FULL)?.chunks(ENTRY_BYTES) {
                    let name = self.name(entry)?;
                    if name <= previous || name > bound {
                        return Err(damaged("a name that is out of order in its group"));
                    }
                    previous = name;
                    let entry = SymbolEntry::parse(entry, Widths::FULL)?;
                    if !matches!(entry.cache, EntryCache::SoftLink { .. }) {
                        children.push((decode_name(name), entry.address));
                    }
                }
            }
            Ok(())
        })?;
        Ok(children)
    }

    /// A child of a tree node holds the names after its left key, up to its right one.
    fn locate(&self, disk: &Disk, header: &Header, name: &[u8]) -> Result<NamePosition> {
        let path = tree(self.fanout).descend(disk, root(header)?, |node| {
            // The last key is read as well, since a change relies on it.
            self.name(node.key(node.len()))?;
            search(node.len().saturating_sub(1), |at| Ok(self.name(node.key(at + 1))? < name))
        })?;
        let leaf = &path[path.len() - 1];
        if leaf.len() == 0 {
            return Ok(NamePosition { path, address: None, entries: Vec::new(), found: Err(0) });
        }
        let address = leaf.child(leaf.index);
        let node = disk.read_node(address, self.node_size())?;
        let entries = symbol_table::node_entries(&node, Widths::FULL)?.to_vec();
        let len = entries.len() / ENTRY_BYTES;
        let compare = |at: usize| Ok(self.name(&entries[at * ENTRY_BYTES..])?.cmp(name));
        let at = search(len, |at| compare(at).map(Ordering::is_lt))?;
        let found = if at < len && compare(at)?.is_eq() { Ok(at) } else { Err(at) };
        Ok(NamePosition { path, address: Some(address), entries, found })
    }

    /// Inserts or replaces an entry. Its node is rewritten in place by one write if that is allowed and
    /// atomic. Otherwise it is copied, or split if it is full, and the tree is pointed at the result.
    fn store(
        &self,
        disk: &mut Disk,
        header: &mut Header,
        NamePosition { mut path, address, mut entries, found }: NamePosition,
        entry: &[u8],
        in_place: bool,
    ) -> Result<()> {
        let replaced = found.map_or_else(|at| at..at, |at| at..at + 1);
        let is_last = replaced.start * ENTRY_BYTES == entries.len();
        let appends = is_last && path.iter().all(Node::is_at_last_child);
        entries.splice(
            replaced.start * ENTRY_BYTES..replaced.end * ENTRY_BYTES,
            entry.iter().copied(),
        );
        let depth = path.len() - 1;
        if address.is_none() {
            path[depth].insert(0, &[0; KEY_BYTES], UNDEFINED);
        }
        for node in &mut path {
            if self.name(node.key(node.len()))? < self.name(entry)? {
                node.set_key(node.len(), &entry[..KEY_BYTES]);
            }
        }

        let leaf = &mut path[depth];
        let len = entries.len() / ENTRY_BYTES;
        let mut commit = None;
        let mut old = address;
        if len > self.fanout.symbols {
            let half = if appends { self.fanout.symbols } else { len / 2 };
            let (lower, upper) = entries.split_at(half * ENTRY_BYTES);
            if appends {
                old = None;
            } else {
                leaf.set_child(leaf.index, disk.put_in_page(&self.encode(lower))?);
            }
            let last_lower = &lower[lower.len() - ENTRY_BYTES..][..KEY_BYTES];
            leaf.insert(leaf.index + 1, last_lower, disk.put_in_page(&self.encode(upper))?);
        } else if in_place
            && address.is_some_and(|at| is_atomic(at, NODE_PREFIX_BYTES + entries.len()))
        {
            commit = old.take();
        } else {
            leaf.set_child(leaf.index, disk.put_in_page(&self.encode(&entries))?);
        }
        tree(self.fanout).store(disk, path, StoreMode { in_place, appends }, |disk, root| {
            header.patch(disk, kind::SYMBOL_TABLE, SymbolTableMessage::TREE_AT, &root.to_le_bytes())
        })?;
        if let Some(old) = old {
            disk.retire(old, self.node_size());
        }
        commit.map_or(Ok(()), |at| {
            disk.write(at, &self.encode(&entries)[..NODE_PREFIX_BYTES + entries.len()])
        })
    }

    fn node_size(&self) -> usize {
        symbol_table::node_bytes(self.fanout.symbols, Widths::FULL)
    }

    fn encode(&self, entries: &[u8]) -> Vec<u8> {
        symbol_table::encode_node(self.fanout.symbols, entries)
    }
}

/// The position of a link's message, and the address if the link is a hard one.
fn find_link(header: &Header, name: &[u8]) -> Result<Option<(usize, Option<u64>)>> {
    let links = header.messages().iter().enumerate();
    for (position, message) in links.filter(|(_, message)| message.kind == kind::LINK) {
        let (stored_name, link) = Link::parse(&message.data, Widths::FULL)?;
        if stored_name == name {
            return Ok(Some((position, link.address())));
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
    let link = Link::encode_hard(name, object);
    header.rewrite(disk, |messages| {
        old.map(|(position, _)| messages.remove(position));
        messages.push(Message::new(kind::LINK, link));
    })?;
    Ok(object)
}
