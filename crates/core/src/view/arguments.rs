//! The arguments that core applies for every driver of tables that does not apply them itself.

use arrow_schema::Fields;
use serde::Deserialize;

use super::projected::ProjectedTable;
use super::{FilteredTable, PathColumns};
use crate::plugin::folder::Folder;
use crate::plugin::path_fields::{Switch, may_have_fields};
use crate::plugin::{Args, DataSource, Driver, is_pandas_index, parse_arguments};
use crate::{Error, ErrorKind, Mapping, Result};

pub(crate) const TABLE_ARGUMENTS: [&str; 4] =
    ["columns", "where", "path_as_pattern", "include_path_column"];

const PATH_ARGUMENTS: [&str; 3] =
    ["path_as_pattern", "include_path_column", PathColumns::WORKER_ARGUMENT];

#[derive(Deserialize)]
struct PathOptions {
    path_as_pattern: Option<Switch>,
    include_path_column: Option<Switch>,
}

#[derive(Deserialize)]
struct Options {
    columns: Option<Vec<String>>,
    #[serde(rename = "where")]
    condition: Option<String>,
}

/// Opens a source, and applies those of the table arguments that its driver leaves to core. A driver that
/// does not [list its arguments](Driver::arguments) gets them all.
pub(crate) fn open_selected(driver: &dyn Driver, args: &mut Args) -> Result<Box<dyn DataSource>> {
    let leaves_path_to_core =
        || driver.arguments().is_some_and(|declared| !declared.contains(&"path_as_pattern"));
    if PATH_ARGUMENTS.iter().any(|name| is_given(args, name)) && leaves_path_to_core() {
        return open_and_select(driver, args, true);
    }
    let applies_selection = |declared: Vec<&str>| {
        declared.contains(&"where") || (declared.contains(&"columns") && !is_given(args, "where"))
    };
    let has_selection = is_given(args, "columns") || is_given(args, "where");
    let opened = if has_selection && !driver.arguments().is_none_or(applies_selection) {
        open_and_select(driver, args, false)
    } else {
        open_files(driver, args)
    };
    // The driver goes first, since braces may be a part of a name, or a syntax of its own.
    match opened {
        Err(error) if is_unmatched_pattern(args, &error) && leaves_path_to_core() => {
            args.forget_locations();
            open_and_select(driver, args, true)
        }
        opened => opened,
    }
}

/// Whether a path that names nothing as it is written may be a pattern with `{field}`s.
pub(crate) fn is_unmatched_pattern(args: &Args, error: &Error) -> bool {
    error.kind() == ErrorKind::NotFound && may_have_fields(args)
}

fn is_given(args: &Args, name: &str) -> bool {
    args.config().args.contains_key(name)
}

/// Opens the driver's source. If it cannot open a folder, it gets the files in the folder instead.
fn open_files(driver: &dyn Driver, args: &mut Args) -> Result<Box<dyn DataSource>> {
    let error = match driver.open(args) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidArgument) => {
            error
        }
        opened => return opened,
    };
    let Some(folder) = Folder::named_by(args)? else { return Err(error) };
    let files = folder.files_of(driver, args.storage())?;
    if files.is_empty() {
        return Err(error);
    }
    args.set_files(files);
    driver.open(args)
}

fn open_and_select(
    driver: &dyn Driver,
    args: &mut Args,
    with_path_columns: bool,
) -> Result<Box<dyn DataSource>> {
    let original = args.config().args.clone();
    let opened = open_without_arguments(driver, args, with_path_columns);
    *args.values_mut() = original;
    let (table, Options { columns, condition }) = opened?;

    let all = match table.schema().columns() {
        _ if columns.is_none() && condition.is_none() => return Ok(table),
        Some(all) => all.fields(),
        None => {
            let cause = "`columns` and `where` need a table, and this is an array";
            return Err(Error::invalid_argument(cause));
        }
    };
    let names = match columns {
        Some(chosen) => with_index(all, chosen),
        None => all.iter().map(|field| field.name().clone()).collect(),
    };
    Ok(match condition {
        Some(condition) => Box::new(FilteredTable::new(table, &names, &condition)?),
        None => Box::new(ProjectedTable::new(table, &names)?),
    })
}

/// Takes core's arguments out of `args`, and gives the table to which the selection is still to be applied.
fn open_without_arguments(
    driver: &dyn Driver,
    args: &mut Args,
    with_path_columns: bool,
) -> Result<(Box<dyn DataSource>, Options)> {
    let options: Options = parse_arguments(take(args, &["columns", "where"]))?;
    let path_columns = with_path_columns.then(|| take_path_columns(args)).transpose()?;
    // The condition may name any column, so the driver is asked for all. If its files only agree in the
    // chosen ones, the condition can only name those.
    let table = open_files(driver, args).or_else(|error| {
        let takes_columns = driver.arguments().is_some_and(|all| all.contains(&"columns"));
        let Some(mut stored) = options.columns.clone().filter(|_| takes_columns) else {
            return Err(error);
        };
        stored.retain(|name| !path_columns.as_ref().is_some_and(|found| found.has_column(name)));
        args.values_mut().insert("columns".to_owned(), stored.into());
        driver.open(args)
    })?;
    let table = match path_columns {
        Some(found) => found.add_to(table)?,
        None => table,
    };
    Ok((table, options))
}

fn take_path_columns(args: &mut Args) -> Result<PathColumns> {
    let options: PathOptions = parse_arguments(take(args, &PATH_ARGUMENTS[..2]))?;
    let found =
        PathColumns::find(args, options.path_as_pattern.as_ref(), options.include_path_column);
    args.values_mut().shift_remove(PathColumns::WORKER_ARGUMENT);
    found
}

/// The chosen columns, after the levels of pandas' index, which a frame keeps whatever is chosen.
fn with_index(all: &Fields, chosen: Vec<String>) -> Vec<String> {
    let levels =
        all.iter().filter(|field| is_pandas_index(field)).map(|field| field.name().clone());
    [Vec::from_iter(levels.filter(|level| !chosen.contains(level))), chosen].concat()
}

fn take(args: &mut Args, names: &[&str]) -> Mapping {
    names.iter().filter_map(|name| args.values_mut().shift_remove_entry(*name)).collect()
}
