use std::ops::Range;

use super::Positions;
use crate::Result;
use crate::plugin::{Region, c_strides};

/// Some elements of an array, for a plugin to read into a result that holds them in C order.
///
/// A plugin does not look into a request. It describes its storage to one of the `read_` methods,
/// which plans the reads and runs them on all cores. Each of those takes the element's size from
/// `out`, which has room for exactly [`count`](Self::count) elements.
#[derive(Clone, Debug)]
pub struct ArrayRequest {
    /// The positions on each axis of the array.
    pub(crate) axes: Vec<Positions>,
    /// The axes whose lists of positions advance together, and so give one dimension of the result.
    pub(crate) paired: Vec<usize>,
    /// Whether a later read is likely to want the rest of the chunks that this one decodes.
    pub(crate) keeps_chunks: bool,
    /// How many joined arrays the whole read is divided among. They share the cache.
    pub(crate) parts: usize,
}

impl ArrayRequest {
    pub(crate) fn new(axes: Vec<Positions>) -> Self {
        Self { axes, paired: Vec::new(), keeps_chunks: true, parts: 1 }
    }

    /// Reads a range of an array's elements in C order, as the few requests that make it up. With this,
    /// a plugin's `read_elements` can call its `read_slice`.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    pub fn read_range(
        shape: &[usize],
        elements: Range<usize>,
        out: &mut [u8],
        read: &dyn Fn(&Self, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        Self::whole(shape).read_part(elements, out, read)
    }

    pub(crate) fn whole(shape: &[usize]) -> Self {
        Self::new(shape.iter().map(|len| Positions::consecutive(0..*len)).collect())
    }

    /// Reads a range of the result's elements, box by box.
    pub(crate) fn read_part(
        &self,
        elements: Range<usize>,
        mut out: &mut [u8],
        read: &dyn Fn(&Self, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        if elements.len() == self.count() {
            return read(self, out);
        }
        let size = out.len() / elements.len();
        for region in Region::cover(&self.dimension_lengths(), elements) {
            let target = out.split_off_mut(..region.count() * size).unwrap_or_default();
            read(&self.part(&region), target)?;
        }
        Ok(())
    }

    /// The number of elements in the result.
    pub fn count(&self) -> usize {
        self.dimensions().map(|axis| self.axes[axis].len()).product()
    }

    /// The first axis behind each dimension of the result. Dimensions of length one are included.
    pub(crate) fn dimensions(&self) -> impl DoubleEndedIterator<Item = usize> {
        let followers = self.paired.get(1..).unwrap_or_default();
        (0..self.axes.len()).filter(|axis| !followers.contains(axis))
    }

    fn dimension_lengths(&self) -> Vec<usize> {
        self.dimensions().map(|axis| self.axes[axis].len()).collect()
    }

    /// All axes behind the dimension that `axis` leads.
    pub(crate) fn members<'a>(&'a self, axis: &'a usize) -> &'a [usize] {
        if self.paired.first() == Some(axis) { &self.paired } else { std::slice::from_ref(axis) }
    }

    /// Each dimension's first axis, and the bytes between its positions in the result.
    pub(super) fn result_strides(&self, size: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut stride = self.count() * size;
        self.dimensions().map(move |axis| {
            stride /= self.axes[axis].len().max(1);
            (axis, stride)
        })
    }

    /// The size of an element of `out`, or `None` if there is nothing to read.
    pub(super) fn element_size(&self, out: &[u8]) -> Option<usize> {
        out.len().checked_div(self.count()).filter(|size| *size > 0)
    }

    /// Keeps some indices of the dimension that `axis` leads.
    pub(crate) fn narrow(&mut self, axis: usize, indices: Range<usize>) {
        self.pick(axis, &Positions::consecutive(indices));
    }

    pub(super) fn pick(&mut self, axis: usize, indices: &Positions) {
        let is_paired = self.paired.first() == Some(&axis);
        for member in if is_paired { &self.paired[..] } else { std::slice::from_ref(&axis) } {
            self.axes[*member] = self.axes[*member].pick(indices);
        }
    }

    /// The request for a box within the result's dimensions.
    fn part(&self, region: &Region) -> Self {
        let mut part = self.clone();
        for (axis, (start, len)) in self.dimensions().zip(region.origin.iter().zip(&region.shape)) {
            if *len < self.axes[axis].len() {
                part.narrow(axis, *start..start + len);
            }
        }
        part
    }

    /// Whether an array of this shape has all the positions.
    #[doc(hidden)]
    pub fn lies_within(&self, shape: &[usize]) -> bool {
        self.axes.iter().zip(shape).all(|(positions, len)| match positions {
            Positions::List(all) => all.iter().all(|position| position < len),
            Positions::Stepped { len: 0, .. } => true,
            Positions::Stepped { len: count, .. } => {
                positions.get(0).max(positions.get(count - 1)) < *len
            }
        })
    }

    /// The elements as one range in C order, if they are one.
    #[doc(hidden)]
    pub fn as_range(&self, shape: &[usize]) -> Option<Range<usize>> {
        let mut start = 0;
        let mut count = 1;
        for (positions, stride) in self.axes.iter().zip(c_strides(shape, 1)).rev() {
            let range = positions.as_range()?;
            if range.len() > 1 && count != stride {
                return None;
            }
            start += range.start * stride;
            count *= range.len();
        }
        Some(start..start + count)
    }
}
