//! Several files as one table.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{FieldRef, SchemaRef, TimeUnit};
use serde::Deserialize;
use serde_json::{Value, json};
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{
    Args, DataSource, Partitioning, RowBlock, column_positions, parallel, parse_arguments,
    read_partition_by_range,
};
use sourcebook_core::{Data, Error, Mapping, Result, Schema, Table};

use super::file::File;
use super::folder::{self, DataFile};
use super::image_columns::OnError;
use super::types::are_stored_alike;
use crate::path::{PathField, Switch, append_fields, pattern_columns, repeat};

/// A row group is cut only past this size, since each piece decodes its dictionaries again.
const MAX_PIECE_BYTES: usize = 64 << 20;
const MAX_BATCH_ROWS: usize = 1 << 17;
/// Fewer values than this are not worth a thread.
const PARALLEL_VALUES: usize = 1 << 16;

/// Options that change how pandas or Dask work, but not the values that are read.
pub(super) const IGNORED_OPTIONS: [&str; 9] = [
    "aggregate_files",
    "blocksize",
    "calculate_divisions",
    "categories",
    "dtype_backend",
    "engine",
    "gather_statistics",
    "ignore_metadata_file",
    "use_threads",
];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    columns: Option<Vec<String>>,
    split_row_groups: Option<Switch>,
    path_as_pattern: Option<Switch>,
    coerce_int96_timestamp_unit: Option<Int96Unit>,
    index: Option<Value>,
    filters: Option<Value>,
    pub(super) image: Option<String>,
    pub(super) label: Option<String>,
    pub(super) on_error: Option<OnError>,
    /// What the path gives the one file that a worker opens.
    #[serde(rename = "_path_columns")]
    path_columns: Option<Value>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Int96Unit {
    Ms,
    Us,
    Ns,
}

impl From<Int96Unit> for TimeUnit {
    fn from(unit: Int96Unit) -> Self {
        match unit {
            Int96Unit::Ms => Self::Millisecond,
            Int96Unit::Us => Self::Microsecond,
            Int96Unit::Ns => Self::Nanosecond,
        }
    }
}

impl Options {
    pub(super) fn parse(args: &Args) -> Result<Self> {
        let mut given = args.config().args.clone();
        given.retain(|name, _| !IGNORED_OPTIONS.contains(&name.as_str()));
        let options: Self = parse_arguments(given)?;
        let index = options.index.as_ref();
        let index =
            index.filter(|index| !matches!(Switch::try_from((*index).clone()), Ok(Switch::Off)));
        for (name, value) in [("index", index), ("filters", options.filters.as_ref())] {
            if let Some(value) = value.filter(|value| **value != json!([])) {
                return Err(Error::unsupported(format!(
                    "the option `{name}: {value}` is not supported, and ignoring it would change the result"
                )));
            }
        }
        Ok(options)
    }
}

pub(super) struct ParquetSource {
    schema: Schema,
    pub(super) fields: SchemaRef,
    parts: Vec<SourceFile>,
    /// The row groups of all files, except the empty ones.
    groups: Vec<RowGroup>,
}

struct SourceFile {
    file: File,
    path_columns: Vec<PathField>,
    /// Where each of the source's columns comes from in this file.
    origins: Vec<Origin>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Stored(usize),
    Path(usize),
    /// The writer saw only nulls, and so gave the column no type.
    Nulls,
}

pub(super) struct RowGroup {
    pub(super) part: usize,
    index: usize,
    pub(super) rows: Range<usize>,
    pub(super) bytes: usize,
}

impl RowGroup {
    /// How many of its rows are decoded into one batch.
    pub(super) fn batch_rows(&self) -> usize {
        self.rows_in(MAX_PIECE_BYTES).min(MAX_BATCH_ROWS)
    }

    /// How many of its rows hold about this many bytes.
    fn rows_in(&self, bytes: usize) -> usize {
        (bytes / self.bytes.div_ceil(self.rows.len()).max(1)).max(1)
    }
}

impl ParquetSource {
    pub(super) fn open(args: &Args, options: &Options) -> Result<Self> {
        let data_files = match options.path_columns.clone() {
            Some(given) => {
                let fields = serde_json::from_value(given).map_err(Error::invalid_argument)?;
                vec![DataFile { location: args.location()?.clone(), fields, keys: Vec::new() }]
            }
            None => {
                folder::data_files(args, pattern_columns(args, options.path_as_pattern.as_ref())?)?
            }
        };
        let mut parts = parallel::map(data_files, |data_file| {
            let int96_unit = options.coerce_int96_timestamp_unit.map(TimeUnit::from);
            let file = File::open(args.storage().open(&data_file.location)?, int96_unit);
            Ok(SourceFile::new(
                file.map_err(|error| error.in_file(&data_file.location))?,
                data_file,
            ))
        })?;
        let fields = unify(&mut parts, options.columns.as_deref())?;

        let by_group = !matches!(options.split_row_groups, Some(Switch::Off));
        let mut groups = Vec::new();
        let mut lengths = Vec::<Vec<usize>>::new();
        let mut end = 0usize;
        for (part, SourceFile { file, .. }) in parts.iter().enumerate() {
            let first = end;
            for (index, count) in file.group_rows().enumerate().filter(|(_, count)| *count > 0) {
                let too_many =
                    || Error::invalid_data("there are too many rows").in_file(&file.object);
                let rows = end..end.checked_add(count).ok_or_else(too_many)?;
                end = rows.end;
                // Values may take far more room in memory than in their encodings.
                let decoded = count.saturating_mul(fields.fields().len() * size_of::<u64>());
                groups.push(RowGroup {
                    part,
                    index,
                    rows,
                    bytes: file.group_bytes(index).max(decoded),
                });
            }
            let is_split = by_group && file.group_rows().len() > 0;
            lengths.push(if is_split { file.group_rows().collect() } else { vec![end - first] });
        }
        let partitioning =
            Partitioning::parts(lengths.concat()).by_file(lengths.iter().map(Vec::len));
        Ok(Self { schema: Schema::table(fields.clone(), partitioning)?, fields, parts, groups })
    }

    pub(super) fn parquet_files(&self) -> impl Iterator<Item = &File> {
        self.parts.iter().map(|part| &part.file)
    }

    pub(super) fn file_of_part(&self, part: usize) -> &File {
        &self.parts[part].file
    }

    /// The row group that holds `row`, and all later ones.
    pub(super) fn groups_from(&self, row: usize) -> &[RowGroup] {
        &self.groups[self.groups.partition_point(|group| group.rows.end <= row)..]
    }

    /// Reads rows that are counted from the group's start, with each column on a thread.
    pub(super) fn read_group(
        &self,
        group: &RowGroup,
        rows: Range<usize>,
        columns: &[usize],
    ) -> Result<Vec<RecordBatch>> {
        let part = &self.parts[group.part];
        let batch_rows = group.batch_rows().min(rows.len());
        let lengths =
            || rows.clone().step_by(batch_rows).map(|start| batch_rows.min(rows.end - start));
        let read = |&column: &usize| -> Result<Vec<ArrayRef>> {
            let field = self.fields.field(column);
            match part.origins[column] {
                Origin::Stored(at) => {
                    let arrays = part.file.read_column(group.index, at, rows.clone(), batch_rows);
                    arrays.map_err(|error| {
                        let file = &part.file.object;
                        error.with_file(file).at(format!("{file}, column '{}'", field.name()))
                    })
                }
                Origin::Path(at) => {
                    Ok(lengths().map(|len| repeat(&part.path_columns[at], len)).collect())
                }
                Origin::Nulls => {
                    Ok(lengths().map(|len| new_null_array(field.data_type(), len)).collect())
                }
            }
        };
        let is_small = rows.len().saturating_mul(columns.len()) < PARALLEL_VALUES;
        let arrays = if is_small && !part.file.object.is_remote() {
            columns.iter().map(read).collect::<Result<_>>()?
        } else {
            parallel::map(columns, read)?
        };
        let fields = Arc::new(self.fields.project(columns)?);
        let batch = |(index, len)| {
            let columns = arrays
                .iter()
                .map(|column: &Vec<ArrayRef>| ArrayRef::clone(&column[index]))
                .collect();
            let count = RecordBatchOptions::new().with_row_count(Some(len));
            Ok(RecordBatch::try_new_with_options(fields.clone(), columns, &count)?)
        };
        lengths().enumerate().map(batch).collect()
    }
}

impl SourceFile {
    fn new(file: File, data_file: DataFile) -> Self {
        // Some writers store a folder's key in the file too, where it has its true type.
        let is_new = |key: &PathField| {
            file.fields().find(&key.name).is_none()
                && data_file.fields.iter().all(|field| field.name != key.name)
        };
        let keys: Vec<_> = data_file.keys.into_iter().filter(is_new).collect();
        Self { file, path_columns: [data_file.fields, keys].concat(), origins: Vec::new() }
    }

    fn fields(&self) -> Result<Vec<FieldRef>> {
        let mut fields = self.file.fields().to_vec();
        append_fields(&mut fields, &self.path_columns)?;
        Ok(fields)
    }

    /// Finds the source's columns in this file, and gives a type to those that have none yet.
    fn match_columns(&mut self, columns: &mut [FieldRef], wants_all: bool) -> Result<()> {
        let differs = |cause: String| {
            Err(Error::invalid_data(format!(
                "{cause}; pick the columns that all files share with `columns`"
            )))
        };
        let file_fields = self.fields()?;
        let stored = self.file.fields().len();
        let mut unused: HashMap<_, _> =
            file_fields.iter().map(|field| field.name()).zip(0..).collect();
        if unused.len() < file_fields.len() {
            return Err(Error::unsupported("two columns have the same name"));
        }
        for column in columns {
            let Some(at): Option<usize> = unused.remove(column.name()) else {
                return differs(format!("it lacks the first file's column '{}'", column.name()));
            };
            let found = file_fields[at].data_type();
            let expected = column.data_type();
            if expected.is_null() {
                *column = file_fields[at].as_ref().clone().with_nullable(true).into();
            } else if found != expected && at < stored && are_stored_alike(found, expected) {
                self.file.retype(at, expected.clone())?;
            } else if found != expected && !found.is_null() {
                let name = column.name();
                return differs(format!(
                    "its column '{name}' is {found}, but {expected} in an earlier file"
                ));
            }
            self.origins.push(match at.checked_sub(stored) {
                Some(at) => Origin::Path(at),
                None if found.is_null() => Origin::Nulls,
                None => Origin::Stored(at),
            });
        }
        match unused.into_values().min().filter(|_| wants_all) {
            Some(at) => differs(format!(
                "it has the column '{}', which the first file lacks",
                file_fields[at].name()
            )),
            None => Ok(()),
        }
    }
}

/// The source's columns, which are the first file's or the selected ones of them.
fn unify(parts: &mut [SourceFile], selected: Option<&[String]>) -> Result<SchemaRef> {
    let at_first = |error: Error| error.in_file(&parts[0].file.object);
    let mut fields = parts[0].fields().map_err(at_first)?;
    if let Some(selected) = selected {
        let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
        let positions = column_positions(selected, &names).map_err(at_first)?;
        fields = positions.into_iter().map(|at| fields[at].clone()).collect();
    }
    // Another file may have nulls where the first may not.
    for field in &mut fields {
        Arc::make_mut(field).set_nullable(true);
    }
    for part in parts {
        part.match_columns(&mut fields, selected.is_none())
            .map_err(|error| error.in_file(&part.file.object))?;
    }
    Ok(Arc::new(arrow_schema::Schema::new(fields)))
}

impl DataSource for ParquetSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        let mut batches = Vec::new();
        for group in self.groups_from(rows.start) {
            let start = rows.start.max(group.rows.start);
            let end = rows.end.min(group.rows.end);
            if start >= end {
                break;
            }
            batches.extend(self.read_group(
                group,
                start - group.rows.start..end - group.rows.start,
                columns,
            )?);
        }
        Table::new(self.fields.project(columns)?.into(), batches)
    }

    fn row_block(&self, row: usize) -> Option<RowBlock> {
        let group = self.groups_from(row).first()?;
        let object = self.parts[group.part].file.object.clone();
        Some(RowBlock::within(group.rows.clone(), group.rows_in(MAX_PIECE_BYTES), row, object))
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let mut end = start;
        let mut taken = 0usize;
        for group in self.groups_from(start) {
            end = group.rows.end.min(end.saturating_add(group.rows_in(MAX_PIECE_BYTES)));
            taken = taken.saturating_add(group.bytes);
            if taken >= bytes || end < group.rows.end {
                break;
            }
        }
        end
    }

    fn files(&self) -> Vec<Object> {
        self.parts.iter().map(|part| part.file.object.clone()).collect()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        // A worker may open a file alone only if its columns then have the same types and positions.
        let is_like_whole = |part: &SourceFile| {
            part.origins == self.parts[0].origins
                && !part.origins.contains(&Origin::Nulls)
                && !part.file.is_retyped
        };
        let args = |part: &SourceFile| {
            is_like_whole(part)
                .then(|| Mapping::from_iter([("_path_columns".into(), json!(part.path_columns))]))
        };
        self.parts.iter().map(args).collect()
    }
}
