//! Reads a selection of an array.

use std::ops::Range;

use super::pieces::{PIECE_BYTES, pieces, window_bytes};
use crate::data::memory;
use crate::plugin::{ArrayRequest, DataSource, Partitioning, parallel};
use crate::slice::{Window, signed};
use crate::{Array, DType, Error, Index, Record, Result, Schema, Selection, Slice};

/// Pieces grow with the read, up to this size: a format that is not in C order then seeks less.
const MAX_PIECE_BYTES: usize = 32 << 20;
/// Enough pieces for each thread that they all end at about the same time.
const PIECES_PER_THREAD: usize = 16;
/// The most that is held in memory to avoid decoding a chunk again.
const MAX_SLAB_BYTES: usize = 320 << 20;
const SLICE_ADVICE: &str = "take a smaller slice, or one with a step, or stream or export it";

/// Its methods count elements in the C order of the result.
#[derive(Debug)]
pub(crate) struct ArrayPlan {
    stored: DType,
    /// The positions of the chosen fields, and the record that they make.
    fields: Option<(Vec<usize>, Record)>,
    pub(super) request: ArrayRequest,
    pub(super) shape: Vec<usize>,
    is_sliced: bool,
}

/// Consecutive rows of the result, or of one of its rows, that come out of the same chunks.
struct Band {
    elements: Range<usize>,
    row_elements: usize,
}

impl ArrayPlan {
    pub(super) fn new(
        schema: &Schema,
        dtype: &DType,
        whole: &[usize],
        selection: &Selection,
    ) -> Result<Self> {
        let window = selected_window(schema, whole, selection)?;
        Ok(Self {
            stored: dtype.clone(),
            fields: selected_fields(dtype, selection)?,
            shape: window.shape(),
            request: window.request,
            is_sliced: selection.is_sliced(),
        })
    }

    pub(super) fn dtype(&self) -> DType {
        match &self.fields {
            Some((_, record)) => DType::Record(record.clone()),
            None => self.stored.clone(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The size of an element in the source, with all its fields.
    pub(super) fn stored_size(&self) -> usize {
        self.stored.size()
    }

    pub(super) fn schema(&self) -> Result<Schema> {
        let rows = self.shape.first().copied().unwrap_or(1);
        Schema::array(self.dtype(), self.shape.clone(), Partitioning::parts([rows]))
    }

    /// Allocates the result once, and has each thread fill its part.
    pub(super) fn read(&self, plugin: &dyn DataSource) -> Result<Array> {
        let dtype = self.dtype();
        if self.is_sliced {
            let times = |bytes: u64, len: &usize| bytes.saturating_mul(*len as u64);
            require_slice_memory(self.shape.iter().fold(dtype.size() as u64, times))?;
        }
        let mut array = Array::zeros(dtype, &self.shape)?;
        if !array.as_bytes().is_empty() {
            self.read_into(plugin, 0..self.count(), array.as_bytes_mut())?;
        }
        Ok(array)
    }

    pub(super) fn read_into(
        &self,
        plugin: &dyn DataSource,
        elements: Range<usize>,
        mut out: &mut [u8],
    ) -> Result<()> {
        let read = |request: &ArrayRequest, out: &mut [u8]| read_request(plugin, request, out);
        let Some((positions, record)) = self.fields.as_ref().filter(|_| !out.is_empty()) else {
            return self.request.read_part(elements, out, &read);
        };
        // Whole records are read a part at a time, so that the unwanted fields take little memory.
        if let Some(first) = self.first_plain_element(plugin) {
            let read_piece = |piece: Range<usize>, out: &mut [u8]| {
                let mut records = Array::zeros(self.stored.clone(), &[piece.len()])?;
                plugin.read_elements(piece, records.as_bytes_mut())?;
                records.copy_fields(positions, record, out);
                Ok(())
            };
            return read_pieces(
                plugin,
                first + elements.start..first + elements.end,
                out,
                &read_piece,
            );
        }
        let mut start = elements.start;
        while start < elements.end {
            let end = self.slab_end(plugin, start..self.block_end(plugin, start)).min(elements.end);
            let mut records = Array::zeros(self.stored.clone(), &[end - start])?;
            self.request.read_part(start..end, records.as_bytes_mut(), &read)?;
            let target = out.split_off_mut(..(end - start) * record.size()).unwrap_or_default();
            records.copy_fields(positions, record, target);
            start = end;
        }
        Ok(())
    }

    /// The source's position of the first element, if the result is one range that the plugin reads
    /// piece by piece.
    pub(super) fn first_plain_element(&self, plugin: &dyn DataSource) -> Option<usize> {
        plain_range(plugin, &self.request).map(|range| range.start)
    }

    /// Where to end a block of a stream: between two chunks, if that is possible within its size.
    pub(super) fn block_end(&self, plugin: &dyn DataSource, start: usize) -> usize {
        let count = self.count();
        if let Some(first) = self.first_plain_element(plugin) {
            let piece = pieces(plugin, first + start..first + count, window_bytes()).next();
            return piece.map_or(count, |piece| piece.end - first);
        }
        let wanted = start.saturating_add((window_bytes() / self.stored.size().max(1)).max(1));
        if wanted >= count {
            return count;
        }
        let border = self.band_at(plugin, wanted).elements.start;
        if border > start { border } else { wanted }
    }

    /// How far to read on after `needed`, so that the chunks that it ends in are not decoded again.
    /// A band that is too large for memory is cut into the fewest equal slabs.
    pub(super) fn slab_end(&self, plugin: &dyn DataSource, needed: Range<usize>) -> usize {
        if needed.end >= self.count() || self.first_plain_element(plugin).is_some() {
            return needed.end;
        }
        let Band { elements, row_elements } = self.band_at(plugin, needed.end - 1);
        let room = (MAX_SLAB_BYTES / self.stored.size().max(1)).max(row_elements);
        if elements.end - needed.start <= room {
            return elements.end;
        }
        let first = elements.start.max(needed.start);
        let rows_left = (elements.end - first) / row_elements;
        let rows_with_room = (room.saturating_sub(first - needed.start) / row_elements).max(1);
        let rows = rows_left.div_ceil(rows_left.div_ceil(rows_with_room).max(1));
        (first + rows * row_elements).max(needed.end)
    }

    /// The band that holds an element, on the first dimension along which its chunk gives several rows.
    fn band_at(&self, plugin: &dyn DataSource, element: usize) -> Band {
        let mut origin = 0;
        let mut row_elements = self.count();
        for axis in self.request.dimensions() {
            let positions = &self.request.axes[axis];
            row_elements /= positions.len();
            let index = (element - origin) / row_elements;
            let position = positions.get(index);
            let span = plugin.chunk_span(axis, position);
            let rows = positions
                .run_around(index, &(span.start.min(position)..span.end.max(position + 1)));
            if rows.len() > 1 && row_elements.saturating_mul(self.stored.size()) <= MAX_SLAB_BYTES {
                let elements = origin + rows.start * row_elements..origin + rows.end * row_elements;
                return Band { elements, row_elements };
            }
            origin += index * row_elements;
        }
        Band { elements: element..element + 1, row_elements: 1 }
    }
}

/// Fails with advice that fits a slice, unless this much memory is free.
///
/// # Errors
///
/// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if it is not.
pub fn require_slice_memory(bytes: u64) -> Result<()> {
    memory::require_or_advise(bytes, SLICE_ADVICE)
}

/// Fills `out` with a request's elements, in the way that suits the plugin. A source that wraps
/// others passes its requests on with this.
///
/// # Errors
///
/// Those of the plugin's methods.
pub fn read_request(plugin: &dyn DataSource, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
    match plain_range(plugin, request) {
        _ if out.is_empty() => Ok(()),
        Some(elements) => {
            read_pieces(plugin, elements, out, &|piece, out| plugin.read_elements(piece, out))
        }
        None => plugin.read_slice(request, out),
    }
}

fn plain_range(plugin: &dyn DataSource, request: &ArrayRequest) -> Option<Range<usize>> {
    let schema = plugin.schema();
    request.as_range(schema.shape().filter(|_| !schema.prefers_slices())?)
}

type ReadPiece<'a> = &'a (dyn Fn(Range<usize>, &mut [u8]) -> Result<()> + Sync);

/// Cuts a range of the source's elements where the plugin says, and reads the pieces on all cores.
fn read_pieces(
    plugin: &dyn DataSource,
    elements: Range<usize>,
    mut out: &mut [u8],
    read: ReadPiece<'_>,
) -> Result<()> {
    let size = out.len() / elements.len();
    let share = out.len() / parallel::workers() / PIECES_PER_THREAD;
    let bytes = share.max(1).next_multiple_of(PIECE_BYTES).min(MAX_PIECE_BYTES);
    let jobs = pieces(plugin, elements, bytes).map(|piece| {
        let target = out.split_off_mut(..piece.len() * size).unwrap_or_default();
        (piece, target)
    });
    parallel::map(jobs, |(piece, target)| read(piece, target)).map(drop)
}

fn selected_window(schema: &Schema, whole: &[usize], selection: &Selection) -> Result<Window> {
    let mut window = None;
    let mut narrow = |slice: &Slice| -> Result<Vec<usize>> {
        let narrower = match &window {
            None => Window::of(slice, whole)?,
            Some(outer) => Window::then(outer, slice)?,
        };
        Ok(window.insert(narrower).shape())
    };
    let mut rows = whole.first().copied();
    if let Some(partition) = selection.partition.and_then(|index| schema.partition(index)) {
        // A partition of a stack lacks the first axis.
        let (files, origin) = partition.origin.split_at(whole.len() - partition.shape.len());
        let file = files.iter().map(|file| Index::At(signed(*file)));
        let ranges = origin.iter().zip(&partition.shape);
        let ranges = ranges.map(|(start, len)| Index::from(signed(*start)..signed(start + len)));
        rows = narrow(&file.chain(ranges).collect())?.first().copied();
    }
    if selection.rows.is_some() {
        let none = || Error::invalid_argument("an array with no axes has no rows to select");
        narrow(&Slice::of_rows(selection.rows_within(rows.ok_or_else(none)?)))?;
    }
    if let Some(slice) = &selection.slice {
        narrow(slice)?;
    }
    let mut window = window.unwrap_or_else(|| Window::whole(whole));
    if let Some(limit) = selection.limit {
        window.limit(limit);
    }
    Ok(window)
}

fn selected_fields(dtype: &DType, selection: &Selection) -> Result<Option<(Vec<usize>, Record)>> {
    let Some(wanted) = selection.column_names() else { return Ok(None) };
    let no_fields = || Error::invalid_argument(format!("an array of {dtype} has no named columns"));
    let all = dtype.as_record().ok_or_else(no_fields)?.fields();
    let names = Vec::from_iter(all.iter().map(|field| field.name.as_str()));
    let positions = super::column_positions(wanted, &names)?;
    let record = Record::packed(positions.iter().map(|at| all[*at].clone()))?;
    Ok(Some((positions, record)))
}
