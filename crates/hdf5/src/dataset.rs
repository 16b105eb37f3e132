//! Reads any range of a dataset's elements, whatever its layout.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::plugin::storage::{Object, PerProcess};
use sourcebook_core::plugin::{Region, StoredType, c_strides, copy_strided};
use sourcebook_core::{Error, ErrorKind, Mapping, Result};

use crate::codec::{Decoder, Pipeline};
use crate::datatype;
use crate::format::{Chunk, ChunkIndex, File, Layout};
use crate::meaning::Meaning;

/// The size of a partition when `chunks` is not given.
const PARTITION_BYTES: usize = 64 << 20;
/// A piece of work ends on a chunk border unless that makes it larger than this.
const MAX_PIECE_BYTES: usize = 32 << 20;
/// Stored chunks are fetched together up to this size, which the cache still holds when they are decoded.
const FETCH_BYTES: usize = 256 << 10;

/// The written chunks, by the position of their first element in C order.
type Chunks = HashMap<usize, Chunk>;

pub(crate) struct Dataset {
    file: File,
    /// The file and node, for errors.
    pub(crate) place: String,
    /// With the axes of an array type at the end.
    pub(crate) shape: Vec<usize>,
    pub(crate) stored: StoredType,
    pub(crate) meaning: Meaning,
    pub(crate) metadata: Mapping,
    layout: Layout,
    pipeline: Pipeline,
    fill: Option<Vec<u8>>,
    /// Listed by the first read, so that opening stays cheap.
    chunks: PerProcess<Option<Arc<Chunks>>>,
}

impl Dataset {
    pub(crate) fn open(file: File, path: &str, place: String) -> Result<Self> {
        let node = file.node(path)?;
        let element = datatype::parse(&node.datatype, node.class.as_deref())?;
        let size = element.size().unwrap_or(usize::MAX);
        let span = |shape: &[usize]| {
            shape.iter().try_fold(size, |bytes, len| bytes.checked_mul(*len.max(&1)))
        };
        if span(&node.shape).is_none_or(|bytes| bytes > isize::MAX as usize) {
            return Err(Error::new(ErrorKind::TooLarge, "its shape is too large to address"));
        }
        let bytes = node.shape.iter().product::<usize>() * size;
        let mut layout = node.layout;
        let is_sound = match &mut layout {
            Layout::Unwritten => true,
            Layout::Compact(data) => data.len() >= bytes,
            // `hdf5-reader` misreads the address and size in a layout message of version 2.
            Layout::Contiguous { size, .. } if *size != bytes as u64 => {
                return Err(Error::invalid_data(
                    "its layout is damaged, or of HDF5 1.4, which cannot be read",
                ));
            }
            Layout::Contiguous { offset, .. } => {
                file.object().require(offset.saturating_add(bytes as u64)).map(|()| true)?
            }
            Layout::Chunked { shape, element_size, .. } => {
                let fits = span(shape).is_some_and(|bytes| bytes <= u32::MAX as usize)
                    && *element_size == size;
                let is_sound = fits
                    && !shape.is_empty()
                    && shape.len() == node.shape.len()
                    && !shape.contains(&0);
                shape.extend(&element.shape);
                is_sound
            }
        };
        // Files of PyTables 1 give text a fill value of one zero byte, whatever its width.
        let fill = node.fill.filter(|fill| fill.iter().any(|byte| *byte != 0));
        if !is_sound || fill.as_ref().is_some_and(|fill| fill.len() != size) {
            return Err(Error::invalid_data("its layout does not fit its shape and type"));
        }
        Ok(Self {
            pipeline: Pipeline::new(&node.filters, size)?,
            metadata: file.dataset_metadata(path)?,
            shape: [node.shape, element.shape].concat(),
            stored: element.stored,
            meaning: element.meaning,
            chunks: PerProcess::default(),
            file,
            place,
            layout,
            fill,
        })
    }

    pub(crate) fn object(&self) -> &Object {
        self.file.object()
    }

    pub(crate) fn is_table(&self) -> bool {
        self.shape.len() == 1 && self.stored.dtype().as_record().is_some()
    }

    pub(crate) fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// Whole chunks of about [`PARTITION_BYTES`].
    pub(crate) fn default_partition_rows(&self) -> usize {
        let rows = PARTITION_BYTES / (self.row_elements() * self.size()).max(1);
        (rows / self.chunk_rows()).max(1) * self.chunk_rows()
    }

    pub(crate) fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let Layout::Chunked { shape, .. } = &self.layout else {
            return start + bytes / self.size();
        };
        // A chunk is decoded whole, so a piece smaller than one would save no memory.
        let most = (MAX_PIECE_BYTES / self.size()).max(shape.iter().product());
        match self.chunk_rows().saturating_mul(self.row_elements()).max(1) {
            band if band > most => (start + most).min((start / band + 1).saturating_mul(band)),
            band => ((start + bytes / self.size()) / band).max(start / band + 1) * band,
        }
    }

    /// Fills `out` with a range of elements in C order, in this machine's byte order.
    pub(crate) fn read(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let first_byte = elements.start * self.size();
        match &self.layout {
            Layout::Unwritten => self.fill(elements.start, out),
            Layout::Compact(data) => out.copy_from_slice(&data[first_byte..][..out.len()]),
            Layout::Contiguous { offset, .. } => {
                self.object().read_at(offset + first_byte as u64, out)?
            }
            Layout::Chunked { shape, index, .. } => {
                let chunks = self.chunks(shape, index).map_err(|error| error.at(&self.place))?;
                let (mut first, mut rest) = (elements.start, &mut *out);
                for region in Region::cover(&self.shape, elements) {
                    let own;
                    (own, rest) = rest.split_at_mut(region.count() * self.size());
                    self.read_region(&chunks, shape, &region, first, own)?;
                    first += region.count();
                }
            }
        }
        self.stored.make_native(out);
        Ok(())
    }

    fn size(&self) -> usize {
        self.stored.dtype().size()
    }

    fn row_elements(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    fn chunk_rows(&self) -> usize {
        match &self.layout {
            Layout::Chunked { shape, .. } => shape[0],
            _ => 1,
        }
    }

    fn fill(&self, first_element: usize, out: &mut [u8]) {
        match &self.fill {
            Some(fill) => {
                let pattern = fill.iter().cycle().skip(first_element * self.size() % fill.len());
                out.iter_mut().zip(pattern).for_each(|(byte, value)| *byte = *value);
            }
            None => out.fill(0),
        }
    }

    fn chunks(&self, chunk_shape: &[usize], index: &ChunkIndex) -> Result<Arc<Chunks>> {
        let mut listed = self.chunks.lock();
        if let Some(chunks) = &*listed {
            return Ok(chunks.clone());
        }
        let (mut chunks, strides) = (Chunks::new(), c_strides(&self.shape, 1));
        for chunk in self.file.chunks(index)? {
            let origin = || chunk.origin.iter().map(|at| *at as usize);
            let is_aligned = origin().zip(chunk_shape).all(|(at, len)| at % len == 0);
            // A dataset that has shrunk may keep chunks outside its shape.
            if is_aligned && origin().zip(&self.shape).any(|(at, len)| at >= *len) {
                continue;
            }
            self.object().require(chunk.offset.saturating_add(chunk.size as u64))?;
            if !is_aligned || chunks.insert(dot(origin(), &strides), chunk).is_some() {
                return Err(Error::invalid_data("its chunk index is damaged"));
            }
        }
        Ok(listed.insert(Arc::new(chunks)).clone())
    }

    fn read_region(
        &self,
        chunks: &Chunks,
        chunk_shape: &[usize],
        region: &Region,
        first: usize,
        out: &mut [u8],
    ) -> Result<()> {
        let (strides, size) = (c_strides(&self.shape, 1), self.size());
        let (mut written, mut has_holes) = (Vec::new(), false);
        for origin in chunk_origins(region, chunk_shape) {
            match chunks.get(&dot(origin.iter().copied(), &strides)) {
                Some(chunk) => written.push((origin, chunk)),
                None => has_holes = true,
            }
        }
        if has_holes {
            self.fill(first, out);
        }

        let (chunk_strides, out_strides) =
            (c_strides(chunk_shape, size), c_strides(&region.shape, size));
        let chunk_bytes = chunk_strides[0] * chunk_shape[0];
        let (mut decoder, mut stored) = (Decoder::default(), Vec::new());
        for batch in written.chunks((FETCH_BYTES / chunk_bytes).max(1)) {
            for ((origin, chunk), stored) in batch.iter().zip(self.fetch(batch, &mut stored)?) {
                let decoded =
                    decoder.decode(&self.pipeline, stored, chunk.skipped_filters, chunk_bytes);
                let decoded = decoded
                    .map_err(|error| error.at(format!("{}, chunk at {origin:?}", self.place)))?;
                let axes = || 0..origin.len();
                let start = |axis: usize| origin[axis].max(region.origin[axis]);
                let end = |axis: usize| {
                    (origin[axis] + chunk_shape[axis]).min(region.origin[axis] + region.shape[axis])
                };
                let from = dot(axes().map(|axis| start(axis) - origin[axis]), &chunk_strides);
                let to = dot(axes().map(|axis| start(axis) - region.origin[axis]), &out_strides);
                let shared = Vec::from_iter(axes().map(|axis| end(axis) - start(axis)));
                copy_strided(
                    &shared,
                    size,
                    (&decoded[from..], &chunk_strides),
                    (&mut out[to..], &out_strides),
                );
            }
        }
        Ok(())
    }

    /// Reads the stored bytes of some chunks with one request.
    fn fetch<'a>(
        &self,
        batch: &[(Vec<usize>, &Chunk)],
        buffer: &'a mut Vec<u8>,
    ) -> Result<Vec<&'a [u8]>> {
        let total: usize = batch.iter().map(|(_, chunk)| chunk.size).sum();
        self.object().require(total as u64)?;
        buffer.resize(total, 0);
        let mut rest = buffer.as_mut_slice();
        let range = |(_, chunk): &(_, &Chunk)| {
            let own;
            (own, rest) = std::mem::take(&mut rest).split_at_mut(chunk.size);
            (chunk.offset, own)
        };
        let mut ranges = Vec::from_iter(batch.iter().map(range));
        self.object().read_ranges(&mut ranges)?;
        Ok(ranges.into_iter().map(|(_, bytes)| &*bytes).collect())
    }
}

fn dot(position: impl Iterator<Item = usize>, strides: &[usize]) -> usize {
    position.zip(strides).map(|(at, step)| at * step).sum()
}

/// Where each chunk that a region touches starts, in C order.
fn chunk_origins<'a>(
    region: &'a Region,
    chunk_shape: &'a [usize],
) -> impl Iterator<Item = Vec<usize>> + 'a {
    let first =
        Vec::from_iter(region.origin.iter().zip(chunk_shape).map(|(at, len)| at - at % len));
    std::iter::successors(Some(first.clone()), move |origin| {
        let has_next = |&axis: &usize| {
            origin[axis] + chunk_shape[axis] < region.origin[axis] + region.shape[axis]
        };
        let axis = (0..origin.len()).rfind(has_next)?;
        Some([&origin[..axis], &[origin[axis] + chunk_shape[axis]], &first[axis + 1..]].concat())
    })
}
