//! Memory for results: zeroed, aligned, and refused with an error when it would not fit.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use memmap2::MmapMut;

use crate::{Error, ErrorKind, Result};

pub(crate) const HUGE_PAGE: usize = 2 << 20;
/// Smaller requests are not worth a look at the free memory.
const CHECKED_FROM: u64 = 256 << 20;
const ADVICE: &str = "read it by partitions (set `chunks` to make them smaller), stream it, or select \
                      fewer rows or a slice";

/// Zeroed bytes, aligned for every element type.
pub(crate) struct Buffer {
    memory: Memory,
    start: usize,
    len: usize,
}

enum Memory {
    Heap(Vec<u128>),
    /// Untouched pages, so that each is first written by the thread that fills it.
    Pages(MmapMut),
}

impl Buffer {
    pub(crate) fn zeroed(len: usize) -> Result<Self> {
        if len < HUGE_PAGE {
            return Ok(Self::on_heap(len));
        }
        require(len as u64)?;
        let pages = MmapMut::map_anon(len.saturating_add(HUGE_PAGE));
        let pages = pages.map_err(|_| too_large(len as u64, None, ADVICE))?;
        let start = pages.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        // One fault then maps 2 MiB instead of 4 KiB. It is a hint, and may be refused.
        #[cfg(target_os = "linux")]
        let _ = pages.advise_range(memmap2::Advice::HugePage, start, len);
        Ok(Self { memory: Memory::Pages(pages), start, len })
    }

    fn on_heap(len: usize) -> Self {
        Self { memory: Memory::Heap(vec![0; len.div_ceil(size_of::<u128>())]), start: 0, len }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut copy = Self::on_heap(self.len);
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let all: &[u8] = match &self.memory {
            Memory::Heap(words) => bytemuck::cast_slice(words),
            Memory::Pages(pages) => pages,
        };
        &all[self.start..][..self.len]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        let all: &mut [u8] = match &mut self.memory {
            Memory::Heap(words) => bytemuck::cast_slice_mut(words),
            Memory::Pages(pages) => pages,
        };
        &mut all[self.start..][..self.len]
    }
}

/// Fails if `bytes` more would not fit. Linux grants such a request, and kills the process later.
pub(crate) fn require(bytes: u64) -> Result<()> {
    require_or_advise(bytes, ADVICE)
}

/// As [`require`], with advice of the caller's own.
pub(crate) fn require_or_advise(bytes: u64, advice: &str) -> Result<()> {
    match (bytes >= CHECKED_FROM).then(available).flatten() {
        Some(free) if bytes > free => Err(too_large(bytes, Some(free), advice)),
        _ => Ok(()),
    }
}

fn too_large(bytes: u64, free: Option<u64>, advice: &str) -> Error {
    let gib = |bytes: u64| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30));
    let limit =
        free.map_or("the system refuses that much".into(), |n| format!("{} is free", gib(n)));
    let message = format!("this read needs {} of memory, but {limit}; {advice}", gib(bytes));
    Error::new(ErrorKind::OutOfMemory, message)
}

/// Free memory and swap, within the limits of the process's control groups. Known on Linux only.
fn available() -> Option<u64> {
    let info = std::fs::read_to_string("/proc/meminfo").ok()?;
    let swap = counter(&info, "SwapFree:").unwrap_or(0) << 10;
    let machine = counter(&info, "MemAvailable:")? << 10;
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let rooms = groups.lines().flat_map(|line| {
        let mut parts = line.splitn(3, ':').skip(1);
        let controller = parts.next();
        let group = parts.next().unwrap_or_default();
        let folders = Path::new(group.trim_start_matches('/')).ancestors();
        folders.filter_map(move |folder| match controller {
            Some("") => room_in("/sys/fs/cgroup", folder, "memory.max", "anon"),
            Some("memory") => {
                room_in("/sys/fs/cgroup/memory", folder, "memory.limit_in_bytes", "total_rss")
            }
            _ => None,
        })
    });
    Some(rooms.fold(machine, u64::min).saturating_add(swap))
}

/// A control group's limit, less what it holds and cannot drop.
fn room_in(root: &str, group: &Path, limit_file: &str, used_counter: &str) -> Option<u64> {
    let read = |name| std::fs::read_to_string(Path::new(root).join(group).join(name)).ok();
    let limit: u64 = read(limit_file)?.trim().parse().ok()?;
    Some(limit.saturating_sub(counter(&read("memory.stat")?, used_counter)?))
}

fn counter(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next() == Some(name)).then(|| words.next()?.parse().ok())?
    })
}
