//! The ten arrays of an index.

use sourcebook_core::{DType, Result};

use crate::chunks::Region;
use crate::dataset::Dataset;
use crate::disk::Disk;
use crate::new_node::{self, Class, EARRAY};
use crate::structures::attribute;
use crate::structures::header::Header;
use crate::{Compression, Options};

pub(super) const CHUNK_ROWS: usize = 1024;
const SLICES: Class = Class("INDEXARRAY", "1.1");
const CACHE: Class = Class("CACHEARRAY", "1.1");
const LAST_SLICE: Class = Class("LASTROWARRAY", "1.1");

pub(super) struct IndexArray {
    pub(super) name: &'static str,
    pub(super) header: Header,
    pub(super) dataset: Dataset,
}

pub(super) struct IndexArrays {
    /// The eight that grow by slices, and then the two of the last slice.
    pub(super) parts: Vec<IndexArray>,
    size: usize,
    slice: usize,
}

impl IndexArrays {
    pub(super) fn create(
        disk: &mut Disk,
        dtype: &DType,
        slice: usize,
        in_last_slice: usize,
    ) -> Result<Self> {
        let chunks = slice / CHUNK_ROWS;
        let number = &DType::UInt64;
        let all: [(_, _, _, &[usize], &[usize]); 10] = [
            ("sorted", SLICES, dtype, &[0, slice], &[1, CHUNK_ROWS]),
            ("indices", SLICES, number, &[0, slice], &[1, CHUNK_ROWS]),
            ("ranges", CACHE, dtype, &[0, 2], &[CHUNK_ROWS, 2]),
            ("bounds", CACHE, dtype, &[0, chunks - 1], &[1, chunks - 1]),
            ("abounds", EARRAY, dtype, &[0], &[CHUNK_ROWS]),
            ("zbounds", EARRAY, dtype, &[0], &[CHUNK_ROWS]),
            ("mbounds", EARRAY, dtype, &[0], &[CHUNK_ROWS]),
            ("mranges", EARRAY, dtype, &[0], &[CHUNK_ROWS]),
            ("sortedLR", LAST_SLICE, dtype, &[slice + chunks + 1], &[CHUNK_ROWS]),
            ("indicesLR", LAST_SLICE, number, &[slice], &[CHUNK_ROWS]),
        ];
        let part = |(name, class, dtype, shape, chunk): (_, _, _, &[usize], _)| {
            let options = Options::new().compression(Compression::zlib()).chunk_shape(chunk);
            let axis = (shape[0] == 0).then_some(0);
            let mut messages = new_node::chunked(class, dtype, (shape, axis), &options)?;
            if axis.is_none() {
                messages.push(attribute::scalar("nelements", in_last_slice as i64)?);
            }
            let header = Header::create(disk, messages)?;
            Ok(IndexArray { name, dataset: Dataset::load(&header)?.in_bulk(), header })
        };
        Ok(Self {
            parts: all.into_iter().map(part).collect::<Result<_>>()?,
            size: dtype.size(),
            slice,
        })
    }

    /// Adds sorted values and their row numbers. Only the last call may end with a partial slice.
    pub(super) fn add(&mut self, disk: &mut Disk, sorted: &[u8], numbers: &[u8]) -> Result<()> {
        let size = self.size;
        let slice = self.slice;
        let chunks = self.slice / CHUNK_ROWS;
        let slices = sorted.len() / size / slice;
        let (sorted, last_sorted) = sorted.split_at(slices * slice * size);
        let (numbers, last_numbers) = numbers.split_at(slices * slice * 8);
        let pick = |positions: &[usize]| {
            let cells = |slice| positions.iter().map(move |at| cell(slice, *at, size));
            Vec::from_iter(sorted.chunks_exact(slice * size).flat_map(cells)).concat()
        };
        let in_each_chunk = |first| pick(&Vec::from_iter((first..slice).step_by(CHUNK_ROWS)));
        // In the order of `create`: the values, the row numbers, the ends of each slice, the starts of
        // its later chunks, the first, last and median value of each chunk, and the median of each slice.
        let additions: [(&[u8], usize); 8] = [
            (sorted, slices),
            (numbers, slices),
            (&pick(&[0, slice - 1]), slices),
            (&in_each_chunk(CHUNK_ROWS), slices),
            (&in_each_chunk(0), slices * chunks),
            (&in_each_chunk(CHUNK_ROWS - 1), slices * chunks),
            (&in_each_chunk(CHUNK_ROWS / 2), slices * chunks),
            (&pick(&[chunks / 2 * CHUNK_ROWS + CHUNK_ROWS / 2]), slices),
        ];
        for (IndexArray { header, dataset, .. }, (bytes, added)) in
            self.parts.iter_mut().zip(additions)
        {
            dataset.append(disk, header, bytes, added)?;
        }
        let Some(last) = (last_sorted.len() / size).checked_sub(1) else { return Ok(()) };
        let bounds =
            (0..=last).step_by(CHUNK_ROWS).chain([last]).map(|at| cell(last_sorted, at, size));
        let with_bounds = Vec::from_iter([last_sorted].into_iter().chain(bounds)).concat();
        for (part, bytes) in
            self.parts[additions.len()..].iter_mut().zip([&with_bounds, last_numbers])
        {
            let region = Region {
                origin: vec![0],
                shape: vec![bytes.len() / part.dataset.element.size],
                bytes,
            };
            part.dataset.write_box(disk, &mut part.header, &region)?;
        }
        Ok(())
    }
}

fn cell(values: &[u8], at: usize, size: usize) -> &[u8] {
    &values[at * size..][..size]
}
