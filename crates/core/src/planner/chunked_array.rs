//! What a chunked format tells the planner.

use std::cmp::Ordering;
use std::ops::Range;

use sourcebook_storage::{Location, Object, Storage};

use super::cache::ChunkCache;
use crate::Result;

/// An array that is stored as a regular grid of chunks, for
/// [`ArrayRequest::read_chunked`](super::ArrayRequest::read_chunked).
///
/// It only says where a chunk's bytes are and how to decode them. Chunks are numbered by their place
/// in the grid, in C order.
pub trait ChunkedArray: Sync {
    /// The array's shape.
    fn shape(&self) -> &[usize];

    /// The shape of every chunk, including those that reach past the array's edge.
    fn chunk_shape(&self) -> &[usize];

    /// Where each of these chunks is stored, in the order given. A chunk that was never written is
    /// `None`. One call names all that a read needs, or a very large batch of them.
    ///
    /// # Errors
    ///
    /// Those of reading the array's index of chunks.
    fn locate(&self, numbers: &[usize]) -> Result<Vec<Option<StoredChunk>>>;

    /// Replaces the content of `out` with all elements of a chunk, in C order.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if the bytes are damaged.
    fn decode(
        &self,
        number: usize,
        chunk: &StoredChunk,
        stored: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()>;

    /// This array's share of the process's cache of decoded chunks.
    fn cache(&self) -> &ChunkCache;

    /// The bytes that a chunk repeats if it was never written. `None` means zeros.
    fn fill_value(&self) -> Option<&[u8]> {
        None
    }

    /// The files of the chunks, if each has its own. [`locate`](Self::locate) is then never called. The
    /// default is `None`.
    fn chunk_files(&self) -> Option<&dyn ChunkFiles> {
        None
    }
}

/// Chunks that are each a whole file; see [`ChunkedArray::chunk_files`].
///
/// A file is not opened until a thread is about to decode it, and then costs one request. A missing file
/// is a chunk that was never written.
pub trait ChunkFiles {
    /// The storage that holds the files.
    fn storage(&self) -> &Storage;

    /// Where a chunk's file lies, if it was written.
    fn location(&self, number: usize) -> Location;

    /// The most bytes that a file can have without being damaged.
    fn max_bytes(&self) -> u64;

    /// Whether the files hold the elements themselves, as in [`StoredChunk::is_raw`].
    fn is_raw(&self) -> bool;
}

/// Where the bytes of one chunk lie.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredChunk {
    /// The file that holds it.
    pub object: Object,
    /// Its bytes in that file.
    pub range: Range<u64>,
    /// Whether the bytes are the elements themselves. Such a chunk is never decoded, and a read that
    /// wants little of it fetches only that.
    pub is_raw: bool,
    /// Anything that [`ChunkedArray::decode`] needs to know, such as which filters were skipped.
    pub flags: u32,
}

impl StoredChunk {
    /// An encoded chunk in these bytes of a file.
    pub fn new(object: Object, range: Range<u64>) -> Self {
        Self { object, range, is_raw: false, flags: 0 }
    }

    /// Orders chunks by their files, and by their places within one.
    pub(super) fn storage_order(&self, other: &Self) -> Ordering {
        let by_file = match self.object.is_same(&other.object) {
            true => Ordering::Equal,
            false => self.object.location().cmp(other.object.location()),
        };
        by_file.then(self.range.start.cmp(&other.range.start))
    }

    pub(super) fn len(&self) -> usize {
        self.range.end.saturating_sub(self.range.start) as usize
    }
}
