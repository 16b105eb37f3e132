//! PyTables' column indexes, of the kind `full`.
//!
//! The sorted values and their row numbers are cut into slices, and a slice into chunks. Small arrays
//! hold the bounds of both, and the last, partial slice has arrays of its own.

mod arrays;
mod sort;

use std::ops::Range;

use sourcebook_core::plugin::copy_strided;
use sourcebook_core::{DType, Error, Interrupt, Result};

use self::arrays::{CHUNK_ROWS, IndexArray, IndexArrays};
use self::sort::sort;
use crate::dataset::Dataset;
use crate::errors::cannot_extend;
use crate::new_node::{self, Class};
use crate::session::{self, IfTaken, Session};
use crate::structures::attribute;
use crate::structures::symbols::{self, Child};
use crate::{Attribute, path};

const INDEX: Class = Class("INDEX", "2.1");
const OF_TABLE: Class = Class("TINDEX", "1.0");
const OF_RECORD: Class = Class("DINDEX", "1.0");
/// zlib at level 1 with shuffle, as PyTables packs it.
const FILTERS: i64 = 0x01_01_01;
const SLICE_BYTES: usize = 2 << 20;
/// A longer column is sorted in runs. That is as good an index, though not a "completely sorted" one.
const SORT_BYTES: usize = 2 << 30;

fn group_path(table: &str) -> String {
    let (parent, name) = path::split(table);
    format!("{parent}/{}{name}", path::INDEX_PREFIX)
}

/// Keeps PyTables from trusting a table's indexes, before its rows change.
pub(crate) fn mark_dirty(session: &mut Session, table: &str, address: u64) -> Result<()> {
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

/// Writes a whole index, and then gives it its name. The space of the one that it replaces is reused.
pub(crate) fn create(session: &mut Session, table: &str, address: u64, column: &str) -> Result<()> {
    let (_, _, dataset) = session.dataset(address)?;
    let (dtype, offset) = find_column(dataset, column)?;
    let rows = dataset.shape[0];
    if let Some(group) = session.find(&group_path(table))?
        && !symbols::is_group(session.header(group)?.1)
    {
        return Err(cannot_extend("the name for its indexes is taken"));
    }
    let size = dtype.size();
    let slice = (SLICE_BYTES / size.max(8) / CHUNK_ROWS).max(2) * CHUNK_ROWS;
    let run = (SORT_BYTES / (2 * size + 24) / slice).max(1) * slice;
    let read_run = |session: &mut Session, start: usize| {
        read_column(session, address, start..rows.min(start + run), offset..offset + size)
    };
    // Both reads come before the first write, since they may find damage.
    let old = session.footprint(&format!("{}/{column}", group_path(table)))?;
    let mut first_run = Some(read_run(session, 0)?);
    session.make_room(rows.saturating_mul(size + 8))?;
    let mut arrays = IndexArrays::create(&mut session.disk, &dtype, slice, rows % slice)?;
    for start in (0..rows).step_by(run) {
        let values = first_run.take().map_or_else(|| read_run(session, start), Ok)?;
        let (sorted, numbers) = sort(&dtype, values, start);
        Interrupt::check()?;
        arrays.add(&mut session.disk, &sorted, bytemuck::cast_slice(&numbers))?;
    }

    let mut messages =
        new_node::class_attributes(INDEX, &format!("Index for {} column", path::split(column).1))?;
    let block = ((rows / slice + 1) * slice) as u64;
    messages.extend([
        attribute::scalar("DIRTY", 0)?,
        attribute::scalar("FILTERS", FILTERS)?,
        attribute::scalar("superblocksize", 2 * block)?,
        attribute::scalar("blocksize", block)?,
        attribute::scalar("slicesize", slice as u32)?,
        attribute::scalar("chunksize", CHUNK_ROWS as u32)?,
        attribute::scalar("optlevel", 9i64)?,
        attribute::scalar("reduction", 1i64)?,
        attribute::scalar("is_csi", rows <= run)?,
    ]);
    let index = session.unnamed_group(messages)?;
    for IndexArray { name, header, .. } in arrays.parts {
        let parent = Child { address: Some(index.address), cache_flag: None };
        session.link_in(parent, name, IfTaken::Fail, |_, _| Ok(header))?;
    }
    let mut place = group_path(table);
    let mut class = OF_TABLE;
    for name in column.split('/') {
        if session.find(&place)?.is_none() {
            let messages = new_node::class_attributes(class, "Indexes container")?;
            session.link(&place, IfTaken::Fail, |disk, fanout| {
                session::group(disk, fanout, messages)
            })?;
        }
        place = format!("{place}/{name}");
        class = OF_RECORD;
    }
    session.dataset(address)?.2.has_no_clean_index = false;
    session.link(&place, IfTaken::Replace, |_, _| Ok(index))?;
    old.into_iter().for_each(|old| session.discard(old));
    Ok(())
}

/// A column's type as it is stored, and its offset in a row.
fn find_column(table: &Dataset, column: &str) -> Result<(DType, usize)> {
    let mut dtype = &table.element.dtype;
    let mut offset = 0;
    let mut is_single = true;
    for name in column.split('/') {
        let fields = dtype.as_record().map(|record| record.fields()).unwrap_or_default();
        let field = fields.iter().find(|field| field.name == name);
        let field = field
            .ok_or_else(|| Error::unknown_name("column", name, fields.iter().map(|f| &f.name)))?;
        dtype = &field.dtype;
        offset += field.offset;
        is_single &= field.shape.is_empty();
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
    let row_size = dataset.element.size;
    let size = bytes.len();
    let pieces = dataset.read_rows(disk, header, rows, |rows| {
        let count = rows.len() / row_size;
        let mut values = vec![0; rows.len() / row_size * size];
        copy_strided(&[count], size, (&rows[bytes.start..], &[row_size]), (&mut values, &[size]));
        values
    });
    Ok(pieces?.concat())
}
