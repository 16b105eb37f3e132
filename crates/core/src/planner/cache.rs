//! The process's cache of decoded chunks, which drops the least recently used ones first.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use lru::LruCache;
use sourcebook_storage::{ByteSize, Object, PerProcess};

use crate::plugin::parallel;
use crate::{Error, Result};

const SIZE_VARIABLE: &str = "SOURCEBOOK_CHUNK_CACHE_SIZE";
const DEFAULT_SIZE: usize = 256 << 20;
/// About what an entry takes besides its value, so that tiny chunks cannot pass the limit.
const ENTRY_BYTES: usize = 200;
const UNSET: usize = usize::MAX;

static SIZE: AtomicUsize = AtomicUsize::new(UNSET);
static NEXT_OWNER: AtomicU64 = AtomicU64::new(0);
static HITS: AtomicU64 = AtomicU64::new(0);
static DECODED: AtomicU64 = AtomicU64::new(0);
/// A forked child starts with an empty cache, and never waits for its parent's lock.
static ENTRIES: LazyLock<PerProcess<Entries>> = LazyLock::new(PerProcess::default);

struct Entries {
    /// By the owner and its key.
    by_key: LruCache<(u64, usize), Entry>,
    /// The same keys in order, so that one owner's are found without a look at the others.
    sorted_keys: BTreeSet<(u64, usize)>,
    bytes: usize,
}

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
    /// The file that the value was decoded from.
    object: Object,
}

impl Default for Entries {
    fn default() -> Self {
        Self { by_key: LruCache::unbounded(), sorted_keys: BTreeSet::new(), bytes: 0 }
    }
}

impl Entries {
    /// Gives the dropped entries back, so that they are freed after the lock is released.
    fn shrink_to(&mut self, size: usize) -> Vec<Entry> {
        let mut dropped = Vec::new();
        while self.bytes > size
            && let Some((key, entry)) = self.by_key.pop_lru()
        {
            self.sorted_keys.remove(&key);
            self.bytes -= entry.bytes;
            dropped.push(entry);
        }
        dropped
    }
}

/// Sets how many bytes of decoded chunks this process may keep. Zero turns the cache off, and `None`
/// restores the default: the variable `SOURCEBOOK_CHUNK_CACHE_SIZE`, or else 256 MiB.
pub fn set_chunk_cache_size(bytes: Option<usize>) {
    SIZE.store(bytes.map_or(UNSET, |bytes| bytes.min(UNSET - 1)), Relaxed);
    // A malformed variable is reported by the next read that needs it.
    let _dropped = ENTRIES.lock().shrink_to(size().unwrap_or(0));
}

fn size() -> Result<usize> {
    if SIZE.load(Relaxed) == UNSET {
        let bytes = match std::env::var(SIZE_VARIABLE).ok().filter(|text| !text.is_empty()) {
            None => DEFAULT_SIZE,
            Some(text) => {
                let ByteSize(bytes) = ByteSize::parse(&text).ok_or_else(|| {
                    let cause = format!("{SIZE_VARIABLE} is '{text}', not a size such as 512MiB");
                    Error::invalid_argument(cause)
                })?;
                (bytes as usize).min(UNSET - 1)
            }
        };
        let _ = SIZE.compare_exchange(UNSET, bytes, Relaxed, Relaxed);
    }
    Ok(SIZE.load(Relaxed))
}

/// The state of the process's cache of decoded chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChunkCacheStats {
    /// The most bytes that it may hold.
    pub size: usize,
    /// The bytes that it holds.
    pub used: usize,
    /// How many chunks have been taken from it.
    pub hits: u64,
    /// How many chunks of arrays have been decoded, whether or not they were then kept.
    pub decoded: u64,
}

/// The state of the cache of decoded chunks.
///
/// # Errors
/// `InvalidArgument` if `SOURCEBOOK_CHUNK_CACHE_SIZE` is not a size.
pub fn chunk_cache_stats() -> Result<ChunkCacheStats> {
    let used = ENTRIES.lock().bytes;
    Ok(ChunkCacheStats {
        size: size()?,
        used,
        hits: HITS.load(Relaxed),
        decoded: DECODED.load(Relaxed),
    })
}

/// One opened array's share of the process's cache of decoded chunks. Dropping it frees its entries.
///
/// No two shares have an entry in common, so a file that is opened again is always read again.
#[derive(Debug)]
pub struct ChunkCache {
    owner: u64,
    has_entries: AtomicBool,
    /// Whether a read has wanted to keep more than the whole cache holds.
    has_overflowed: AtomicBool,
}

impl Default for ChunkCache {
    fn default() -> Self {
        let owner = NEXT_OWNER.fetch_add(1, Relaxed);
        Self { owner, has_entries: false.into(), has_overflowed: false.into() }
    }
}

impl ChunkCache {
    /// The value under a key, if the cache still has one of this type. It fails if the file that the
    /// value came from has changed.
    #[doc(hidden)]
    pub fn get<T: Any + Send + Sync>(&self, key: usize) -> Result<Option<Arc<T>>> {
        Ok(self.get_all(&[key])?.pop().flatten())
    }

    /// Keeps a value that takes `bytes` of memory and was decoded from `object`. Nothing is kept of a
    /// file that is growing, nor a value that is larger than the cache.
    #[doc(hidden)]
    pub fn insert(
        &self,
        key: usize,
        value: Arc<dyn Any + Send + Sync>,
        bytes: usize,
        object: &Object,
    ) -> Result<()> {
        let size = size()?;
        let bytes = bytes.saturating_add(ENTRY_BYTES);
        if bytes > size || object.is_growing() {
            return Ok(());
        }
        self.has_entries.store(true, Relaxed);
        let entry = Entry { value, bytes, object: object.clone() };
        let mut entries = ENTRIES.lock();
        entries.sorted_keys.insert((self.owner, key));
        let replaced = entries.by_key.put((self.owner, key), entry);
        entries.bytes = entries.bytes + bytes - replaced.as_ref().map_or(0, |entry| entry.bytes);
        let _dropped = entries.shrink_to(size);
        drop(entries);
        Ok(())
    }

    pub(super) fn get_all<T: Any + Send + Sync>(
        &self,
        keys: &[usize],
    ) -> Result<Vec<Option<Arc<T>>>> {
        if !self.has_entries.load(Relaxed) {
            return Ok(vec![None; keys.len()]);
        }
        let mut objects = Vec::<Object>::new();
        let mut entries = ENTRIES.lock();
        let find = |key: &usize| {
            let entry = entries.by_key.get(&(self.owner, *key))?;
            if !objects.last().is_some_and(|last| last.is_same(&entry.object)) {
                objects.push(entry.object.clone());
            }
            entry.value.clone().downcast().ok()
        };
        let values = Vec::from_iter(keys.iter().map(find));
        drop(entries);
        require_unchanged(objects)?;
        HITS.fetch_add(values.iter().flatten().count() as u64, Relaxed);
        Ok(values)
    }

    /// Whether the cache is large enough for a value of this size.
    pub(crate) fn could_hold(bytes: usize) -> Result<bool> {
        Ok(bytes.saturating_add(ENTRY_BYTES) <= size()?)
    }

    /// Decides how much may be kept by a read that would like to keep `bytes`.
    ///
    /// A read that wants more than the cache holds would push out everything else, and then its own
    /// chunks before they are used again. So it keeps nothing. If such reads repeat, they form a loop,
    /// which gains from the part that fits the free room.
    pub(super) fn admission(&self, bytes: usize) -> Result<Admission> {
        if bytes == 0 {
            return Ok(Admission(0.into()));
        }
        let size = size()?;
        let room = if bytes <= size {
            size
        } else if self.has_overflowed.swap(true, Relaxed) {
            size.saturating_sub(ENTRIES.lock().bytes)
        } else {
            0
        };
        Ok(Admission(room.into()))
    }

    pub(super) fn count_decoded() {
        DECODED.fetch_add(1, Relaxed);
    }

    pub(crate) fn clear(&self) {
        if !self.has_entries.swap(false, Relaxed) {
            return;
        }
        let mut entries = ENTRIES.lock();
        let Entries { by_key, sorted_keys, .. } = &mut *entries;
        let keys = Vec::from_iter(sorted_keys.range((self.owner, 0)..(self.owner + 1, 0)).copied());
        let remove = |key: &(u64, usize)| {
            sorted_keys.remove(key);
            by_key.pop(key)
        };
        let dropped = Vec::from_iter(keys.iter().filter_map(remove));
        entries.bytes -= dropped.iter().map(|entry| entry.bytes).sum::<usize>();
        drop(entries);
    }
}

fn require_unchanged(mut objects: Vec<Object>) -> Result<()> {
    objects.sort_by(|first, second| first.location().cmp(second.location()));
    objects.dedup_by(|first, second| first.is_same(second));
    let check = |object: &Object| Ok(object.require_unchanged()?);
    match objects.iter().any(Object::is_remote) {
        true => parallel::map_io(true, &objects, check).map(drop),
        false => objects.iter().try_for_each(check),
    }
}

impl Drop for ChunkCache {
    fn drop(&mut self) {
        self.clear();
    }
}

/// The bytes that one read may still add to the cache.
pub(super) struct Admission(AtomicUsize);

impl Admission {
    /// Takes the room for one more value, if there is enough.
    pub(super) fn reserve(&self, bytes: usize) -> bool {
        let less = |room: usize| room.checked_sub(bytes.saturating_add(ENTRY_BYTES));
        self.0.fetch_update(Relaxed, Relaxed, less).is_ok()
    }
}
