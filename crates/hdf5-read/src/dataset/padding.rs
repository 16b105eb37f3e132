//! A netCDF variable is as long as its unlimited dimension, however little of it has been written.
//!
//! HDF5 keeps a length for each dataset, and netCDF takes the dimension's to be the greatest of them.
//! A dimension is a dataset too. A variable's `DIMENSION_LIST` points to one for each axis, and a
//! dimension's `REFERENCE_LIST` points back to its variables.

use sourcebook_core::plugin::{ArrayRequest, StoredType};
use sourcebook_core::{Array, DType, Result};
use sourcebook_hdf5_format::cursor::little_endian;
use sourcebook_hdf5_format::datatype::Datatype;
use sourcebook_hdf5_format::{DataLayout, DatasetDescription};

use super::dimensions::{POINTER_OVERHEAD, scale_address};
use crate::tree::{Node, is_transient};

/// netCDF's default fill value for floats of either width.
const DEFAULT_FLOAT_FILL: f64 = 9.969_209_968_386_869e36;

/// The elements past the end of what a variable stores.
pub(super) struct Padding {
    /// Each axis that is padded, and its stored length.
    stored_lengths: Vec<(usize, usize)>,
    /// One element, as it would be stored.
    value: Vec<u8>,
}

impl Padding {
    /// Extends a variable's description to the lengths of its dimensions, if it is shorter.
    pub(super) fn extend(
        node: &Node,
        described: &mut DatasetDescription,
        stored: &StoredType,
        length: &dyn Fn(usize) -> Result<usize>,
    ) -> Result<Option<Self>> {
        let DataLayout::Chunked(chunking) = &mut described.layout else { return Ok(None) };
        let mut stored_lengths = Vec::new();
        for axis in chunking.unlimited_axes() {
            let len = match length(axis) {
                Err(error) if is_transient(&error) => return Err(error),
                // Editing a file with other tools leaves references that lead nowhere.
                found => found.unwrap_or(0),
            };
            if len > described.shape[axis] {
                stored_lengths.push((axis, described.shape[axis]));
                described.shape[axis] = len;
                chunking.extend(axis, len);
            }
        }
        if stored_lengths.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { stored_lengths, value: fill_value(node, described, stored) }))
    }

    /// Overwrites those of a request's elements that lie past the stored end. The last chunk reaches
    /// beyond that end, and holds zeros there if the variable was written without filling.
    pub(super) fn apply(
        &self,
        shape: &[usize],
        request: &ArrayRequest,
        out: &mut [u8],
    ) -> Result<()> {
        let mut is_padding = Array::zeros(DType::UInt8, &[request.count()])?;
        for &(axis, stored_len) in &self.stored_lengths {
            // A flag for each position on the axis, which repeats along the other axes.
            let mut flags = Array::zeros(DType::UInt8, &[shape[axis]])?;
            flags.as_bytes_mut()[stored_len..].fill(1);
            let strides = Vec::from_iter((0..shape.len()).map(|other| usize::from(other == axis)));
            request.read_memory(flags.as_bytes(), &strides, is_padding.as_bytes_mut());
            let elements = out.chunks_exact_mut(self.value.len()).zip(is_padding.as_bytes());
            for (element, _) in elements.filter(|(_, flag)| **flag == 1) {
                element.copy_from_slice(&self.value);
            }
        }
        Ok(())
    }
}

/// The length of the netCDF dimension on an axis of a dataset, or zero if it has none.
pub(super) fn dimension_length(node: &Node, axis: usize) -> Result<usize> {
    let dimension = match scale_address(node, axis)? {
        Some(address) if address == node.address => node.clone(),
        Some(address) => node.at_address(address).open()?,
        None => return Ok(0),
    };
    let is_netcdf = node.has_netcdf_attribute()
        || dimension.has_netcdf_attribute()
        || dimension.is_bare_dimension()
        || dimension.at_address(dimension.file.root()).open()?.has_netcdf_attribute();
    if is_netcdf { longest_variable(&dimension) } else { Ok(0) }
}

/// The greatest length among the variables that are attached to a dimension.
pub fn longest_variable(dimension: &Node) -> Result<usize> {
    let file = &dimension.file;
    let mut uses = uses_of(dimension).unwrap_or_default();
    uses.extend((!dimension.is_bare_dimension()).then_some((dimension.address, 0)));

    let length = |header: &_, axis: usize| file.extent(header).ok()??.get(axis).copied();
    let mut longest = None;
    let mut unread = Vec::new();
    for (address, axis) in uses {
        match file.kept(address) {
            Some((header, _)) => longest = longest.max(length(&header, axis)),
            None => unread.push((address, axis)),
        }
    }
    let headers = file.headers(&Vec::from_iter(unread.iter().map(|(address, _)| *address)))?;
    for (header, (_, axis)) in headers.into_iter().zip(unread) {
        match header {
            Ok(header) => longest = longest.max(length(&header, axis)),
            Err(error) if is_transient(&error) => return Err(error),
            Err(_) => {}
        }
    }
    Ok(longest.unwrap_or(0))
}

/// The address of each variable that has a dimension, and on which of its axes.
fn uses_of(dimension: &Node) -> Option<Vec<(u64, usize)>> {
    let list = dimension.stored_attribute("REFERENCE_LIST")?;
    let datatype = Datatype::parse(&list.datatype, dimension.file.widths(), None).ok()?;
    let [variable, axis] = datatype.stored.dtype().as_record()?.fields() else { return None };
    let address_bytes = dimension.file.pointer_bytes() - POINTER_OVERHEAD;
    let parse = |record: &[u8]| {
        let address = little_endian(record.get(variable.offset..)?.get(..address_bytes)?);
        // An axis is less than 32, so in either byte order only one of its bytes is set.
        let axis = record.get(axis.offset..)?.get(..axis.size())?.iter().max()?;
        Some((address, usize::from(*axis)))
    };
    let records = list.data.chunks_exact(datatype.size()?);
    records.take(*list.shape.as_ref()?.first()?).map(parse).collect()
}

/// What netCDF gives for an element that was never written, in its stored form.
fn fill_value(node: &Node, described: &DatasetDescription, stored: &StoredType) -> Vec<u8> {
    let size = stored.dtype().size();
    if let Some(fill) = described.fill.as_ref().filter(|fill| fill.len() == size) {
        return fill.clone();
    }
    let attribute =
        node.stored_attribute("_FillValue").filter(|it| it.datatype == described.datatype);
    if let Some(fill) = attribute.and_then(|attribute| attribute.data.get(..size)) {
        return fill.to_vec();
    }
    let mut fill = match stored.dtype() {
        DType::Int8 => (-i8::MAX).to_ne_bytes().into(),
        DType::Int16 => (-i16::MAX).to_ne_bytes().into(),
        DType::Int32 => (-i32::MAX).to_ne_bytes().into(),
        DType::Int64 => (1 - i64::MAX).to_ne_bytes().into(),
        DType::UInt8 | DType::UInt16 | DType::UInt32 => vec![u8::MAX; size],
        DType::UInt64 => (u64::MAX - 1).to_ne_bytes().into(),
        DType::Float32 => (DEFAULT_FLOAT_FILL as f32).to_ne_bytes().into(),
        DType::Float64 => DEFAULT_FLOAT_FILL.to_ne_bytes().into(),
        _ => vec![0; size],
    };
    // Swapping the bytes works in both directions.
    stored.make_native(&mut fill);
    fill
}
