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

use std::collections::BTreeSet;
use std::ops::Range;

use sourcebook_codecs::Decoder;
use sourcebook_core::plugin::{Shape, parallel};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::dataspace::shape_offset;
use sourcebook_hdf5_format::datatype::{self, Datatype, TypeClass};
use sourcebook_hdf5_format::{DataLayout, fill_value, layout, time_units};

use crate::chunks::{Chunks, Region};
use crate::disk::Disk;
use crate::element::ElementType;
use crate::errors::{cannot_extend, damaged};
use crate::filters::Filters;
use crate::new_node::MAX_CHUNK_BYTES;
use crate::structures::chunk_tree::ChunkTree;
use crate::structures::global_heap::{Collection, REFERENCE_SIZE};
use crate::structures::header::{Header, kind};
use crate::structures::{attribute, dataspace};
use crate::{Attribute, Values, first_chunk};

/// When libhdf5 rewrites a chunk and it comes out at the same size, it keeps the old mask of skipped
/// filters, and so ruins one that was stored as it is. That takes a coincidence in a large chunk, but
/// not in one below this size. So those are compressed when the file is closed.
const SMALL_CHUNK_BYTES: usize = 16 << 10;
const MAX_UNSEALED: usize = 256;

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
    /// The last chunk if it is stored as it is and spans whole rows: its first row, and its address.
    open_chunk: Option<(usize, u64)>,
    /// Where on the growing axis small chunks start that may be stored as they are.
    unsealed: BTreeSet<usize>,
    collection: Collection,
    /// Whether all of a table's indexes are known to be marked dirty.
    pub(crate) has_no_clean_index: bool,
}

pub(crate) fn has_rows_of_any_length(header: &Header) -> Result<bool> {
    Ok(datatype::is_variable_length(header.require(kind::DATATYPE)?))
}

pub(crate) fn element_type(header: &Header) -> Result<ElementType> {
    let class = attribute::pytables_class(header);
    let mut datatype =
        Datatype::parse(header.require(kind::DATATYPE)?, Widths::FULL, class.as_deref())?;
    if has_rows_of_any_length(header)? {
        let TypeClass::Sequence(item) = datatype.class else {
            return Err(cannot_extend("it holds strings of variable length"));
        };
        datatype = *item;
    }
    let mut element = ElementType::new(datatype)?;
    if let Some(times) = attribute::get_text(header, time_units::ATTRIBUTE) {
        element.dtype = time_units::restore(&element.dtype, &times)?;
    }
    Ok(element)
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
        let size = if has_rows_of_any_length(header)? { REFERENCE_SIZE } else { element.size };
        let chunk = match DataLayout::parse(layout, Widths::FULL, 0, &space)? {
            DataLayout::Chunked(chunking) if chunking.element_size == size => chunking.shape,
            _ => return Err(damaged("a layout that does not fit its type")),
        };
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
            chunks: Chunks { shape: chunk, element_size: size, bytes, filters, fill },
            open_chunk: None,
            unsealed: BTreeSet::new(),
            collection: Collection::default(),
            has_no_clean_index: false,
        })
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
        let chunk_rows = self.chunks.shape[axis];
        // The row that fills a chunk has it compressed.
        let room = chunk_rows - usize::from(!self.chunks.filters.is_empty());
        match self.open_chunk {
            _ if added == 0 => return Ok(()),
            Some((first, address)) if length + added <= first + room => {
                disk.write(
                    address + ((length - first) * (self.chunks.bytes / chunk_rows)) as u64,
                    bytes,
                )?;
            }
            _ => {
                let spans_rows = axis == 0 && self.chunks.shape[1..].iter().eq(&self.shape[1..]);
                if spans_rows {
                    first_chunk::fit(disk, header, &mut self.chunks, length, added)?;
                }
                let mut region =
                    Region { origin: vec![0; self.shape.len()], shape: self.shape.clone(), bytes };
                region.origin[axis] = length;
                region.shape[axis] = added;
                let open = self.chunks.write(disk, header, &self.shape, &region, Some(axis))?;
                if !self.chunks.filters.is_empty() && self.chunks.bytes < SMALL_CHUNK_BYTES {
                    self.unsealed
                        .extend([length, length + added - 1].map(|at| at - at % chunk_rows));
                    while self.unsealed.len() > MAX_UNSEALED {
                        self.unsealed.pop_first();
                    }
                }
                self.open_chunk =
                    open.filter(|_| spans_rows).map(|chunk| (chunk.origin[0], chunk.address));
            }
        }
        self.set_length(disk, header, length + added)
    }

    pub(crate) fn needs_finishing(&self) -> bool {
        !self.unsealed.is_empty()
    }

    pub(crate) fn finish(&mut self, disk: &mut Disk, header: &mut Header) -> Result<()> {
        self.open_chunk = None;
        while let Some(start) = self.unsealed.pop_last() {
            let axis = self.axis()?;
            let mut corner = vec![0; self.shape.len()];
            let mut shape = self.shape.clone();
            corner[axis] = start;
            shape[axis] = 1;
            self.chunks.seal_all(disk, header, &corner, &shape)?;
        }
        Ok(())
    }

    pub(crate) fn append_values(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        values: &Values<'_>,
    ) -> Result<()> {
        let added = self.added_length(&values.shape)?;
        let bytes = self.element.stored_bytes(values)?;
        self.append(disk, header, &bytes, added)
    }

    /// Appends to a VLArray.
    pub(crate) fn append_rows(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        rows: &[Values<'_>],
    ) -> Result<()> {
        let check_shape = |row: &Values<'_>| -> Result<()> {
            let item = &self.element.shape[..];
            if row
                .shape
                .split_first()
                .is_some_and(|(len, rest)| rest.iter().eq(item) && *len <= u32::MAX as usize)
            {
                return Ok(());
            }
            let item = Shape(item);
            let found = Shape(&row.shape);
            Err(Error::invalid_argument(format!(
                "a row is a sequence of fewer than 2^32 items of shape {item}, not an array of shape {found}"
            )))
        };
        let rows =
            rows.iter().map(|row| check_shape(row).and_then(|()| self.element.stored_bytes(row)));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        if self.shape.len() != 1 {
            return Err(cannot_extend("it has several axes of rows"));
        }
        self.require_room(rows.len())?;
        let references = self.collection.put(disk, &rows, self.element.size)?;
        self.append(disk, header, &references, rows.len())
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
        self.chunks.write(disk, header, &self.shape, region, None).map(drop)
    }

    /// Hands a table's rows to `take` chunk by chunk, on all cores, and gives the results in order.
    pub(crate) fn read_rows<T: Send>(
        &self,
        disk: &Disk,
        header: &mut Header,
        rows: Range<usize>,
        take: impl Fn(&[u8]) -> T + Sync,
    ) -> Result<Vec<T>> {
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

/// The axis in PyTables' `EXTDIM` attribute, or else the first one that has room to grow.
pub(crate) fn growing_axis(
    header: &Header,
    shape: &[usize],
    limits: &[Option<usize>],
) -> Result<Option<usize>> {
    if let Some(Attribute::Array(named)) = attribute::get(header, "EXTDIM")?
        && let Ok(&[axis]) = named.as_slice::<i32>()
    {
        return Ok(usize::try_from(axis).ok().filter(|axis| *axis < shape.len()));
    }
    Ok(limits
        .iter()
        .position(Option::is_none)
        .or((0..shape.len()).find(|at| limits[*at] > Some(shape[*at]))))
}
