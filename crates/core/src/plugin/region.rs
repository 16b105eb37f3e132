//! Boxes within an n-dimensional array, for formats that do not store elements in C order.

use std::ops::Range;

/// A box within an array.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// Where it starts on each axis.
    pub origin: Vec<usize>,
    /// Its length on each axis.
    pub shape: Vec<usize>,
}

impl Region {
    /// The fewest boxes that make up a range of elements in C order, one after another. Whole rows
    /// are one box.
    pub fn cover(shape: &[usize], mut elements: Range<usize>) -> impl Iterator<Item = Self> {
        let strides = c_strides(shape, 1);
        std::iter::from_fn(move || {
            if elements.is_empty() {
                return None;
            }
            let start = elements.start;
            let wanted = elements.len();
            let origin: Vec<_> =
                strides.iter().zip(shape).map(|(step, len)| start / step % len).collect();
            let mut region = Self { origin, shape: shape.to_vec() };
            if let Some(axis) =
                strides.iter().position(|&step| start.is_multiple_of(step) && step <= wanted)
            {
                region.shape[..axis].fill(1);
                region.shape[axis] =
                    (wanted / strides[axis]).min(shape[axis] - region.origin[axis]);
            }
            elements.start += region.count();
            Some(region)
        })
    }

    /// The number of elements in the box.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }
}

/// The step along each axis of an array in C order whose elements take `size` units.
pub fn c_strides(shape: &[usize], size: usize) -> Vec<usize> {
    let mut strides = vec![size; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

/// Copies a box of `size`-byte elements between two buffers, each with its own strides in bytes.
///
/// # Panics
/// If the box reaches past the end of either buffer.
pub fn copy_strided(
    shape: &[usize],
    size: usize,
    from: (&[u8], &[usize]),
    to: (&mut [u8], &[usize]),
) {
    if size == 0 || shape.contains(&0) {
        return;
    }
    let axes =
        (0..shape.len()).map(|axis| Axis { len: shape[axis], from: from.1[axis], to: to.1[axis] });
    let mut axes: Vec<_> = axes.filter(|axis| axis.len > 1).collect();
    let mut size = size;
    while let Some(last) = axes.pop_if(|last| last.from == size && last.to == size) {
        size *= last.len;
    }
    // A constant size turns each element's copy into one move.
    match size {
        1 => copy_axes::<1>(&axes, size, from.0, to.0),
        2 => copy_axes::<2>(&axes, size, from.0, to.0),
        4 => copy_axes::<4>(&axes, size, from.0, to.0),
        8 => copy_axes::<8>(&axes, size, from.0, to.0),
        16 => copy_axes::<16>(&axes, size, from.0, to.0),
        _ => copy_axes::<0>(&axes, size, from.0, to.0),
    }
}

struct Axis {
    len: usize,
    from: usize,
    to: usize,
}

fn copy_axes<const SIZE: usize>(axes: &[Axis], size: usize, from: &[u8], to: &mut [u8]) {
    let size = if SIZE == 0 { size } else { SIZE };
    match axes {
        [] => to[..size].copy_from_slice(&from[..size]),
        [axis] => (0..axis.len).for_each(|index| {
            to[index * axis.to..][..size].copy_from_slice(&from[index * axis.from..][..size]);
        }),
        [axis, inner @ ..] => (0..axis.len).for_each(|index| {
            copy_axes::<SIZE>(inner, size, &from[index * axis.from..], &mut to[index * axis.to..]);
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_boxes_of_any_range_hold_exactly_its_elements() {
        let shape = [3, 1, 4, 2];
        let all = Vec::from_iter(0..24u8);
        let strides = c_strides(&shape, 1);
        for (start, end) in (0..=24).flat_map(|start| (start..=24).map(move |end| (start, end))) {
            let mut found = Vec::new();
            for region in Region::cover(&shape, start..end) {
                let first: usize =
                    region.origin.iter().zip(&strides).map(|(at, step)| at * step).sum();
                let mut out = vec![0; region.count()];
                let packed = c_strides(&region.shape, 1);
                copy_strided(&region.shape, 1, (&all[first..], &strides), (&mut out, &packed));
                found.extend(out);
            }
            assert_eq!(found, all[start..end]);
        }
    }
}
