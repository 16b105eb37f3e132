use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

/// How many requests the process has in flight: 96, or fewer if it may open few files. Each takes a
/// socket, and perhaps some files in the cache.
pub fn max_requests() -> usize {
    static MOST: LazyLock<u64> =
        LazyLock::new(|| getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 6);
    (*MOST).clamp(2, 96) as usize
}
