//! Tiles each variable from a grid of files.

use std::collections::HashSet;
use std::sync::Arc;

use sourcebook_core::{Array, DType, Error, ErrorKind, Result};

use super::attributes;
use super::grid::{Axis, Grid, Kind};
use crate::cf::Coding;
use crate::options::{Choice, Options};
use crate::piece::{Header, Piece};
use crate::tiling::{Cut, Tiling, first_difference};
use crate::values::Values;

/// Every variable that any of the files has, and then the indexes that come from their paths.
pub(super) fn all(grid: &Grid<'_>, options: &Options) -> Result<Vec<Tiling>> {
    let labelled =
        grid.axes.iter().filter_map(|axis| Some((axis.name.as_str(), axis.labels.as_ref()?)));
    let mut seen: HashSet<_> = labelled.clone().map(|(name, _)| name).collect();
    let mut tilings = Vec::new();
    for (position, piece) in grid.cells.iter().flat_map(|member| member.pieces.iter().enumerate()) {
        let name = piece.header.name.as_str();
        if seen.insert(name) {
            let pieces = grid.cells.iter().map(|member| member.piece(name, position)).collect();
            tilings.push(Tiler { grid, options, first: piece, pieces }.tile()?);
        }
    }
    tilings.extend(labelled.map(|(name, labels)| index_from_paths(grid, name, labels)));
    Ok(tilings)
}

/// Whether the files that repeat a variable must agree on it.
pub(super) fn is_compared(header: &Header, options: &Options) -> bool {
    if header.is_index() { options.compares_indexes() } else { options.compares_static_variables() }
}

struct Tiler<'a> {
    grid: &'a Grid<'a>,
    options: &'a Options,
    /// The piece of the first file that has one.
    first: &'a Piece,
    /// Each cell's piece.
    pieces: Vec<Option<&'a Piece>>,
}

impl Tiler<'_> {
    fn tile(&self) -> Result<Tiling> {
        let axes = &self.grid.axes;
        let header = &self.first.header;
        let mut tiling = Tiling::of_one(self.first.clone());
        let mut joined = Vec::new();
        let mut added = Vec::new();
        for (number, axis) in axes.iter().enumerate() {
            if header.dims.contains(&axis.name) {
                joined.push(number);
            } else if self.gains(number, axis)? {
                joined.push(number);
                added.push(axis);
            }
        }
        tiling.added_axes = added.len();
        tiling.dims.splice(..0, added.iter().map(|axis| axis.name.clone()));
        tiling.shape.splice(..0, added.iter().map(|axis| axis.len));
        let mut cuts = Vec::new();
        for axis in joined.iter().map(|number| &axes[*number]) {
            for (own, _) in tiling.dims.iter().enumerate().filter(|(_, name)| **name == axis.name) {
                tiling.shape[own] = axis.len;
                cuts.push(Cut { axis: own, starts: axis.starts.clone() });
            }
        }
        let lists = self.pieces.iter().flatten().map(|it| (it.location(), &it.header.attributes));
        tiling.attributes = attributes::combine(&Vec::from_iter(lists), self.options.combine_attrs)
            .map_err(|error| error.at(format!("variable '{}'", header.name)))?;

        let tiled = match cuts.len() == joined.len() {
            true => self.require_shapes(&tiling)?.and_then(|()| self.divide(&tiling, &joined)),
            false => {
                Err(Error::unsupported(format!("'{}' has a joined dimension twice", header.name)))
            }
        };
        match tiled {
            Ok((pieces, copies)) => {
                let copies = if is_compared(header, self.options) { copies } else { Vec::new() };
                Ok(Tiling { cuts, pieces, copies, ..tiling })
            }
            Err(defect) => Ok(Tiling { defect: Some(defect.to_string()), ..tiling }),
        }
    }

    /// Whether a variable that lacks a joined dimension is given it.
    fn gains(&self, number: usize, axis: &Axis) -> Result<bool> {
        let header = &self.first.header;
        let choice =
            if header.is_coordinate { &self.options.coords } else { &self.options.data_vars };
        let differs = || {
            let others = Vec::from_iter((0..self.grid.axes.len()).filter(|other| *other != number));
            let Ok((originals, copies)) = self.divide(&Tiling::of_one(self.first.clone()), &others)
            else {
                return Ok(false);
            };
            Ok(first_difference(&originals, &copies)?.is_some())
        };
        match choice {
            _ if header.is_index() => Ok(false),
            _ if header.name == axis.name => Ok(true),
            _ if axis.kind == Kind::Scalar && !header.is_coordinate => Ok(true),
            Some(Choice::Minimal) => Ok(false),
            Some(Choice::All) => Ok(true),
            Some(Choice::Named(names)) => Ok(names.contains(&header.name)),
            Some(Choice::Different) => differs(),
            None if !header.is_coordinate => Ok(axis.kind == Kind::New),
            None if header.dims.is_empty() && self.options.compares_static_variables() => differs(),
            None => Ok(false),
        }
    }

    /// One piece for each combination of the parts of some axes, and the other cells' pieces as copies.
    fn divide(&self, tiling: &Tiling, axes: &[usize]) -> Result<Division> {
        let parts = |axis: &usize| self.grid.axes[*axis].starts.len();
        let mut originals = vec![None; axes.iter().map(parts).product()];
        let mut copies = Vec::new();
        let mut cells = vec![0; originals.len()];
        for (cell, piece) in self.pieces.iter().enumerate() {
            let tile = axes
                .iter()
                .fold(0, |tile, axis| tile * parts(axis) + self.grid.part_of(cell, *axis));
            cells[tile] = cell;
            match (&originals[tile], piece) {
                (None, _) => originals[tile] = piece.cloned(),
                (Some(_), Some(piece)) => copies.push((tile, (*piece).clone())),
                (Some(_), None) => {}
            }
        }
        let present = |(piece, cell): (Option<Piece>, usize)| {
            let other = self.grid.cells[cell].location();
            piece.ok_or_else(|| {
                tiling.conflict("is missing from some files", self.first.location(), other)
            })
        };
        Ok((originals.into_iter().zip(cells).map(present).collect::<Result<_>>()?, copies))
    }

    /// The outer error is the dataset's, and the inner one only this variable's.
    fn require_shapes(&self, tiling: &Tiling) -> Result<Result<()>> {
        let header = &self.first.header;
        for (cell, piece) in
            self.pieces.iter().enumerate().filter_map(|(cell, it)| Some((cell, (*it)?)))
        {
            let conflict =
                |cause: String| tiling.conflict(cause, self.first.location(), piece.location());
            if piece.header.dims != header.dims || piece.header.shape.len() != header.shape.len() {
                let dims = [header, &piece.header].map(|header| header.dims.join(", "));
                return Ok(Err(conflict(format!(
                    "has the dimensions ({}) and ({})",
                    dims[0], dims[1]
                ))));
            }
            for ((dim, first_len), len) in
                header.dims.iter().zip(&header.shape).zip(&piece.header.shape)
            {
                let joined = self.grid.axes.iter().enumerate().find(|(_, axis)| axis.name == *dim);
                let expected = joined.map_or(*first_len, |(number, axis)| {
                    axis.part_len(self.grid.part_of(cell, number))
                });
                if *len != expected {
                    let error =
                        conflict(format!("has the lengths {expected} and {len} along '{dim}'"));
                    // The width of a text is no dimension that other variables share.
                    return if header.dtype == Some(DType::Bytes(1)) {
                        Ok(Err(error))
                    } else {
                        Err(error)
                    };
                }
            }
        }
        Ok(Ok(()))
    }
}

/// A tiling's pieces and copies.
type Division = (Vec<Piece>, Vec<(usize, Piece)>);

fn index_from_paths(grid: &Grid<'_>, name: &str, labels: &Array) -> Tiling {
    let header = Header {
        name: name.to_owned(),
        dims: vec![name.to_owned()],
        shape: labels.shape().to_vec(),
        dtype: Some(labels.dtype().clone()),
        is_coordinate: true,
        ..Header::default()
    };
    Tiling::of_one(Piece {
        file: grid.cells[0].file.clone(),
        header: Arc::new(header),
        open: Arc::new(|| {
            Err(Error::new(ErrorKind::Internal, "an index from the paths is in no file"))
        }),
        loaded: Some(Arc::new(Values { stored: labels.clone(), coding: Coding::default() })),
    })
}
