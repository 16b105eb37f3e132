//! The members of an HDF5 group, sorted into what netCDF takes them for.

use sourcebook_core::{Error, Result};
use sourcebook_hdf5_format::dataspace::Dataspace;
use sourcebook_hdf5_read::tree::{Node, RENAMED_VARIABLE, is_transient};

pub(super) struct Group {
    pub(super) node: Node,
    /// The variables and the dimensions, in the order of their creation.
    pub(super) members: Vec<Member>,
    pub(super) groups: Vec<(String, Node)>,
    /// The user-defined types.
    pub(super) types: Vec<(String, Node)>,
}

/// A variable, a dimension, or a coordinate variable, which is both.
pub(super) struct Member {
    pub(super) name: String,
    /// A member whose header cannot be read is taken for a variable.
    pub(super) dataset: Result<(Node, Dataspace)>,
    pub(super) is_variable: bool,
    pub(super) is_dimension: bool,
}

impl Group {
    pub(super) fn read(node: Node) -> Result<Self> {
        let links = node.file.links_as_created(&node.header)?;
        let children =
            node.to_ref().open_links(&Vec::from_iter(links.iter().map(|(_, link)| link)))?;
        let mut group = Self { node, members: Vec::new(), groups: Vec::new(), types: Vec::new() };
        for ((name, _), child) in links.into_iter().zip(children) {
            match child {
                Ok(child) if child.header.is_group() => group.groups.push((name, child)),
                Ok(child) if child.header.is_named_type() => group.types.push((name, child)),
                child => group.members.push(Member::new(&name, child)?),
            }
        }
        Ok(group)
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members.iter().enumerate().filter(|(_, member)| member.is_variable)
    }
}

impl Member {
    fn new(stored_name: &str, node: Result<Node>) -> Result<Self> {
        let with_space = |node: Node| match node.file.dataspace(&node.header)? {
            Some(space) => Ok((node, space)),
            None => Err(Error::unsupported("it has the null dataspace, and so no shape")),
        };
        let dataset = match node.and_then(with_space) {
            Err(error) if is_transient(&error) => return Err(error),
            other => other,
        };
        let scale = dataset
            .as_ref()
            .ok()
            .filter(|(node, space)| !space.shape.is_empty() && node.is_dimension_scale());
        Ok(Self {
            name: stored_name.strip_prefix(RENAMED_VARIABLE).unwrap_or(stored_name).to_owned(),
            is_variable: !scale.is_some_and(|(node, _)| node.is_bare_dimension()),
            is_dimension: scale.is_some(),
            dataset,
        })
    }
}
