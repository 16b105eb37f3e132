//! Frames as one table.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use sourcebook_core::arrow_schema::{self, DataType, Field, FieldRef, SchemaRef};
use sourcebook_core::plugin::storage::{Object, notice};
use sourcebook_core::plugin::{
    DataSource, ENUM_VALUES_KEY, NUMPY_TYPE_KEY, Predicate, RowBlock, column_positions,
    default_partition_rows, is_pandas_index, parallel, read_and_filter, read_partition_by_range,
    take_by_ranges,
};
use sourcebook_core::{DType, Data, Error, Mapping, Result, Schema, Table};
use sourcebook_hdf5_read::hints::{HINTS_KEY, Hints};
use sourcebook_hdf5_read::logical_type::LogicalType;

use crate::frame::{Column, Frame, Refusal, RefusedColumn, Values};
use crate::parts::{Files, Parts};

/// A loop over rows reads whole chunks of about this size at a time.
const ROW_BLOCK_BYTES: usize = 64 << 10;

pub(crate) struct TableSource {
    schema: Schema,
    columns: SchemaRef,
    parts: Parts<Part>,
    /// Whether each file, opened by itself, gives its share of this table.
    is_split_by_file: bool,
}

struct Part {
    frame: Frame,
    /// The frame's column behind each of the table's.
    columns: Vec<usize>,
}

impl Part {
    fn in_frame(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&at| self.columns[at]).collect()
    }

    /// The categories of one of the table's columns, if they are ordered.
    fn ordered_categories(&self, column: usize) -> Option<&ArrayRef> {
        let column = self.columns[column];
        let is_ordered = self.frame.columns[column].field.dict_is_ordered() == Some(true);
        match &self.frame.cell(column)?.kind.logical {
            LogicalType::Converted(conversion) if is_ordered => conversion.categories(),
            _ => None,
        }
    }
}

impl Frame {
    /// The names of the columns that were asked for, after those of pandas' index.
    ///
    /// If none were, a column that cannot be read keeps its place with the null type. Only a read that
    /// takes it then fails, with an error that names `place` and `file`.
    pub(crate) fn chosen(
        &mut self,
        wanted: Option<&[String]>,
        place: &str,
        file: &Object,
    ) -> Result<Vec<String>> {
        let has_others = !self.columns.is_empty();
        for RefusedColumn { name, position, error } in std::mem::take(&mut self.refused) {
            let hint = if has_others { "; `columns` can leave it out" } else { "" };
            let error = Error::new(error.kind(), format!("{error}{hint}")).at(place);
            match wanted {
                Some(wanted) if !wanted.contains(&name) => {}
                None if has_others => {
                    let field = Arc::new(Field::new(name, DataType::Null, true));
                    let refusal = Refusal {
                        kind: error.kind(),
                        message: error.to_string(),
                        file: file.to_string(),
                    };
                    self.columns
                        .insert(position, Column { field, values: Values::Refused(refusal) });
                }
                _ => return Err(error),
            }
        }
        let fields = || self.columns.iter().map(|column| &column.field);
        let Some(wanted) = wanted else { return Ok(self.names()) };
        column_positions(wanted, &Vec::from_iter(fields().map(|field| field.name().as_str())))?;
        let index =
            fields().filter(|field| is_pandas_index(field) && !wanted.contains(field.name()));
        Ok(index.map(|field| field.name()).chain(wanted).cloned().collect())
    }

    /// Whether two frames have a column of this name, and of one type.
    pub(crate) fn has_like(&self, name: &str, other: &Self) -> bool {
        let find = |frame: &Self| {
            frame
                .columns
                .iter()
                .find(|column| column.field.name() == name)
                .map(|column| column.field.data_type().clone())
        };
        std::ptr::eq(self, other) || find(self) == find(other)
    }

    /// Why a column cannot be read, if it cannot.
    fn refusal(&self, column: usize) -> Option<Error> {
        match &self.columns[column].values {
            Values::Refused(refusal) => Some(refusal.error()),
            _ => None,
        }
    }

    /// Adds the chunks and the codecs to a schema, if these columns all have the same.
    fn describe_storage(&self, schema: Schema, columns: &[usize]) -> Result<Schema> {
        let datasets = match &self.datasets[..] {
            _ if self.is_columnar => Vec::from_iter(self.datasets_of(columns)),
            [only] => vec![only],
            _ => Vec::new(),
        };
        let Some((first, others)) = datasets.split_first() else { return Ok(schema) };
        let described = first.describe_storage(schema.clone(), 1)?;
        for other in others {
            let other = other.describe_storage(schema.clone(), 1)?;
            let is_same = other.stored_chunks() == described.stored_chunks()
                && other.codecs() == described.codecs()
                && other.dims() == described.dims();
            if !is_same {
                return Ok(schema);
            }
        }
        Ok(described)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.field.name().clone()).collect()
    }
}

impl TableSource {
    /// Each frame comes with its place, for errors, and has a column of each name.
    pub(crate) fn new(
        frames: Vec<(String, Frame)>,
        names: &[String],
        files: Files,
    ) -> Result<Self> {
        let first_place = frames[0].0.clone();
        let first = &frames[0].1;
        let hints = first.hints.clone().map(|hints| (HINTS_KEY.to_owned(), hints));
        let mut fields = Vec::<FieldRef>::new();
        let mut parts = Vec::<Part>::new();
        let mut unordered = BTreeMap::new();
        for (place, frame) in frames {
            let stored_names =
                Vec::from_iter(frame.columns.iter().map(|column| column.field.name().as_str()));
            let columns =
                column_positions(names, &stored_names).map_err(|error| error.at(&place))?;
            for (at, field) in columns.iter().map(|at| &frame.columns[*at].field).enumerate() {
                match fields.get_mut(at) {
                    None => fields.push(field.clone()),
                    Some(known) => join(known, field, &first_place).map_err(|error| {
                        let first = &parts[0];
                        let refusal = first.frame.refusal(first.columns[at]);
                        refusal.or(frame.refusal(columns[at])).unwrap_or(error.at(&place))
                    })?,
                }
            }
            let part = Part { frame, columns };
            if let Some(first) = parts.first() {
                let differs =
                    |at: &usize| first.ordered_categories(*at) != part.ordered_categories(*at);
                for at in (0..names.len()).filter(differs) {
                    unordered.entry(at).or_insert_with(|| place.clone());
                }
            }
            parts.push(part);
        }
        // Categories that are merged would have an order that no file gave them.
        for (&at, place) in &unordered {
            fields[at] = Arc::new(Field::clone(&fields[at]).with_dict_is_ordered(false));
            notice(format!(
                "the joined column '{}' is not ordered, since its categories or their order differ \
                 (compare {first_place} with {place})",
                names[at]
            ));
        }
        let columns = Arc::new(
            arrow_schema::Schema::new(fields)
                .with_metadata(std::collections::HashMap::from_iter(hints)),
        );
        let (row_weight, step) = parts[0].frame.row_weight_and_step(&parts[0].columns);
        let rows = files.partition_rows.unwrap_or(default_partition_rows(row_weight, step));
        let parts = Parts::new(parts, |part| part.frame.rows, files.objects, rows);
        let first = parts.get(0);
        let partitioning = parts
            .partitioning(|part| part.frame.rows)
            .by_file(parts.partitions_by_file(&files.nodes_by_file));
        let schema = Schema::table(columns.clone(), partitioning)
            .and_then(|schema| first.frame.describe_storage(schema, &first.columns))
            .map_err(|error| error.at(first_place))?;
        let schema = files.metadata.attach(schema);
        let is_split_by_file = !files.has_glob_key && unordered.is_empty();
        Ok(Self { schema, columns, parts, is_split_by_file })
    }

    /// A table of what `read` makes of each part: a number of rows, and the columns.
    fn collect(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        read: impl Fn(&Part, Range<usize>) -> Result<(usize, Vec<ArrayRef>)>,
    ) -> Result<Table> {
        let schema = Arc::new(self.columns.project(columns)?);
        let batch = |(part, _, rows)| {
            let (count, arrays) = read(part, rows)?;
            let options = RecordBatchOptions::new().with_row_count(Some(count));
            Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
        };
        Table::new(schema.clone(), self.parts.within(rows).map(batch).collect::<Result<_>>()?)
    }
}

/// Columns join if their types are the same. Of two widths of string, the larger holds.
fn join(known: &mut FieldRef, other: &FieldRef, first_place: &str) -> Result<()> {
    let numbers = |field: &FieldRef| field.metadata().get(ENUM_VALUES_KEY).cloned();
    if known.data_type() != other.data_type()
        || !Hints::agree(known, other)
        || numbers(known) != numbers(other)
    {
        let name = other.name();
        let found = other.data_type();
        let expected = known.data_type();
        return Err(Error::invalid_data(format!(
            "its column '{name}' of {found} does not join that of {expected} in {first_place}"
        )));
    }
    let width = |field: &FieldRef| {
        Some(field.metadata().get(NUMPY_TYPE_KEY)?.parse::<DType>().ok()?.size())
    };
    if width(other) > width(known) {
        known.clone_from(other);
    }
    Ok(())
}

impl DataSource for TableSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        self.collect(rows, columns, |part, rows| {
            let read = if part.frame.is_columnar { Frame::read_columnar } else { Frame::read };
            Ok((rows.len(), read(&part.frame, rows, &part.in_frame(columns))?))
        })
    }

    fn take_rows(&self, rows: &[usize], columns: &[usize]) -> Result<Table> {
        let span = rows.first().map_or(0, |row| *row)..rows.last().map_or(0, |row| row + 1);
        if !self.parts.within(span.clone()).all(|(part, ..)| part.frame.is_columnar) {
            let piece_end = |start, bytes| self.piece_end(start, bytes);
            return take_by_ranges(rows, &piece_end, &|rows| self.read_rows(rows, columns));
        }
        let schema = Arc::new(self.columns.project(columns)?);
        let mut batches = Vec::new();
        let mut rest = rows;
        for (part, first, within) in self.parts.within(span) {
            let count = rest.partition_point(|row| *row < first + within.end);
            let own = rest.split_off(..count).unwrap_or_default();
            if count > 0 {
                let in_part = own.iter().map(|row| row - first).collect();
                let arrays = part.frame.take_columnar(in_part, &part.in_frame(columns))?;
                let options = RecordBatchOptions::new().with_row_count(Some(count));
                batches.push(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?);
            }
        }
        Table::new(schema, batches)
    }

    fn row_block(&self, row: usize) -> Option<RowBlock> {
        let (Part { frame, columns }, first, _) = self.parts.within(row..row + 1).next()?;
        let object = frame.datasets.first()?.file.object().clone();
        let len = frame.piece_end(0, ROW_BLOCK_BYTES, columns);
        Some(RowBlock::within(first..first + frame.rows, len, row, object))
    }

    fn candidate_rows(
        &self,
        rows: Range<usize>,
        predicate: &Predicate,
    ) -> Result<Vec<Range<usize>>> {
        let of_part = |(part, first, rows): (&Part, usize, Range<usize>)| {
            let ranges = part.frame.candidates(rows, &part.columns, predicate)?;
            Ok(Vec::from_iter(ranges.into_iter().map(|rows| first + rows.start..first + rows.end)))
        };
        Ok(parallel::map(self.parts.within(rows), of_part)?.concat())
    }

    fn read_matching(
        &self,
        rows: Range<usize>,
        columns: &[usize],
        predicate: &Predicate,
    ) -> Result<Table> {
        let needed = [columns, predicate.columns()].concat();
        if !self.parts.within(rows.clone()).all(|(part, ..)| {
            part.frame.is_columnar || part.frame.is_one_dataset(&part.in_frame(&needed))
        }) {
            return read_and_filter(self, rows, columns, predicate);
        }
        self.collect(rows, columns, |part, rows| {
            let read = if part.frame.is_columnar {
                Frame::read_columnar_matching
            } else {
                Frame::read_matching
            };
            read(
                &part.frame,
                rows,
                &part.in_frame(columns),
                &part.in_frame(predicate.columns()),
                predicate,
            )
        })
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.parts.piece_end(start, |part, start| part.frame.piece_end(start, bytes, &part.columns))
    }

    fn piece_end_for(&self, start: usize, bytes: usize, columns: &[usize]) -> usize {
        let end = |part: &Part, start| part.frame.piece_end(start, bytes, &part.in_frame(columns));
        self.parts.piece_end(start, end)
    }

    fn estimate_bytes(&self, rows: Range<usize>, columns: &[usize]) -> u64 {
        let bytes = |(part, _, rows): (&Part, _, Range<usize>)| {
            let row: usize =
                part.frame.cells(&part.in_frame(columns)).map(|cell| cell.span().len()).sum();
            (rows.len() as u64).saturating_mul(row as u64)
        };
        self.parts.within(rows).map(bytes).fold(0, u64::saturating_add)
    }

    fn files(&self) -> Vec<Object> {
        self.parts.objects()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        // Naming a refused column for a file would keep that file from opening.
        let has_refused = self.columns.fields().iter().any(|field| field.data_type().is_null());
        if !self.is_split_by_file || has_refused {
            return None;
        }
        let names = Vec::from_iter(self.columns.fields().iter().map(|field| field.name().as_str()));
        let mut by_file = self.parts.args_by_file();
        // A later file may hold its columns in another order than the first one does.
        for args in by_file.iter_mut().skip(1) {
            args.insert("columns".to_owned(), names.clone().into());
        }
        Some(by_file)
    }
}
