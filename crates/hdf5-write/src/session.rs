//! An open file: its disk, and what is known of its nodes.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;

use sourcebook_core::plugin::storage::growing::Mark;
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::superblock::{self, GroupFanout, Superblock};

use crate::dataset::Dataset;
use crate::disk::{Disk, Handle};
use crate::structures::attribute;
use crate::structures::global_heap::Collection;
use crate::structures::header::{Header, Message};
use crate::structures::superblock::parse_writable;
use crate::structures::symbols::{self, Child, Children};
use crate::survey::{self, Footprint};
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
    /// The part of the global heap that short VLArrays share, until the first sync.
    pub(crate) shared_heap: Option<Collection>,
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
        let mut disk = Disk::new(handle, end, Mark::find(&start))?;
        if is_new {
            disk.change_mark(|mark| mark)?;
        } else {
            survey::check_file(&disk, fanout, root)?;
            // This frees the space that the last session left unused.
            disk.is_alone();
        }
        let mut session = Self {
            disk,
            root,
            fanout,
            headers: HashMap::new(),
            groups: HashMap::new(),
            shared_heap: Some(Collection::default()),
        };
        session.group(root)?;
        Ok(session)
    }

    /// Compresses the open chunks, if they are in the way of so many new bytes or have become too many.
    pub(crate) fn make_room(&mut self, bytes: usize) -> Result<()> {
        if self.disk.lacks_room_for(bytes) {
            if self.disk.is_alone() {
                let open = &self.disk.open_chunks;
                self.seal(open.list(|chunk| !open.is_synced(chunk)))?;
            }
            self.disk.open_chunks.forget_fixed();
            self.disk.give_up_scratch();
        }
        Ok(())
    }

    /// Leaves the file as short as it can be, and the datasets as other programs can best add to them.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let is_alone = self.disk.is_alone();
        self.seal(self.disk.open_chunks.list(|chunk| is_alone || chunk.is_at_risk))
    }

    /// Waits for the disk. From then on, no call changes the storage of a node that it does not write to.
    pub(crate) fn sync(&mut self) -> Result<()> {
        self.disk.sync()?;
        self.disk.open_chunks.note_sync();
        self.shared_heap = None;
        Ok(())
    }

    /// Compresses the open chunks at these datasets and origins.
    fn seal(&mut self, chunks: Vec<(u64, Vec<usize>)>) -> Result<()> {
        for run in chunks.chunk_by(|(one, _), (next, _)| one == next) {
            let origins = Vec::from_iter(run.iter().map(|(_, origin)| &origin[..]));
            let (disk, header, dataset) = self.dataset(run[0].0)?;
            dataset.seal(disk, header, &origins)?;
        }
        Ok(())
    }

    /// What would become unused if the node at a path were replaced.
    pub(crate) fn footprint(&mut self, path: &str) -> Result<Option<Footprint>> {
        let Some(address) = self.find(path)? else { return Ok(None) };
        survey::footprint(&self.disk, self.fanout, address, path)
    }

    /// Gives up the space of a node that has been replaced.
    pub(crate) fn discard(&mut self, Footprint { headers, pieces }: Footprint) {
        for address in headers {
            self.headers.remove(&address);
            self.groups.remove(&address);
        }
        for piece in pieces {
            self.disk.retire(piece.start, (piece.end - piece.start) as usize);
        }
        self.disk.is_alone();
    }

    /// Empties the caches. After a failed write, they may hold changes that the file lacks.
    pub(crate) fn forget(&mut self) {
        self.headers.clear();
        self.groups.clear();
        self.shared_heap.iter_mut().for_each(|heap| *heap = Collection::default());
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
            None => {
                let loaded = Dataset::load(header)?;
                loaded.check_length(&self.disk, header)?;
                dataset.insert(Box::new(loaded))
            }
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
        if self.headers.len() >= MAX_NODES {
            self.headers.clear();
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
