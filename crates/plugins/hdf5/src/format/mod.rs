//! The file's own structures. No other module knows `hdf5-reader`.
//!
//! That crate parses the superblock and the messages of fixed form. What points elsewhere in the file
//! is followed here, a whole level of a tree in each round trip.

mod attributes;
pub(crate) mod btree1;
mod btree2;
mod chunk_arrays;
mod chunk_index;
pub(crate) mod cursor;
mod fractal_heap;
mod global_heap;
pub(crate) mod header;
mod links;
mod node;
mod pages;
mod symbols;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use hdf5_reader::checksum::{fletcher32, jenkins_lookup3 as metadata_checksum};
use hdf5_reader::superblock::Superblock;
use sourcebook_core::plugin::storage::{Object, PerProcess};
use sourcebook_core::{Error, ErrorKind, Result};

pub(crate) use self::attributes::Attribute;
pub(crate) use self::chunk_index::Chunk;
use self::cursor::{Cursor, Widths, damaged};
pub(crate) use self::header::Header;
pub(crate) use self::links::{Link, Links};
pub(crate) use self::node::{Chunking, Dataspace, Filter, Layout, dataspace, fill, filters};
use self::pages::Pages;

pub(crate) const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
const SUPERBLOCK_BYTES: u64 = 128;
const MAX_KEPT_NODES: usize = 10_000;
const SMALL_DATA_BYTES: usize = 4096;
/// The children of a node of a chunk B-tree, unless the superblock says otherwise.
const DEFAULT_CHUNK_FANOUT: usize = 64;

/// An open file. Clones are cheap.
#[derive(Clone)]
pub(crate) struct File {
    object: Object,
    known: Arc<Known>,
}

/// A node's header and attributes.
pub(crate) type Parsed = (Arc<Header>, Arc<[Attribute]>);

/// What has been learnt of one version of a file.
pub(crate) struct Known {
    widths: Widths,
    /// Addresses count from the superblock, which may follow a user block.
    base: u64,
    root: u64,
    /// The size that the superblock expects of the file.
    end: u64,
    chunk_fanout: usize,
    pages: Pages,
    groups: PerProcess<HashMap<u64, Arc<Links>>>,
    /// The nodes that have been listed, which are likely to be opened next.
    listed: PerProcess<HashMap<u64, Parsed>>,
}

impl File {
    pub(crate) fn open(object: Object) -> Result<Self> {
        let known = Known::of(&object).map_err(|error| error.at(&object))?;
        Ok(Self { object, known: Arc::new(known) })
    }

    /// The same version of the file, reached through another object.
    pub(crate) fn through(&self, object: Object) -> Self {
        Self { object, known: self.known.clone() }
    }

    pub(crate) fn object(&self) -> &Object {
        &self.object
    }

    pub(crate) fn root(&self) -> u64 {
        self.known.root
    }

    pub(crate) fn widths(&self) -> Widths {
        self.known.widths
    }

    /// Whether the file is shorter than its superblock says. What lies before the cut still reads.
    pub(crate) fn is_cut(&self) -> bool {
        self.known.end > self.object.size()
    }

    /// In a cut file, the cut is the better explanation of a fault.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match self.object.require(self.known.end) {
            Err(cut) if error.kind() == ErrorKind::InvalidData => cut.into(),
            _ => error,
        }
    }

    pub(crate) fn keep(&self, address: u64, node: Parsed) {
        let mut listed = self.known.listed.lock();
        if listed.len() < MAX_KEPT_NODES {
            listed.insert(address, node);
        }
    }

    pub(crate) fn kept(&self, address: u64) -> Option<Parsed> {
        self.known.listed.lock().get(&address).cloned()
    }

    /// Where an address lies in the file.
    pub(crate) fn offset(&self, address: u64) -> u64 {
        address.saturating_add(self.known.base)
    }

    pub(crate) fn cursor<'a>(&self, bytes: &'a [u8], what: &'static str) -> Cursor<'a> {
        Cursor::new(bytes, self.known.widths, what)
    }

    /// The bytes at each address, in one round trip. A length may be a guess: the file's end cuts it.
    pub(crate) fn fetch(
        &self,
        spans: impl IntoIterator<Item = (u64, usize)>,
    ) -> Result<Vec<Vec<u8>>> {
        self.known.pages.read(&self.object, &self.ranges(spans)?)
    }

    /// As [`File::fetch`], for what is scattered and read only once.
    fn fetch_once(&self, spans: impl IntoIterator<Item = (u64, usize)>) -> Result<Vec<Vec<u8>>> {
        pages::read_all(&self.object, &self.ranges(spans)?)
    }

    /// Reads data at an offset in the file. A small node's lies among its metadata, and comes with that.
    pub(crate) fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let range = offset..offset.saturating_add(out.len() as u64);
        if out.len() > SMALL_DATA_BYTES || !self.object.is_remote() {
            return Ok(self.object.read_at(offset, out)?);
        }
        self.object.require(range.end)?;
        out.copy_from_slice(&self.known.pages.read(&self.object, &[range])?[0]);
        Ok(())
    }

    fn fetch_one(&self, address: u64, len: usize) -> Result<Vec<u8>> {
        Ok(self.fetch([(address, len)])?.swap_remove(0))
    }

    fn ranges(&self, spans: impl IntoIterator<Item = (u64, usize)>) -> Result<Vec<Range<u64>>> {
        let size = self.object.size();
        let ranges = Vec::from_iter(spans.into_iter().map(|(address, len)| {
            let start = self.offset(address).min(size);
            start..start.saturating_add(len as u64).min(size)
        }));
        // Structures do not overlap, and only guesses add to them.
        let total =
            ranges.iter().fold(0u64, |sum, range| sum.saturating_add(range.end - range.start));
        if total > size.saturating_mul(2).saturating_add(16 << 20) {
            return Err(damaged("metadata"));
        }
        Ok(ranges)
    }
}

impl Known {
    fn of(object: &Object) -> Result<Self> {
        let (base, bytes) = find_superblock(object)?;
        let superblock = parsed("superblock", &bytes, Superblock::parse)?;
        let address = superblock.offset_size.into();
        let length = superblock.length_size.into();
        if !(2..=8).contains(&address) || !(2..=8).contains(&length) {
            return Err(damaged("superblock"));
        }
        Ok(Self {
            widths: Widths { address, length },
            base,
            root: superblock.root_object_header_address().map_err(|_| damaged("superblock"))?,
            end: superblock.eof_address,
            chunk_fanout: match superblock.indexed_storage_k {
                0 => DEFAULT_CHUNK_FANOUT,
                half => 2 * usize::from(half),
            },
            pages: Pages::default(),
            groups: PerProcess::default(),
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

/// Runs one of `hdf5-reader`'s parsers, and turns its errors and any panic into ours.
fn parsed<'a, T>(
    what: &str,
    bytes: &'a [u8],
    parse: impl FnOnce(&mut hdf5_reader::io::Cursor<'a>) -> hdf5_reader::error::Result<T>,
) -> Result<T> {
    sourcebook_core::plugin::guarded(|| {
        parse(&mut hdf5_reader::io::Cursor::new(bytes)).map_err(|error| {
            Error::invalid_data(format!("its {what} is cut short or damaged: {error}"))
        })
    })
}

/// A name as text. One that is not UTF-8 is taken for Latin-1, which keeps any two names apart.
pub(crate) fn name_of(bytes: &[u8]) -> String {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    }
}
