//! The groups of a file, and the dimension behind each axis of their variables.
//!
//! A dimension is a dataset that is marked as a dimension scale, and has a number that is unique in the
//! file. A variable names its dimensions by those numbers, or by references to the scales, and they may
//! lie in any group above it. An axis that names none gets a *phony* dimension.

use std::collections::HashSet;

use sourcebook_core::dataset::Dimension;
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::dataspace::Dataspace;
use sourcebook_hdf5_read::dataset::{attached_scales, longest_variable};
use sourcebook_hdf5_read::tree::{Identity, Node, is_transient};

use super::group::Group;

const MAX_DEPTH: usize = 256;

/// The groups from the root down to a path, or all groups if the dimensions there depend on the others.
pub(super) struct Tree {
    /// Each comes after its parent.
    levels: Vec<Level>,
    dimensions: Vec<FileDimension>,
    /// The deepest of the `levels` that lies on the path, and how many of the path's names lead there.
    target: usize,
    pub(super) depth: usize,
    next_number: i64,
    has_skipped_groups: bool,
    seen: HashSet<Identity>,
}

struct Level {
    group: Group,
    parent: Option<usize>,
    children: Vec<usize>,
    /// Positions in [`Tree::dimensions`]: the group's own, and those on the axes of each member.
    dimensions: Vec<usize>,
    axes: Vec<Vec<usize>>,
}

struct FileDimension {
    dimension: Dimension,
    number: i64,
    /// `None` for a phony dimension.
    scale: Option<Node>,
}

impl Tree {
    pub(super) fn read(root: &Node, path: &[&str]) -> Result<Self> {
        let tree = Self::read_groups(root, path, false)?;
        // Phony dimensions are numbered across the file. And unless the variables of an unlimited
        // dimension are attached to it, only a search finds the longest.
        let needs_all_groups = tree.visible().into_iter().any(|position| {
            let FileDimension { dimension, scale, .. } = &tree.dimensions[position];
            scale
                .as_ref()
                .is_none_or(|it| dimension.is_unlimited && !it.has_attribute("REFERENCE_LIST"))
        });
        if needs_all_groups && tree.has_skipped_groups {
            return Self::read_groups(root, path, true);
        }
        Ok(tree)
    }

    fn read_groups(root: &Node, path: &[&str], reads_all: bool) -> Result<Self> {
        let mut tree = Self {
            levels: Vec::new(),
            dimensions: Vec::new(),
            target: 0,
            depth: 0,
            next_number: 0,
            has_skipped_groups: false,
            seen: HashSet::new(),
        };
        tree.add_group(Group::read(root.clone())?, None, Some(path), reads_all)?;
        tree.resolve_axes(0)?;
        tree.measure_unlimited()?;
        Ok(tree)
    }

    /// The group that the path leads to, or as far as it leads to groups.
    pub(super) fn group(&self) -> &Group {
        &self.levels[self.target].group
    }

    /// That group, and those above it.
    pub(super) fn ancestry(&self) -> impl Iterator<Item = &Group> {
        self.upwards(self.target).map(|level| &level.group)
    }

    /// The dimension on each axis of a member of the group.
    pub(super) fn axes(&self, member: usize) -> Vec<&Dimension> {
        let positions = &self.levels[self.target].axes[member];
        positions.iter().map(|position| &self.dimensions[*position].dimension).collect()
    }

    /// The group's own dimensions, and then those of other groups that its variables have.
    pub(super) fn dimensions(&self) -> Vec<Dimension> {
        let mut names = HashSet::new();
        let all = self.visible().into_iter().map(|position| &self.dimensions[position].dimension);
        all.filter(|dimension| names.insert(&dimension.name)).cloned().collect()
    }

    fn visible(&self) -> Vec<usize> {
        let level = &self.levels[self.target];
        let mut positions = level.dimensions.clone();
        positions.sort_by_key(|position| self.dimensions[*position].number);
        positions.extend(level.axes.iter().flatten());
        positions
    }

    fn upwards(&self, start: usize) -> impl Iterator<Item = &Level> {
        std::iter::successors(Some(&self.levels[start]), |level| Some(&self.levels[level.parent?]))
    }

    /// `path` is what remains of the path, if the group lies on it.
    fn add_group(
        &mut self,
        group: Group,
        parent: Option<usize>,
        path: Option<&[&str]>,
        reads_all: bool,
    ) -> Result<()> {
        let index = self.levels.len();
        let depth = parent.map_or(0, |parent| self.upwards(parent).count());
        if depth > MAX_DEPTH {
            let cause = format!("its groups are nested more than {MAX_DEPTH} deep");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        if path.is_some() {
            self.target = index;
            self.depth = depth;
        }
        let mut dimensions = Vec::new();
        for member in group.members.iter().filter(|member| member.is_dimension) {
            let Ok((node, space)) = &member.dataset else { continue };
            dimensions.push(self.add_dimension(&member.name, space, 0, Some(node)));
        }
        let groups = group.groups.clone();
        self.levels.push(Level {
            group,
            parent,
            children: Vec::new(),
            dimensions,
            axes: Vec::new(),
        });
        if let Some(parent) = parent {
            self.levels[parent].children.push(index);
        }

        for (name, node) in groups {
            let rest = path.and_then(|path| path.strip_prefix(&[name.as_str()]));
            // Links can lead to a group in many ways, and in a cycle.
            if rest.is_none() && !(reads_all && self.seen.insert(node.to_ref().identity())) {
                self.has_skipped_groups = true;
                continue;
            }
            match Group::read(node) {
                Ok(group) => self.add_group(group, Some(index), rest, reads_all)?,
                Err(error) if rest.is_some() || is_transient(&error) => {
                    return Err(error.at(format!("group '{name}'")));
                }
                // A damaged group fails when it is opened itself.
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn add_dimension(
        &mut self,
        name: &str,
        space: &Dataspace,
        axis: usize,
        scale: Option<&Node>,
    ) -> usize {
        let stated = scale.and_then(|node| numbers(node, "_Netcdf4Dimid").first().copied());
        let number = stated.unwrap_or(self.next_number);
        self.next_number = self.next_number.max(number.saturating_add(1));
        let mut dimension = Dimension::new(name, space.shape[axis]);
        // netCDF has no empty dimension of a fixed length.
        dimension.is_unlimited = space.limits[axis].is_none() || dimension.len == 0;
        self.dimensions.push(FileDimension { dimension, number, scale: scale.cloned() });
        self.dimensions.len() - 1
    }

    /// netCDF-C starts with the deepest groups, which decides the names of phony dimensions.
    fn resolve_axes(&mut self, index: usize) -> Result<()> {
        for child in self.levels[index].children.clone() {
            self.resolve_axes(child)?;
        }
        let members = std::mem::take(&mut self.levels[index].group.members);
        for member in &members {
            let mut axes = Vec::new();
            if let (true, Ok((node, space))) = (member.is_variable, &member.dataset) {
                let mut stated = numbers(node, "_Netcdf4Coordinates");
                if stated.len() != space.shape.len() {
                    stated.clear();
                }
                for axis in 0..space.shape.len() {
                    let found = match axis {
                        0 if member.is_dimension => self.find_scale(index, node, node.address),
                        _ => self.find_dimension(index, node, axis, stated.get(axis))?,
                    };
                    axes.push(found.unwrap_or_else(|| self.phony_dimension(index, space, &axes)));
                }
            }
            self.levels[index].axes.push(axes);
        }
        self.levels[index].group.members = members;
        Ok(())
    }

    /// The first dimension of a group, or of one above it, that passes a test.
    fn find(&self, index: usize, is_it: impl Fn(&FileDimension) -> bool) -> Option<usize> {
        let mut in_scope = self.upwards(index).flat_map(|level| &level.dimensions).copied();
        in_scope.find(|position| is_it(&self.dimensions[*position]))
    }

    fn find_scale(&self, index: usize, variable: &Node, address: u64) -> Option<usize> {
        let is_it = |scale: &Node| {
            scale.address == address && scale.file.object().is_same(variable.file.object())
        };
        self.find(index, |dimension| dimension.scale.as_ref().is_some_and(is_it))
    }

    fn find_dimension(
        &self,
        index: usize,
        variable: &Node,
        axis: usize,
        number: Option<&i64>,
    ) -> Result<Option<usize>> {
        let is_numbered = |it: &FileDimension| it.scale.is_some() && Some(&it.number) == number;
        if let Some(found) = self.find(index, is_numbered) {
            return Ok(Some(found));
        }
        match attached_scales(variable, axis) {
            Ok(scales) => Ok(scales
                .iter()
                .rev()
                .find_map(|address| self.find_scale(index, variable, *address))),
            Err(error) if is_transient(&error) => Err(error),
            // Editing a file with other tools leaves references that lead nowhere.
            Err(_) => Ok(None),
        }
    }

    /// The dimension for the axis after those in `earlier`. It is any of the group's that has the right
    /// length and that the variable does not have yet, or else a new one.
    fn phony_dimension(&mut self, index: usize, space: &Dataspace, earlier: &[usize]) -> usize {
        let axis = earlier.len();
        let fits = |position: &usize| {
            let dimension = &self.dimensions[*position].dimension;
            dimension.len == space.shape[axis]
                && dimension.is_unlimited == space.limits[axis].is_none()
                && !earlier.contains(position)
        };
        if let Some(position) = self.levels[index].dimensions.iter().copied().find(fits) {
            return position;
        }
        let position =
            self.add_dimension(&format!("phony_dim_{}", self.next_number), space, axis, None);
        self.levels[index].dimensions.push(position);
        position
    }

    /// An unlimited dimension is as long as its longest variable, whatever its own dataset says.
    fn measure_unlimited(&mut self) -> Result<()> {
        for FileDimension { dimension, scale, .. } in &mut self.dimensions {
            if let (true, Some(scale)) = (dimension.is_unlimited, scale) {
                dimension.len = longest_variable(scale)?;
            }
        }
        for level in &self.levels {
            for (member, axes) in level.group.members.iter().zip(&level.axes) {
                let Ok((_, space)) = &member.dataset else { continue };
                for (position, len) in axes.iter().zip(&space.shape) {
                    let dimension = &mut self.dimensions[*position].dimension;
                    if dimension.is_unlimited {
                        dimension.len = dimension.len.max(*len);
                    }
                }
            }
        }
        Ok(())
    }
}

/// The integers in one of netCDF's own attributes.
fn numbers(node: &Node, name: &str) -> Vec<i64> {
    let value = node.attribute(name);
    value
        .as_int()
        .into_iter()
        .chain(value.items().iter().filter_map(|item| item.as_int()))
        .collect()
}
