mod cache;
mod check;
mod describe;
#[cfg(feature = "device")]
mod devices;
mod export;
mod follow;
mod head;
mod index;
mod inspect;
mod list;
#[cfg(feature = "plot")]
mod plot;

use clap::CommandFactory;
use serde_json::json;
use sourcebook::Registry;
use sourcebook::catalogs::Lock;

use crate::args::{Cli, Command};
use crate::opener::Opener;
use crate::output::{Outcome, Output};
use crate::table::{self, Column};
use crate::target::mapping;

pub(crate) fn run(command: Command, opener: &Opener<'_>, output: &mut Output) -> Outcome {
    let open_catalog = |path: &str| opener.catalog(path);
    match command {
        Command::List { catalog, options } => list::run(&open_catalog(&catalog)?, &options, output),
        Command::Describe { catalog, entry, parameters } => {
            describe::run(&open_catalog(&catalog)?, &entry, &mapping(&parameters), output)
        }
        Command::Inspect { target } => inspect::run(&target, opener, output),
        Command::Head { target, count, follow: true, wait, part } => {
            let source = if wait { follow::wait_for(&target, opener) } else { target.open(opener) };
            follow::run(source?, opener.registry, count, &part, output)
        }
        Command::Head { target, count, follow: false, part, .. } => {
            let count = head::row_count(count, &part);
            let (source, part) = part.apply_slice(target.open_for(opener, &part)?)?;
            head::run(&source, count, &part, output)
        }
        Command::Export { target, to, raw_text, part } => {
            let (source, part) = part.apply_slice(target.open_for(opener, &part)?)?;
            export::run(&source, &part, &to, raw_text, output)
        }
        #[cfg(not(feature = "plot"))]
        Command::Plot { .. } => Err(crate::features::missing("plot", "plot").into()),
        #[cfg(feature = "plot")]
        Command::Plot { target, compared, options, part } => {
            plot::run(&plot::open_all(&target, &compared, &part, opener)?, &part, options, output)
        }
        Command::Init { folder, to } => check::init(&folder, to, opener, output),
        Command::Check { catalog, lock, locked } => {
            let lock = if lock {
                Lock::Write
            } else if locked {
                Lock::Verify
            } else {
                Lock::Ignore
            };
            check::check(&open_catalog(&catalog)?, lock, output)
        }
        Command::Index { target, to, classes_to } => {
            index::run(&target, to.as_deref(), classes_to.as_deref(), opener, output)
        }
        #[cfg(not(feature = "device"))]
        Command::Devices => Err(crate::features::missing("devices", "device").into()),
        #[cfg(feature = "device")]
        Command::Devices => devices::run(output),
        Command::Cache { action, folder } => cache::run(action, folder, output),
        Command::Drivers => drivers(opener.registry, output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sourcebook", &mut script);
            output.line(&String::from_utf8_lossy(&script))
        }
    }
}

fn drivers(registry: &Registry, output: &mut Output) -> Outcome {
    let mut drivers = Vec::from_iter(registry.drivers());
    drivers.sort_by_key(|driver| driver.name());
    let drivers = || {
        drivers.iter().map(|driver| {
            (driver.name(), driver.description(), driver.arguments().unwrap_or_default())
        })
    };
    if output.wants_json {
        let entry = |(name, description, arguments)| json!({"name": name, "description": description, "arguments": arguments});
        return output.json(&drivers().map(entry).collect());
    }
    let columns = [
        Column::titled("name", drivers().map(|(name, ..)| name)),
        Column::titled("reads", drivers().map(|(_, description, _)| description)),
        Column::titled(
            "arguments besides path",
            drivers().map(|(.., arguments)| arguments.join(", ")),
        ),
    ];
    table::print(&columns, output)
}
