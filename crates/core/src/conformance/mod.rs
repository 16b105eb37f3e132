//! The checks that every plugin must pass.

mod common;
mod slices;

use std::ops::Range;

use self::common::{check_blocks, ensure, random};
use crate::plugin::{Predicate, checked_partition};
use crate::{Array, Data, ErrorKind, Result, Selection, Source, Table};

const READER_THREADS: usize = 4;
const RANDOM_RANGES: usize = 24;

/// Reads a source in every way there is, and fails at the first two that disagree.
///
/// - The schema agrees with the data.
/// - Partitions, read backwards and from several threads at once, join to the whole read.
/// - Streams join to the whole read.
/// - Any selection of rows and columns equals the same slice of the whole.
/// - So does any slice, with steps, lists and points on every axis, whether it is read or streamed.
/// - A condition on a column of numbers keeps the rows that it keeps of the whole.
/// - A partition out of range and an unknown column are errors, and so is a read after closing.
///
/// The source is read many times over, so keep it small. It is closed at the end.
///
/// # Errors
///
/// [`Internal`](ErrorKind::Internal) with the first disagreement, or the error of a read that should
/// have succeeded.
pub fn check(source: &Source) -> Result<()> {
    let whole = source.read()?;
    check_schema(source, &whole)?;
    check_partitions(source, &whole)?;
    check_blocks("the stream of partitions", source.partitions(), &whole)?;
    check_blocks("the stream", source.stream(&Selection::all())?, &whole)?;
    check_selections(source, &whole)?;
    slices::check(source, &whole)?;
    check_conditions(source, &whole)?;
    check_elements(source, &whole)?;
    check_refusals(source)
}

fn check_schema(source: &Source, whole: &Data) -> Result<()> {
    let schema = source.schema();
    let agrees = match whole {
        Data::Array(array) => {
            schema.dtype() == Some(array.dtype()) && schema.shape() == Some(array.shape())
        }
        Data::Table(table) => {
            schema.columns().is_some_and(|columns| columns.fields == table.schema().fields)
                && schema.num_rows().is_none_or(|rows| rows == table.num_rows())
        }
    };
    ensure(agrees, "the whole read disagrees with the schema")
}

fn check_partitions(source: &Source, whole: &Data) -> Result<()> {
    let expected = source.partitions().map(|block| Ok(block?.data)).collect::<Result<Vec<_>>>()?;
    ensure(
        expected.len() == source.schema().num_partitions(),
        "a partition is missing from the stream",
    )?;
    let rows_are_kept = matches!(whole, Data::Array(_))
        || expected.iter().map(Data::num_rows).sum::<usize>() == whole.num_rows();
    ensure(rows_are_kept, "the partitions' rows do not add up to the whole")?;
    let read_backwards = || {
        expected.iter().enumerate().rev().try_for_each(|(index, expected)| {
            let direct = source.with_plugin(|plugin| checked_partition(plugin, index))?;
            let same = direct == *expected && source.read_partition(index)? == *expected;
            ensure(same, format!("partition {index} differs between reads"))
        })
    };
    std::thread::scope(|scope| {
        let readers = Vec::from_iter((0..READER_THREADS).map(|_| scope.spawn(read_backwards)));
        let panicked = |_| ensure(false, "a read panicked");
        readers.into_iter().try_for_each(|reader| reader.join().unwrap_or_else(panicked))
    })
}

fn check_selections(source: &Source, whole: &Data) -> Result<()> {
    let names: Vec<String> = match whole {
        Data::Array(array) if array.shape().is_empty() => return Ok(()),
        Data::Array(array) => {
            let fields =
                array.dtype().as_record().map(|record| record.fields()).unwrap_or_default();
            fields.iter().map(|field| field.name.clone()).collect()
        }
        Data::Table(table) => table.schema().fields().iter().map(|f| f.name().clone()).collect(),
    };
    for (round, rows) in ranges(whole.num_rows()).enumerate() {
        // In turn: all columns, a single one, and every other one backwards.
        let columns = match round % 3 {
            _ if names.is_empty() => None,
            0 => None,
            1 => Some(vec![round / 3 % names.len()]),
            _ => Some((0..names.len()).rev().step_by(2).collect()),
        };
        let mut selection = Selection::all().rows(rows.clone());
        if let Some(columns) = &columns {
            selection = selection.columns(columns.iter().map(|&at| &names[at]));
        }
        let found = source.read_selection(&selection)?;
        let same = is_slice(&found, whole, rows, columns.as_deref())?;
        ensure(same, format!("{selection:?} differs from that slice of the whole"))?;
        check_blocks(&format!("the stream of {selection:?}"), source.stream(&selection)?, &found)?;
    }
    Ok(())
}

fn check_conditions(source: &Source, whole: &Data) -> Result<()> {
    let Data::Table(whole) = whole else { return Ok(()) };
    let fields = whole.schema().fields().iter();
    let numbers =
        fields.filter(|field| field.data_type().is_integer() || field.data_type().is_floating());
    let names = numbers.map(|field| field.name()).filter(|name| !name.contains('`')).take(2);
    for condition in names.flat_map(|name| [format!("`{name}` > 0"), format!("1 <= `{name}` < 4")])
    {
        let predicate = Predicate::new(&condition, whole.schema())?;
        let mut kept = Vec::new();
        for batch in whole.batches() {
            let matches = predicate
                .evaluate(batch.project(predicate.columns())?.columns(), batch.num_rows())?;
            kept.push(arrow_select::filter::filter_record_batch(batch, &matches)?);
        }
        let expected = Data::from(Table::new(whole.schema().clone(), kept)?);
        let selection = Selection::all().filter(&condition);
        ensure(
            source.read_selection(&selection)? == expected,
            format!("where {condition} keeps other rows than of the whole"),
        )?;
        check_blocks(
            &format!("the stream where {condition}"),
            source.stream(&selection)?,
            &expected,
        )?;
    }
    Ok(())
}

fn is_slice(
    found: &Data,
    whole: &Data,
    rows: Range<usize>,
    columns: Option<&[usize]>,
) -> Result<bool> {
    Ok(match (found, whole) {
        (Data::Table(found), Data::Table(whole)) => {
            let all = Vec::from_iter(0..whole.schema().fields().len());
            *found == whole.select(rows, columns.unwrap_or(&all))?
        }
        (Data::Array(found), Data::Array(whole)) => {
            let row_bytes = whole.as_bytes().len() / whole.num_rows().max(1);
            let shape = [&[rows.len()], &whole.shape()[1..]].concat();
            let bytes = &whole.as_bytes()[rows.start * row_bytes..rows.end * row_bytes];
            let mut expected = Array::from_bytes(whole.dtype().clone(), &shape, bytes)?;
            if let (Some(columns), Some(record)) = (columns, found.dtype().as_record()) {
                let mut fields = Array::zeros(found.dtype().clone(), &shape)?;
                expected.copy_fields(columns, record, fields.as_bytes_mut());
                expected = fields;
            }
            *found == expected
        }
        _ => false,
    })
}

/// The reader may cut a large array anywhere, also within a row.
fn check_elements(source: &Source, whole: &Data) -> Result<()> {
    let Data::Array(whole) = whole else { return Ok(()) };
    let size = whole.dtype().size();
    for range in ranges(whole.as_bytes().len() / size.max(1)).filter(|range| !range.is_empty()) {
        let mut found = vec![0xA5; range.len() * size];
        source.with_plugin(|plugin| plugin.read_elements(range.clone(), &mut found))?;
        let expected = &whole.as_bytes()[range.start * size..range.end * size];
        ensure(found == expected, format!("elements {range:?} differ from those of the whole"))?;
    }
    Ok(())
}

fn check_refusals(source: &Source) -> Result<()> {
    let fails = |result: Result<Data>, kind| result.is_err_and(|error| error.kind() == kind);
    let past_the_end = source.read_partition(source.schema().num_partitions());
    ensure(fails(past_the_end, ErrorKind::OutOfRange), "a partition out of range was not refused")?;
    let unknown = source.read_selection(&Selection::all().columns(["\0"]));
    ensure(unknown.is_err(), "an unknown column was not refused")?;
    source.close();
    ensure(fails(source.read(), ErrorKind::Closed), "a closed source was read")
}

/// The ranges at the edges of `0..len`, and then some from a fixed sequence.
fn ranges(len: usize) -> impl Iterator<Item = Range<usize>> {
    let scatter = move |seed: usize| random(seed) % (len + 1);
    let edges = [0..len, 0..0, 0..len.min(1), len.saturating_sub(1)..len, len..len, len / 2..len];
    edges.into_iter().chain((0..RANDOM_RANGES).map(move |round| {
        let a = scatter(2 * round);
        let b = scatter(2 * round + 1);
        a.min(b)..a.max(b)
    }))
}
