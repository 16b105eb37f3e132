mod cache;
mod catalog;
mod check;
mod devices;
mod export;
mod follow;
mod head;
mod index;
mod inspect;
pub(crate) mod plot;

use clap::CommandFactory;
use serde_json::{Value, json};
use sourcebook::Registry;
use sourcebook::catalogs::Lock;

use crate::args::{Cli, Command};
use crate::opener::Opener;
use crate::output::{Outcome, Output};
use crate::table::{self, Column};
use crate::what::mapping;

pub(crate) fn run(command: Command, opener: &Opener<'_>, output: &mut Output) -> Outcome {
    let open_catalog = |path: &str| opener.catalog(path);
    match command {
        Command::List { catalog, recursive, search } => {
            catalog::list(&open_catalog(&catalog)?, recursive, search.as_deref(), output)
        }
        Command::Describe { catalog, entry, parameters } => {
            catalog::describe(&open_catalog(&catalog)?, &entry, &mapping(&parameters), output)
        }
        Command::Inspect { what } => inspect::run(what.open(opener)?.schema(), output),
        Command::Head { what, count, follow: true, part } => {
            follow::run(what.open(opener)?, opener.registry, count, &part, output)
        }
        Command::Head { what, count, follow: false, part } => {
            head::run(&what.open(opener)?, count, &part, output)
        }
        Command::Export { what, to, raw_text, part } => {
            export::run(&what.open(opener)?, &part, &to, raw_text, output)
        }
        Command::Plot { what, options, part } => {
            plot::run(&what.open(opener)?, &part, options, output)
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
        Command::Index { what, to, classes_to } => {
            index::run(&what, to.as_deref(), classes_to.as_deref(), opener, output)
        }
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

/// Names and values in two columns, with the keys of a mapping indented below its name.
#[derive(Default)]
struct Fields(Vec<(String, String)>);

impl Fields {
    fn push(&mut self, name: &str, value: impl ToString) {
        self.0.push((name.to_owned(), value.to_string()));
    }

    fn push_section(&mut self, name: &str, rows: impl IntoIterator<Item = (String, String)>) {
        let mut rows = rows.into_iter().map(|(key, value)| (format!("  {key}"), value)).peekable();
        if rows.peek().is_some() {
            self.push(name, "");
            self.0.extend(rows);
        }
    }

    fn push_mapping(&mut self, name: &str, mapping: &Value) {
        let pairs = mapping.as_object().into_iter().flatten();
        self.push_section(name, pairs.map(|(key, value)| (key.clone(), plain(value))));
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            Column::text(self.0.iter().map(|(name, _)| name)),
            Column::text(self.0.iter().map(|(_, value)| value)),
        ]
    }
}

/// A value for people: text has no quotes.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
