//! Listing the cache, and removing what is past its limit.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use super::lock::Lock;
use super::{Cache, CacheEntry, ENTRIES, HIDDEN_KIND};
use crate::error::is_absent;
use crate::{PerProcess, Result};

/// Counting a full cache for each of many small files would take quadratic time, so after a count
/// that took `t`, the next waits for this many times `t`.
const PAUSE_FACTOR: u32 = 10;
/// A count that is this quick needs no pause.
const QUICK_COUNT: Duration = Duration::from_millis(5);
/// An unfinished file may belong to a writer whose lock cannot be seen from here, so it is only taken
/// for a leftover once it has not been written for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

static STATE: LazyLock<PerProcess<State>> = LazyLock::new(PerProcess::default);

#[derive(Default)]
struct State {
    in_use: Vec<Weak<str>>,
    /// For each folder: the bytes added since it was counted, and when to count it again.
    uncounted: HashMap<PathBuf, (u64, Instant)>,
}

/// This process does not evict an entry while one of these exists for it.
pub(super) struct InUse(#[allow(dead_code, reason = "it is only held")] Arc<str>);

impl InUse {
    pub(super) fn new(id: &str) -> Self {
        let id = Arc::from(id);
        let in_use = &mut STATE.lock().in_use;
        if in_use.len() == in_use.capacity() {
            in_use.retain(|id| id.strong_count() > 0);
            in_use.reserve(in_use.len());
        }
        in_use.push(Arc::downgrade(&id));
        Self(id)
    }
}

/// The files of one entry, or those in which it is being made.
struct StoredEntry {
    id: String,
    files: Vec<(PathBuf, Metadata)>,
    size: u64,
    /// When the entry was last used, or `None` if it is unfinished.
    used: Option<SystemTime>,
}

impl Cache {
    /// The entries, the most recently used first.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::Error::Io) if the folder cannot be read.
    pub fn list(&self) -> Result<Vec<CacheEntry>> {
        let describe = |stored: StoredEntry| {
            let record = self.record(&stored.id).filter(|record| record.kind != HIDDEN_KIND)?;
            Some(CacheEntry {
                path: self.data_file(&stored.id, &record.version),
                last_used: stored.used?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs(),
                kind: record.kind,
                location: record.location,
                size: record.size,
            })
        };
        Ok(self.stored()?.into_iter().rev().filter_map(describe).collect())
    }

    /// Removes every entry but those being made right now, and gives the bytes freed. Nothing else
    /// in the folder is touched.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::Error::Io) if the folder cannot be read or an entry cannot be removed.
    pub fn clear(&self) -> Result<u64> {
        let freed = self.stored()?.iter().map(|stored| self.remove(stored)).sum::<io::Result<_>>();
        freed.map_err(|error| self.failed(error))
    }

    /// Evicts the least recently used entries after `added` bytes were stored. The new entry is
    /// spared by name, since its lock does not protect it on every file system.
    pub(super) fn trim(&self, new_id: &str, added: u64) {
        let started = Instant::now();
        let spared: HashSet<Arc<str>> = {
            let mut state = STATE.lock();
            let (bytes, due) = state.uncounted.entry(self.folder.clone()).or_insert((0, started));
            *bytes += added;
            if started < *due && *bytes < self.limit / 100 {
                return;
            }
            *bytes = 0;
            state.in_use.iter().filter_map(Weak::upgrade).chain([new_id.into()]).collect()
        };
        // A failure to evict only costs disk space, so it is not reported.
        let all = self.stored().unwrap_or_default();
        let mut total: u64 = all.iter().map(|stored| stored.size).sum();
        for stored in all.iter().filter(|stored| !spared.contains(stored.id.as_str())) {
            if total > self.limit || stored.used.is_none() {
                total -= self.remove(stored).unwrap_or(0);
            }
        }
        if started.elapsed() > QUICK_COUNT {
            let due = Instant::now() + started.elapsed() * PAUSE_FACTOR;
            STATE
                .lock()
                .uncounted
                .entry(self.folder.clone())
                .and_modify(|(_, next_count)| *next_count = due);
        }
    }

    /// Gives the bytes freed.
    fn remove(&self, stored: &StoredEntry) -> io::Result<u64> {
        let Some(lock) = Lock::try_take(self.file(&stored.id, "lock"))? else { return Ok(0) };
        let mut freed = stored.size;
        for (path, metadata) in &stored.files {
            let age = metadata.modified()?.elapsed().unwrap_or_default();
            if stored.used.is_none() && age < ABANDONED_AFTER && *path != lock.part_file() {
                freed = freed.saturating_sub(metadata.len());
            } else {
                fs::remove_file(path).or_else(|e| if is_absent(&e) { Ok(()) } else { Err(e) })?;
            }
        }
        Ok(freed)
    }

    /// Every entry in the folder, the least recently used first.
    fn stored(&self) -> Result<Vec<StoredEntry>> {
        let files = match fs::read_dir(self.folder.join(ENTRIES)) {
            Err(error) if is_absent(&error) => return Ok(Vec::new()),
            other => other.map_err(|error| self.failed(error))?,
        };
        let mut entries = HashMap::new();
        for file in files.flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            let (Some((id, extension)), Ok(metadata)) = (name.split_once('.'), file.metadata())
            else {
                continue;
            };
            if id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                continue;
            }
            let new = || StoredEntry { id: id.to_owned(), files: Vec::new(), size: 0, used: None };
            let stored =
                entries.entry((id.to_owned(), extension.ends_with("part"))).or_insert_with(new);
            match extension {
                "lock" => continue,
                "json" => stored.used = metadata.modified().ok(),
                _ => stored.size += metadata.len(),
            }
            stored.files.push((file.path(), metadata));
        }
        let mut entries = Vec::from_iter(entries.into_values());
        // A killed holder's lock file comes after its other files, which are recognised by it.
        entries.sort_unstable_by_key(|stored| (stored.used, stored.files.is_empty()));
        Ok(entries)
    }
}
