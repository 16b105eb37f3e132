//! The arguments `columns` and `where`, which core applies for every driver of tables that does not
//! apply them itself.

use serde::Deserialize;

use super::FilteredTable;
use super::projected::ProjectedTable;
use crate::plugin::{Args, DataSource, Driver, parse_arguments};
use crate::{Error, Mapping, Result};

pub(crate) const TABLE_ARGUMENTS: [&str; 2] = ["columns", "where"];

#[derive(Deserialize)]
struct Options {
    columns: Option<Vec<String>>,
    #[serde(rename = "where")]
    condition: Option<String>,
}

/// Opens a source, and applies those of the two arguments that its driver leaves to core. A driver that
/// does not [list its arguments](Driver::arguments) gets them all.
pub(crate) fn open_selected(driver: &dyn Driver, args: &mut Args) -> Result<Box<dyn DataSource>> {
    let is_given = |name: &str| args.config().args.contains_key(name);
    let declared = TABLE_ARGUMENTS.into_iter().any(is_given).then(|| driver.arguments()).flatten();
    let Some(declared) = declared else { return driver.open(args) };
    if declared.contains(&"where") || (declared.contains(&"columns") && !is_given("where")) {
        return driver.open(args);
    }
    let original = args.config().args.clone();
    let mut given = Mapping::new();
    for name in TABLE_ARGUMENTS {
        given.extend(args.values_mut().shift_remove_entry(name));
    }
    // The condition may name any column, so the driver is asked for all. If its files only agree in the
    // chosen ones, the condition can only name those.
    let opened = driver.open(args).or_else(|error| {
        let Some(columns) = given.get("columns").filter(|_| declared.contains(&"columns")) else {
            return Err(error);
        };
        args.values_mut().insert("columns".to_owned(), columns.clone());
        driver.open(args)
    });
    *args.values_mut() = original;

    let Options { columns, condition } = parse_arguments(given)?;
    let table = opened?;
    let all = match table.schema().columns() {
        _ if columns.is_none() && condition.is_none() => return Ok(table),
        Some(all) => all.fields().iter().map(|field| field.name().clone()),
        None => {
            let cause = "`columns` and `where` need a table, and this is an array";
            return Err(Error::invalid_argument(cause));
        }
    };
    let names = columns.unwrap_or_else(|| all.collect());
    Ok(match condition {
        Some(condition) => Box::new(FilteredTable::new(table, &names, &condition)?),
        None => Box::new(ProjectedTable::new(table, &names)?),
    })
}
