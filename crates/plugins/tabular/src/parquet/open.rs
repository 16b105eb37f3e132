//! Opens the files that a source needs, and applies its arguments.

use std::collections::HashSet;

use arrow_schema::{FieldRef, Fields, Schema};
use sourcebook_core::plugin::path_fields::{PathField, Switch, append_fields, pattern_columns};
use sourcebook_core::plugin::{
    Args, DataSource, FilteredTable, Predicate, column_positions, find_field, parallel,
};
use sourcebook_core::{Error, ErrorKind, Result};

use super::columns::{self, Part};
use super::file::File;
use super::filters::Filters;
use super::folder::{self, DataFile};
use super::footer::decode_arrow_schema;
use super::index::{self, Unnamed};
use super::options::{IndexChoice, Options};
use super::pruning::files_that_may_match;
use super::samples::ImageTable;
use super::table::ParquetSource;

/// The arguments `where` and `filters`.
struct Condition<'a> {
    text: Option<&'a str>,
    filters: Option<Filters>,
}

impl<'a> Condition<'a> {
    fn new(options: &'a Options) -> Result<Option<Self>> {
        let filters =
            options.filters.as_ref().map(Filters::parse).transpose().map_err(in_filters)?;
        let condition = Self { text: options.condition.as_deref(), filters: filters.flatten() };
        Ok(Some(condition).filter(|it| it.text.is_some() || it.filters.is_some()))
    }

    /// The names in it that may be columns or their fields.
    fn names(&self) -> Vec<String> {
        let mut names = self.text.map(Predicate::names_in).unwrap_or_default();
        names.extend(self.filters.iter().flat_map(Filters::columns).cloned());
        names
    }

    /// Both arguments as one condition on these columns.
    fn text(&self, columns: &Schema) -> Result<String> {
        let Some(filters) = &self.filters else { return Ok(self.text.unwrap_or_default().into()) };
        let filters = filters.to_condition(columns.fields()).map_err(in_filters)?;
        Predicate::new(&filters, columns).map_err(in_filters)?;
        let Some(text) = self.text else { return Ok(filters) };
        // Checked alone, since brackets around it could pair with stray ones within.
        Predicate::new(text, columns)?;
        Ok(format!("({text}) and ({filters})"))
    }

    /// The files that their paths do not rule out, in a table of these columns, which end with `keys`.
    /// If the condition does not fit the columns, those are all files.
    fn files_in(&self, files: &[DataFile], columns: Fields, keys: &[PathField]) -> Vec<usize> {
        let first_key = columns.len() - keys.len();
        let columns = Schema::new(columns);
        let field_of = |file: usize, column: usize| {
            let name = &keys[column.checked_sub(first_key)?].name;
            files[file].path_columns().find(|field| field.name == *name)
        };
        let may_match = self.text(&columns).and_then(|text| {
            files_that_may_match(
                &Predicate::new(&text, &columns)?,
                &columns,
                files.len(),
                &field_of,
            )
        });
        may_match
            .map_or_else(|_| (0..files.len()).collect(), |it| it.values().set_indices().collect())
    }
}

fn in_filters(error: Error) -> Error {
    error.at("argument 'filters'")
}

pub(super) fn open(args: &Args, options: &Options) -> Result<Box<dyn DataSource>> {
    let condition = Condition::new(options)?;
    let files = data_files(args, options)?;
    let (mut parts, skipped) = match &condition {
        Some(condition) if files[0].path_columns().next().is_some() => {
            open_matching(args, options, &files, condition)?
        }
        _ => (open_parts(args, options, files.iter())?, Vec::new()),
    };
    let unnamed = match (&options.schema, &options.path_columns) {
        (Some(_), _) => Unnamed::All,
        (None, Some(_)) => Unnamed::None,
        (None, None) => Unnamed::Telling { starts: count_starts(args, options, &parts, &skipped)? },
    };
    index::add_range_columns(&mut parts, &unnamed);

    let levels = index::levels(&parts, options.index.as_ref());
    let shown = options.columns.clone().map(|mut names| {
        // The index is kept whatever columns are chosen, as in pandas. With a schema it is among them.
        let is_missing = |level: &&String| options.schema.is_none() && !names.contains(level);
        let missing = Vec::from_iter(levels.iter().filter(is_missing).cloned());
        names.extend(missing);
        names
    });
    let fields = match &options.schema {
        Some(text) => {
            let fields = decode_arrow_schema(text)?.fields;
            add_null_columns(&mut parts[0], &fields)?;
            columns::unify(&mut parts, &fields, false)?
        }
        None => {
            let first = first_columns(&parts[0], shown.as_deref(), &levels, condition.as_ref());
            let first = first.map_err(|error| error.in_file(&parts[0].file.object))?;
            let mut fields = columns::unify(&mut parts, &first, shown.is_none())?;
            if matches!(options.index, Some(IndexChoice::None | IndexChoice::Named(_))) {
                index::unmark_other_levels(&mut fields, &levels);
            }
            index::mark_levels(&mut fields, &levels, &parts[0]);
            fields
        }
    };
    let all_names = || fields.iter().map(|field| field.name().clone()).collect();
    let names = condition.as_ref().map(|_| shown.unwrap_or_else(all_names));
    let by_group = !matches!(options.split_row_groups, Some(Switch::Off));
    let mut table = ParquetSource::new(parts, fields, by_group)?;
    table.skipped_files = skipped.iter().map(|file| file.location.clone()).collect();
    let Some((condition, names)) = condition.zip(names) else {
        return ImageTable::wrap(table, options);
    };
    let text = condition.text(&table.fields)?;
    Ok(Box::new(FilteredTable::new(Box::new(table), &names, &text)?))
}

fn data_files(args: &Args, options: &Options) -> Result<Vec<DataFile>> {
    let Some(given) = options.path_columns.clone() else {
        let fields = pattern_columns(args, options.path_as_pattern.as_ref())?;
        return folder::data_files(args, fields, options.include_path_column.as_ref());
    };
    let fields = serde_json::from_value(given).map_err(Error::invalid_argument)?;
    Ok(vec![DataFile { location: args.location()?.clone(), fields, keys: Vec::new(), name: None }])
}

fn open_part(args: &Args, options: &Options, data_file: &DataFile) -> Result<Part> {
    let file = File::open(args.storage().open(&data_file.location)?, options.int96_unit());
    Ok(Part::new(file.map_err(|error| error.in_file(&data_file.location))?, data_file))
}

fn open_parts<'a>(
    args: &Args,
    options: &Options,
    files: impl Iterator<Item = &'a DataFile>,
) -> Result<Vec<Part>> {
    let files = Vec::from_iter(files);
    let is_remote = files.iter().any(|file| file.location.is_remote());
    parallel::map_io(is_remote, files, |file| open_part(args, options, file))
}

/// Opens only the files that their paths do not rule out, or else one, for the table's columns. It gives
/// the other files too.
fn open_matching<'a>(
    args: &Args,
    options: &Options,
    files: &'a [DataFile],
    condition: &Condition<'_>,
) -> Result<(Vec<Part>, Vec<&'a DataFile>)> {
    // What a condition means depends on the stored columns, so one footer is needed first. A condition on
    // paths alone tells which one will not be read in vain.
    let keys = Vec::from_iter(files[0].path_columns().cloned());
    let mut key_fields = Vec::new();
    let likely = append_fields(&mut key_fields, &keys).ok();
    let likely =
        likely.and_then(|()| condition.files_in(files, key_fields.into(), &keys).first().copied());
    let sample_at = likely.unwrap_or(0);
    let mut sample = [open_part(args, options, &files[sample_at])?];
    index::add_range_columns(&mut sample, &Unnamed::All);
    let [mut sample] = sample;

    let columns = sample.fields().map_err(|error| error.in_file(&sample.file.object))?;
    sample.range_columns.clear();
    let mut kept = condition.files_in(files, columns, &sample.path_columns);
    if kept.is_empty() {
        kept.push(sample_at);
    }
    let others = kept.iter().filter(|at| **at != sample_at).map(|at| &files[*at]);
    let mut parts = open_parts(args, options, others)?;
    if let Ok(at) = kept.binary_search(&sample_at) {
        parts.insert(at, sample);
    }
    let skipped = (0..files.len()).filter(|at| kept.binary_search(at).is_err());
    Ok((parts, skipped.map(|at| &files[at]).collect()))
}

/// Where an index that only counts rows may start: at 0, and where that of any file stops. The footers of
/// the `skipped` files are read only if they can tell such an index from labels.
fn count_starts(
    args: &Args,
    options: &Options,
    parts: &[Part],
    skipped: &[&DataFile],
) -> Result<HashSet<i64>> {
    let mut starts = HashSet::from_iter(parts.iter().filter_map(index::stop).chain([0]));
    if parts.iter().filter_map(index::unnamed_start).any(|start| !starts.contains(&start)) {
        // The source does not need these files, so one that is damaged is no error.
        let stop = |file: &&DataFile| match open_part(args, options, file) {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(None),
            part => Ok(index::stop(&part?)),
        };
        let is_remote = skipped.iter().any(|file| file.location.is_remote());
        starts.extend(parallel::map_io(is_remote, skipped, stop)?.into_iter().flatten());
    }
    Ok(starts)
}

/// The columns of the table, with the first file's types: those that are `shown`, and the condition's.
fn first_columns(
    first: &Part,
    shown: Option<&[String]>,
    levels: &[String],
    condition: Option<&Condition<'_>>,
) -> Result<Vec<FieldRef>> {
    let all = first.fields()?;
    let Some(shown) = shown else {
        let names = Vec::from_iter(all.iter().map(|field| field.name().as_str()));
        column_positions(levels, &names).map_err(|error| error.at("argument 'index'"))?;
        return Ok(all.to_vec());
    };
    let mut fields = columns::select(&all, shown)?;
    let mut names: HashSet<&String> = shown.iter().collect();
    for name in condition.map(Condition::names).unwrap_or_default() {
        let column = find_field(&all, &name).map(|(path, _)| &all[path[0]]);
        fields.extend(column.filter(|column| names.insert(column.name())).cloned());
    }
    Ok(fields)
}

/// In a worker's file, the columns that stand for the index of another file are null.
fn add_null_columns(part: &mut Part, table: &Fields) -> Result<()> {
    let own = part.fields()?;
    let names: HashSet<&String> = own.iter().map(|field| field.name()).collect();
    let is_absent = |name: &&String| !names.contains(name) && find_field(&own, name).is_none();
    let absent = table.iter().map(|field| field.name()).filter(is_absent);
    part.range_columns.extend(absent.map(|name| (name.clone(), None)));
    Ok(())
}
