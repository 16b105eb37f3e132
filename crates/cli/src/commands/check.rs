//! `check` and `init`.

use std::path::{Path, PathBuf};

use serde_json::json;
use sourcebook::catalogs::{CatalogBuilder, Check, Lock};
use sourcebook::{Catalog, Error};

use crate::opener::Opener;
use crate::output::{Outcome, Output, note};
use crate::progress::Progress;
use crate::table::{self, Column};

pub(super) fn check(catalog: &Catalog, lock: Lock, output: &mut Output) -> Outcome {
    let bar = Progress::start("Checking");
    let check = Check::run(catalog, lock)?;
    drop(bar);
    let outcomes = || check.outcomes.iter();
    if output.wants_json {
        output.json(&json!(check.outcomes))?;
    } else {
        let columns = [
            Column::text(outcomes().map(|outcome| if outcome.ok { "ok" } else { "FAILED" })),
            Column::text(outcomes().map(|outcome| &outcome.name)),
            Column::text(outcomes().map(|outcome| outcome.error.as_deref().unwrap_or_default())),
        ];
        table::print(&columns, output)?;
    }
    output.finish()?;
    match (outcomes().filter(|outcome| !outcome.ok).count(), &check.lock_file) {
        (0, Some(file)) if lock == Lock::Write => note(&format!("wrote {}", file.display())),
        (0, _) => {}
        (failed, _) => {
            let unwritten = if lock == Lock::Write { ", so no lock file was written" } else { "" };
            return Err(Error::invalid_data(format!(
                "{failed} of {} entries failed{unwritten}",
                outcomes().len()
            ))
            .into());
        }
    }
    Ok(())
}

pub(super) fn init(
    folder: &Path,
    to: Option<PathBuf>,
    opener: &Opener<'_>,
    output: &mut Output,
) -> Outcome {
    if let Some(existing) = to.as_ref().filter(|to| to.exists()) {
        return Err(Error::invalid_argument("it exists; remove it, or choose another name")
            .in_file(existing.display())
            .into());
    }
    let bar = Progress::start("Looking");
    let builder = CatalogBuilder::from_config(&opener.config(folder), opener.registry)?;
    drop(bar);
    for reason in builder.skipped().iter().chain(builder.passed_over()) {
        note(&format!("left out: {reason}"));
    }
    if let Some(to) = to {
        return Ok(builder.save(to)?);
    }
    // Where the shell sends the text to a file, its paths can start from that file's folder.
    let saved = std::fs::read_link("/proc/self/fd/1").ok().filter(|file| file.is_file());
    output.line(&builder.to_yaml(saved.as_deref().and_then(Path::parent))?)
}
