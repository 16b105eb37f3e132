//! Stored nodes as variables and datasets, with the attributes that xarray would see.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::dataset::{Attribute, Attributes, Dataset, Dimension, OpenVariable, Variable};
use sourcebook_core::plugin::storage::PerProcess;
use sourcebook_core::{Array, DType, Error, Mapping, Result};
use sourcebook_labelled::Node;

use crate::array::{StoredArray, in_array};
use crate::element::Element;
use crate::layout::ArrayLayout;
use crate::node::{StoredNode, Version};
use crate::source::ArraySource;
use crate::store::{self, Store};
use crate::text_source::TextSource;
use crate::tree::Children;
use crate::{json, scalar};

const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";
const FILL_VALUE: &str = "_FillValue";

pub(crate) fn group(
    store: &Store,
    path: &str,
    mut node: StoredNode,
    children: Children,
) -> Result<Node> {
    let mut dataset = Dataset::default();
    let stored = node.take_attributes().map_err(|error| error.in_file(&node.files[0]))?;
    dataset.attributes = attributes(stored, true);
    let mut files = node.files;
    for (name, child) in children {
        let child_path = store::join(path, &name);
        files.extend(child.iter().flat_map(|child| child.files.iter().cloned()));
        match child {
            Ok(child) if child.is_group => dataset.groups.push(name),
            Ok(child) => dataset.variables.push(variable(store, &child_path, child)),
            Err(error) => dataset.variables.push(unreadable(store, &child_path, &error)),
        }
    }
    files.dedup_by(|file, previous| file.is_same(previous));
    let mut seen = HashSet::new();
    for (name, len) in dataset.variables.iter().flat_map(|it| it.dims.iter().zip(&it.shape)) {
        if !name.is_empty() && seen.insert(name) {
            dataset.dimensions.push(Dimension::new(name, *len));
        }
    }
    Ok(Node::Group { dataset, files })
}

pub(crate) fn variable(store: &Store, path: &str, mut node: StoredNode) -> Variable {
    let shape: Vec<usize> = json::member(&node.metadata, "shape").unwrap_or_default();
    let mut stored = Mapping::new();
    let layout = node.take_attributes().and_then(|attributes| {
        stored = attributes;
        ArrayLayout::parse(node.version, &node.metadata)
    });
    let dims = dimension_names(&node.metadata, &mut stored, shape.len());
    let mut fill = None;
    let mut variable = match layout {
        Ok(layout) => {
            fill = fill_attribute(&node, &layout, &stored);
            let checked = PerProcess::default();
            *checked.lock() = Some(Instant::now());
            readable(StoredArray {
                store: store.clone(),
                path: path.to_owned(),
                layout,
                dims: dims.clone(),
                files: node.files,
                checked,
            })
        }
        Err(error) => unreadable(store, path, &error),
    };
    variable.shape = shape;
    variable.dims = dims;
    variable.attributes = attributes(stored, node.version == Version::Two);
    if let Some(fill) = fill {
        variable.attributes.retain(|(name, _)| name != FILL_VALUE);
        variable.attributes.push((FILL_VALUE.to_owned(), fill));
    }
    // xarray keeps version 3's fill value here, since it does not mask.
    let fill_value = &node.metadata["fill_value"];
    if node.version == Version::Three && (fill_value.is_number() || fill_value.is_boolean()) {
        variable.encoding.insert("fill_value".into(), fill_value.clone());
    }
    variable
}

fn readable(array: StoredArray) -> Variable {
    let array = Arc::new(array);
    let shared = array.clone();
    let open: OpenVariable = Arc::new(move || match shared.layout.element.dtype() {
        Some(dtype) => Ok(Box::new(ArraySource::open(shared.clone(), dtype.clone())?)),
        None => Ok(Box::new(TextSource::open(shared.clone())?)),
    });
    let layout = &array.layout;
    let mut variable = Variable::new(store::split(&array.path).1, open);
    variable.dtype = layout.element.dtype().cloned();
    variable.stored_chunks = Some(layout.chunk_shape().to_vec()).filter(|it| !it.is_empty());
    variable.encoding.insert("chunks".into(), layout.chunk_shape().into());
    variable
        .encoding
        .insert("shards".into(), layout.chain.sharding().map(|_| &layout.key_shape[..]).into());
    if let Element::Bytes = layout.element {
        variable.encoding.insert("dtype".into(), "bytes".into());
    }
    variable
}

fn unreadable(store: &Store, path: &str, error: &Error) -> Variable {
    let name = store::split(path).1;
    let kind = error.kind();
    let cause = error.to_string();
    let unreadable = Some(cause.clone());
    let store = store.clone();
    let path = path.to_owned();
    let open: OpenVariable =
        Arc::new(move || Err(in_array(Error::new(kind, &cause), &store, &path)));
    let mut variable = Variable::new(name, open);
    variable.unreadable = unreadable;
    variable
}

/// netCDF-C keeps its own records in attributes that start with `_nc`, which xarray hides.
fn attributes(stored: Mapping, hides_netcdf: bool) -> Attributes {
    let is_shown = |name: &str| !(hides_netcdf && name.to_lowercase().starts_with("_nc"));
    let shown = stored.into_iter().filter(|(name, _)| is_shown(name));
    shown.map(|(name, value)| (name, json::to_attribute(value))).collect()
}

/// The axes' names, as version 3, xarray or netCDF-C states them. xarray's attribute is removed, unless
/// it does not fit the array.
fn dimension_names(metadata: &Value, attributes: &mut Mapping, axes: usize) -> Vec<String> {
    let names = |value: &Value| {
        let names =
            Vec::<Option<String>>::deserialize(value).ok().filter(|all| all.len() == axes)?;
        Some(Vec::from_iter(names.into_iter().map(Option::unwrap_or_default)))
    };
    let of_xarray = attributes.get(DIMENSIONS).and_then(names);
    if of_xarray.is_some() {
        attributes.shift_remove(DIMENSIONS);
    }
    let of_netcdf = || {
        let paths = names(&metadata["_NCZARR_ARRAY"]["dimrefs"])?;
        Some(paths.iter().map(|path| store::split(path).1.to_owned()).collect())
    };
    let names = names(&metadata["dimension_names"]).or(of_xarray).or_else(of_netcdf);
    names.unwrap_or_else(|| vec![String::new(); axes])
}

/// The value that marks missing data: version 2's fill value, or the attribute of version 3.
fn fill_attribute(node: &StoredNode, layout: &ArrayLayout, stored: &Mapping) -> Option<Attribute> {
    let bytes = match node.version {
        Version::Two => {
            Some(layout.fill.clone()).filter(|_| !node.metadata["fill_value"].is_null())
        }
        Version::Three => scalar::fill_attribute(&layout.element, stored.get(FILL_VALUE)?),
    }?;
    let dtype = match &layout.element {
        Element::Text => return String::from_utf8(bytes).ok().map(Attribute::text),
        Element::Bytes => DType::Bytes(bytes.len()),
        Element::Fixed(stored) => stored.dtype().clone(),
    };
    Array::from_bytes(dtype, &[], &bytes).ok().map(Attribute::Typed)
}
