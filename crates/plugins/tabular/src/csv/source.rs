//! The files as partitions, and each partition as pieces that any thread can parse.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, SchemaRef};
use serde_json::json;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{Args, DataSource, Partitioning, Piece, Scan};
use sourcebook_core::{Data, Error, ErrorKind, Mapping, Result, Schema, Table};

use super::chunks::{Chunk, Chunks};
use super::column::Column;
use super::dialect::Dialect;
use super::discover::{Discovered, column_positions};
use super::head::Head;
use super::input::Input;
use super::options::{Options, ascii_character};
use super::rows::Rows;
use super::values::{MissingValues, NumberFormat};
use crate::path::{PathField, PathValue, Switch, append_fields, pattern_columns, repeat};

const MAX_PARTITIONS: u64 = 10_000_000;

pub(super) struct CsvSource {
    schema: Schema,
    discovered: Discovered,
    /// Each file's first partition.
    first_partitions: Vec<usize>,
    parser: Arc<Parser>,
}

/// Parses chunks of the source's files. The pieces of a read share it, since they may run on other
/// threads and outlive the call that made them.
struct Parser {
    options: Options,
    dialect: Dialect,
    files: Vec<File>,
    /// The columns that the files hold. In `fields`, the columns from the path follow them.
    columns: Vec<Column>,
    fields: SchemaRef,
}

struct File {
    input: Input,
    path_columns: Vec<PathField>,
    file_columns: OnceLock<FileColumns>,
    /// Where each block after the first starts, as far as any read has needed to know.
    boundaries: Mutex<Vec<u64>>,
}

/// A file's header, which is read when the file is first needed.
struct FileColumns {
    head: Head,
    /// The position of each of the source's columns in this file's rows.
    positions: Vec<usize>,
}

impl CsvSource {
    pub(super) fn open(args: &Args) -> Result<Self> {
        let mut options = Options::parse(args)?;
        let (discovered, files) = match options.discovered.take() {
            Some(given) => {
                let (discovered, path_columns) =
                    serde_json::from_value(given).map_err(Error::invalid_argument)?;
                args.location()?;
                (discovered, open_files(args, &options, vec![path_columns])?)
            }
            None => {
                let files = open_files(args, &options, path_columns(args, &options)?)?;
                let inputs = Vec::from_iter(files.iter().map(|file| &file.input));
                (Discovered::from_inputs(&inputs, &options)?, files)
            }
        };
        let thousands = ascii_character("thousands", options.thousands.as_deref())?;
        let columns = discovered.columns.iter().map(|(name, position, column_type)| Column {
            name: name.clone(),
            column_type: column_type.clone(),
            missing: MissingValues::of_column(name, *position, &options),
            numbers: NumberFormat { decimal: discovered.decimal, thousands },
        });
        let columns: Vec<_> = columns.collect();
        let field =
            |column: &Column| Field::new(&column.name, column.column_type.data_type(), true).into();
        let mut fields = columns.iter().map(field).collect();
        append_fields(&mut fields, &files[0].path_columns)?;
        let fields = Arc::new(arrow_schema::Schema::new(fields));

        let mut first_partitions = Vec::new();
        let mut count = 0;
        for file in &files {
            first_partitions.push(count as usize);
            count += file.blocks(&options);
            if count > MAX_PARTITIONS {
                let cause =
                    format!("more than {MAX_PARTITIONS} partitions; make `blocksize` larger");
                return Err(Error::new(ErrorKind::TooLarge, cause));
            }
        }
        let blocks = files.iter().map(|file| file.blocks(&options) as usize);
        let partitioning = Partitioning::uncounted(count as usize).by_file(blocks);
        let schema =
            Schema::table(fields.clone(), partitioning)?.with_metadata(metadata(&discovered));
        let dialect = Dialect::new(&discovered.separator, &options)?;
        let parser = Arc::new(Parser { options, dialect, files, columns, fields });
        Ok(Self { schema, discovered, first_partitions, parser })
    }

    fn scan(&self, index: usize, columns: &[usize]) -> Result<Scan> {
        let number = self.first_partitions.partition_point(|first| *first <= index) - 1;
        let parser = self.parser.clone();
        let columns = Arc::<[usize]>::from(columns);
        let file = &parser.files[number];
        let chunks = parser.chunks(file, index - self.first_partitions[number]);
        Ok(Box::new(chunks.map_err(|error| error.in_file(&file.input.file))?.map(move |chunk| {
            let parser = parser.clone();
            let columns = columns.clone();
            let piece: Piece = Box::new(move || {
                let file = &parser.files[number];
                let table = chunk.and_then(|chunk| parser.parse(file, &chunk, &columns));
                table.map_err(|error| error.in_file(&file.input.file))
            });
            Ok(piece)
        })))
    }
}

/// The separator, decimal mark and title that were found, where they differ from the defaults.
fn metadata(discovered: &Discovered) -> Mapping {
    let entries = [
        (discovered.separator != ",").then(|| ("sep", json!(discovered.separator))),
        (discovered.decimal != b'.').then(|| ("decimal", json!(char::from(discovered.decimal)))),
        (!discovered.title.is_empty()).then(|| ("title", json!(discovered.title.join("\n")))),
    ];
    entries.into_iter().flatten().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn path_columns(args: &Args, options: &Options) -> Result<Vec<Vec<PathField>>> {
    let mut by_file = pattern_columns(args, options.path_as_pattern.as_ref())?;
    let name = match &options.include_path_column {
        None | Some(Switch::Off) => return Ok(by_file),
        Some(Switch::On) => "path",
        Some(Switch::Text(name)) => name,
    };
    for (columns, location) in by_file.iter_mut().zip(args.locations()?) {
        let value = PathValue::Text(Some(location.uncached().to_string()));
        columns.push(PathField { name: name.to_owned(), value });
    }
    Ok(by_file)
}

fn open_files(args: &Args, options: &Options, columns: Vec<Vec<PathField>>) -> Result<Vec<File>> {
    let open = |file: Object| Input::open(file, args.storage(), options);
    let file = |(input, path_columns)| File {
        input,
        path_columns,
        file_columns: OnceLock::new(),
        boundaries: Mutex::default(),
    };
    Ok(args.open_each(open)?.into_iter().zip(columns).map(file).collect())
}

impl File {
    fn blocks(&self, options: &Options) -> u64 {
        match (self.input.plain_size(), options.blocksize.0, options.skipfooter) {
            (Some(size), Some(block), 0) => size.div_ceil(block.get()).max(1),
            _ => 1,
        }
    }
}

impl Parser {
    fn file_columns<'a>(&self, file: &'a File) -> Result<&'a FileColumns> {
        if let Some(file_columns) = file.file_columns.get() {
            return Ok(file_columns);
        }
        let head = Head::read(&file.input, &self.dialect, &self.options)?;
        let names = self.columns.iter().map(|column| column.name.as_str());
        let positions = column_positions(names, &head, &self.options)?;
        Ok(file.file_columns.get_or_init(|| FileColumns { head, positions }))
    }

    fn chunks(&self, file: &File, block: usize) -> Result<Chunks> {
        let range = self.boundary(file, block)?..self.boundary(file, block + 1)?;
        Ok(Chunks::new(&file.input, &self.dialect, range)?.without_footer(self.options.skipfooter))
    }

    /// The offset at which a block starts, which is the start of the row that holds its first byte.
    ///
    /// A line end may lie within quotes, and only the text before it can tell. So the boundaries are
    /// found in order from the start of the file, and kept for later reads.
    fn boundary(&self, file: &File, block: usize) -> Result<u64> {
        let data_start = self.file_columns(file)?.head.data_start;
        let size = match self.options.blocksize.0 {
            _ if block == 0 => return Ok(data_start),
            Some(size) if (block as u64) < file.blocks(&self.options) => size.get(),
            _ => return Ok(u64::MAX),
        };
        let mut boundaries = file.boundaries.lock().unwrap_or_else(PoisonError::into_inner);
        while boundaries.len() < block {
            let start = boundaries.last().copied().unwrap_or(data_start);
            let end = size * (boundaries.len() as u64 + 1);
            boundaries.push(self.end_of_rows(file, start..end)?);
        }
        Ok(boundaries[block - 1])
    }

    fn end_of_rows(&self, file: &File, range: Range<u64>) -> Result<u64> {
        let chunks = Chunks::new(&file.input, &self.dialect, range)?;
        let last = chunks.last().transpose()?.unwrap_or_default();
        Ok(last.offset + self.dialect.whole_records(&last.bytes) as u64)
    }

    fn parse(&self, file: &File, chunk: &Chunk, wanted: &[usize]) -> Result<Table> {
        let FileColumns { head, positions } = self.file_columns(file)?;
        let rows = Rows::split(chunk, &file.input, &self.dialect, &self.options, head.names.len())?;
        let array = |&index: &usize| match self.columns.get(index) {
            Some(column) => column.build(rows.column(positions[index])).map_err(|invalid| {
                let offset = rows.offset_of(invalid.row, positions[index]);
                file.input.at_line(offset, column.explain(&invalid))
            }),
            None => Ok(repeat(&file.path_columns[index - self.columns.len()], rows.len())),
        };
        let arrays = wanted.iter().map(array).collect::<Result<_>>()?;
        let count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(self.fields.project(wanted)?.into(), arrays, &count)?
            .into())
    }
}

impl DataSource for CsvSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        let fields = &self.parser.fields;
        let mut batches = Vec::new();
        for piece in self.scan(index, &Vec::from_iter(0..fields.fields().len()))? {
            batches.extend(piece?()?.into_batches());
        }
        Ok(Table::new(fields.clone(), batches)?.into())
    }

    fn scan_partition(&self, index: usize, columns: &[usize]) -> Result<Option<Scan>> {
        self.scan(index, columns).map(Some)
    }

    fn files(&self) -> Vec<Object> {
        self.parser.files.iter().map(|file| file.input.file.clone()).collect()
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        let args = |file: &File| {
            Mapping::from_iter([(
                "_discovered".into(),
                json!([self.discovered, file.path_columns]),
            )])
        };
        Some(self.parser.files.iter().map(args).collect())
    }
}
