//! How the pieces of several files make up one variable.

use std::fmt::Display;
use std::sync::Arc;

use sourcebook_core::dataset::Attributes;
use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Error, Result};

use crate::piece::{Header, Piece};

/// A coordinate with more elements is only compared between the files when it is opened itself.
const MAX_COMPARED_ELEMENTS: usize = 1 << 18;
/// The most chunks that are listed for one axis of one file.
const MAX_LISTED_CHUNKS: usize = 1 << 20;

pub(crate) struct Tiling {
    pub(crate) dims: Vec<String>,
    pub(crate) shape: Vec<usize>,
    /// How many of the first axes the pieces lack. Each piece is repeated along its part of them.
    pub(crate) added_axes: usize,
    pub(crate) cuts: Vec<Cut>,
    /// One for each combination of the cuts' parts, in C order. There is at least one.
    pub(crate) pieces: Vec<Piece>,
    pub(crate) attributes: Attributes,
    /// The same values in other files, each with the position of the piece that it must equal.
    pub(crate) copies: Vec<(usize, Piece)>,
    /// The same variable in files that hold other variables beside it, and may be cut differently.
    pub(crate) twins: Vec<Arc<Tiling>>,
    /// Why the pieces do not make an array. `pieces` then only has one, which describes the variable.
    pub(crate) defect: Option<String>,
}

/// An axis that the files divide.
pub(crate) struct Cut {
    pub(crate) axis: usize,
    /// The first position of each part.
    pub(crate) starts: Vec<usize>,
}

impl Tiling {
    pub(crate) fn of_one(piece: Piece) -> Self {
        Self {
            dims: piece.header.dims.clone(),
            shape: piece.header.shape.clone(),
            added_axes: 0,
            cuts: Vec::new(),
            attributes: piece.header.attributes.iter().map(|it| (**it).clone()).collect(),
            pieces: vec![piece],
            copies: Vec::new(),
            twins: Vec::new(),
            defect: None,
        }
    }

    /// The first file's header.
    pub(crate) fn header(&self) -> &Arc<Header> {
        &self.pieces[0].header
    }

    pub(crate) fn name(&self) -> &str {
        &self.header().name
    }

    /// Whether the files' copies of it are compared when the dataset is opened.
    pub(crate) fn is_verified_at_once(&self) -> bool {
        let header = self.header();
        let is_small = header.is_coordinate && header.count() <= MAX_COMPARED_ELEMENTS;
        self.defect.is_none() && (header.is_index() || is_small)
    }

    /// The lengths of the parts that the files divide an axis into.
    pub(crate) fn part_lengths(&self, axis: usize) -> Vec<usize> {
        let len = self.shape.get(axis).copied().unwrap_or(1);
        let Some(cut) = self.cuts.iter().find(|cut| cut.axis == axis) else { return vec![len] };
        let ends = cut.starts[1..].iter().copied().chain([len]);
        cut.starts.iter().zip(ends).map(|(start, end)| end - start).collect()
    }

    /// The first file's chunks, with the added axes.
    pub(crate) fn stored_chunks(&self) -> Option<Vec<usize>> {
        let chunks = self.header().stored_chunks.as_ref()?;
        Some([&vec![1; self.added_axes], &chunks[..]].concat())
    }

    /// For each axis, the length of every chunk, file after file. A file without chunks is one.
    pub(crate) fn chunk_lengths(&self) -> Vec<Vec<usize>> {
        let of_axis = |axis: usize| {
            let later = self.cuts.iter().skip_while(|cut| cut.axis != axis).skip(1);
            let stride: usize = later.map(|cut| cut.starts.len()).product();
            let mut lengths = Vec::new();
            for (part, len) in self.part_lengths(axis).into_iter().enumerate() {
                let chunks = self.pieces[part * stride].header.stored_chunks.as_ref();
                let own_axis = axis.checked_sub(self.added_axes);
                let chunk = chunks.zip(own_axis).and_then(|(chunks, axis)| chunks.get(axis));
                let chunk =
                    chunk.copied().unwrap_or(len).max(len.div_ceil(MAX_LISTED_CHUNKS)).max(1);
                lengths.extend((0..len).step_by(chunk).map(|start| chunk.min(len - start)));
            }
            if lengths.is_empty() { vec![0] } else { lengths }
        };
        (0..self.shape.len()).map(of_axis).collect()
    }

    /// An error about this variable in two files.
    pub(crate) fn conflict(&self, cause: impl Display, one: &Location, other: &Location) -> Error {
        let kind = if self.header().is_coordinate { "coordinate" } else { "variable" };
        Error::invalid_data(format!(
            "the {kind} '{}' {cause} (compare {one} with {other})",
            self.name()
        ))
    }
}

/// The first of `copies` whose values are not those of its original, and that original. Each pair is a
/// position in `originals` and a copy.
pub(crate) fn first_difference<'a>(
    originals: &'a [Piece],
    copies: &'a [(usize, Piece)],
) -> Result<Option<(&'a Piece, &'a Piece)>> {
    let mut by_original = vec![Vec::new(); originals.len()];
    copies.iter().for_each(|(original, copy)| by_original[*original].push(copy));
    let is_remote = originals.iter().any(|piece| piece.location().is_remote());
    let compare = |(original, copies): (&'a Piece, Vec<&'a Piece>)| {
        let expected = original.values()?;
        let differing =
            |copy: &'a Piece| Ok((!copy.values()?.equals(&expected)).then_some((original, copy)));
        Ok(parallel::map(copies, differing)?.into_iter().flatten().next())
    };
    let pairs = originals.iter().zip(by_original).filter(|(_, copies)| !copies.is_empty());
    Ok(parallel::map_io(is_remote, pairs, compare)?.into_iter().flatten().next())
}
