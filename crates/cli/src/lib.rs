//! Sourcebook's command line, as a library: parse, call, print.

mod args;
mod commands;
mod datasets;
#[cfg(not(all(feature = "device", feature = "plot")))]
mod features;
mod fields;
mod opener;
mod output;
mod progress;
mod table;
mod target;

use std::ffi::OsString;

use clap::Parser;
use sourcebook::Registry;
pub use sourcebook::registry;

use crate::output::{Failure, Output};

/// Runs the command with these drivers, and gives its exit status: 0, 1 for a failure, 2 for wrong usage.
///
/// The first argument is the program's name. This wraps the process's panic hook, and an export
/// handles SIGINT and SIGTERM from then on, so call it from `main`.
pub fn run(arguments: impl IntoIterator<Item = OsString>, registry: &Registry) -> u8 {
    let cli = match args::Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            // The message may quote an argument, which may be a signed URL.
            let text = usage.to_string();
            match sourcebook::plugin::storage::redact(&text) {
                shown if shown == text => drop(usage.print()),
                shown => shown.lines().for_each(output::note),
            }
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let Some(opener) = opener::Opener::new(registry, &cli.remote) else {
        output::note("error: --storage-option expects NAME=VALUE");
        return 2;
    };
    sourcebook::silence_caught_panics();
    sourcebook::on_notice(|text| output::note(&format!("note: {text}")));
    let mut output = Output::new(cli.json);
    match commands::run(cli.command, &opener, &mut output).and_then(|()| output.finish()) {
        Ok(()) | Err(Failure::ClosedPipe) => 0,
        Err(Failure::Error(error)) => {
            output::note(&format!("error: {error}"));
            1
        }
    }
}
