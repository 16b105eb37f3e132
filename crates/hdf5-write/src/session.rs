//! An open file: its disk, and what is known of its nodes.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;

use sourcebook_core::plugin::storage::growing::Mark;
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::superblock::{self, GroupFanout, Superblock};

use crate::dataset::Dataset;
use crate::disk::{Disk, Handle};
use crate::structures::attribute;
use crate::structures::header::{Header, Message};
use crate::structures::superblock::parse_writable;
use crate::structures::symbols::{self, Child, Children};
use crate::{new_node, path};

/// How many nodes are remembered, so that memory stays bounded. All that they know is in the file.
const MAX_NODES: usize = 512;

pub(crate) struct Session {
    pub(crate) disk: Disk,
    root: u64,
    fanout: GroupFanout,
    headers: HashMap<u64, (Header, Option<Box<Dataset>>)>,
    /// Groups are cached separately, since a large one is expensive to load again.
    groups: HashMap<u64, (Header, Children)>,
}

/// What to do if a new node's name is taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfTaken {
    Fail,
    Replace,
}

impl Session {
    /// Loads a file. If it is empty, one write first gives it a superblock and a root group.
    pub(crate) fn start(handle: Handle, title: &str) -> Result<Self> {
        let is_new = handle.metadata()?.len() == 0;
        if is_new {
            let mut messages = new_node::class_attributes(new_node::GROUP, title)?;
            messages.push(attribute::text("PYTABLES_FORMAT_VERSION", "2.1")?);
            let root = superblock::ENCODED_BYTES as u64;
            let fanout = GroupFanout::DEFAULT;
            let (size, encode) = symbols::empty_group(fanout, messages);
            let start = superblock::encode(fanout, root, root + size as u64);
            handle.write_all_at(&[start, encode(root).1].concat(), 0)?;
        }
        let size = handle.metadata()?.len();
        let mut start = vec![0; size.min(superblock::MAX_BYTES as u64) as usize];
        handle.read_exact_at(&mut start, 0)?;
        let Superblock { group_fanout: fanout, root, end, .. } = parse_writable(&start, size)?;
        // If our writer was the last, only zeros follow the recorded end, and that space can be used.
        let is_marked = Mark::find(&start).is_some();
        let mut disk = Disk::new(handle, if is_marked { end } else { size }, end, size);
        if is_new {
            disk.change_mark(|mark| mark)?;
        }
        let mut session =
            Self { disk, root, fanout, headers: HashMap::new(), groups: HashMap::new() };
        session.group(root)?;
        Ok(session)
    }

    /// Leaves the datasets as other programs can best add to them.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let mut datasets = Vec::from_iter(
            self.headers.drain().filter_map(|(_, (header, dataset))| Some((header, dataset?))),
        );
        // A fixed order makes the same calls give the same file.
        datasets.sort_unstable_by_key(|(header, _)| header.address);
        datasets.iter_mut().try_for_each(|(header, dataset)| dataset.finish(&mut self.disk, header))
    }

    /// Empties the caches. After a failed write, they may hold changes that the file lacks.
    pub(crate) fn forget(&mut self) {
        self.headers.clear();
        self.groups.clear();
    }

    pub(crate) fn header(&mut self, address: u64) -> Result<(&mut Disk, &mut Header)> {
        if !self.groups.contains_key(&address) {
            self.load(address)?;
        }
        let group = self.groups.get_mut(&address).map(|(header, _)| header);
        let header = group.or_else(|| self.headers.get_mut(&address).map(|(header, _)| header));
        Ok((&mut self.disk, header.expect("it was just loaded")))
    }

    pub(crate) fn dataset(
        &mut self,
        address: u64,
    ) -> Result<(&mut Disk, &mut Header, &mut Dataset)> {
        self.load(address)?;
        let (header, dataset) = self.headers.get_mut(&address).expect("it was just loaded");
        let dataset = match dataset {
            Some(dataset) => dataset,
            None => dataset.insert(Box::new(Dataset::load(header)?)),
        };
        Ok((&mut self.disk, header, dataset))
    }

    fn load(&mut self, address: u64) -> Result<()> {
        if !self.headers.contains_key(&address) {
            let header = Header::load(&self.disk, address)?;
            self.remember(header);
        }
        Ok(())
    }

    fn remember(&mut self, header: Header) {
        if (self.headers.len() + 1).is_multiple_of(MAX_NODES) {
            self.headers.retain(|_, (_, dataset)| {
                dataset.as_ref().is_some_and(|dataset| dataset.needs_finishing())
            });
        }
        self.headers.insert(header.address, (header, None));
    }

    fn group(&mut self, address: u64) -> Result<(&mut Disk, &mut Header, &mut Children)> {
        if !self.groups.contains_key(&address) {
            if (self.groups.len() + 1).is_multiple_of(MAX_NODES) {
                self.groups.retain(|_, (_, children)| children.is_large());
            }
            let header = Header::load(&self.disk, address)?;
            let children = Children::load(&self.disk, &header, self.fanout)?;
            self.headers.remove(&address);
            self.groups.insert(address, (header, children));
        }
        let (header, children) = self.groups.get_mut(&address).expect("it was just loaded");
        Ok((&mut self.disk, header, children))
    }

    pub(crate) fn child(&mut self, group: u64, name: &str) -> Result<Option<Child>> {
        let (disk, header, children) = self.group(group)?;
        children.find(disk, header, name)
    }

    /// The address of the node at a path, if there is one.
    pub(crate) fn find(&mut self, path: &str) -> Result<Option<u64>> {
        let mut address = self.root;
        for name in path::names(path) {
            if !symbols::is_group(self.header(address)?.1) {
                return Ok(None);
            }
            let Some(child) = self.child(address, name)? else { return Ok(None) };
            address = hard_link(child, name)?;
        }
        Ok(Some(address))
    }

    /// Links a path to the object that `make` writes, and makes the groups that are missing above it.
    pub(crate) fn link(
        &mut self,
        path: &str,
        if_taken: IfTaken,
        make: impl FnOnce(&mut Disk, GroupFanout) -> Result<Header>,
    ) -> Result<u64> {
        let (parents, name) = path::split(path);
        let mut parent = Child { address: Some(self.root), cache_flag: None };
        for name in path::names(parents) {
            parent = match self
                .child(hard_link(parent, name)?, name)
                .map_err(|error| error.at("its parent"))?
            {
                Some(child) => hard_link(child, name).map(|_| child)?,
                None => {
                    let messages = new_node::class_attributes(new_node::GROUP, "")?;
                    let made = self.link_in(parent, name, IfTaken::Fail, |disk, fanout| {
                        group(disk, fanout, messages)
                    });
                    Child { address: Some(made?), cache_flag: None }
                }
            };
        }
        self.link_in(parent, name, if_taken, make)
    }

    pub(crate) fn link_in(
        &mut self,
        parent: Child,
        name: &str,
        if_taken: IfTaken,
        make: impl FnOnce(&mut Disk, GroupFanout) -> Result<Header>,
    ) -> Result<u64> {
        let fanout = self.fanout;
        let mut made = None;
        let group = self.group(hard_link(parent, name)?);
        let (disk, header, children) = group.map_err(|error| error.at("its parent"))?;
        let address = children.link(disk, header, name, |disk, is_taken| {
            if is_taken && if_taken == IfTaken::Fail {
                return Err(name_is_taken());
            }
            let address = made.insert(make(disk, fanout)?).address;
            // The parent's tree and heap may move, so its entry must stop caching their addresses.
            parent.cache_flag.map_or(Ok(()), |flag| disk.write(flag, &[0])).map(|()| address)
        })?;
        made.into_iter().for_each(|header| self.remember(header));
        Ok(address)
    }

    /// A group that has no name yet.
    pub(crate) fn unnamed_group(&mut self, messages: Vec<Message>) -> Result<Header> {
        group(&mut self.disk, self.fanout, messages)
    }
}

pub(crate) fn name_is_taken() -> Error {
    Error::invalid_argument("a node of that name exists")
}

pub(crate) fn group(
    disk: &mut Disk,
    fanout: GroupFanout,
    messages: Vec<Message>,
) -> Result<Header> {
    let (size, encode) = symbols::empty_group(fanout, messages);
    let address = disk.allocate_in_page(size)?;
    let (header, bytes) = encode(address);
    disk.write(address, &bytes).map(|()| header)
}

fn hard_link(child: Child, name: &str) -> Result<u64> {
    child.address.ok_or_else(|| {
        Error::new(
            ErrorKind::Unsupported,
            format!("'{name}' is a link; give the path that it leads to"),
        )
    })
}
