use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

/// How many requests the process has in flight: 96, or fewer if it may open few files. Each takes a
/// socket, and perhaps some files in the cache.
#[doc(hidden)]
pub fn max_requests() -> usize {
    static LIMIT: LazyLock<u64> =
        LazyLock::new(|| getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 6);
    (*LIMIT).clamp(2, 96) as usize
}
