//! The data layout message: where a dataset's elements lie.

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths};
use crate::dataspace::Dataspace;
use crate::put::{Put, UNDEFINED};

/// Where a chunked message of version 3 holds the address of its B-tree. The chunk's shape follows.
pub const CHUNK_TREE_AT: usize = 3;

/// How a dataset is stored.
pub enum DataLayout {
    /// No space has been allocated.
    Unwritten,
    /// The elements are in the message itself.
    Compact(Vec<u8>),
    /// The elements are in one piece.
    Contiguous {
        /// Where they start in the file.
        offset: u64,
        /// Their size in bytes, which the oldest files do not give.
        size: Option<usize>,
    },
    /// The elements are in chunks, which an index lists.
    Chunked(Chunking),
    /// The elements are in raw files, one segment after another.
    External(Vec<ExternalSegment>),
    /// The elements are those of other datasets. An object of the global heap lists the mappings.
    Virtual {
        /// The address of the object's collection.
        collection: u64,
        /// Its number there.
        object: usize,
    },
}

/// Some bytes of a dataset that lie in a raw file.
#[non_exhaustive]
pub struct ExternalSegment {
    /// The name of that file.
    pub file: String,
    /// Where the bytes start in it.
    pub offset: u64,
    /// How many bytes it has at most. The last segment may have no limit.
    pub len: usize,
}

/// The chunks of a dataset.
pub struct Chunking {
    /// A chunk's shape.
    pub shape: Vec<usize>,
    /// The size of an element in bytes.
    pub element_size: usize,
    /// The dataset's shape.
    pub(crate) whole: Vec<usize>,
    pub(crate) limits: Vec<Option<usize>>,
    pub(crate) index: ChunkIndex,
    /// Where the index lies, once a chunk has been written.
    pub(crate) address: Option<u64>,
    /// Whether chunks that reach past the dataset's edge skip the filters.
    pub(crate) has_raw_edges: bool,
}

pub(crate) enum ChunkIndex {
    BTree1,
    /// The only chunk, with its size and skipped filters if it has filters.
    Single(Option<(usize, u32)>),
    Implicit,
    FixedArray,
    ExtensibleArray,
    BTree2,
}

impl DataLayout {
    /// Parses a message of any version. Addresses count from the offset `base` in the file.
    pub fn parse(message: &[u8], widths: Widths, base: u64, space: &Dataspace) -> Result<Self> {
        let mut cursor = Cursor::new(message, widths, "layout");
        let contiguous = |address: Option<u64>, size| match address {
            Some(address) => Self::Contiguous { offset: address.saturating_add(base), size },
            None => Self::Unwritten,
        };
        let compact = |cursor: &mut Cursor<'_>, width| {
            let len = cursor.size(width)?;
            Ok(Self::Compact(cursor.bytes(len)?.to_vec()))
        };
        let sizes = |cursor: &mut Cursor<'_>, count, width| {
            (0..count).map(|_| cursor.size(width)).collect::<Result<Vec<_>>>()
        };
        let mut index = ChunkIndex::BTree1;
        let mut flags = 0;
        // After the version comes the rank in versions 1 and 2, and from then on the class: 0 is
        // compact, 1 contiguous, 2 chunked and 3 virtual.
        let (address, mut shape) = match (cursor.byte()?, cursor.byte()?) {
            (1 | 2, rank) => {
                let class = cursor.byte()?;
                cursor.skip(5)?;
                let address = if class == 0 { None } else { cursor.optional_address()? };
                let shape = sizes(&mut cursor, rank, 4)?;
                match class {
                    0 => return compact(&mut cursor, 4),
                    1 => return Ok(contiguous(address, None)),
                    2 => (address, shape),
                    _ => return Err(cursor.damaged()),
                }
            }
            (3..=5, 0) => return compact(&mut cursor, 2),
            (3..=5, 1) => {
                return Ok(contiguous(cursor.optional_address()?, Some(cursor.length()?)));
            }
            (3, 2) => {
                let rank = cursor.byte()?;
                (cursor.optional_address()?, sizes(&mut cursor, rank, 4)?)
            }
            (4 | 5, 2) => {
                flags = cursor.byte()?;
                let rank = cursor.byte()?;
                let width = cursor.size(1)?;
                let shape = sizes(&mut cursor, rank, width)?;
                index = match cursor.byte()? {
                    1 if flags & 2 != 0 => {
                        ChunkIndex::Single(Some((cursor.length()?, cursor.number(4)? as u32)))
                    }
                    1 => ChunkIndex::Single(None),
                    2 => ChunkIndex::Implicit,
                    3 => cursor.skip(1).map(|()| ChunkIndex::FixedArray)?,
                    4 => cursor.skip(5).map(|()| ChunkIndex::ExtensibleArray)?,
                    5 => cursor.skip(6).map(|()| ChunkIndex::BTree2)?,
                    _ => return Err(cursor.damaged()),
                };
                (cursor.optional_address()?, shape)
            }
            (4 | 5, 3) => {
                return Ok(match cursor.optional_address()? {
                    Some(collection) => Self::Virtual { collection, object: cursor.size(4)? },
                    None => Self::Unwritten,
                });
            }
            _ => return Err(cursor.damaged()),
        };
        let element_size = shape.pop().ok_or_else(|| cursor.damaged())?;
        cursor
            .ensure(!shape.is_empty() && shape.len() == space.shape.len() && !shape.contains(&0))?;
        Ok(Self::Chunked(Chunking {
            shape,
            element_size,
            whole: space.shape.clone(),
            limits: space.limits.clone(),
            index,
            address,
            has_raw_edges: flags & 1 != 0,
        }))
    }
}

/// Whether a message of any version describes chunks.
pub fn is_chunked(message: &[u8]) -> bool {
    matches!(message, [3..=5, 2, ..] | [1 | 2, _, 2, ..])
}

/// Whether a message describes chunks, and has the version that [`encode_chunked`] gives.
pub fn is_chunked_version3(message: &[u8]) -> bool {
    message.starts_with(&[3, 2])
}

/// The message for `len` bytes in one piece.
pub fn encode_contiguous(address: u64, len: usize) -> Vec<u8> {
    let mut message = vec![3, 1];
    message.address(address).count(len, 8);
    message
}

/// The message for chunks of which none has been written yet.
pub fn encode_chunked(chunk_shape: &[usize], element_size: usize) -> Vec<u8> {
    let mut message = vec![3, 2];
    message.count(chunk_shape.len() + 1, 1).address(UNDEFINED);
    for len in chunk_shape.iter().chain([&element_size]) {
        message.count(*len, 4);
    }
    message
}
