//! The files as partitions, and each partition as pieces that any thread can parse.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, FieldRef, SchemaRef};
use serde_json::json;
use sourcebook_core::plugin::storage::{Object, notice};
use sourcebook_core::plugin::{Args, DataSource, PANDAS_HINTS_KEY, Partitioning, Piece, Scan};
use sourcebook_core::{Data, Error, ErrorKind, Mapping, Result, Schema, Table};

use super::chunks::{Chunk, Chunks};
use super::column::Column;
use super::dialect::Dialect;
use super::discover::Discovered;
use super::footer::Footer;
use super::head::{Head, column_positions, is_unnamed};
use super::input::Input;
use super::options::{Options, for_column};
use super::rows::{Rows, first_rows};
use super::values::{Booleans, MissingValues, NumberFormat};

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
    columns: Vec<Column>,
    fields: SchemaRef,
    /// A source gives one notice at most.
    has_given_notice: AtomicBool,
}

struct File {
    input: Input,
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
    pub(super) fn open(args: &Args, mut options: Options) -> Result<Self> {
        let files = open_files(args, &options)?;
        let discovered = match options.discovered.take() {
            Some(given) => {
                args.location()?;
                serde_json::from_value(given).map_err(Error::invalid_argument)?
            }
            None => {
                let inputs = Vec::from_iter(files.iter().map(|file| &file.input));
                let discovered = Discovered::from_inputs(&inputs, &options)?;
                discovered.notice.iter().for_each(notice);
                discovered
            }
        };
        let thousands = options.thousands;
        let booleans = Arc::new(Booleans::new(&options));
        let columns = discovered.columns.iter().map(|(name, position, column_type)| Column {
            name: name.clone(),
            column_type: column_type.clone(),
            is_requested: for_column(&options.dtype, name, *position).is_some(),
            missing: MissingValues::of_column(name, *position, &options),
            numbers: NumberFormat { decimal: discovered.decimal, thousands },
            booleans: booleans.clone(),
        });
        let columns: Vec<_> = columns.collect();
        let fields = Arc::new(arrow_schema::Schema::new(file_fields(&columns, &discovered.index)));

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
        let has_given_notice = AtomicBool::new(discovered.notice.is_some());
        let parser =
            Arc::new(Parser { options, dialect, files, columns, fields, has_given_notice });
        Ok(Self { schema, discovered, first_partitions, parser })
    }

    fn scan(&self, index: usize, columns: &[usize]) -> Result<Scan> {
        let number = self.first_partitions.partition_point(|first| *first <= index) - 1;
        let block = index - self.first_partitions[number];
        let parser = self.parser.clone();
        let file = &parser.files[number];
        let ends_file = block as u64 + 1 == file.blocks(&parser.options);
        let fields = Arc::new(parser.fields.project(columns)?);
        let columns = Arc::<[usize]>::from(columns);
        let chunks = parser.chunks(file, block).map_err(|error| error.in_file(&file.input.file))?;
        let chunks = first_rows(chunks, &parser.dialect, &parser.options);
        Ok(Box::new(chunks.map(move |chunk| {
            let file = &parser.files[number];
            let chunk = chunk.map_err(|error| error.in_file(&file.input.file))?;
            if chunk.is_last && !ends_file {
                file.note_boundary(block + 1, chunk.end());
            }
            let parser = parser.clone();
            let columns = columns.clone();
            let fields = fields.clone();
            let piece: Piece = Box::new(move || {
                let file = &parser.files[number];
                let table = parser.parse(file, &chunk, ends_file, &columns, fields);
                table.map_err(|error| error.in_file(&file.input.file))
            });
            Ok(piece)
        })))
    }
}

/// The fields of the columns, with the levels of the index marked for pandas.
fn file_fields(columns: &[Column], index: &[usize]) -> Vec<FieldRef> {
    let field = |column: &Column| Field::new(&column.name, column.column_type.data_type(), true);
    let mut fields: Vec<FieldRef> = columns.iter().map(|column| field(column).into()).collect();
    for (level, place) in index.iter().enumerate() {
        let Some(column) = columns.get(*place) else { continue };
        let hints = match is_unnamed(&column.name) {
            true => json!({"level": level, "label": "None"}),
            false => json!({"level": level}),
        };
        let metadata = [(PANDAS_HINTS_KEY.to_owned(), hints.to_string())];
        fields[*place] = field(column).with_metadata(metadata).into();
    }
    fields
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

fn open_files(args: &Args, options: &Options) -> Result<Vec<File>> {
    args.open_each(|file: Object| {
        let input = Input::open(file, args.storage(), options)?;
        Ok(File { input, file_columns: OnceLock::new(), boundaries: Mutex::default() })
    })
}

impl File {
    fn blocks(&self, options: &Options) -> u64 {
        let counts_rows = options.skipfooter > 0 || options.nrows.is_some();
        match (self.input.plain_size(), options.blocksize.0) {
            (Some(size), Some(block)) if !counts_rows => size.div_ceil(block.get()).max(1),
            _ => 1,
        }
    }

    /// Keeps where a block starts, once a read of the block before it has found that.
    fn note_boundary(&self, block: usize, offset: u64) {
        let mut boundaries = self.boundaries.lock().unwrap_or_else(PoisonError::into_inner);
        if boundaries.len() + 1 == block {
            boundaries.push(offset);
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
        self.chunks_from(file, block, self.boundary(file, block)?)
    }

    /// The chunks of a block whose start is known. It ends before the row that holds the first byte of
    /// the next block.
    fn chunks_from(&self, file: &File, block: usize, start: u64) -> Result<Chunks> {
        let next = block as u64 + 1;
        let chunks = match self.options.blocksize.0 {
            Some(size) if next < file.blocks(&self.options) => {
                Chunks::new(&file.input, &self.dialect, start..size.get() * next)?
                    .in_whole_records()
            }
            _ => Chunks::new(&file.input, &self.dialect, start..u64::MAX)?,
        };
        Ok(chunks.sized_for_columns(self.columns.len()).without_footer(self.options.skipfooter))
    }

    /// The offset at which a block starts.
    ///
    /// A line end may lie within quotes, and only the text before it can tell. So the boundaries are
    /// found in order from the start of the file, and kept for later reads. A read of the blocks in
    /// order finds each boundary as it goes, and never has to search here.
    fn boundary(&self, file: &File, block: usize) -> Result<u64> {
        let data_start = self.file_columns(file)?.head.data_start;
        if block == 0 {
            return Ok(data_start);
        }
        let mut boundaries = file.boundaries.lock().unwrap_or_else(PoisonError::into_inner);
        while boundaries.len() < block {
            let start = boundaries.last().copied().unwrap_or(data_start);
            let last = self.chunks_from(file, boundaries.len(), start)?.last().transpose()?;
            boundaries.push(last.map_or(start, |chunk| chunk.end()));
        }
        Ok(boundaries[block - 1])
    }

    /// The columns at the positions `wanted`, which `fields` describes.
    fn parse(
        &self,
        file: &File,
        chunk: &Chunk,
        ends_file: bool,
        wanted: &[usize],
        fields: SchemaRef,
    ) -> Result<Table> {
        let FileColumns { head, positions } = self.file_columns(file)?;
        let rows = Rows::split(chunk, &file.input, &self.dialect, &self.options, head.names.len())?;
        if ends_file
            && chunk.is_last
            && let Some(footer) = Footer::by_form(&rows, &self.options)
            && !self.has_given_notice.swap(true, Relaxed)
        {
            notice(footer.notice(&rows, &file.input, &self.options));
        }
        let mut spans = Vec::new();
        let array = |&index: &usize| {
            let column = &self.columns[index];
            column.build(rows.fields(positions[index], &mut spans)).map_err(|invalid| {
                let offset = rows.offset_of(invalid.row, positions[index]);
                file.input.at_line(offset, column.explain(&invalid))
            })
        };
        let arrays = wanted.iter().map(array).collect::<Result<_>>()?;
        let count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(fields, arrays, &count)?.into())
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
        let args = Mapping::from_iter([("_discovered".into(), json!(self.discovered))]);
        Some(vec![args; self.parser.files.len()])
    }
}
