//! Divides a request among other arrays, whose elements are mapped into the requested one.
//!
//! A mapping pairs two sets of elements in C order. The last axes of both sets usually have the same
//! lengths, and then the request carries over axis by axis. The axes before those, if the mapping
//! reshapes them, are translated point by point.

use std::ops::Range;

use super::element_set::{ElementSet, Factor, index_of, push_coordinates};
use super::joined::ReadPart;
use super::scatter::SharedResult;
use super::walk::{Offsets, Walk};
use super::{ArrayRequest, Positions};
use crate::plugin::{c_strides, parallel};
use crate::{Array, DType, Result};

/// Parts that interleave in the result are read into memory of their own, about this much at a time.
const BATCH_BYTES: usize = 32 << 20;
/// A translated point takes tens of bytes, so a request with more than this many is read in halves.
const MAX_POINTS: usize = 1 << 18;

/// Elements of an array, and as many elements of another array that supply their values.
#[derive(Clone, Debug)]
pub struct ElementMapping {
    target: ElementSet,
    source: ElementSet,
}

impl ElementMapping {
    /// `None` unless both sets have the same number of elements. Each must lie within its array.
    pub fn new(target: ElementSet, source: ElementSet) -> Option<Self> {
        (target.count() == source.count()).then_some(Self { target, source })
    }
}

/// What one mapping contributes to the result.
struct Share {
    number: usize,
    /// The request to the mapping's source.
    request: ArrayRequest,
    /// The copy from the result of that request into the whole result.
    walks: Vec<Walk>,
}

/// A share whose last axes have been carried over, and whose points have not been translated yet.
struct Outline<'a> {
    number: usize,
    /// The factors that are left.
    target: &'a [Factor],
    source: &'a [Factor],
    /// The dimensions of the result that are left.
    dimensions: Vec<Dimension>,
    /// These two run from the last axis to the first.
    source_axes: Vec<Positions>,
    walks: Vec<Walk>,
    /// What the carried axes hold for each point.
    bytes: usize,
}

struct Dimension {
    axis: usize,
    stride: usize,
    /// The indices at which the mapping may have elements.
    candidates: Positions,
}

impl Outline<'_> {
    fn points(&self) -> usize {
        self.dimensions.iter().map(|it| it.candidates.len()).product()
    }
}

impl ArrayRequest {
    /// Reads from the sources of `mappings`, on all cores. `read` gets the number of each mapping that
    /// the request touches, and a request to its source. Where mappings overlap, the last one holds.
    /// `fill` is given the runs of elements that none may cover.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    #[doc(hidden)]
    pub fn read_mapped(
        &self,
        mappings: &[ElementMapping],
        fill: &(dyn Fn(&mut [u8]) + Sync),
        out: &mut [u8],
        read: ReadPart<'_>,
    ) -> Result<()> {
        let Some(size) = self.element_size(out) else { return Ok(()) };
        let outline = |(number, mapping)| self.outline(number, mapping, size);
        let outlines = Vec::from_iter(mappings.iter().enumerate().filter_map(outline));
        // Halving does not save the one point that each share has.
        let points = outlines.iter().map(|it| it.points().saturating_sub(1));
        if points.fold(0, usize::saturating_add) > MAX_POINTS
            && let Some([first, second]) = self.halves()
        {
            drop(outlines);
            let (head, tail) = out.split_at_mut(first.count() * size);
            first.read_mapped(mappings, fill, head, read)?;
            return second.read_mapped(mappings, fill, tail, read);
        }
        let mut shares = Vec::from_iter(outlines.into_iter().filter_map(|it| self.share(it)));
        let parts = self.parts.saturating_mul(shares.len());
        shares.iter_mut().for_each(|share| share.request.parts = parts);
        let Some(spans) = disjoint_spans(&shares, size) else {
            fill(out);
            return read_interleaved(&shares, size, out, read);
        };
        let mut targets = Vec::with_capacity(spans.len());
        let mut rest = out;
        let mut done = 0;
        for (span, share) in spans {
            fill(rest.split_off_mut(..span.start - done).unwrap_or_default());
            targets.push((share, rest.split_off_mut(..span.len()).unwrap_or_default()));
            done = span.end;
        }
        fill(rest);
        parallel::map(targets, |(share, out)| read(share.number, &share.request, out)).map(drop)
    }

    /// Two requests whose results make up this one's, unless it has only one element.
    fn halves(&self) -> Option<[Self; 2]> {
        let axis = self.dimensions().find(|axis| self.axes[*axis].len() > 1)?;
        let len = self.axes[axis].len();
        Some([0..len / 2, len / 2..len].map(|indices| {
            // The cut may pass through a source's chunks.
            let mut half = Self { keeps_chunks: true, ..self.clone() };
            half.narrow(axis, indices);
            half
        }))
    }

    /// `None` if the request does not touch the mapping.
    fn outline<'a>(
        &self,
        number: usize,
        mapping: &'a ElementMapping,
        size: usize,
    ) -> Option<Outline<'a>> {
        if mapping.target.count() == 0 {
            return None;
        }
        let mut target = &mapping.target.factors[..];
        let mut source = &mapping.source.factors[..];
        // The indices of the request that each axis keeps, and where those lie in the mapping.
        let mut touched = Vec::with_capacity(self.axes.len());
        for Factor { runs, inner } in target {
            let axis = touched.len();
            let is_alone = inner.is_empty() && !self.paired.contains(&axis);
            touched.push(if is_alone { Some(runs.intersect(&self.axes[axis])?) } else { None });
            touched.extend(inner.iter().map(|_| None));
        }

        let mut source_axes = Vec::new();
        let mut walks = Vec::new();
        let mut strides = Vec::from_iter(self.result_strides(size));
        let mut bytes = size;
        loop {
            let own = touched.last().and_then(Option::as_ref).zip(target.last());
            let theirs = source.last().filter(|factor| factor.inner.is_empty());
            let indices = match (own, theirs) {
                (Some(((indices, within), own)), Some(theirs))
                    if own.runs.count() == theirs.runs.count() =>
                {
                    source_axes.push(theirs.runs.pick(within));
                    source.split_off_last();
                    indices
                }
                (Some(((indices, _), own)), _) if own.runs.count() == 1 && indices.len() == 1 => {
                    indices
                }
                (_, Some(theirs)) if theirs.runs.count() == 1 => {
                    source_axes.push(theirs.runs.pick(&Positions::consecutive(0..1)));
                    source.split_off_last();
                    continue;
                }
                _ => break,
            };
            walks.push(walk_into(indices, strides.pop()?.1, bytes));
            bytes *= indices.len();
            target.split_off_last();
            touched.pop();
        }

        let dimension = |(axis, stride): (usize, usize)| {
            let candidates = match touched[axis].take() {
                Some((indices, _)) => indices,
                None => Positions::consecutive(0..self.axes[axis].len()),
            };
            Dimension { axis, stride, candidates }
        };
        let dimensions = strides.into_iter().map(dimension).collect();
        Some(Outline { number, target, source, dimensions, source_axes, walks, bytes })
    }

    /// `None` if the mapping has none of the points.
    fn share(&self, outline: Outline<'_>) -> Option<Share> {
        let (offsets, lists) = self.translate_points(&outline)?;
        let Outline { number, source_axes, mut walks, bytes, .. } = outline;
        // Without axes of their own in the source, the points are repeats of one position.
        let point_bytes = if lists.is_empty() { 0 } else { bytes };
        walks.push(walk_into(&Positions::of_list(offsets), 1, point_bytes));
        walks.reverse();
        let are_paired = lists.len() > 1 && lists[0].len() > 1;
        let paired = Vec::from_iter(0..if are_paired { lists.len() } else { 0 });
        let positions = |list: Vec<usize>| match are_paired {
            true => Positions::List(list.into()),
            false => Positions::of_list(list),
        };
        let axes = lists.into_iter().map(positions).chain(source_axes.into_iter().rev()).collect();
        let request = Self { axes, paired, keeps_chunks: self.keeps_chunks, parts: self.parts };
        Some(Share { number, request, walks })
    }

    /// Visits each combination of the dimensions that are left. For those that the target has, it gives
    /// the offsets in the result and the coordinates in the source.
    fn translate_points(&self, outline: &Outline<'_>) -> Option<(Vec<usize>, Vec<Vec<usize>>)> {
        let Outline { target, source, dimensions, .. } = outline;
        let lengths = Vec::from_iter(dimensions.iter().map(|it| it.candidates.len()));
        let steps = c_strides(&lengths, 1);
        let mut coordinates = vec![0; self.axes.len()];
        let mut offsets = Vec::new();
        let mut lists = vec![Vec::new(); source.iter().map(|factor| 1 + factor.inner.len()).sum()];
        for point in 0..outline.points() {
            let mut offset = 0;
            for (at, Dimension { axis, stride, candidates }) in dimensions.iter().enumerate() {
                let index = candidates.get(point / steps[at] % lengths[at]);
                offset += index * stride;
                for member in self.members(axis) {
                    coordinates[*member] = self.axes[*member].get(index);
                }
            }
            if let Some(index) = index_of(target, &coordinates) {
                offsets.push(offset);
                push_coordinates(source, index, &mut lists);
            }
        }
        (!offsets.is_empty()).then_some((offsets, lists))
    }
}

/// The walk from values that lie `source_stride` apart to some ascending indices of the result.
fn walk_into(indices: &Positions, result_stride: usize, source_stride: usize) -> Walk {
    let to = match indices {
        &Positions::Stepped { start, step, .. } => {
            Offsets::Even { first: start * result_stride, step: step * result_stride as isize }
        }
        Positions::List(all) => {
            Offsets::Listed { all: all.iter().map(|at| at * result_stride).collect(), skipped: 0 }
        }
    };
    Walk { len: indices.len(), from: Offsets::Even { first: 0, step: source_stride as isize }, to }
}

/// The bytes of the result that each share fills, in order, if each fills one span by itself.
fn disjoint_spans(shares: &[Share], size: usize) -> Option<Vec<(Range<usize>, &Share)>> {
    let is_in_place = |walk: &Walk| match (&walk.from, &walk.to) {
        (Offsets::Even { step: from, .. }, Offsets::Even { step: to, .. }) => {
            walk.len == 1 || from == to
        }
        _ => false,
    };
    let mut spans = Vec::with_capacity(shares.len());
    for share in shares {
        if !share.walks.iter().all(is_in_place) {
            return None;
        }
        let start: usize = share.walks.iter().map(|walk| walk.to.get(0)).sum();
        spans.push((start..start + share.request.count() * size, share));
    }
    spans.sort_by_key(|(span, _)| span.start);
    spans.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start).then_some(spans)
}

#[allow(unsafe_code, reason = "the copy is the one that threads share elsewhere")]
fn read_interleaved(
    mut shares: &[Share],
    size: usize,
    out: &mut [u8],
    read: ReadPart<'_>,
) -> Result<()> {
    let result = SharedResult::new(out, size);
    let read_share = |share: &Share| {
        let mut values = Array::zeros(DType::UInt8, &[share.request.count() * size])?;
        read(share.number, &share.request, values.as_bytes_mut())?;
        Ok(values)
    };
    while !shares.is_empty() {
        let mut bytes = 0;
        let has_room = |share: &&Share| {
            let before = bytes;
            bytes += share.request.count() * size;
            before < BATCH_BYTES
        };
        let count = shares.iter().take_while(has_room).count();
        let batch = shares.split_off(..count).unwrap_or_default();
        for (share, values) in batch.iter().zip(parallel::map(batch, read_share)?) {
            // SAFETY: no other thread has this result.
            unsafe { result.scatter(&share.walks, values.as_bytes(), 0) };
        }
    }
    Ok(())
}
