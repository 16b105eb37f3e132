//! Decides from their coordinates whether files are a sequence, and how each of their nodes is joined.
//!
//! Files that repeat each other's times are the members of an ensemble. In a sequence, a coordinate that
//! is the same in all files labels an axis that does not grow, so nothing is concatenated along that axis.

use std::collections::{HashMap, HashSet};

use sourcebook_core::Result;
use sourcebook_core::plugin::parallel;

use super::node::{Extent, Node, Open};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Join {
    /// In the way that the driver joins files.
    Usual,
    /// Along a new axis, since its first axis does not grow.
    Stack,
    /// Not at all, since every file has the same values.
    FirstFile,
}

/// How the times of the files follow each other.
#[derive(PartialEq, Eq)]
pub(super) enum Timing {
    /// The files have no times that tell.
    Unknown,
    Advancing,
    AdvancingInNaturalOrder,
    /// The times in the node of this name overlap or run backwards.
    Disordered(String),
    /// Each file has the times of another. Files with the same times have the same number here.
    Repeated(Vec<u64>),
}

pub(super) struct Plan {
    pub(super) timing: Timing,
    /// One for each node.
    pub(super) joins: Vec<Join>,
}

impl Plan {
    pub(super) fn usual(nodes: usize) -> Self {
        Self { timing: Timing::Unknown, joins: vec![Join::Usual; nodes] }
    }

    /// The plan for the nodes with these paths. `natural_order` has the position of each file, sorted by
    /// the natural order of their names.
    pub(super) fn new(paths: &[&str], natural_order: &[usize], open: &Open<'_>) -> Result<Self> {
        let nodes = parallel::map(paths.iter().enumerate(), |(position, path)| {
            Node::new(path, position, natural_order.len(), open)
        })?;
        let axes = Axes::of(&nodes, natural_order)?;
        let timing = timing(&nodes, &axes, natural_order)?;
        let joins = match timing {
            Timing::Repeated(_) => vec![Join::Usual; nodes.len()],
            _ => nodes.iter().map(|node| axes.join_of(node)).collect::<Result<_>>()?,
        };
        Ok(Self { timing, joins })
    }
}

fn timing(nodes: &[Node<'_>], axes: &Axes<'_>, natural_order: &[usize]) -> Result<Timing> {
    let scalars = nodes.iter().filter(|node| node.is_scalar());
    let all = axes.growing.nodes.iter().chain(&axes.shared.nodes).copied().chain(scalars);
    let mut repeated = None;
    let mut disordered = None;
    let mut has_own_times = false;
    for node in all.filter(|node| node.is_time()) {
        let extents = node.extents()?;
        if let Some(timing) = advance(&extents, natural_order) {
            return Ok(timing);
        }
        let hashes = Vec::from_iter(extents.iter().flatten().map(|extent| extent.hash));
        let mut counts = HashMap::<u64, usize>::new();
        hashes.iter().for_each(|hash| *counts.entry(*hash).or_default() += 1);
        if counts.len() > 1 {
            disordered.get_or_insert(node.name);
        }
        if hashes.len() < extents.len() || counts.values().any(|count| *count == 1) {
            has_own_times |= !hashes.is_empty();
        } else if !node.is_scalar() {
            repeated.get_or_insert(hashes);
        }
    }
    Ok(match (repeated, disordered) {
        (Some(hashes), _) if !has_own_times => Timing::Repeated(hashes),
        (_, Some(name)) => Timing::Disordered(name.to_owned()),
        _ => Timing::Unknown,
    })
}

/// The order in which numbers continue from file to file, if there is one.
fn advance(extents: &[Option<Extent>], natural_order: &[usize]) -> Option<Timing> {
    let as_named = extents.iter().flatten();
    let in_natural_order = natural_order.iter().filter_map(|file| extents[*file].as_ref());
    if as_named.clone().count() < 2 {
        None
    } else if as_named.is_sorted_by(|a, b| a.leads_to(b)) {
        Some(Timing::Advancing)
    } else {
        let advances = in_natural_order.is_sorted_by(|a, b| a.leads_to(b));
        advances.then_some(Timing::AdvancingInNaturalOrder)
    }
}

/// The coordinates of the files.
#[derive(Default)]
struct Axes<'a> {
    /// Those that are the same in all files.
    shared: Coordinates<'a>,
    growing: Coordinates<'a>,
    /// The lengths of all axes of all nodes, but for their first.
    later_lengths: HashSet<usize>,
}

#[derive(Default)]
struct Coordinates<'a> {
    nodes: Vec<&'a Node<'a>>,
    positions: HashSet<usize>,
    dimensions: HashSet<&'a str>,
    counts_by_length: HashMap<Option<usize>, usize>,
}

impl<'a> Coordinates<'a> {
    fn push(&mut self, node: &'a Node<'a>) {
        self.nodes.push(node);
        self.positions.insert(node.position);
        self.dimensions.insert(node.first_dimension().unwrap_or(node.name));
        *self.counts_by_length.entry(node.first_len()).or_default() += 1;
    }

    fn contains(&self, node: &Node<'_>) -> bool {
        self.positions.contains(&node.position)
    }

    /// How many are as long as the first axis of a node.
    fn count_as_long_as(&self, node: &Node<'_>) -> usize {
        self.counts_by_length.get(&node.first_len()).copied().unwrap_or(0)
    }
}

impl<'a> Axes<'a> {
    fn of(nodes: &'a [Node<'a>], natural_order: &[usize]) -> Result<Self> {
        let mut axes = Self::default();
        let names: HashSet<_> = nodes.iter().map(|node| node.name).collect();
        for node in nodes {
            axes.later_lengths.extend(node.shape().unwrap_or_default().iter().skip(1));
            let is_declared = node.is_declared_coordinate();
            let has_coordinate = |dimension| names.contains(dimension);
            if !is_declared
                && (node.first_dimension().is_some_and(has_coordinate) || !node.is_monotonic()?)
            {
                continue;
            }
            let is_known = is_declared || node.has_coordinate_name();
            if node.is_same_everywhere()? {
                // A single number neither rises nor falls.
                if is_known || node.first_len() != Some(1) {
                    axes.shared.push(node);
                }
            } else if is_known || advance(&node.extents()?, natural_order).is_some() {
                axes.growing.push(node);
            }
        }
        Ok(axes)
    }

    fn join_of(&self, node: &Node<'_>) -> Result<Join> {
        let Some(dimension) = node.first_dimension() else {
            return self.join_by_lengths(node);
        };
        Ok(if self.growing.dimensions.contains(dimension) {
            Join::Usual
        } else if node.is_same_everywhere()? {
            Join::FirstFile
        } else {
            Join::Stack
        })
    }

    /// Where the file does not name a node's first axis, its length has to tell which one it is.
    fn join_by_lengths(&self, node: &Node<'_>) -> Result<Join> {
        if self.shared.contains(node) {
            return Ok(Join::FirstFile);
        }
        let Some(shape) = node.shape().filter(|_| !self.growing.contains(node)) else {
            return Ok(Join::Usual);
        };
        let may_grow = self.growing.count_as_long_as(node) > 0;
        // The shared coordinates of this length may all belong to later axes.
        let axes_of_length = shape.iter().filter(|len| **len == shape[0]).count();
        let shared_of_length = self.shared.count_as_long_as(node);
        let is_along_shared = !shape.is_empty() && shared_of_length >= axes_of_length;

        let labels_later_axis = || {
            let is_axis = matches!(shape, [len] if self.later_lengths.contains(len));
            Ok(is_axis && node.is_monotonic()?) as Result<bool>
        };
        let may_be_constant = (is_along_shared && !(may_grow && shape.len() == 1))
            || (shape.is_empty() && !self.shared.nodes.is_empty())
            || (!may_grow && (node.is_place() || labels_later_axis()?));
        Ok(if may_be_constant && node.is_same_everywhere()? {
            Join::FirstFile
        } else if is_along_shared && !may_grow {
            Join::Stack
        } else {
            Join::Usual
        })
    }
}
