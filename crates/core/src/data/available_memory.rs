//! How much more memory the process can have. Linux grants more than that, and kills the process later.

use std::path::{Path, PathBuf};

use sourcebook_storage::ByteSize;

use crate::{Error, Result};

pub(super) const LIMIT_VARIABLE: &str = "SOURCEBOOK_MEMORY_LIMIT";

/// The limit that the user has set in place of the estimate.
pub(super) fn chosen_limit() -> Result<Option<u64>> {
    let Some(text) = std::env::var(LIMIT_VARIABLE).ok().filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let wrong =
        || Error::invalid_argument(format!("{LIMIT_VARIABLE} is '{text}', not a size like 20GiB"));
    Ok(Some(ByteSize::parse(&text).ok_or_else(wrong)?.0))
}

/// Free memory and swap, within the limits of the process's control groups. Known on Linux only.
pub(super) fn estimate() -> Option<u64> {
    let info = std::fs::read_to_string("/proc/meminfo").ok()?;
    let mut memory = (counter(&info, "MemAvailable:")? << 10) + zfs_cache().unwrap_or(0);
    let mut swap = counter(&info, "SwapFree:").unwrap_or(0) << 10;
    let mut both = u64::MAX;
    let lower = |room: &mut u64, limit: Option<u64>| *room = limit.unwrap_or(*room).min(*room);
    for line in std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default().lines() {
        let mut parts = line.splitn(3, ':').skip(1);
        let controller = parts.next();
        let path = parts.next().unwrap_or_default().trim_start_matches('/');
        for folder in Path::new(path).ancestors() {
            if controller == Some("") {
                let group = Group(Path::new("/sys/fs/cgroup").join(folder));
                lower(&mut memory, group.room("memory.max", &["anon"]));
                lower(&mut swap, group.room_for_swap());
            } else if controller == Some("memory") {
                // Version 1 limits memory, and the sum of memory and swap.
                let group = Group(Path::new("/sys/fs/cgroup/memory").join(folder));
                lower(&mut memory, group.room("memory.limit_in_bytes", &["total_rss"]));
                let used = ["total_rss", "total_swap"];
                lower(&mut both, group.room("memory.memsw.limit_in_bytes", &used));
            }
        }
    }
    Some(memory.saturating_add(swap).min(both))
}

/// What ZFS's cache gives back under pressure. Unlike the page cache, it is not in `MemAvailable`.
fn zfs_cache() -> Option<u64> {
    let statistics = std::fs::read_to_string("/proc/spl/kstat/zfs/arcstats").ok()?;
    counter(&statistics, "size")?.checked_sub(counter(&statistics, "c_min")?)
}

/// The folder of a control group.
struct Group(PathBuf);

impl Group {
    fn read(&self, file: &str) -> Option<String> {
        std::fs::read_to_string(self.0.join(file)).ok()
    }

    fn number(&self, file: &str) -> Option<u64> {
        self.read(file)?.trim().parse().ok()
    }

    /// A limit, less what the group holds and cannot drop.
    fn room(&self, limit_file: &str, used_counters: &[&str]) -> Option<u64> {
        let limit = self.number(limit_file)?;
        let statistics = self.read("memory.stat")?;
        let used = used_counters.iter().filter_map(|name| counter(&statistics, name)).sum();
        Some(limit.saturating_sub(used))
    }

    fn room_for_swap(&self) -> Option<u64> {
        let used = self.number("memory.swap.current").unwrap_or(0);
        Some(self.number("memory.swap.max")?.saturating_sub(used))
    }
}

/// The last number on the line that starts with `name`.
fn counter(text: &str, name: &str) -> Option<u64> {
    let line = text.lines().find(|line| line.split_whitespace().next() == Some(name))?;
    line.split_whitespace().rev().find_map(|word| word.parse().ok())
}
