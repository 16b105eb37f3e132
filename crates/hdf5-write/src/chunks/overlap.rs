//! What a box of elements and a chunk have in common.

use sourcebook_core::plugin::{c_strides, copy_strided};

use super::{Chunks, Region, Target};

/// The elements of a region that lie in a chunk.
pub(super) struct Overlap {
    shape: Vec<usize>,
    /// Where it starts in the bytes of each.
    in_region: usize,
    pub(super) in_chunk: usize,
}

/// How much of a chunk a write covers.
pub(super) struct Coverage {
    /// Some of the chunk's elements stay as they are.
    pub(super) keeps_old: bool,
    /// The write stops short of the chunk's end, so the next one will probably go on in it.
    pub(super) is_unfinished: bool,
}

impl Target<'_> {
    pub(super) fn coverage(&self, origin: &[usize], chunk_shape: &[usize]) -> Coverage {
        let Self { whole, region, growing } = *self;
        let mut axes = 0..origin.len();
        let starts_within = axes.clone().any(|axis| region.origin[axis] > origin[axis]);
        let stops_before = |axis: usize, end| region.origin[axis] + region.shape[axis] < end;
        let end = |axis: usize| origin[axis] + chunk_shape[axis];
        let is_unfinished = match growing {
            Some(axis) => stops_before(axis, end(axis)),
            None => axes.any(|axis| stops_before(axis, end(axis).min(whole[axis]))),
        };
        Coverage { keeps_old: starts_within || (growing.is_none() && is_unfinished), is_unfinished }
    }
}

impl Chunks {
    pub(super) fn overlap(&self, origin: &[usize], region: &Region<'_>) -> Overlap {
        let mut overlap =
            Overlap { shape: Vec::with_capacity(origin.len()), in_region: 0, in_chunk: 0 };
        for (axis, &first) in origin.iter().enumerate() {
            let from = region.origin[axis];
            let len = region.shape[axis];
            let start = first.max(from);
            overlap.shape.push((first + self.shape[axis]).min(from + len) - start);
            overlap.in_region = overlap.in_region * len + (start - from) * self.element_size;
            overlap.in_chunk =
                overlap.in_chunk * self.shape[axis] + (start - first) * self.element_size;
        }
        overlap
    }

    /// The bytes from an overlap's first element to its last, within an array of a shape.
    pub(super) fn span(&self, overlap: &Overlap, shape: &[usize]) -> usize {
        let last = overlap.shape.iter().zip(shape).fold(0, |at, (used, len)| at * len + used - 1);
        (last + 1) * self.element_size
    }

    /// An overlap's bytes, if they are consecutive in both the region and the chunk.
    pub(super) fn as_one_run<'r>(
        &self,
        overlap: &Overlap,
        region: &Region<'r>,
    ) -> Option<&'r [u8]> {
        let len = overlap.shape.iter().product::<usize>() * self.element_size;
        (self.span(overlap, &self.shape) == len && self.span(overlap, &region.shape) == len)
            .then(|| &region.bytes[overlap.in_region..][..len])
    }

    /// `out` is the chunk from the overlap's first element on.
    pub(super) fn copy(&self, overlap: &Overlap, region: &Region<'_>, out: &mut [u8]) {
        let size = self.element_size;
        let from = (&region.bytes[overlap.in_region..], &*c_strides(&region.shape, size));
        copy_strided(&overlap.shape, size, from, (out, &c_strides(&self.shape, size)));
    }
}
