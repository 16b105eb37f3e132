//! Decides from their coordinates whether files are a sequence, and how each of their nodes is joined.
//!
//! Files that repeat each other's times are the members of an ensemble. In a sequence, a coordinate that
//! is the same in all files labels an axis that does not grow, so nothing is concatenated along that axis.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use sourcebook_core::plugin::parallel;
use sourcebook_core::{Data, Result, Source};

use super::description::units;

/// A larger node is not read, and counts as different in each file.
const MAX_COMPARED_BYTES: usize = 64 << 20;
const TIME_NAMES: [&str; 3] = ["t", "time", "times"];
const PLACE_NAMES: [&str; 6] = ["lat", "lats", "latitude", "lon", "lons", "longitude"];
const AXIS_NAMES: [&str; 10] =
    ["x", "y", "z", "lev", "level", "plev", "depth", "height", "wavelength", "frequency"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Join {
    /// In the way that the driver joins files.
    Usual,
    /// Along a new axis, since its first axis is one that all files share.
    Stack,
    /// Not at all, since every file has the same values.
    FirstFile,
}

/// Opens the node at a position in the file at a position.
pub(super) type Open<'a> = dyn Fn(usize, usize) -> Result<Source> + Sync + 'a;

/// How to join each of the nodes with these paths, or `None` if the files are no sequence.
pub(super) fn plan(paths: &[&str], files: usize, open: &Open<'_>) -> Result<Option<Vec<Join>>> {
    let nodes = parallel::map(paths.iter().enumerate(), |(position, path)| {
        let name = path.rsplit('/').next().unwrap_or_default();
        Ok(Node { name, position, first: open(position, 0)?, files, open })
    })?;

    let mut axes = Axes::default();
    let mut has_repeated_time = false;
    let mut has_advancing_time = false;
    for node in &nodes {
        if !node.is_coordinate()? {
            continue;
        }
        if node.is_time() {
            let repeats = node.repeats()?;
            has_repeated_time |= repeats;
            has_advancing_time |= !repeats;
        }
        if node.is_same_everywhere()? { &mut axes.shared } else { &mut axes.growing }.push(node);
    }
    if has_repeated_time && !has_advancing_time {
        return Ok(None);
    }
    nodes.iter().map(|node| axes.join_of(node, &nodes)).collect::<Result<_>>().map(Some)
}

/// The coordinates of the files.
#[derive(Default)]
struct Axes<'a> {
    /// Those that are the same in all files.
    shared: Vec<&'a Node<'a>>,
    growing: Vec<&'a Node<'a>>,
}

impl Axes<'_> {
    fn join_of(&self, node: &Node<'_>, all: &[Node<'_>]) -> Result<Join> {
        let is_node = |axis: &&Node<'_>| axis.position == node.position;
        if self.shared.iter().any(is_node) {
            return Ok(Join::FirstFile);
        }
        let Some(shape) = node.shape().filter(|_| !self.growing.iter().any(is_node)) else {
            return Ok(Join::Usual);
        };
        let starts_with = |axis: &&Node<'_>| match node.first_dimension() {
            Some(name) => name == axis.name,
            None => shape.first().copied() == axis.first.len(),
        };
        let may_grow = self.growing.iter().any(starts_with);
        // Where only lengths tell, the shared coordinates of this length may all belong to later axes.
        let axes_of_length = match node.first_dimension() {
            Some(_) => 1,
            None => shape.iter().filter(|len| **len == shape[0]).count(),
        };
        let shared_of_length = self.shared.iter().copied().filter(starts_with).count();
        let is_along_shared = !shape.is_empty() && shared_of_length >= axes_of_length;

        let labels_later_axis = || {
            let has_axis = |other: &Node<'_>| {
                other.shape().is_some_and(|other| other.iter().skip(1).any(|len| shape == [*len]))
            };
            Ok(all.iter().any(has_axis) && node.is_monotonic()?) as Result<bool>
        };
        let may_be_constant = is_along_shared
            || (shape.is_empty() && !self.shared.is_empty())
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

/// A node that all the files have.
struct Node<'a> {
    name: &'a str,
    position: usize,
    /// The node in the first file.
    first: Source,
    files: usize,
    open: &'a Open<'a>,
}

impl Node<'_> {
    fn shape(&self) -> Option<&[usize]> {
        self.first.schema().shape()
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.first.schema().metadata().get(name)?.as_str()
    }

    fn is_named(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(self.name))
    }

    /// The name of the first axis, from its label or from the dimension scale that is attached to it.
    fn first_dimension(&self) -> Option<&str> {
        let schema = self.first.schema();
        let scale = || schema.metadata().get("DIMENSION_LIST")?[0][0].as_str()?.rsplit('/').next();
        let label = || schema.dims()?.first().map(String::as_str);
        scale().or_else(label).filter(|name| !name.is_empty())
    }

    /// Whether the file says that it is a coordinate, or its name and its values do.
    fn is_coordinate(&self) -> Result<bool> {
        let is_declared = self.attribute("CLASS") == Some("DIMENSION_SCALE")
            || self.attribute("NAME") == Some(self.name)
            || self.first_dimension() == Some(self.name);
        if is_declared {
            return Ok(self.shape().is_none_or(|shape| shape.len() == 1));
        }
        Ok((self.is_time() || self.is_place() || self.is_named(&AXIS_NAMES))
            && self.is_monotonic()?)
    }

    fn is_time(&self) -> bool {
        self.is_named(&TIME_NAMES)
            || self.attribute("axis") == Some("T")
            || self.attribute("units").is_some_and(|units| units.contains(" since "))
    }

    fn is_place(&self) -> bool {
        self.is_named(&PLACE_NAMES)
            || matches!(self.attribute("units"), Some("degrees_north" | "degrees_east"))
    }

    /// Whether it has one axis of numbers, which only rise or only fall.
    fn is_monotonic(&self) -> Result<bool> {
        if !matches!(self.shape(), Some([len]) if *len > 0) {
            return Ok(false);
        }
        let Some((Data::Array(array), _)) = self.values(0)? else { return Ok(false) };
        let Ok(numbers) = array.cast::<f64>().and_then(|array| array.into_vec::<f64>()) else {
            return Ok(false);
        };
        Ok(numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b))
    }

    fn is_same_everywhere(&self) -> Result<bool> {
        let Some(first) = self.values(0)? else { return Ok(false) };
        let is_same = |file: usize| Ok(self.values(file)?.as_ref() == Some(&first));
        // Most nodes that differ do so at once, so the other files need not be read.
        Ok(is_same(1)? && !parallel::map(2..self.files, is_same)?.contains(&false))
    }

    /// Whether any two files have the same values, and not merely none.
    fn repeats(&self) -> Result<bool> {
        let hasher = RandomState::new();
        let hashes = parallel::map(0..self.files, |file| {
            let Some((Data::Array(array), units)) = self.values(file)? else { return Ok(None) };
            Ok((array.num_rows() > 0).then(|| hasher.hash_one((array.as_bytes(), units))))
        })?;
        let mut seen = HashSet::new();
        Ok(!hashes.into_iter().flatten().all(|hash| seen.insert(hash)))
    }

    /// The values in one file, unless they are too large. Their units come with them, because times often
    /// count from the start of their own file.
    fn values(&self, file: usize) -> Result<Option<(Data, Option<String>)>> {
        let source = if file == 0 { self.first.clone() } else { (self.open)(self.position, file)? };
        let schema = source.schema();
        let bytes = match schema.dtype().zip(schema.shape()) {
            Some((dtype, shape)) => shape.iter().copied().fold(dtype.size(), usize::saturating_mul),
            None => schema.num_rows().unwrap_or(usize::MAX).saturating_mul(size_of::<String>()),
        };
        (bytes <= MAX_COMPARED_BYTES)
            .then(|| Ok((source.read()?, units(schema.metadata()))))
            .transpose()
    }
}
