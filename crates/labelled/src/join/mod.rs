//! Joins the members of a dataset, as xarray's `open_mfdataset` does.
//!
//! Files that hold the same variables are arranged on a `Grid`, whose axes are the joined dimensions. Each
//! variable is then tiled from the grid, and the variables of all grids are merged.

mod attributes;
mod by_coords;
mod fields;
mod grid;
mod nested;
mod tile;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sourcebook_core::dataset::{Attributes, Dimension};
use sourcebook_core::plugin::path_fields::PathField;
use sourcebook_core::{Error, Result};

use self::grid::Grid;
use crate::member::Member;
use crate::options::{Choice, Combine, Options};
use crate::tiling::Tiling;

/// A dataset of one file or of several, before it is decided what its variables give.
pub(crate) struct Joined {
    pub(crate) dimensions: Vec<Dimension>,
    pub(crate) tilings: Vec<Arc<Tiling>>,
    pub(crate) attributes: Attributes,
    pub(crate) groups: Vec<String>,
}

impl Joined {
    pub(crate) fn of_one(member: Member) -> Self {
        Self {
            dimensions: member.dimensions,
            tilings: member.pieces.into_iter().map(Tiling::of_one).map(Arc::new).collect(),
            attributes: member.attributes.into_iter().map(Arc::unwrap_or_clone).collect(),
            groups: member.groups,
        }
    }

    /// `members` is not empty. `fields` has a pattern's values for each, or is empty.
    pub(crate) fn of(
        members: &[Member],
        fields: &[Vec<PathField>],
        options: &Options,
    ) -> Result<Self> {
        require_named_variables(members, options)?;
        let grids = arrange(members, fields, options)?;
        let mut dimensions = Vec::<Dimension>::new();
        let mut tilings = Vec::<Tiling>::new();
        let mut positions = HashMap::new();
        for grid in &grids {
            for tiling in tile::all(grid, options)? {
                let position = *positions.entry(tiling.name().to_owned()).or_insert(tilings.len());
                match tilings.get_mut(position) {
                    Some(earlier) => merge(earlier, tiling, options)?,
                    None => tilings.push(tiling),
                }
            }
            for dimension in grid.dimensions() {
                match dimensions.iter().find(|known| known.name == dimension.name) {
                    Some(known) if known.len != dimension.len => {
                        let one = grids[0].cells[0].location();
                        let other = grid.cells[0].location();
                        return Err(Error::invalid_data(format!(
                            "files that hold different variables give the dimension '{}' the lengths {} and {} \
                             (compare {one} with {other})",
                            known.name, known.len, dimension.len
                        )));
                    }
                    Some(_) => {}
                    None => dimensions.push(dimension),
                }
            }
        }
        let in_order = Vec::from_iter(grids.iter().flat_map(|grid| &grid.cells));
        let lists = in_order.iter().map(|member| (member.location(), &member.attributes));
        // A group that some files lack is listed too, and opening it names such a file.
        let mut seen = HashSet::new();
        let groups = in_order.iter().flat_map(|member| &member.groups);
        let groups = groups.filter(|group| seen.insert(*group)).cloned().collect();
        Ok(Self {
            dimensions,
            tilings: tilings.into_iter().map(Arc::new).collect(),
            attributes: attributes::combine(&Vec::from_iter(lists), options.combine_attrs)?,
            groups,
        })
    }
}

fn arrange<'a>(
    members: &'a [Member],
    fields: &[Vec<PathField>],
    options: &Options,
) -> Result<Vec<Grid<'a>>> {
    match (options.combine, &options.concat_dim[..]) {
        (Some(Combine::ByCoords), [_, ..]) => Err(Error::invalid_argument(
            "`concat_dim` needs `combine: nested`, and not `by_coords`",
        )),
        (None | Some(Combine::Nested), names) if !fields.is_empty() => {
            Ok(vec![fields::arrange(members, fields, names)?])
        }
        (_, [dim]) => Ok(vec![nested::arrange(members, dim, options)?]),
        (_, [_, _, ..]) => Err(Error::unsupported(
            "`concat_dim` can name only one dimension; `combine: by_coords` joins along several",
        )),
        // Without a dimension, xarray merges the files' variables.
        (Some(Combine::Nested), []) => Ok(members
            .iter()
            .map(|member| Grid { axes: Vec::new(), cells: vec![member] })
            .collect()),
        (None | Some(Combine::ByCoords), []) => by_coords::arrange(members, options),
    }
}

/// Notes that another grid has a variable too.
fn merge(earlier: &mut Tiling, twin: Tiling, options: &Options) -> Result<()> {
    if earlier.dims != twin.dims || earlier.shape != twin.shape {
        let cause = "has different shapes in files that hold different variables";
        return Err(earlier.conflict(
            cause,
            earlier.pieces[0].location(),
            twin.pieces[0].location(),
        ));
    }
    if tile::is_compared(earlier.header(), options) {
        earlier.twins.push(Arc::new(twin));
    }
    Ok(())
}

fn require_named_variables(members: &[Member], options: &Options) -> Result<()> {
    for choice in [&options.data_vars, &options.coords] {
        let Some(Choice::Named(names)) = choice else { continue };
        let is_absent =
            |name: &&String| members.iter().all(|member| member.piece(name, 0).is_none());
        if let Some(name) = names.iter().find(is_absent) {
            let known = members[0].pieces.iter().map(|piece| &piece.header.name);
            return Err(Error::unknown_name("variable", name, known));
        }
    }
    Ok(())
}
