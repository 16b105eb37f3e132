//! What a dataset's header says of its elements, its chunks and its growth.

use sourcebook_core::Result;
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::dataspace::Dataspace;
use sourcebook_hdf5_format::datatype::{self, Datatype, TypeClass};
use sourcebook_hdf5_format::{DataLayout, layout, time_units};

use crate::Attribute;
use crate::element::ElementType;
use crate::errors::{cannot_extend, damaged};
use crate::new_node::MAX_CHUNK_BYTES;
use crate::structures::attribute;
use crate::structures::global_heap::REFERENCE_SIZE;
use crate::structures::header::{Header, kind};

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

/// As [`element_type`], for a caller that will make values of it. A damaged size could be any.
pub(crate) fn checked_element_type(header: &Header) -> Result<ElementType> {
    let element = element_type(header)?;
    let space = header.dataspace()?;
    if let Some(space) = space
        && header.find(kind::LAYOUT)?.is_some_and(layout::is_chunked)
    {
        chunk_shape(header, &space, &element)?;
    }
    Ok(element)
}

/// The shape of a chunk, and the size of an element in it.
pub(super) fn chunk_shape(
    header: &Header,
    space: &Dataspace,
    element: &ElementType,
) -> Result<(Vec<usize>, usize)> {
    let size = if has_rows_of_any_length(header)? { REFERENCE_SIZE } else { element.size };
    match DataLayout::parse(header.require(kind::LAYOUT)?, Widths::FULL, 0, space)? {
        DataLayout::Chunked(chunking)
            if chunking.element_size == size && element.size <= MAX_CHUNK_BYTES =>
        {
            Ok((chunking.shape, size))
        }
        _ => Err(damaged("a layout that does not fit its type")),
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
