//! The `alias` driver.

use std::cell::Cell;

use serde_json::Value;
use sourcebook_core::plugin::{Args, DataSource, Driver};
use sourcebook_core::{Catalog, Error, ErrorKind, Mapping, Result, SourceConfig};

use crate::driver_names::ALIAS;
use crate::field;

const ALIAS_ARGUMENTS: [&str; 4] = ["target", "mapping", "kwargs", "cat_kwargs"];
const MAX_DEPTH: usize = 16;

thread_local! {
    /// How many aliases this thread is following, through whatever catalogs.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// The `alias` driver: another name for an entry of this or another catalog.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct AliasDriver;

impl Driver for AliasDriver {
    fn name(&self) -> &str {
        ALIAS[0]
    }

    fn description(&self) -> &str {
        "Another name for an entry of this or another catalog"
    }

    fn aliases(&self) -> &[&str] {
        &ALIAS[1..]
    }

    fn open(&self, _args: &Args) -> Result<Box<dyn DataSource>> {
        Err(Error::invalid_argument("an alias works only as an entry of a catalog"))
    }

    fn redirect(
        &self,
        config: &SourceConfig,
        catalog: &Catalog,
        given: &Mapping,
    ) -> Result<Option<SourceConfig>> {
        if DEPTH.get() >= MAX_DEPTH {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("the alias leads to itself, or through more than {MAX_DEPTH} others"),
            ));
        }
        DEPTH.set(DEPTH.get() + 1);
        let target = follow(config, catalog, given);
        DEPTH.set(DEPTH.get() - 1);
        target.map(Some)
    }
}

fn follow(config: &SourceConfig, catalog: &Catalog, given: &Mapping) -> Result<SourceConfig> {
    let args = Value::from(config.args.clone());
    let mapping = field::section(&args, "mapping")?;
    let mut target = field::text(args.get("target"));
    if target.is_empty() {
        return Err(Error::invalid_argument("an alias needs the argument 'target'"));
    } else if !mapping.is_empty() {
        let unknown = || Error::unknown_name("target", &target, mapping.keys());
        target = field::text(Some(mapping.get(&target).ok_or_else(unknown)?));
    }

    // The target gets `kwargs`, every argument that is not the alias's own, and the catalog's parameters.
    let mut values = field::section(&args, "kwargs")?;
    let passed_on =
        config.args.iter().filter(|(name, _)| !ALIAS_ARGUMENTS.contains(&name.as_str()));
    values.extend(passed_on.map(|(name, value)| (name.clone(), value.clone())));
    let mut resolved = match target
        .rsplit_once(':')
        .filter(|_| catalog.entries().iter().all(|entry| entry.name != target))
    {
        Some((location, name)) => {
            let mut other =
                SourceConfig::path(location).with_args(&field::section(&args, "cat_kwargs")?);
            other.base = config.base.clone();
            other.access = config.access.clone();
            if catalog.config().args.get("getenv") == Some(&Value::Bool(false)) {
                other = other.arg("getenv", false);
            }
            catalog.registry().open_catalog(&other)?.configure(name, &values)?
        }
        None => {
            let shared = catalog
                .parameters()
                .iter()
                .filter_map(|parameter| given.get_key_value(&parameter.name));
            values.extend(shared.map(|(name, value)| (name.clone(), value.clone())));
            catalog.configure(&target, &values)?
        }
    };
    resolved.metadata.extend(config.metadata.clone());
    Ok(resolved)
}
