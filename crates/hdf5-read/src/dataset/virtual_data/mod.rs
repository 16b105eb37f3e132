//! A virtual dataset, whose elements are those of other datasets. Core's planner divides each read
//! among them.

mod cast;
mod sources;

use std::collections::HashSet;
use std::sync::Once;

use sourcebook_core::plugin::storage::{Object, notice};
use sourcebook_core::plugin::{ArrayRequest, ElementMapping, ElementSet};
use sourcebook_core::{Array, Error, Result};
use sourcebook_hdf5_format::selection::Selection;
use sourcebook_hdf5_format::{DataLayout, DatasetDescription};

use self::cast::Cast;
pub(super) use self::sources::Opening;
use self::sources::{Settled, Source};
use super::Dataset;
use crate::logical_type::ElementType;
use crate::tree::Node;

/// Up to this many neighbouring bytes of a source are read at once, straight into the result.
const MAX_DIRECT_BYTES: usize = 32 << 20;

/// The mappings of a virtual dataset whose shape is known, and has not been checked yet.
pub(super) struct Sources(Vec<Settled>);

impl Sources {
    /// Opens the sources if the dataset is virtual, and gives it the shape that they make up.
    pub(super) fn open(
        node: &Node,
        described: &mut DatasetDescription,
        opening: &Opening,
    ) -> Result<Option<Self>> {
        let DataLayout::Virtual { collection, object } = described.layout else { return Ok(None) };
        let mappings = node.file.virtual_mappings(collection, object)?;
        Ok(Some(Self(sources::settle(node, &mappings, &mut described.shape, opening)?)))
    }
}

pub(super) struct VirtualData {
    mappings: Vec<ElementMapping>,
    /// One for each mapping.
    parts: Vec<Part>,
    /// The files of the sources, and of theirs.
    pub(super) objects: Vec<Object>,
    /// The chunks of the first source that has any, on the axes of the virtual dataset.
    pub(super) chunk_shape: Vec<usize>,
    /// The number of mappings, with those of virtual sources in place of each mapping to them.
    leaves: usize,
    has_warned: Once,
}

struct Part {
    source: Source,
    /// `None` if the source is stored as the virtual dataset is.
    cast: Option<Cast>,
}

impl VirtualData {
    /// `shape` does not have the axes of `element`.
    pub(super) fn new(
        Sources(settled): Sources,
        node: &Node,
        place: &str,
        shape: &[usize],
        element: &ElementType,
    ) -> Result<Self> {
        let mut data = Self {
            mappings: Vec::new(),
            parts: Vec::new(),
            objects: Vec::new(),
            chunk_shape: Vec::new(),
            leaves: settled.iter().map(|it| it.source.leaves()).sum(),
            has_warned: Once::new(),
        };
        let mut locations = HashSet::new();
        let mut first_unmet = None;
        for Settled { mut source, taken, target } in settled {
            let target = target.elements(shape)?;
            let lengths = target.lengths();
            let target = target.with_axes(&element.shape);
            if let Source::Missing(name) = &source
                && target.count() == 0
            {
                first_unmet.get_or_insert_with(|| name.clone());
            }
            // A source that cannot be read still gets its share of each request.
            let mut mapping = ElementMapping::new(target.clone(), target.clone());
            let mut cast = None;
            if let Source::Found(dataset) = source.clone() {
                let objects = [dataset.file.object()].into_iter().chain(dataset.linked_objects());
                let is_new = |object: &&Object| locations.insert(object.location().to_full_text());
                data.objects.extend(objects.filter(is_new).cloned());
                let fitted = cast_from(&dataset, node, element).and_then(|cast| {
                    let axes = dataset.shape.len() - element.shape.len();
                    let expected = expected_shape(&dataset.shape[..axes], &taken, lengths);
                    let taken = taken.elements(&expected)?.with_axes(&element.shape);
                    if data.chunk_shape.is_empty() {
                        data.chunk_shape = chunks_of(&dataset, &taken, &target).unwrap_or_default();
                    }
                    Ok((pair(target, taken)?, cast))
                });
                match fitted {
                    Ok((paired, needed)) => {
                        mapping = Some(paired);
                        cast = needed;
                    }
                    Err(error) => {
                        source =
                            Source::Unreadable(error.at(&dataset.place).at("its source").into());
                    }
                }
            }
            data.mappings.extend(mapping);
            data.parts.push(Part { source, cast });
        }
        // A missing source leaves a mapping without a limit empty, so that no read would meet it.
        if let Some(name) = first_unmet {
            let effect = "so the dataset is shorter or has the fill value in its place";
            data.warn(place, &name, effect);
        }
        Ok(data)
    }

    /// Fills `out` with elements as `whole`, the virtual dataset, would store them.
    pub(super) fn read(
        &self,
        whole: &Dataset,
        request: &ArrayRequest,
        out: &mut [u8],
    ) -> Result<()> {
        // The fill value of an array type spans the last axes, of which the request may want any part.
        let is_filled_first = whole.fill.as_ref().is_some_and(|fill| fill.len() != whole.size());
        if is_filled_first {
            whole.read_unwritten(request, out);
        }
        let fill = |out: &mut [u8]| {
            if !is_filled_first {
                whole.fill_elements(out);
            }
        };
        let read = |number: usize, request: &ArrayRequest, out: &mut [u8]| {
            let Part { source, cast } = &self.parts[number];
            match source {
                Source::Found(dataset) => read_source(dataset, cast.as_ref(), whole, request, out)
                    .map_err(|error| dataset.locate(error).at("its source")),
                Source::Missing(name) => {
                    let effect = "and reads as the fill value";
                    self.has_warned.call_once(|| self.warn(&whole.place, name, effect));
                    whole.read_unwritten(request, out);
                    Ok(())
                }
                Source::Unreadable(error) => Err(repeat(error)),
            }
        };
        request.read_mapped(&self.mappings, &fill, out, &read)
    }

    fn warn(&self, place: &str, name: &str, effect: &str) {
        let missing = self.parts.iter().filter_map(|part| match &part.source {
            Source::Missing(name) => Some(name),
            _ => None,
        });
        let others = match HashSet::<&String>::from_iter(missing).len() - 1 {
            0 => String::new(),
            1 => " (as is one other)".to_owned(),
            count => format!(" (as are {count} others)"),
        };
        notice(format!("{place}: its source {name} is missing{others}, {effect}"));
    }
}

/// The error that was kept for a source, for one more read.
fn repeat(error: &Error) -> Error {
    Error::new(error.kind(), error.to_string())
}

/// The shape that a mapping expects of its source, which may not have grown to it yet. `target` is the
/// number of positions that it fills on each axis.
fn expected_shape(shape: &[usize], taken: &Selection, target: Option<Vec<usize>>) -> Vec<usize> {
    let reach = |(axis, len): (usize, &usize)| taken.end(axis).max(*len);
    let mut expected = Vec::from_iter(shape.iter().enumerate().map(reach));
    // The selection of a whole source has no shape. It is taken to lack rows only if they have the
    // shape of the target's rows.
    let is_long = |len: &&usize| **len != 1;
    if let (Selection::All, Some(target), [rows, row @ ..]) = (taken, target, &mut expected[..]) {
        let mut target = target.iter().filter(is_long);
        if let Some(mapped_rows) = target.next()
            && target.eq(row.iter().filter(is_long))
        {
            *rows = (*rows).max(*mapped_rows);
        }
    }
    let count = expected.iter().try_fold(1usize, |count, len| count.checked_mul(*len.max(&1)));
    if count.is_some() { expected } else { shape.to_vec() }
}

fn pair(target: ElementSet, taken: ElementSet) -> Result<ElementMapping> {
    let cause = format!("it gives {} elements, where {} are mapped", taken.count(), target.count());
    ElementMapping::new(target, taken).ok_or_else(|| Error::invalid_data(cause))
}

fn cast_from(source: &Dataset, node: &Node, target: &ElementType) -> Result<Option<Cast>> {
    let has_pointers = target.logical.uses_heap() || target.logical.has_references();
    let mut holders = source.linked_objects().into_iter().chain([source.file.object()]);
    if has_pointers && holders.any(|it| it.location() != node.file.object().location()) {
        let cause = "references and values of variable length cannot be mapped from another file";
        return Err(Error::unsupported(cause));
    }
    let element = ElementType { shape: source.element_axes.clone(), ..source.element.clone() };
    let cast = Cast::between(&element, target).ok_or_else(|| {
        Error::unsupported("its type cannot be converted to that of the virtual dataset")
    })?;
    Ok((!cast.is_copy() || element.stored != target.stored).then_some(cast))
}

/// A source's chunks on the axes of the virtual dataset, if the mapping does not reshape them.
fn chunks_of(source: &Dataset, taken: &ElementSet, target: &ElementSet) -> Option<Vec<usize>> {
    let taken = taken.lengths().filter(|_| source.is_chunked())?;
    let mut long_axes = taken.iter().zip(&source.chunk_shape).filter(|(len, _)| **len > 1);
    let chunk_len = |len: usize| match len {
        0 | 1 => Some(1),
        _ => long_axes.next().filter(|(theirs, _)| **theirs == len).map(|(_, it)| len.min(*it)),
    };
    target.lengths()?.into_iter().map(chunk_len).collect()
}

fn read_source(
    source: &Dataset,
    cast: Option<&Cast>,
    whole: &Dataset,
    request: &ArrayRequest,
    out: &mut [u8],
) -> Result<()> {
    if !request.lies_within(&source.shape) {
        let cause =
            format!("its shape is {:?}, and the mapping reaches past its end", source.shape);
        return Err(Error::invalid_data(cause));
    }
    let Some(cast) = cast else {
        return match request.as_range(&source.shape).filter(|_| out.len() <= MAX_DIRECT_BYTES) {
            Some(elements) => source.read_stored(elements, out),
            None => source.read_stored_slice(request, out),
        };
    };
    let mut values = Array::zeros(source.element.stored.dtype().clone(), &[request.count()])?;
    source.read_slice(request, values.as_bytes_mut())?;
    cast.apply(request.count(), values.as_bytes(), out);
    // Swapping bytes works in both directions.
    whole.element.stored.make_native(out);
    Ok(())
}
