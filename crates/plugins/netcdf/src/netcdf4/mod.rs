//! netCDF-4, which is a set of conventions for HDF5 files. Any HDF5 file can be read by them.

mod attributes;
mod encoding;
mod group;
mod source;
mod tree;
mod types;

use std::sync::Arc;

use sourcebook_core::dataset::{Dataset, Variable};
use sourcebook_core::plugin::storage::{Object, Storage, notice};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::dataspace::Dataspace;
use sourcebook_hdf5_format::datatype::TypeClass;
use sourcebook_hdf5_format::{DataLayout, File, filters};
use sourcebook_hdf5_read::tree::{Node, NodeRef, is_transient};
use sourcebook_labelled::Node as Described;

use self::group::Member;
use self::source::{StoredVariable, require_shape};
use self::tree::Tree;
use self::types::ValueType;
use crate::values::{FILL_VALUE, NetcdfFile, place, unreadable};

/// Describes the group or the variable at a path.
pub(crate) fn describe(file: &NetcdfFile, storage: &Storage, path: &str) -> Result<Described> {
    let hdf5 = File::open(file.content.clone()).map_err(|error| not_netcdf(error, file))?;
    let root = NodeRef::root(hdf5.clone(), storage);
    describe_path(&root, &file.stored, path)
        .map_err(|error| hdf5.explain(error).in_file(&file.stored))
}

/// Replaces the error about a missing HDF5 signature, since the classic one is missing too.
fn not_netcdf(error: Error, file: &NetcdfFile) -> Error {
    let message = error.to_string();
    match message.split_once("not an HDF5 file: ") {
        Some((_, cause)) => {
            Error::invalid_data(format!("not a netCDF file: {cause}")).in_file(&file.stored)
        }
        None => error,
    }
}

fn describe_path(root: &NodeRef, file: &Object, path: &str) -> Result<Described> {
    let names = Vec::from_iter(path.split('/').filter(|name| !name.is_empty()));
    let tree = Tree::read(&root.open()?, &names)?;
    let describer = Describer { tree: &tree, file, group_path: &names[..tree.depth] };
    let group = tree.group();
    let Some((name, below)) = names[tree.depth..].split_first() else {
        return Ok(Described::Group { dataset: describer.dataset()?, files: vec![file.clone()] });
    };
    let groups = group.groups.iter().map(|(name, _)| name);
    if !below.is_empty() {
        return Err(Error::unknown_name("group", name, groups));
    }
    match group.variables().find(|(_, member)| member.name == *name) {
        Some((position, member)) => {
            Ok(Described::Array(Box::new(describer.variable(position, member)?)))
        }
        None => {
            let valid = group.variables().map(|(_, member)| &member.name).chain(groups);
            Err(Error::unknown_name("variable or group", name, valid))
        }
    }
}

struct Describer<'a> {
    tree: &'a Tree,
    file: &'a Object,
    group_path: &'a [&'a str],
}

impl Describer<'_> {
    fn dataset(&self) -> Result<Dataset> {
        let group = self.tree.group();
        let place = || format!("{}, group '/{}'", self.file, self.group_path.join("/"));
        // A group opens even if its attributes are damaged, but then it has none.
        if group.node.attributes.is_empty()
            && let Err(error) = group.node.file.attributes(&group.node.header)
        {
            notice(format!("{}: its attributes are left out: {error}", place()));
        }
        let mut dataset = Dataset::default();
        dataset.dimensions = self.tree.dimensions();
        dataset.attributes = attributes::read(&group.node, &place)?;
        dataset.groups = group.groups.iter().map(|(name, _)| name.clone()).collect();
        for (position, member) in group.variables() {
            dataset.variables.push(self.variable(position, member)?);
        }
        Ok(dataset)
    }

    fn variable(&self, position: usize, member: &Member) -> Result<Variable> {
        let path = [self.group_path, &[&member.name]].concat().join("/");
        let axes = self.tree.axes(position);
        // `add_values` or `unreadable` replaces this way of opening it.
        let mut outline =
            Variable::new(&member.name, Arc::new(|| Err(Error::unsupported("it has no values"))));
        outline.dims = axes.iter().map(|axis| axis.name.clone()).collect();
        outline.shape = axes.iter().map(|axis| axis.len).collect();
        let (node, space) = match &member.dataset {
            Ok(dataset) => dataset,
            Err(error) => return Ok(unreadable(outline, self.file, &path, error)),
        };
        outline.attributes = attributes::read(node, &|| place(self.file, &path))?;
        match self.add_values(&mut outline, node, space, &path) {
            Err(error) if is_transient(&error) => Err(error),
            Err(error) => Ok(unreadable(outline, self.file, &path, &node.file.explain(error))),
            readable => readable,
        }
    }

    /// Completes a variable, unless its header tells that it cannot be read.
    fn add_values(
        &self,
        outline: &mut Variable,
        node: &Node,
        space: &Dataspace,
        path: &str,
    ) -> Result<Variable> {
        let described = node.file.describe(&node.header)?;
        if let DataLayout::Chunked(chunking) = &described.layout {
            outline.stored_chunks = Some(chunking.shape.clone());
        }
        let (value_type, datatype) = ValueType::parse(&node.file, &described.datatype)?;
        let size = datatype.stored.dtype().size();
        filters::pipeline(&described.filters, size)?;
        let axes = space.shape.iter().zip(&space.limits).zip(&outline.shape);
        let padded = axes
            .map(|((len, limit), wanted)| if limit.is_none() { *len.max(wanted) } else { *len });
        require_shape(&Vec::from_iter(padded), &outline.shape)?;
        let span =
            outline.shape.iter().try_fold(size, |bytes, len| bytes.checked_mul(*len.max(&1)));
        if span.is_none_or(|bytes| bytes > isize::MAX as usize) {
            return Err(Error::new(ErrorKind::TooLarge, "its shape is too large to address"));
        }

        let stored = StoredVariable {
            node: node.detached(&[FILL_VALUE]),
            file: self.file.clone(),
            path: path.to_owned(),
            dims: outline.dims.clone(),
            shape: outline.shape.clone(),
            value_type: value_type.clone(),
        };
        let mut variable = Variable::new(&outline.name, Arc::new(move || stored.open()));
        variable.dims = std::mem::take(&mut outline.dims);
        variable.shape = std::mem::take(&mut outline.shape);
        variable.attributes = std::mem::take(&mut outline.attributes);
        variable.stored_chunks = outline.stored_chunks.take();
        variable.encoding =
            encoding::of_storage(&described.filters, variable.stored_chunks.as_deref());
        if let ValueType::Fixed(dtype) = value_type {
            variable.dtype = Some(dtype);
        }
        if let TypeClass::Enumeration(enumeration) = &datatype.class {
            variable.encoding.insert("enum".to_owned(), encoding::of_enumeration(enumeration));
            let name = self.type_name(&described.datatype);
            variable.encoding.extend(name.map(|name| ("enum_name".to_owned(), name.into())));
        }
        Ok(variable)
    }

    /// The name under which the group, or one above it, defines a type.
    fn type_name(&self, datatype: &[u8]) -> Option<&str> {
        let mut types = self.tree.ancestry().flat_map(|group| &group.types);
        let is_it = |node: &Node| node.file.datatype(&node.header).is_ok_and(|it| it == datatype);
        types.find(|(_, node)| is_it(node)).map(|(name, _)| name.as_str())
    }
}
