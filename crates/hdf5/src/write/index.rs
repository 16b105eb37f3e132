//! PyTables' column indexes, of the kind `full`.
//!
//! The sorted values and their row numbers are cut into slices, and a slice into chunks. Small arrays
//! hold the bounds of both, and the last, partial slice has arrays of its own.

use std::ops::Range;

use sourcebook_core::plugin::copy_strided;
use sourcebook_core::{DType, Error, Interrupt, Result, half};

use super::chunks::Region;
use super::dataset::Dataset;
use super::describe::{self, Class, EARRAY};
use super::disk::Disk;
use super::format::header::Header;
use super::format::symbols::{self, Child};
use super::format::{attribute, cannot_extend};
use super::session::{self, IfTaken, Session};
use super::{Attribute, Compression, Options, path};

const INDEX: Class = Class("INDEX", "2.1");
const OF_TABLE: Class = Class("TINDEX", "1.0");
const OF_RECORD: Class = Class("DINDEX", "1.0");
const SLICES: Class = Class("INDEXARRAY", "1.1");
const CACHE: Class = Class("CACHEARRAY", "1.1");
const LAST_SLICE: Class = Class("LASTROWARRAY", "1.1");
/// zlib at level 1 with shuffle, as PyTables packs it.
const FILTERS: i64 = 0x01_01_01;
const CHUNK: usize = 1024;
const SLICE_BYTES: usize = 2 << 20;
/// A longer column is sorted in runs. That is as good an index, though not a "completely sorted" one.
const SORT_BYTES: usize = 2 << 30;

fn group_path(table: &str) -> String {
    let (parent, name) = path::split(table);
    format!("{parent}/{}{name}", path::INDEX_PREFIX)
}

/// Keeps PyTables from trusting a table's indexes, before its rows change.
pub(super) fn mark_dirty(session: &mut Session, table: &str, address: u64) -> Result<()> {
    let (_, header, dataset) = session.dataset(address)?;
    if dataset.has_no_clean_index {
        return Ok(());
    }
    if header.links > 1 {
        return Err(cannot_extend("the table has another name too, under which it may be indexed"));
    }
    let dtype = dataset.element.dtype.clone();
    let mut pending =
        Vec::from_iter(session.find(&group_path(table))?.map(|group| (group, &dtype)));
    let mut clean = Vec::new();
    while let Some((group, dtype)) = pending.pop() {
        let Some(record) = dtype.as_record() else {
            let flag = attribute::get(session.header(group)?.1, "DIRTY")?;
            clean.extend((flag != Some(Attribute::from(1))).then_some(group));
            continue;
        };
        for field in record.fields() {
            let child = session.child(group, &field.name)?.and_then(|child| child.address);
            pending.extend(child.map(|child| (child, &field.dtype)));
        }
    }
    for index in clean {
        let (disk, header) = session.header(index)?;
        attribute::set(disk, header, attribute::scalar("DIRTY", 1)?)?;
    }
    session.dataset(address)?.2.has_no_clean_index = true;
    Ok(())
}

/// Writes a whole index, and then gives it its name.
pub(super) fn create(session: &mut Session, table: &str, address: u64, column: &str) -> Result<()> {
    let (_, _, dataset) = session.dataset(address)?;
    let ((dtype, offset), rows) = (find_column(dataset, column)?, dataset.shape[0]);
    if let Some(group) = session.find(&group_path(table))?
        && !symbols::is_group(session.header(group)?.1)
    {
        return Err(cannot_extend("the name for its indexes is taken"));
    }
    let size = dtype.size();
    let slice = (SLICE_BYTES / size.max(8) / CHUNK).max(2) * CHUNK;
    let run = (SORT_BYTES / (2 * size + 24) / slice).max(1) * slice;
    let mut arrays = Arrays::create(&mut session.disk, &dtype, slice, rows % slice)?;
    for start in (0..rows).step_by(run) {
        let values =
            read_column(session, address, start..rows.min(start + run), offset..offset + size)?;
        let (sorted, numbers) = sort(&dtype, values, start);
        Interrupt::check()?;
        arrays.add(&mut session.disk, &sorted, bytemuck::cast_slice(&numbers))?;
    }

    let mut messages =
        describe::labels(INDEX, &format!("Index for {} column", path::split(column).1))?;
    let block = ((rows / slice + 1) * slice) as u64;
    messages.extend([
        attribute::scalar("DIRTY", 0)?,
        attribute::scalar("FILTERS", FILTERS)?,
        attribute::scalar("superblocksize", 2 * block)?,
        attribute::scalar("blocksize", block)?,
        attribute::scalar("slicesize", slice as u32)?,
        attribute::scalar("chunksize", CHUNK as u32)?,
        attribute::scalar("optlevel", 9i64)?,
        attribute::scalar("reduction", 1i64)?,
        attribute::scalar("is_csi", rows <= run)?,
    ]);
    let index = session.unnamed_group(messages)?;
    for Part { name, mut header, mut dataset } in arrays.parts {
        dataset.finish(&mut session.disk, &mut header)?;
        let parent = Child { address: Some(index.address), cache_flag: None };
        session.link_in(parent, name, IfTaken::Fail, |_, _| Ok(header))?;
    }
    let (mut place, mut class) = (group_path(table), OF_TABLE);
    for name in column.split('/') {
        if session.find(&place)?.is_none() {
            let messages = describe::labels(class, "Indexes container")?;
            session.link(&place, IfTaken::Fail, |disk, fanout| {
                session::group(disk, fanout, messages)
            })?;
        }
        (place, class) = (format!("{place}/{name}"), OF_RECORD);
    }
    session.dataset(address)?.2.has_no_clean_index = false;
    session.link(&place, IfTaken::Replace, |_, _| Ok(index)).map(drop)
}

/// A column's type as it is stored, and its offset in a row.
fn find_column(table: &Dataset, column: &str) -> Result<(DType, usize)> {
    let (mut dtype, mut offset, mut is_single) = (&table.element.dtype, 0, true);
    for name in column.split('/') {
        let fields = dtype.as_record().map(|record| record.fields()).unwrap_or_default();
        let field = fields.iter().find(|field| field.name == name);
        let field = field
            .ok_or_else(|| Error::unknown_name("column", name, fields.iter().map(|f| &f.name)))?;
        (dtype, offset, is_single) =
            (&field.dtype, offset + field.offset, is_single && field.shape.is_empty());
    }
    use DType::*;
    let why = match dtype {
        _ if !is_single => "a column of arrays".to_owned(),
        _ if !table.element.is_plain_at(offset) => "a Time64Col or an EnumCol".to_owned(),
        DateTime(_) | TimeDelta(_) => return Ok((Int64, offset)),
        Bool | Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | Float16 | Float32
        | Float64 | Bytes(_) => {
            return Ok((dtype.clone(), offset));
        }
        other => format!("a column of {other}"),
    };
    Err(Error::unsupported(format!("column '{column}': {why} cannot be indexed")))
}

fn read_column(
    session: &mut Session,
    table: u64,
    rows: Range<usize>,
    bytes: Range<usize>,
) -> Result<Vec<u8>> {
    let (disk, header, dataset) = session.dataset(table)?;
    let (row_size, size) = (dataset.element.size, bytes.len());
    let pieces = dataset.read_rows(disk, header, rows, |rows| {
        let (count, mut values) = (rows.len() / row_size, vec![0; rows.len() / row_size * size]);
        copy_strided(&[count], size, (&rows[bytes.start..], &[row_size]), (&mut values, &[size]));
        values
    });
    Ok(pieces?.concat())
}

/// The values in order, and the number of each one's row.
///
/// NaN comes last and is kept as infinity. PyTables' search misses rows in a slice that ends in NaN,
/// and it checks whatever it finds against the table.
fn sort(dtype: &DType, mut values: Vec<u8>, first_row: usize) -> (Vec<u8>, Vec<u64>) {
    let size = dtype.size();
    let mut order =
        Vec::from_iter(values.chunks_exact_mut(size).map(|cell| sort_key(dtype, cell)).zip(0..));
    let cell = |row: usize| &values[row * size..][..size];
    if size > 8 {
        order.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| (cell(a.1), a.1).cmp(&(cell(b.1), b.1)))
        });
    } else {
        order.sort_unstable();
    }
    let mut sorted = Vec::with_capacity(values.len());
    order.iter().for_each(|(_, row)| sorted.extend_from_slice(cell(*row)));
    (sorted, order.into_iter().map(|(_, row)| (first_row + row) as u64).collect())
}

/// A number in the order of the values, or of a string's first bytes.
fn sort_key(dtype: &DType, cell: &mut [u8]) -> u64 {
    const SIGN: u64 = 1 << 63;
    macro_rules! integer {
        ($type:ty) => {
            i64::from(bytemuck::pod_read_unaligned::<$type>(cell)) as u64 ^ SIGN
        };
    }
    macro_rules! float {
        ($type:ty) => {{
            let value = f64::from(bytemuck::pod_read_unaligned::<$type>(cell));
            if value.is_nan() {
                cell.copy_from_slice(&<$type>::INFINITY.to_ne_bytes());
                return u64::MAX;
            }
            if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | SIGN }
        }};
    }
    match dtype {
        DType::Int8 => integer!(i8),
        DType::Int16 => integer!(i16),
        DType::Int32 => integer!(i32),
        DType::Int64 => integer!(i64),
        DType::UInt16 => integer!(u16),
        DType::UInt32 => integer!(u32),
        DType::Float16 => float!(half::f16),
        DType::Float32 => float!(f32),
        DType::Float64 => float!(f64),
        _ => cell.iter().take(8).fold(0, |key, byte| key << 8 | u64::from(*byte)),
    }
}

struct Part {
    name: &'static str,
    header: Header,
    dataset: Dataset,
}

struct Arrays {
    /// The eight that grow by slices, and then the two of the last slice.
    parts: Vec<Part>,
    size: usize,
    slice: usize,
}

impl Arrays {
    fn create(disk: &mut Disk, dtype: &DType, slice: usize, in_last_slice: usize) -> Result<Self> {
        let (chunks, number) = (slice / CHUNK, &DType::UInt64);
        let all: [(_, _, _, &[usize], &[usize]); 10] = [
            ("sorted", SLICES, dtype, &[0, slice], &[1, CHUNK]),
            ("indices", SLICES, number, &[0, slice], &[1, CHUNK]),
            ("ranges", CACHE, dtype, &[0, 2], &[CHUNK, 2]),
            ("bounds", CACHE, dtype, &[0, chunks - 1], &[1, chunks - 1]),
            ("abounds", EARRAY, dtype, &[0], &[CHUNK]),
            ("zbounds", EARRAY, dtype, &[0], &[CHUNK]),
            ("mbounds", EARRAY, dtype, &[0], &[CHUNK]),
            ("mranges", EARRAY, dtype, &[0], &[CHUNK]),
            ("sortedLR", LAST_SLICE, dtype, &[slice + chunks + 1], &[CHUNK]),
            ("indicesLR", LAST_SLICE, number, &[slice], &[CHUNK]),
        ];
        let part = |(name, class, dtype, shape, chunk): (_, _, _, &[usize], _)| {
            let options = Options::new().compression(Compression::zlib()).chunk_shape(chunk);
            let axis = (shape[0] == 0).then_some(0);
            let mut messages = describe::chunked(class, dtype, (shape, axis), &options)?;
            if axis.is_none() {
                messages.push(attribute::scalar("nelements", in_last_slice as i64)?);
            }
            let header = Header::create(disk, messages)?;
            Ok(Part { name, dataset: Dataset::load(&header)?, header })
        };
        Ok(Self {
            parts: all.into_iter().map(part).collect::<Result<_>>()?,
            size: dtype.size(),
            slice,
        })
    }

    /// Takes whole slices, and at the end the rest.
    fn add(&mut self, disk: &mut Disk, sorted: &[u8], numbers: &[u8]) -> Result<()> {
        let (size, slice, chunks) = (self.size, self.slice, self.slice / CHUNK);
        let slices = sorted.len() / size / slice;
        let (sorted, last_sorted) = sorted.split_at(slices * slice * size);
        let (numbers, last_numbers) = numbers.split_at(slices * slice * 8);
        let pick = |positions: &[usize]| {
            let cells = |slice| positions.iter().map(move |at| cell(slice, *at, size));
            Vec::from_iter(sorted.chunks_exact(slice * size).flat_map(cells)).concat()
        };
        let in_each_chunk = |first| pick(&Vec::from_iter((first..slice).step_by(CHUNK)));
        let additions: [(&[u8], usize); 8] = [
            (sorted, slices),
            (numbers, slices),
            (&pick(&[0, slice - 1]), slices),
            (&in_each_chunk(CHUNK), slices),
            (&in_each_chunk(0), slices * chunks),
            (&in_each_chunk(CHUNK - 1), slices * chunks),
            (&in_each_chunk(CHUNK / 2), slices * chunks),
            (&pick(&[chunks / 2 * CHUNK + CHUNK / 2]), slices),
        ];
        for (Part { header, dataset, .. }, (bytes, added)) in self.parts.iter_mut().zip(additions) {
            dataset.append(disk, header, bytes, added)?;
        }
        let Some(last) = (last_sorted.len() / size).checked_sub(1) else { return Ok(()) };
        let bounds = (0..=last).step_by(CHUNK).chain([last]).map(|at| cell(last_sorted, at, size));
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
