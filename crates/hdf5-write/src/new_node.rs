//! The header messages of each kind of new node.

use sourcebook_core::plugin::Shape;
use sourcebook_core::{DType, Error, ErrorKind, Result};
use sourcebook_hdf5_format::fill_value::{self, Allocation};
use sourcebook_hdf5_format::{layout, time_units};

use crate::options::DEFAULT_CHUNK_BYTES;
use crate::structures::global_heap::REFERENCE_SIZE;
use crate::structures::header::{Message, kind};
use crate::structures::{attribute, types};
use crate::{Options, filters, first_chunk};

/// A row larger than this is spread over several chunks.
const MAX_ROW_CHUNK_BYTES: usize = 1 << 20;
pub(crate) const MAX_CHUNK_BYTES: usize = 1 << 30;

/// What PyTables calls a kind of node, and the version of its conventions.
#[derive(Clone, Copy)]
pub(crate) struct Class(pub(crate) &'static str, pub(crate) &'static str);

pub(crate) const GROUP: Class = Class("GROUP", "1.0");
pub(crate) const ARRAY: Class = Class("ARRAY", "2.4");
pub(crate) const CARRAY: Class = Class("CARRAY", "1.1");
pub(crate) const EARRAY: Class = Class("EARRAY", "1.1");
pub(crate) const VLARRAY: Class = Class("VLARRAY", "1.4");
pub(crate) const TABLE: Class = Class("TABLE", "2.7");

pub(crate) fn class_attributes(Class(class, version): Class, title: &str) -> Result<Vec<Message>> {
    let mut messages = Vec::with_capacity(16);
    messages.extend([attribute::text("CLASS", class)?, attribute::text("VERSION", version)?]);
    messages.push(attribute::text("TITLE", title).map_err(|error| error.at("its title"))?);
    Ok(messages)
}

/// The messages that every dataset has, except for its layout.
fn dataset(
    class: Class,
    title: &str,
    dtype: &DType,
    datatype: Vec<u8>,
    space: Vec<u8>,
) -> Result<Vec<Message>> {
    if dtype.as_record().is_some() != (class.0 == TABLE.0) {
        return Err(Error::invalid_argument(match dtype {
            DType::Record(_) => "PyTables keeps records only in tables",
            _ => "a table needs a record type, with named columns",
        }));
    }
    let mut messages = class_attributes(class, title)?;
    messages.push(Message::new(kind::DATASPACE, space));
    messages.push(Message::checked(kind::DATATYPE, datatype, "the list of columns")?);
    let allocation = if class.0 == ARRAY.0 { Allocation::Late } else { Allocation::Incremental };
    messages.push(Message::new(kind::FILL_VALUE, fill_value::encode_zeros(allocation)));
    if let Some(units) = time_units::describe(dtype)? {
        messages.push(attribute::text(time_units::ATTRIBUTE, &units)?);
    }
    Ok(messages)
}

pub(crate) fn array(dtype: &DType, shape: &[usize], title: &str) -> Result<Vec<Message>> {
    let mut messages =
        dataset(ARRAY, title, dtype, types::datatype(dtype)?, types::dataspace(shape, None)?)?;
    messages.push(attribute::text("FLAVOR", "numpy")?);
    Ok(messages)
}

pub(crate) fn contiguous_layout(address: u64, len: usize) -> Message {
    Message::new(kind::LAYOUT, layout::encode_contiguous(address, len))
}

/// A chunked array, which may grow along one axis.
pub(crate) fn chunked(
    class: Class,
    dtype: &DType,
    (shape, axis): (&[usize], Option<usize>),
    options: &Options,
) -> Result<Vec<Message>> {
    let datatype = types::datatype(dtype)?;
    let space = types::dataspace(shape, axis)?;
    let mut messages = dataset(class, &options.title, dtype, datatype, space)?;
    let size = types::stored_form(dtype)?.size();
    let bytes = shape.iter().try_fold(size, |bytes, len| bytes.checked_mul(*len.max(&1)));
    if bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
        return Err(Error::new(ErrorKind::TooLarge, "its shape is too large to address"));
    }
    let chunk = options.chunk_shape.clone().unwrap_or_else(|| default_chunk(shape, axis, size));
    messages.extend(chunking(chunk, (shape, axis), size, options)?);
    if let Some(record) = dtype.as_record() {
        messages.push(attribute::scalar("NROWS", 0i64)?);
        for (position, field) in record.fields().iter().enumerate() {
            messages.push(attribute::text(&format!("FIELD_{position}_NAME"), &field.name)?);
        }
    } else if let Some(axis) = axis {
        messages.push(attribute::scalar("EXTDIM", axis as i32)?);
    }
    Ok(messages)
}

pub(crate) fn vlarray(dtype: &DType, options: &Options) -> Result<Vec<Message>> {
    let (item, flavor) = match dtype {
        DType::Bytes(0) => (&DType::UInt8, Some("vlstring")),
        DType::Unicode(0) => (&DType::UInt32, Some("vlunicode")),
        other => (other, None),
    };
    let datatype = types::sequence_of(item)?;
    let space = types::dataspace(&[0], Some(0))?;
    let mut messages = dataset(VLARRAY, &options.title, item, datatype, space)?;
    let chunk =
        options.chunk_shape.clone().unwrap_or_else(|| vec![DEFAULT_CHUNK_BYTES / REFERENCE_SIZE]);
    messages.extend(chunking(chunk, (&[0], Some(0)), REFERENCE_SIZE, options)?);
    messages.extend(flavor.map(|flavor| attribute::text("PSEUDOATOM", flavor)).transpose()?);
    Ok(messages)
}

/// The layout, and any filters.
fn chunking(
    mut chunk: Vec<usize>,
    (shape, axis): (&[usize], Option<usize>),
    size: usize,
    options: &Options,
) -> Result<impl Iterator<Item = Message> + use<>> {
    if chunk.len() != shape.len() || chunk.contains(&0) {
        return Err(Error::invalid_argument(format!(
            "a chunk needs a length of 1 or more on each of {} axes, not {}",
            shape.len(),
            Shape(&chunk)
        )));
    }
    for (_, (len, most)) in
        chunk.iter_mut().zip(shape).enumerate().filter(|(at, _)| axis != Some(*at))
    {
        *len = (*len).min(*most);
    }
    let bytes = chunk.iter().try_fold(size, |bytes, len| bytes.checked_mul(*len));
    let bytes = bytes.filter(|bytes| *bytes <= MAX_CHUNK_BYTES);
    let bytes =
        bytes.ok_or_else(|| Error::new(ErrorKind::TooLarge, "a chunk holds at most 1 GiB"))?;
    let layout = layout::encode_chunked(&chunk, size);
    let filters = options
        .compression
        .map(|compression| filters::message(compression, size, bytes))
        .transpose()?;
    let filters = filters.flatten().map(|filters| Message::new(kind::FILTERS, filters));
    let may_resize_chunks = options.chunk_shape.is_none() && filters.is_none() && axis == Some(0);
    Ok([Message::new(kind::LAYOUT, layout)]
        .into_iter()
        .chain(filters)
        .chain(may_resize_chunks.then(first_chunk::permission)))
}

/// Whole rows where they are small, and otherwise consecutive parts of one.
fn default_chunk(shape: &[usize], axis: Option<usize>, size: usize) -> Vec<usize> {
    let mut chunk = shape.to_vec();
    let main = axis.unwrap_or(0);
    chunk[main] = 1;
    let bytes = |chunk: &[usize]| chunk.iter().product::<usize>() * size;
    while bytes(&chunk) > MAX_ROW_CHUNK_BYTES
        && let Some(len) = chunk.iter_mut().find(|len| **len > 1)
    {
        *len = len.div_ceil(2);
    }
    chunk[main] = (DEFAULT_CHUNK_BYTES / bytes(&chunk)).max(1);
    chunk
}
