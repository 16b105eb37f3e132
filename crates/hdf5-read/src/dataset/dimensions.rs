//! The names of a dataset's axes, and the dimension scales that are attached to them.

use sourcebook_core::Result;
use sourcebook_hdf5_format::cursor::little_endian;

use crate::tree::{Node, base_name, is_transient};

/// A pointer into the global heap has this many bytes besides its address.
pub(super) const POINTER_OVERHEAD: usize = 8;

/// The name of each axis, if any has one. It is the axis's label, as `H5DSset_label` gives it, or else the
/// name of its dimension scale. An array type's own axes have none.
pub(super) fn names(node: &Node, axes: usize, element_axes: usize) -> Result<Option<Vec<String>>> {
    let attribute = node.attribute("DIMENSION_LABELS");
    let labels = Some(attribute.items()).filter(|labels| labels.len() == axes);
    let name = |axis: usize| {
        let label = labels.and_then(|labels| labels[axis].as_text()).filter(|it| !it.is_empty());
        match label.map_or_else(|| scale_name(node, axis), |label| Ok(Some(label.to_owned()))) {
            Err(error) if is_transient(&error) => Err(error),
            // Editing a file with other tools leaves references that lead nowhere.
            found => Ok(found.ok().flatten().unwrap_or_default()),
        }
    };
    let mut names = (0..axes).map(name).collect::<Result<Vec<_>>>()?;
    names.resize(axes + element_axes, String::new());
    Ok(names.iter().any(|name| !name.is_empty()).then_some(names))
}

fn scale_name(node: &Node, axis: usize) -> Result<Option<String>> {
    let Some(address) = scale_address(node, axis)? else { return Ok(None) };
    Ok(node.file.path_of(address)?.map(|path| base_name(&path).to_owned()))
}

/// The address of the first scale of an axis. A scale is that of its own first axis.
pub(super) fn scale_address(node: &Node, axis: usize) -> Result<Option<u64>> {
    if axis == 0 && node.is_dimension_scale() {
        return Ok(Some(node.address));
    }
    Ok(attached_scales(node, axis)?.first().copied())
}

/// The addresses of the scales that are attached to an axis.
pub fn attached_scales(node: &Node, axis: usize) -> Result<Vec<u64>> {
    let pointer_bytes = node.file.pointer_bytes();
    let pointers = node.stored_attribute("DIMENSION_LIST").map(|list| &list.data);
    let Some(pointer) = pointers.and_then(|all| all.chunks_exact(pointer_bytes).nth(axis)) else {
        return Ok(Vec::new());
    };
    let address_bytes = pointer_bytes - POINTER_OVERHEAD;
    let scales = node.file.heap_values(pointer, address_bytes)?.bytes;
    Ok(scales.chunks_exact(address_bytes).map(little_endian).collect())
}
