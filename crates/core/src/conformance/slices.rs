//! Checks random slices against the whole read, element by element and without the planner.

use super::common::{check_blocks, ensure, random};
use crate::plugin::c_strides;
use crate::slice::signed;
use crate::{Array, Data, Index, Result, Selection, Slice, Source, Table};

const ROUNDS: usize = 24;
const MAX_LIST_LEN: usize = 6;

/// An index for one axis, and the positions that it means.
struct Choice {
    index: Index,
    positions: Vec<usize>,
}

pub(super) fn check(source: &Source, whole: &Data) -> Result<()> {
    let shape = match whole {
        Data::Array(array) => array.shape().to_vec(),
        Data::Table(table) => vec![table.num_rows()],
    };
    let is_counted = source.schema().num_rows().is_some();
    let mut seeds = 0..;
    let mut below = |limit: usize| random(seeds.next().unwrap_or(0)) % limit.max(1);
    for round in 0..ROUNDS {
        let point_count = (round % 4 == 3).then(|| 1 + below(MAX_LIST_LEN));
        let choose = |len: &usize| match is_counted {
            true => any_index(*len, point_count, &mut below),
            false => stepped(*len, false, &mut below),
        };
        let choices = Vec::from_iter(shape.iter().map(choose));
        let slice = Slice::from_iter(choices.iter().map(|choice| choice.index.clone()));
        let expected = match whole {
            Data::Array(array) => elements_of(array, &choices)?.into(),
            Data::Table(table) => rows_of(table, &choices[0].positions)?.into(),
        };
        let selection = Selection::all().slice(&slice);
        let is_same = source.read_selection(&selection)? == expected;
        ensure(is_same, format!("the slice {slice} differs from that of the whole"))?;
        check_blocks(&format!("the stream of {slice}"), source.stream(&selection)?, &expected)?;
        if point_count.is_none() {
            let view = source.sliced(&slice)?;
            check_blocks(&format!("the source {slice}"), view.partitions(), &expected)?;
        }
    }
    Ok(())
}

fn any_index(
    len: usize,
    point_count: Option<usize>,
    below: &mut dyn FnMut(usize) -> usize,
) -> Choice {
    let kind = below(5);
    if len == 0 || kind < 2 {
        return stepped(len, kind == 1, below);
    }
    let count = match kind {
        2 if point_count.is_none() => 1,
        _ => point_count.unwrap_or_else(|| below(MAX_LIST_LEN)),
    };
    let positions = Vec::from_iter((0..count).map(|_| below(len)));
    let numbers = Vec::from_iter(positions.iter().copied().map(signed));
    let index = match point_count {
        Some(_) => Index::Points(numbers),
        None if kind == 2 => Index::At(numbers[0] - signed(len)),
        None => Index::List(numbers),
    };
    Choice { index, positions }
}

fn stepped(len: usize, is_reversed: bool, below: &mut dyn FnMut(usize) -> usize) -> Choice {
    let start = below(len / 2 + 1);
    let end = len - below(len / 2 + 1);
    let step = [1, 1, 2, 1 + below(len)][below(4)];
    if is_reversed && end > 0 {
        let stop = start.checked_sub(1).map(signed);
        let index = Index::Range { start: Some(signed(end - 1)), stop, step: -signed(step) };
        return Choice { index, positions: (start..end).rev().step_by(step).collect() };
    }
    let index =
        Index::Range { start: Some(signed(start)), stop: Some(signed(end)), step: signed(step) };
    Choice { index, positions: (start..end).step_by(step).collect() }
}

fn elements_of(whole: &Array, choices: &[Choice]) -> Result<Array> {
    let size = whole.dtype().size();
    // What each step along each dimension of the result adds to an element's offset.
    let mut dimensions = Vec::<Vec<usize>>::new();
    let mut points_dimension = None;
    let mut shape = Vec::new();
    for (choice, stride) in choices.iter().zip(c_strides(whole.shape(), size)) {
        let offsets = choice.positions.iter().map(|position| position * stride);
        match (&choice.index, points_dimension) {
            (Index::Points(_), Some(at)) => {
                let shared: &mut Vec<usize> = &mut dimensions[at];
                shared.iter_mut().zip(offsets).for_each(|(sum, offset)| *sum += offset);
                continue;
            }
            (Index::Points(_), None) => points_dimension = Some(dimensions.len()),
            _ => {}
        }
        shape.extend((!matches!(choice.index, Index::At(_))).then_some(offsets.len()));
        dimensions.push(offsets.collect());
    }
    let mut offsets = vec![0];
    for steps in &dimensions {
        offsets =
            offsets.iter().flat_map(|base| steps.iter().map(move |step| base + step)).collect();
    }
    let elements =
        Vec::from_iter(offsets.iter().map(|offset| &whole.as_bytes()[*offset..][..size]));
    Array::from_bytes(whole.dtype().clone(), &shape, &elements.concat())
}

fn rows_of(whole: &Table, rows: &[usize]) -> Result<Table> {
    let columns = Vec::from_iter(0..whole.schema().fields().len());
    let mut batches = Vec::new();
    for run in rows.chunk_by(|row, next| row + 1 == *next) {
        batches.extend(whole.select(run[0]..run[0] + run.len(), &columns)?.into_batches());
    }
    Table::new(whole.schema().clone(), batches)
}
