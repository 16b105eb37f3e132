//! An open file: its superblock, what has been cached of it, and fetching its metadata.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::plugin::storage::{Object, PerProcess};
use sourcebook_core::{Error, ErrorKind, Result};

use super::fractal_heap::HeapObjects;
use super::pages::{self, Pages};
use super::paths::Paths;
use crate::attribute::Attribute;
use crate::cursor::{Cursor, Widths, damaged};
use crate::header::Header;
use crate::link::Links;
use crate::superblock::{self, SIGNATURE, Superblock};

const SUPERBLOCK_BYTES: u64 = superblock::MAX_BYTES as u64;
const MAX_KEPT_NODES: usize = 10_000;
const SMALL_DATA_BYTES: usize = 4096;

/// An open file. Clones are cheap.
#[derive(Clone)]
pub struct File {
    object: Object,
    pub(super) shared: Arc<Shared>,
}

/// What has been learnt of a file, without the file itself.
pub struct Learnt(Arc<Shared>);

impl Learnt {
    /// Reads the superblock.
    pub fn of(object: &Object) -> Result<Self> {
        Ok(Self(Arc::new(Shared::of(object).map_err(|error| error.in_file(object))?)))
    }

    /// The file, through any object with the same content.
    pub fn file(&self, object: Object) -> File {
        File { object, shared: self.0.clone() }
    }
}

/// A node's header and attributes.
pub type ParsedNode = (Arc<Header>, Arc<[Attribute]>);

/// What has been learnt of one version of a file.
pub(super) struct Shared {
    widths: Widths,
    /// Addresses count from the superblock, which may follow a user block.
    base: u64,
    root: u64,
    /// The size that the superblock expects of the file.
    end: u64,
    pub(super) chunk_fanout: usize,
    /// The address of the superblock's extension.
    pub(super) extension: Option<u64>,
    pages: Pages,
    pub(super) paths: PerProcess<Paths>,
    /// The heap that holds the shared messages of each kind.
    pub(super) message_heaps: PerProcess<HashMap<u16, HeapObjects>>,
    pub(super) groups: PerProcess<HashMap<u64, Arc<Links>>>,
    /// How often each group has been searched without being listed.
    pub(super) searches: PerProcess<HashMap<u64, usize>>,
    /// The nodes that have been listed, which are likely to be opened next.
    listed: PerProcess<HashMap<u64, ParsedNode>>,
}

impl File {
    /// Reads the superblock.
    pub fn open(object: Object) -> Result<Self> {
        Ok(Learnt::of(&object)?.file(object))
    }

    /// The same file with caches of its own, which start empty.
    pub fn uncached(&self) -> Self {
        let shared = Shared {
            pages: Pages::default(),
            paths: PerProcess::default(),
            message_heaps: PerProcess::default(),
            groups: PerProcess::default(),
            searches: PerProcess::default(),
            listed: PerProcess::default(),
            ..*self.shared
        };
        Self { object: self.object.clone(), shared: Arc::new(shared) }
    }

    /// The bytes of the file.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// The address of the root group's header.
    pub fn root(&self) -> u64 {
        self.shared.root
    }

    /// The sizes of the file's addresses and lengths.
    pub fn widths(&self) -> Widths {
        self.shared.widths
    }

    /// Whether the file is shorter than its superblock says. What lies before the cut still reads.
    pub fn is_cut(&self) -> bool {
        self.shared.end > self.object.size()
    }

    /// Records this file in an error. One about damaged data is replaced with one that says that the
    /// file is cut short, if it is.
    pub fn explain(&self, error: Error) -> Error {
        match self.object.require(self.shared.end) {
            Err(cut) if error.kind() == ErrorKind::InvalidData => cut.into(),
            _ => error.with_file(&self.object),
        }
    }

    /// Caches a node that has been listed, unless the cache is full.
    pub fn keep(&self, address: u64, node: ParsedNode) {
        let mut listed = self.shared.listed.lock();
        if listed.len() < MAX_KEPT_NODES {
            listed.insert(address, node);
        }
    }

    /// The node at an address, if [`File::keep`] has cached it.
    pub fn kept(&self, address: u64) -> Option<ParsedNode> {
        self.shared.listed.lock().get(&address).cloned()
    }

    /// Where an address lies in the file.
    pub(super) fn offset(&self, address: u64) -> u64 {
        address.saturating_add(self.shared.base)
    }

    pub(super) fn cursor<'a>(&self, bytes: &'a [u8], what: &'static str) -> Cursor<'a> {
        Cursor::new(bytes, self.shared.widths, what)
    }

    /// The bytes at each address, in one round trip. A length may be a guess: the file's end cuts it.
    pub(super) fn fetch(
        &self,
        spans: impl IntoIterator<Item = (u64, usize)>,
    ) -> Result<Vec<Vec<u8>>> {
        self.shared.pages.read(&self.object, &self.ranges(spans)?)
    }

    /// As [`File::fetch`], but past the cache. This suits what is scattered and read only once.
    pub(super) fn fetch_once(
        &self,
        spans: impl IntoIterator<Item = (u64, usize)>,
    ) -> Result<Vec<Vec<u8>>> {
        pages::read_all(&self.object, &self.ranges(spans)?)
    }

    /// Reads data at an offset in the file. A small dataset lies among the metadata, so on a remote
    /// file it is read through the same cache of pages.
    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let range = offset..offset.saturating_add(out.len() as u64);
        if out.len() > SMALL_DATA_BYTES || !self.object.is_remote() {
            return Ok(self.object.read_at(offset, out)?);
        }
        self.object.require(range.end)?;
        out.copy_from_slice(&self.shared.pages.read(&self.object, &[range])?[0]);
        Ok(())
    }

    pub(super) fn fetch_one(&self, address: u64, len: usize) -> Result<Vec<u8>> {
        Ok(self.fetch([(address, len)])?.swap_remove(0))
    }

    fn ranges(&self, spans: impl IntoIterator<Item = (u64, usize)>) -> Result<Vec<Range<u64>>> {
        let size = self.object.size();
        let ranges = Vec::from_iter(spans.into_iter().map(|(address, len)| {
            let start = self.offset(address).min(size);
            start..start.saturating_add(len as u64).min(size)
        }));
        // Structures do not overlap, so only damaged addresses ask for much more than the whole file.
        let total =
            ranges.iter().fold(0u64, |sum, range| sum.saturating_add(range.end - range.start));
        if total > size.saturating_mul(2).saturating_add(16 << 20) {
            return Err(damaged("metadata"));
        }
        Ok(ranges)
    }
}

impl Shared {
    fn of(object: &Object) -> Result<Self> {
        let (base, bytes) = find_superblock(object)?;
        let superblock = Superblock::parse(&bytes)?;
        // Our writer adds only to files with this form of superblock.
        if base == 0 && superblock.version == 0 && superblock.widths == Widths::FULL {
            object.set_recorded_end_at(superblock::END_OF_FILE_AT);
        }
        Ok(Self {
            widths: superblock.widths,
            base,
            root: superblock.root,
            end: superblock.end,
            chunk_fanout: superblock.chunk_fanout,
            extension: superblock.extension,
            pages: Pages::default(),
            paths: PerProcess::default(),
            message_heaps: PerProcess::default(),
            groups: PerProcess::default(),
            searches: PerProcess::default(),
            listed: PerProcess::default(),
        })
    }
}

/// The superblock lies at the start, or after a user block of 512 bytes times a power of two.
fn find_superblock(object: &Object) -> Result<(u64, Vec<u8>)> {
    let start = object.read_start(SUPERBLOCK_BYTES)?;
    if start.starts_with(SIGNATURE) {
        return Ok((0, start));
    }
    let places = (9..63).map(|power| 1 << power).take_while(|at| *at < object.size());
    let ranges = Vec::from_iter(places.map(|at| at..object.size().min(at + SUPERBLOCK_BYTES)));
    let mut found = ranges.iter().map(|range| range.start).zip(pages::read_all(object, &ranges)?);
    found.find(|(_, bytes)| bytes.starts_with(SIGNATURE)).ok_or_else(|| {
        Error::invalid_data(match start.starts_with(b"\x0e\x03\x13\x01") {
            true => "not an HDF5 file: it is HDF4, which is another format",
            false => "not an HDF5 file: its signature is missing",
        })
    })
}
