use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use sourcebook::{Error, Interrupt, Source};
use sourcebook_export::Export;

use crate::args::SelectionArgs;
use crate::output::{Outcome, Output, note};
use crate::progress::Progress;

pub(super) fn run(
    source: &Source,
    part: &SelectionArgs,
    to: &Path,
    raw_text: bool,
    output: &mut Output,
) -> Outcome {
    // The first signal lets the export remove its temporary file, and a second one ends it at once.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        let handled = flag::register_conditional_default(signal, interrupted.clone())
            .and_then(|_| flag::register(signal, interrupted.clone()));
        handled.map_err(Error::from)?;
    }
    let bar = Progress::start("Exporting");
    let export = Export::new(source).selection(part.selection(source)?).raw_text(raw_text);
    let export = export.on_progress(|progress| {
        bar.update(progress.done, progress.total);
        Ok(())
    });
    let report =
        Interrupt::when(move || interrupted.load(Ordering::Relaxed)).run(|| export.to_file(to))?;
    drop(bar);

    if report.guarded_cells > 0 {
        note(&format!(
            "note: put ' before {} text cell(s) that a spreadsheet would run as a formula; --raw-text keeps them as they are",
            report.guarded_cells
        ));
    }
    if output.wants_json {
        output.json(&json!({"path": to.to_string_lossy(), "rows": report.rows, "guarded_cells": report.guarded_cells}))?;
    }
    Ok(())
}
