//! A chunked dataset that is open to write.
//!
//! An append is all or nothing because of the order of its writes:
//!
//! 1. A table's indexes are marked dirty, and the rows of a VLArray go into the global heap.
//! 2. The elements go into chunks, past the dataset's length, where no reader looks.
//! 3. New chunks are added to the B-tree. Readers ignore chunks that lie past the length.
//! 4. One small write, which a kill cannot tear, sets the new length in the header. This is the commit.
//!
//! A kill before the last step leaves only unused space. Nothing is synced between the steps, so the
//! order protects against the death of the process, and not against that of the machine.

mod description;
mod vlarray;

use std::ops::Range;

use sourcebook_codecs::Decoder;
use sourcebook_core::plugin::{Shape, parallel};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::dataspace::shape_offset;
use sourcebook_hdf5_format::{fill_value, layout};

use self::description::chunk_shape;
pub(crate) use self::description::{
    checked_element_type, element_type, growing_axis, has_rows_of_any_length,
};
use crate::chunks::{Chunks, Region, Target};
use crate::disk::Disk;
use crate::element::ElementType;
use crate::errors::{cannot_extend, damaged};
use crate::filters::Filters;
use crate::first_chunk;
use crate::new_node::MAX_CHUNK_BYTES;
use crate::structures::chunk_tree::ChunkTree;
use crate::structures::dataspace;
use crate::structures::global_heap::Collection;
use crate::structures::header::{Header, kind};
use crate::values::zeros;

/// A table may have this much more than its `NROWS` counts and its chunks hold, as after PyTables'
/// `truncate` to a greater length.
const MAX_UNCOUNTED_BYTES: usize = 1 << 30;
/// For a larger chunk, it is checked beforehand that there is memory to rewrite it.
const LARGE_CHUNK_BYTES: usize = 16 << 20;
/// How many copies of a chunk rewriting it can need.
const WORKING_COPIES: usize = 6;

pub(crate) struct Dataset {
    /// Without the axes of an array type.
    pub(crate) shape: Vec<usize>,
    /// For a VLArray, the type of the items in a row.
    pub(crate) element: ElementType,
    /// The axis that grows, and its limit.
    growth: Option<(usize, usize)>,
    /// Where the dataspace message has the first axis.
    shape_at: usize,
    chunks: Chunks,
    /// The last chunk if it is stored as it is and spans whole rows: its first row, and its elements' address.
    open_chunk: Option<(usize, u64)>,
    collection: Collection,
    /// How much a VLArray has put into the global heap since it was loaded.
    heap_bytes: usize,
    /// Whether all of a table's indexes are known to be marked dirty.
    pub(crate) has_no_clean_index: bool,
}

impl Dataset {
    /// Refuses whatever could not be written safely.
    pub(crate) fn load(header: &Header) -> Result<Self> {
        let layout = header.require(kind::LAYOUT)?;
        let space = header.require(kind::DATASPACE)?;
        if !layout::is_chunked_version3(layout) || header.position(kind::EXTERNAL_FILES).is_some() {
            return Err(cannot_extend("it is not stored in chunks as PyTables does it"));
        }
        let shape_at = shape_offset(space);
        let space = dataspace(space)?.ok_or_else(|| damaged("chunks without a shape"))?;
        let element = element_type(header)?;
        let (chunk, size) = chunk_shape(header, &space, &element)?;
        let span = |shape: &[usize]| {
            shape.iter().try_fold(size, |bytes, len| bytes.checked_mul(*len.max(&1)))
        };
        if span(&space.shape).is_none_or(|bytes| bytes > isize::MAX as usize) {
            return Err(damaged("a shape that is too large to address"));
        }
        let bytes = span(&chunk).filter(|bytes| *bytes <= MAX_CHUNK_BYTES);
        let bytes = bytes.ok_or_else(|| cannot_extend("its chunks are larger than 1 GiB"))?;
        let fill = header.find(kind::FILL_VALUE)?.map(fill_value::parse).transpose()?.flatten();
        let fill = fill.filter(|fill| fill.iter().any(|byte| *byte != 0));
        if fill.as_ref().is_some_and(|fill| fill.len() != size) {
            return Err(damaged("a fill value that does not fit its type"));
        }
        let filters = Filters::parse(header.find(kind::FILTERS)?, size)?;
        let axis = growing_axis(header, &space.shape, &space.limits)?;
        Ok(Self {
            growth: axis.map(|axis| (axis, space.limits[axis].unwrap_or(usize::MAX))),
            shape: space.shape,
            element,
            shape_at,
            chunks: Chunks {
                shape: chunk,
                element_size: size,
                bytes,
                filters,
                fill,
                may_open: true,
            },
            open_chunk: None,
            collection: Collection::default(),
            heap_bytes: 0,
            has_no_clean_index: false,
        })
    }

    /// Fails if a table claims far more rows than it has. Only a damaged length does that.
    pub(crate) fn check_length(&self, disk: &Disk, header: &mut Header) -> Result<()> {
        let (Some(counted), &[rows]) = (header.counted_rows(), &self.shape[..]) else {
            return Ok(());
        };
        if rows.saturating_sub(counted as usize) * self.chunks.element_size <= MAX_UNCOUNTED_BYTES {
            return Ok(());
        }
        let last = (rows - 1) - (rows - 1) % self.chunks.shape[0];
        let found = ChunkTree { header, chunk_shape: &self.chunks.shape }.find(disk, &[last])?;
        let damage = || damaged(&format!("a table that claims {rows} rows, and holds {counted}"));
        found.map(drop).ok_or_else(damage)
    }

    /// For a node that is only written in bulk, which is compressed at once.
    pub(crate) fn in_bulk(mut self) -> Self {
        self.chunks.may_open = false;
        self
    }

    fn axis(&self) -> Result<usize> {
        self.growth.map(|(axis, _)| axis).ok_or_else(|| cannot_extend("its shape is fixed"))
    }

    /// How much longer values of a shape would make the dataset. They may lack the growing axis.
    pub(crate) fn added_length(&self, shape: &[usize]) -> Result<usize> {
        let axis = self.axis()?;
        let whole = || self.shape.iter().chain(&self.element.shape).enumerate();
        let added = if shape.iter().eq(whole().filter(|(at, _)| *at != axis).map(|(_, len)| len)) {
            1
        } else if shape.len() == whole().count()
            && whole().all(|(at, len)| at == axis || shape[at] == *len)
        {
            shape[axis]
        } else {
            let lengths =
                whole().map(|(at, len)| if at == axis { "N".into() } else { len.to_string() });
            let expected = Vec::from_iter(lengths).join(", ");
            let found = Shape(shape);
            return Err(Error::invalid_argument(format!(
                "expected the shape ({expected}), found {found}"
            )));
        };
        self.require_room(added).map(|()| added)
    }

    fn require_room(&self, added: usize) -> Result<()> {
        match self.growth {
            Some((axis, limit)) if added <= limit.saturating_sub(self.shape[axis]) => Ok(()),
            _ => Err(cannot_extend("it would pass the greatest length that it was made for")),
        }
    }

    /// The address at which rows can simply be added to the last chunk.
    fn room_in_open_chunk(&self, added: usize) -> Option<u64> {
        let (first, address) = self.open_chunk?;
        let chunk_rows = self.chunks.shape[0];
        let used = self.shape[0] - first;
        // The row that fills a chunk has it compressed.
        let room = chunk_rows - usize::from(!self.chunks.filters.is_empty());
        (used + added <= room).then(|| address + (used * (self.chunks.bytes / chunk_rows)) as u64)
    }

    fn region_past_end<'a>(&self, axis: usize, added: usize, bytes: &'a [u8]) -> Region<'a> {
        let mut region =
            Region { origin: vec![0; self.shape.len()], shape: self.shape.clone(), bytes };
        region.origin[axis] = self.shape[axis];
        region.shape[axis] = added;
        region
    }

    /// Checks all that an append would build on, and estimates how many bytes it would add to the file.
    pub(crate) fn prepare_append(
        &self,
        disk: &mut Disk,
        header: &mut Header,
        added: usize,
    ) -> Result<usize> {
        if self.room_in_open_chunk(added).is_some() {
            return Ok(0);
        }
        let axis = self.axis()?;
        self.prepare(disk, header, &self.region_past_end(axis, added, &[]), Some(axis))
    }

    /// As [`Dataset::prepare_append`], for any region.
    pub(crate) fn prepare(
        &self,
        disk: &mut Disk,
        header: &mut Header,
        region: &Region<'_>,
        growing: Option<usize>,
    ) -> Result<usize> {
        if !self.chunks.filters.is_empty() || self.chunks.fill.is_some() {
            self.require_memory()?;
        }
        if !self.chunks.filters.is_empty() {
            disk.expect_chunks_of(self.chunks.bytes);
        }
        self.chunks.prepare(disk, header, Target { whole: &self.shape, region, growing })
    }

    /// The codecs abort if they run out of memory, and a damaged chunk shape can ask for gigabytes.
    fn require_memory(&self) -> Result<()> {
        if self.chunks.bytes > LARGE_CHUNK_BYTES {
            std::hint::black_box(zeros(WORKING_COPIES, self.chunks.bytes)?);
        }
        Ok(())
    }

    /// Writes stored elements past the end, and then moves the end over them.
    pub(crate) fn append(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        bytes: &[u8],
        added: usize,
    ) -> Result<()> {
        let axis = self.axis()?;
        let length = self.shape[axis];
        if added == 0 {
            return Ok(());
        }
        match self.room_in_open_chunk(added) {
            Some(address) if self.chunks.allows_open(disk, true) => disk.write(address, bytes)?,
            _ => {
                let spans_rows = axis == 0 && self.chunks.shape[1..].iter().eq(&self.shape[1..]);
                if spans_rows {
                    first_chunk::fit(disk, header, &mut self.chunks, length, added)?;
                }
                let region = &self.region_past_end(axis, added, bytes);
                let target = Target { whole: &self.shape, region, growing: Some(axis) };
                self.open_chunk = self.chunks.write(disk, header, target)?.filter(|_| spans_rows);
            }
        }
        self.set_length(disk, header, length + added)
    }

    /// Compresses the chunks at some origins, if they are open.
    pub(crate) fn seal(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        origins: &[&[usize]],
    ) -> Result<()> {
        self.open_chunk = None;
        self.chunks.seal(disk, header, origins)
    }

    pub(crate) fn set_length(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        length: usize,
    ) -> Result<()> {
        let axis = self.axis()?;
        header.set_length(disk, self.shape_at + 8 * axis, length as u64)?;
        self.open_chunk.take_if(|(first, _)| length < *first);
        self.shape[axis] = length;
        Ok(())
    }

    /// The box that values at an origin would fill, without the axes of an array type.
    pub(crate) fn check_box(&self, origin: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
        let whole = [&self.shape[..], &self.element.shape].concat();
        let rank = self.shape.len();
        let fits = |at: usize| shape[at] <= whole[at] && origin[at] <= whole[at] - shape[at];
        if origin.len() != whole.len() || shape.len() != whole.len() || !(0..whole.len()).all(fits)
        {
            let shape = Shape(shape);
            let origin = Shape(origin);
            let whole = Shape(&whole);
            let cause = format!("values of shape {shape} at {origin} do not fit the shape {whole}");
            return Err(Error::new(ErrorKind::OutOfRange, cause));
        }
        if shape[rank..].iter().ne(&self.element.shape) {
            return Err(Error::unsupported("its elements are arrays, which are written whole"));
        }
        Ok(shape[..rank].to_vec())
    }

    pub(crate) fn write_box(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        region: &Region<'_>,
    ) -> Result<()> {
        let target = Target { whole: &self.shape, region, growing: None };
        self.chunks.write(disk, header, target).map(drop)
    }

    /// Hands a table's rows to `take` chunk by chunk, on all cores, and gives the results in order.
    pub(crate) fn read_rows<T: Send>(
        &self,
        disk: &Disk,
        header: &mut Header,
        rows: Range<usize>,
        take: impl Fn(&[u8]) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.require_memory()?;
        let step = self.chunks.shape[0];
        let size = self.element.size;
        let tree = ChunkTree { header, chunk_shape: &self.chunks.shape };
        let firsts =
            (rows.start / step * step..rows.end).step_by(step).filter(|_| !rows.is_empty());
        parallel::map(firsts, |first| {
            let mut bytes = self.chunks.read(
                disk,
                tree.find(disk, &[first])?.as_ref(),
                &mut Decoder::default(),
            )?;
            let wanted = &mut bytes
                [rows.start.saturating_sub(first) * size..(rows.end - first).min(step) * size];
            self.element.make_native(wanted);
            Ok(take(wanted))
        })
    }
}
