use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use indicatif::HumanDuration;
use serde_json::json;
use sourcebook::plugin::storage::ByteSize;
use sourcebook::{Cache, CacheEntry, Error};

use crate::args::CacheAction;
use crate::output::{Outcome, Output, note};
use crate::table::{self, Column};

pub(super) fn run(
    action: Option<CacheAction>,
    folder: Option<PathBuf>,
    output: &mut Output,
) -> Outcome {
    let cache = folder.map_or_else(Cache::from_env, Cache::at).map_err(Error::from)?;
    let folder = cache.folder().display();
    if let Some(CacheAction::Clear) = action {
        let freed = cache.clear().map_err(Error::from)?;
        note(&format!("removed {} from {folder}", ByteSize(freed)));
        return if output.wants_json { output.json(&json!({"freed": freed})) } else { Ok(()) };
    }
    let entries = cache.list().map_err(Error::from)?;
    if output.wants_json {
        return output.json(&json!(entries));
    }
    let age = |entry: &CacheEntry| {
        let used = SystemTime::UNIX_EPOCH + Duration::from_secs(entry.last_used);
        format!("{} ago", HumanDuration(used.elapsed().unwrap_or_default()))
    };
    let columns = [
        Column::titled("kind", entries.iter().map(|entry| &entry.kind)),
        Column::titled("size", entries.iter().map(|entry| ByteSize(entry.size).to_string())),
        Column::titled("used", entries.iter().map(age)),
        Column::titled("location", entries.iter().map(|entry| &entry.location)),
    ];
    if !entries.is_empty() {
        table::print(&columns, output)?;
        output.finish()?;
    }
    let total = ByteSize(entries.iter().map(|entry| entry.size).sum());
    note(&format!("{total} of at most {}, in {folder}", ByteSize(cache.limit())));
    Ok(())
}
