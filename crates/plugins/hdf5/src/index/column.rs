//! The index of one column.
//!
//! The column is cut into *slices*, each sorted by itself. `sorted` holds every `reduction`-th value of
//! each, and `indices` an entry for every value. `bounds` samples `sorted` at each of its chunks. The
//! last slice is shorter, and has arrays of its own.

use std::ops::Range;

use sourcebook_core::arrow_array::ArrayRef;
use sourcebook_core::plugin::{Interval, parallel};
use sourcebook_core::{DType, Result};
use sourcebook_hdf5_format::cursor::damaged;
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::logical_type::{ElementType, LogicalType};
use sourcebook_hdf5_read::tree::{Node, map_nodes};

use super::buckets::Buckets;
use crate::cell::Cell;

/// If more than one row in this many matches, a scan is faster than the index.
const MIN_SELECTIVITY: usize = 5;
/// The samples of all slices are held in memory.
const MAX_SAMPLES: usize = 1 << 24;

pub(super) struct ColumnIndex {
    /// `sorted` and `indices`, and then the same of the last slice.
    arrays: [[Dataset; 2]; 2],
    /// The type of the sorted values, with the column's logical type.
    kind: ElementType,
    slices: Vec<Slice>,
    reduction: usize,
    /// The sorted values from one sample to the next.
    step: usize,
    buckets: Buckets,
    table_rows: usize,
}

struct Slice {
    number: usize,
    is_last: bool,
    rows: usize,
    /// The first value of each chunk, and then the last value.
    samples: ArrayRef,
    /// If it is not, any of its entries may match.
    is_sorted: bool,
}

/// The logical type of a column's values in its index, if it leaves them in order.
fn sorted_type(column: &ElementType, sorted: &DType) -> Option<LogicalType> {
    let is_ordered = match &column.logical {
        LogicalType::Time64 => return (*sorted == DType::Float64).then_some(LogicalType::Seconds),
        LogicalType::Plain | LogicalType::Time32 => true,
        LogicalType::Text(encoding) => encoding.keeps_order(),
        LogicalType::Converted(conversion) => conversion.keeps_order(),
        _ => false,
    };
    (is_ordered && sorted == column.stored.dtype()).then(|| column.logical.clone())
}

/// Strings of a fixed width, each up to its first zero byte.
fn c_strings(stored: &[u8], width: usize) -> impl Iterator<Item = &[u8]> {
    stored.chunks_exact(width).filter_map(|text| text.split(|byte| *byte == 0).next())
}

impl ColumnIndex {
    /// `None` unless the index is clean, and fits the table as that is now.
    pub(super) fn open(group: &Node, table: &Dataset, cell: &Cell) -> Result<Option<Self>> {
        if group.text("VERSION").as_deref() != Some("2.1")
            || group.attribute("DIRTY").as_int::<i8>() != Some(0)
        {
            return Ok(None);
        }
        let size = |name| {
            group
                .attribute(name)
                .as_int::<usize>()
                .filter(|size| (1..1 << 48).contains(size))
                .ok_or_else(|| damaged("index"))
        };
        let slice_rows = size("slicesize")?;
        let chunk_rows = size("chunksize")?;
        let block_rows = size("blocksize")?;
        let reduction = size("reduction")?;
        let open = |name| {
            let node = group.required_child(name)?;
            Ok((
                Dataset::open(&node, &table.place, None)?.strict(),
                node.attribute("nelements").as_int::<usize>().unwrap_or(0),
            ))
        };
        let names = ["sorted", "indices", "sortedLR", "indicesLR", "ranges", "bounds"];
        let all: Result<[_; 6], _> = map_nodes(table.file.object(), names, open)?.try_into();
        let [
            (sorted, _),
            (indices, _),
            (last_sorted, last_values),
            (last_indices, last_rows),
            (ranges, _),
            (bounds, _),
        ] = all.map_err(|_| damaged("index"))?;

        let count = sorted.rows();
        let step = chunk_rows / reduction;
        let entry = indices.element.stored.dtype();
        let Some(logical) =
            sorted_type(&cell.kind, sorted.element.stored.dtype()).filter(|_| step > 0)
        else {
            return Ok(None);
        };
        let chunks = (slice_rows / reduction).div_ceil(step).max(1);
        let fits = count.checked_mul(slice_rows).and_then(|rows| rows.checked_add(last_rows))
            == Some(table.rows())
            && slice_rows.is_multiple_of(reduction)
            && (count + 1).saturating_mul(chunks + 1) <= MAX_SAMPLES
            && sorted.shape == [count, slice_rows / reduction]
            && indices.shape == [count, slice_rows]
            && ranges.shape == [count, 2]
            && bounds.shape == [count, chunks - 1]
            && last_values == last_rows.div_ceil(reduction)
            && matches!(last_sorted.shape[..], [len] if len > last_values + last_values.div_ceil(step))
            && matches!(last_indices.shape[..], [len] if len >= last_rows && last_rows <= slice_rows)
            && [&last_sorted, &ranges, &bounds]
                .iter()
                .all(|array| array.element.stored == sorted.element.stored)
            && matches!(entry, DType::UInt8 | DType::UInt16 | DType::UInt32 | DType::UInt64)
            && last_indices.element.stored == indices.element.stored
            && [&indices, &last_sorted, &last_indices, &ranges, &bounds]
                .iter()
                .all(|array| array.codecs() == sorted.codecs())
            && sorted.chunk_len(1) == step
            && indices.chunk_len(1) == chunk_rows
            && block_rows.is_multiple_of(slice_rows);
        if !fits {
            return Ok(None);
        }
        let mut index = Self {
            kind: ElementType { logical, ..sorted.element.clone() },
            buckets: Buckets::new(
                entry.size(),
                table.chunk_rows().min(chunk_rows),
                slice_rows,
                block_rows,
            ),
            arrays: [[sorted, indices], [last_sorted, last_indices]],
            slices: Vec::new(),
            table_rows: table.rows(),
            reduction,
            step,
        };
        index.slices = index.whole_slices(&ranges, &bounds, slice_rows, block_rows / slice_rows)?;
        if last_rows > 0 {
            let samples = index.values(
                &index.arrays[1][0],
                last_values..last_values + last_values.div_ceil(step) + 1,
            )?;
            index.slices.push(Slice {
                number: count,
                is_last: true,
                rows: last_rows,
                samples,
                is_sorted: true,
            });
        }
        Ok(index.agrees_with(table, cell)?.then_some(index))
    }

    fn whole_slices(
        &self,
        ranges: &Dataset,
        bounds: &Dataset,
        rows: usize,
        slices_per_block: usize,
    ) -> Result<Vec<Slice>> {
        let ends = ranges.read_all()?;
        let inner = bounds.read_all()?;
        let size = self.kind.stored.dtype().size();
        let stored_samples = |number: usize| {
            let (first, last) = ends[2 * size * number..][..2 * size].split_at(size);
            [first, &inner[number * bounds.row_bytes()..][..bounds.row_bytes()], last].concat()
        };
        let len = bounds.row_elements() + 2;
        let (_, all) = self.kind.column(&ranges.file, "index", ranges.rows() * len, |out| {
            for (number, out) in out.chunks_exact_mut(len * size).enumerate() {
                out.copy_from_slice(&stored_samples(number));
            }
            Ok(())
        })?;
        // To optimise an index, PyTables orders the chunks of each block by NumPy's comparison, which reads
        // past a zero byte, and then sorts each pair of slices again. Unless the index is `full`, it forgets
        // a slice that is alone in its block.
        let is_text = matches!(self.kind.stored.dtype(), DType::Bytes(_));
        let is_full = self.arrays[0][1].element.stored.dtype().size() == 8;
        let slice = |number: usize| {
            let may_be_alone = number.is_multiple_of(slices_per_block) && ranges.rows() > 1;
            let is_sorted = !(is_text && may_be_alone && !is_full)
                || self.has_texts_in_order(number, &stored_samples(number))?;
            let samples = all.slice(number * len, len);
            Ok(Slice { number, is_last: false, rows, samples, is_sorted })
        };
        (0..ranges.rows()).map(slice).collect()
    }

    fn has_texts_in_order(&self, slice: usize, samples: &[u8]) -> Result<bool> {
        let width = self.kind.stored.dtype().size();
        let starts = c_strings(&samples[..samples.len() - width], width);
        if starts.is_sorted_by(|a, b| a < b) {
            return Ok(true);
        } else if self.reduction > 1 {
            // The values that were left out may be the ones that show the disorder.
            return Ok(false);
        }
        let sorted = &self.arrays[0][0];
        let len = sorted.row_elements();
        let mut values = sourcebook_core::Array::zeros(self.kind.stored.dtype().clone(), &[len])?;
        sorted.read(slice * len..(slice + 1) * len, values.as_bytes_mut())?;
        Ok(c_strings(values.as_bytes(), width).is_sorted())
    }

    /// Other programs change a table and leave its index marked clean. A few entries show whether the
    /// column was rewritten or rechunked, though not whether single values were.
    fn agrees_with(&self, table: &Dataset, cell: &Cell) -> Result<bool> {
        let agrees = |slice: &Slice| {
            let position = slice.rows / self.reduction / 3;
            let width = cell.span().len();
            let (sorted, first) = self.array(slice, 0);
            let mut value = vec![0; width];
            sorted.read(first + position..first + position + 1, &mut value)?;
            let mut is_found = false;
            for bucket in
                self.buckets_of(slice, position * self.reduction..position * self.reduction + 1)?
            {
                let rows = self.buckets.rows(bucket..bucket + 1);
                table.visit_rows(rows.start..rows.end.min(table.rows()), &mut |run| {
                    let mut stored = vec![0; run.len() * width];
                    run.copy(cell.span(), &mut stored);
                    cell.kind.stored.make_native(&mut stored);
                    is_found |= stored.chunks_exact(width).any(|other| other == value);
                    Ok(())
                })?;
            }
            Ok(is_found || matches!(self.kind.logical, LogicalType::Seconds))
        };
        let some = self.slices.iter().step_by(self.slices.len().div_ceil(2).max(1));
        Ok(map_nodes(table.file.object(), some, agrees)?.into_iter().all(|agrees| agrees))
    }

    /// A slice's `sorted` (0) or `indices` (1), and where in that it starts.
    fn array(&self, slice: &Slice, which: usize) -> (&Dataset, usize) {
        let dataset = &self.arrays[usize::from(slice.is_last)][which];
        (dataset, if slice.is_last { 0 } else { slice.number * dataset.row_elements() })
    }

    fn values(&self, dataset: &Dataset, elements: Range<usize>) -> Result<ArrayRef> {
        Ok(self
            .kind
            .column(&dataset.file, "index", elements.len(), |out| {
                dataset.read_stored(elements, out)
            })?
            .1)
    }

    /// The rows that may hold a value in the interval, or `None` if they are too many to be of use.
    pub(super) fn search(&self, interval: &Interval) -> Result<Option<Vec<Range<usize>>>> {
        // PyTables sorts strings with `strncmp`, which stops at a zero byte.
        let interval = &interval.for_c_strings();
        let mut touched = Vec::new();
        let mut min_matches = 0;
        for slice in &self.slices {
            if !slice.is_sorted {
                touched.push((slice, 0..slice.samples.len()));
                continue;
            }
            let span = interval.span(&slice.samples)?;
            min_matches += span.len().saturating_sub(1) * self.step * self.reduction;
            // With a reduction, the last sample may not be the slice's largest value.
            if span.end > 0 && (span.start < slice.samples.len() || self.reduction > 1) {
                touched.push((slice, span));
            }
        }
        if min_matches > self.table_rows / MIN_SELECTIVITY {
            return Ok(None);
        }
        let mut is_wanted = arrow_buffer::BooleanBufferBuilder::new(0);
        is_wanted.append_n(self.buckets.count(self.table_rows), false);
        let found = parallel::map(touched, |(slice, span)| {
            self.buckets_of(slice, self.entries(slice, span, interval)?)
        })?;
        found.into_iter().flatten().for_each(|bucket| is_wanted.set_bit(bucket, true));
        Ok(Some(
            is_wanted
                .finish()
                .set_slices()
                .map(|(start, end)| self.buckets.rows(start..end))
                .collect(),
        ))
    }

    /// Narrows a span of a slice's samples to one of its entries.
    fn entries(
        &self,
        slice: &Slice,
        samples: Range<usize>,
        interval: &Interval,
    ) -> Result<Range<usize>> {
        let (sorted, first) = self.array(slice, 0);
        let len = slice.rows.div_ceil(self.reduction);
        let chunks = slice.samples.len() - 1;
        let within = |chunk: usize| {
            let start = chunk * self.step;
            let end = len.min((chunk + 1) * self.step);
            let values = self.values(sorted, first + start..first + end)?;
            if values.is_empty() || *values.slice(0, 1) != *slice.samples.slice(chunk, 1) {
                return Err(damaged("index"));
            }
            let span = interval.span(&values)?;
            Ok::<_, sourcebook_core::Error>(start + span.start..start + span.end)
        };
        let edge =
            |sample: usize| (1..=chunks).contains(&sample).then(|| within(sample - 1)).transpose();
        let low = edge(samples.start)?;
        let high = if samples.is_empty() { low.clone() } else { edge(samples.end)? };
        let start = low.map_or(if samples.start == 0 { 0 } else { len }, |span| span.start);
        let end = high.map_or(len, |span| span.end);
        // The values that the reduction left out lie between those that it kept.
        Ok((start * self.reduction).saturating_sub(self.reduction - 1)
            ..slice.rows.min(end * self.reduction))
    }

    fn buckets_of(&self, slice: &Slice, entries: Range<usize>) -> Result<Vec<usize>> {
        let (indices, first) = self.array(slice, 1);
        let mut found = Vec::new();
        let dtype = indices.element.stored.dtype();
        let count = self.buckets.count(self.table_rows);
        if entries.is_empty() {
            return Ok(found);
        }
        let mut bytes = sourcebook_core::Array::zeros(dtype.clone(), &[entries.len()])?;
        indices.read(first + entries.start..first + entries.end, bytes.as_bytes_mut())?;
        let mut is_sound = true;
        let mut add = |entry: u64| {
            let mut is_placed = false;
            self.buckets.visit(slice.number, entry as usize, |bucket| {
                is_placed |= bucket < count;
                if bucket < count && found.last() != Some(&bucket) {
                    found.push(bucket);
                }
            });
            is_sound &= is_placed;
        };
        match dtype {
            DType::UInt8 => bytes.as_slice::<u8>()?.iter().for_each(|entry| add((*entry).into())),
            DType::UInt16 => bytes.as_slice::<u16>()?.iter().for_each(|entry| add((*entry).into())),
            DType::UInt32 => bytes.as_slice::<u32>()?.iter().for_each(|entry| add((*entry).into())),
            _ => bytes.as_slice::<u64>()?.iter().for_each(|entry| add(*entry)),
        }
        if is_sound { Ok(found) } else { Err(damaged("index")) }
    }
}
