//! Files in their places along the joined dimensions.

use sourcebook_core::dataset::Dimension;
use sourcebook_core::{Array, Error, ErrorKind, Result};

use crate::member::Member;

pub(super) struct Grid<'a> {
    pub(super) axes: Vec<Axis>,
    /// One file for each combination of the axes' parts, in C order.
    pub(super) cells: Vec<&'a Member>,
}

/// A joined dimension.
pub(super) struct Axis {
    pub(super) name: String,
    pub(super) kind: Kind,
    /// The first position of each part.
    pub(super) starts: Vec<usize>,
    pub(super) len: usize,
    /// The index, if it comes from the paths and not from the files.
    pub(super) labels: Option<Array>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// The files have this dimension.
    Existing,
    /// The files have a scalar of this name, which becomes the index.
    Scalar,
    New,
}

impl Axis {
    /// `parts` has one file of each part, in order.
    pub(super) fn new(name: &str, parts: &[&Member]) -> Result<Self> {
        let kind_in = |member: &Member| match member.piece(name, 0) {
            _ if member.length_of(name).is_some() => Ok(Kind::Existing),
            None => Ok(Kind::New),
            Some(piece) if piece.header.dims.is_empty() => Ok(Kind::Scalar),
            Some(_) => {
                let cause = format!("'{name}' is a variable, and neither a dimension nor a scalar");
                Err(Error::invalid_argument(cause).in_file(member.location()))
            }
        };
        let kind = kind_in(parts[0])?;
        let mut axis =
            Self { name: name.to_owned(), kind, starts: Vec::new(), len: 0, labels: None };
        for member in parts {
            if kind_in(member)? != kind {
                return Err(between(
                    format!("only some files have '{name}' as a dimension"),
                    parts[0],
                    member,
                ));
            }
            axis.starts.push(axis.len);
            let too_long =
                || Error::new(ErrorKind::TooLarge, format!("the dimension '{name}' is too long"));
            axis.len =
                axis.len.checked_add(member.length_of(name).unwrap_or(1)).ok_or_else(too_long)?;
        }
        Ok(axis)
    }

    pub(super) fn part_len(&self, part: usize) -> usize {
        self.starts.get(part + 1).unwrap_or(&self.len) - self.starts[part]
    }
}

impl<'a> Grid<'a> {
    /// Places files by their part on each of the named axes. Those parts are numbered without gaps.
    pub(super) fn fill(
        names: &[&str],
        mut placed: Vec<(Vec<usize>, &'a Member)>,
        what: &str,
    ) -> Result<Self> {
        placed.sort_by(|one, other| one.0.cmp(&other.0));
        if let Some(pair) = placed.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let cause = format!("two files overlap, because they have the same {what}");
            return Err(between(cause, pair[0].1, pair[1].1));
        }
        let mut axes = Vec::new();
        for (axis, name) in names.iter().enumerate() {
            let mut parts =
                Vec::from_iter(placed.iter().map(|(place, member)| (place[axis], *member)));
            parts.sort_by_key(|(part, _)| *part);
            parts.dedup_by_key(|(part, _)| *part);
            axes.push(Axis::new(
                name,
                &Vec::from_iter(parts.into_iter().map(|(_, member)| member)),
            )?);
        }
        let count =
            axes.iter().fold(1, |count: usize, axis| count.saturating_mul(axis.starts.len()));
        if count != placed.len() {
            // The axis with the fewest parts most likely has the file that does not belong.
            let odd = (0..axes.len()).min_by_key(|axis| axes[*axis].starts.len()).unwrap_or(0);
            let other = placed.iter().find(|(place, _)| place[odd] != placed[0].0[odd]);
            let cause = format!(
                "the files differ in the {what} '{}', but not every combination of them has a file",
                names.join("' and '")
            );
            return Err(between(cause, placed[0].1, other.unwrap_or(&placed[0]).1));
        }
        Ok(Self { axes, cells: placed.into_iter().map(|(_, member)| member).collect() })
    }

    /// The part of an axis that a cell lies in.
    pub(super) fn part_of(&self, cell: usize, axis: usize) -> usize {
        cell / self.stride(axis) % self.axes[axis].starts.len()
    }

    /// The distance between cells that are neighbours on an axis.
    pub(super) fn stride(&self, axis: usize) -> usize {
        self.axes[axis + 1..].iter().map(|axis| axis.starts.len()).product()
    }

    /// The new dimensions, and then the first file's with their joined lengths.
    pub(super) fn dimensions(&self) -> Vec<Dimension> {
        let mut own = self.cells[0].dimensions.clone();
        let mut all = Vec::new();
        for axis in &self.axes {
            match own.iter_mut().find(|dimension| dimension.name == axis.name) {
                Some(dimension) => dimension.len = axis.len,
                None => all.push(Dimension::new(&axis.name, axis.len)),
            }
        }
        [all, own].concat()
    }
}

/// An error about two files.
pub(super) fn between(cause: String, one: &Member, other: &Member) -> Error {
    Error::invalid_data(format!("{cause} (compare {} with {})", one.location(), other.location()))
}
